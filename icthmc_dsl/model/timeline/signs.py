"""Exact sign tests, as an automaton over numbered sets of states. Like steps are worked out once."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, resized
from icthmc_dsl.model.chain.products import at_entries, with_sink
from icthmc_dsl.model.chain.reachability import can_jump_to, can_reach, must_jump_into, must_reach
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.timeline.state_sets import StateSets


def reachable(rates: Rows, states: Bools) -> Bools:
    """Among the model's states, where `rates` may have more."""
    return can_reach(rates, resized(states, rates.size))[: len(states)]


def unavoidable(rates: Rows, states: Bools) -> Bools:
    """Likewise, the states from which every process may be in these."""
    return must_reach(rates, resized(states, rates.size))[: len(states)]


class Step(NamedTuple):
    """A point of the timeline, and the gap before it."""

    gap: Rows | None  # its rates, if it has any length
    entry: Rows | None  # the rates of a jump at the point, or the chances of an action
    allows: Bools  # the states in which the readings are possible
    assures: Bools  # and those in which no imprecise output can rule them out

    @classmethod
    def of(cls, rates: Rows, recorded: Bools, has_gap: bool, is_entry: bool, *readings: Bools) -> "Step":
        """`recorded` holds the states that the chain does not enter within the gap."""
        within_gap = with_sink(rates, recorded) if recorded.any() else rates
        return cls(
            within_gap if has_gap else None, at_entries(rates, recorded) if is_entry else None, *readings
        )

    def possible_after(self, states: Bools) -> Bools:
        if self.gap:
            states = reachable(self.gap, states)
        if self.entry:
            states = can_jump_to(self.entry, resized(states, self.entry.size), self.entry.size)[: len(states)]
        return states & self.allows

    def certain_before(self, states: Bools) -> Bools:
        states = states & self.assures
        if self.entry:
            states = must_jump_into(self.entry, resized(states, self.entry.size))[: len(states)]
        return unavoidable(self.gap, states) if self.gap else states


def initial_states(initial: Rows | None, size: int) -> Bools:
    if initial is None:
        return np.ones(size, dtype=bool)
    return np.bincount(initial.target, initial.upper, size) > 0


def must_start_in(initial: Rows | None, states: Bools) -> bool:
    """Whether every initial distribution gives the states some mass."""
    return bool(states.all() or (initial is not None and must_jump_into(initial, states)[0]))


class Signs:
    def __init__(self, size: int) -> None:
        self.sets = StateSets(size)
        self._steps: list[Step] = []
        self._step_numbers: dict[Hashable, int] = {}
        self._forward: list[dict[int, int]] = []  # for each step
        self._backward: list[dict[int, int]] = []

    def step(self, step: Step) -> int:
        key = _signs_of(step.gap), _signs_of(step.entry), step.allows.tobytes(), step.assures.tobytes()
        number = self._step_numbers.setdefault(key, len(self._steps))
        if number == len(self._steps):
            self._steps.append(step)
            self._forward.append({})
            self._backward.append({})
        return number

    def possible_after(self, states: int, step: int) -> int:
        known = self._forward[step]
        if states not in known:
            known[states] = self.sets.number(self._steps[step].possible_after(self.sets[states]))
        return known[states]

    def certain_before(self, states: int, step: int) -> int:
        known = self._backward[step]
        if states not in known:
            known[states] = self.sets.number(self._steps[step].certain_before(self.sets[states]))
        return known[states]


def _signs_of(rates: Rows | None) -> Hashable:
    if rates is None:
        return None
    polytopes = tuple(block.polytope for block in rates.blocks)
    return (
        rates.target.tobytes(),
        rates.start.tobytes(),
        (rates.lower > 0).tobytes(),
        (rates.upper > 0).tobytes(),
        polytopes,
    )
