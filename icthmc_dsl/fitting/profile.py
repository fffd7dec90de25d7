"""The one limit of a number at an edge: where the profile likelihood has fallen by z^2 / 2."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icthmc_dsl.fitting.climbing import CLOSE, ROUGH, Surface, climb
from icthmc_dsl.fitting.edges import FELT, Edge, with_value
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.fitting.summit import Summit
from icthmc_dsl.model.arrays import Floats

_FIRST_DISTANCE = 1e-2
_STRIDE = 10.0  # the most that a distance grows or shrinks by in a step
_RUNAWAY_STRIDE = 1.1  # a log factor has come some 20 units, and 2 more change a rate sevenfold
_TOO_SLIGHT = 10 * ROUGH  # a fall whose slope is only what the refit left
_LEVEL = (
    0.1  # of the fall still to come, if twice the distance would bring no more at a slope that is dying away
)
_RELEASED = 0.75  # of its way back to its start, by when a runaway has left its plateau
_MOST_STEPS = 30
_ACCURACY = 2e-3  # of the fall, relative


class Limit(NamedTuple):
    """`move` leads to the limit, or to infinity. Without one, the data cannot tell these numbers apart."""

    move: Floats | None
    together: list[int]


def limit(summit: Summit, edge: Edge, edges: Sequence[Edge], z: float) -> Limit:
    """All the other numbers may make up for it, even those at the other `edges`."""
    profile = _Profile(summit, edge, z * z / 2)
    others = [each for each in edges if each is not edge]
    # With all the other numbers fixed it falls sooner, so that gives a cheap place to begin.
    alone = profile.root(edge.runaway or min(_FIRST_DISTANCE, profile.width), lambda point: point)
    distance = alone
    if alone and alone < np.inf:
        distance = profile.root(alone, lambda point: _refitted(summit, point, others))
    best = summit.point
    if alone and not edge.runaway:  # a ridge may end at an edge too, but it is level there
        probe = climb(summit.surface, profile.moved(best.values, (distance or alone) / 4), rounds=2).point
        if abs(probe.log_likelihood - best.log_likelihood) < FELT:
            has_moved = np.abs(probe.values - best.values) > 0.01 * summit.deviations
            return Limit(None, np.flatnonzero(has_moved).tolist())
    if not distance:
        return Limit(None, [edge.number])
    if distance == np.inf:
        return Limit(
            np.where(np.arange(len(best.values)) == edge.number, edge.inward * np.inf, 0), [edge.number]
        )
    return Limit(profile.moved(best.values, distance).values - best.values, [edge.number])


def _refitted(summit: Summit, point: Evaluation, others: Sequence[Edge]) -> Evaluation:
    surface, best = summit.surface, summit.point.values
    point = climb(surface, point, ROUGH, rounds=2).point
    if point.log_likelihood == -np.inf:
        return point
    is_held, values = surface.is_held.copy(), point.values.copy()
    inside = surface.ranges.inside(values)
    for other in others:
        if values[k := other.number] != best[k]:
            is_held[k] = False
        elif _steepness(surface, point, other) < 0:
            is_held[k] = False
            values[k] = best[k] + _RELEASED * other.inward * other.runaway if other.runaway else inside[k]
    if (is_held == surface.is_held).all():
        return point
    start = surface.likelihood.at(surface.ranges.balanced(values, is_held))
    released = climb(replace(surface, is_held=is_held), start, ROUGH, rounds=2).point
    return released if released.log_likelihood > point.log_likelihood else point


def _steepness(surface: Surface, point: Evaluation, edge: Edge) -> float:
    """Of the fall inwards. Where the refitted numbers are level, it is the profile's too."""
    slope = point.gradient[edge.number]
    for members, _ in surface.ranges.groups:
        if edge.number in members:  # the others make room
            free = members[~surface.is_held[members]]
            slope -= np.average(point.gradient[free], weights=point.values[free])
    return float(-slope * edge.inward)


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
        last_slope = 0.0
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
                slope = _steepness(self._surface, point, self._edge)
                is_level = slope < last_slope and slope * distance < _LEVEL * (self._fall - fall)
                if is_level and self._edge.runaway and outside == np.inf:
                    return np.inf
                power, last_slope = slope * distance / fall, slope
            step = np.clip(-excess / power if power > 0 else -excess * np.inf, -stride, stride)
            distance = min(distance * np.exp(step), self.width)
            distance = distance if inside < distance < outside else np.sqrt(inside * outside)
        return outside if outside < np.inf or self._edge.runaway else None
