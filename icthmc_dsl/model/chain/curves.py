"""Rates that follow time smoothly, as polynomials with proved remainders."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.records import dataclass

CONSTANT = -1  # in place of an edge's first curve


@dataclass(frozen=True, eq=False)
class Curves:
    """Regime `r` holds while s = (time - centre[r]) / radius[r] lies in [-1, 1].

    There the true value of curve `k` is not negative, and is within `remainder[k]` of the polynomial.
    Edge `e` has the curves `first[r, e]` to `first[r, e] + count[r, e]`, one for each vertex of its set: one
    for a known rate, the low and the high end of an interval, and in a block the edge's part of each point
    of a hull. The edges of a block all have the same count, or are all CONSTANT.
    """

    coefficients: Floats  # curves x (degree + 1), from the constant term up
    remainder: Floats
    centre: Floats  # for each regime, like the next
    radius: Floats
    first: Ints  # regimes x edges, like the next
    count: Ints

    def take(self, regimes: Ints) -> "Curves":
        return replace(
            self,
            centre=self.centre[regimes],
            radius=self.radius[regimes],
            first=self.first[regimes],
            count=self.count[regimes],
        )

    def holding(self, count: Ints, coefficients: Floats, remainder: Floats) -> "Curves":
        """The same regimes with other curves, which come in turn: `count` for each regime and edge."""
        first = np.where(count > 0, count.cumsum().reshape(count.shape) - count, CONSTANT)
        return replace(self, coefficients=coefficients, remainder=remainder, first=first, count=count)

    def on_edges(self, edges: Ints) -> "Curves":
        """For a chain whose edge `k` has the rates of our `edges[k]`, or constant ones where that is -1."""
        first = np.where(edges >= 0, self.first[:, edges], CONSTANT)
        return replace(self, first=first, count=self.count[:, edges] * (edges >= 0))

    def at(self, regime: int | Ints, time: float | Floats, curves: Ints) -> Floats:
        """The values of some of a regime's curves, without their remainders."""
        position = (time - self.centre[regime]) / self.radius[regime]
        return np.maximum(np.polyval(self.coefficients[curves].T[::-1], position), 0.0)

    def overlaid(self, edges: Bools, other: "Curves | None") -> "Curves":
        """With the other's curves, or none, on these edges. Both have the same regimes and degree."""
        if other is None:
            return self.without(edges)
        if edges.all():
            return other
        first = np.where(other.first == CONSTANT, CONSTANT, other.first + len(self.remainder))
        return replace(
            self,
            coefficients=np.vstack([self.coefficients, other.coefficients]),
            remainder=np.append(self.remainder, other.remainder),
            first=np.where(edges, first, self.first),
            count=np.where(edges, other.count, self.count),
        )

    def without(self, edges: Bools) -> "Curves":
        return self.on_edges(np.where(edges, -1, np.arange(len(edges))))
