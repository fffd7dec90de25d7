"""A hidden model's other maxima: from random starts, and from two states' outputs exchanged."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np

from icthmc_dsl.fitting.climbing import ROUGH, Surface, climb
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.fitting.starts import SEED
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.fitting import FittedNumber

TIE = 10 * ROUGH
_MOST_CLIMBS = 40  # only a surface with maxima all over gets that far
_MOST_EXCHANGES = 6  # all the pairs of four states
_SAMPLED_SHARES = 2  # some 20,000 rows have the same local maxima as a million
_OUT_OF_REACH = 20.0  # of log-likelihood, for a climb that seems to have less than 1 left to gain


def restarted(
    surface: Surface, numbers: Sequence[FittedNumber], start: Evaluation, first: Evaluation
) -> Evaluation:
    """The best maximum found. Of equals, such as relabellings, the nearest to the start."""
    small = Surface(surface.likelihood.sample(_SAMPLED_SHARES), surface.ranges, surface.is_held)
    is_whole = small.likelihood is surface.likelihood
    maxima = [first if is_whole else climb(small, small.likelihood.at(first.values), ROUGH).point]
    _search(small, _exchanges(numbers), start if is_whole else small.likelihood.at(start.values), maxima)
    top = max(each.log_likelihood for each in maxima)
    ties = [each for each in maxima if each.log_likelihood >= top - TIE]
    stated = np.array([each.start for each in numbers])
    sizes = np.ptp([stated, *(each.values for each in ties)], axis=0) + np.abs(stated) + 1e-300
    best = min(ties, key=lambda point: (((point.values - stated) / sizes) ** 2).sum())
    if best is maxima[0]:
        return first
    found = climb(surface, surface.likelihood.at(best.values)).point
    return found if found.log_likelihood > first.log_likelihood - TIE else first


def _search(surface: Surface, exchanges: Sequence[Ints], start: Evaluation, maxima: list[Evaluation]) -> None:
    """Adds to the maxima. Each that is as good as any so far gives further starts."""
    random = np.random.default_rng(SEED)
    around_start = surface.around(start)

    def starts_for(maximum: Evaluation) -> list[Floats]:
        exchanged = [surface.ranges.balanced(maximum.values[order], surface.is_held) for order in exchanges]
        charts = surface.around(maximum), around_start
        moved = [each.coordinates.moved(each.units @ random.normal(size=each.size)) for each in charts]
        return list(filter(around_start.coordinates.allows, exchanged + moved))

    def is_over(point: Evaluation, left: float) -> bool:
        is_hopeless = left < 1 and point.log_likelihood < top - _OUT_OF_REACH
        return is_hopeless or any(_is_below(point, each) for each in maxima)

    top = maxima[0].log_likelihood
    pending = starts_for(maxima[0])
    for values in islice(pending, _MOST_CLIMBS):  # the list grows meanwhile
        point, has_arrived = climb(surface, surface.likelihood.at(values), ROUGH, rounds=2, is_over=is_over)
        if has_arrived and not is_over(point, 0):
            maxima.append(point)
            pending += starts_for(point) if point.log_likelihood > top - TIE else []
            top = max(top, point.log_likelihood)


def _exchanges(numbers: Sequence[FittedNumber]) -> list[Ints]:
    """Orders of the numbers, each with the outputs of two states exchanged that have the same parameters."""
    of_state: defaultdict[str, dict[object, int]] = defaultdict(dict)
    for k, each in enumerate(numbers):
        if place := re.fullmatch(r"(.+?)\[(.+)\]\.(.+)", each.name):
            of_state[place[2]][place[1], place[3], each.low, each.high] = k
    alike = (pair for pair in combinations(of_state.values(), 2) if pair[0].keys() == pair[1].keys())
    orders = []
    for first, second in islice(alike, _MOST_EXCHANGES):
        order = np.arange(len(numbers))
        for key, k in first.items():
            order[[k, second[key]]] = second[key], k
        orders.append(order)
    return orders


def _is_below(point: Evaluation, maximum: Evaluation) -> bool:
    """Whether it is on that maximum's slope: a few deviations off, and as far down as that implies."""
    way = point.values - maximum.values
    distance = way @ maximum.spread @ way
    drop = maximum.log_likelihood - point.log_likelihood
    return bool(distance < 4 * len(way) and distance / 8 - TIE < drop < 2 * distance + TIE)
