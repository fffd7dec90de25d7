"""The one limit of a number at an edge: where the profile likelihood has fallen by z^2 / 2."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icthmc_dsl.fitting.climbing import CLOSE, ROUGH, climb
from icthmc_dsl.fitting.edges import FELT, Edge, with_value
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.fitting.summit import Summit
from icthmc_dsl.model.arrays import Floats

_FIRST_DISTANCE = 1e-2
_STRIDE = 10.0  # the most that a distance grows or shrinks by in a step
_RUNAWAY_STRIDE = 1.1  # a log factor has come some 20 units, and 2 more change a rate sevenfold
_TOO_SLIGHT = 10 * ROUGH  # a fall whose slope is only what the refit left
_MOST_STEPS = 30
_ACCURACY = 2e-3  # of the fall, relative


class Limit(NamedTuple):
    """`move` leads from the estimate to the limit. Without one, the data cannot tell these numbers apart."""

    move: Floats | None
    together: list[int]


def limit(summit: Summit, edge: Edge, z: float) -> Limit:
    profile, surface = _Profile(summit, edge, z * z / 2), summit.surface
    if edge.runaway:
        # What it limits is the vanishing rate, so the other numbers in that rate must not make up for it.
        shared = surface.likelihood.rate_slopes(profile.moved(summit.point.values, edge.runaway).values)
        surface = replace(surface, is_held=surface.is_held | (shared.products[edge.number] != 0))
    # With all the other numbers fixed it falls sooner, so that gives a cheap place to begin.
    alone = profile.root(edge.runaway or min(_FIRST_DISTANCE, profile.width), lambda point: point)
    distance = alone and profile.root(alone, lambda point: climb(surface, point, ROUGH, rounds=2).point)
    best = summit.point
    if alone and not edge.runaway:  # a ridge may end at an edge too, but it is level there
        probe = climb(summit.surface, profile.moved(best.values, (distance or alone) / 4), rounds=2).point
        if abs(probe.log_likelihood - best.log_likelihood) < FELT:
            has_moved = np.abs(probe.values - best.values) > 0.01 * summit.deviations
            return Limit(None, np.flatnonzero(has_moved).tolist())
    if not distance:
        return Limit(None, [edge.number])
    return Limit(profile.moved(best.values, distance).values - best.values, [edge.number])


class _Profile:
    def __init__(self, summit: Summit, edge: Edge, fall: float) -> None:
        self._surface, self._best, self._edge, self._fall = summit.surface, summit.point, edge, fall
        self._origin = summit.point.values[edge.number]
        far = (self._surface.ranges.high if edge.inward > 0 else self._surface.ranges.low)[edge.number]
        self.width = (1 - 1e-6) * abs(far - self._origin)  # the far edge itself may be impossible

    def moved(self, values: Floats, distance: float) -> Evaluation:
        return with_value(
            self._surface, values, self._edge.number, self._origin + self._edge.inward * distance
        )

    def root(self, distance: float, refit: Callable[[Evaluation], Evaluation]) -> float | None:
        """By Newton's method within a bracket: the fall is nearly a power of the distance."""
        stride = np.log(_RUNAWAY_STRIDE if self._edge.runaway else _STRIDE)
        inside, outside, values = 0.0, np.inf, self._best.values
        for _ in range(_MOST_STEPS):
            point = refit(self.moved(values, distance))
            fall = max(self._best.log_likelihood - point.log_likelihood, CLOSE)
            excess = np.log(fall / self._fall)
            if abs(excess) < _ACCURACY or (excess < 0 and distance == self.width):
                return distance
            inside, outside = (distance, outside) if excess < 0 else (inside, distance)
            power = 0.0
            if _TOO_SLIGHT < fall < np.inf:
                values = point.values
                power = self._steepness(point) * distance / fall
            step = np.clip(-excess / power if power > 0 else -excess * np.inf, -stride, stride)
            distance = min(distance * np.exp(step), self.width)
            distance = distance if inside < distance < outside else np.sqrt(inside * outside)
        return outside if outside < np.inf else None

    def _steepness(self, point: Evaluation) -> float:
        """The refitted numbers are level, so this is the slope of the profile too."""
        slope = point.gradient[self._edge.number]
        for members, _ in self._surface.ranges.groups:
            if self._edge.number in members:  # the others make room
                free = members[~self._surface.is_held[members]]
                slope -= np.average(point.gradient[free], weights=point.values[free])
        return float(-slope * self._edge.inward)
