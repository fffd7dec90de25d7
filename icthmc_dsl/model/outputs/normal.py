"""The normal distribution, accurate in far tails and on narrow ranges."""

from __future__ import annotations  # numpy.random is slow to import

import math

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.distribution import LEAST_LOG, Distribution, Parameter, Ranges
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.outputs.special import gauss_legendre
from icthmc_dsl.records import dataclass

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_FAR = 37  # standard deviations; soon after, erfc underflows
_FAR_SERIES = (10395, -945, 105, -15, 3, -1, 1)  # in 1 / z^2; the next term is below 2e-17


@dataclass(frozen=True, eq=False)
class Normal(Distribution):
    mean: Parameter
    sd: Parameter

    has_density = True

    def log_density(self, points: Floats) -> Floats:
        z = (points - self.mean) / self.sd
        return np.maximum(-0.5 * z * z - (np.log(self.sd) + _LOG_ROOT_TWO_PI), LEAST_LOG)

    def log_probability(self, ranges: Ranges) -> Floats:
        low, high = (ranges.low - self.mean) / self.sd, (ranges.high - self.mean) / self.sd
        width = (ranges.high - ranges.low) / self.sd
        middle = low + width / 2
        is_narrow = width * np.maximum(1, np.abs(middle)) < 1
        log_width = np.log(ranges.high - ranges.low) - np.log(self.sd)
        by_quadrature = log_width + _log_mean_density(middle, width)
        return np.fmax(np.where(is_narrow, by_quadrature, _log_difference_of_tails(low, high)), LEAST_LOG)

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.normal(self.mean, self.sd, count)

    def _density_formula(self, x: Formula) -> Formula:
        return -(((x - self.mean) / self.sd) ** 2) / 2 - fm.log(self.sd) - _LOG_ROOT_TWO_PI

    def _tail_formulas(self, x: Formula) -> tuple[Formula, Formula]:
        z = (x - self.mean) / self.sd
        return fm.call("ndtr", z), fm.call("ndtr", -z)


def _log_difference_of_tails(low: Floats, high: Floats) -> Floats:
    # Mirror into the left tail, where the distribution function keeps its digits.
    far, near = log_below(np.minimum(low, -high)), log_below(np.minimum(high, -low))
    return near + np.where(far < near, np.log(-np.expm1(far - near)), 0)


def log_below(z: Floats) -> Floats:
    """log P(Z < z). scipy has it too, but its import would take longer than all else in a lint."""
    scaled = np.abs(z) / math.sqrt(2)
    tail = np.fromiter(map(math.erfc, scaled.ravel().data), float, scaled.size).reshape(scaled.shape) / 2
    logs = np.where(z < 0, np.log(tail), np.log1p(-tail))
    is_far = (z < -_FAR) & (z > -np.inf)
    far = -z[is_far]
    logs[is_far] = np.log(np.polyval(_FAR_SERIES, far**-2) / far) - _LOG_ROOT_TWO_PI - far * far / 2
    return logs


def _log_mean_density(middle: Floats, width: Floats) -> Floats:
    """Tails cancel on a narrow range, but there the density is smooth enough for Gauss-Legendre."""
    nodes, weights = gauss_legendre(8)
    relative = np.zeros_like(middle)
    for node, weight in zip(nodes / 2, weights / 2, strict=True):
        relative += weight * np.exp(-node * width * (middle + node * width / 2))
    return np.log(relative) - 0.5 * middle * middle - _LOG_ROOT_TWO_PI
