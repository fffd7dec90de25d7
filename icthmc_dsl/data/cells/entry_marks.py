"""The column that says which rows are exact entries."""

import numpy as np

from icthmc_dsl.data.cells.reader import MISSING, number_in
from icthmc_dsl.data.table import Table, factorised
from icthmc_dsl.diagnostics.catalogue import exact as messages
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.exact import Mark

UNSTATED = "?"  # the earlier rows then decide, as they do without the column
_WORDS = dict.fromkeys(("true", "t", "yes", "y"), Mark.ENTRY)
_WORDS |= dict.fromkeys(("false", "f", "no", "n"), Mark.NO_ENTRY)


def marks_of(table: Table, specification: Specification) -> Ints:
    """A `Mark` for each row."""
    if not specification.has_entry_column:
        return np.full(len(table.lines), Mark.UNSTATED)
    texts, codes = factorised(table.columns["entry"])
    read = [_mark(text) for text in texts]
    table.check("entry", np.array([mark is None for mark in read])[codes], messages.unreadable_mark)
    return np.array(read)[codes]


def _mark(text: str) -> Mark | None:
    if text == UNSTATED:
        return Mark.UNSTATED
    if text in MISSING:
        return Mark.NO_ENTRY
    return {0.0: Mark.NO_ENTRY, 1.0: Mark.ENTRY}.get(number_in(text), _WORDS.get(text.casefold()))


def apply_marks(table: Table, marks: Ints, log_likelihood: Floats, specification: Specification) -> None:
    """A marked row is a jump into an `exact` state, whatever else its readings would allow."""
    rows = (marks == Mark.ENTRY.value).nonzero()[0]
    if not len(rows):
        return
    exact = specification.chain.exact
    if len(wrong := rows[np.isneginf(log_likelihood[rows, 0][:, exact]).all(axis=1)]):
        raise table.refuse("entry", wrong, lambda row: messages.marked_but_not_listed(table.place(row)))
    log_likelihood[rows] = np.where(exact, log_likelihood[rows], -np.inf)
