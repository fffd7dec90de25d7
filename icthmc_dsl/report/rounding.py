"""Numbers cut to a few significant digits, each in the direction that keeps its claim true."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from numbers import Integral

import numpy as np

from icthmc_dsl.report.columns import Columns

MOST_DIGITS = 15  # that a float always keeps
_PLAIN_POWERS = range(-4, 7)  # of ten; other numbers are shorter with an exponent
DIRECTIONS = {
    **dict.fromkeys(("lower", "ci_lower", "ratio_lower", "attained_upper"), ROUND_FLOOR),
    **dict.fromkeys(("upper", "ci_upper", "ratio_upper", "attained_lower"), ROUND_CEILING),
    **dict.fromkeys(("estimate", "hazard_ratio"), ROUND_HALF_EVEN),
}


def rounded_text(value: float, digits: int, column: str) -> str:
    """As that column rounds it, with its trailing zeros. Empty for NaN."""
    if value == 0 or not np.isfinite(value):
        return "" if np.isnan(value) else f"{value + 0.0:g}"
    number = Context(digits, DIRECTIONS[column]).plus(Decimal(repr(float(value))))
    if number.adjusted() in _PLAIN_POWERS:
        return f"{number:.{max(digits - 1 - number.adjusted(), 0)}f}"
    return f"{number:.{digits - 1}e}"


def rounded_texts(columns: Columns, digits: int) -> dict[str, list[str]]:
    """Of the columns that hold results. Loop values name their rows, so they stay whole."""
    if isinstance(digits, bool) or not isinstance(digits, Integral) or not 1 <= digits <= MOST_DIGITS:
        raise ValueError(f"digits must be a whole number from 1 to {MOST_DIGITS}, not {digits!r}")
    is_of_run = "query" in columns  # where a loop variable may bear the name of a fit's column
    return {
        name: [rounded_text(value, int(digits), name) for value in column.tolist()]
        for name, column in columns.items()
        if name in DIRECTIONS and not (is_of_run and "ratio" in name)
    }


def rounded(columns: Columns, digits: int | None) -> Columns:
    """Without `error`, which describes the unrounded bounds."""
    if digits is None:
        return columns
    texts = rounded_texts(columns, digits)
    return {
        name: np.array([float(text or "nan") for text in texts[name]]) if name in texts else column
        for name, column in columns.items()
        if name != "error"
    }
