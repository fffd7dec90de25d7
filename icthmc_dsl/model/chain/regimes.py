"""The same edges under several sets of rates, such as one for each value of the covariates."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints, number_rows, owners
from icthmc_dsl.model.chain.curves import Curves
from icthmc_dsl.model.chain.rows import Block, Rows, blocks_on
from icthmc_dsl.records import dataclass

SMALL_CHAIN = 2000  # states and edges; beyond it, a run takes far longer than laying the chain out
KEPT_CHAINS = 16  # enough for a few models that take turns, each with its estimate


@dataclass(frozen=True, eq=False)
class Regimes:
    """The fields of `Rows`, with a line of `lower` and `upper` and a tuple of blocks for each regime."""

    start: Ints
    target: Ints
    lower: Floats
    upper: Floats
    blocks: Sequence[tuple[Block, ...]]
    # Where an edge has curves, `lower` and `upper` only enclose them, and each is positive just where the
    # edge's least or greatest rate is so at almost all times. Its block then only tells which edges can be 0.
    curves: Curves | None = None
    # Only in a ledger, regimes x edges: 1 where a rate outside the blocks rises in step with that of the edge
    # before, and -1 where it falls.
    tied: NDArray[np.int8] | None = None

    @classmethod
    def of(cls, rows: Rows) -> "Regimes":
        """A small chain's is the same object in each run, by which the planner knows its layout."""
        return _kept_regime(rows) if rows.size + len(rows.target) <= SMALL_CHAIN else _only_regime(rows)

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, regime: int) -> Rows:
        return Rows(self.start, self.target, self.lower[regime], self.upper[regime], self.blocks[regime])

    def take(self, regimes: Ints) -> "Regimes":
        blocks = [self.blocks[regime] for regime in regimes.tolist()]
        curves = self.curves and self.curves.take(regimes)
        tied = None if self.tied is None else self.tied[regimes]
        return Regimes(
            self.start, self.target, self.lower[regimes], self.upper[regimes], blocks, curves, tied
        )

    @property
    def size(self) -> int:
        return len(self.start) - 1

    @cached_property
    def source(self) -> Ints:
        return owners(self.start)

    @property
    def is_uncertain(self) -> Bools:
        """Regimes x edges. A rate with just one curve is known, although its enclosure has a width."""
        return (self.lower < self.upper) & (self.curves.count != 1 if self.curves else True)

    def known_at(self, regime: Ints, edge: Ints, times: Floats) -> Floats:
        """The values of rates that are not uncertain."""
        values = self.lower[regime, edge]
        if self.curves:
            own = self.curves.count[regime, edge] > 0
            values[own] = self.curves.at(regime[own], times[own], self.curves.first[regime, edge][own])
        return values

    def exits(self, of_edges: Floats) -> Floats:
        """Sums over each row, of an array with a column for each edge."""
        count = len(of_edges)
        rows = self.source if count == 1 else (self.size * np.arange(count)[:, None] + self.source).ravel()
        sums = np.bincount(rows, of_edges.ravel(), count * self.size)
        return sums.reshape(count, self.size).astype(np.float64, copy=False)

    @cached_property
    def alike(self) -> Ints:
        """For each regime, the first that allows and forces just the same jumps."""
        if len(self) == 1:
            return np.zeros(1, dtype=np.int64)
        kinds: dict[tuple[int, ...], int] = {}
        polytopes = [
            kinds.setdefault(tuple(id(b.polytope) for b in blocks), len(kinds)) for blocks in self.blocks
        ]
        _, signs = number_rows(np.hstack([self.lower > 0, self.upper > 0]))
        _, first, kind = np.unique(signs * len(kinds) + polytopes, return_index=True, return_inverse=True)
        return first[kind]

    def stopped(self, states: Bools) -> "Regimes":
        """The same rates with these states absorbing."""
        moving = ~states[self.source]
        blocks = [blocks_on(moving, each) for each in self.blocks]
        curves = self.curves and self.curves.without(~moving)
        upper = np.where(moving, self.upper, 0.0)  # a tail's may be infinite
        return Regimes(self.start, self.target, self.lower * moving, upper, blocks, curves)


def _only_regime(rows: Rows) -> Regimes:
    return Regimes(rows.start, rows.target, rows.lower[None], rows.upper[None], [rows.blocks])


_kept_regime = lru_cache(2 * KEPT_CHAINS)(_only_regime)  # each has its rates and its initial set
