"""Arrays of Taylor models. A remainder takes in all rounding, in proportion to the coefficients' sizes."""

from functools import cache
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import EPSILON, Bools, Floats, Ints
from icthmc_dsl.model.formulas.intervals.interval import ONE, TINY, Interval
from icthmc_dsl.model.formulas.polynomials.basis import Basis
from icthmc_dsl.model.formulas.polynomials.functions import RECIPROCAL, Function
from icthmc_dsl.model.formulas.polynomials.products import Pairing
from icthmc_dsl.records import dataclass

_OWN_ROUNDINGS = 8  # more than a remainder's formula has, besides its sums over the columns


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Each stands for a function that is within its remainder of it, with every variable from -1 to 1.

    A product keeps the powers of time that the longer of its factors has. Floats count as exact.
    """

    basis: Basis
    coefficients: Floats  # polynomials x powers of time x monomials; finite
    remainder: Floats  # may be infinite

    __array_ufunc__ = None  # so that an array on the left leaves the operation to this class

    @classmethod
    def constant(cls, basis: Basis, values: Floats, remainder: Floats | float = 0.0) -> "Polynomials":
        coefficients = np.zeros((len(values), 1, basis.size))
        coefficients[:, 0, 0] = values
        return cls.checked(basis, coefficients, remainder + np.where(np.isfinite(values), 0.0, np.inf))

    @classmethod
    @np.errstate(all="ignore")
    def between(cls, basis: Basis, low: Floats, high: Floats) -> "Polynomials":
        return cls.constant(basis, *middle_and_radius(Interval(np.asarray(low), np.asarray(high))))

    @classmethod
    def checked(cls, basis: Basis, coefficients: Floats, remainder: Floats) -> "Polynomials":
        """For new arrays, in which an overflow has left the remainder infinite or NaN."""
        if not (is_bounded := np.isfinite(remainder)).all():
            coefficients[~is_bounded] = 0.0
            remainder[~is_bounded] = np.inf
        return cls(basis, coefficients, remainder)

    def __len__(self) -> int:
        return len(self.remainder)

    @property
    def time_degree(self) -> int:
        return self.coefficients.shape[1] - 1

    @property
    def _columns(self) -> Floats:
        return self.coefficients.reshape(len(self), (self.time_degree + 1) * self.basis.size)

    def take(self, chosen: Ints | Bools | slice) -> "Polynomials":
        return Polynomials(self.basis, self.coefficients[chosen], self.remainder[chosen])

    def padded(self, time_degree: int) -> "Polynomials":
        """With at least this degree in time."""
        if time_degree <= self.time_degree:
            return self
        coefficients = np.zeros((len(self), time_degree + 1, self.basis.size))
        coefficients[:, : self.time_degree + 1] = self.coefficients
        return Polynomials(self.basis, coefficients, self.remainder)

    def where(self, condition: Bools, other: "Polynomials") -> "Polynomials":
        """These where the condition holds, and else the others."""
        a, b = self.padded(other.time_degree), other.padded(self.time_degree)
        coefficients = np.where(condition[:, None, None], a.coefficients, b.coefficients)
        return Polynomials(self.basis, coefficients, np.where(condition, a.remainder, b.remainder))

    @np.errstate(all="ignore")
    def range(self) -> tuple[Floats, Floats]:
        constant, others = self._columns[:, 0], self._columns[:, 1:]
        is_signed = _is_signed(self.basis, self.time_degree)
        either_way = np.abs(others) @ is_signed + self.remainder
        squares = others[:, ~is_signed]
        below = _rounded_up(either_way - np.minimum(squares, 0).sum(axis=1), len(is_signed))
        above = _rounded_up(either_way + np.maximum(squares, 0).sum(axis=1), len(is_signed))
        ends = Interval.around(constant - below, constant + above)
        return np.where(below == 0, constant, ends.low), np.where(above == 0, constant, ends.high)

    @np.errstate(all="ignore")
    def sums(self, group: Ints, count: int) -> "Polynomials":
        """Adds up those of each group."""
        width = self._columns.shape[1]
        places = (group[:, None] * width + np.arange(width)).ravel()
        totals = np.bincount(places, self._columns.ravel(), count * width).astype(np.float64, copy=False)
        members = np.bincount(group, minlength=count)
        rounding = np.bincount(group, _sizes(self.coefficients), count) * (EPSILON * (members - 1).clip(0))
        remainder = _rounded_up(np.bincount(group, self.remainder, count) + rounding, width + members)
        return self.checked(self.basis, totals.reshape(count, *self.coefficients.shape[1:]), remainder)

    def __neg__(self) -> "Polynomials":
        return Polynomials(self.basis, -self.coefficients, self.remainder)

    @np.errstate(all="ignore")
    def __add__(self, other: "Operand") -> "Polynomials":
        if not isinstance(other, Polynomials):
            return self._shifted(other, 0.0)
        total = self.padded(other.time_degree).coefficients + other.padded(self.time_degree).coefficients
        remainder = self.remainder + other.remainder + EPSILON * _sizes(total)
        return self.checked(self.basis, total, _rounded_up(remainder, 0))

    __radd__ = __add__

    def __sub__(self, other: "Operand") -> "Polynomials":
        return self + -other

    def __rsub__(self, other: Floats | float) -> "Polynomials":
        return -self + other

    @np.errstate(all="ignore")
    def __mul__(self, other: "Operand") -> "Polynomials":
        if not isinstance(other, Polynomials):
            return self._scaled(np.multiply, other)
        a, b = self._columns, other._columns
        pairing = Pairing.of(self.basis, a, b)
        kept, dropped = pairing.multiply(a, b)
        left, right = _sizes(self.coefficients), _sizes(other.coefficients)
        whole_right = right + other.remainder
        remainder = dropped + (left * right) * (EPSILON * pairing.longest)
        remainder += left * other.remainder + self.remainder * whole_right
        is_zero = (left + self.remainder == 0) | (whole_right == 0)
        remainder = np.where(is_zero, 0.0, _rounded_up(remainder + TINY, 2 * pairing.width))
        length = pairing.width // self.basis.size
        return self.checked(self.basis, kept.reshape(len(self), length, self.basis.size), remainder)

    __rmul__ = __mul__

    @np.errstate(all="ignore")
    def __truediv__(self, other: "Operand") -> "Polynomials":
        return self * (1.0 / other) if isinstance(other, Polynomials) else self._scaled(np.divide, other)

    @np.errstate(all="ignore")
    def __rtruediv__(self, other: Floats | float) -> "Polynomials":
        return self.composed(RECIPROCAL, Interval(*self.range()))[0] * other

    def _shifted(self, number: Floats | float, error: Floats | float) -> "Polynomials":
        coefficients = self.coefficients.copy()
        coefficients[:, 0, 0] += number
        remainder = self.remainder + error + EPSILON * np.abs(coefficients[:, 0, 0])
        return self.checked(self.basis, coefficients, _rounded_up(remainder, 0))

    def _scaled(self, operate: np.ufunc, number: Floats | float) -> "Polynomials":
        coefficients = operate(self.coefficients, np.asarray(number)[..., None, None])
        remainder = operate(self.remainder, np.abs(number)) + EPSILON * _sizes(coefficients) + TINY
        is_zero = (self.remainder == 0) & ~self._columns.any(axis=1) & np.isfinite(remainder)
        is_zero |= operate(1.0, number) == 0
        return self.checked(self.basis, coefficients, np.where(is_zero, 0.0, _rounded_up(remainder, 0)))

    def within(self, values: Interval) -> "Polynomials":
        """Given the functions' ranges, which take over where they say more."""
        is_better = self.remainder < values.high / 2 - values.low / 2
        return (
            self
            if is_better.all()
            else self.where(is_better, self.between(self.basis, values.low, values.high))
        )

    @np.errstate(all="ignore")
    def composed(self, function: Function, argument: Interval) -> tuple["Polynomials", Interval]:
        """The function of each, and its range. `argument` holds their own values."""
        values = function.values(argument)
        is_used = np.asarray(self.coefficients.any(axis=0))
        order = self.basis.order * is_used[:, 1:].any() + self.time_degree * is_used[1:].any()
        if not order:
            return self.between(self.basis, values.low, values.high), values
        centre = np.clip(self.coefficients[:, 0, 0], argument.low, argument.high)
        step = abs(argument - Interval.point(centre)).high
        terms, tail = _series(function, centre, argument, step, int(order))
        middle, radius = middle_and_radius(terms)
        share = (self - centre) / np.where(step > 0, step, 1.0)
        result = share * middle[-1]
        for coefficient in middle[-2::-1]:
            result = (result + coefficient) * share
        first, error = middle_and_radius(function.values(Interval.point(centre)))
        # The true share is at most 1, so each coefficient's error counts once.
        error = _rounded_up(error + radius.sum(axis=0) + tail, order)
        return result._shifted(first, error).within(values), values


