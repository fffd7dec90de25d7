"""The paper's three cases: whether every process, only some, or none can produce the observations."""

from bisect import bisect_left
from functools import reduce
from itertools import pairwise

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints, number_rows
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.signs import Signs, Step, initial_states, must_start_in
from icthmc_dsl.model.timeline.timeline import NO_ACTION
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Possibility:
    supports: Bools  # the distinct sets of possible states
    support: Ints  # which of them holds after each point
    initial_support: Ints  # and at each subject's start
    possible_count: Ints  # for each subject, how many of its first points some process can produce
    certain_count: Ints  # and how many every process can

    @classmethod
    def of(cls, problem: Problem) -> "Possibility":
        judge = _Judge(problem)
        timeline = problem.timeline
        steps = _steps(judge.signs, problem)
        initials = problem.initial.alike[timeline.initial] if problem.initial else timeline.initial
        verdicts: dict[tuple[int, tuple[int, ...]], tuple[int, list[int], int, int]] = {}
        support, starts, possible, certain = [], [], [], []
        for initial, (first, end) in zip(initials.tolist(), pairwise(timeline.offsets.tolist()), strict=True):
            record = initial, tuple(steps[first:end])
            verdict = verdicts.get(record) or verdicts.setdefault(record, judge.verdict(*record))
            start, sets, possible_count, certain_count = verdict
            support += sets
            starts.append(start)
            possible.append(possible_count)
            certain.append(certain_count)
        numbers = (np.array(each, dtype=np.int64) for each in (support, starts, possible, certain))
        return cls(judge.signs.sets.as_array(), *numbers)


def _steps(signs: Signs, problem: Problem) -> list[int]:
    """The number of each point's step."""
    timeline = problem.timeline
    if not len(timeline.times):
        return []
    anything = np.ones((1, len(problem.states)), dtype=bool)
    # A point without a reading finds the last of these.
    allows = assures = np.concatenate([problem.log_likelihood > -np.inf, anything])
    if problem.lower_log_likelihood is not None:
        assures = np.concatenate([problem.lower_log_likelihood > -np.inf, anything])
    kinds = number_rows(allows if assures is allows else np.hstack([allows, assures]))[1][timeline.row]
    kinds = kinds * len(problem.rates) + problem.rates.alike[timeline.regime_before]
    has_gap = timeline.duration > 0
    kinds = ((kinds * 2 + has_gap) * 2 + timeline.is_entry) * 2 + timeline.is_recorded
    kinds = kinds * (len(problem.actions) + 1) + timeline.action + 1
    _, examples, kind = np.unique(kinds, return_index=True, return_inverse=True)

    def number(point: int) -> int:
        rates = problem.rates[timeline.regime_before[point]]
        row = timeline.row[point]
        recorded = problem.exact & timeline.is_recorded[point]
        step = Step.of(rates, recorded, has_gap[point], timeline.is_entry[point], allows[row], assures[row])
        action = timeline.action[point]
        return signs.step(step if action == NO_ACTION else step._replace(entry=problem.actions[action]))

    return np.array(list(map(number, examples.tolist())), dtype=np.int64)[kind].tolist()


class _Judge:
    def __init__(self, problem: Problem) -> None:
        self._size = len(problem.states)
        self._initial = problem.initial
        self.signs = Signs(self._size)
        self._starts: dict[int, int] = {}
        self._must_start: dict[tuple[int, int], bool] = {}

    def _row(self, initial: int) -> Rows | None:
        return self._initial[initial] if self._initial else None

    def verdict(self, initial: int, steps: tuple[int, ...]) -> tuple[int, list[int], int, int]:
        """The possible states at the start and after each step, and the two counts."""
        if initial not in self._starts:
            self._starts[initial] = self.signs.sets.number(initial_states(self._row(initial), self._size))
        start = current = self._starts[initial]
        forward = self.signs.possible_after
        nothing = self.signs.sets.nothing
        sets = [current := forward(current, step) for step in steps]
        possible = certain = sets.index(nothing) if current == nothing else len(steps)
        if not self._is_certain(initial, steps[:possible]):
            certain = bisect_left(
                range(possible), True, key=lambda n: not self._is_certain(initial, steps[: n + 1])
            )
        return start, sets, possible, certain

    def _is_certain(self, initial: int, steps: tuple[int, ...]) -> bool:
        if not steps:
            return True
        states = reduce(self.signs.certain_before, reversed(steps), self.signs.sets.everything)
        if (initial, states) not in self._must_start:
            self._must_start[initial, states] = must_start_in(self._row(initial), self.signs.sets[states])
        return self._must_start[initial, states]
