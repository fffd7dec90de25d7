"""Row sets: what each state's rates, or the initial distribution, may be."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.polytope import Polytope


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    """Edges of one row that vary together: edge `edges[i]` is the polytope's coordinate `i`."""

    edges: tuple[int, ...]
    polytope: Polytope


def blocks_on(edges: Bools, blocks: Sequence[Block]) -> tuple[Block, ...]:
    """Those on the marked edges, which make up whole rows."""
    return tuple(block for block in blocks if edges[block.edges[0]])


@dataclass(frozen=True, eq=False)
class Rows:
    """Sparse rows. Row `x` owns the edges `start[x]:start[x + 1]`, and a block's edges are adjacent.

    An edge outside every block lies anywhere in [lower, upper]. Inside a block those two
    only enclose it, but `upper` is positive just where the edge can be.
    """

    start: Ints
    target: Ints
    lower: Floats
    upper: Floats
    blocks: tuple[Block, ...] = ()

    @classmethod
    def from_edges(
        cls, size: int, source: Ints, target: Ints, lower: Floats, upper: Floats, blocks: Sequence[Block] = ()
    ) -> "Rows":
        """Rows from edges in any order, to which the blocks refer by position."""
        rank = np.zeros(len(source), dtype=np.int64)
        in_blocks = [edge for block in blocks for edge in block.edges]
        rank[in_blocks] = np.arange(1, len(in_blocks) + 1)
        order = np.lexsort((rank, source)) if blocks else np.argsort(source, kind="stable")
        start = np.concatenate([[0], np.cumsum(np.bincount(source, minlength=size))])
        if blocks:
            place = np.argsort(order).tolist()
            blocks = [Block(tuple(place[edge] for edge in block.edges), block.polytope) for block in blocks]
        return cls(start, target[order], lower[order], upper[order], tuple(blocks))

    @property
    def size(self) -> int:
        return len(self.start) - 1

    @property
    def is_precise(self) -> bool:
        return bool((self.lower == self.upper).all())

    @cached_property
    def source(self) -> Ints:
        return np.arange(self.size).repeat(self.start[1:] - self.start[:-1])

    @cached_property
    def upper_exit(self) -> Floats:
        """A bound on the sum of each row."""
        return np.bincount(self.source, self.upper, self.size).astype(np.float64)
