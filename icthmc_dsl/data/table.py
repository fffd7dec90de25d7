"""The columns that a model reads, whatever they came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.records import dataclass

TEXT = StringDType()
MOST_REPORTED = 3  # mistakes of one column: enough to show a pattern

# Numbers, with NaN for a missing one, or TEXT without padding.
Cells = NDArray
CellMistake = Callable[[messages.Place, str], Diagnostic]  # from the row and the text of a cell


@dataclass(frozen=True, eq=False)
class Events:
    """What an ignored column such as `died` marks."""

    header: str
    lines: Ints  # in order
    codes: tuple[str, str] | None  # the cell with the event and the one without, if there are just those
    is_plain: bool  # whether the marks can only mean such events, unlike those of a `status`
    state: int | None  # the one that the header names


@dataclass(frozen=True, eq=False)
class Table:
    file: str
    columns: Mapping[str, Cells]  # by our name
    lines: Ints  # where each row begins in the file; for a frame, its position from 1
    remark: str = ""  # for the summary
    context: "Table | None" = None  # if this is a batch: rows of the whole table that tell what its times are
    rest: Ints | None = None  # a hash of each row's other cells, if there are other columns
    events: tuple[Events, ...] = ()

    def take(self, rows: Ints | list[int] | slice) -> "Table":
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        rest = None if self.rest is None else self.rest[rows]
        return replace(self, columns=columns, lines=self.lines[rows], rest=rest)

    def place(self, row: int) -> messages.Place:
        subject = text_of(self.columns["subject"][row]) if "subject" in self.columns else ""
        return messages.Place(Span(self.file, line=int(self.lines[row])), subject)

    def first_place(self, codes: Ints, code: int) -> messages.Place:
        return self.place(int((codes == code).argmax()))

    def check(self, name: str, is_wrong: Bools, describe: CellMistake) -> None:
        """Raises ModelError if some of a column's cells are wrong."""
        if len(rows := np.flatnonzero(is_wrong)):
            cells = self.columns[name]
            raise self.refuse(name, rows, lambda row: describe(self.place(row), text_of(cells[row])))

    def refuse(self, name: str, rows: Ints, describe: Callable[[int], Diagnostic]) -> ModelError:
        """The first few of a column's mistakes, and a count of the rest."""
        found = [describe(row) for row in rows[:MOST_REPORTED].tolist()]
        if len(rows) > MOST_REPORTED:
            found.append(messages.more_mistakes(Span(self.file), len(rows) - MOST_REPORTED, name))
        return ModelError(*found)


def joined(tables: Sequence[Table]) -> Table:
    columns = {name: np.concatenate([each.columns[name] for each in tables]) for name in tables[0].columns}
    lines = np.concatenate([each.lines for each in tables])
    rest = None
    if any(each.rest is not None for each in tables):  # 0 is the hash of empty cells
        rest = np.concatenate([np.zeros_like(t.lines) if t.rest is None else t.rest for t in tables])
    return Table(tables[0].file, columns, lines, tables[0].remark, rest=rest)


def text_of(cell: object) -> str:
    """A cell as a file would hold it. Frames turn whole numbers into floats when one is missing."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float | np.floating):
        return "" if cell != cell else str(cell).removesuffix(".0")
    if isinstance(cell, np.datetime64) and np.isnat(cell):
        return ""
    return "" if cell is None or type(cell).__name__ in ("NAType", "NaTType") else str(cell)


def factorised(cells: Cells) -> tuple[list[str], Ints]:
    """The distinct texts in order of appearance, and each cell's position among them."""
    if cells.dtype.kind == "f":
        cells = np.where(np.isnan(cells), "", cells.astype(object))  # no NaN equals another
    values = cells.tolist()
    positions = {value: position for position, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(positions.__getitem__, values), np.int64, len(values))
    return list(map(text_of, positions)), codes
