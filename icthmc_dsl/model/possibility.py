"""The paper's three cases: whether every process, only some, or none can produce the observations."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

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


class _Steps:
    """An automaton over numbered sets of states. Steps with the same signs are worked out once."""

    def __init__(self, chain: Chain, cohort: Cohort, timeline: Timeline) -> None:
        self._chain, self._timeline = chain, timeline
        self._allows = cohort.log_likelihood > -np.inf
        pattern = number_rows(self._allows)[1][timeline.row]
        regime = pattern * len(timeline.regimes) + timeline.regimes.alike[timeline.regime]
        kinds = (regime * 2 + (timeline.duration > 0)) * 2 + timeline.is_entry
        _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
        self.kinds: list[int] = first[kind].tolist()  # each step's first like it
        self.sets: list[Bools] = []
        self._numbers: dict[bytes, int] = {}
        self._nothing = self._number(np.zeros(len(chain.states), dtype=bool))
        self._everything = self._number(np.ones(len(chain.states), dtype=bool))
        self._initial = self._everything
        if chain.initial is not None:
            self._initial = self._number(
                can_jump_to(chain.initial, np.ones(1, dtype=bool), len(chain.states))
            )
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
        states, rows = self.sets[number], self._rows(step)
        if self._timeline.duration[step] > 0:
            states = can_reach(rows, states)
        if self._timeline.is_entry[step]:
            states = can_jump_to(rows, states, len(states))
        return self._number(states & self._allows[self._timeline.row[step]])

    def _certain_before(self, number: int, step: int) -> int:
        states, rows = self.sets[number] & self._allows[self._timeline.row[step]], self._rows(step)
        if self._timeline.is_entry[step]:
            states = must_jump_into(rows, states)
        return self._number(must_reach(rows, states) if self._timeline.duration[step] > 0 else states)

    def _must_start_in(self, number: int) -> bool:
        if number == self._everything or self._chain.initial is None:
            return number == self._everything
        return bool(must_jump_into(self._chain.initial, self.sets[number])[0])

    def _rows(self, step: int) -> Rows:
        return self._timeline.regimes[self._timeline.regime[step]]

    def _number(self, states: Bools) -> int:
        number = self._numbers.setdefault(states.tobytes(), len(self.sets))
        if number == len(self.sets):
            self.sets.append(states)
        return number
