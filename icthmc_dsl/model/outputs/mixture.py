"""A weighted choice among distributions."""

from __future__ import annotations  # numpy.random is slow to import

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.discrete import total_fault
from icthmc_dsl.model.outputs.distribution import Distribution, Fault, Parameter, Ranges, Seen
from icthmc_dsl.model.outputs.draws import by_row, choose
from icthmc_dsl.model.outputs.formula import Formula, Read
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.records import dataclass


class Mixed(Distribution):
    """It answers by mixing what its members answer."""

    members: tuple[Distribution, ...]

    @abstractmethod
    def mix(self, ask: Callable[[Distribution], Parameter]) -> Parameter: ...

    def __post_init__(self) -> None:
        for trait in ("has_masses", "has_density", "takes_any_number"):
            object.__setattr__(self, trait, any(getattr(member, trait) for member in self.members))

    @property
    def labels(self) -> frozenset[Value]:
        return frozenset().union(*(member.labels for member in self.members))

    def log_mass(self, points: Floats) -> Parameter:
        return self.mix(lambda member: member.log_mass(points))

    def log_density(self, points: Floats) -> Parameter:
        return self.mix(lambda member: member.log_density(points))

    def log_mass_of_label(self, label: str) -> Parameter:
        return self.mix(lambda member: member.log_mass_of_label(label))

    def log_probability(self, ranges: Ranges) -> Parameter:
        return self.mix(lambda member: member.log_probability(ranges))

    def log_joint(self, seen: Sequence[Seen]) -> Parameter:
        return self.mix(lambda member: member.log_joint(seen))


@dataclass(frozen=True, eq=False)
class Mixture(Mixed):
    """The weights are rescaled to add up to 1."""

    weights: tuple[Parameter, ...]
    members: tuple[Distribution, ...]

    def faults(self) -> Iterator[Fault]:
        yield total_fault(self.weights)

    def mix(self, ask: Callable[[Distribution], Parameter]) -> Parameter:
        total: Parameter = -np.inf
        for weight, member in zip(self.weights, self.members, strict=True):
            total = np.logaddexp(total, np.where(weight > 0, np.log(weight) + ask(member), -np.inf))
        return total - np.log(sum(self.weights))

    def sample(self, random: np.random.Generator, count: int) -> NDArray:
        draws = np.stack([member.sample(random, count) for member in self.members])
        return draws[choose(random, by_row(self.weights, count)), np.arange(count)]

    def log_formula(self, read: Read) -> Formula:
        """The weights must add up to 1."""
        pairs = zip(self.weights, self.members, strict=True)
        return fm.log(fm.total([fm.exp(member.log_formula(read)) * weight for weight, member in pairs]))
