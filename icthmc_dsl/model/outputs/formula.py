"""Expressions written with Python's operators, in which the families state their likelihoods.

A family whose parameters are `Formula`s answers `log_formula`, and nothing else.
"""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    Variable,
    operation,
    simplify,
    spelling,
    with_variables,
)
from icthmc_dsl.model.outputs.readings import Reading
from icthmc_dsl.records import dataclass

_SPAN = Span("<likelihood>")
_HIGHEST_POWER = 64  # a higher one may overflow, so it stays in logarithms


def _binary(name: str, is_reflected: bool = False) -> Callable[["Formula", Any], "Formula"]:
    return lambda own, other: call(name, other, own) if is_reflected else call(name, own, other)


@dataclass(frozen=True, eq=False)
class Formula:
    expression: Expression

    __array_ufunc__ = None  # so that numpy's numbers leave the arithmetic to us
    __add__, __radd__ = _binary("+"), _binary("+", True)
    __sub__, __rsub__ = _binary("-"), _binary("-", True)
    __mul__, __rmul__ = _binary("*"), _binary("*", True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", True)
    __pow__ = _binary("^")

    def __neg__(self) -> "Formula":
        return call("negate", self)

    @classmethod
    def of(cls, value: Any) -> "Formula":
        if isinstance(value, Formula):
            return value
        return cls(value if isinstance(value, Fraction) else meant_by(float(value)))

    @classmethod
    def named(cls, name: str) -> "Formula":
        return cls(Variable(name))

    def operands(self, operator: str) -> list["Formula"]:
        """None, unless that is its last operation."""
        own = self.expression
        if isinstance(own, Operation) and own.operators == (operator,):
            return list(map(Formula, own.operands))
        return []


class Point(NamedTuple):
    """A number that was read. Where it has a mass, densities count as 0, and otherwise masses do."""

    value: Formula
    is_mass: bool = False


class Stretch(NamedTuple):
    """A range of a reading that has a density. None is an infinite end."""

    low: Formula | None
    high: Formula | None


# Values that are spelt out count by their masses. A vector has a `Point`, `Stretch` or None for each part.
Read = Point | Stretch | Reading | tuple[Any, ...]


class NoFormula(Exception):
    """The likelihood has no closed form in our operators."""


def call(operator: str, *operands: Any) -> Formula:
    return Formula(Operation((operator,), tuple(Formula.of(each).expression for each in operands), _SPAN))


def substituted(expression: Expression, values: Mapping[str, Formula]) -> Formula:
    return Formula(with_variables(expression, lambda variable: values[variable.name].expression))


def log(value: Any) -> Formula:
    return call("log", value)


def lgamma(value: Any) -> Formula:
    return call("lgamma", value)


def exp(value: Formula) -> Formula:
    """It undoes a logarithm, so that a chance of 0 keeps a value."""
    if inner := value.operands("log"):
        return inner[0]
    if _is_power(value):
        exponent, logarithm = value.operands("if")[2].operands("*")
        return exp(logarithm) ** Formula(simplify(exponent.expression))
    if (inner := value.operands("+")) and _has_power(value):
        return exp(inner[0]) * exp(inner[1])
    if inner := value.operands("if"):
        return call("if", inner[0], *map(exp, inner[1:]))
    return call("exp", value)


def _is_power(value: Formula) -> bool:
    """Whether it is a `log_power` whose exponent is a small constant."""
    branches = value.operands("if")
    if not (branches and branches[1].expression == 0 and (factors := branches[2].operands("*"))):
        return False
    exponent = simplify(factors[0].expression)
    return isinstance(exponent, Fraction) and 0 <= exponent <= _HIGHEST_POWER


def _has_power(value: Formula) -> bool:
    return _is_power(value) or any(map(_has_power, value.operands("+")))


def log_power(base: Any, exponent: Any) -> Formula:
    """With 0 ^ 0 = 1."""
    return call("if", call("=", exponent, 0), 0, exponent * log(base))


def between(low: Formula, high: Formula, share: Formula) -> Formula:
    return low if spelling(low.expression) == spelling(high.expression) else low + share * (high - low)


def only_if(condition: Formula, log_value: Formula) -> Formula:
    return call("if", condition, log_value, IMPOSSIBLE)


def total(terms: list[Any]) -> Formula:
    return _chained("+", terms or [0])


def product(factors: list[Any]) -> Formula:
    return _chained("*", factors)


def _chained(operator: str, operands: list[Any]) -> Formula:
    """One operation, however many the operands, so that no recursion runs deep."""
    parts = [Formula.of(each).expression for each in operands]
    return Formula(operation([operator] * (len(parts) - 1), parts, _SPAN))


def rescaled(probabilities: list[Any]) -> list[Any]:
    return [each / total(probabilities) for each in probabilities]


IMPOSSIBLE = log(0)
LOG_TWO_PI = math.log(2 * math.pi)
