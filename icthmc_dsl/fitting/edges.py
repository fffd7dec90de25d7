"""Numbers at the edge of their range. They are held there, and get one limit from the profile likelihood."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from icthmc_dsl.fitting.climbing import CLOSE, ROUGH, Surface, climb
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.fitting.summit import Summit
from icthmc_dsl.model.arrays import Floats

VAGUE = 2.5  # standard deviations in the way to an edge: Wald's limits then lie 18,000 times apart
_TIE = 2e-3  # of log-likelihood that the edge may cost: a best value within 0.06 standard deviations of it
_FELT = 1e-5  # the least change of log-likelihood that is no accident of where a climb ended
_CLEARLY_WORSE = 2.0
_MOST_DECADES = 30
_STRIDE = 4.0  # between distances, in the search for a limit
_MOST_STRIDES = 25


class Edge(NamedTuple):
    number: int
    inward: float  # 1 or -1


class Limit(NamedTuple):
    """`move` leads from the estimate to the limit. Without one, the data cannot tell these numbers apart."""

    move: Floats | None
    together: list[int]


def settled(summit: Summit, start: Floats) -> tuple[Summit, list[Edge]]:
    """With the numbers held that do best at an edge. It leaves any plateau that lies near one."""
    edges: list[Edge] = []
    for _ in range(3 * len(start)):  # each number may leave a plateau or two, and be held once
        if (change := next(_changes(summit, start), None)) is None:
            break
        point, edge = change
        edges += [edge] if edge else []
        summit = Summit.near(summit.surface.holding(edge.number) if edge else summit.surface, point)
    return summit, edges


def vagueness(summit: Summit) -> Floats:
    """Each number's standard deviation, over its distance from the nearer edge."""
    room = summit.surface.ranges.room(summit.point.values)
    return np.divide(summit.deviations, room, out=np.zeros(len(room)), where=room > 0)


def _changes(summit: Summit, start: Floats) -> Iterator[tuple[Evaluation, Edge | None]]:
    surface, best = summit.surface, summit.point
    ranges, values = surface.ranges, best.values
    vague = vagueness(summit)
    for number in np.argsort(-vague)[: (vague > VAGUE).sum()].tolist():
        is_low = values[number] - ranges.low[number] <= ranges.high[number] - values[number]
        if not is_low and any(number in members for members, _ in ranges.groups):
            continue  # the other probabilities are the ones near an edge
        end = ranges.low[number] if is_low else ranges.high[number]
        yield from _off_plateau(surface, best, number, end, 10.0)
        at_edge = climb(surface.holding(number), _with_value(surface, values, number, end), rounds=2).point
        if at_edge.log_likelihood > best.log_likelihood - _TIE:
            yield at_edge, Edge(number, 1.0 if is_low else -1.0)
        yield from _off_plateau(surface, best, number, end, 0.1)
    # A log factor that runs off to infinity takes a rate to 0, and is held where it no longer matters.
    for number in summit.unidentified():
        if np.isinf(ranges.room(values)[number]) and values[number] != start[number]:
            further = _with_value(surface, values, number, 2 * values[number] - start[number])
            back = _with_value(surface, values, number, start[number])
            if back.log_likelihood < best.log_likelihood - _FELT < further.log_likelihood:
                yield best, Edge(number, np.sign(start[number] - values[number]))


def _off_plateau(
    surface: Surface, best: Evaluation, number: int, end: float, factor: float
) -> Iterator[tuple[Evaluation, None]]:
    top = best
    for decade in range(1, _MOST_DECADES):
        point = _with_value(surface, best.values, number, end + (best.values[number] - end) * factor**decade)
        if point.log_likelihood < top.log_likelihood - _CLEARLY_WORSE:
            break
        top = point if point.log_likelihood > top.log_likelihood else top
    if top.log_likelihood > best.log_likelihood + ROUGH:
        yield top, None


def _with_value(surface: Surface, values: Floats, number: int, value: float) -> Evaluation:
    values = np.where(np.arange(len(values)) == number, value, values)
    values = surface.ranges.balanced(values, surface.holding(number).is_held)
    if (surface.ranges.room(values) >= 0).all():
        return surface.likelihood.at(values)
    return Evaluation.impossible(values)


def limit(summit: Summit, edge: Edge, z: float) -> Limit:
    """Where the log-likelihood, with the free numbers fitted again, has fallen by z^2 / 2."""
    surface, best, number = summit.surface, summit.point, edge.number
    own = best.values[number]
    width = (
        (1 - 1e-6)
        * ((surface.ranges.high if edge.inward > 0 else surface.ranges.low)[number] - own)
        * edge.inward
    )

    @cache
    def moved(distance: float) -> Evaluation:
        return _with_value(surface, best.values, number, own + edge.inward * distance)

    @cache
    def refitted(distance: float) -> Evaluation:
        return climb(surface, moved(distance), ROUGH, rounds=2).point

    def excess(point: Evaluation) -> float:
        """Nearly linear in the logarithm of the distance."""
        return float(np.log(np.clip(best.log_likelihood - point.log_likelihood, CLOSE, 1e9) / (z * z / 2)))

    distance = min(1e-2, width)
    for _ in range(_MOST_STRIDES):
        if excess(moved(distance)) < 0:
            break
        distance /= _STRIDE
    for _ in range(_MOST_STRIDES):
        inner, distance = distance, min(distance * _STRIDE, width)
        if excess(moved(distance)) >= 0 or distance == width:
            break
    # Here the number alone would be felt. If the others can make up for it, it is on a ridge.
    is_runaway = surface.ranges.room(best.values)[number] > 0
    probe = climb(surface, moved(distance if is_runaway else inner), rounds=2).point
    if abs(probe.log_likelihood - best.log_likelihood) < _FELT:
        others = np.abs(probe.values - best.values) > 0.01 * summit.deviations + 1e-300
        return Limit(None, sorted({number, *np.flatnonzero(others).tolist()}))
    for _ in range(_MOST_STRIDES):
        if excess(refitted(distance)) >= 0:
            ends = np.log([inner, distance])
            known = dict(zip(ends, (inner, distance), strict=True))
            distance = np.exp(brentq(lambda x: excess(refitted(known.get(x, np.exp(x)))), *ends, xtol=1e-3))  # noqa: B023
            break
        if distance == width:
            break
        inner, distance = distance, min(distance * _STRIDE, width)
    else:
        return Limit(None, [number])
    return Limit(moved(distance).values - best.values, [number])
