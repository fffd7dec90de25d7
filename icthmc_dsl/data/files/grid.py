"""Rows of text, from any kind of file, to a table."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from icthmc_dsl.data.cells.reader import MISSING, is_time_like, number_in
from icthmc_dsl.data.columns.headers import Layout, folded, header_of, header_rank, is_other_header, locate
from icthmc_dsl.data.columns.ignored import Ignored
from icthmc_dsl.data.table import TEXT, Events, Table
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.model.specification import Specification

# Small chunks keep Python's strings few, and out of the garbage collector's older generations.
_CHUNK = 256
MOST_TITLE_ROWS = 50  # the header is sought this far down: a page of an export's preamble
_LINE_WITHOUT_DIGITS = re.compile(r"\n[^\d\n]*+\n")

Row = tuple[int, list[str]]  # its first line, and its cells


class Grid:
    """Exports may be pasted together: each row is read under the last header above it."""

    def __init__(self, file: str, specification: Specification) -> None:
        self._file = file
        self._specification = specification
        self._ignored = Ignored(specification)

    @property
    def remark(self) -> str:
        """For the summary, once every row has been read."""
        return self._ignored.remark

    @cached_property
    def events(self) -> tuple[Events, ...]:
        """Likewise."""
        return self._ignored.events()

    def pieces(self, rows: Iterator[Row]) -> Iterator[Table]:
        """The table, a few rows at a time. `rows` leaves out the empty ones."""
        opening = list(islice(rows, MOST_TITLE_ROWS))
        if not opening:
            raise ModelError(messages.empty_table(Span(self._file)))
        at = self._first_header(opening)
        layout = self._layout(opening[at], opening[at + 1 :])
        self._check_titles(opening[:at], layout)
        titles = [cells for _, cells in opening[:at]]  # the same ones may come again with the header
        rows = chain(opening[at + 1 :], rows)
        is_empty = True
        while chunk := list(islice(rows, _CHUNK)):
            first = 0
            for end in range(len(chunk)) if _may_hold_header(chunk, layout) else ():
                cells = chunk[end][1]
                if is_time_like(time := _time_in(cells, layout)) and time not in layout.headers:
                    continue
                if cells in titles or self._is_header(cells, layout):
                    if first < end:
                        is_empty = False
                        self._check_last(chunk[end - 1], chunk[end], layout)
                        yield self._piece(chunk[first:end], layout)
                    layout = layout if cells in titles else self._next_layout(chunk[end], layout)
                    first = end + 1
            if first < len(chunk):
                is_empty = False
                yield self._piece(chunk[first:], layout)
        if is_empty:
            raise ModelError(messages.empty_table(layout.span))
        self._ignored.check(layout)

    def _first_header(self, opening: Sequence[Row]) -> int:
        """Titles may stand above it, and may even hold the word "time"."""
        ranks = [header_rank(cells, self._specification) for _, cells in opening]
        best = ranks.index(max(ranks))
        if not ranks[best][0] and any("\0" in cell for _, cells in opening for cell in cells):
            raise ModelError(messages.unknown_encoding(Span(self._file)))
        alike = (at for at in range(best) if ranks[at][1] >= min(ranks[best][1], 2))
        return next((at for at in alike if heads_times(opening, at, self._specification)), best)

    def _layout(self, header: Row, below: Sequence[Row] = ()) -> Layout:
        def cells_at(position: int) -> list[str]:
            return [cells[position].strip() for _, cells in below if position < len(cells)]

        return locate(self._specification, header[1], Span(self._file, line=header[0]), cells_at)

    def _check_titles(self, titles: Sequence[Row], layout: Layout) -> None:
        """A row with a time and a reading is no title, and nor is a row of numbers."""
        if "row-above-header" in self._specification.allowed:
            return
        labels = {*self._specification.chain.state_words} if titles else set()
        labels |= {str(label) for output in self._specification.outputs for label in output.labels}
        spelt = self._specification.chain.states if self._specification.chain.space else ()
        for line, cells in titles:
            read = _by_name(cells, layout)
            time = read.pop("time")
            read.pop("subject", "")
            has_reading = any(
                not np.isnan(number_in(cell)) or cell in labels or cell in spelt for cell in read.values()
            )
            numbers = [number_in(cell) for cell in cells if cell.strip()]
            if (is_time_like(time) and has_reading) or (len(numbers) > 1 and not np.isnan(numbers).any()):
                raise ModelError(tables.row_above_header(Span(self._file, line=line), layout.span.line))

    def _is_header(self, cells: list[str], layout: Layout) -> bool:
        names_time, named, _ = header_rank(cells, self._specification)
        if names_time or (named > 0 and _time_in(cells, layout) not in MISSING):
            return True
        return is_other_header(_by_name(cells, layout), self._specification)

    def _check_last(self, row: Row, header: Row, layout: Layout) -> None:
        """A title of its own may say that the next part is another subject's."""
        if not is_time_like(_time_in(row[1], layout)):
            raise ModelError(tables.between_parts(Span(self._file, line=row[0]), header[0]))

    def _next_layout(self, header: Row, last: Layout) -> Layout:
        span = Span(self._file, line=header[0])
        try:
            layout = self._layout(header)
        except ModelError as failure:
            cause = failure.diagnostics[0].message
            raise ModelError(tables.second_header(span, last.span.line, cause)) from None
        if differing := sorted(layout.positions.keys() ^ last.positions.keys()):
            cause = f"only one of them has `{header_of(differing[0], self._specification)}`"
            raise ModelError(tables.second_header(span, last.span.line, cause))
        return layout

    def _piece(self, chunk: Sequence[Row], layout: Layout) -> Table:
        lines, rows = zip(*chunk, strict=True)
        if set(map(len, rows)) != {len(layout.headers)}:
            self._check_lengths(chunk, layout)

        def cells_at(position: int) -> list[str]:
            return list(map(str.strip, map(itemgetter(position), rows)))

        for position in layout.others:
            if self._ignored.wants(layout.headers[position]):
                self._ignored.add(layout.headers[position], cells_at(position), lines)
        rest = None
        if layout.telling:
            texts = map("".join, map(itemgetter(*layout.telling), rows))
            rest = np.fromiter(map(hash, map(str.strip, texts)), np.int64, len(rows))
        columns = {name: np.array(cells_at(at), dtype=TEXT) for name, at in layout.positions.items()}
        self._ignored.add_times(columns["time"])
        return Table(self._file, columns, np.array(lines), rest=rest)

    def _check_lengths(self, chunk: Sequence[Row], layout: Layout) -> None:
        """Even a spare empty cell may mean that a decimal comma has shifted the columns."""
        for line, cells in chunk:
            if len(cells) != len(layout.headers):
                place = messages.Place(
                    Span(self._file, line=line), _by_name(cells, layout).get("subject", "")
                )
                raise ModelError(messages.wrong_row_length(place, len(cells), len(layout.headers)))


def heads_times(rows: Sequence[Row], at: int, specification: Specification) -> bool:
    """Whether a row names the time column, and the next row has a time under that name."""
    wanted = folded(header_of("time", specification))
    below = rows[at + 1][1] if at + 1 < len(rows) else []
    pairs = zip(rows[at][1], below, strict=False)
    return any(folded(header) == wanted and is_time_like(cell.strip()) for header, cell in pairs)


def _by_name(cells: Sequence[str], layout: Layout) -> dict[str, str]:
    return {name: "".join(cells[at : at + 1]).strip() for name, at in layout.positions.items()}


def _time_in(cells: Sequence[str], layout: Layout) -> str:
    at = layout.positions["time"]
    return cells[at].strip() if at < len(cells) else ""


def _may_hold_header(chunk: Sequence[Row], layout: Layout) -> bool:
    """A quick look, so that ordinary rows are not examined one by one."""
    rows = list(map(itemgetter(1), chunk))
    at = layout.positions["time"]
    if set(map(len, rows)) != {len(layout.headers)}:
        return True
    times = list(map(itemgetter(at), rows))
    has_word = _LINE_WITHOUT_DIGITS.search("\n".join(["", *times, ""]))
    return bool(has_word) or not set(layout.headers).isdisjoint(times)
