"""Telling when later readings have made a query's bounds much wider."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.data.dates import time_text
from icthmc_dsl.diagnostics import Diagnostic, Span
from icthmc_dsl.diagnostics.catalogue import width as messages
from icthmc_dsl.model.answers import Answers, Status
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.cases import Cases, Event, Expectation
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.selection import some_cases
from icthmc_dsl.model.timeline import Timeline
from icthmc_dsl.model.times import latest_used

WIDE = 0.25  # of the range that the value could have
GROWTH = 2.0
SAMPLE = 4  # of the widest rows, and as many again spread over the other wide ones


def dilation_notes(
    observations: Observations,
    queries: Sequence[tuple[Span, Cases, Answers]],
    solve: Callable[[Sequence[Cases]], list[Answers]],
) -> Iterator[Diagnostic]:
    """Some wide smoothed rows of each query are answered again without their later readings."""
    chain, cohort = observations.chain, observations.cohort
    for span, cases, answers in queries:
        widths = answers.upper - answers.lower if _can_dilate(cases) else np.zeros(0)
        if not len(widths) or not len(rows := _suspects(cases, answers, widths, cohort)):
            continue
        if not _can_vary(chain, cohort):
            return
        some = some_cases(cases, rows)
        (filtered,) = solve([replace(some, until=some.times.max(axis=1))])
        before = filtered.upper - filtered.lower
        growth = np.where(widths[rows] >= GROWTH * before, widths[rows] - before, 0)
        if growth[worst := growth.argmax()] > 0:
            row, subject = rows[worst], int(some.subject[worst])
            where = (
                cohort.subjects[subject],
                time_text(some.times[worst].max(), subject, observations.calendar),
            )
            ends = (filtered.lower[worst], filtered.upper[worst]), (answers.lower[row], answers.upper[row])
            yield messages.smoothing_dilates(span, cases.name, *where, *ends)


def _can_dilate(cases: Cases) -> bool:
    return bool(cases.questions) and isinstance(cases.questions[0], Expectation | Event)


def _can_vary(chain: Chain, cohort: Cohort) -> bool:
    """An uncertain initial distribution is chosen only once, so it is not to blame."""
    regimes = Timeline.of(chain, cohort).regimes
    return cohort.lower_log_likelihood is not None or bool((regimes.lower < regimes.upper).any())


def _suspects(cases: Cases, answers: Answers, widths: Floats, cohort: Cohort) -> np.ndarray:
    scales = [
        np.ptp(asked.payoff) if isinstance(asked, Expectation) and not asked.is_probability else 1.0
        for asked in cases.questions
    ]
    is_wide = (widths > WIDE * np.array(scales)[cases.question]) & (answers.status != Status.LOOSE)
    is_smoothed = cases.times.max(axis=1) < latest_used(cases.until, cases.subject, cohort)
    rows = np.flatnonzero(is_wide & is_smoothed)
    rows = rows[np.argsort(-widths[rows], kind="stable")]
    return np.union1d(rows[:SAMPLE], rows[:: max(len(rows) // SAMPLE, 1)])
