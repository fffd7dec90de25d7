"""The operators of the language on exact numbers. None hangs, however large its result would be."""

import math
import operator
import sys
from collections.abc import Callable
from decimal import Context, Decimal, DecimalException, InvalidOperation, Overflow, Underflow, localcontext
from fractions import Fraction
from typing import Any

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits, numbers
from icthmc_dsl.model.formulas import special
from icthmc_dsl.model.formulas.lookup import LookupTable

Operator = str | LookupTable

_LONGEST_BITS = 10_000  # a longer fraction is rounded, or repeated products would take for ever
_WORKING = Context(prec=60, Emin=-400, Emax=400, traps=[InvalidOperation, Overflow, Underflow])
# Ten digits fewer than the work is done with, so that 8^(1/3) comes out as 2.
_KEPT = Context(prec=50)
PI = Fraction("3.1415926535897932384626433832795028841971693993751")
_LARGEST_ANGLE = 10**30  # up to here, the digits of PI still give 20 of a sine
_SINE_TERMS = 30  # the next is below 1e-70 within a quarter of a turn


def _irrational(function: Callable[..., Decimal]) -> Callable[..., Fraction]:
    def apply(*operands: Fraction) -> Fraction:
        decimals = (_WORKING.divide(value.numerator, value.denominator) for value in operands)
        result = function(*decimals)
        if not result.is_finite():
            raise InvalidOperation
        return Fraction(_KEPT.plus(result))

    return apply


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    bits = max(base.numerator.bit_length(), base.denominator.bit_length())
    if exponent.denominator == 1 and bits * abs(exponent) <= _LONGEST_BITS:
        return base**exponent.numerator
    return _irrational(_WORKING.power)(base, exponent)


def _sine(angle: Fraction) -> Fraction:
    """Turns are counted with the language's own `pi`, so that `sin(pi)` is 0 and `cos(pi / 3)` is 1/2."""
    if abs(angle) > _LARGEST_ANGLE:
        raise Overflow
    half_turns = round(angle / PI)
    return (-1) ** (half_turns % 2) * _irrational(_sine_series)(angle - half_turns * PI)


def _sine_series(angle: Decimal) -> Decimal:
    with localcontext(Context(prec=_WORKING.prec)):  # with room for the square of a tiny angle
        factor = Decimal(1)
        for k in range(_SINE_TERMS, 0, -1):
            factor = 1 - factor * angle * angle / (2 * k * (2 * k + 1))
        return angle * factor


def _in_floats(function: Callable[[float], Any]) -> Callable[[Fraction], float]:
    def apply(value: Fraction) -> float:
        if not math.isfinite(result := float(function(float(value)))):
            raise InvalidOperation
        return result

    return apply


# Truth is 1 and falsehood 0.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _power,
    "negate": operator.neg,
    "exp": _irrational(_WORKING.exp),
    "log": _irrational(_WORKING.ln),
    "sqrt": _irrational(_WORKING.sqrt),
    "sin": _sine,
    "cos": lambda angle: _sine(angle + PI / 2),
    **{name: _in_floats(function) for name, function in special.FUNCTIONS.items()},
    "mod": operator.mod,
    "abs": abs,
    "floor": math.floor,
    "min": min,
    "max": max,
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
    "and": min,
    "or": max,
    "not": operator.not_,
}


def apply(name: Operator, span: Span, *operands: Fraction) -> Fraction:
    if isinstance(name, LookupTable):
        return meant_by(name.exactly(span, *operands))
    try:
        result = Fraction(_OPERATORS[name](*operands))
    except ZeroDivisionError:
        raise ModelError(numbers.division_by_zero(span)) from None
    except (Overflow, Underflow):
        raise ModelError(limits.out_of_range(span)) from None
    except InvalidOperation:
        raise ModelError(numbers.undefined_value(span, name, operands)) from None
    return _within_range(result, span)


def literal(text: str, span: Span) -> Fraction:
    try:
        return _within_range(Fraction(_WORKING.create_decimal(text)), span)
    except DecimalException:
        raise ModelError(limits.out_of_range(span)) from None


def _within_range(value: Fraction, span: Span) -> Fraction:
    above, below = value.numerator.bit_length(), value.denominator.bit_length()
    if abs(above - below) > 1000 and not sys.float_info.min <= abs(value) <= sys.float_info.max:
        raise ModelError(limits.out_of_range(span))
    return _irrational(_WORKING.plus)(value) if below > _LONGEST_BITS else value


def meant_by(value: float) -> Fraction:
    """The number that a person would have written to get this float: 3/10 for 0.3, and 1/3."""
    if value.is_integer():
        return Fraction(int(value))
    simple = Fraction(value).limit_denominator(1_000_000)
    return simple if float(simple) == value else Fraction(repr(value))
