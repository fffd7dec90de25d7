"""Functions that the likelihoods of outputs need, and that a model cannot name."""

from fractions import Fraction
from math import comb, factorial
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.formulas.intervals.interval import ANY, LIBRARY_ULPS, ONE, SHARE, TINY, ZERO, Interval
from icthmc_dsl.model.formulas.polynomials.functions import (
    Function,
    column,
    exponential_terms,
    logarithm,
    powers,
)

_SCIPY_ULPS = 64  # over four times the worst error found against mpmath
_BESSEL_ULPS = 4096  # the same for `ive`, which is far less accurate at small arguments
_LEAST_LGAMMA = Interval(1.4616321449, 1.4616321450), -0.1214862905358497  # where, and just below it
_FIRST_BESSEL_ZERO = 2.4  # just below that of J0
_HALF = Interval.of(Fraction(1, 2))


def _scipy() -> Any:
    from scipy import special

    return special


def _near(value: Floats, size: Any, ulps: Any = _SCIPY_ULPS) -> Interval:
    """A result whose error is so many units in the last place of `size`, or of itself if that is more."""
    error = Interval.around(size, size, ulps).high - size + TINY
    result = Interval.around(value, value, ulps) + Interval(-error, error)
    return Interval.where(np.isnan(value), ANY, result)


def _log1p(x: Interval) -> Interval:
    low, high = (np.log1p(np.maximum(end, -1)) for end in (x.low, x.high))
    return Interval.around(low - TINY * (low != 0), high + TINY * (high != 0), LIBRARY_ULPS)


def _ndtr(x: Interval) -> Interval:
    def at(end: Floats) -> Interval:
        # The left tail inherits the rounding of x^2, until it underflows.
        return _near(_scipy().ndtr(end), 0.0, _SCIPY_ULPS + 4 * np.clip(end, -40, 0) ** 2)

    return Interval(at(x.low).low, at(x.high).high).meet(SHARE)


def _ndtr_terms(x: Interval, step: Floats, count: int) -> Interval:
    """The derivatives of the density are itself times Hermite's polynomials at -x."""
    hermite = Interval(*np.ones((2, count, len(step))))
    for k in range(1, count):
        hermite[k] = -(x * hermite[k - 1] + Interval.of(k - 1) * hermite[k - 2])
    height = _near(1 / np.sqrt(2 * np.pi), 0.0, LIBRARY_ULPS)
    return hermite * exponential_terms(step, count) * (height * (-(abs(x) * abs(x) * _HALF)).exp())


def _lgamma(x: Interval) -> Interval:
    """Of its positive part, where it is convex."""
    ends = [_near(_scipy().gammaln(np.maximum(end, 0)), 1.0) for end in (x.low, x.high)]
    values = ends[0].hull(ends[1])
    place, least = _LEAST_LGAMMA
    return Interval(np.where((x.low <= place.high) & (x.high >= place.low), least, values.low), values.high)


def _lgamma_terms(x: Interval, step: Floats, count: int) -> Interval:
    """After the first they are (-1)^k zeta(k, x) / k, and each is monotone in x."""
    orders = np.arange(2, count + 1)[:, None]

    def at(end: Floats) -> Interval:
        values = np.vstack([_scipy().digamma(end), _scipy().zeta(orders, end)])
        return _near(values, 1.0 * (np.arange(count) == 0)[:, None])

    factors = column([Fraction(1), *(Fraction((-1) ** k, k) for k in range(2, count + 1))])
    terms = at(x.low).hull(at(x.high)) * factors * powers(Interval.point(step), count)
    return Interval.where(x.low > 0, terms, ANY)


def _log_i0(x: Interval) -> Interval:
    def at(end: Floats) -> Interval:
        return _near(np.log(_scipy().i0e(end)) + end, 1.0)

    return Interval(at(abs(x).low).low, at(abs(x).high).high).maximum(ZERO)


def _log_i0_terms(x: Interval, step: Floats, count: int) -> Interval:
    """I0(x) is the product of 1 + x^2 / j^2 over the zeros j of J0, which bounds every term.

    The sum of 1 / (x^2 + j^2) is I1 / (2 x I0), so it is at most 1/4 and at most 1 / (2 x).
    """
    least = Interval.point(abs(x).low)
    distance = (least * least + Interval.point(_FIRST_BESSEL_ZERO**2)).power(Fraction(1, 2))
    sizes = powers(Interval.point(step) / distance, count) * (
        distance * distance / least.maximum(Interval.of(2))
    )
    bound = (sizes * column([Fraction(1, k) for k in range(1, count + 1)])).high
    bound[0] = step
    at_point = _log_i0_series(x.low, count) * powers(Interval.point(step), count)
    return Interval.where(x.low == x.high, at_point, ANY).meet(Interval(-bound, bound))


def _log_i0_series(x: Floats, count: int) -> Interval:
    """From the series of I0, whose k-th derivative is a binomial mean of I(-k), I(2 - k), ..., I(k)."""
    bessel = _near(_scipy().ive(np.arange(count + 1)[:, None], x), 0.0, _BESSEL_ULPS)
    ratios = bessel / bessel[0]
    series, logarithms = (Interval(*np.zeros((2, count, len(x)))) for _ in range(2))
    for k in range(1, count + 1):
        weights = column([Fraction(comb(k, j), 2**k * factorial(k)) for j in range(k + 1)])
        series[k - 1] = (weights * ratios[np.abs(k - 2 * np.arange(k + 1))]).total()
        shares = column([Fraction(j, k) for j in range(1, k + 1)])
        logarithms[k - 1] = (
            series[k - 1] - (shares[:-1] * logarithms[: k - 1] * series[: k - 1][::-1]).total()
        )
    return logarithms


SPECIAL = {
    "log1p": logarithm(_log1p, lambda x: ONE + x),
    "ndtr": Function(_ndtr, _ndtr_terms),
    "lgamma": Function(_lgamma, _lgamma_terms),
    "log_i0": Function(_log_i0, _log_i0_terms),
}
