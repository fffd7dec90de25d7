"""Interval Taylor arithmetic: a formula's value and derivatives over many boxes at once.

A series is held as exp(scale) times its terms, so that `y * exp(-y)` keeps its digits at y = 1e5.
The scale is 0 wherever plain floats will do.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.formulas import arithmetic
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import COMPARISONS, Expression, Variable, fold
from icthmc_dsl.model.formulas.intervals.interval import ANY, ONE, SHARE, ZERO, Interval
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.records import dataclass

_PLAIN_LOG = 200  # three factors of this size still fit in a float
_LARGEST_SHIFT = 700  # its exponential fits in a float
_MOST_MULTIPLIED = 64  # a higher whole power goes through logarithms, and so is not smooth at 0
_EXACT_ON_WHOLES = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "mod": np.mod}


class Regularity(IntEnum):
    """The worst that a box may hold."""

    SMOOTH = 0
    ROUGH = 1  # perhaps a kink, a jump or a pole, so only the value is enclosed
    PARTIAL = 2  # perhaps points without a value; the others' values are enclosed
    UNDEFINED = 3  # no point has a value


@dataclass(frozen=True, eq=False)
class Series:
    terms: Interval  # orders x boxes; the orders that are left out are 0
    scale: Interval
    regularity: Ints

    @property
    def is_smooth(self) -> Bools:
        return self.regularity == Regularity.SMOOTH

    @property
    def coefficients(self) -> Interval:
        """Orders x boxes, as plain floats."""
        if self.scale.is_zero.all():
            return self.terms
        with np.errstate(all="ignore"):
            return Interval.where(self.scale.is_zero, self.terms, self.terms * self.scale.exp())


def enclose(
    formula: Expression,
    variable: str,
    boxes: Interval,
    values: Mapping[str, Any],
    order: int,
    step: Floats | float = 1.0,
) -> Series:
    """Coefficient k holds f^(k)(x) step^k / k! for every x in a box, for k from 0 to `order`.

    `values` gives the other variables, each as one float, or as a float or an interval for each box.
    Where a box is not smooth, the coefficients after the first are unbounded. Smooth means within the
    box: `y < 5` is so on [5, 6]. A box may be a point, which has the series of any smooth box that holds it.
    """
    algebra = _Taylor(len(boxes), order + 1)

    def leaf(item: Fraction | Variable) -> Fraction | Series:
        if not isinstance(item, Variable):
            return item
        return algebra.line(boxes, step) if item.name == variable else algebra.given(values[item.name])

    with np.errstate(all="ignore"):
        result = algebra.series(fold(formula, leaf, algebra.apply))
    is_known = result.is_smooth | (np.arange(order + 1) == 0)[:, None]
    return replace(result, terms=Interval.where(is_known, _padded(result.terms, order + 1), ANY))


class _Taylor:
    """The operators of the language, on series of at most `length` terms over `count` boxes."""

    def __init__(self, count: int, length: int) -> None:
        self._count = count
        self._length = length
        self._orders = Interval.point(np.arange(length, dtype=np.float64)[:, None])

    def line(self, boxes: Interval, step: Floats | float) -> Series:
        terms = _zeros(2, self._count)
        terms[0] = boxes
        terms[1] = Interval.point(step)
        return self._plain(terms[: self._length])

    def given(self, value: Any) -> Fraction | Series:
        """A float stands for the number that a person would have written."""
        if isinstance(value, Interval):
            return self._constant(value)
        if len(distinct := np.unique(value)) == 1:
            return arithmetic.meant_by(float(distinct[0]))
        value = np.asarray(value, dtype=np.float64)
        return self._constant(Interval.around(value, value, ulps=1.0 * (value % 1 != 0)))

    def series(self, operand: Fraction | Series) -> Series:
        return self._constant(Interval.of(operand)) if isinstance(operand, Fraction) else operand

    def _constant(self, value: Interval, regularity: Any = Regularity.SMOOTH) -> Series:
        terms = _zeros(1, self._count)
        terms[0] = value
        return self._plain(terms, regularity)

    def _plain(self, terms: Interval, regularity: Any = Regularity.SMOOTH) -> Series:
        return _tidy(terms, Interval.point(np.zeros(self._count)), np.broadcast_to(regularity, self._count))

    def apply(self, name: Operator, span: Span, operands: Sequence[Fraction | Series]) -> Fraction | Series:
        if name == "if" and isinstance(operands[0], Fraction):
            return operands[1] if operands[0] else operands[2]
        if len(numbers := [x for x in operands if isinstance(x, Fraction)]) == len(operands):
            try:
                return arithmetic.apply(name, span, *numbers)
            except ModelError:
                return self._constant(ZERO, Regularity.UNDEFINED)
        series = [self.series(operand) for operand in operands]
        if isinstance(name, LookupTable):
            return self._look_up(name, series)
        match name, operands:
            case "^", (_, Fraction() as exponent):
                return self._power(series[0], exponent)
            case "+" | "-", (_, Fraction() as number):
                result = self._shift(series[0], number if name == "+" else -number)
            case "+" | "-", (Fraction() as number, _):
                result = self._shift(series[1] if name == "+" else _negate(series[1]), number)
            case "/", (_, Fraction() as number) if number:
                result = self._multiply(series[0], self.series(1 / number))
            case _:
                result = self._operate(name, *series)
        if name in _EXACT_ON_WHOLES and all(len(each.terms) == 1 for each in series):
            return _keeping_wholes(result, _EXACT_ON_WHOLES[name], *series)
        return result

    def _operate(self, name: str, a: Series, *others: Series) -> Series:
        b = others[0] if others else a
        if name in COMPARISONS:
            return self._compare(COMPARISONS[name], a, b)
        operators: dict[str, Callable[[], Series]] = {
            "+": lambda: _add(a, b),
            "-": lambda: _add(a, _negate(b)),
            "*": lambda: self._multiply(a, b),
            "/": lambda: self._divide(a, b),
            "^": lambda: self._varying_power(a, b),
            "negate": lambda: _negate(a),
            "exp": lambda: self._exp(a),
            "log": lambda: self._log(a),
            "sqrt": lambda: self._power(a, Fraction(1, 2)),
            "sin": lambda: self._sine_and_cosine(a)[0],
            "cos": lambda: self._sine_and_cosine(a)[1],
            "abs": lambda: _absolute(a),
            "floor": lambda: self._floor(a),
            "mod": lambda: self._mod(a, b),
            "max": lambda: _maximum(a, b),
            "min": lambda: _negate(_maximum(_negate(a), _negate(b))),
            "if": lambda: _choose(a, *others),
            "and": lambda: _choose(a, b, self._constant(ZERO)),
            "or": lambda: _choose(a, self._constant(ONE), b),
            "not": lambda: _choose(a, self._constant(ZERO), self._constant(ONE)),
        }
        return operators[name]()

    def _shift(self, a: Series, number: Fraction) -> Series:
        """The number goes in as two floats, or its rounding would shift a narrow peak at `y - 50.3`."""
        nearest = Fraction(float(number))
        result = _add(a, self.series(nearest))
        return result if nearest == number else _add(result, self.series(number - nearest))

    def _multiply(self, a: Series, b: Series) -> Series:
        return _tidy(self._convolve(a.terms, b.terms), a.scale + b.scale, _worst(a, b))

    def _convolve(self, a: Interval, b: Interval) -> Interval:
        short, long = sorted((a, b), key=len)
        result = _padded(short[0] * long, min(len(a) + len(b) - 1, self._length))
        for k in range(1, len(short)):
            reach = slice(k, k + len(long))
            result[reach] = result[reach] + short[k] * long[: len(result) - k]
        return result

    def _divide(self, a: Series, b: Series) -> Series:
        return self._multiply(a, self._power(b, Fraction(-1)))

    def _recurrence(self, a: Interval, weights: Callable[[int, Interval], Interval]) -> Interval:
        """w[0] = 1, and w[k] is the sum over j from 1 to k of weights(k, j) a[j] w[k - j] / k."""
        result = _zeros(self._length if len(a) > 1 else 1, self._count)
        result[0] = ONE
        for k in range(1, len(result)):
            js = slice(1, min(k + 1, len(a)))
            factors = weights(k, self._orders[js]) * Interval.of(Fraction(1, k))
            result[k] = (factors * a[js] * result[k - 1 :: -1][: js.stop - 1]).total()
        return result

    def _exp(self, a: Series) -> Series:
        plain = a.coefficients
        return _tidy(self._recurrence(plain, lambda _, j: j), plain[0], a.regularity)

    def _power(self, a: Series, exponent: Fraction) -> Series:
        is_whole = exponent.denominator == 1
        if is_whole and 0 <= exponent <= _MOST_MULTIPLIED:
            return self._multiplied_out(a, int(exponent))
        base = a.terms[0]
        raised = Interval.of(exponent + 1)
        terms = self._recurrence(a.terms / base, lambda k, j: raised * j - Interval.of(k))
        regularity = np.where(base.holds_zero, Regularity.ROUGH, Regularity.SMOOTH)
        regularity[_is_zero(a)] = Regularity.SMOOTH
        regularity[base.is_zero & (exponent < 0)] = Regularity.UNDEFINED
        if not is_whole:
            regularity = np.maximum(regularity, _outside_domain(base))
        scale = Interval.of(exponent) * (a.scale + abs(base).log())
        return _tidy(
            terms * base.sign_of_power(exponent),
            Interval.where(base.is_zero, ZERO, scale),
            np.maximum(a.regularity, regularity),
        )

    def _multiplied_out(self, a: Series, exponent: int) -> Series:
        if exponent <= 1:
            return a if exponent else self._constant(ONE, a.regularity)
        half = self._multiplied_out(a, exponent // 2)
        terms = self._convolve(half.terms, half.terms)
        terms[0] = abs(half.terms[0]) * abs(half.terms[0])
        square = _tidy(terms, half.scale + half.scale, a.regularity)
        return self._multiply(square, a) if exponent % 2 else square

    def _varying_power(self, a: Series, b: Series) -> Series:
        result = self._exp(self._multiply(b, self._log(a)))
        # A negative base has a power if the exponent is whole, and 0 has one if it is not negative.
        is_open = (a.terms.low[0] < 0) | a.terms[0].is_zero
        result = _select(is_open, self._constant(ANY, np.maximum(_worst(a, b), Regularity.PARTIAL)), result)
        return _select(_is_zero(a) & (b.terms.low[0] > 0), self._constant(ZERO, _worst(a, b)), result)

    def _log(self, a: Series) -> Series:
        base = a.terms[0]
        terms = _zeros(self._length if len(a.terms) > 1 else 1, self._count)
        terms[0] = a.scale + base.log()
        if len(terms) > 1:
            relative = a.terms / base
            inverse = self._recurrence(relative, lambda k, _: Interval.of(-k))
            slope = self._convolve((relative * self._orders[: len(relative)])[1:], inverse)
            terms[1:] = slope[:-1] / self._orders[1:]
        regularity = np.maximum(_outside_domain(base), np.where(base.holds_zero, Regularity.ROUGH, 0))
        regularity[base.high <= 0] = Regularity.UNDEFINED
        return self._plain(terms, np.maximum(a.regularity, regularity))

    def _sine_and_cosine(self, a: Series) -> tuple[Series, Series]:
        angle = a.coefficients
        sine, cosine = (_zeros(self._length if len(angle) > 1 else 1, self._count) for _ in range(2))
        sine[0] = angle[0].sin()
        cosine[0] = angle[0].cos()
        for k in range(1, len(sine)):
            js = slice(1, min(k + 1, len(angle)))
            slopes = self._orders[js] * Interval.of(Fraction(1, k)) * angle[js]
            sine[k] = (slopes * cosine[k - 1 :: -1][: len(slopes)]).total()
            cosine[k] = -(slopes * sine[k - 1 :: -1][: len(slopes)]).total()
        return self._plain(sine, a.regularity), self._plain(cosine, a.regularity)

    def _floor(self, a: Series) -> Series:
        return self._step(a.coefficients[0].floor(), a.regularity)

    def _step(self, value: Interval, regularity: Ints) -> Series:
        """Of a function with whole values. It is smooth where it has just one, even over a kink."""
        own = np.where(value.low == value.high, Regularity.SMOOTH, Regularity.ROUGH)
        return self._constant(value, np.where(regularity > Regularity.ROUGH, regularity, own))

    def _look_up(self, table: LookupTable, arguments: Sequence[Series]) -> Series:
        boxes = [each.coefficients[0] for each in arguments]
        least, most, is_partial = table.extent([box.low for box in boxes], [box.high for box in boxes])
        own = np.select([np.isnan(least), is_partial], [Regularity.UNDEFINED, Regularity.PARTIAL])
        least, most = np.nan_to_num(least), np.nan_to_num(most)
        step = self._step(
            Interval(least, most), np.max([own, *(each.regularity for each in arguments)], axis=0)
        )
        # The floats stand for the file's decimals.
        return self._constant(Interval.around(least, most), step.regularity)

    def _mod(self, a: Series, b: Series) -> Series:
        quotient = self._floor(self._divide(a, b))
        anywhere = replace(b, terms=b.terms[:1] * SHARE, regularity=quotient.regularity)
        return _select(quotient.is_smooth, _add(a, _negate(self._multiply(b, quotient))), anywhere)

    def _compare(self, test: Callable[..., Any], a: Series, b: Series) -> Series:
        return self._step(_add(a, _negate(b)).terms[0].compared(test), _worst(a, b))


def _zeros(length: int, count: int) -> Interval:
    return Interval(np.zeros((length, count)), np.zeros((length, count)))


def _padded(terms: Interval, length: int) -> Interval:
    result = _zeros(length, terms.low.shape[1])
    result[: len(terms)] = terms
    return result


def _worst(a: Series, b: Series) -> Ints:
    return np.maximum(a.regularity, b.regularity)


def _is_zero(a: Series) -> Bools:
    return a.terms.is_zero.all(axis=0)


def _outside_domain(argument: Interval) -> Ints:
    """For a function that takes no negative number."""
    return np.select([argument.high < 0, argument.low < 0], [Regularity.UNDEFINED, Regularity.PARTIAL])


def _tidy(terms: Interval, scale: Interval, regularity: Ints) -> Series:
    """Moves a huge or tiny size into the scale, and a modest scale into the terms."""
    sizes = abs(terms[:2]).high
    log_size = np.log(np.where(sizes[-1] < np.inf, sizes.max(axis=0), sizes[0]))
    if (is_extreme := np.isfinite(log_size) & (np.abs(log_size) > _PLAIN_LOG)).any():
        shift = Interval.point(np.where(is_extreme, np.clip(log_size, -_LARGEST_SHIFT, _LARGEST_SHIFT), 0))
        terms = Interval.where(is_extreme, terms * (-shift).exp(), terms)
        scale = scale + shift
    is_modest = (np.abs(scale.high) < _PLAIN_LOG / 2) & ((scale.low > -_PLAIN_LOG) | (scale.low == -np.inf))
    is_modest |= scale.high == np.inf  # a sum would lose its floor under such a scale
    if (is_modest := is_modest & ~scale.is_zero).any():
        terms = Interval.where(is_modest, terms * scale.exp(), terms)
        scale = Interval.where(is_modest, ZERO, scale)
    return Series(terms, scale, regularity)


def _aligned(a: Series, b: Series) -> tuple[Interval, Interval, Interval]:
    """The terms of each at the greater of their scales, and that scale."""
    length = max(len(a.terms), len(b.terms))
    left, right = _padded(a.terms, length), _padded(b.terms, length)
    if a.scale.is_zero.all() and b.scale.is_zero.all():
        return left, right, a.scale
    left_scale = Interval.where(_is_zero(a), b.scale, a.scale)
    right_scale = Interval.where(_is_zero(b), left_scale, b.scale)
    lead = Interval.where(_is_zero(a) | _is_zero(b), ZERO, left_scale - right_scale)
    return (
        Interval.where(lead.low >= 0, left, left * (-(-lead).maximum(ZERO)).exp()),
        Interval.where(lead.high <= 0, right, right * (-lead.maximum(ZERO)).exp()),
        left_scale.maximum(right_scale),
    )


def _add(a: Series, b: Series) -> Series:
    left, right, scale = _aligned(a, b)
    return _tidy(left + right, scale, _worst(a, b))


def _negate(a: Series) -> Series:
    return replace(a, terms=-a.terms)


def _select(condition: Bools, a: Series, b: Series) -> Series:
    length = max(len(a.terms), len(b.terms))
    return Series(
        Interval.where(condition, _padded(a.terms, length), _padded(b.terms, length)),
        Interval.where(condition, a.scale, b.scale),
        np.where(condition, a.regularity, b.regularity),
    )


def _absolute(a: Series) -> Series:
    rough = Series(abs(a.terms[:1]), a.scale, np.maximum(a.regularity, Regularity.ROUGH))
    return _select(a.terms.low[0] > 0, a, _select((a.terms.high[0] < 0) | _is_zero(a), _negate(a), rough))


def _maximum(a: Series, b: Series) -> Series:
    left, right, scale = _aligned(a, b)
    rough = Series(left[:1].maximum(right[:1]), scale, np.maximum(_worst(a, b), Regularity.ROUGH))
    has_values = _worst(a, b) <= Regularity.ROUGH
    is_left = has_values & (left.low[0] > right.high[0])
    is_tie = (left - right).is_zero.all(axis=0) & (_worst(a, b) == Regularity.SMOOTH)
    is_right = has_values & ((right.low[0] > left.high[0]) | is_tie)
    return _select(is_left, a, _select(is_right, b, rough))


def _choose(condition: Series, a: Series, b: Series) -> Series:
    left, right, scale = _aligned(a, b)
    either = Series(
        left[:1].hull(right[:1]), scale, np.clip(_worst(a, b), Regularity.ROUGH, Regularity.PARTIAL)
    )
    truth = condition.terms[0]
    result = _select(truth.low > 0, a, _select(truth.is_zero, b, either))
    return replace(result, regularity=_worst(result, condition))


def _keeping_wholes(result: Series, function: Callable[..., Any], a: Series, b: Series) -> Series:
    """Whole numbers combine without rounding, so that `mod(floor(y), 2) = 0` can be decided."""
    operands = [each.coefficients[0] for each in (a, b)]
    exact = Interval.point(function(*(operand.low for operand in operands)))
    is_exact = np.all(
        [(x.low == x.high) & (x.low % 1 == 0) & (np.abs(x.low) < 2.0**53) for x in (*operands, exact)], axis=0
    )
    return _select(is_exact, Series(exact[None], ZERO, _worst(a, b)), result)
