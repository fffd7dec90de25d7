"""An interval whose ends follow covariates is one unknown for each *variant*: each interval that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.parameters.coordinates.allocation import WIDEST_RATIO, Coordinates
from icthmc_dsl.model.parameters.coordinates.forms import Forms

# More than this suggests a continuous covariate, which would give each subject coordinates of its own.
MOST_VARIANTS = 8


@dataclass(frozen=True, eq=False)
class Variants:
    """Arrays of regimes x columns. Each *owner* needs coordinates: a variant, or all of a pooled column."""

    owner: Ints  # -1 where the number is precise
    variant: Ints  # 0 unless the column is pooled
    is_pooled: Bools  # for each owner
    first: tuple[Ints, Ints]  # a regime and the column of each owner

    @classmethod
    def of(cls, keys: Sequence[NDArray], is_uncertain: Bools) -> "Variants":
        """Two regimes give a column the same variant if all the keys agree."""
        column, regime = np.nonzero(is_uncertain.T)
        own = [column, *(key[regime, column] for key in keys)]
        order = np.lexsort(own[::-1]) if len(is_uncertain) > 1 else np.arange(len(column))
        column, regime = column[order], regime[order]
        is_new = np.ones(len(order), dtype=bool)
        is_new[1:] = np.any([key[order[1:]] != key[order[:-1]] for key in own], axis=0)
        counts = np.bincount(column[is_new], minlength=is_uncertain.shape[1])
        rank = is_new.cumsum() - 1 - (counts.cumsum() - counts)[column]
        is_pooled = counts[column] > MOST_VARIANTS
        is_new &= ~is_pooled | (rank == 0)
        owner, variant = np.full(is_uncertain.shape, -1), np.zeros(is_uncertain.shape, dtype=np.int64)
        owner[regime, column] = is_new.cumsum() - 1
        variant[regime, column] = rank * is_pooled
        return cls(owner, variant, is_pooled[is_new], (regime[is_new], column[is_new]))

    def shares(self, coordinates: Coordinates, ratio: Floats | float = 1.0) -> Forms:
        """A new coordinate for each owner."""
        coordinate = np.append(coordinates.new(self.is_pooled, ratio), 0)[self.owner]
        return Forms(
            np.zeros(self.owner.shape), coordinate[..., None], np.where(self.owner >= 0, 1.0, 0.0)[..., None]
        )


def lone_intervals(regimes: Regimes, is_lone: Bools, coordinates: Coordinates) -> tuple[Forms, Ints]:
    """Each chosen rate between its ends and the others at their low ends, and the variants."""
    variants = Variants.of([regimes.lower, regimes.upper], is_lone & (regimes.lower < regimes.upper))
    low, high = regimes.lower[variants.first], regimes.upper[variants.first]
    ratio = np.divide(high, low, out=np.ones(len(low)), where=low > high / float(WIDEST_RATIO))
    shares = variants.shares(coordinates, ratio)
    widths = (regimes.upper - regimes.lower)[..., None]
    return Forms(regimes.lower, shares.coordinate, shares.factor * widths), variants.variant
