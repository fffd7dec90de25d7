"""A table for people. Its bounds are rounded outwards, so the printed numbers still hold."""

import html
import math
from collections.abc import Callable, Container, Iterable, Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from icthmc_dsl.report.columns import Columns, cells
from icthmc_dsl.report.markup import Row
from icthmc_dsl.report.rounding import rounded_texts

Markup = Callable[[Row, Iterable[Row], Container[str]], Iterator[str]]

_ERROR = Context(prec=2, rounding=ROUND_CEILING)
_UPWARDS = Context(rounding=ROUND_CEILING)


def to_table(columns: Columns, tol: float, digits: int | None = None) -> str:
    return aligned(_shown(columns, tol, digits), textual(columns))


def marked_up(markup: Markup, texts: dict[str, list[str]], to_left: Container[str]) -> str:
    return "".join(markup(list(texts), zip(*texts.values(), strict=True), to_left))


def to_markup(markup: Markup, columns: Columns, tol: float, digits: int | None) -> str:
    return marked_up(markup, _shown(columns, tol, digits), textual(columns))


def textual(columns: Columns) -> set[str]:
    return {name for name, column in columns.items() if column.dtype == object}


def aligned(columns: dict[str, list[str]], to_left: Container[str]) -> str:
    texts = {name: [plain(name), *column] for name, column in columns.items()}
    line = "  ".join(f"%{'-' * (name in to_left)}{max(map(len, column))}s" for name, column in texts.items())
    return "".join((line % row).rstrip() + "\n" for row in zip(*texts.values(), strict=True))


def to_html(columns: Columns, tol: float) -> str:
    return html_table(_shown(columns, tol, None))


def html_table(texts: dict[str, list[str]]) -> str:
    head = _html_row("th", map(plain, texts))
    body = "".join(_html_row("td", row) for row in zip(*texts.values(), strict=True))
    # The classes keep a notebook from reading dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _html_row(tag: str, texts: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"


def cell_texts(columns: Columns, tol: float, digits: int | None) -> dict[str, list[str]]:
    """Without `digits`, the tolerance decides how many are shown, and `error` is kept."""
    rounded = _bounds(columns, tol) if digits is None else rounded_texts(columns, digits)
    return {
        name: rounded.get(name) or list(map(plain, cells(column)))
        for name, column in columns.items()
        if name != "error" or digits is None
    }


def _shown(columns: Columns, tol: float, digits: int | None) -> dict[str, list[str]]:
    texts = cell_texts(columns, tol, digits)
    if not any(texts["subject"]):
        del texts["subject"]
    return texts


def _bounds(columns: Columns, tol: float) -> dict[str, list[str]]:
    digits = max(4, math.ceil(-math.log10(tol)) + 1)
    down, up = Context(prec=digits, rounding=ROUND_FLOOR), Context(prec=digits, rounding=ROUND_CEILING)
    names = ("lower", "upper", "error")
    exact = zip(*(map(Decimal, columns[name].tolist()) for name in names), strict=True)
    rows = [_rounded(lower, upper, error, down, up) for lower, upper, error in exact]
    texts = {name: [row[place] for row in rows] for place, name in enumerate(names)}
    for name in columns.keys() & {"estimate", "ci_lower", "ci_upper", "attained_lower", "attained_upper"}:
        texts[name] = ["" if x is None else f"{x:.{digits}g}" for x in cells(columns[name])]
    return texts


def _rounded(lower: Decimal, upper: Decimal, error: Decimal, down: Context, up: Context) -> tuple[str, ...]:
    if lower.is_nan():
        return "", "", ""
    low, high = down.plus(lower), up.plus(upper)
    # The true bounds are further from the printed ones by what rounding moved them.
    moves = [_UPWARDS.subtract(a, b) for a, b in ((lower, low), (high, upper)) if a.is_finite()]
    error = _ERROR.add(error, max(moves, default=Decimal(0)))
    return f"{float(low):.{down.prec}g}", f"{float(high):.{up.prec}g}", f"{float(error):.2g}"


def plain(cell: float | str | None) -> str:
    if isinstance(cell, str):
        return cell if cell.isprintable() else repr(cell)[1:-1]
    return "" if cell is None else f"{cell:.12g}"
