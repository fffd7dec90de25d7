"""Text with commas, semicolons, tabs, bars or spaces to a table."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from typing import Any

from icthmc_dsl.data.cells.reader import is_time_like
from icthmc_dsl.data.columns.headers import header_rank
from icthmc_dsl.data.files.decimals import with_decimal_points
from icthmc_dsl.data.files.grid import MOST_TITLE_ROWS, Grid, Row
from icthmc_dsl.data.table import Table, joined
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.specification import Specification

_PIECES_IN_BLOCK = 200  # about 50,000 rows, which is all that a stream holds of the file
_SAMPLE_BYTES = 1 << 20  # the encoding is judged from this much, so that the file is never held whole
_INSIDE_MOMENT = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")  # R puts no quotes round a date and time

# It would print its own complaint above our message.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())

Rank = tuple[bool, int, int]  # whether rows open the table that is wanted, and then how well
Opener = Callable[[], AbstractContextManager[Any]]  # gives a binary file, at its beginning


class CsvFile:
    """It is never held whole, unless `table` is asked for."""

    def __init__(self, opened: Opener, file: str, specification: Specification) -> None:
        self._text = TextRows(opened, file, partial(_best_header, specification))
        self._grid = Grid(file, specification)

    def table(self) -> Table:
        return self.finished(joined(list(self.blocks())))

    def blocks(self) -> Iterator[Table]:
        """The cells as they are written."""
        pieces = self._grid.pieces(self._text.rows())
        while some := list(islice(pieces, _PIECES_IN_BLOCK)):
            yield joined(some)

    def finished(self, table: Table) -> Table:
        """For rows of `blocks`, once all have been read."""
        remark = ", ".join(filter(None, [self._grid.remark, self._text.remark]))
        return self._text.with_decimal_points(replace(table, remark=remark, events=self._grid.events))


def _best_header(specification: Specification, rows: Sequence[Row]) -> Rank:
    return max((header_rank(cells, specification) for _, cells in rows), default=(False, 0, 0))


class TextRows:
    """A text file's cells, parted by the separator under which `rank` thinks best of its opening rows."""

    def __init__(self, opened: Opener, file: str, rank: Callable[[Sequence[Row]], Rank]) -> None:
        from bs4.dammit import UnicodeDammit

        self._opened = opened
        self._file = file
        self._rank = rank
        sample = _first_beyond_ascii(opened) or b" "  # the library logs a warning for no bytes at all
        decoded = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"])
        self._encoding = decoded.original_encoding or "utf-8"
        self._separator = self._best_separator()

    @property
    def remark(self) -> str:
        encoding = f'as {self._encoding.title()} text; if letters look wrong, save it as "CSV UTF-8"'
        return "" if self._encoding.startswith("utf") else encoding

    def rows(self) -> Iterator[Row]:
        rows = self._rows(self._separator)
        return self._with_row_names(rows) if self._has_row_names() else rows

    def with_decimal_points(self, table: Table) -> Table:
        return table if self._separator == "," else with_decimal_points(table, self._separator)

    def _best_separator(self) -> str:
        """Spaces come last, because they also part the words of a title or a header."""
        ranks = {separator: self._rank_under(separator) for separator in ",;\t|"}
        best = max(ranks, key=ranks.__getitem__)
        return best if ranks[best][0] or self._rank_under(" ")[:2] <= ranks[best][:2] else " "

    def _rank_under(self, separator: str) -> Rank:
        opening = []
        with suppress(ModelError):  # quotes that are amiss under one separator may be right under another
            for row in islice(self._rows(separator), MOST_TITLE_ROWS):
                opening.append(row)
        return self._rank(opening)

    def _has_row_names(self) -> bool:
        """R's `write.table` names the rows in a column that has no header."""
        opening = list(islice(self._rows(self._separator), MOST_TITLE_ROWS))
        rows = [cells for _, cells in opening[1:] if not self._is_header(cells)]
        if not rows or {len(cells) for cells in rows} != {len(opening[0][1]) + 1}:
            return False
        names = [cells[0] for cells in rows]
        could_name = self._separator == " " or all(map(str.isdigit, names))
        if not (could_name and any(cells[-1] for cells in rows)):
            return False  # the spare cell may be the last one
        if next(islice(self._lines(), opening[1][0] - 1, None)).startswith('"'):
            return len(set(names)) == len(names) or len(rows) < len(opening) - 1
        return self._separator in " \t" and names == [str(number + 1) for number in range(len(rows))]

    def _with_row_names(self, rows: Iterator[Row]) -> Iterator[Row]:
        for number, (line, cells) in enumerate(rows):
            yield line, ["", *cells] if not number or self._is_header(cells) else cells

    def _is_header(self, cells: list[str]) -> bool:
        return not cells[0].isdigit() and self._rank([(0, cells)])[0]

    def _lines(self) -> Iterator[str]:
        """Files that were joined may have a byte order mark at each seam."""
        try:
            with self._opened() as file, io.TextIOWrapper(file, self._encoding) as text:
                yield from map(str.removeprefix, text, repeat("\ufeff"))
        except UnicodeError:
            raise ModelError(messages.unknown_encoding(Span(self._file))) from None

    def _rows(self, separator: str) -> Iterator[Row]:
        """The rows that hold anything."""
        lines = self._lines()
        escape = None
        if separator == " ":
            lines = (_INSIDE_MOMENT.sub("T", text.strip()) + "\n" for text in lines)
            escape = "\\"  # as R writes a quote
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, escapechar=escape)
        line = 1
        try:
            for cells in reader:
                if reader.line_num > line and _runs_on(cells, separator):
                    raise csv.Error("a quote is left open")
                if "".join(cells).strip():
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as failure:
            raise ModelError(messages.malformed_table(Span(self._file, line=line), str(failure))) from None


def _first_beyond_ascii(opened: Opener) -> bytes:
    """A stretch of whole lines. In UTF-16 the last line break has a second byte."""
    with opened() as file:
        while (lines := file.read(_SAMPLE_BYTES) + file.readline()) and lines.isascii():
            pass
    return lines + b"\0" * (len(lines) % 2)


def _runs_on(cells: list[str], separator: str) -> bool:
    """Whether a cell has swallowed a row, as a stray quote makes it do without a word.

    Such a line has as many cells as lead up to the quote, and a number or date where this row has its first.
    """
    at = next((position for position, cell in enumerate(cells) if is_time_like(cell.strip())), None)
    return at is not None and any(
        len(parts := line.split(separator)) > max(at, position) and is_time_like(parts[at].strip('" '))
        for position, cell in enumerate(cells)
        if "\n" in cell
        for line in cell.split("\n")[bool(position) :]
    )
