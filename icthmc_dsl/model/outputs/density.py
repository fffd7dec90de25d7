"""A density that the model gives as a formula."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.expression import Expression, Operation, estimate, evaluate
from icthmc_dsl.model.outputs.distribution import Distribution, Ranges
from icthmc_dsl.model.outputs.logarithmic import Wide, evaluate_widely
from icthmc_dsl.model.outputs.quadrature import landmarks, log_integrals

_LOG_ACCURACY = np.log(1e-7)
_MOST_SPLITS = 12


@dataclass(frozen=True, eq=False)
class Density(Distribution):
    """A likelihood is NaN where the formula is undefined or its integral is in doubt."""

    formula: Expression
    variable: str
    constants: Mapping[str, float]  # loop variables
    low: float
    high: float
    total: float = 1.0  # the formula's integral, by which it is rescaled

    has_density = True

    def at(self, points: Floats) -> Wide:
        wide = evaluate_widely(self.formula, {**self.constants, self.variable: points})
        return Wide(*(np.broadcast_to(field, points.shape) for field in wide))

    def log_density(self, points: Floats) -> Floats:
        log = self.log_in_floats(points)
        if isinstance(self.formula, Operation):
            value, error = estimate(self.formula, self._values(points))
            cancels = (error > 1e-9 * np.abs(value)) & (points >= self.low) & (points <= self.high)
            distinct, kinds = np.unique(points[cancels], return_inverse=True)
            exact = np.array([self._log_exactly(point) for point in distinct])[kinds]
            log[cancels] = np.where(np.isnan(exact), log[cancels], exact)
        return log

    def _values(self, points: Floats) -> dict[str, Floats]:
        return {**{k: np.full(points.shape, v) for k, v in self.constants.items()}, self.variable: points}

    def _log_exactly(self, point: float) -> float:
        try:
            return np.log(evaluate(self.formula, self._values(np.array([point])), 1)[0] / self.total)
        except ModelError:
            return np.nan

    def log_in_floats(self, points: Floats) -> Floats:
        _, sign, log = self.at(points)
        # Analysis has checked the sign, so a tiny negative value is the rounding of a zero.
        log = np.where(sign >= 0, log - np.log(self.total), np.where(log < -30, -np.inf, np.nan))
        return np.where((points >= self.low) & (points <= self.high), log, -np.inf)

    def log_probability(self, ranges: Ranges) -> Floats:
        cuts = landmarks(self.low, self.high)
        ends = np.clip(np.hstack([ranges.low, ranges.high]), cuts[0], cuts[-1])
        ends, kinds = np.unique(ends, axis=0, return_inverse=True)
        cuts = np.union1d(cuts, ends)
        places = np.searchsorted(cuts, ends)
        log, error = (
            np.logaddexp.reduceat(np.r_[panels, -np.inf], places.ravel())[::2]
            for panels in log_integrals(self.log_in_floats, cuts)
        )
        is_sure = (error <= log + _LOG_ACCURACY + np.log1p(1e-6 * np.abs(log))) | (error == -np.inf)
        log = np.where(places[:, 0] < places[:, 1], np.where(is_sure, log, np.nan), -np.inf)
        return log[kinds.ravel(), None]

    def sample(self, random: Generator, count: int) -> Floats:
        """Evenly within panels that each hold at most 1e-4 of the probability."""
        cuts = landmarks(self.low, self.high)
        for depth in range(_MOST_SPLITS + 1):
            masses = np.exp(log_integrals(self.log_in_floats, cuts)[0])
            is_heavy = masses > 1e-4
            if depth == _MOST_SPLITS or not is_heavy.any():
                break
            cuts = np.union1d(cuts, np.linspace(cuts[:-1][is_heavy], cuts[1:][is_heavy], 9))
        panels = random.choice(len(masses), count, p=masses / masses.sum())
        return random.uniform(cuts[panels], cuts[panels + 1])
