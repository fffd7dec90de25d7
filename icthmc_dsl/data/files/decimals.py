"""Decimal commas, in workbooks and in text with semicolons or tabs."""

import re
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from itertools import product

import numpy as np

from icthmc_dsl.data.table import TEXT, Cells, Table, factorised
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.arrays import Bools

_SIGNS = "+-\N{MINUS SIGN}<>=≤≥ "
_DIGITS = "0123456789"
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[. '\u2019\u00a0\u202f]\d{3})+,\d+")
_DECIMAL_COMMA = re.compile(r"\A([+-]?\d+),(\d+(?:[eE][+-]?\d+)?)\Z")


def with_decimal_points(
    table: Table, separator: str | None, texts: Callable[[], Collection[str]] | None = None
) -> Table:
    """`1,234` and `1.234` are read only where the separator or another cell tells what the mark is.

    `texts` gives the cells that a workbook holds as text. Its own numbers come with points, beyond doubt.
    """
    names = [name for name in table.columns if name != "subject"]
    marked = {mark: {name: _marked(table.columns[name], mark) for name in names} for mark in ",."}
    proven = {
        mark for mark in ",." if any((has & ~may_group).any() for has, may_group in marked[mark].values())
    }
    decimal = proven or {"," if separator == ";" else "."}
    for mark in (mark for mark in ",." if decimal != {mark}):
        for name, (_, may_group) in marked[mark].items():
            rows = np.flatnonzero(may_group).tolist()
            cells = table.columns[name]
            typed = texts() if texts and rows else None
            for row in (row for row in rows if typed is None or cells[row] in typed):
                raise ModelError(messages.ambiguous_number(table.place(row), cells[row]))
    columns = {name: _converted(table.columns[name], marked[","][name][0]) for name in names}
    return replace(table, columns={**table.columns, **columns})


def telling_marks(table: Table) -> dict[Hashable, int]:
    """For each mark, a row which proves that it is a decimal one."""
    rows: dict[Hashable, int] = {}
    for name, mark in product(table.columns.keys() - {"subject"}, ",."):
        has, may_group = _marked(table.columns[name], mark)
        if (is_proof := has & ~may_group).any():
            rows[mark] = int(is_proof.argmax())
    return rows


def _marked(cells: Cells, mark: str) -> tuple[Bools, Bools]:
    """The numbers with this mark, and those of them in which it could group thousands."""
    has = np.strings.count(cells, mark) == 1
    may_group = np.zeros(len(cells), dtype=bool)
    bodies = np.strings.lstrip(cells[has], _SIGNS)
    is_number = np.strings.lstrip(bodies, f"{_DIGITS}eE+-{mark}") == ""
    is_number &= bodies != mark  # a lone point is a missing reading
    at = np.strings.find(bodies, mark)
    is_group = (at >= 1) & (at <= 3) & (np.strings.str_len(bodies) == at + 4)
    may_group[has] = (
        is_group & (np.strings.strip(bodies, _DIGITS) == mark) & ~np.strings.startswith(bodies, "0")
    )
    has[has.copy()] = is_number
    return has, may_group


def _converted(cells: Cells, is_number: Bools) -> Cells:
    cells = cells.copy()
    cells[is_number] = np.strings.replace(cells[is_number], ",", ".")
    is_odd = (np.strings.find(cells, ",") >= 0) | (np.strings.find(cells, ";") >= 0)
    texts, codes = factorised(cells[is_odd])
    cells[is_odd] = np.array(list(map(_rewritten, texts)), dtype=TEXT)[codes]
    return cells


def _rewritten(text: str) -> str:
    """`1.234,5`, `[2,5; 3]`, `[2,5, 3]` and `{1,5; 2}`. In `[2,3]` and `{1,2}` the comma separates."""
    if _GROUPED.fullmatch(text.lstrip(_SIGNS)):
        return re.sub(r"[. '\u2019\u00a0\u202f]", "", text).replace(",", ".")
    between = ";" if ";" in text else ", " if text.startswith("[") and ", " in text else ""
    if not (between and text[0] + text[-1] in ("[]", "{}")):
        return text
    members = (_DECIMAL_COMMA.sub(r"\1.\2", member.strip()) for member in text[1:-1].split(between))
    return text[0] + ", ".join(members) + text[-1]
