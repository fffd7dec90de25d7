"""A spreadsheet file to a table."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from icthmc_dsl.data.decimals import with_decimal_points
from icthmc_dsl.data.grid import MOST_TITLE_ROWS, Row, header_rank, table_of
from icthmc_dsl.data.table import Table, text_of
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.specification import Specification


def read_workbook(content: bytes, file: str, specification: Specification) -> Table:
    """The first sheet that has the model's columns."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
    except CalamineError as failure:
        raise ModelError(messages.unreadable_workbook(Span(file), str(failure))) from None
    failures = []
    for sheet in sorted(sheets, key=lambda sheet: (not _names_time(sheet, specification), not sheet.height)):
        try:
            table = table_of(_rows(sheet), file, specification)
        except ModelError as failure:
            failures.append(failure)
        else:
            remark = f"from the sheet `{sheet.name}` alone" if sum(s.height > 0 for s in sheets) > 1 else ""
            return replace(with_decimal_points(table, None), remark=remark)
    raise failures[0] if failures else ModelError(messages.empty_table(Span(file)))


def _names_time(sheet: CalamineSheet, specification: Specification) -> bool:
    return any(header_rank(cells, specification)[0] for _, cells in islice(_rows(sheet), MOST_TITLE_ROWS))


def _text(value: object) -> str:
    """A formula's error must not pass for an empty cell."""
    return value.value if isinstance(value, CellError) else text_of(value)


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if not sheet.height:
        return
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for line, values in enumerate(rows, 1):
        if any(cells := [_text(value) for value in values]):
            yield line, cells
