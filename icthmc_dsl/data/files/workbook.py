"""A spreadsheet file to a table."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from icthmc_dsl.data.columns.headers import folded, header_of, header_rank
from icthmc_dsl.data.files.decimals import with_decimal_points
from icthmc_dsl.data.files.grid import MOST_TITLE_ROWS, Grid, Row, heads_times
from icthmc_dsl.data.files.unsaved import unsaved_formulas
from icthmc_dsl.data.frames import counts_truths
from icthmc_dsl.data.table import Table, joined, text_of
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.model.specification import DataFile, Specification

_UNSAVED = "#UNSAVED!"  # stands for a formula without a value, until we know that its column is read


def read_workbook(content: bytes, named: DataFile, specification: Specification) -> Table:
    file = str(named.path)
    with _opened(content, named) as workbook:
        sheet = _chosen(workbook, named, specification)
    grid = Grid(file, specification)
    table = joined(list(grid.pieces(_rows(sheet, unsaved_formulas(content, sheet.name)))))
    for name, cells in table.columns.items():
        if len(rows := np.flatnonzero(cells == _UNSAVED)):
            span = table.place(rows[0]).span
            raise ModelError(tables.unsaved_formula(span, header_of(name, specification), len(rows)))
        if counts_truths(name, specification):
            cells[cells == "True"], cells[cells == "False"] = "1", "0"
    remarks = [f"from the sheet `{sheet.name}` alone" * (len(workbook.sheet_names) > 1), grid.remark]
    table = with_decimal_points(table, None, partial(texts_of, content, named))
    return replace(table, remark=", ".join(filter(None, remarks)), events=grid.events)


def sheets_of(content: bytes, named: DataFile) -> dict[str, list[Row]]:
    """The rows of the sheet that is named, else of each visible one."""
    with _opened(content, named) as workbook:
        names, visible = _sheet_names(workbook)
        if named.sheet is not None and not (visible := _matches(named.sheet, names)):
            raise ModelError(tables.unknown_sheet(named.span, named.sheet, names))
        return {name: list(_rows(_load(workbook, name), unsaved_formulas(content, name))) for name in visible}


def texts_of(content: bytes, named: DataFile) -> set[str]:
    """The cells that are stored as text, on any sheet."""
    with _opened(content, named) as workbook:
        rows = (row for name in _sheet_names(workbook)[0] for row in _load(workbook, name).to_python())
        return {cell.strip() for row in rows for cell in row if isinstance(cell, str)}


@contextmanager
def _opened(content: bytes, named: DataFile) -> Iterator[CalamineWorkbook]:
    try:
        yield CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError as failure:
        raise ModelError(messages.unreadable_workbook(Span(str(named.path)), str(failure))) from None


def _sheet_names(workbook: CalamineWorkbook) -> tuple[list[str], list[str]]:
    """All, and the visible ones."""
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    return [s.name for s in sheets], [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]


def _matches(wanted: str, names: Sequence[str]) -> list[str]:
    """At most one."""
    return [wanted] if wanted in names else [name for name in names if folded(name) == folded(wanted)][:1]


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _chosen(workbook: CalamineWorkbook, named: DataFile, specification: Specification) -> CalamineSheet:
    """The sheet that is named, else the one visible sheet with times."""
    load = partial(_load, workbook)

    def rank(sheet: CalamineSheet) -> tuple[bool, tuple[bool, int, int]]:
        """A page of notes may name the time column too, but has no times under it."""
        opening = list(islice(_rows(sheet, {}), MOST_TITLE_ROWS))
        ranks = [header_rank(cells, specification) for _, cells in opening]
        best = max(ranks, default=(False, 0, 0))
        is_table = best[0] and best[1] > 1 and ranks.index(best) < len(opening) - 1
        return is_table or any(heads_times(opening, at, specification) for at in range(len(opening))), best

    names, shown = _sheet_names(workbook)
    span = Span(str(named.path))
    # A workbook that replaces the model's own is read from the same sheet, if it has one of that name.
    wanted = specification.data.sheet if named.sheet is None and specification.data else named.sheet
    if wanted is not None and (matches := _matches(wanted, names)):
        return load(matches[0])
    if named.sheet is not None:
        raise ModelError(tables.unknown_sheet(named.span, named.sheet, names))
    visible = {name: load(name) for name in shown}
    ranks = {name: rank(sheet) for name, sheet in visible.items()}
    timed = [name for name in visible if ranks[name][0]]
    if len(timed) > 1:
        raise ModelError(tables.several_sheets(span, timed, header_of("time", specification)))
    if not timed and (hidden := [name for name in names if name not in visible and rank(load(name))[0]]):
        raise ModelError(tables.hidden_sheet(span, hidden[0]))
    if not visible:
        raise ModelError(messages.empty_table(span))
    return visible[max(ranks, key=ranks.__getitem__)]


def _text(value: object) -> str:
    """A formula's error must not pass for an empty cell."""
    return value.value if isinstance(value, CellError) else text_of(value)


def _rows(sheet: CalamineSheet, unsaved: Mapping[int, Sequence[int]]) -> Iterator[Row]:
    """`unsaved` gives columns by line. Those beside the sheet's values have no header, and are left out."""
    if not (sheet.height and sheet.start):
        return
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for line, values in zip_longest(range(1, max([sheet.start[0] + sheet.height, *unsaved]) + 1), rows):
        cells = [_text(value) for value in values] if values else [""] * sheet.width
        for column in unsaved.get(line, ()):
            if 0 <= column - sheet.start[1] < len(cells):
                cells[column - sheet.start[1]] = _UNSAVED
        if any(cells):
            yield line, cells
