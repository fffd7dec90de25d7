"""The best member found so far for each task, and what is proved of it."""

from collections.abc import Callable

import numpy as np

from icthmc_dsl.constant_rates.objective import Accuracy
from icthmc_dsl.model.arrays import Bools, Floats, Ints, least_of_each

Locator = Callable[[Ints], Floats]  # all coordinates of some of the points that were offered together

_MARGIN = 0.9  # of the tolerance, since a better member may still move the scale


class Record:
    def __init__(self, accuracy: Accuracy, bounds: Floats) -> None:
        self.accuracy = accuracy
        self.bounds = bounds  # that no member undercuts
        self.values = np.full(len(bounds), np.inf)  # inf while no member is known that can produce the rows
        self.floors = np.zeros(len(bounds))  # a gap that no splitting can close
        self._offer = np.full(len(bounds), -1)
        self._place = np.zeros(len(bounds), np.int64)
        self._locators: list[Locator] = []

    def offer(self, task: Ints, values: Floats, locate: Locator) -> None:
        best = least_of_each(task, values)
        best = best[values[best] < self.values[task[best]]]
        if len(best):
            self.values[task[best]] = values[best]
            self._offer[task[best]] = len(self._locators)
            self._place[task[best]] = best
            self._locators.append(locate)

    def coordinates(self, task: Ints) -> Floats:
        """Each of these tasks has a member."""
        offers = self._offer[task]
        found = [self._locators[k](self._place[task[offers == k]]) for k in np.unique(offers).tolist()]
        return np.concatenate(found)[np.argsort(offers, kind="stable").argsort()]

    def room(self, task: Ints) -> Floats:
        """How far a bound may stay below the value."""
        return np.maximum(_MARGIN * self.accuracy.enough(task, self.values[task]), self.floors[task])

    @np.errstate(invalid="ignore")
    def is_met(self, task: Ints, bounds: Floats) -> Bools:
        return (bounds >= self.values[task]) | (bounds >= self.values[task] - self.room(task))


def completed(own: Floats, coordinates: Ints, others: Floats, places: Ints) -> Floats:
    """A `Locator` for points that give just some coordinates, once those are bound."""
    whole = np.tile(others, (len(places), 1))
    whole[:, coordinates] = own[places]
    return whole
