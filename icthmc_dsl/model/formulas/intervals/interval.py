"""Arrays of closed intervals, rounded outwards. An exact 0 stays exact, and a known sign stays known.

An end may be infinite, but a low end is never +inf, a high end never -inf, and none is NaN.
Callers silence numpy's warnings.
"""

import sys
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import EPSILON

_LARGEST = sys.float_info.max
TINY = sys.float_info.min  # more than an underflow can lose
LIBRARY_ULPS = 8  # twice what numpy's vectorised exp, log and sin are held to


@dataclass(frozen=True, eq=False, slots=True)
class Interval:
    low: Any
    high: Any

    @classmethod
    def point(cls, value: Any) -> "Interval":
        return cls(value, value)

    @classmethod
    def of(cls, number: Fraction | int) -> "Interval":
        nearest = np.float64(max(-_LARGEST, min(number, _LARGEST)))
        if Fraction(nearest) == number:
            return cls.point(nearest)
        return cls(np.nextafter(nearest, -np.inf), np.nextafter(nearest, np.inf))

    @classmethod
    def around(cls, low: Any, high: Any, ulps: float = 1) -> "Interval":
        """From ends that may be off by so many units in the last place."""
        low, high = np.minimum(low, _LARGEST), np.maximum(high, -_LARGEST)
        return cls(low - np.abs(low) * (ulps * EPSILON), high + np.abs(high) * (ulps * EPSILON))

    @classmethod
    def where(cls, condition: Any, a: "Interval", b: "Interval") -> "Interval":
        return cls(np.where(condition, a.low, b.low), np.where(condition, a.high, b.high))

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.low[index], self.high[index])

    def __setitem__(self, index: Any, value: "Interval") -> None:
        self.low[index] = value.low
        self.high[index] = value.high

    def __len__(self) -> int:
        return len(self.low)

    @property
    def is_zero(self) -> Any:
        return (self.low == 0) & (self.high == 0)

    @property
    def holds_zero(self) -> Any:
        return (self.low <= 0) & (self.high >= 0)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return Interval(np.maximum(np.maximum(self.low, -self.high), 0), np.maximum(-self.low, self.high))

    def __add__(self, other: "Interval") -> "Interval":
        return Interval.around(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        a, b = self, other
        products = (a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high)
        # 0 times an infinite end is NaN, which fmin and fmax pass over.
        low = np.fmin(np.fmin(products[0], products[1]), np.fmin(products[2], products[3]))
        high = np.fmax(np.fmax(products[0], products[1]), np.fmax(products[2], products[3]))
        may_be_negative = ((a.low < 0) & (b.high > 0)) | ((a.high > 0) & (b.low < 0))
        may_be_positive = ((a.low < 0) & (b.low < 0)) | ((a.high > 0) & (b.high > 0))
        return Interval.around(low - TINY, high + TINY)._with_signs(may_be_negative, may_be_positive)

    def __truediv__(self, other: "Interval") -> "Interval":
        return self * other.reciprocal()

    def _with_signs(self, may_be_negative: Any, may_be_positive: Any) -> "Interval":
        return Interval(
            np.where(may_be_negative, self.low, np.fmax(self.low, 0)),
            np.where(may_be_positive, self.high, np.fmin(self.high, 0)),
        )

    def reciprocal(self) -> "Interval":
        low = np.where((self.low < 0) & (self.high >= 0) | self.is_zero, -np.inf, 1 / self.high - TINY)
        high = np.where((self.low <= 0) & (self.high > 0) | self.is_zero, np.inf, 1 / self.low + TINY)
        return Interval.around(low, high)._with_signs(self.low < 0, self.high > 0)

    def total(self) -> "Interval":
        """The sum over the first axis."""
        slack = len(self) * EPSILON
        low = self.low.sum(axis=0) - slack * np.abs(self.low).sum(axis=0)
        high = self.high.sum(axis=0) + slack * np.abs(self.high).sum(axis=0)
        return Interval(np.fmax(low, -np.inf), np.fmin(high, np.inf))  # NaN after an overflow

    def hull(self, other: "Interval") -> "Interval":
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def meet(self, other: "Interval") -> "Interval":
        """Of two enclosures of one number."""
        return Interval(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def maximum(self, other: "Interval") -> "Interval":
        return Interval(np.maximum(self.low, other.low), np.maximum(self.high, other.high))

    def floor(self) -> "Interval":
        return Interval(np.floor(self.low), np.floor(self.high))

    def compared(self, test: Any) -> "Interval":
        """The truth of `test(self, 0)`, as 0 or 1."""
        outcomes = [test(self.low, 0), test(self.high, 0), test(np.clip(0, self.low, self.high), 0)]
        return Interval(1.0 * np.all(outcomes, axis=0), 1.0 * np.any(outcomes, axis=0))

    def exp(self) -> "Interval":
        low = np.maximum(np.exp(self.low) - TINY, 0)
        return Interval.around(low, np.exp(self.high) + TINY, LIBRARY_ULPS)

    def log(self) -> "Interval":
        """Of its positive part."""
        return Interval.around(
            np.log(np.maximum(self.low, 0)), np.log(np.maximum(self.high, 0)), LIBRARY_ULPS
        )

    def sign_of_power(self, exponent: Fraction) -> "Interval":
        """What `abs(self) ^ exponent` is multiplied by, where the power has a value."""
        if exponent.denominator > 1 or exponent % 2 == 0:
            return Interval.point(np.where(self.is_zero, 0.0, 1.0))
        return Interval(
            np.where(self.low < 0, -1.0, np.sign(self.high)), np.where(self.high > 0, 1.0, np.sign(self.low))
        )

    def power(self, exponent: Fraction) -> "Interval":
        return self.sign_of_power(exponent) * (Interval.of(exponent) * abs(self).log()).exp()

    def sin(self) -> "Interval":
        return self._wave(np.sin, crest=0.25)

    def cos(self) -> "Interval":
        return self._wave(np.cos, crest=0.0)

    def _wave(self, function: Any, crest: float) -> "Interval":
        """`crest` is the fraction of a turn at which the function is 1."""
        ends = function(self.low), function(self.high)
        between = Interval.around(np.minimum(*ends), np.maximum(*ends), LIBRARY_ULPS)
        turns = self * Interval.around(1 / (2 * np.pi), 1 / (2 * np.pi), 2)

        def reaches(fraction: float) -> Any:
            shifted = turns - Interval.point(fraction)
            return np.floor(shifted.high) >= shifted.low

        return Interval(
            np.where(reaches(crest + 0.5), -1.0, np.maximum(between.low, -1)),
            np.where(reaches(crest), 1.0, np.minimum(between.high, 1)),
        )


ZERO = Interval.of(0)
ONE = Interval.of(1)
SHARE = ZERO.hull(ONE)
ANY = Interval(np.float64(-np.inf), np.float64(np.inf))
