"""Hands out coordinates, each of which runs from 0 to 1."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from fractions import Fraction

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.parameters.coordinates.reduction import Ends, Reduction
from icthmc_dsl.polytope import Affine, Range, Region, System
from icthmc_dsl.records import dataclass

Form = tuple[float, dict[int, float]]  # a constant, and a factor for each coordinate
WIDEST_RATIO = Fraction(10**300)  # stays within the floats


@dataclass(frozen=True, eq=False)
class Coupling:
    """Coordinates that constraints join. `coordinates[k]` places the region's variable `k` in `ends[k]`."""

    coordinates: list[int]
    region: Region
    ends: list[Ends]

    def constraints(self) -> Iterator[tuple[dict[int, Fraction], Range]]:
        """For each, the factors of the coordinates and the range of their sum."""
        for constraint in self.region.system.constraints:
            base = sum(factor * self.ends[k][0] for k, factor in constraint.terms)
            terms = {
                self.coordinates[k]: c * (self.ends[k][1] - self.ends[k][0]) for k, c in constraint.terms
            }
            low, high = (None if end is None else end - base for end in (constraint.low, constraint.high))
            yield terms, (low, high)


@dataclass(eq=False)
class Coordinates:
    """The fields are those of `ParameterSpace`, so far."""

    ratio: list[float] = field(default_factory=list)
    is_pooled: list[bool] = field(default_factory=list)
    couplings: list[Coupling] = field(default_factory=list)
    of_spread: dict[int, int] = field(default_factory=dict)  # by tie, since several statements may have one
    _reductions: dict[tuple[System, tuple[Affine, ...]], Reduction] = field(default_factory=dict)

    def new(self, is_pooled: Bools, ratio: Floats | float = 1.0) -> Ints:
        """Free ones."""
        first = len(self.ratio)
        self.is_pooled += is_pooled.tolist()
        self.ratio += np.broadcast_to(ratio, len(is_pooled)).tolist()
        return np.arange(first, len(self.ratio))

    def place(self, system: System, forms: Sequence[Affine], is_pooled: bool = False) -> list[Form]:
        """New coordinates for the points of a polytope, and the forms in those."""
        key = system, tuple(forms)
        reduction = self._reductions.get(key) or self._reductions.setdefault(key, Reduction.of(*key))
        ends = reduction.ends
        ratio = np.array([float(min(b / a, WIDEST_RATIO)) if a > 0 else 1.0 for a, b in ends.values()])
        coordinate = dict(zip(ends, self.new(np.full(len(ends), is_pooled), ratio).tolist(), strict=True))
        for variables, region in reduction.parts:
            own = [coordinate[variable] for variable in variables]
            self.couplings.append(Coupling(own, region, [ends[variable] for variable in variables]))
        return [
            (
                float(form.constant + sum(factor * ends[k][0] for k, factor in form.terms)),
                {coordinate[k]: float(factor * (ends[k][1] - ends[k][0])) for k, factor in form.terms},
            )
            for form in reduction.forms
        ]

    def distribution(self, ranges: Sequence[Ends], is_pooled: bool = False) -> list[Form]:
        """Probabilities within the ranges that add up to 1."""
        forms = [Affine.variable(k) for k in range(len(ranges))]
        return self.place(System.distributions(ranges), forms, is_pooled)
