"""Estimates and confidence intervals under a fit, by the delta method.

Slopes are differences of whole precise runs, so that they serve every kind of query and every formula.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue.comparisons import own_readings
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.fitting.fitted import Fitted
from icthmc_dsl.model.fitting.numbers import deviations_at
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.combination import Part
from icthmc_dsl.model.queries.compound import Aggregate, AnyQuery, Compound
from icthmc_dsl.model.queries.questions import Scale
from icthmc_dsl.model.queries.times import latest_used
from icthmc_dsl.model.queries.tipping import Tipping
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.report import Progress
from icthmc_dsl.runner.findings import Findings, Run
from icthmc_dsl.runner.solver import LEAST_TOLERANCE

# A slope's error is the runs' over the step, so this keeps it below the tolerance.
_TIGHTENING = 1000
# A column of the rows that sum up subjects, which batches must add: rows x the fit's members x 2 ends.
BY_MEMBER = "by_member"

Answer = Callable[[Run, Sequence[AnyQuery]], Findings]


def with_confidence(run: Run, queries: Sequence[AnyQuery], found: Findings, answer: Answer) -> Findings:
    """`found` has the bounds of the queries, and `answer` answers them under another model."""
    fitted = run.specification.fitted
    assert fitted is not None
    places = [k for k, cases in enumerate(found.cases) if cases.kind.scale and len(cases.subject)]
    places = [k for k in places if not isinstance(queries[k], Tipping)]  # which is at the estimates already
    if not places:
        return found
    numeric = [queries[k] for k in places]
    spreads = [Spread(fitted, keeps_all=found.cases[k].is_of_cohort) for k in places]
    with Progress(bool(run.solve.shows_progress), "finding the confidence intervals") as shown:
        for done, member in enumerate(fitted.members, 1):
            own = _under(run, member, numeric)
            for spread, precise in zip(spreads, answer(own, own.specification.queries).answers, strict=True):
                spread.add(precise, run.tol)
            shown.advance(done, len(fitted.members))
    answers = found.answers.copy()
    for k, spread in zip(places, spreads, strict=True):
        answers[k] = spread.added_to(answers[k], queries[k], found.cases[k])
    return replace(found, answers=answers, known=[*found.known, *_hindsight_notes(run, numeric)])


def _hindsight_notes(run: Run, queries: Sequence[AnyQuery]) -> Iterator[Diagnostic]:
    """A mean of what the readings settle has hardly any interval, and looks like a sure forecast."""
    cohort = run.observations.cohort
    for part in (part for query in queries for part in query.parts):
        if part.is_averaged and part.until == np.inf and part.asked.times:
            cases = part.cases(cohort)
            if (cases.horizon < latest_used(cases.until, cases.subject, cohort)).any():
                yield own_readings(part.span, part.name)


def at_fitted_values(run: Run, query: AnyQuery) -> tuple[Run, AnyQuery]:
    """The same run and query, under the fitted chain."""
    assert run.specification.fitted is not None
    fitted = run.specification.fitted
    own = _under(run, fitted.unfitted.at(fitted.values), [query])
    specification = replace(own.specification, has_constant_rates=run.specification.has_constant_rates)
    return replace(run, specification=specification, observations=own.observations), specification.queries[0]


def _under(run: Run, member: Specification, queries: Sequence[AnyQuery]) -> Run:
    """The table is read as before: a monitor, for one, has its own columns."""
    parts = {(part.name, part.asked.span): part for query in member.queries for part in query.parts}

    def restated(query: AnyQuery) -> AnyQuery:
        """By its parts, since the subtotals of batches are no queries of the model's."""
        own = tuple(parts[part.name, part.asked.span] for part in query.parts)
        return replace(query, parts=own) if isinstance(query, Compound) else own[0]

    specification = replace(
        run.specification,
        chain=member.chain,
        outputs=member.outputs,
        queries=tuple(map(restated, queries)),
        has_constant_rates=False,
        fitted=None,
    )
    observations = replace(run.observations, chain=member.chain)
    if observations.cohort.lower_log_likelihood is not None:
        observations = replace(observations, cohort=observations.reread(specification))
    tol = max(run.tol / _TIGHTENING, LEAST_TOLERANCE)
    return Run(specification, observations, tol, replace(run.solve, shows_progress=None), is_estimated=False)


