"""What the engine proves about one step. Each distinct step is put to it as a subject of its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import EVIDENCE, PROBABILITY, Evidence, Expectation
from icthmc_dsl.model.timeline.problem import Problem, Solver
from icthmc_dsl.model.timeline.timeline import NO_ROW
from icthmc_dsl.records import dataclass
from icthmc_dsl.runner.paths.steps import Steps

ROUNDING = 2.0**-50  # four roundings of a float
_MOST_ENTRIES = 500_000  # jobs times states in one plan, which keeps it within about 100 MB
_FROM_INITIAL_SET = -1


@dataclass(frozen=True, eq=False)
class Bounds:
    """Logs. Each exact bound lies between its outer and its inner end."""

    lower: Floats
    inner_lower: Floats
    inner_upper: Floats
    upper: Floats


class Transitions:
    """Steps go from a source to a target. A record's first step has one source, whose number is 0."""

    def __init__(self, problem: Problem, steps: Steps, records: Cases, solve: Solver, tol: float) -> None:
        self._problem = problem
        self._steps = steps
        self._records = records
        self._solve = solve
        self._tol = tol
        self._size = len(problem.states)
        count = len(steps.ends)
        self._is_first = np.isin(np.arange(count), steps.offsets)
        self._origin = records.origin[steps.record]
        self._is_recorded = steps.is_recorded & problem.exact.any()
        start = np.column_stack([np.ones(count), self._origin, steps.timeline.initial])
        columns = [steps.alike(problem.rates.curves is not None), self._is_recorded]
        self._example, self._kind = distinct_rows([*columns, start * self._is_first[:, None]], count)

    def chances(self, is_wanted: Bools) -> Bounds:
        """Steps x sources x targets: the chance of the step, or its density at an exact entry."""
        is_asked = np.zeros((len(self._example), self._size, self._size), dtype=bool)
        step, source, target = np.nonzero(is_wanted)
        is_asked[self._kind[step], source, target] = True
        kind, source, target = np.nonzero(is_asked)
        ends = np.full((4, *is_asked.shape), -np.inf)
        for some in self._batches(kind):
            logs = np.where(target[some, None] == np.arange(self._size), 0.0, -np.inf)
            problem = self._posed(kind[some], source[some], logs)
            (found,) = self._solve(problem, [evidence_of(self._records, np.arange(len(some)))], self._tol)
            ends[:, kind[some], source[some], target[some]] = np.where(
                found.status == Status.IMPOSSIBLE, -np.inf, _ends(found)
            )
        return Bounds(*np.where(is_wanted, ends[:, self._kind], -np.inf))

    def least_ratios(self, step: Ints, source: Ints, rival: Ints, target: Ints, scale: Floats) -> Floats:
        """Two ends for the least log ratio of a step's chance of the rival to that of the target.

        Given that it ends in one of the two, the chance of the first is a conditional probability. Weights
        that undo `scale`, a guess at the log ratio, keep that away from 0 and 1, where it would lose digits.
        """
        first, second = np.minimum(rival, target), np.maximum(rival, target)
        sign = np.where(rival == first, 1.0, -1.0)
        asked, pair = distinct_rows([self._kind[step], source, first, second], len(step))
        kind, tilt = self._kind[step[asked]], (sign * scale)[asked]
        ends = np.empty((4, len(asked)))
        for some in self._batches(kind):
            own, places = asked[some], np.arange(len(some))
            logs = np.full((len(some), self._size), -np.inf)
            logs[places, first[own]] = 0.0
            logs[places, second[own]] = tilt[some]
            problem = self._posed(kind[some], source[own], logs)
            states, question = np.unique(first[own], return_inverse=True)
            cases = replace(
                evidence_of(self._records, places),
                kind=PROBABILITY,
                questions=tuple(Expectation(each, True) for each in np.eye(self._size)[states]),
                question=question,
                times=self._steps.ends[self._example[kind[some]], None],
            )
            ends[:, some] = _ends(self._solve(problem, [cases], self._tol)[0]).clip(0, 1)
        with np.errstate(divide="ignore"):
            odds = (np.log(ends) - np.log1p(-ends) + tilt)[:, pair]
        outer, inner = np.where(sign > 0, odds[:2], -odds[:1:-1])
        # `tilt` and the log odds may cancel, and neither log is beyond that of the least float.
        return np.array([outer - ROUNDING * (np.abs(scale) + 1500), inner])

    def _batches(self, kind: Ints) -> Iterator[Ints]:
        """Those that can share a problem."""
        step = self._example[kind]
        sort = 2 * self._starts_freely(step) + self._is_recorded[step]
        most = max(_MOST_ENTRIES // self._size, 1)
        for each in np.unique(sort):
            places = np.flatnonzero(sort == each)
            yield from np.split(places, range(most, len(places), most))

    def _starts_freely(self, step: Ints) -> Bools:
        return self._is_first[step] & (self._origin[step] == _FROM_INITIAL_SET)

    def _posed(self, kind: Ints, source: Ints, logs: Floats) -> Problem:
        """A subject for each, that starts in the source and ends with a reading of these likelihoods."""
        problem, step = self._problem, self._example[kind]
        timeline = self._steps.timeline
        timeline = timeline.take(step, np.diff(timeline.offsets)[step])
        is_read = timeline.row != NO_ROW  # just before an action or an exact entry
        within = timeline.row[is_read]
        rows = np.where(is_read, len(logs) + is_read.cumsum() - 1, NO_ROW)
        rows[timeline.offsets[1:] - 1] = np.arange(len(logs))
        least = problem.lower_log_likelihood
        problem = replace(
            problem,
            exact=problem.exact & self._is_recorded[step[0]],
            log_likelihood=np.vstack([logs, problem.log_likelihood[within]]),
            lower_log_likelihood=None if least is None else np.vstack([logs, least[within]]),
            timeline=replace(timeline, row=rows),
        )
        if self._starts_freely(step[:1])[0]:
            return problem
        start = np.where(self._is_first[step], self._origin[step], source)
        problem = problem.starting_from(np.eye(self._size))
        return replace(problem, timeline=replace(problem.timeline, initial=start))


def evidence_of(query: Cases, subjects: Ints) -> Cases:
    """The log evidence of all the readings of each subject."""
    count = len(subjects)
    return Cases(
        name=query.name,
        span=query.span,
        kind=EVIDENCE,
        subject=subjects,
        labels={},
        questions=(Evidence(),),
        question=np.zeros(count, dtype=np.int64),
        times=np.zeros((count, 0)),
        discount=np.zeros(count),
        until=np.full(count, np.inf),
        origin=np.full(count, _FROM_INITIAL_SET),
    )


def _ends(found: Answers) -> Floats:
    """In the order of `Bounds`."""
    with np.errstate(invalid="ignore"):  # an infinite error leaves only the other bound
        inner = (
            np.fmin(found.lower + found.error, found.upper),
            np.fmax(found.upper - found.error, found.lower),
        )
    return np.array([found.lower, *inner, found.upper])
