"""A table's covariates, and the values that are in force at a time."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from icthmc_dsl.data.cells.growth import grown
from icthmc_dsl.data.cells.reader import MISSING, TRUTHS, number_in, numbers_in
from icthmc_dsl.data.table import Table, factorised
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import covariates as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.arrays import Floats, Ints, owners, time_keys
from icthmc_dsl.model.chain.covariates import Covariate, Timing
from icthmc_dsl.model.outputs.readings import Among, Recoding, Value
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass

_UNREADABLE = math.inf  # no cell is read as this


@dataclass(frozen=True, eq=False)
class Covariates:
    """The table's rows, in order of subject, then time."""

    subject: Ints
    times: Floats
    columns: Mapping[str, Floats]
    declared: Mapping[str, Covariate]

    def rows_in_force(self, subject: Ints, times: Floats) -> Ints:
        """The subject's last row at or before each time, else its first."""
        after = time_keys(self.subject, self.times).searchsorted(time_keys(subject, times), side="right")
        return np.maximum(after - 1, np.searchsorted(self.subject, subject))

    def at(self, rows: Ints, times: Floats) -> dict[str, Floats]:
        """What the values in these rows have become by these times."""
        return {
            name: column[rows] + (times - self.times[rows]) if self.declared[name].grows else column[rows]
            for name, column in self.columns.items()
        }

    def added_to(self, cohort: Cohort, rows_before: Ints) -> Cohort:
        """`rows_before` counts our rows up to the end of each of the cohort's."""
        firsts = np.flatnonzero(np.diff(self.subject, prepend=-1))
        rows = np.concatenate([np.maximum(rows_before - 1, firsts[owners(cohort.offsets)]), firsts])
        values = self.at(rows, np.append(cohort.times, self.times[firsts]))
        return replace(
            cohort, covariates=values, declared=self.declared, first_table_times=self.times[firsts]
        )


def covariate_cells(table: Table, covariate: Covariate, codes: Recoding) -> Floats:
    """The values as formulas hold them, and NaN for an empty cell."""
    cells = table.columns[covariate.name]
    values = np.full(len(cells), np.nan) if covariate.labels or codes else numbers_in(cells)
    is_odd = np.isnan(values)
    if is_odd.any():
        texts, positions = factorised(cells[is_odd])
        values[is_odd] = np.array([_read(composed(text), covariate, codes) for text in texts])[positions]

    def describe(place: Place, cell: str) -> Diagnostic:
        if covariate.labels:
            return messages.not_a_label(place, covariate.name, cell, covariate.spellings)
        return messages.not_a_number(place, covariate.name, cell)

    table.check(covariate.name, values == _UNREADABLE, describe)
    return values


def is_empty_cell(text: str, covariate: Covariate, codes: Recoding) -> bool:
    return math.isnan(_read(composed(text), covariate, codes))


def _read(text: str, covariate: Covariate, codes: Recoding) -> float:
    meanings: list[Value] = [text] if math.isnan(number_in(text)) else [text, number_in(text)]
    for code in meanings:
        if code in codes:
            reading = codes[code]
            if not isinstance(reading, Among):
                return math.nan
            meanings = list(reading.values)
            break
    alike = [label for label in covariate.labels if str(label).casefold() == text.casefold()]
    if len(alike) == 1 and text not in MISSING:
        meanings += alike
    if text.casefold() in TRUTHS:
        meanings.append(float(TRUTHS[text.casefold()]))
    held = (covariate.number_of(value) for value in meanings)
    return next((value for value in held if value is not None), math.nan if text in MISSING else _UNREADABLE)


def filled(table: Table, covariate: Covariate, values: Floats, subject: Ints, times: Floats | None) -> Floats:
    """Each empty cell takes the subject's previous value, where that is the one sensible reading."""
    if covariate.grows:
        return values if times is None else grown(table, covariate, values, subject, times)
    if not np.isnan(values).any():
        return values
    order = np.argsort(subject, kind="stable")
    owner, ordered = subject[order], values[order]
    firsts = np.flatnonzero(np.diff(owner, prepend=-1))
    least, most = np.fmin.reduceat(ordered, firsts)[owner], np.fmax.reduceat(ordered, firsts)[owner]
    previous = np.maximum.accumulate(np.where(np.isnan(ordered), -1, np.arange(len(order))))
    has_previous = previous >= firsts[owner]
    if covariate.timing is not Timing.UNSTATED:
        ordered = np.where(has_previous, ordered[previous], np.nan)
    ordered = np.where(least == most, least, ordered)

    def describe(row: int) -> Diagnostic:
        is_later = has_previous[order == row][0]
        message = messages.missing_while_changing if is_later else messages.missing_from_the_start
        return message(table.place(row), covariate.name)

    if np.isnan(ordered).any():
        raise table.refuse(covariate.name, np.sort(order[np.isnan(ordered)]), describe)
    return ordered[np.argsort(order)]
