"""Sets of states by number, so that an automaton over them can remember its steps."""

import numpy as np

from icthmc_dsl.model.arrays import Bools


class StateSets:
    def __init__(self, states: int) -> None:
        self._sets: list[Bools] = []
        self._numbers: dict[bytes, int] = {}
        self.nothing = self.number(np.zeros(states, dtype=bool))
        self.everything = self.number(~self[self.nothing])

    def number(self, states: Bools) -> int:
        number = self._numbers.setdefault(states.tobytes(), len(self._sets))
        if number == len(self._sets):
            self._sets.append(states)
        return number

    def __getitem__(self, number: int) -> Bools:
        return self._sets[number]

    def as_array(self) -> Bools:
        return np.array(self._sets)
