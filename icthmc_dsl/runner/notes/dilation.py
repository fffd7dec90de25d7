"""Telling when later readings have made a query's bounds much wider."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import width as messages
from icthmc_dsl.diagnostics.catalogue.paths import paths_dilate
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.actions import is_imprecise
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import PATH, Scale
from icthmc_dsl.model.queries.times import latest_used
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.runner.solver import Engine

# These only decide when a note is worth a reader's time.
WIDE = 0.25  # of the range that the value could have
GROWTH = 2.0  # times the width without the later readings
ROUGH_TOLERANCE = 1e-3  # far below WIDE
NEAR_END = ROUGH_TOLERANCE  # log odds mean nothing closer to 0 or 1 than that
FEWEST_OPEN_ROWS = 20  # of a path; fewer are read at a glance
SAMPLE = 4  # of the widest rows, and as many again spread over the other wide ones


def dilation_notes(
    observations: Observations, problem: Problem, queries: Sequence[Cases], found: Sequence[Answers]
) -> Iterator[Diagnostic]:
    """Some wide smoothed rows of each query are answered again without their later readings."""
    cohort = observations.cohort
    solve = Engine(shows_progress=False)
    for cases, answers in zip(queries, found, strict=True):
        if cases.kind is PATH and _is_mostly_open(cases, answers) and _can_vary(problem):
            yield paths_dilate(cases.span, cases.name)
        if cases.kind.scale not in (Scale.PROBABILITY, Scale.RANGE) or not len(
            rows := _suspects(cases, answers, cohort)
        ):
            continue
        if not _can_vary(problem):
            return
        some = cases.take(rows)
        (filtered,) = solve(problem, [replace(some, until=some.times.max(axis=1))], ROUGH_TOLERANCE)
        before = _ends(filtered)
        after = _ends(answers)[:, rows]
        growth = _growth(_as_parts(some, before), _as_parts(some, after))
        if growth[worst := growth.argmax()] > 0:
            subject = int(some.subject[worst])
            where = cohort.subjects[subject], cohort.time_text(some.times[worst].max(), subject)
            yield messages.smoothing_dilates(
                cases.span, cases.name, *where, tuple(before[:, worst]), tuple(after[:, worst])
            )


def _is_mostly_open(cases: Cases, paths: Answers) -> bool:
    is_open = (paths.columns["members"].sum(axis=1) > 1) & np.isposinf(cases.until)
    return bool(is_open.sum() >= max(FEWEST_OPEN_ROWS, len(is_open) / 2))


def _can_vary(problem: Problem) -> bool:
    """An uncertain initial distribution is chosen only once, so it is not to blame."""
    if problem.lower_log_likelihood is not None or any(map(is_imprecise, problem.actions)):
        return True
    return bool((problem.rates.lower < problem.rates.upper).any())


def _suspects(cases: Cases, answers: Answers, cohort: Cohort) -> Ints:
    widths = np.ptp(_as_parts(cases, _ends(answers)), axis=0)
    is_smoothed = cases.times.max(axis=1) < latest_used(cases.until, cases.subject, cohort)
    rows = np.flatnonzero(is_smoothed & (widths > WIDE) & (answers.status != Status.LOOSE))
    rows = rows[np.argsort(-widths[rows], kind="stable")]
    return np.union1d(rows[:SAMPLE], rows[:: max(len(rows) // SAMPLE, 1)])


def _growth(before: Floats, after: Floats) -> Floats:
    """0 unless it shows in log odds too: bounds also widen just by moving towards a half."""
    ends = np.array([before, after])
    clipped = ends.clip(NEAR_END, 1 - NEAR_END)
    widths, in_odds = np.ptp(ends, axis=1), np.ptp(np.log(clipped / (1 - clipped)), axis=1)
    has_grown = (widths[1] >= GROWTH * widths[0]) & (in_odds[1] >= GROWTH * in_odds[0])
    return np.where(has_grown, widths[1] - widths[0], 0.0)


def _ends(answers: Answers) -> Floats:
    return np.array([answers.lower, answers.upper])


def _as_parts(cases: Cases, values: Floats) -> Floats:
    """Of the range that each case's value could have."""
    least, most = cases.payoff_ranges.T / 2
    return (values / 2 - least) / np.where(most > least, most - least, np.inf)
