"""The image of a system of linear constraints."""

from collections.abc import Hashable, Sequence
from dataclasses import field
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from icthmc_dsl.polytope.polytope import Move, Polytope, Vertex
from icthmc_dsl.polytope.region import Region
from icthmc_dsl.polytope.simplex import Basis, common_denominator
from icthmc_dsl.polytope.system import Affine, System
from icthmc_dsl.records import dataclass

REMEMBERED_NUMBERS = 1_000_000  # bounds the memory that one polytope's known vertices take
REMEMBERED_INTERVALS = 1024  # bounds the memory of their cvxpy problems, which outlive a run


@dataclass(frozen=True, eq=False)
class Constrained(Polytope):
    """The values that `coordinates` take over a non-empty, bounded region.

    A variable need not be a coordinate, so this also serves for projections.
    """

    region: Region
    coordinates: tuple[Affine, ...]
    _known: dict[Hashable, Vertex] = field(default_factory=dict, repr=False)
    _faces: dict[frozenset[int], "Constrained | None"] = field(default_factory=dict, repr=False)

    @classmethod
    def distributions(cls, ranges: Sequence[tuple[Fraction, Fraction]]) -> "Constrained":
        return cls(Region(System.distributions(ranges)), tuple(map(Affine.variable, range(len(ranges)))))

    @property
    def minimiser(self) -> str:
        return self.region.minimiser

    @cached_property
    def enclosure(self) -> tuple[Sequence[float], Sequence[float]]:
        extents = [self.region.extent(coordinate) for coordinate in self.coordinates]
        return [float(low or 0) for low, _ in extents], [float(high or 0) for _, high in extents]

    @cached_property
    def vertex_size(self) -> tuple[int, int]:
        system = self.region.system
        changed = (len(system.constraints) + 1) * max(map(len, self._columns[0].values()), default=0)
        return len(system.ranges), min(changed, len(self.coordinates))

    @cached_property
    def as_programme(self) -> "Constrained":
        if self.region.insists_on_cvxpy:
            return self
        return Constrained(Region(self.region.system, insists_on_cvxpy=True), self.coordinates)

    def first_vertex(self) -> Vertex:
        return self._vertex(self.region.vertex)

    def follow(self, vertex: Vertex, move: int) -> Vertex:
        basis: Basis = vertex.basis
        return self._vertex(basis.release(basis.movable[move]) or basis)

    def best_vertex(self, cost: Sequence[float]) -> Vertex:
        columns, unit = self._columns
        prices = np.zeros(len(self.region.system.ranges))
        for variable, uses in columns.items():
            prices[variable] = sum(cost[coordinate] * (weight / unit) for coordinate, weight in uses)
        return self._vertex(self.region.rough_minimum(prices) or self.region.vertex)

    def face(self, coordinates: frozenset[int]) -> "Constrained | None":
        if coordinates not in self._faces:
            region = self.region.where_zero([self.coordinates[index] for index in coordinates])
            self._faces[coordinates] = Constrained(region, self.coordinates) if region else None
        return self._faces[coordinates]

    @cached_property
    def _columns(self) -> tuple[dict[int, list[tuple[int, int]]], int]:
        """What each variable adds to the coordinates, in multiples of 1 / unit."""
        unit = common_denominator(c for form in self.coordinates for _, c in form.terms)
        columns: dict[int, list[tuple[int, int]]] = {}
        for coordinate, form in enumerate(self.coordinates):
            for variable, coefficient in form.terms:
                columns.setdefault(variable, []).append((coordinate, int(coefficient * unit)))
        return columns, unit

    def _vertex(self, basis: Basis) -> Vertex:
        if vertex := self._known.get(basis.key):
            return vertex
        moves = [self._move(basis, column) for column in basis.movable]
        vertex = Vertex(basis.key, self._point(basis), moves, False, basis, self.region.insists_on_cvxpy)
        if len(self._known) * len(basis.resting) * (len(basis.basic) + 1) < REMEMBERED_NUMBERS:
            self._known[basis.key] = vertex
        return vertex

    def _point(self, basis: Basis) -> list[float]:
        columns, unit = self._columns
        sums = [0] * len(self.coordinates)
        for variable, uses in columns.items():
            for coordinate, weight in uses:
                sums[coordinate] += weight * basis.values[variable]
        below = unit * basis.divisor * basis.limits.scale
        return [
            float(Fraction(total, below) + form.constant) if form.constant else total / below
            for total, form in zip(sums, self.coordinates, strict=True)
        ]

    def _move(self, basis: Basis, column: int) -> Move:
        """The change in the coordinates if a resting variable went as far as it can anywhere."""
        columns, unit = self._columns
        moving = basis.resting[column]
        changes = {coordinate: weight * basis.divisor for coordinate, weight in columns.get(moving, ())}
        for variable, row in zip(basis.basic, basis.table, strict=True):
            for coordinate, weight in columns.get(variable, ()):
                changes[coordinate] = changes.get(coordinate, 0) + weight * row[column]
        above, below = self.region.travels[moving][basis.at_high[column]].as_integer_ratio()
        below *= unit * basis.divisor
        return [
            (coordinate, change * above / below)
            for coordinate, change in sorted(changes.items())
            if change * above
        ]


@lru_cache(REMEMBERED_INTERVALS)
def interval_programme(low: float, high: float) -> Constrained:
    """Equal intervals weight one, since cvxpy is slow to set a problem up."""
    system = System(((Fraction(low), Fraction(high)),), ())
    return Constrained(Region(system, insists_on_cvxpy=True), (Affine.variable(0),))
