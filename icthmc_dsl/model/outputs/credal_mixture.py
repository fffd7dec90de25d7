"""A mixture whose weights or members are imprecise. Each varies on its own, so the extremes combine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from icthmc_dsl.model.outputs.credal import CredalCategorical
from icthmc_dsl.model.outputs.discrete import Categorical
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.outputs.imprecise import Ends, Imprecise
from icthmc_dsl.model.outputs.mixture import Mixed, Mixture
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class CredalMixture(Mixed, Imprecise):
    weights: Categorical | CredalCategorical  # labelled "weight 1" and so on
    members: tuple[Distribution, ...]

    @property
    def ends(self) -> Ends:
        return {name(key): pair for name, each in self._imprecise for key, pair in each.ends.items()}

    @property
    def sums(self) -> list[list[Value]]:
        return [list(map(name, group)) for name, each in self._imprecise for group in each.sums]

    @property
    def is_open(self) -> bool:
        return any(each.is_open for _, each in self._imprecise)

    @property
    def _imprecise(self) -> Iterator[tuple[Callable[[Value], Value], Imprecise]]:
        """Each with what its uncertain numbers are called here."""
        for place, each in enumerate((self.weights, *self.members)):
            if isinstance(each, Imprecise):
                yield (f"{place}.{{}}".format if place else str), each

    def member(self, coordinates: Sequence[Parameter], are_coupled: bool = False) -> Distribution:
        return self._chosen(lambda each, own: each.member(coordinates[own], are_coupled))

    def member_formula(self, coordinates: Sequence[Formula], are_coupled: Sequence[bool]) -> Distribution:
        return self._chosen(lambda each, own: each.member_formula(coordinates[own], are_coupled[own]))

    def values_in(self, member: Any) -> dict[Value, Parameter]:
        weights = Categorical({f"weight {k}": weight for k, weight in enumerate(member.weights, 1)})
        pairs = zip((self.weights, *self.members), (weights, *member.members), strict=True)
        values = (
            x for whole, own in pairs if isinstance(whole, Imprecise) for x in whole.values_in(own).values()
        )
        return dict(zip(self.ends, values, strict=True))

    def _chosen(self, choose: Callable[[Imprecise, slice], Distribution]) -> Mixture:
        chosen: list[Any] = []
        first = 0
        for each in (self.weights, *self.members):
            count = len(each.ends) if isinstance(each, Imprecise) else 0
            chosen.append(choose(each, slice(first, first + count)) if isinstance(each, Imprecise) else each)
            first += count
        return Mixture(tuple(chosen[0].probabilities.values()), tuple(chosen[1:]))

    def log_of_set(self, values: Sequence[Value], is_mass: Any) -> Parameter:
        def of_value(member: Distribution, value: Value) -> Parameter:
            if isinstance(value, str):
                return member.log_mass_of_label(value)
            point = np.array([[value]])
            return np.where(is_mass, member.log_mass(point), member.log_density(point))

        def of_set(member: Distribution) -> Parameter:
            if isinstance(member, Imprecise):
                return member.log_of_set(values, is_mass)
            return reduce(np.logaddexp, (of_value(member, value) for value in values))

        return self.mix(of_set)

    def mix(self, ask: Callable[[Distribution], Parameter]) -> Parameter:
        members = tuple(
            replace(each, is_least=self.is_least) if isinstance(each, Imprecise) else each
            for each in self.members
        )
        if isinstance(self.weights, Categorical):
            return Mixture(tuple(self.weights.probabilities.values()), members).mix(ask)
        return replace(self.weights, is_least=self.is_least).log_mean(list(map(ask, members)))
