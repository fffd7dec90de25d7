"""The objective over the search's unit cube."""

from functools import cached_property

import numpy as np

from icthmc_dsl.constant_rates.enclosures import OVERHEAD
from icthmc_dsl.constant_rates.objective import Objective
from icthmc_dsl.constant_rates.parametrisation import Parametrisation
from icthmc_dsl.constant_rates.record import Locator
from icthmc_dsl.model.arrays import Floats, Ints, distinct_rows
from icthmc_dsl.records import dataclass

_NUDGE = 1e-6  # a difference's step, for answers that are right to about 1e-11
_MOST_ENTRIES = 4_000_000  # of the points that are spelt out at once


@dataclass(frozen=True, eq=False)
class Landscape:
    objective: Objective
    parametrisation: Parametrisation

    def locator(self, points: Floats) -> Locator:
        return lambda places: self.parametrisation.coordinates(points[places])

    def values(self, task: Ints, points: Floats) -> Floats:
        first, point = distinct_rows([points], len(points))
        values = np.empty(len(task))
        size = max(_MOST_ENTRIES // self.objective.space.size, 1)
        for low in range(0, len(first), size):
            own = (point >= low) & (point < low + size)
            coordinates = self.parametrisation.coordinates(points[first[low : low + size]])
            values[own] = self.objective.values(task[own], point[own] - low, coordinates)
        return values

    @cached_property
    def slope_work(self) -> Floats:
        axes = self.parametrisation.size
        return self.objective.work * np.where(self.objective.is_swept, 1 + axes / OVERHEAD, axes)

    def slopes(self, task: Ints, points: Floats, values: Floats, axes: Ints) -> Floats:
        """Exact for a row that is swept, and else by one-sided differences."""
        slopes = np.full((len(task), len(axes)), np.nan)
        if len(own := np.flatnonzero(self.objective.is_swept[task // 2])):
            exact = self.objective.slopes(task[own], self.parametrisation.coordinates(points[own]))
            slopes[own] = self.parametrisation.pulled_back(points[own], exact)[:, axes]
        if len(left := np.flatnonzero(np.isnan(slopes).any(axis=1))):
            nudge = self.parametrisation.inwards(points[left])[:, axes] * _NUDGE
            moved = points[left, None] + nudge[:, :, None] * np.eye(points.shape[1])[axes]
            found = self.values(task[left].repeat(len(axes)), moved.reshape(-1, points.shape[1])).reshape(
                nudge.shape
            )
            slopes[left] = np.where(np.isfinite(found), found - values[left, None], 0) / nudge
        return slopes
