"""Free coordinates for the fitted numbers, in which a step of 1 always changes the model about as much."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.fitting import FittedNumber
from icthmc_dsl.records import dataclass

_NUDGE = 1e-3  # from an edge, where a coordinate would be infinite
_MINOR_WEIGHT = 0.04  # a small part of a rate may grow by e^5 in a step
_LOG_WEIGHT = 1e-4  # and a factor by e^100 if others make up for it, as with a calendar year
_RIDGE = 1e-8  # keeps a step finite along which numbers cancel altogether
_WIDEST_UNIT = 3.0  # times the largest of the outputs' numbers, for one that the data hardly feel


@dataclass(frozen=True, eq=False)
class Ranges:
    low: Floats
    high: Floats
    groups: Sequence[tuple[Ints, float]]  # probabilities, and what they add up to
    moves_kink: Bools

    @classmethod
    def of(cls, numbers: Sequence[FittedNumber], totals: Floats) -> "Ranges":
        low, high, total = np.array([(each.low, each.high, each.total) for each in numbers], dtype=float).T
        groups = [(np.flatnonzero(total == k), float(whole)) for k, whole in enumerate(totals)]
        return cls(
            low,
            high,
            [each for each in groups if len(each[0])],
            np.array([each.moves_kink for each in numbers]),
        )

    def room(self, values: Floats) -> Floats:
        """To the nearer edge."""
        return np.minimum(values - self.low, self.high - values)

    def inside(self, values: Floats) -> Floats:
        nudge = _NUDGE * np.minimum(self.high - self.low, 1)
        values = np.select(
            [values <= self.low, values >= self.high], [self.low + nudge, self.high - nudge], values
        )
        return self.balanced(values, np.zeros(len(values), bool))

    def balanced(self, values: Floats, is_held: Bools) -> Floats:
        """With the other probabilities scaled to make up each total."""
        values = values.copy()
        for members, total in self.groups:
            free = members[~is_held[members]]
            if values[free].sum() > 0:
                values[free] = (
                    values[free] / values[free].sum() * (total - values[members[is_held[members]]].sum())
                )
        return values


class Coordinates:
    """A logarithm from one edge, a logit between two, or a probability's log odds to the likeliest."""

    def __init__(self, ranges: Ranges, values: Floats, is_held: Bools) -> None:
        self._ranges, self._values, self._is_held = ranges, values, is_held
        self._groups = [own for members, _ in ranges.groups if len(own := members[~is_held[members]])]
        is_free, is_share = ~is_held, np.zeros(len(values), bool)
        for members in self._groups:
            is_share[members] = True
            is_free[members[values[members].argmax()]] = False
        self.number = np.flatnonzero(is_free)  # of each coordinate
        self._low = np.where(is_share, 0, ranges.low)[is_free]
        self._high = np.where(is_share, np.inf, ranges.high)[is_free]
        self._has_low, self._has_high = np.isfinite(self._low), np.isfinite(self._high)
        self.moves_kink = ranges.moves_kink[is_free]
        self.is_bounded = self._has_low | self._has_high

    def moved(self, steps: Floats) -> Floats:
        """The values at these steps from ours."""
        low, high, own = self._low, self._high, self._values[self.number]
        with np.errstate(all="ignore"):
            above, below = (own - low) * np.exp(steps), (high - own) * np.exp(-steps)
            between = low + (high - low) * expit(np.log(above / (high - own)))
            one_sided = np.where(
                self._has_low, low + above, np.where(self._has_high, high - below, own + steps)
            )
            values = self._values.copy()
            values[self.number] = np.where(self._has_low & self._has_high, between, one_sided)
            return self._ranges.balanced(values, self._is_held)

    def allows(self, values: Floats) -> bool:
        """Only a held number may lie on an edge: no step leads away from there."""
        return bool((self._ranges.room(values) >= 0).all() and (self._slopes(values) > 0).all())

    def jacobian(self, values: Floats) -> Floats:
        """Numbers x coordinates."""
        result = np.zeros((len(values), len(self.number)))
        result[self.number, np.arange(len(self.number))] = self._slopes(values)
        for members in self._groups:
            result[members] -= np.outer(values[members] / values[members].sum(), result[members].sum(axis=0))
        return result

    def _slopes(self, values: Floats) -> Floats:
        own = values[self.number]
        above = np.where(self._has_low, own - self._low, 1)
        below = np.where(self._has_high, self._high - own, 1)
        return above * (below / np.where(self._has_low & self._has_high, above + below, 1))

    def units(self, rate_products: Floats, spread_per_row: Floats) -> Floats:
        """Columns of steps that each change the rates' logarithms, or a row's log-likelihood, by about 1."""
        jacobian = self.jacobian(self._values)
        with np.errstate(all="ignore"):
            metric = np.nan_to_num(jacobian.T @ rate_products @ jacobian, posinf=0, neginf=0)
        is_in_rates = metric.diagonal() > 0
        if (is_factor := is_in_rates & self.is_bounded).any():  # one number may drive hundreds of edges
            metric /= max(np.median(metric.diagonal()[is_factor]), 1)
        is_other = ~is_in_rates & ~self.is_bounded
        metric += (jacobian.T @ spread_per_row @ jacobian) * np.outer(is_other, is_other)
        largest = np.abs(self._values[self.number][~is_in_rates]).max(initial=1)
        least = np.where(is_in_rates, 0, (_WIDEST_UNIT * largest) ** -2.0)
        own = np.select(
            [is_factor, self.is_bounded], [(_MINOR_WEIGHT - metric.diagonal()).clip(_LOG_WEIGHT), 1], least
        )
        metric += np.diag(own + _RIDGE * metric.diagonal())
        scale = metric.diagonal() ** -0.5
        sizes, axes = np.linalg.eigh(metric * np.outer(scale, scale))
        return scale[:, None] * (axes / np.sqrt(sizes.clip(_RIDGE)) @ axes.T)
