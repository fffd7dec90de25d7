"""One `fit(x)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Floats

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


def rescaled(numbers: Sequence[FittedNumber], totals: Floats, values: Floats) -> Floats:
    """With each group of probabilities adding up to its total."""
    group = np.array([each.total for each in numbers], dtype=np.int64)
    values = np.array(values, dtype=np.float64)
    is_grouped = group != NO_TOTAL
    sums = np.bincount(group[is_grouped], values[is_grouped], len(totals))
    values[is_grouped] *= (totals / sums)[group[is_grouped]]
    return values
