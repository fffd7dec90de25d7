"""The rows that a leap can cross: intervals, of which some move in step with the edge before."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.plan.leaps import Forecast, forecast


@dataclass(frozen=True, eq=False)
class Intervals:
    rows: Rows
    tied: NDArray[np.int8]  # as in `Regimes`

    @classmethod
    def of(cls, regime: Regimes) -> "Intervals":
        return cls(
            regime[0], np.zeros(len(regime.target), np.int8) if regime.tied is None else regime.tied[0]
        )

    def within(self, states: Bools, edges: Bools) -> "Intervals":
        """No marked edge may lead out of the marked states."""
        rows = self.rows
        edges = edges & states[rows.source]
        if states.all() and edges.all():
            return self
        kept = np.flatnonzero(edges)
        number = states.cumsum() - 1
        start = number[rows.source[kept]].searchsorted(np.arange(number[-1] + 2))
        tied = self.tied[kept] * edges[kept - 1]
        return Intervals(Rows(start, number[rows.target[kept]], rows.lower[kept], rows.upper[kept]), tied)

    @property
    def size(self) -> int:
        """Its states and edges, on which the cost of a pass depends."""
        return self.rows.size + len(self.tied)

    @cached_property
    def has_choices(self) -> bool:
        return not self.rows.is_precise

    def forecast(self, duration: float) -> Forecast:
        return forecast(self.size, self.rows.upper_exit.max() * duration, self.has_choices)

    def rates(self, is_raised: Bools) -> Floats:
        """With each interval at one end. `is_raised` is equal on tied edges."""
        return np.where(is_raised ^ (self.tied < 0), self.rows.upper, self.rows.lower)

    def changes(self, values: Floats) -> Floats:
        changes = values[self.rows.target]
        changes -= values[self.rows.source]
        return changes

    def gains(self, values: Floats) -> Floats:
        """Of raising each edge's interval."""
        gains = self.changes(values) * self._moves
        if not self.tied.any():
            return gains
        return np.bincount(self._leaders, gains).astype(np.float64)[self._leaders]

    def slope(self, rate: Floats, values: Floats) -> Floats:
        return np.bincount(self.rows.source, rate * self.changes(values), self.rows.size).astype(np.float64)

    @cached_property
    def _moves(self) -> Floats:
        return np.where(self.tied < 0, -1, 1) * (self.rows.upper - self.rows.lower)

    @cached_property
    def _leaders(self) -> Ints:
        return (self.tied == 0).cumsum()
