"""Text with commas, semicolons or tabs to a table."""

import codecs
import csv
import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from icthmc_dsl.data.decimals import with_decimal_points
from icthmc_dsl.data.grid import MOST_TITLE_ROWS, Row, header_rank, pieces_of
from icthmc_dsl.data.table import Table, joined
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.specification import Specification

_CODECS = {"utf-8": "utf-8-sig", "windows-1252": "cp1252", "utf-16le": "utf-16", "utf-16be": "utf-16"}
_GUESSED = 'as Windows-1252 text; if letters look wrong, save it as "CSV UTF-8"'
_UTF8_LETTER = re.compile(rb"\A\xef\xbb\xbf|[\xc2\xc3][\x80-\xbf]")
_PIECES_IN_BLOCK, _SAMPLE_BYTES = 200, 1 << 20

# It would print its own complaint above our message.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())

Opener = Callable[[], BinaryIO]


def read_csv(content: bytes, file: str, specification: Specification) -> Table:
    source = CsvFile(partial(io.BytesIO, content), content, file, specification)
    return source.finished(joined(list(source.blocks())))


class CsvFile:
    def __init__(self, opened: Opener, sample: bytes, file: str, specification: Specification) -> None:
        """`sample` is enough of the content to tell its encoding."""
        if not sample.removeprefix(codecs.BOM_UTF8):
            raise ModelError(messages.empty_table(Span(file)))
        self._opened, self._file, self._specification = opened, file, specification
        self._codec = _codec(sample, file)
        self._separator = max(",;\t", key=self._best_header)

    @classmethod
    def at(cls, path: Path, specification: Specification) -> "CsvFile":
        """A file that is never held whole."""
        return cls(lambda: path.open("rb"), _sample(path), str(path), specification)

    def blocks(self) -> Iterator[Table]:
        """The cells as they are written."""
        rows = _rows(self._opened, self._codec, self._separator, self._file)
        pieces = pieces_of(rows, self._file, self._specification)
        while some := list(islice(pieces, _PIECES_IN_BLOCK)):
            yield joined(some)

    def finished(self, table: Table) -> Table:
        table = replace(table, remark=_GUESSED if self._codec == "cp1252" else "")
        return table if self._separator == "," else with_decimal_points(table, self._separator)

    def _best_header(self, separator: str) -> tuple[bool, int]:
        ranks = [(False, 0)]
        with suppress(ModelError):  # quotes that are amiss under one separator may be right under another
            for _, cells in islice(_rows(self._opened, self._codec, separator, self._file), MOST_TITLE_ROWS):
                ranks.append(header_rank(cells, self._specification))
        return max(ranks)


def _sample(path: Path) -> bytes:
    """The first stretch of lines of each kind that `_codec` tells apart."""
    kinds: dict[tuple[bool, ...], bytes] = {}
    with path.open("rb") as file:
        if (head := file.read(4)).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return head
        file.seek(0)
        while lines := file.read(_SAMPLE_BYTES) + file.readline():
            is_utf8 = lines.decode(errors="ignore").encode() == lines
            kinds.setdefault((is_utf8, bool(_UTF8_LETTER.search(lines)), b"\0" in lines), lines)
    return b"".join(kinds.values())


def _codec(content: bytes, file: str) -> str:
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    codec = _CODECS.get(decoded.original_encoding or "utf-8")
    # Files pasted together from two encodings would spell one subject's name in two ways.
    is_mixed = codec == "cp1252" and _UTF8_LETTER.search(content)
    if (
        not codec
        or is_mixed
        or decoded.contains_replacement_characters
        or "\0" in str(decoded.unicode_markup)
    ):
        raise ModelError(messages.unknown_encoding(Span(file)))
    return codec


def _rows(opened: Opener, codec: str, separator: str, file: str) -> Iterator[Row]:
    """The rows that hold anything."""
    text = io.TextIOWrapper(opened(), codec)
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > line and _runs_on(cells, separator):
                raise csv.Error("a quote is left open")
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as failure:
        raise ModelError(messages.malformed_table(Span(file, line=line), str(failure))) from None
    except UnicodeError:
        raise ModelError(messages.unknown_encoding(Span(file))) from None
    finally:
        text.close()


def _runs_on(cells: list[str], separator: str) -> bool:
    """Whether a cell has swallowed a whole row, as a stray quote makes it do without a word."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(
        line.count(separator) >= len(cells) - 1 and any(map(str.isdigit, line)) for line in later_lines
    )
