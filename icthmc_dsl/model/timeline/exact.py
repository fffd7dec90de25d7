"""Which rows are exact entries. Tables and monitors both go by this rule."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, number_rows, owners
from icthmc_dsl.model.chain.actions import after
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.products import with_sink
from icthmc_dsl.model.chain.reachability import can_jump_to
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.initial import InitialSets
from icthmc_dsl.model.timeline.signs import reachable
from icthmc_dsl.model.timeline.state_sets import StateSets
from icthmc_dsl.model.timeline.timeline import NO_ACTION

LATER = -1


class Mark(IntEnum):
    """What an `entry` column says of a row. Of several at one time, the greatest counts."""

    UNSTATED = 0
    NO_ENTRY = 1
    ENTRY = 2


class Stay(NamedTuple):
    """What the earlier rows leave open, as numbers of sets of states."""

    held: int  # the listed states in which the last entry, an action or the start may still hold
    left: int  # the unlisted states in which the chain may be instead


class Row(NamedTuple):
    allowed: int  # the number of the set of states that its readings allow
    is_reading: bool
    mark: int
    has_gap: bool
    initial: int  # for the subject's first, with no gap before it, the set that it may start in; else LATER
    action: int = NO_ACTION  # such a row reads nothing


class EntryOrStay(Exception):
    """A row may be a new entry, or say that the chain is still in `states`."""

    def __init__(self, states: Bools) -> None:
        self.states = states
        self.row = 0


class EntryRule:
    """An automaton over a subject's readings and actions."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._listed = chain.exact
        self._actions = list(chain.actions.values())
        self._between_entries = with_sink(chain.rates, chain.exact)
        self.sets = StateSets(len(chain.states))

    def step(self, stay: Stay, row: Row) -> tuple[Stay, bool]:
        """The stay after a row, and whether the row is an entry. Raises EntryOrStay."""
        allowed, is_reading, mark, has_gap, initial, action = row
        allows, held, left = self.sets[allowed], self.sets[stay.held], self.sets[stay.left]
        if initial != LATER:
            return self.stay_in(self.sets[initial] & allows), False
        if has_gap and (held | left).any():
            left = reachable(self._between_entries, held | left) & ~self._listed
        if action != NO_ACTION:
            moved = after(self._actions[action], held | left)
            return Stay(
                self.sets.number(moved & self._listed), self.sets.number(moved & ~self._listed)
            ), False
        still = Stay(self.sets.number(held & allows), self.sets.number(left & allows))
        if not is_reading or allows[~self._listed].any():
            return still, False
        may_stay = (held & allows).any()
        if mark == Mark.ENTRY or (mark == Mark.UNSTATED and not may_stay):
            return self.stay_in(allows), True
        if mark == Mark.UNSTATED and (can_jump_to(self._chain.rates, left, len(left)) & allows).any():
            raise EntryOrStay(allows)
        return (still if may_stay else self.stay_in(allows)), False

    def stay_in(self, states: Bools) -> Stay:
        left = states & ~self._listed
        return Stay(self.sets.nothing if left.any() else self.sets.number(states), self.sets.number(left))


def find_entries(chain: Chain, cohort: Cohort, marks: Ints) -> Bools:
    """Whether each row is an exact entry. Raises EntryOrStay."""
    is_entry = np.zeros(len(cohort.times), dtype=bool)
    if not chain.exact.any():
        return is_entry
    allows = cohort.log_likelihood > -np.inf
    is_listed = cohort.is_reading & ~allows[:, ~chain.exact].any(axis=1)
    if not is_listed.any():
        return is_entry
    rule = EntryRule(chain)
    examples, pattern = number_rows(allows)
    allowed = np.array([rule.sets.number(allows[row]) for row in examples])[pattern]
    subject, times, source = _with_actions(cohort)
    is_first = np.append(True, subject[1:] != subject[:-1])
    has_gap = times > np.where(is_first, cohort.starts[subject], np.roll(times, 1))
    is_row = source >= 0
    starts = InitialSets.of(chain, cohort)
    initial = np.array([rule.sets.number(states) for states in starts.supports])[starts.of_subject]
    rows = np.where(is_row, source, 0)
    fields = (
        allowed[rows],
        cohort.is_reading[rows] & is_row,
        marks[rows],
        has_gap,
        np.where(is_first & ~has_gap & is_row, initial[subject], LATER),
        np.where(is_row, NO_ACTION, ~source),
    )
    judged = np.isin(subject, owners(cohort.offsets)[is_listed])
    columns = (each[judged].tolist() for each in fields)
    step = cache(rule.step)
    start = cache(lambda states: rule.stay_in(rule.sets[states]))
    stay = start(rule.sets.nothing)
    owner = -1
    for row, own, facts in zip(
        rows[judged].tolist(), subject[judged].tolist(), zip(*columns, strict=True), strict=True
    ):
        stay = stay if own == owner else start(initial[own])
        owner = own
        try:
            stay, enters = step(stay, facts)
        except EntryOrStay as doubt:
            doubt.row = row
            raise
        if enters:
            is_entry[row] = True
    return is_entry


def _with_actions(cohort: Cohort) -> tuple[Ints, Floats, Ints]:
    """The subject and time of each row and action, in order, with the row's number or ~ the action's."""
    subject = owners(cohort.offsets)
    rows = np.arange(len(subject))
    if not (taken := cohort.actions):
        return subject, cohort.times, rows
    at = cohort.search_rows(taken.owner, taken.times)
    return (
        np.insert(subject, at, taken.owner),
        np.insert(cohort.times, at, taken.times),
        np.insert(rows, at, ~taken.action),
    )


def entries_within(allows: Bools, listed: Bools) -> list[int]:
    """Among lines that share a time, those that are a jump out of what the lines before them allow."""
    possible = allows[0]
    cuts = []
    for place in range(1, len(allows)):
        possible = possible & allows[place]
        if not possible.any() and not allows[place, ~listed].any():
            possible = allows[place]
            cuts.append(place)
    return cuts
