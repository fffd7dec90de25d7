"""What every family of distributions answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.readings import Between, Value

# One number for all the states that share a distribution, or an array with one for each.
Parameter = float | Floats

# Stands for a logarithm below a float's range, since -inf means "ruled out". Sums of it stay finite.
LEAST_LOG = -1e290


@dataclass(frozen=True, eq=False)
class Ranges:
    """Ranges of positive length, as arrays of shape (ranges, 1)."""

    low: Floats
    high: Floats
    includes_low: Bools
    includes_high: Bools

    @classmethod
    def of(cls, readings: Sequence[Between]) -> "Ranges":
        fields = np.array([(r.low, r.high, r.includes_low, r.includes_high) for r in readings], dtype=float)
        low, high, includes_low, includes_high = fields.T[:, :, None]
        return cls(low, high, includes_low > 0, includes_high > 0)

    def contain(self, value: Parameter) -> Bools:
        above = np.where(self.includes_low, value >= self.low, value > self.low)
        return above & np.where(self.includes_high, value <= self.high, value < self.high)


class Distribution(ABC):
    """Readings arrive with shape (readings, 1), so they broadcast against parameters over states."""

    has_masses = False
    has_density = False

    @property
    def labels(self) -> frozenset[Value] | None:
        """The values that the model spells out, or None if any number makes sense."""
        return None

    def log_mass(self, points: Floats) -> Parameter:
        return -np.inf

    def log_density(self, points: Floats) -> Parameter:
        return -np.inf

    def log_mass_of_label(self, label: str) -> Parameter:
        return -np.inf

    @abstractmethod
    def log_probability(self, ranges: Ranges) -> Parameter: ...
