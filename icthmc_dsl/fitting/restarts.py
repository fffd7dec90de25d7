"""A hidden model's other maxima: from random starts, and from two states' outputs exchanged."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from icthmc_dsl.fitting.climbing import ROUGH, Surface, climb
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.fitting.starts import SEED
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.fitting import FittedNumber

TIE = 10 * ROUGH
_MOST_CLIMBS = 40  # only a surface with maxima all over gets that far
_MOST_PAIRS = 6  # all those of four states
_NEARER = 0.9  # or a ridge would give one tie after another
_SAMPLED_SHARES = 2  # some 20,000 rows have the same local maxima as a million
_RACING = 1e3  # times a rate's usual value: it is then on a plateau, where each step is slow
_OUT_OF_REACH = 20.0  # of log-likelihood, for a climb that seems to have less than 1 left to gain


def restarted(
    surface: Surface, numbers: Sequence[FittedNumber], start: Evaluation, first: Evaluation
) -> Evaluation:
    """The best maximum found. Of equals, such as relabellings, the nearest to the start."""
    small = Surface(surface.likelihood.sample(_SAMPLED_SHARES), surface.ranges, surface.is_held)
    own = first
    if small.likelihood is not surface.likelihood:
        start, own = (
            small.likelihood.at(start.values),
            climb(small, small.likelihood.at(first.values), ROUGH).point,
        )
    if (best := _Search(small, numbers, start, own).run()) is own:
        return first
    found = climb(surface, surface.likelihood.at(best.values)).point
    return found if found.log_likelihood > first.log_likelihood - TIE else first


class _Search:
    def __init__(
        self, surface: Surface, numbers: Sequence[FittedNumber], start: Evaluation, first: Evaluation
    ) -> None:
        self._surface, self._around_start = surface, surface.around(start)
        self._pairs = list(islice(_alike_states(numbers), _MOST_PAIRS))
        self._stated = np.array([each.start for each in numbers])
        self._random = np.random.default_rng(SEED)
        self._best, self._maxima = first, [first]
        self._is_in_rates = surface.likelihood.rate_slopes(start.values).products.diagonal() != 0

    def run(self) -> Evaluation:
        surface, pending = self._surface, self._starts()
        for _ in range(_MOST_CLIMBS):
            if not pending:
                break
            start = surface.likelihood.at(pending.pop(0))
            point, has_arrived = climb(surface, start, ROUGH, rounds=2, is_over=self._is_over)
            if has_arrived and not self._is_over(point, 0):
                self._maxima.append(point)
                if self._is_preferred(point):
                    self._best = point
                    pending = self._starts()
        return self._best

    def _starts(self) -> list[Floats]:
        best, surface, start = self._best, self._surface, self._around_start.origin
        # An output that the data hardly feel is that of an idle state, which then shares another's rows.
        is_idle = best.spread.diagonal() < (np.abs(best.values) + 1) ** -2.0
        exchanged, charts = [], [surface.around(best), self._around_start]
        for pair in self._pairs:
            values = best.values.copy()
            values[pair] = values[pair[::-1]]
            exchanged.append(surface.ranges.balanced(values, surface.is_held))
            for idle, busy in (pair, pair[::-1]):
                if is_idle[idle].all() and not is_idle[busy].all():
                    values = np.where(self._is_in_rates, start.values, best.values)
                    values[idle] = values[busy]
                    if (split := surface.likelihood.at(values)).log_likelihood > -np.inf:
                        charts.insert(0, surface.around(split))
        moved = [each.coordinates.moved(each.units @ self._random.normal(size=each.size)) for each in charts]
        return list(filter(self._around_start.coordinates.allows, moved + exchanged))

    def _is_over(self, point: Evaluation, left: float) -> bool:
        usual = np.abs([self._best.values, self._around_start.origin.values]).max(axis=0)
        is_racing = (point.values > _RACING * usual)[
            self._is_in_rates & (self._surface.ranges.low == 0)
        ].any()
        is_hopeless = (
            left < 1 or is_racing
        ) and point.log_likelihood < self._best.log_likelihood - _OUT_OF_REACH
        return is_hopeless or any(_is_below(point, each) for each in self._maxima)

    def _is_preferred(self, point: Evaluation) -> bool:
        if abs(gain := point.log_likelihood - self._best.log_likelihood) > TIE:
            return gain > 0
        if order := self._kept_order(point) - self._kept_order(self._best):
            return order > 0
        ways = np.array([point.values, self._best.values]) - self._stated
        new, old = ((ways / (np.abs(ways).max(axis=0) + np.abs(self._stated) + 1e-300)) ** 2).sum(axis=1)
        return bool(new < _NEARER * old)

    def _kept_order(self, point: Evaluation) -> float:
        """How far the states' outputs rank as their starting values do."""
        return sum(
            np.sign(np.diff(point.values[each].T) * np.diff(self._stated[each].T)).sum()
            for each in self._pairs
        )


def _alike_states(numbers: Sequence[FittedNumber]) -> Iterator[Ints]:
    """Two lines of numbers: the outputs' parameters in two states that have the same ones."""
    of_state: defaultdict[str, dict[object, int]] = defaultdict(dict)
    for k, each in enumerate(numbers):
        if place := re.fullmatch(r"(.+?)\[(.+)\]\.(.+)", each.name):
            of_state[place[2]][place[1], place[3], each.low, each.high] = k
    for first, second in combinations(of_state.values(), 2):
        if first.keys() == second.keys():
            yield np.array([[each[key] for key in first] for each in (first, second)])


def _is_below(point: Evaluation, maximum: Evaluation) -> bool:
    """Whether it is on that maximum's slope: a few deviations off, and as far down as that implies."""
    way = point.values - maximum.values
    distance = way @ maximum.spread @ way
    drop = maximum.log_likelihood - point.log_likelihood
    return bool(distance < 4 * len(way) and distance / 8 - TIE < drop < 2 * distance + TIE)
