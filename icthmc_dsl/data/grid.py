"""Rows of text, from any kind of file, to a table."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from icthmc_dsl.data.headers import header_of, locate
from icthmc_dsl.data.table import TEXT, Table, joined
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.specification import Specification

# Small batches keep Python's strings few, and out of the garbage collector's older generations.
_BATCH = 256
MOST_TITLE_ROWS = 50

Row = tuple[int, list[str]]  # its first line, and its cells


def header_rank(cells: Sequence[str], specification: Specification) -> tuple[bool, int]:
    """The header is the widest row that names the time column. Titles may stand above it."""
    filled = [composed(cell.strip()).casefold() for cell in cells if cell.strip()]
    return header_of("time", specification).casefold() in filled, len(filled)


def table_of(rows: Iterator[Row], file: str, specification: Specification) -> Table:
    return joined(list(pieces_of(rows, file, specification)))


def pieces_of(rows: Iterator[Row], file: str, specification: Specification) -> Iterator[Table]:
    """The table, a few rows at a time. `rows` leaves out the empty ones."""
    opening = list(islice(rows, MOST_TITLE_ROWS))
    if not opening:
        raise ModelError(messages.empty_table(Span(file)))
    at = max(range(len(opening)), key=lambda position: header_rank(opening[position][1], specification))
    line, headers = opening[at]
    positions = locate(specification, [text.strip() for text in headers], Span(file, line=line))
    rows = chain(opening[at + 1 :], rows)
    if not (batch := list(islice(rows, _BATCH))):
        raise ModelError(messages.empty_table(Span(file, line=line)))
    while batch:
        yield _batch_table(batch, file, positions, len(headers))
        batch = list(islice(rows, _BATCH))


def _batch_table(batch: list[Row], file: str, positions: dict[str, int], width: int) -> Table:
    lines, rows = zip(*batch, strict=True)
    if set(map(len, rows)) != {width}:
        _check_lengths(batch, file, positions, width)
    columns = {name: list(map(str.strip, map(itemgetter(at), rows))) for name, at in positions.items()}
    return Table(
        file, {name: np.array(cells, dtype=TEXT) for name, cells in columns.items()}, np.array(lines)
    )


def _check_lengths(batch: list[Row], file: str, positions: dict[str, int], width: int) -> None:
    """Even a spare empty cell may mean that a decimal comma has shifted the columns."""
    for line, cells in batch:
        if len(cells) != width:
            at = positions.get("subject", len(cells))
            place = messages.Place(Span(file, line=line), "".join(cells[at : at + 1]).strip())
            raise ModelError(messages.wrong_row_length(place, len(cells), width))
