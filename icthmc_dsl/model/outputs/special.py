"""Logarithms of the gamma and beta families' terms and tails, where scipy's values cancel or underflow."""

from collections.abc import Callable
from functools import cache

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.outputs.distribution import Parameter

Tails = tuple[Floats, Floats]  # the logarithms of the probabilities below and above a point

_MOST_TERMS = 5000  # in the tails where they are used, the fractions need under a hundred


@cache
def gauss_legendre(order: int) -> tuple[Floats, Floats]:
    """The nodes from -1 to 1, and their weights."""
    return np.polynomial.legendre.leggauss(order)


def log_complement(log: Parameter) -> Floats:
    """log(1 - p) from log(p)."""
    return np.where(log > -0.7, np.log(-np.expm1(log)), np.log1p(-np.exp(log)))


def log_poisson(count: Parameter, mean: Parameter) -> Floats:
    """For any real count. Large ones go by Stirling's series, since the plain terms would cancel."""
    from scipy.special import gammaln, xlogy

    count = np.asarray(count)
    excess = count - mean
    square = count * count
    log_ratio = np.where(np.abs(excess) < mean / 2, np.log1p(excess / mean), np.log(count) - np.log(mean))
    stirling = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / 1680 / square) / square) / square) / count
    large = excess - count * log_ratio - stirling - 0.5 * np.log(2 * np.pi * count)
    return np.where(count < 30, xlogy(count, mean) - mean - gammaln(count + 1), large)


def log_binomial(hits: Parameter, misses: Parameter, p: Parameter, q: Parameter) -> Floats:
    """`q` is 1 - p, as accurately as the caller has it."""
    total = hits + misses
    return log_poisson(hits, total * p) + log_poisson(misses, total * q) - log_poisson(total, total)


def log_beta_term(a: Parameter, b: Parameter, x: Parameter, y: Parameter) -> Floats:
    """log(x^a y^b / B(a, b)), with y = 1 - x."""
    return log_binomial(a, b, x, y) + np.log(a) + np.log(b) - np.log(a + b)


def gamma_tails(shape: Parameter, point: Parameter) -> Tails:
    from scipy.special import gammainc, gammaincc

    a, x = np.broadcast_arrays(shape, point)
    below, above = np.log(gammainc(a, x)), np.log(gammaincc(a, x))
    # For a large shape, scipy loses digits well before it underflows.
    _redo(below, above, (below < -9) & (x > 0) & (x < a), _gamma_below, a, x)
    _redo(above, below, (above < -9) & (x > a + 1) & (x < np.inf), _gamma_above, a, x)
    return below, above


def beta_tails(first: Parameter, second: Parameter, point: Parameter, rest: Parameter) -> Tails:
    """`rest` is 1 - point. The smaller of the two has the digits."""
    from scipy.special import betainc, betaincc

    a, b, x, y = np.broadcast_arrays(first, second, point, rest)
    is_left = x <= y
    arguments = np.where(is_left, a, b), np.where(is_left, b, a), np.minimum(x, y)
    inner, outer = np.log(betainc(*arguments)), np.log(betaincc(*arguments))
    below, above = np.where(is_left, inner, outer), np.where(is_left, outer, inner)
    _redo(below, above, (below < -200) & (x > 0), _beta_below, a, b, x, y)
    _redo(above, below, (above < -200) & (y > 0), _beta_below, b, a, y, x)
    return below, above


def _redo(tail: Floats, other: Floats, where: Bools, far: Callable[..., Floats], *arguments: Floats) -> None:
    if where.any():
        tail[where] = far(*(argument[where] for argument in arguments))
        other[where] = log_complement(tail[where])


def _gamma_below(a: Floats, x: Floats) -> Floats:
    def term(n: int) -> tuple[Floats, Floats]:
        return (-(a + n // 2) if n % 2 else n // 2) * x, a + n

    return np.log(a) + log_poisson(a, x) - _log_fraction(a, term)


def _gamma_above(a: Floats, x: Floats) -> Floats:
    excess = x - a + 1
    return np.log(a) + log_poisson(a, x) - _log_fraction(excess, lambda n: (n * (a - n), excess + 2 * n))


def _beta_below(a: Floats, b: Floats, x: Floats, y: Floats) -> Floats:
    def term(n: int) -> tuple[Floats, float]:
        m = n // 2
        return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n)), 1.0

    return log_beta_term(a, b, x, y) - np.log(a) - _log_fraction(np.ones_like(x), term)


def _log_fraction(first: Floats, term: Callable[[int], tuple[Floats, Parameter]]) -> Floats:
    """log(first + a1 / (b1 + a2 / (b2 + ...))) by Lentz's method, where `term(n)` is (an, bn)."""
    value, upper, lower = first, first, np.zeros_like(first)
    is_open = np.ones(first.shape, dtype=bool)
    change = np.ones_like(first)
    for n in range(1, _MOST_TERMS):
        numerator, denominator = term(n)
        upper, lower = denominator + numerator / upper, 1 / (denominator + numerator * lower)
        value = np.where(is_open, value * upper * lower, value)
        is_open &= np.abs(upper * lower - 1) + change > 2e-15  # odd and even steps differ in size
        change = np.abs(upper * lower - 1)
        if not is_open.any():
            break
    return np.log(value)
