"""Numbers at the edge of their range. They are held there, so that the others' limits stay valid."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from icthmc_dsl.fitting.climbing import ROUGH, Surface, climb
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.fitting.summit import Summit
from icthmc_dsl.model.arrays import Floats

VAGUE = 2.5  # standard deviations in the way to an edge: Wald's limits then lie 18,000 times apart
_TIE = 2e-3  # of log-likelihood that the edge may cost: a best value within 0.06 standard deviations of it
FELT = 1e-5  # the least change of log-likelihood that is no accident of where a climb ended
_CLEARLY_WORSE = 2.0
_MOST_DECADES = 30
_BEYOND = 1e-3  # of a number's size: a climb that is blocked ends far nearer than that to what blocks it


class Edge(NamedTuple):
    number: int
    inward: float  # 1 or -1
    runaway: float = 0.0  # how far it has come from its start, if its edge is at infinity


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


def unstated_edges(summit: Summit, start: Floats) -> Iterator[tuple[int, float]]:
    """The numbers that the data pull to where the model ends, as at a rate of 0, and the way that they do."""
    surface, best = summit.surface, summit.point
    steps = _BEYOND * np.maximum(np.abs(start), np.abs(best.values)) * np.sign(best.gradient)
    is_pulled = (steps * best.gradient > FELT) & (surface.ranges.room(best.values + steps) > 0)
    for k in np.flatnonzero(is_pulled & ~surface.is_held).tolist():
        if with_value(surface, best.values, k, best.values[k] + steps[k]).log_likelihood == -np.inf:
            yield k, float(np.sign(steps[k]))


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
        at_edge = climb(surface.holding(number), with_value(surface, values, number, end), rounds=2).point
        if at_edge.log_likelihood > best.log_likelihood - _TIE:
            yield at_edge, Edge(number, 1.0 if is_low else -1.0)
        yield from _off_plateau(surface, best, number, end, 0.1)
    # A log factor that runs off to infinity takes a rate to 0, and is held where it no longer matters.
    for number in summit.unidentified():
        if np.isinf(ranges.room(values)[number]) and values[number] != start[number]:
            further = with_value(surface, values, number, 2 * values[number] - start[number])
            back = with_value(surface, values, number, start[number])
            if back.log_likelihood < best.log_likelihood - FELT < further.log_likelihood:
                yield (
                    best,
                    Edge(
                        number, np.sign(start[number] - values[number]), abs(start[number] - values[number])
                    ),
                )


def _off_plateau(
    surface: Surface, best: Evaluation, number: int, end: float, factor: float
) -> Iterator[tuple[Evaluation, None]]:
    top = best
    for decade in range(1, _MOST_DECADES):
        point = with_value(surface, best.values, number, end + (best.values[number] - end) * factor**decade)
        if point.log_likelihood < top.log_likelihood - _CLEARLY_WORSE:
            break
        top = point if point.log_likelihood > top.log_likelihood else top
    if top.log_likelihood > best.log_likelihood + ROUGH:
        yield top, None


def with_value(surface: Surface, values: Floats, number: int, value: float) -> Evaluation:
    values = np.where(np.arange(len(values)) == number, value, values)
    values = surface.ranges.balanced(values, surface.holding(number).is_held)
    if (surface.ranges.room(values) >= 0).all():
        return surface.likelihood.at(values)
    return Evaluation.impossible(values)
