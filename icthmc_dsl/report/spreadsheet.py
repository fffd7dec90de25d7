"""Results as an xlsx workbook."""

import io
import math
from datetime import datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import xlsxwriter
from xlsxwriter.worksheet import Worksheet

from icthmc_dsl.report.columns import Columns, cells

_MOST_ROWS = 1_048_575  # Excel's 2^20, less the header
_OPTIONS = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}


def to_xlsx(columns: Columns) -> bytes:
    """Text is stored as text, never as a formula. Raises ValueError if a sheet cannot hold the rows."""
    if len(columns["query"]) > _MOST_ROWS:
        raise ValueError(f"a sheet holds at most {_MOST_ROWS:,} rows; write CSV instead")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, _OPTIONS) as workbook:
        sheet = workbook.add_worksheet("results")
        for at, (name, column) in enumerate(columns.items()):
            _write_text(sheet, 0, at, name)
            for row, (value, cell) in enumerate(zip(column.tolist(), cells(column), strict=True), 1):
                if isinstance(value, datetime) and not value.tzinfo and value.year > 1900:
                    sheet.write_datetime(row, at, value)
                elif isinstance(cell, float) and math.isfinite(cell):
                    sheet.write_number(row, at, _outwards(cell, name))
                elif cell:
                    _write_text(sheet, row, at, str(cell))
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    return content.getvalue()


def _write_text(sheet: Worksheet, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take it for its own XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _outwards(value: float, name: str) -> float:
    """A cell keeps 15 digits, and rounding to them must not move a bound inwards."""
    rounding = {"lower": ROUND_FLOOR, "upper": ROUND_CEILING, "error": ROUND_CEILING}.get(name)
    return float(Context(prec=15, rounding=rounding).create_decimal(repr(value)))
