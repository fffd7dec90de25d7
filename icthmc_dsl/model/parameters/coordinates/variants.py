"""An interval whose ends follow covariates is one unknown for each *variant*: each interval that it takes.

The firings of a transition share their unknowns, and a spread has no variants.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.parameters.coordinates.allocation import WIDEST_RATIO, Coordinates
from icthmc_dsl.model.parameters.coordinates.forms import Forms
from icthmc_dsl.model.parameters.joint import UNTIED, Clause
from icthmc_dsl.records import dataclass

# More than this suggests a continuous covariate, which would give each subject coordinates of its own.
MOST_VARIANTS = 8


@dataclass(frozen=True, eq=False)
class Ties:
    """For each column, what its clause says."""

    tie: Ints
    is_spread: Bools

    @classmethod
    def of(cls, count: int, clauses: Iterable[tuple[Clause, Ints]]) -> "Ties":
        """From each clause with its columns."""
        ties = cls(np.full(count, UNTIED), np.zeros(count, dtype=bool))
        for clause, columns in clauses:
            ties.tie[columns] = clause.tie
            ties.is_spread[columns] = clause.is_spread
        return ties

    @property
    def leaders(self) -> Ints:
        """The first column with the same tie."""
        _, first, which = np.unique(self.tie, return_index=True, return_inverse=True)
        return np.where(self.tie == UNTIED, np.arange(len(self.tie)), first[which])

    def shared(self, keys: Sequence[NDArray]) -> list[NDArray]:
        """Keys on which tied columns agree: they tell two regimes apart if any of those columns' keys did."""
        shared = [np.where(self.is_spread, 0.0, key) for key in keys]
        for tie in np.unique(self.tie[(self.tie != UNTIED) & ~self.is_spread]) if keys else ():
            own = self.tie == tie
            kind = np.unique(np.hstack([key[:, own] for key in keys]), axis=0, return_inverse=True)[1]
            for key in shared:
                key[:, own] = kind.reshape(-1, 1)
        return shared


@dataclass(frozen=True, eq=False)
class Variants:
    """Arrays of regimes x columns. Each *owner* needs coordinates: a variant, or all of a pooled column."""

    owner: Ints  # -1 where the number is precise
    variant: Ints  # 0 unless the column is pooled
    is_pooled: Bools  # for each owner
    first: tuple[Ints, Ints]  # a regime and the column of each owner
    ties: Ties

    @classmethod
    def of(cls, keys: Sequence[NDArray], is_uncertain: Bools, ties: Ties) -> "Variants":
        """Two regimes give a column the same variant if all the keys agree."""
        column, regime = np.nonzero(is_uncertain.T)
        leader = ties.leaders[column]
        own = [leader, *(key[regime, column] for key in ties.shared(keys if len(is_uncertain) > 1 else []))]
        order = np.lexsort(own[::-1])
        column, regime, leader = column[order], regime[order], leader[order]
        is_new = np.ones(len(order), dtype=bool)
        is_new[1:] = np.any([key[order[1:]] != key[order[:-1]] for key in own], axis=0)
        counts = np.bincount(leader[is_new], minlength=is_uncertain.shape[1])
        rank = is_new.cumsum() - 1 - (counts.cumsum() - counts)[leader]
        is_pooled = counts[leader] > MOST_VARIANTS
        is_new &= ~is_pooled | (rank == 0)
        owner, variant = np.full(is_uncertain.shape, -1), np.zeros(is_uncertain.shape, dtype=np.int64)
        owner[regime, column] = is_new.cumsum() - 1
        variant[regime, column] = rank * is_pooled
        return cls(owner, variant, is_pooled[is_new], (regime[is_new], column[is_new]), ties)

    def shares(self, coordinates: Coordinates, ratio: Floats | float = 1.0) -> Forms:
        """A coordinate for each owner. It is new unless an earlier statement had the same spread."""
        column = self.first[1]
        tie = np.where(self.ties.is_spread[column], self.ties.tie[column], UNTIED)
        is_new = ~np.isin(tie, list(coordinates.of_spread))
        of_owner = np.zeros(len(tie), dtype=np.int64)
        of_owner[is_new] = coordinates.new(self.is_pooled[is_new], np.broadcast_to(ratio, len(tie))[is_new])
        for owner in np.flatnonzero(tie != UNTIED):
            of_owner[owner] = coordinates.of_spread.setdefault(int(tie[owner]), int(of_owner[owner]))
        coordinate = np.append(of_owner, 0)[self.owner]
        return Forms(
            np.zeros(self.owner.shape), coordinate[..., None], np.where(self.owner >= 0, 1.0, 0.0)[..., None]
        )


def lone_intervals(
    regimes: Regimes, is_lone: Bools, ties: Ties, coordinates: Coordinates
) -> tuple[Forms, Ints]:
    """Each chosen rate between its ends and the others at their low ends, and the variants."""
    variants = Variants.of([regimes.lower, regimes.upper], is_lone & (regimes.lower < regimes.upper), ties)
    low, high = regimes.lower[variants.first], regimes.upper[variants.first]
    ratio = np.divide(high, low, out=np.ones(len(low)), where=low > high / float(WIDEST_RATIO))
    shares = variants.shares(coordinates, ratio)
    widths = (regimes.upper - regimes.lower)[..., None]
    return Forms(regimes.lower, shares.coordinate, shares.factor * widths), variants.variant
