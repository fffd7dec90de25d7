"""A polytope with more coordinates, each of which follows one of its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from icthmc_dsl.polytope.polytope import Move, Polytope, Vertex
from icthmc_dsl.records import dataclass


class Follower(NamedTuple):
    """The coordinate `offset + factor * x[leader]`. It is positive throughout unless `offset` is 0."""

    leader: int
    factor: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Extended(Polytope):
    base: Polytope
    coordinates: tuple[Follower, ...]  # the base's own among them

    @property
    def minimiser(self) -> str:
        return self.base.minimiser

    @cached_property
    def enclosure(self) -> tuple[Sequence[float], Sequence[float]]:
        low, high = map(self._point, self.base.enclosure)
        return list(map(min, low, high)), list(map(max, low, high))

    @property
    def vertex_size(self) -> tuple[int, int]:
        return self.base.vertex_size[0], len(self.coordinates)

    @property
    def as_programme(self) -> "Extended":
        return replace(self, base=self.base.as_programme)

    def first_vertex(self) -> Vertex:
        return self._vertex(self.base.first_vertex())

    def follow(self, vertex: Vertex, move: int) -> Vertex:
        return self._vertex(self.base.follow(vertex.basis, move))

    def best_vertex(self, cost: Sequence[float]) -> Vertex:
        gathered = [0.0] * len(self.base.enclosure[0])
        for each, price in zip(self.coordinates, cost, strict=True):
            gathered[each.leader] += each.factor * price
        return self._vertex(self.base.best_vertex(gathered))

    def face(self, coordinates: frozenset[int]) -> "Extended | None":
        chosen = [self.coordinates[index] for index in coordinates]
        if any(each.offset for each in chosen):
            return None
        base = self.base.face(frozenset(each.leader for each in chosen))
        return replace(self, base=base) if base else None

    def _point(self, point: Sequence[float]) -> list[float]:
        return [each.offset + each.factor * point[each.leader] for each in self.coordinates]

    def _move(self, move: Move) -> Move:
        changes = dict(move)
        return [
            (index, each.factor * changes[each.leader])
            for index, each in enumerate(self.coordinates)
            if each.leader in changes
        ]

    def _vertex(self, vertex: Vertex) -> Vertex:
        moves = [self._move(move) for move in vertex.moves]
        return replace(vertex, point=self._point(vertex.point), moves=moves, basis=vertex)
