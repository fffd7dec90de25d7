"""A formula's integral over the last stretch before a point, or out to infinity, where no box can go.

Write t for |y| on a tail, or for 1 / |y - a| beside the point a, and u for log t. For all u from some
start on, a value is an exact constant plus C t^p u^q exp(E). C is an interval, and E is such a term too.
The constant is kept apart so that `1 - y^2` beside 1, or `exp(y) - 1` beside 0, loses nothing.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.model.formulas import arithmetic
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import COMPARISONS, Expression, T, Variable, fold
from icthmc_dsl.model.formulas.intervals.interval import ONE, SHARE, ZERO, Interval
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.records import dataclass

_NOUGHT = Fraction(0)
_UNIT = Fraction(1)


class Stretch(NamedTuple):
    """The formula is `factor` times a positive function, whose integral has the logarithm `log_integral`."""

    factor: Interval
    log_integral: Interval


def integrate_towards(
    formula: Expression, variable: str, values: Mapping[str, float | Interval], start: float, limit: float
) -> Stretch | None:
    """Between `start` and `limit`, which is infinite or is taken as the number that a person would write.

    None if the start is too far from the limit, or if the formula's form defeats the method.
    """
    direction = Interval.of(1 if limit > start else -1)
    if is_tail := math.isinf(limit):
        least_t = Fraction(start if limit > 0 else -start)
        line = _Value(_NOUGHT, _Term(direction, p=_UNIT))
    else:
        least_t = 1 / abs(Fraction(start) - arithmetic.meant_by(limit))
        line = _Value(arithmetic.meant_by(limit), _Term(-direction, p=-_UNIT))
    return _along(
        formula,
        variable,
        values,
        line,
        least_t,
        lambda algebra, value: algebra.integrate(value, Fraction(1 if is_tail else -1)),
    )


def range_from(
    formula: Expression, variable: str, values: Mapping[str, float], start: float
) -> Interval | None:
    """The formula's values from `start` up to infinity, or None as for `integrate_towards`."""
    line = _Value(_NOUGHT, _Term(ONE, p=_UNIT))
    return _along(formula, variable, values, line, Fraction(start), _Asymptotic.enclosure)


def _along(
    formula: Expression,
    variable: str,
    values: Mapping[str, float | Interval],
    line: "_Value",
    least_t: Fraction,
    finish: Callable[["_Asymptotic", "_Value"], T],
) -> T | None:
    if least_t < 3:  # u must be at least 1
        return None

    def leaf(item: Fraction | Variable) -> _Value:
        if not isinstance(item, Variable):
            return _Value(item)
        if item.name == variable:
            return line
        given = values[item.name]
        if isinstance(given, Interval):
            return _Value(_NOUGHT, _Term(given))
        return _Value(arithmetic.meant_by(float(given)))

    with np.errstate(all="ignore"):
        algebra = _Asymptotic(Interval.of(least_t).log())
        try:
            value = fold(formula, leaf, algebra.apply, algebra.truth)
        except (_Unknown, ModelError):
            return None
        return finish(algebra, value)


class _Unknown(Exception):
    pass


@dataclass(frozen=True, eq=False)
class _Term:
    """factor * t^p * u^q * exp(exponent). All but the factor is its *growth*, which is positive."""

    factor: Interval
    p: Fraction = _NOUGHT
    q: Fraction = _NOUGHT
    exponent: "_Term | None" = None

    def times(self, factor: Interval) -> "_Term":
        return replace(self, factor=self.factor * factor)


@dataclass(frozen=True, eq=False)
class _Value:
    """The constant is 0 unless the rest dies away."""

    constant: Fraction
    rest: _Term = _Term(ZERO)


