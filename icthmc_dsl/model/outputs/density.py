"""A density that the model gives as a formula."""

from __future__ import annotations  # numpy.random is slow to import

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.expression import Expression, Operation, estimate, evaluate
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.distribution import Distribution, Ranges
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.outputs.logarithmic import evaluate_widely
from icthmc_dsl.records import dataclass

if TYPE_CHECKING:
    from icthmc_dsl.model.outputs.integrals import Integrand


@dataclass(frozen=True, eq=False)
class Density(Distribution):
    """A likelihood is NaN where the formula is undefined or its integral cannot be enclosed."""

    formula: Expression
    variable: str
    constants: Mapping[str, float]  # loop variables
    low: float
    high: float
    total: float = 1.0  # the formula's integral, by which it is rescaled

    has_density = True

    @property
    def integrand(self) -> Integrand:
        from icthmc_dsl.model.outputs.integrals import Integrand  # interval arithmetic is slow to import

        return Integrand(self.formula, self.variable, self.constants)

    def log_density(self, points: Floats) -> Floats:
        log = self._log_in_floats(points)
        if isinstance(self.formula, Operation):
            value, error = estimate(self.formula, self._values(points))
            cancels = (error > 1e-9 * np.abs(value)) & (points >= self.low) & (points <= self.high)
            unique, kinds = np.unique(points[cancels], return_inverse=True)
            exact = np.array([self._log_exactly(point) for point in unique])[kinds]
            log[cancels] = np.where(np.isnan(exact), log[cancels], exact)
        return log

    def _values(self, points: Floats) -> dict[str, Floats]:
        return {**{k: np.full(points.shape, v) for k, v in self.constants.items()}, self.variable: points}

    def _log_exactly(self, point: float) -> float:
        try:
            return np.log(evaluate(self.formula, self._values(np.array([point])), 1)[0] / self.total)
        except ModelError:
            return np.nan

    def _log_in_floats(self, points: Floats) -> Floats:
        _, sign, log = evaluate_widely(self.formula, {**self.constants, self.variable: points})
        # Analysis has checked the sign, so a tiny negative value is the rounding of a zero.
        log = np.where(sign >= 0, log - np.log(self.total), np.where(log < -30, -np.inf, np.nan))
        return np.where((points >= self.low) & (points <= self.high), log, -np.inf)

    def log_probability(self, ranges: Ranges) -> Floats:
        from icthmc_dsl.model.outputs.integrals import log_middle

        ends = np.clip(np.hstack([ranges.low, ranges.high]), self.low, self.high)
        ends, kinds = np.unique(ends, axis=0, return_inverse=True)
        cuts = np.unique(ends)
        if len(cuts) == 1:
            return np.full(ranges.low.shape, -np.inf)
        places = np.searchsorted(cuts, ends)
        panels = self.integrand.enclose(cuts)
        log = log_middle(_log_sums(panels.least, *places.T), _log_sums(panels.most, *places.T))
        return log[kinds.ravel(), None] - np.log(self.total)

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        boxes = self.integrand.table(self.low, self.high)
        masses = np.exp(boxes.least) + np.exp(boxes.most)
        drawn = boxes.take(random.choice(len(masses), count, p=masses / masses.sum()))
        # An endless box is drawn from near its start.
        low = np.where(np.isinf(drawn.low), 2 * drawn.high, drawn.low)
        return random.uniform(low, np.where(np.isinf(drawn.high), 2 * drawn.low, drawn.high))

    def _density_formula(self, x: Formula) -> Formula:
        values = {name: Formula.of(value) for name, value in self.constants.items()} | {self.variable: x}
        result = fm.log(fm.substituted(self.formula, values) / self.total)
        for end, test in ((self.low, ">="), (self.high, "<=")):
            result = fm.only_if(fm.call(test, x, end), result) if np.isfinite(end) else result
        return result


def _log_sums(logs: Floats, first: Ints, end: Ints) -> Floats:
    """Over each run of panels, from runs whose lengths are powers of 2. Differences would cancel."""
    sums = np.full(len(first), -np.inf)
    lengths = end - first
    for bit in range(int(lengths.max()).bit_length()):
        has_bit = (lengths >> bit) % 2 == 1
        sums[has_bit] = np.logaddexp(sums[has_bit], logs[first[has_bit]])
        first = first + (has_bit << bit)
        logs = np.logaddexp(logs[: -(2**bit)], logs[2**bit :])
    return sums
