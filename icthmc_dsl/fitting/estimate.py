"""What a fit found. It loads neither numba nor scipy, so that reading a saved fit is quick."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import estimates as messages
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.fitting import FittedNumber, Scale, Unfitted
from icthmc_dsl.model.fitting.fitted import Fitted
from icthmc_dsl.model.fitting.numbers import at_edge, deviations_at, ends_of, inward_axes
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Estimate:
    """A number whose value is exactly its `low` or `high` is *at the edge*, where Wald's limits do not hold.

    It then has one limit, from the profile likelihood. Its variance is such that, at the level of the fit,
    this is Wald's limit on the plain scale.

    A *runaway* does best at infinity. Its value is where it was stopped, and it has no variance.
    """

    numbers: Sequence[FittedNumber]
    values: Floats
    covariance: Floats  # on the plain scale
    log_likelihood: float
    free: int  # the numbers, less one for each set of probabilities
    subjects: int
    rows: int
    diagnostics: Sequence[Diagnostic] = ()
    runaways: Mapping[int, tuple[float, float]] = field(default_factory=dict)  # with their limits

    @property
    def aic(self) -> float:
        return 2 * self.free - 2 * self.log_likelihood

    def limits(self, level: float) -> tuple[Floats, Floats]:
        z = deviations_at(level)
        low, high = ends_of(self.numbers)
        is_log, is_logit = (
            np.array([each.scale == scale for each in self.numbers]) & ~at_edge(self.numbers, self.values)
            for scale in (Scale.LOG, Scale.LOGIT)
        )
        x = self.values
        deviation = np.sqrt(self.covariance.diagonal().clip(0))
        step = np.array([[-1], [1]]) * z * deviation
        with np.errstate(all="ignore"):  # on the scales that are not the number's own
            by_logit = 1 / (1 + (1 - x) / x * np.exp(-step / (x * (1 - x))))
            ends = np.select([is_log, is_logit], [x * np.exp(step / x), by_logit], x + step)
        lower, upper = ends.clip(low, high)
        for k, own in self.runaways.items():
            lower[k], upper[k] = own
        return lower, upper

    def fitted(self, unfitted: Unfitted, level: float) -> Fitted:
        """For runs. Raises ModelError if a limit that they would rest on is infinite."""
        if lost := [self.numbers[k] for k in self.runaways]:
            raise ModelError(*(messages.no_limits(each.span, each.name) for each in lost))
        return Fitted(unfitted, self.values, self.covariance, level)

    def for_level(self, level: float, own_level: float) -> "Estimate":
        """Profile limits cannot be found again without the table, so they stay or move out.

        A concave log-likelihood falls at least in proportion to the distance. A runaway's may level off.
        """
        ratio = deviations_at(level) / deviations_at(own_level)
        axes = inward_axes(self.numbers, self.values, self.covariance).values()
        growth = (max(ratio**2, 1) / ratio) ** 2 - 1
        covariance = self.covariance + growth * sum(np.outer(axis, axis) for axis in axes)
        runaways = dict.fromkeys(self.runaways, (-np.inf, np.inf)) if ratio > 1 else self.runaways
        return replace(self, covariance=covariance, runaways=runaways)