class _Asymptotic:
    def __init__(self, start: Interval) -> None:
        self._start = start
        self._u = Interval(start.low, np.float64(np.inf))
        self._log_u_by_u = SHARE * (ONE + start.log()) / start  # since (1 + log u) / u falls

    def integrate(self, value: _Value, p_of_dy: Fraction) -> Stretch:
        """|dy| is t^p du. A growth within exp(-rate u) has the integral exp(-rate start) / rate."""
        term = self._flat(value)
        log_growth = self._log_growth(replace(term, p=term.p + p_of_dy))
        rate = -self._range(replace(log_growth, q=log_growth.q - 1))
        log_integral = -(rate * self._start) - rate.log()
        return Stretch(term.factor, log_integral if rate.low > 0 else Interval(log_integral.low, np.inf))

    def enclosure(self, value: _Value) -> Interval:
        return Interval.of(value.constant) + self._range(value.rest)

    # Terms

    def _log_growth(self, term: _Term) -> _Term:
        powers = _Term(Interval.of(term.p) + Interval.of(term.q) * self._log_u_by_u, q=_UNIT)
        return self._sum(term.exponent, powers) if term.exponent else powers

    def _growth(self, term: _Term) -> Interval:
        if term.exponent:
            return self._range(self._log_growth(term)).exp()
        if term.p:
            return (self._log_growth(term).factor * self._u).exp()
        return self._u.power(term.q) if term.q else ONE

    def _range(self, term: _Term) -> Interval:
        return term.factor * self._growth(term)

    def _product(self, a: _Term, b: _Term) -> _Term:
        exponent = (
            self._sum(a.exponent, b.exponent) if a.exponent and b.exponent else a.exponent or b.exponent
        )
        return _Term(a.factor * b.factor, a.p + b.p, a.q + b.q, exponent)

    def _sum(self, a: _Term, b: _Term) -> _Term:
        if a.factor.is_zero or b.factor.is_zero:
            return b if a.factor.is_zero else a
        ratio = self._product(replace(b, factor=ONE), _raised(replace(a, factor=ONE), -_UNIT))
        spread = self._growth(ratio)
        if spread.high < np.inf:
            return replace(a, factor=a.factor + b.factor * spread)
        if spread.low > 0:
            return replace(b, factor=b.factor + a.factor / spread)
        # Either may lead, so the greater growth is somewhere between theirs.
        factor = (a.factor + b.factor * SHARE).hull(b.factor + a.factor * SHARE)
        return self._product(
            replace(a, factor=factor), _Term(ONE, exponent=self._log_growth(ratio).times(SHARE))
        )

    # Values

    def _flat(self, value: _Value) -> _Term:
        return self._sum(_Term(Interval.of(value.constant)), value.rest)

    def _value(self, constant: Fraction, rest: _Term) -> _Value:
        value = _Value(constant, rest)
        return value if not constant or self._is_settling(value) else _Value(_NOUGHT, self._flat(value))

    def _is_settling(self, value: _Value) -> bool:
        if value.rest.factor.is_zero:
            return True
        growth = self._growth(value.rest)
        return bool(growth.low == 0 and growth.high < np.inf)

    def truth(self, condition: _Value) -> bool | None:
        return bool(condition.constant) if condition.rest.factor.is_zero else None

    def apply(self, name: Operator, span: Span, operands: Sequence[_Value]) -> _Value:
        if all(operand.rest.factor.is_zero for operand in operands):
            return _Value(arithmetic.apply(name, span, *(operand.constant for operand in operands)))
        if isinstance(name, LookupTable):
            return self._look_up(name, operands)
        a, b = operands[0], operands[-1]
        if name in COMPARISONS:
            truth = self._flat(self._add(a, _negate(b))).factor.compared(COMPARISONS[name])
            return _Value(Fraction(int(truth.low))) if truth.low == truth.high else _UNDECIDED
        operators: dict[str, Callable[[], _Value]] = {
            "+": lambda: self._add(a, b),
            "-": lambda: self._add(a, _negate(b)),
            "*": lambda: self._multiply(a, b),
            "/": lambda: self._multiply(a, self._power(b, _Value(-_UNIT), span)),
            "^": lambda: self._power(a, b, span),
            "negate": lambda: _negate(a),
            "exp": lambda: self._exp(a, span),
            "log": lambda: self._log(a, span),
            "sqrt": lambda: self._power(a, _Value(_UNIT / 2), span),
            "sin": lambda: self._sin(a, span),
            "cos": lambda: self._cos(a, span),
            "abs": lambda: self._maximum(a, _negate(a)),
            "floor": lambda: self._floor(a),
            "mod": lambda: self._mod(a, b, span),
            "max": lambda: self._maximum(a, b),
            "min": lambda: _negate(self._maximum(_negate(a), _negate(b))),
            "if": lambda: self._either(operands[1], b),
        }
        return operators[name]() if name in operators else _UNDECIDED  # `and`, `or`, `not`

    def _look_up(self, table: LookupTable, arguments: Sequence[_Value]) -> _Value:
        boxes = list(map(self.enclosure, arguments))
        for place, each in enumerate(arguments):
            if each.rest.factor.is_zero:
                boxes[place] = Interval.point(float(each.constant))
        least, most, is_partial = table.extent([box.low for box in boxes], [box.high for box in boxes])
        if is_partial:
            raise _Unknown
        if least == most:
            return _Value(arithmetic.meant_by(float(least)))
        return _Value(_NOUGHT, _Term(Interval.around(least, most)))

    def _add(self, a: _Value, b: _Value) -> _Value:
        return self._value(a.constant + b.constant, self._sum(a.rest, b.rest))

    def _multiply(self, a: _Value, b: _Value) -> _Value:
        rest = self._sum(self._product(a.rest, self._flat(b)), b.rest.times(Interval.of(a.constant)))
        return self._value(a.constant * b.constant, rest)

    def _by_mean_value(
        self, a: _Value, at_constant: Fraction, slope: Callable[[Interval], Interval]
    ) -> _Value:
        constant = Interval.of(a.constant)
        return _Value(at_constant, a.rest.times(slope(constant.hull(constant + self._range(a.rest)))))

    def _power(self, a: _Value, b: _Value, span: Span) -> _Value:
        if not b.rest.factor.is_zero:
            return self._exp(self._multiply(b, self._log(a, span)), span)
        power = b.constant
        term = self._flat(a)
        if (power.denominator > 1 and term.factor.low < 0) or (power <= 0 and term.factor.is_zero):
            raise _Unknown
        if not a.constant or term.factor.holds_zero:
            return _Value(_NOUGHT, _raised(term, power))
        at_constant = arithmetic.apply("^", span, a.constant, power)
        return self._by_mean_value(a, at_constant, lambda x: Interval.of(power) * x.power(power - 1))

    def _exp(self, a: _Value, span: Span) -> _Value:
        if self._is_settling(a):
            return self._by_mean_value(a, arithmetic.apply("exp", span, a.constant), Interval.exp)
        values = self._range(a.rest)
        return _Value(
            _NOUGHT, _Term(values.exp()) if abs(values).high < np.inf else _Term(ONE, exponent=a.rest)
        )

    def _log(self, a: _Value, span: Span) -> _Value:
        term = self._flat(a)
        if term.factor.low <= 0:
            raise _Unknown
        if a.constant:
            return self._by_mean_value(a, arithmetic.apply("log", span, a.constant), Interval.reciprocal)
        return _Value(_NOUGHT, self._sum(_Term(term.factor.log()), self._log_growth(term)))

    def _sin(self, a: _Value, span: Span) -> _Value:
        if self._is_settling(a):
            return self._by_mean_value(a, arithmetic.apply("sin", span, a.constant), Interval.cos)
        return _Value(_NOUGHT, _Term(self._range(a.rest).sin()))

    def _cos(self, a: _Value, span: Span) -> _Value:
        if a.constant or not self._is_settling(a):
            return self._sin(self._add(a, _Value(arithmetic.PI / 2)), span)
        # As 1 - 2 sin(a / 2)^2, which keeps the order of the zero of `1 - cos(y)`.
        half = self._sin(self._multiply(a, _Value(_UNIT / 2)), span)
        return _Value(_UNIT, _raised(half.rest, Fraction(2)).times(Interval.of(-2)))

    def _floor(self, a: _Value) -> _Value:
        whole = math.floor(a.constant)
        above = (Interval.of(a.constant - whole) + self._range(a.rest)).floor()
        if a.constant == whole and a.rest.factor.high < 0 and above.low == -1:
            return _Value(Fraction(whole - 1))
        if above.low == above.high:
            return _Value(Fraction(whole + int(above.low)))
        return self._add(a, _negate(_UNDECIDED))

    def _mod(self, a: _Value, b: _Value, span: Span) -> _Value:
        quotient = self._floor(self.apply("/", span, [a, b]))
        if quotient.rest.factor.is_zero:
            return self._add(a, _negate(self._multiply(b, quotient)))
        return self._multiply(b, _UNDECIDED)

    def _maximum(self, a: _Value, b: _Value) -> _Value:
        gap = self._flat(self._add(a, _negate(b))).factor
        if gap.low >= 0 or gap.high <= 0:
            return a if gap.low >= 0 else b
        either = self._either(a, b).rest
        is_signed = max(self._flat(a).factor.low, self._flat(b).factor.low) >= 0
        return _Value(_NOUGHT, replace(either, factor=either.factor.maximum(ZERO)) if is_signed else either)

    def _either(self, a: _Value, b: _Value) -> _Value:
        return _Value(_NOUGHT, self._sum(self._flat(a).times(SHARE), self._flat(b).times(SHARE)))


_UNDECIDED = _Value(_NOUGHT, _Term(SHARE))


def _negate(a: _Value) -> _Value:
    return _Value(-a.constant, replace(a.rest, factor=-a.rest.factor))


def _raised(term: _Term, power: Fraction) -> _Term:
    exponent = term.exponent and term.exponent.times(Interval.of(power))
    return _Term(term.factor.power(power) if power else ONE, term.p * power, term.q * power, exponent)
