"""What a fit found. It loads neither numba nor scipy, so that reading a saved fit is quick."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.fitting import FittedNumber, Scale


@dataclass(frozen=True, eq=False)
class Estimate:
    """A number whose value is exactly its `low` or `high` is *at the edge*, where Wald's limits do not hold.

    It then has one limit, from the profile likelihood. Its variance is such that, at the level of the fit,
    this is Wald's limit on the plain scale.
    """

    numbers: Sequence[FittedNumber]
    values: Floats
    covariance: Floats  # on the plain scale
    log_likelihood: float
    free: int  # the numbers, less one for each set of probabilities
    subjects: int
    rows: int
    diagnostics: Sequence[Diagnostic] = ()

    @property
    def aic(self) -> float:
        return 2 * self.free - 2 * self.log_likelihood

    @property
    def is_at_edge(self) -> Bools:
        return np.array(
            [x in (each.low, each.high) for each, x in zip(self.numbers, self.values, strict=True)]
        )

    def limits(self, level: float) -> tuple[Floats, Floats]:
        z = NormalDist().inv_cdf((1 + level) / 2)
        low, high = np.array([(each.low, each.high) for each in self.numbers]).T
        is_log, is_logit = (
            np.array([each.scale == scale for each in self.numbers]) & ~self.is_at_edge
            for scale in (Scale.LOG, Scale.LOGIT)
        )
        x = self.values
        deviation = np.sqrt(self.covariance.diagonal().clip(0))
        step = np.array([[-1], [1]]) * z * deviation
        with np.errstate(all="ignore"):  # on the scales that are not the number's own
            by_logit = 1 / (1 + (1 - x) / x * np.exp(-step / (x * (1 - x))))
            ends = np.select([is_log, is_logit], [x * np.exp(step / x), by_logit], x + step)
        lower, upper = ends.clip(low, high)
        return lower, upper
