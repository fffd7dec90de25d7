"""A `Density` whose numbers are only known to lie in a box."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs.density import Density
from icthmc_dsl.model.outputs.distribution import Fault, Parameter, Ranges
from icthmc_dsl.model.outputs.formula import Formula, between
from icthmc_dsl.model.outputs.imprecise import Ends, Ranged, order_fault
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.records import dataclass

if TYPE_CHECKING:
    from icthmc_dsl.model.outputs.band import Band

_MOST_CORNERS = 16  # all those of four numbers; each takes an integration


@dataclass(frozen=True, eq=False)
class RangedDensity(Ranged):
    """A point gets the extremes over the members, and a range those over their `Band`."""

    @property
    def ends(self) -> Ends:
        return {name: (self.low.parameters[name], self.high.parameters[name]) for name in self.names}

    def faults(self) -> Iterator[Fault]:
        return (order_fault(*pair) for pair in self.ends.values())

    def member(self, coordinates: Sequence[Parameter], are_coupled: bool = False) -> Density:
        pairs = zip(self.ends.values(), coordinates, strict=True)
        return self._with([np.clip(low + share * (high - low), low, high) for (low, high), share in pairs])

    def member_formula(self, coordinates: Sequence[Formula], are_coupled: Sequence[bool]) -> Density:
        pairs = zip(self.ends.values(), coordinates, strict=True)
        return self._with([between(*ends, share) for ends, share in pairs])

    def values_in(self, member: Any) -> dict[Value, Parameter]:
        return {name: member.parameters[name] for name in self.names}

    def landmarks(self) -> list[Density]:
        """The members at the centre and at the corners, or at some of very many."""
        count = len(self.names)
        corners: Any = product((0, 1), repeat=count)
        if 2**count > _MOST_CORNERS:
            some = np.random.default_rng(0).integers(2, size=(_MOST_CORNERS // 2, count))
            corners = [*some, *(1 - some)]
        return [self.member(each) for each in ([0.5] * count, *corners)]

    def log_density(self, points: Floats) -> Parameter:
        log = np.full(points.shape, -np.inf)
        is_inside = (points >= self.low.low) & (points <= self.low.high)
        log[is_inside] = self._band.log_at(points[is_inside], self.is_least)
        return log

    def log_probability(self, ranges: Ranges) -> Parameter:
        if all(np.all(low == high) for low, high in self.ends.values()):
            return self.low.log_probability(ranges)
        ends = np.clip(np.hstack([ranges.low, ranges.high]), self.low.low, self.low.high)
        return self._band.log_chances(ends, self.is_least)[:, None]

    def _with(self, values: Sequence[Any]) -> Density:
        return replace(self.low, parameters=self.low.parameters | dict(zip(self.names, values, strict=True)))

    @property
    def _band(self) -> "Band":
        from icthmc_dsl.model.outputs.band import Band  # interval arithmetic is slow to import

        limits = {name: (np.min(low), np.max(high)) for name, (low, high) in self.ends.items()}
        centre, *corners = (each.fixed() for each in self.landmarks())
        return Band.of(centre, corners, limits)