Operand = Polynomials | Floats | float


def middle_and_radius(values: Interval) -> tuple[Floats, Floats]:
    """The radius is NaN or infinite for an unbounded interval."""
    middle = np.where(values.low == values.high, values.low, values.low / 2 + values.high / 2)
    return middle, np.maximum(values.high - middle, middle - values.low) * (1 + 2 * EPSILON)


def _series(
    function: Function, centre: Floats, argument: Interval, step: Floats, order: int
) -> tuple[Interval, Floats]:
    """The terms from the first to the order, and a bound on the rest: Lagrange's, or a geometric series."""
    count = len(centre)
    both = Interval(np.concatenate([centre, argument.low]), np.concatenate([centre, argument.high]))
    terms = function.terms(both, np.concatenate([step, step]), order + 1)
    following = abs(terms[order])
    tail = following.high[count:]
    if function.decay:
        room = (ONE - Interval.point(function.decay(Interval.point(centre), step, order + 1))).low
        tail = np.where(room > 0, np.minimum(tail, _rounded_up(following.high[:count] / room, 0)), tail)
    return terms[:order, :count], tail


def _sizes(coefficients: Floats) -> Floats:
    return np.abs(coefficients).sum(axis=(1, 2))


def _rounded_up(bound: Floats, summands: Any) -> Floats:
    return bound * (1 + (summands + _OWN_ROUNDINGS) * EPSILON)


@cache
def _is_signed(basis: Basis, time_degree: int) -> Bools:
    """For each column after the first, whether it has an odd power, and so takes both signs."""
    return ((np.arange(time_degree + 1)[:, None] % 2 == 1) | (basis.powers % 2).any(axis=1)).ravel()[1:]
