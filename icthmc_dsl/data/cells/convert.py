"""Columns of cells to subjects, times and readings. Each distinct cell is read once."""

import numpy as np

from icthmc_dsl.data.cells.reader import MISSING, CellReader, Mistake, number_in, numbers_in
from icthmc_dsl.data.table import CellMistake, Table, factorised
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs.readings import Column


def subjects_of(table: Table) -> tuple[tuple[str, ...], Ints]:
    """The ids in order of appearance, and each row's position among them."""
    if "subject" not in table.columns:
        return ("",), np.zeros(len(table.lines), dtype=np.int64)
    ids, codes = factorised(table.columns["subject"])
    if "" in ids:
        table.check("subject", codes == ids.index(""), lambda place, _: messages.missing_subject(place))
    return tuple(ids), codes


def numeric_times_of(table: Table) -> Floats:
    cells = table.columns["time"]
    numbers = numbers_in(cells)
    is_odd = np.isnan(numbers)
    if is_odd.any():
        texts, codes = factorised(cells[is_odd])
        numbers[is_odd] = np.array(list(map(number_in, texts)))[codes]
        check_times(table, np.isnan(numbers), messages.unreadable_time)
    return numbers


def check_times(table: Table, is_unread: Bools, describe: CellMistake) -> None:
    """`describe` is for the cells that are not missing."""
    table.check(
        "time",
        is_unread,
        lambda at, cell: messages.missing_time(at) if cell in MISSING else describe(at, cell),
    )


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
    if mistakes := {code: outcome for code, outcome in read.items() if isinstance(outcome, Mistake)}:
        wrong = np.flatnonzero(np.isin(codes, list(mistakes)))
        raise table.refuse(name, wrong, lambda row: mistakes[codes[row]].at(table.place(row)))
    renumbered = np.full(len(texts), -1)
    renumbered[list(read)] = np.arange(len(read))
    codes[rows] = renumbered[positions]
    return Column(numbers, codes, tuple(each for each in read.values() if not isinstance(each, Mistake)))