def _enclosure(found: Answers, tol: float) -> Floats:
    """2 x rows. NaN where the chain leaves a range of values, or the value is not known to `tol`."""
    with np.errstate(invalid="ignore"):
        is_range = found.upper - found.lower > 2 * found.error
        is_rough = (found.status == Status.LOOSE) & ~(found.error <= tol * np.maximum(np.abs(found.lower), 1))
    return np.where(is_range | is_rough | np.isinf(found.error), np.nan, [found.lower, found.upper])


def as_answers(ends: Floats) -> Answers:
    """The way back from an enclosure."""
    lower, upper = ends
    width = np.subtract(upper, lower, out=np.zeros(len(lower)), where=upper != lower)
    status = np.where(np.isnan(width), Status.LOOSE.value, Status.OK.value)
    return Answers(lower, upper, width, status, np.full(len(lower), -1))


class Spread:
    """One query's variance, from its answers under each of the fit's members in turn."""

    def __init__(self, fitted: Fitted, keeps_all: bool = False) -> None:
        """A cohort may have too many rows to keep them for every member."""
        self._lengths = enumerate(fitted.steps.sum(axis=1))
        self._edge_count = fitted.edge_count
        self._z = deviations_at(fitted.level)
        self._all: list[Floats] | None = [] if keeps_all else None
        self._open: list[Floats] = []  # the fitted chain's enclosure, then those of the current axis
        self._variance: Floats | float = 0.0
        self._shifts: Floats | float = 0.0  # down and up, as the numbers at an edge go to their limits

    def add(self, precise: Answers, tol: float) -> None:
        self._open.append(_enclosure(precise, tol))
        if self._all is not None:
            self._all.append(self._open[-1])
        if len(self._open) < 3:
            return
        forth, back = self._open.pop(), self._open.pop()
        # Enclosures that overlap show no slope. Next to 0 or 1, the scale would blow their noise up.
        overlap = (back[0] <= forth[1]) & (forth[0] <= back[1])
        with np.errstate(all="ignore"):  # values may be infinite
            change = np.where(overlap, 0, (forth - back).mean(axis=0))
            axis, length = next(self._lengths)
            if axis < self._edge_count:
                self._shifts += np.array([np.minimum(change, 0), np.maximum(change, 0)])
            else:
                self._variance += np.where(overlap, 0, change / length) ** 2

    def added_to(self, bounds: Answers, query: AnyQuery, rows: Cases) -> Answers:
        with np.errstate(all="ignore"):  # values may be infinite or missing, and `where` tries both scales
            # The true value lies within the bounds, so this only takes off some of the tolerance.
            value = (self._open[0] / 2).sum(axis=0).clip(bounds.lower, bounds.upper)
            reach = self._z * np.sqrt(self._variance) * np.array([[-1], [1]])
            if rows.kind.scale is Scale.PROBABILITY:
                by_odds = 1 / (1 + (1 - value) / value * np.exp(-reach / (value * (1 - value))))
                limits = np.where((value > 0) & (value < 1), by_odds, (value + reach).clip(0, 1))
            else:
                by_log = np.where(value > 0, value * np.exp(reach / value), (value + reach).clip(0))
                limits = np.where(_is_positive_amount(query, rows), by_log, value + reach)
            lower, upper = np.where(reach == 0, value, limits) + self._shifts
        if rows.kind.scale is Scale.PROBABILITY:
            lower, upper = lower.clip(0), upper.clip(None, 1)
        else:
            lower = np.where(_is_positive_amount(query, rows), lower.clip(0), lower)
        kept = {} if self._all is None else {BY_MEMBER: np.array(self._all).transpose(2, 0, 1)}
        return bounds.with_columns(estimate=value, ci_lower=lower, ci_upper=upper, **kept)


def _is_positive_amount(query: AnyQuery, rows: Cases) -> Bools:
    """Whether each row is a wait or a total that cannot be negative."""
    kind = query.parts[0].asked.kind
    is_amount = np.array([kind.follows_readings and each.is_never_negative for each in rows.questions])
    if isinstance(query, Compound):
        if not (isinstance(query.term, Aggregate) and isinstance(query.term.operand, Part)):
            return np.zeros(len(rows.subject), dtype=bool)
        is_amount |= kind.scale is Scale.PROBABILITY  # their total is an expected count
    return is_amount[rows.question]
