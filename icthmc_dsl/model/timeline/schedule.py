"""When actions are taken."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, ranges, search_within
from icthmc_dsl.records import dataclass

_ROUNDING = 2.0**-50  # of a time that is a sum of a few others


@dataclass(frozen=True, eq=False)
class Schedule:
    """The actions that some subjects, or some cases, take. They are in order of owner, and then of time."""

    owner: Ints
    times: Floats
    action: Ints  # a place in the chain's actions

    @classmethod
    def merged(cls, parts: Sequence["Schedule"]) -> "Schedule":
        """Those at one time keep their order. The parts need not be in order themselves."""
        none = np.zeros(0, dtype=np.int64)
        owner = np.concatenate([none, *(part.owner for part in parts)])
        times = np.concatenate([np.zeros(0), *(part.times for part in parts)])
        action = np.concatenate([none, *(part.action for part in parts)])
        order = np.lexsort((times, owner))
        return cls(owner[order], times[order], action[order])

    def caught_up(self, owners: Ints, times: Floats) -> Floats:
        """In floats 0.7 + 0.1 falls short of 0.8, and would miss an action there. Such times join it."""
        if not len(self.times):
            return times
        reach = times * np.where(times < 0, 1 - _ROUNDING, 1 + _ROUNDING)
        ends = self.position(owners, reach)
        is_own = (ends > 0) & (self.owner[ends - 1] == owners)
        return np.where(is_own, np.maximum(times, self.times[ends - 1]), times)

    def position(self, owners: Ints, times: Floats) -> Ints:
        """The end of each owner's actions at or before a time."""
        count = max(owners.max(initial=0), self.owner[-1:].max(initial=0)) + 1
        return search_within(self.owner.searchsorted(np.arange(count + 1)), self.times, owners, times)

    def take(self, owners: Ints) -> "Schedule":
        firsts = self.owner.searchsorted(owners)
        counts = self.owner.searchsorted(owners, "right") - firsts
        places = ranges(firsts, counts)
        return Schedule(np.arange(len(owners)).repeat(counts), self.times[places], self.action[places])
