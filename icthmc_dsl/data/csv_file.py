"""A CSV file to a table of text."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np

from icthmc_dsl.data.headers import header_of, locate
from icthmc_dsl.data.table import TEXT, Table
from icthmc_dsl.data.text_file import open_text
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.specification import Specification

# Small batches keep Python's strings few, and out of the garbage collector's older generations.
_BATCH = 256
_MOST_TITLE_ROWS = 50
_OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs"}

Row = tuple[int, list[str]]  # its first line, and its cells


def read_csv(path: Path, named_at: Span, specification: Specification) -> Table:
    with open_text(path, named_at) as file:
        return _read(_rows(file, str(path)), str(path), specification)


def _rows(file: TextIO, name: str) -> Iterator[Row]:
    """The rows that hold anything."""
    reader, line = csv.reader(file, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > line and _runs_on(cells):
                raise csv.Error("a quote is left open")
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as failure:
        raise ModelError(messages.malformed_table(Span(name, line=line), str(failure))) from None


def _runs_on(cells: list[str]) -> bool:
    """Whether a cell has swallowed a whole row, as a stray quote makes it do without a word."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(line.count(",") >= len(cells) - 1 and any(map(str.isdigit, line)) for line in later_lines)


def _read(rows: Iterator[Row], file: str, specification: Specification) -> Table:
    opening = list(islice(rows, _MOST_TITLE_ROWS))
    at = _header_position(opening, file, header_of("time", specification))
    line, headers = opening[at]
    positions = locate(specification, [text.strip() for text in headers], Span(file, line=line))
    rows, batches = chain(opening[at + 1 :], rows), []
    while batch := list(islice(rows, _BATCH)):
        batches.append(_table_of(batch, file, positions, len(headers)))
    if not batches:
        raise ModelError(messages.empty_table(Span(file, line=line)))
    columns = {name: np.concatenate([batch.columns[name] for batch in batches]) for name in positions}
    return Table(file, columns, np.concatenate([batch.lines for batch in batches]))


def _header_position(opening: list[Row], file: str, time: str) -> int:
    """The header is the widest row that names the time column. Titles may stand above it."""
    if not opening:
        raise ModelError(messages.empty_table(Span(file)))
    filled = [[cell.strip().casefold() for cell in cells if cell.strip()] for _, cells in opening]
    naming = [position for position, cells in enumerate(filled) if time.casefold() in cells]
    if not naming:
        _refuse_other_separators(opening, file, time)
    return max(naming or range(len(opening)), key=lambda position: len(filled[position]))


def _refuse_other_separators(opening: list[Row], file: str, time: str) -> None:
    for line, cells in opening:
        for separator, name in _OTHER_SEPARATORS.items():
            if time.casefold() in (part.strip('" ').casefold() for part in cells[0].split(separator)):
                raise ModelError(messages.wrong_separator(Span(file, line=line), name))


def _table_of(batch: list[Row], file: str, positions: dict[str, int], width: int) -> Table:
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
