"""Smooth functions of one number: their ranges and their Taylor coefficients, as intervals.

Callers silence numpy's warnings.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import factorial, prod

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.formulas.intervals.interval import ANY, TINY, ZERO, Interval
from icthmc_dsl.records import dataclass

_REMEMBERED = 1024  # lists of coefficients; a model has few exponents and orders


@dataclass(frozen=True, eq=False)
class Function:
    values: Callable[[Interval], Interval]  # wherever it has one
    # Given x, a step h and a count: f^(k)(x) h^k / k! for k from 1 to the count; unbounded unless smooth.
    terms: Callable[[Interval, Floats, int], Interval]
    # Given x, h and k: at least the size of any term after the k-th, over that of the one before.
    decay: Callable[[Interval, Floats, int], Floats] | None = None


def column(numbers: list[Fraction]) -> Interval:
    ends = np.array([[each.low, each.high] for each in map(Interval.of, numbers)])
    return Interval(ends[:, :1], ends[:, 1:])


def powers(base: Interval, count: int) -> Interval:
    """From the first up, of a base that is not negative."""
    low, high = (np.repeat(end[None], count, axis=0).cumprod(axis=0) for end in (base.low, base.high))
    return Interval.around(np.maximum(low - TINY, 0), high + TINY * (base.high > 0), count)


@lru_cache(maxsize=_REMEMBERED)
def _inverse_factorials(count: int) -> Interval:
    return column([Fraction(1, factorial(k)) for k in range(1, count + 1)])


def exponential_terms(step: Floats, count: int) -> Interval:
    return powers(Interval.point(step), count) * _inverse_factorials(count)


@lru_cache(maxsize=_REMEMBERED)
def _binomials(exponent: Fraction, count: int) -> Interval:
    """The coefficients of (1 + u)^exponent, or of log(1 + u) for the exponent 0."""
    factors = [(exponent - k or Fraction(k == 0)) / (k + 1) for k in range(count)]
    return column([Fraction(prod(factors[: k + 1])) for k in range(count)])


def _binomial_terms(exponent: Fraction, x: Interval, step: Floats, count: int) -> Interval:
    sizes = powers(Interval.point(step) / abs(x), count) * _binomials(exponent, count)
    is_flipped = (x.high < 0) & (np.arange(count)[:, None] % 2 == 0)
    is_smooth = (x.low > 0) | ((x.high < 0) & (exponent != 0 and exponent.denominator == 1))
    return Interval.where(is_smooth, Interval.where(is_flipped, -sizes, sizes), ANY)


def _binomial_decay(exponent: Fraction, x: Interval, step: Floats, k: int) -> Floats:
    ratio = Interval.of(max(abs(exponent - k) / (k + 1), Fraction(1)))
    return np.where(x.holds_zero, np.inf, Interval.around(0.0, ratio.high * step / abs(x).low + TINY, 2).high)


@lru_cache(maxsize=_REMEMBERED)
def power(exponent: Fraction) -> Function:
    """For any exponent but 0."""

    def values(x: Interval) -> Interval:
        if exponent == -1:
            return x.reciprocal()
        base = x if exponent.denominator == 1 else x.maximum(ZERO)
        return Interval.where(base.is_zero & ((exponent < 0) | (x.high < 0)), ANY, base.power(exponent))

    return Function(
        values,
        lambda x, step, count: _binomial_terms(exponent, x, step, count) * values(x),
        lambda x, step, k: _binomial_decay(exponent, x, step, k),
    )


def logarithm(values: Callable[[Interval], Interval], argument: Callable[[Interval], Interval]) -> Function:
    return Function(
        values,
        lambda x, step, count: _binomial_terms(Fraction(0), argument(x), step, count),
        lambda x, step, k: _binomial_decay(Fraction(0), argument(x), step, k),
    )


def _wave(quarter_turns: int) -> Callable[[Interval, Floats, int], Interval]:
    """The terms of a sine that is so far ahead."""

    def terms(x: Interval, step: Floats, count: int) -> Interval:
        turn = np.arange(1, count + 1)[:, None] + quarter_turns
        slopes = Interval.where(turn % 2 == 0, x.sin(), x.cos())
        return Interval.where(turn % 4 < 2, slopes, -slopes) * exponential_terms(step, count)

    return terms


RECIPROCAL = power(Fraction(-1))
ELEMENTARY = {
    "exp": Function(Interval.exp, lambda x, step, count: exponential_terms(step, count) * x.exp()),
    "log": logarithm(Interval.log, lambda x: x),
    "sqrt": power(Fraction(1, 2)),
    "sin": Function(Interval.sin, _wave(0)),
    "cos": Function(Interval.cos, _wave(1)),
}
