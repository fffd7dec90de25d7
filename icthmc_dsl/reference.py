"""The method of Krak, De Bock and Siebes (ISIPTA 2017), kept plain for tests and benchmarks.

It shares nothing with the engine and guarantees nothing: its error is of the order of `step`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Factor = tuple[float, Floats]  # a time, and a function of the state at that time


def interval_operator(lower: Floats, upper: Floats) -> Callable[[Floats], Floats]:
    """The lower rate operator for rates that lie between two matrices."""

    def apply(values: Floats) -> Floats:
        gains = values - values[:, None]
        return np.minimum(lower * gains, upper * gains).sum(axis=1)

    return apply


@dataclass(frozen=True)
class Reference:
    lower_rate: Callable[[Floats], Floats]
    lower_initial: Callable[[Floats], float]  # the lower expectation at time 0
    step: float  # at most 1 / the largest exit rate

    def lower_flow(self, values: Floats, duration: float) -> Floats:
        """The Euler product of section 2.2."""
        count = math.ceil(duration / self.step)
        for _ in range(count):
            values = values + duration / count * self.lower_rate(values)
        return values

    def lower_product(self, factors: Sequence[Factor]) -> float:
        """The lower expectation of a product, by the two-sided recursion of section 5.2."""
        *earlier, (now, least) = sorted(factors, key=lambda factor: factor[0])
        most = least
        for time, factor in reversed(earlier):
            low, high = self.lower_flow(least, now - time), -self.lower_flow(-most, now - time)
            least = factor * np.where(factor >= 0, low, high)
            most = factor * np.where(factor >= 0, high, low)
            now = time
        return self.lower_initial(self.lower_flow(least, now))

    def lower(self, payoff: Floats, time: float, likelihoods: Sequence[Factor], tolerance: float) -> float:
        """The updated lower expectation, by the bisection of section 5.1."""
        below, above = float(payoff.min()), float(payoff.max())
        while above - below > tolerance:
            middle = (below + above) / 2
            if self.lower_product([*likelihoods, (time, payoff - middle)]) >= 0:
                below = middle
            else:
                above = middle
        return (below + above) / 2

    def upper(self, payoff: Floats, time: float, likelihoods: Sequence[Factor], tolerance: float) -> float:
        return -self.lower(-payoff, time, likelihoods, tolerance)
