"""The operators of the language on Taylor models. A result holds wherever the operation has a value.

A plain interval goes along with each model. It knows signs that a wide box's polynomial does not, such
as that of `1 + exp(x)`. Callers of all but `apply` silence numpy's warnings.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import COMPARISONS
from icthmc_dsl.model.formulas.intervals.interval import ANY, SHARE, ZERO, Interval
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.model.formulas.polynomials.basis import Basis
from icthmc_dsl.model.formulas.polynomials.functions import ELEMENTARY, RECIPROCAL, Function, power
from icthmc_dsl.model.formulas.polynomials.models import Polynomials
from icthmc_dsl.model.formulas.polynomials.special import SPECIAL
from icthmc_dsl.records import dataclass

_FUNCTIONS = ELEMENTARY | SPECIAL
_MOST_MULTIPLIED = 2**20  # a higher whole power would take over 40 products, so it goes through logarithms


@dataclass(frozen=True, eq=False)
class Enclosure:
    polynomials: Polynomials
    interval: Interval

    @classmethod
    def between(cls, basis: Basis, values: Interval) -> "Enclosure":
        return cls(Polynomials.between(basis, values.low, values.high), values)

    @classmethod
    def number(cls, basis: Basis, count: int, number: Fraction) -> "Enclosure":
        ends = Interval.of(number)
        return cls.between(basis, Interval(np.full(count, ends.low), np.full(count, ends.high)))

    @cached_property
    def values(self) -> Interval:
        """All that is known of the range."""
        return self.interval.meet(Interval(*self.polynomials.range()))

    def flat(self, values: Interval) -> "Enclosure":
        """Others, of which only these ranges are known."""
        return self.between(self.polynomials.basis, values)

    def constant(self, number: int) -> "Enclosure":
        return self.number(self.polynomials.basis, len(self.polynomials), Fraction(number))

    def within(self, values: Interval) -> "Enclosure":
        return Enclosure(self.polynomials.within(values), values)

    def where(self, condition: Bools, other: "Enclosure") -> "Enclosure":
        return Enclosure(
            self.polynomials.where(condition, other.polynomials),
            Interval.where(condition, self.interval, other.interval),
        )

    def unless(self, condition: Bools, other: Callable[[], "Enclosure"]) -> "Enclosure":
        return other().where(condition, self) if condition.any() else self

    def composed(self, function: Function) -> "Enclosure":
        return Enclosure(*self.polynomials.composed(function, self.values))

    def __neg__(self) -> "Enclosure":
        return Enclosure(-self.polynomials, -self.interval)

    def __add__(self, other: "Enclosure") -> "Enclosure":
        return Enclosure(self.polynomials + other.polynomials, self.interval + other.interval)

    def __sub__(self, other: "Enclosure") -> "Enclosure":
        return self + -other

    def __mul__(self, other: "Enclosure") -> "Enclosure":
        values = abs(self.interval) * abs(self.interval) if other is self else self.interval * other.interval
        return Enclosure((self.polynomials * other.polynomials).within(values), values)

    def __truediv__(self, other: "Enclosure") -> "Enclosure":
        return self * other.composed(RECIPROCAL)


@np.errstate(all="ignore")
def apply(operator: Operator, *operands: Polynomials | Floats | float) -> Polynomials:
    """At least one operand is a model. A float is exact."""
    model = next(each for each in operands if isinstance(each, Polynomials))
    models = [
        each
        if isinstance(each, Polynomials)
        else Polynomials.constant(model.basis, np.full(len(model), each))
        for each in operands
    ]
    return operate(operator, [Enclosure(each, Interval(*each.range())) for each in models]).polynomials


def operate(name: Operator, operands: Sequence[Enclosure | Fraction]) -> Enclosure:
    """At least one operand is an enclosure."""
    model = next(each.polynomials for each in operands if isinstance(each, Enclosure))
    enclosures = [
        each if isinstance(each, Enclosure) else Enclosure.number(model.basis, len(model), each)
        for each in operands
    ]
    a, b = enclosures[0], enclosures[-1]
    if isinstance(name, LookupTable):
        return _look_up(name, enclosures)
    if name in _FUNCTIONS:
        return a.composed(_FUNCTIONS[name])
    if name in COMPARISONS:
        return a.flat((a - b).values.compared(COMPARISONS[name]))
    if name == "^" and isinstance(exponent := operands[1], Fraction) and exponent.denominator > 1:
        return a.composed(power(exponent))
    operators: dict[str, Callable[[], Enclosure]] = {
        "+": lambda: a + b,
        "-": lambda: a - b,
        "*": lambda: a * b,
        "/": lambda: a / b,
        "^": lambda: _power(a, b),
        "negate": lambda: -a,
        "abs": lambda: _maximum(a, -a).within(abs(a.values)),
        "floor": lambda: _floor(a),
        "mod": lambda: _mod(a, b),
        "max": lambda: _maximum(a, b),
        "min": lambda: -_maximum(-a, -b),
        "if": lambda: _choose(a, enclosures[1], b),
        "and": lambda: a.flat(-(-a.values).maximum(-b.values)),
        "or": lambda: a.flat(a.values.maximum(b.values)),
        "not": lambda: a.flat(a.values.compared(np.equal)),
    }
    return operators[name]()


def as_written(low: Floats, high: Floats) -> Interval:
    """Floats that stand for decimals, or NaN for no value."""
    is_whole = (low % 1 == 0) & (high % 1 == 0) & (np.maximum(-low, high) < 2.0**53)
    values = Interval.where(is_whole, Interval(low, high), Interval.around(low, high))
    return Interval.where(np.isnan(low), ANY, values)


def _look_up(table: LookupTable, arguments: Sequence[Enclosure]) -> Enclosure:
    least, most, _ = table.extent([x.values.low for x in arguments], [x.values.high for x in arguments])
    return arguments[0].flat(as_written(least, most))


def _power(base: Enclosure, exponent: Enclosure) -> Enclosure:
    low, high = exponent.values.low, exponent.values.high
    is_whole = (low == high) & (low % 1 == 0) & (np.abs(low) <= _MOST_MULTIPLIED)
    return _whole_power(base, np.where(is_whole, low, 0)).unless(
        ~is_whole, lambda: _real_power(base, exponent)
    )


def _whole_power(base: Enclosure, exponent: Floats) -> Enclosure:
    """By repeated squaring."""
    square = base.unless(exponent < 0, lambda: base.composed(RECIPROCAL))
    left = np.abs(exponent).astype(np.int64)
    result = base.constant(1)
    has_begun = np.zeros(len(left), dtype=bool)
    while left.any():
        if (is_odd := left % 2 == 1).any():
            factors = (result * square).where(has_begun, square) if has_begun.any() else square
            result = factors.where(is_odd, result)
            has_begun |= is_odd
        left //= 2
        if left.any():
            square = square * square
    return result


def _real_power(base: Enclosure, exponent: Enclosure) -> Enclosure:
    x, y = base.values, exponent.values
    result = (exponent * base.composed(ELEMENTARY["log"])).composed(ELEMENTARY["exp"])
    result = result.unless(x.is_zero & (y.low > 0), lambda: base.constant(0))

    def with_negative_bases() -> Enclosure:
        size = (y * (-x).log()).exp()
        signed = size.hull(-size)
        return base.flat(Interval.where(x.high < 0, signed, signed.hull(result.interval)))

    # A negative base has a power only if the exponent is whole.
    return result.unless((x.low < 0) & (np.floor(y.high) >= y.low), with_negative_bases)


def _floor(a: Enclosure) -> Enclosure:
    return (a - a.flat(_shares(a))).within(a.values.floor())


def _mod(a: Enclosure, b: Enclosure) -> Enclosure:
    quotient = (a / b).values.floor()
    anywhere = b.values * SHARE
    rest = a - b * a.flat(quotient)
    return rest.where(quotient.low == quotient.high, a.flat(anywhere))


def _shares(like: Enclosure) -> Interval:
    return Interval(np.zeros(len(like.polynomials)), np.ones(len(like.polynomials)))


def _maximum(a: Enclosure, b: Enclosure) -> Enclosure:
    difference = a - b
    gap = difference.values
    is_left = (gap.low >= 0) | (a.values.low >= b.values.high)
    is_right = (gap.high <= 0) | (a.values.high <= b.values.low)

    def over_kink() -> Enclosure:
        """max(gap, 0) lies between its chord and the parallel through 0."""
        slope = Interval.point(np.nan_to_num(gap.high / (gap.high - gap.low)).clip(0, 1))
        above = (-(slope * gap)).maximum((Interval.of(1) - slope) * gap).maximum(ZERO)
        return (b + difference * a.flat(slope) + a.flat(above)).within(a.values.maximum(b.values))

    return a.where(is_left, b).unless(~is_left & ~is_right, over_kink)


def _choose(condition: Enclosure, a: Enclosure, b: Enclosure) -> Enclosure:
    truth = condition.values
    return b.where(truth.is_zero, a).unless(
        truth.holds_zero & ~truth.is_zero,
        lambda: (b + (a - b) * a.flat(_shares(a))).within(a.values.hull(b.values)),
    )
