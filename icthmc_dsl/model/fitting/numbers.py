"""One `fit(x)`."""

from dataclasses import dataclass
from enum import Enum

from icthmc_dsl.diagnostics import Span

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
