"""The paper's three cases: whether every process, only some, or none can produce the observations."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints, number_rows
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.reachability import can_jump_to, can_reach, must_jump_into, must_reach
from icthmc_dsl.model.rows import Rows
from icthmc_dsl.model.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Possibility:
    supports: Bools  # the distinct sets of possible states
    support: Ints  # which of them holds after each step
    possible_count: Ints  # for each track, how many of its first rows some process can produce
    certain_count: Ints  # and how many every process can

    @classmethod
    def of(cls, chain: Chain, cohort: Cohort, timeline: Timeline) -> "Possibility":
        steps = _Steps(chain, cohort, timeline)
        offsets = timeline.offsets.tolist()
        support, possible, certain = [], [], []
        for first, end in pairwise(offsets):
            sets, possible_count, certain_count = steps.judge(tuple(steps.kinds[first:end]))
            support += sets
            possible.append(possible_count)
            certain.append(certain_count)
        return cls(
            np.array(steps.sets), np.array(support, dtype=np.int64), np.array(possible), np.array(certain)
        )


class Step(NamedTuple):
    """A row, and the gap before it."""

    rates: Rows
    allows: Bools  # the states in which the row's readings are possible
    assures: Bools  # and those in which no imprecise output can rule them out
    has_gap: bool
    is_entry: bool

    def possible_after(self, states: Bools) -> Bools:
        if self.has_gap:
            states = can_reach(self.rates, states)
        if self.is_entry:
            states = can_jump_to(self.rates, states, len(states))
        return states & self.allows

    def certain_before(self, states: Bools) -> Bools:
        states = states & self.assures
        if self.is_entry:
            states = must_jump_into(self.rates, states)
        return must_reach(self.rates, states) if self.has_gap else states


def initial_states(chain: Chain) -> Bools:
    if chain.initial is None:
        return np.ones(len(chain.states), dtype=bool)
    return can_jump_to(chain.initial, np.ones(1, dtype=bool), len(chain.states))


def must_start_in(chain: Chain, states: Bools) -> bool:
    return bool(states.all() or (chain.initial is not None and must_jump_into(chain.initial, states)[0]))


class _Steps:
    """An automaton over numbered sets of states. Steps with the same signs are worked out once."""

    def __init__(self, chain: Chain, cohort: Cohort, timeline: Timeline) -> None:
        self._chain, self._timeline = chain, timeline
        self._allows = cohort.log_likelihood > -np.inf
        self._assures, signs = self._allows, self._allows
        if cohort.lower_log_likelihood is not None:
            self._assures = cohort.lower_log_likelihood > -np.inf
            signs = np.hstack([self._allows, self._assures])
        pattern = number_rows(signs)[1][timeline.row]
        regime = pattern * len(timeline.regimes) + timeline.regimes.alike[timeline.regime]
        kinds = (regime * 2 + (timeline.duration > 0)) * 2 + timeline.is_entry
        _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
        self.kinds: list[int] = first[kind].tolist()  # each step's first like it
        self.sets: list[Bools] = []
        self._numbers: dict[bytes, int] = {}
        self._nothing = self._number(np.zeros(len(chain.states), dtype=bool))
        self._everything = self._number(np.ones(len(chain.states), dtype=bool))
        self._initial = self._number(initial_states(chain))
        self._forward: Callable[[int, int], int] = cache(self._possible_after)
        self._backward: Callable[[int, int], int] = cache(self._certain_before)
        self._starts_in = cache(self._must_start_in)
        self.judge = cache(self._judge)

    def _judge(self, steps: tuple[int, ...]) -> tuple[list[int], int, int]:
        current, forward = self._initial, self._forward
        sets = [current := forward(current, step) for step in steps]
        possible = sets.index(self._nothing) if current == self._nothing else len(steps)
        if self._is_certain(steps[:possible]):
            return sets, possible, possible
        return (
            sets,
            possible,
            bisect_left(range(possible), True, key=lambda n: not self._is_certain(steps[: n + 1])),
        )

    def _is_certain(self, steps: tuple[int, ...]) -> bool:
        current, backward = self._everything, self._backward
        for step in reversed(steps):
            current = backward(current, step)
        return self._starts_in(current)

    def _possible_after(self, number: int, step: int) -> int:
        return self._number(self._step(step).possible_after(self.sets[number]))

    def _certain_before(self, number: int, step: int) -> int:
        return self._number(self._step(step).certain_before(self.sets[number]))

    def _must_start_in(self, number: int) -> bool:
        return must_start_in(self._chain, self.sets[number])

    def _step(self, step: int) -> Step:
        timeline = self._timeline
        rates, row = timeline.regimes[timeline.regime[step]], timeline.row[step]
        return Step(
            rates, self._allows[row], self._assures[row], timeline.duration[step] > 0, timeline.is_entry[step]
        )

    def _number(self, states: Bools) -> int:
        number = self._numbers.setdefault(states.tobytes(), len(self.sets))
        if number == len(self.sets):
            self.sets.append(states)
        return number
