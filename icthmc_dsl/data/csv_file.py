"""Text with commas, semicolons or tabs to a table."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from icthmc_dsl.data.decimals import with_decimal_points
from icthmc_dsl.data.grid import MOST_TITLE_ROWS, Row, header_rank, table_of
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.specification import Specification

_CODECS = {"utf-8": "utf-8-sig", "windows-1252": "cp1252", "utf-16le": "utf-16", "utf-16be": "utf-16"}
_GUESSED = 'as Windows-1252 text; if letters look wrong, save it as "CSV UTF-8"'
_UTF8_LETTER = re.compile(rb"\A\xef\xbb\xbf|[\xc2\xc3][\x80-\xbf]")


def read_csv(content: bytes, file: str, specification: Specification) -> Table:
    if not content.removeprefix(codecs.BOM_UTF8):
        raise ModelError(messages.empty_table(Span(file)))
    codec = _codec(content, file)

    def best_header(separator: str) -> tuple[bool, int]:
        ranks = [(False, 0)]
        with suppress(ModelError):  # quotes that are amiss under one separator may be right under another
            for _, cells in islice(_rows(content, codec, separator, file), MOST_TITLE_ROWS):
                ranks.append(header_rank(cells, specification))
        return max(ranks)

    separator = max(",;\t", key=best_header)
    table = table_of(_rows(content, codec, separator, file), file, specification)
    table = replace(table, remark=_GUESSED if codec == "cp1252" else "")
    return table if separator == "," else with_decimal_points(table, separator)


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


def _rows(content: bytes, codec: str, separator: str, file: str) -> Iterator[Row]:
    """The rows that hold anything."""
    text = io.TextIOWrapper(io.BytesIO(content), codec)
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


def _runs_on(cells: list[str], separator: str) -> bool:
    """Whether a cell has swallowed a whole row, as a stray quote makes it do without a word."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(
        line.count(separator) >= len(cells) - 1 and any(map(str.isdigit, line)) for line in later_lines
    )
