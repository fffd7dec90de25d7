"""Families whose parameters are only known to lie in intervals."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from functools import reduce
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs import peaks
from icthmc_dsl.model.outputs.counts import Poisson, counts_among
from icthmc_dsl.model.outputs.discrete import Categorical
from icthmc_dsl.model.outputs.distribution import Distribution, Fault, Parameter, Ranges
from icthmc_dsl.model.outputs.extremes import Members, greatest, least
from icthmc_dsl.model.outputs.formula import Formula, between
from icthmc_dsl.model.outputs.readings import Between, Value
from icthmc_dsl.model.outputs.varying import is_same
from icthmc_dsl.records import dataclass

Ends = dict[Value, tuple[Any, Any]]


@dataclass(frozen=True, eq=False)
class Imprecise(Distribution):
    """A set of distributions. It answers with the greatest value over them, or else with the least."""

    is_least: bool = field(default=False, kw_only=True)
    checks: tuple[Any, ...] = field(
        default=(), kw_only=True
    )  # a `Varying` for each test of a row's covariates

    @property
    @abstractmethod
    def ends(self) -> Ends:
        """Of each uncertain parameter, by its name or label."""

    @abstractmethod
    def member(self, coordinates: Sequence[Parameter], are_coupled: bool = False) -> Distribution:
        """Each coordinate, from 0 to 1, places one of `ends` in its range. All members are so reached.

        Any coordinates will do, unless they `are_coupled`: then they must meet the `sums`.
        """

    @abstractmethod
    def member_formula(self, coordinates: Sequence[Formula], are_coupled: Sequence[bool]) -> Distribution:
        """As `member`, of a set whose ends are `Formula`s. `are_coupled` marks those in the `sums`."""

    def values_in(self, member: Any) -> dict[Value, Parameter]:
        """What one of its members has for each of `ends`."""
        table = member.probabilities if isinstance(member, Categorical) else vars(member)
        return {name: table[name] for name in self.ends}

    @property
    def sums(self) -> list[list[Value]]:
        """The groups of `ends` that are exact, and whose values add up to 1."""
        return []

    @property
    def is_open(self) -> bool:
        """Whether it may have several members once every `param` has a value."""
        return not all(is_same(*pair) for pair in self.ends.values())

    @abstractmethod
    def log_of_set(self, values: Sequence[Value], is_mass: Any) -> Parameter:
        """One member weighs all the values. `is_mass` says in which rows densities count as 0."""


def order_fault(low: Parameter, high: Parameter) -> Fault:
    return Fault("an interval's upper end minus its lower end", "0 or more", high - low, low <= high)


@dataclass(frozen=True, eq=False)
class Ranged(Imprecise):
    """The members of a family in a box of parameters. `low` and `high` differ only in those of `names`."""

    low: Any
    high: Any
    names: tuple[str, ...]  # in the family's order

    def __post_init__(self) -> None:
        for trait in ("has_masses", "has_density", "takes_any_number"):
            object.__setattr__(self, trait, getattr(self.low, trait))

    @property
    def labels(self) -> frozenset[Value]:
        return self.low.labels

    @property
    def ends(self) -> Ends:
        return {name: (getattr(self.low, name), getattr(self.high, name)) for name in self.names}

    def faults(self) -> Iterator[Fault]:
        yield from (order_fault(*pair) for pair in self.ends.values())
        for vertex in self._box.vertices():
            yield from vertex.faults()

    def member(self, coordinates: Sequence[Parameter], are_coupled: bool = False) -> Distribution:
        box = self._box
        for name, share in zip(self.names, coordinates, strict=True):
            low, high = box.ends[name]
            box = box.nearest(name, low * (1 - share) + high * share)
        return box.member

    def member_formula(self, coordinates: Sequence[Formula], are_coupled: Sequence[bool]) -> Distribution:
        pairs = zip(self.names, self.ends.values(), coordinates, strict=True)
        return replace(self.low, **{name: between(*ends, share) for name, ends, share in pairs})

    def log_mass(self, points: Floats) -> Parameter:
        return self._extreme(lambda member: member.log_mass(points), points) if self.has_masses else -np.inf

    def log_density(self, points: Floats) -> Parameter:
        return (
            self._extreme(lambda member: member.log_density(points), points) if self.has_density else -np.inf
        )

    def log_probability(self, ranges: Ranges) -> Parameter:
        return self._extreme(lambda member: member.log_probability(ranges), ranges)

    def log_of_set(self, values: Sequence[Value], is_mass: Any) -> Parameter:
        points = [value for value in values if not isinstance(value, str)]
        if self.has_density:
            if len(points) != 1:  # a sum of densities has no closed extremes
                return np.where(is_mass | (not points), -np.inf, np.nan)
            return np.where(is_mass, -np.inf, self.log_density(np.array([points])))
        counts = [x for x in counts_among(points) if self.takes_any_number or x in self.labels]
        if not counts:
            return -np.inf
        if counts[-1] - counts[0] == len(counts) - 1:
            return self.log_probability(Ranges.of([Between(counts[0], counts[-1])]))
        turns = peaks.turns_of_poisson(counts) if isinstance(self.low, Poisson) else None
        if turns is None:
            return np.nan

        def total(member: Distribution) -> Parameter:
            return reduce(np.logaddexp, (member.log_mass(np.array([[x]])) for x in counts))

        members = [self.low, self.high, *(self._box.nearest("mean", turn).member for turn in turns)]
        return reduce(np.minimum if self.is_least else np.maximum, map(total, members))

    @property
    def _box(self) -> Members:
        return Members(self.low, {str(name): pair for name, pair in self.ends.items()})

    def _extreme(self, ask: Callable[[Distribution], Parameter], seen: Floats | Ranges) -> Parameter:
        return (least if self.is_least else greatest)(self._box, ask, seen)
