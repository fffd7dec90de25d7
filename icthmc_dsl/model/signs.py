"""Exact sign tests, as an automaton over numbered sets of states. Like steps are worked out once."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.reachability import can_jump_to, can_reach, must_jump_into, must_reach
from icthmc_dsl.model.rows import Rows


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


class Signs:
    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self.sets: list[Bools] = []
        self._steps: list[Step] = []
        self._set_numbers: dict[bytes, int] = {}
        self._step_numbers: dict[Hashable, int] = {}
        self._forward: dict[tuple[int, int], int] = {}
        self._backward: dict[tuple[int, int], int] = {}
        self._starts: dict[int, bool] = {}
        self.initial = self.number(initial_states(chain))  # always the first
        self.nothing = self.number(np.zeros(len(chain.states), dtype=bool))
        self.everything = self.number(np.ones(len(chain.states), dtype=bool))

    def number(self, states: Bools) -> int:
        number = self._set_numbers.setdefault(states.tobytes(), len(self.sets))
        if number == len(self.sets):
            self.sets.append(states)
        return number

    def step(self, step: Step) -> int:
        rates = step.rates
        polytopes = tuple(block.polytope for block in rates.blocks)
        signs = (each.tobytes() for each in (rates.lower > 0, rates.upper > 0, step.allows, step.assures))
        key = (*signs, polytopes, step.has_gap, step.is_entry)
        number = self._step_numbers.setdefault(key, len(self._steps))
        if number == len(self._steps):
            self._steps.append(step)
        return number

    def possible_after(self, states: int, step: int) -> int:
        if (states, step) not in self._forward:
            self._forward[states, step] = self.number(self._steps[step].possible_after(self.sets[states]))
        return self._forward[states, step]

    def certain_before(self, states: int, step: int) -> int:
        if (states, step) not in self._backward:
            self._backward[states, step] = self.number(self._steps[step].certain_before(self.sets[states]))
        return self._backward[states, step]

    def must_start_in(self, states: int) -> bool:
        if states not in self._starts:
            initial, inside = self._chain.initial, self.sets[states]
            self._starts[states] = bool(
                inside.all() or (initial is not None and must_jump_into(initial, inside)[0])
            )
        return self._starts[states]
