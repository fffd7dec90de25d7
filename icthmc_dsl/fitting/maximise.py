"""From a model with `fit(x)` and its observations to an estimate, or to the reason why there is none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Protocol

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.data.checks.endings import check_endings
from icthmc_dsl.data.checks.late_entry import check_entry_times
from icthmc_dsl.data.table import MOST_REPORTED
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import estimates as messages
from icthmc_dsl.engine.compilation.watching import on_compiling
from icthmc_dsl.fitting.climbing import Surface, climb
from icthmc_dsl.fitting.coordinates import Ranges
from icthmc_dsl.fitting.edges import VAGUE, Edge, settled, unstated_edges, vagueness
from icthmc_dsl.fitting.estimate import Estimate
from icthmc_dsl.fitting.likelihood import Evaluation, Likelihood
from icthmc_dsl.fitting.profile import limit
from icthmc_dsl.fitting.restarts import TIE, restarted
from icthmc_dsl.fitting.starts import plausible, possible_near
from icthmc_dsl.fitting.summit import Summit
from icthmc_dsl.fitting.workers import Remote, Threads
from icthmc_dsl.linter.observations import impossible
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.fitting import FittedNumber, Posed, Scale
from icthmc_dsl.model.fitting.numbers import deviations_at
from icthmc_dsl.model.parameters.numbers import KNOWN
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.timeline import NO_ROW

# Of each subject's log-likelihood, where rates follow time.
_WHILE_CLIMBING = 1e-6
_AT_THE_END = 5e-8  # what is then reported is 16 times closer still
_MOST_REFINEMENTS = 5
_NOTICEABLE = 1e-2  # in a log-likelihood
_COLLAPSED = 1e-6  # of the starting value's distance from the edge
_TIED = 0.05  # of a standard deviation, if that is all that knowing the other numbers would leave
_USUAL_EVALUATIONS = 30  # the bar is half full after these, as nobody knows how many there will be


class Progress(Protocol):
    def advance(self, done: float, total: float) -> None: ...

    def compiling(self) -> None: ...


def maximise(
    specification: Specification,
    observations: Observations,
    workers: int | Remote = 1,
    progress: Progress | None = None,
    level: float = 0.95,
) -> Estimate:
    """`level` is that of the profile limits. Raises ModelError where there is no usable fit."""
    unfitted = specification.unfitted
    assert unfitted is not None
    numbers = unfitted.numbers
    ranges = Ranges.of(numbers, unfitted.totals)
    values = ranges.inside(np.array([each.start for each in numbers], dtype=np.float64))
    if not observations.cohort.is_reading.any():
        raise ModelError(messages.no_readings(numbers[0].span))
    check_endings(specification, observations)
    check_entry_times(specification, observations)
    posed = unfitted.posed(observations, values)
    evaluations = count(1)

    def tick() -> None:
        if progress:
            progress.advance(done := next(evaluations), done + _USUAL_EVALUATIONS)

    def search(workers: Remote, stop: Bools) -> tuple[Summit, Estimate, float]:
        likelihood = Likelihood(posed, values, workers, stop, tick)
        surface = Surface(likelihood, ranges, np.zeros(len(values), bool))
        with on_compiling(progress.compiling if progress else None):
            start = likelihood.at(values)
        starts = plausible(surface, start) or [_mended(surface, start, posed, observations, numbers)]
        point, gain = _highest(surface, starts, numbers, _is_hidden(posed))
        summit, edges = settled(Summit.near(surface, point), starts[-1].values)
        _check(summit, starts[-1].values, numbers)
        return summit, _estimate(summit, edges, numbers, len(observations.cohort.subjects), level), gain

    if isinstance(workers, int):
        with Threads(workers) as threads:
            summit, estimate, gain = threads.lead(lambda: search(threads, threads.stop))
    else:
        summit, estimate, gain = search(workers, np.zeros(1, dtype=bool))
    unfitted.check(estimate.values, *estimate.limits(level))
    found = [messages.better_maximum(numbers[0].span, gain)] if gain > TIE else []
    found += [*estimate.diagnostics, *_vague(summit, estimate, level)]
    return replace(
        estimate, diagnostics=tuple(each for each in found if each.code not in specification.allowed)
    )


def _highest(
    surface: Surface, starts: Sequence[Evaluation], numbers: Sequence[FittedNumber], is_hidden: bool
) -> tuple[Evaluation, float]:
    """The best maximum found, and what restarts gained."""
    first = max((climb(surface, each).point for each in starts), key=lambda each: each.log_likelihood)
    point = restarted(surface, numbers, starts[-1], first) if is_hidden else first
    gain = point.log_likelihood - first.log_likelihood
    for _ in range(_MOST_REFINEMENTS):
        if not surface.likelihood.refine(point.values, _WHILE_CLIMBING):
            break
        point = climb(surface, surface.likelihood.at(point.values)).point
    return point, gain


def _mended(
    surface: Surface,
    start: Evaluation,
    posed: Posed,
    observations: Observations,
    numbers: Sequence[FittedNumber],
) -> Evaluation:
    if causes := list(impossible(observations, posed.problem).values()):
        raise ModelError(*(messages.impossible_rows(each, len(causes)) for each in causes[:MOST_REPORTED]))
    for point in possible_near(surface, start.values):
        return point
    place = None if start.impossible_row == NO_ROW else observations.place(start.impossible_row)
    raise ModelError(messages.impossible_start(numbers[0].span, place))


def _is_hidden(posed: Posed) -> bool:
    """Whether outputs are fitted, or most rows leave the state open. A few censored cells do not count."""
    is_open = (posed.problem.log_likelihood > -np.inf).sum(axis=1) > 1
    rows = posed.problem.timeline.row
    has_outputs = posed.numeric is not None or (posed.log_likelihoods.number != KNOWN).any()
    return bool(has_outputs or is_open[rows[rows != NO_ROW]].mean() > 0.5)


def _check(summit: Summit, start: Floats, numbers: Sequence[FittedNumber]) -> None:
    values, ranges = summit.point.values, summit.surface.ranges
    if not summit.is_reached or summit.unidentified():
        for k, side in unstated_edges(summit, start):
            raise ModelError(messages.unstated_edge(numbers[k].span, numbers[k].name, values[k], side))
    if not summit.is_reached:
        has_collapsed = ranges.room(values) < _COLLAPSED * ranges.room(start)
        still_gains = summit.point.gradient * (values - ranges.low).clip(0, 1) < -_NOTICEABLE
        for k in np.flatnonzero(has_collapsed & still_gains).tolist():
            raise ModelError(messages.no_maximum(numbers[k].span, numbers[k].name, numbers[k].low))
        own = summit.unsettled() or [0]
        raise ModelError(
            messages.not_converged(numbers[own[0]].span, {numbers[k].name: values[k] for k in own})
        )
    if own := summit.unidentified():
        raise ModelError(_unidentified(own, numbers))


def _unidentified(own: Sequence[int], numbers: Sequence[FittedNumber]) -> Diagnostic:
    return messages.unidentified(numbers[own[0]].span, [numbers[k].name for k in own])


def _estimate(
    summit: Summit, edges: Sequence[Edge], numbers: Sequence[FittedNumber], subjects: int, level: float
) -> Estimate:
    likelihood, ranges = summit.surface.likelihood, summit.surface.ranges
    point, covariance = summit.polished(), summit.covariance
    z = deviations_at(level)
    found = []
    runaways = {}
    for edge in edges:
        move, together = limit(summit, edge, edges, z)
        if move is None:
            raise ModelError(_unidentified(together, numbers))
        own, value = numbers[edge.number], point.values[edge.number]
        inner = float(value + move[edge.number])
        if edge.runaway:
            runaways[edge.number] = (-np.inf, inner) if edge.inward > 0 else (inner, np.inf)
        else:
            covariance = covariance + np.outer(move, move) / z**2
        wording = messages.runs_away if edge.runaway else messages.at_edge
        found.append(wording(own.span, own.name, value, inner, level))
    log_likelihood = point.log_likelihood
    if likelihood.follows_time:
        log_likelihood, error = likelihood.closely(point.values, _AT_THE_END)
        found += [messages.rates_too_wild(numbers[0].span, error)] if error > _NOTICEABLE else []
    free = len(numbers) - len(ranges.groups)
    rows = likelihood.rows
    return Estimate(
        numbers, point.values, covariance, log_likelihood, free, subjects, rows, tuple(found), runaways
    )


def _vague(summit: Summit, estimate: Estimate, level: float) -> Iterator[Diagnostic]:
    lower, upper = estimate.limits(level)
    for k in np.flatnonzero(vagueness(summit) > VAGUE).tolist():
        if (own := estimate.numbers[k]).scale != Scale.PLAIN:
            is_tied = summit.deviations_alone[k] < _TIED * summit.deviations[k]
            wording = messages.far_from_data if is_tied else messages.weakly_identified
            yield wording(own.span, own.name, lower[k], upper[k])
