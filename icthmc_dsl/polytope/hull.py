"""The convex hull of listed points."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from operator import mul

from icthmc_dsl.polytope.constrained import Constrained
from icthmc_dsl.polytope.polytope import Move, Polytope, Vertex
from icthmc_dsl.polytope.region import Region
from icthmc_dsl.polytope.system import Affine, System
from icthmc_dsl.records import dataclass

Point = tuple[float, ...]


@dataclass(frozen=True)
class Hull(Polytope):
    points: tuple[Point, ...]

    @property
    def minimiser(self) -> str:
        return "listed vertices"

    @property
    def enclosure(self) -> tuple[Sequence[float], Sequence[float]]:
        columns = list(zip(*self.points, strict=True))
        return list(map(min, columns)), list(map(max, columns))

    @property
    def vertex_size(self) -> tuple[int, int]:
        return len(self.points) - 1, len(self.points[0])

    @cached_property
    def as_programme(self) -> Constrained:
        """Its variables are the points' weights. An upper end of 1 would make every vertex degenerate."""
        weights = System.distributions([(Fraction(0), None)] * len(self.points))
        coordinates = tuple(
            Affine(tuple((weight, Fraction(value)) for weight, value in enumerate(column) if value))
            for column in zip(*self.points, strict=True)
        )
        return Constrained(Region(weights, insists_on_cvxpy=True), coordinates)

    def first_vertex(self) -> Vertex:
        return self._vertex(0)

    def follow(self, vertex: Vertex, move: int) -> Vertex:
        return self._vertex(move + (move >= vertex.basis))

    def best_vertex(self, cost: Sequence[float]) -> Vertex:
        values = [sum(map(mul, cost, point)) for point in self.points]
        return self._vertex(values.index(min(values)))

    def face(self, coordinates: frozenset[int]) -> "Hull | None":
        points = tuple(point for point in self.points if not any(point[i] for i in coordinates))
        return Hull(points) if points else None

    def _vertex(self, index: int) -> Vertex:
        here = self.points[index]
        moves = [_move(here, there) for other, there in enumerate(self.points) if other != index]
        return Vertex(index, here, moves, True, index)


def _move(here: Point, there: Point) -> Move:
    return [(i, b - a) for i, (a, b) in enumerate(zip(here, there, strict=True)) if a != b]
