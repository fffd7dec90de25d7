"""Angles in radians. A reading is the same a whole turn further on, and a range is an arc."""

from __future__ import annotations  # numpy.random is slow to import

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import outputs
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter, Ranges, possible
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.outputs.special import gauss_legendre
from icthmc_dsl.records import dataclass

_TURN = 2 * np.pi
_LONGEST_ARC = 6.3  # a turn as people round it, as in [0, 6.3] or [-3.15, 3.15]
_DEEPEST_FALL = 40  # an arc is cut short where the density has fallen by e^40, which a float cannot show
_NODES = 40  # of a Gauss rule that integrates such a fall to 14 digits


def arcs(ranges: Ranges) -> tuple[Floats, Floats]:
    """The ends of each. A range with one end is closed where that end shows the circle to be cut.

    Only angles from -pi to pi have `> -1`, and only those from 0 to 2 pi have `> 4`. Both have `> 3`: NaN.
    """
    end = np.where(np.isinf(ranges.low), ranges.high, ranges.low)
    is_signed, is_unsigned = (end > -np.pi) & (end < 0), (end > np.pi) & (end < _TURN)
    cut = np.select([is_signed, is_unsigned | np.isinf(end)], [-np.pi, 0], np.nan)
    return np.where(np.isinf(ranges.low), cut, ranges.low), np.where(
        np.isinf(ranges.high), cut + _TURN, ranges.high
    )


def check_arcs(ranges: Ranges, name: str, span: Span) -> None:
    """A range of more than a turn is probably in degrees."""
    first, last = arcs(ranges)
    is_unclear = ~(last - first <= _LONGEST_ARC)
    if is_unclear.any():
        low, high = ranges.low[is_unclear][0], ranges.high[is_unclear][0]
        raise ModelError(outputs.not_an_arc(span, name, low, high))


@dataclass(frozen=True, eq=False)
class VonMises(Distribution):
    mean: Parameter
    kappa: Parameter

    has_density = True

    def log_density(self, points: Floats) -> Floats:
        return possible(self._log_at(self._from_mean(points)), np.isfinite(points))

    def log_probability(self, ranges: Ranges) -> Floats:
        """The arc is cut at each mode and antimode, and each piece is integrated from its higher end."""
        first, last = arcs(ranges)
        start = self._from_mean(first)
        length = np.minimum(last - first, _TURN)
        # Measured from the mean afresh, since `start + length` would round an end beside a sharp mode.
        stop = self._from_mean(np.minimum(last, first + _TURN))
        stop = stop + _TURN * np.round((start + length - stop) / _TURN)
        total: Parameter = -np.inf
        for half_turn in range(-1, 4):
            begin, end = half_turn * np.pi, (half_turn + 1) * np.pi
            overlap = np.maximum(np.minimum(stop, end) - np.maximum(start, begin), 0)
            width = np.where((begin <= start) & (start < end) & (stop <= end), length, overlap)
            nearest = end - stop if half_turn % 2 else start - begin
            total = np.logaddexp(total, self._log_falling(np.clip(nearest, 0, np.pi), width))
        return possible(np.minimum(total, 0), length > 0)

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.vonmises(_wrapped(self.mean), self.kappa, count)

    def _from_mean(self, angles: Floats) -> Floats:
        return _wrapped(_wrapped(angles) - _wrapped(self.mean))

    def _log_at(self, distance: Floats) -> Floats:
        """With cos(d) - 1 as a square of a sine, which keeps its digits near the mode."""
        from scipy.special import i0e

        return -2 * np.sin(distance / 2) ** 2 * self.kappa - np.log(_TURN * i0e(self.kappa))

    def _log_falling(self, distance: Floats, width: Floats) -> Floats:
        """The mass from a distance to `width` beyond it, all within half a turn of the mode."""
        sine, cosine = np.sin(distance / 2), np.cos(distance / 2)
        rise = _DEEPEST_FALL / 2 / np.asarray(self.kappa)  # of the square of that sine
        reach = 2 * np.arcsin(rise / (np.sqrt(sine**2 + rise) * cosine + np.sqrt(cosine**2 - rise) * sine))
        width = np.fmin(width, reach)  # the reach is NaN if the density never falls that far
        relative_mean: Parameter = 0.0
        for node, weight in zip(*gauss_legendre(_NODES), strict=True):
            half = width * (node + 1) / 4
            relative_mean = relative_mean + weight / 2 * np.exp(
                -2 * (self.kappa * np.sin(half)) * np.sin(distance + half)
            )
        return self._log_at(distance) + np.log(relative_mean) + np.log(width)

    def _density_formula(self, x: Formula) -> Formula:
        return fm.call("cos", x - self.mean) * self.kappa - fm.call("log_i0", self.kappa) - fm.LOG_TWO_PI


def _wrapped(angle: Parameter) -> Floats:
    """Between -pi and pi. The library's sine takes off whole turns exactly, however many."""
    return np.where(np.abs(angle) <= np.pi, angle, np.arctan2(np.sin(angle), np.cos(angle)))
