"""One `fit(x)`."""

from collections.abc import Sequence
from enum import Enum

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.records import dataclass

NO_TOTAL = -1


class Scale(Enum):
    """On which a number's limits are symmetric."""

    PLAIN = "plain"
    LOG = "log"
    LOGIT = "logit"


@dataclass(frozen=True)
class FittedNumber:
    name: str
    span: Span
    start: float
    low: float  # it and `high` may be infinite
    high: float
    scale: Scale
    total: int = NO_TOTAL  # the probabilities that share one add up to that entry of `Unfitted.totals`
    is_log_factor: bool = False  # so that its exponential is a hazard ratio
    moves_kink: bool = (
        False  # of a density, as Laplace's location does: each reading puts one in the likelihood
    )


def deviations_at(level: float) -> float:
    """How many standard errors reach a limit."""
    from statistics import NormalDist  # only a fit needs it

    return NormalDist().inv_cdf((1 + level) / 2)


def ends_of(numbers: Sequence[FittedNumber]) -> Floats:
    """2 x numbers."""
    return np.array([(each.low, each.high) for each in numbers], dtype=np.float64).T


def at_edge(numbers: Sequence[FittedNumber], values: Floats) -> Bools:
    return np.asarray((ends_of(numbers) == values).any(axis=0))


def inward_axes(numbers: Sequence[FittedNumber], values: Floats, covariance: Floats) -> dict[int, Floats]:
    """For each number at an edge: the way to its profile limit, over the `deviations_at` the fit's level."""
    return {
        k: covariance[k] / np.sqrt(covariance[k, k]) * (1 if values[k] == numbers[k].low else -1)
        for k in np.flatnonzero(at_edge(numbers, values) & (covariance.diagonal() > 0)).tolist()
        if numbers[k].total == NO_TOTAL or values[k] == numbers[k].low  # a certain outcome only makes room
    }


def rescaled(numbers: Sequence[FittedNumber], totals: Floats, values: Floats) -> Floats:
    """With each group of probabilities adding up to its total."""
    group = np.array([each.total for each in numbers], dtype=np.int64)
    values = np.array(values, dtype=np.float64)
    is_grouped = group != NO_TOTAL
    sums = np.bincount(group[is_grouped], values[is_grouped], len(totals))
    values[is_grouped] *= (totals / sums)[group[is_grouped]]
    return values
