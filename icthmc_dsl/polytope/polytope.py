"""What the engine asks of any polytope."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

from icthmc_dsl.records import dataclass

Move = Sequence[tuple[int, float]]  # a direction, as (coordinate, change) pairs


@dataclass(frozen=True, eq=False)
class Vertex:
    """A vertex with moves that cover its polytope.

    Every member is `point` plus a sum of the moves, each taken between 0 and 1 times. So
    the vertex minimises any cost that no move lowers.
    """

    key: Hashable
    point: Sequence[float]
    moves: Sequence[Move]
    moves_are_feasible: bool  # whether each, taken whole, ends inside the polytope
    basis: Any  # whatever the polytope needs to find the neighbours
    insists_on_cvxpy: bool = False  # whether to ask for the best vertex even where one move might reach it


class Polytope(ABC):
    """A non-empty, bounded set of non-negative vectors."""

    @property
    @abstractmethod
    def minimiser(self) -> str:
        """How the best vertex is found, in a word or two."""

    @property
    @abstractmethod
    def enclosure(self) -> tuple[Sequence[float], Sequence[float]]:
        """The least and the greatest value of each coordinate."""

    @property
    @abstractmethod
    def vertex_size(self) -> tuple[int, int]:
        """The most moves that a vertex has, and the most coordinates that one of them changes."""

    @property
    @abstractmethod
    def as_programme(self) -> "Polytope":
        """The same set, with cvxpy as its minimiser."""

    @abstractmethod
    def first_vertex(self) -> Vertex: ...

    @abstractmethod
    def follow(self, vertex: Vertex, move: int) -> Vertex:
        """The vertex that a move leads to."""

    @abstractmethod
    def best_vertex(self, cost: Sequence[float]) -> Vertex:
        """A vertex that minimises the cost, up to a solver's tolerance. The moves prove the rest."""

    @abstractmethod
    def face(self, coordinates: frozenset[int]) -> "Polytope | None":
        """The members that are exactly zero in all these coordinates, if there are any."""
