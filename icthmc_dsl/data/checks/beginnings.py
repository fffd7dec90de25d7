"""Questions that count from the last row, where the rows make another beginning as likely to be meant."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import horizons as messages
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.covariates import Timing
from icthmc_dsl.model.queries.compound import AnyQuery
from icthmc_dsl.model.queries.query import Query
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort


def check_beginnings(specification: Specification, queries: Sequence[AnyQuery], cohort: Cohort) -> None:
    for part in (part for query in queries for part in query.parts):
        if part.asked.has_open_beginning and part.is_averaged and part.until == np.inf:
            for row in np.flatnonzero(cohort.has_ended(specification.chain.is_absorbing))[:1]:
                subject = cohort.subjects[cohort.subjects_of(row)]
                raise ModelError(messages.mean_of_ended(part.asked.span, subject))
        if part.asked.has_open_beginning or "doubtful-last" not in specification.allowed:
            _check_last(part, cohort)


def _check_last(part: Query, cohort: Cohort) -> None:
    is_open, span = part.asked.has_open_beginning, part.asked.span
    if not (is_open or part.counts_from_last):
        return
    subjects = np.flatnonzero(np.diff(cohort.offsets))
    lasts = cohort.offsets[subjects + 1] - 1
    if part.has_origin and not is_open:
        for row in lasts[cohort.times[lasts] > cohort.starts[subjects]][:1]:
            subject = int(cohort.subjects_of(row))
            start = cohort.time_text(cohort.starts[subject], subject)
            raise ModelError(messages.from_and_last(span, start, cohort.subjects[subject]))
    for row in _planned_rows(cohort, lasts)[:1] if part.until == np.inf else ():
        subject = int(cohort.subjects_of(row))
        end = cohort.time_text(cohort.times[cohort.offsets[subject + 1] - 1], subject)
        raise ModelError(messages.last_of_plan(span, end, cohort.subjects[subject], is_open))


def _planned_rows(cohort: Cohort, lasts: Ints) -> Ints:
    """Those that change a planned covariate after their subject's last reading."""
    planned = [name for name, each in cohort.declared.items() if each.timing is Timing.PLANNED]
    if not planned or cohort.is_reading[lasts].all():
        return np.arange(0)
    rows = cohort.changing_rows(planned)
    owners = cohort.subjects_of(rows)
    return rows[rows >= cohort.end_of_readings(owners, np.full(len(rows), np.inf))]
