"""The sign tests of `model/possibility.py`, a row at a time. Sets and kinds of step are numbered."""

from collections.abc import Hashable

import numpy as np

from icthmc_dsl.model.arrays import Bools
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.possibility import Step, initial_states, must_start_in
from icthmc_dsl.model.rows import Rows


class Signs:
    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self.sets: list[Bools] = []
        self._steps: list[Step] = []
        self._set_numbers: dict[bytes, int] = {}
        self._step_numbers: dict[Hashable, int] = {}
        self._forward: dict[tuple[int, int], int] = {}
        self._backward: dict[tuple[int, int], int] = {}
        self.nothing = self.number(np.zeros(len(chain.states), dtype=bool))
        self.everything = self.number(np.ones(len(chain.states), dtype=bool))
        self.initial = self.number(initial_states(chain))

    def number(self, states: Bools) -> int:
        number = self._set_numbers.setdefault(states.tobytes(), len(self.sets))
        if number == len(self.sets):
            self.sets.append(states)
        return number

    def step(self, rates: Rows, allows: Bools, has_gap: bool, is_entry: bool) -> int:
        polytopes = tuple(block.polytope for block in rates.blocks)
        signs = (rates.lower > 0).tobytes(), (rates.upper > 0).tobytes(), allows.tobytes()
        number = self._step_numbers.setdefault((*signs, polytopes, has_gap, is_entry), len(self._steps))
        if number == len(self._steps):
            self._steps.append(Step(rates, allows, allows, has_gap, is_entry))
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
        return must_start_in(self._chain, self.sets[states])
