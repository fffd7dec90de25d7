"""The column of a covariate that `grows`: its empty cells, and values that do not grow as they should."""

import numpy as np

from icthmc_dsl.data.columns.headers import header_of
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import covariates as messages
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.dates.calendar import UNITS
from icthmc_dsl.model.specification import Specification

_OLDEST = 125  # a greater age is not a person's, in years
_YOUNGEST = 15  # where some ages are lower, they may well be those of machines
_OTHER_UNIT = 6  # neighbouring units differ by a factor of 7 or more, but for weeks and months


def grown(table: Table, covariate: Covariate, given: Floats, subject: Ints, times: Floats) -> Floats:
    """Each empty cell grows on from the subject's previous value, or else runs back from its first."""
    is_empty = np.isnan(given)
    if not is_empty.any():
        return given
    rows = np.arange(len(given))
    known = rows[~is_empty][np.argsort(subject[~is_empty], kind="stable")]
    if len(lacking := np.flatnonzero(~np.isin(subject, subject[known]))):
        firsts = lacking[np.unique(subject[lacking], return_index=True)[1]]
        raise table.refuse(
            covariate.name,
            firsts,
            lambda row: messages.missing_from_the_start(table.place(row), covariate.name),
        )
    previous = (subject[known] * len(rows) + known).searchsorted(subject * len(rows) + rows, "right") - 1
    source = known[np.maximum(previous, subject[known].searchsorted(subject))]
    return given[source] + (times - times[source])


def check_growth(
    table: Table, covariate: Covariate, given: Floats, subject: Ints, times: Floats, model: Specification
) -> None:
    """A cell starts the growth afresh, which must not undo it by mistake. Raises ModelError."""
    if "doubtful-growth" in model.allowed:
        return
    rows = np.flatnonzero(~np.isnan(given))
    rows = rows[np.argsort(subject[rows], kind="stable")]
    values, when = given[rows], times[rows]
    is_same_subject = np.diff(subject[rows]) == 0
    _check_stuck(table, covariate, rows, values, when, np.append(False, is_same_subject))
    if not covariate.is_called_age:
        return
    rise, elapsed = np.diff(values), np.diff(when)
    is_apart = is_same_subject & (rise > 0) & (elapsed > 0) & (np.abs(rise - elapsed) > 1)
    is_scaled = is_apart & ((rise > _OTHER_UNIT * elapsed) | (elapsed > _OTHER_UNIT * rise))
    for at in np.flatnonzero(is_scaled)[:1]:
        raise ModelError(
            messages.other_pace(table.place(rows[at + 1]), covariate.name, rise[at], elapsed[at])
        )
    unit = model.dating.unit
    header = header_of(covariate.name, model)
    keeps_step = (is_same_subject & (rise > 0) & ~is_apart).any()
    if not len(rows) or keeps_step or values.min() < 1 or values.max() > _OLDEST:
        return
    if unit is None or unit == "year":
        reached = grown(table, covariate, given, subject, times)
        for row in np.flatnonzero(reached > _OLDEST)[:1] if values.min() >= _YOUNGEST else ():
            raise ModelError(messages.outlives_everyone(table.place(row), covariate.name, reached[row]))
    elif unit not in f"{covariate.name} {header}".casefold():
        place, per_year = table.place(rows[0]), UNITS["year"] / UNITS[unit]
        raise ModelError(messages.age_in_years(place, covariate.name, values[0], unit, per_year))


def _check_stuck(
    table: Table, covariate: Covariate, rows: Ints, values: Floats, times: Floats, follows: Bools
) -> None:
    """Rounding lets a value repeat for less than one step of its last digit. A repeated 0 is a reset."""
    repeats = follows & (values == np.roll(values, 1))
    first = np.maximum.accumulate(np.where(repeats, 0, np.arange(len(rows))))
    elapsed = times - times[first]
    is_stuck = (elapsed >= np.where(values % 1 == 0, 1, 0.5)) & (values != 0)  # half years are in use too
    for at in np.flatnonzero(is_stuck)[:1]:
        raise ModelError(
            messages.does_not_grow(table.place(rows[at]), covariate.name, values[at], elapsed[at])
        )
