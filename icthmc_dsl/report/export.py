"""CSV and JSON, at full precision."""

import csv
import io
import json
import math
import re

from numpy.typing import NDArray

from icthmc_dsl.report.columns import Columns, cells

# What a spreadsheet would evaluate. A signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def to_csv(columns: Columns) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(zip(*map(_csv_cells, columns.values()), strict=True))
    return text.getvalue()


def to_json(columns: Columns) -> str:
    rows = zip(*(map(_json_cell, cells(column)) for column in columns.values()), strict=True)
    encode = json.JSONEncoder(ensure_ascii=False).encode
    return "[" + ",".join("\n  " + encode(dict(zip(columns, row, strict=True))) for row in rows) + "\n]\n"


def _csv_cells(column: NDArray) -> list[float | str | None]:
    values = cells(column)
    if column.dtype != object:
        return values
    written = {value: _inert(value) for value in set(values)}
    return list(map(written.__getitem__, values))


def _inert(cell: float | str | None) -> float | str | None:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _json_cell(cell: float | str | None) -> float | str | None:
    """JSON has no number for infinity."""
    return str(cell) if isinstance(cell, float) and math.isinf(cell) else cell
