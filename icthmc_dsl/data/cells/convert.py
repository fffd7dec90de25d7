"""Columns of cells to subjects, times and readings. Each distinct cell is read once."""

import numpy as np

from icthmc_dsl.data.cells.reader import MISSING, CellReader, Mistake, number_in, numbers_in
from icthmc_dsl.data.table import Table, factorised, text_of
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.outputs.readings import Column, Reading


def subjects_of(table: Table) -> tuple[tuple[str, ...], Ints]:
    """The ids in order of appearance, and each row's position among them."""
    if "subject" not in table.columns:
        return ("",), np.zeros(len(table.lines), dtype=np.int64)
    ids, codes = factorised(table.columns["subject"])
    if "" in ids:
        rows = np.flatnonzero(codes == ids.index(""))
        raise table.refuse("subject", rows, lambda row: messages.missing_subject(table.place(row)))
    return tuple(ids), codes


def numeric_times_of(table: Table) -> Floats:
    cells = table.columns["time"]
    numbers = numbers_in(cells)
    is_odd = np.isnan(numbers)
    if is_odd.any():
        texts, codes = factorised(cells[is_odd])
        numbers[is_odd] = np.array(list(map(number_in, texts)))[codes]
        if len(rows := np.flatnonzero(np.isnan(numbers))):
            raise table.refuse("time", rows, lambda row: _bad_time(table.place(row), text_of(cells[row])))
    return numbers


def _bad_time(place: messages.Place, cell: str) -> Diagnostic:
    return messages.missing_time(place) if cell in MISSING else messages.unreadable_time(place, cell)


def readings_of(table: Table, name: str, reader: CellReader) -> Column:
    cells = table.columns[name]
    numbers = reader.plain_numbers(cells)
    codes = np.full(len(cells), -1)
    rows = np.flatnonzero(np.isnan(numbers))
    if not len(rows):
        return Column(numbers, codes, ())
    texts, positions = factorised(cells[rows])
    read = {position: outcome for position, text in enumerate(texts) if (outcome := reader.read(text))}
    if not read:
        return Column(numbers, codes, ())
    codes[rows] = positions
    readings = _without_mistakes(table, name, codes, read)
    renumbered = np.full(len(texts), -1)
    renumbered[list(read)] = np.arange(len(read))
    codes[rows] = renumbered[positions]
    return Column(numbers, codes, readings)


def _without_mistakes(
    table: Table, name: str, codes: Ints, read: dict[int, Reading | Mistake]
) -> tuple[Reading, ...]:
    if mistakes := {code: outcome for code, outcome in read.items() if isinstance(outcome, Mistake)}:
        rows = np.flatnonzero(np.isin(codes, list(mistakes)))
        raise table.refuse(name, rows, lambda row: mistakes[codes[row]].at(table.place(row)))
    return tuple(outcome for outcome in read.values() if not isinstance(outcome, Mistake))
