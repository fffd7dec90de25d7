"""Builds formulas, and leaves out the choices that signs settle."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    Variable,
    operate,
    operation,
    spelling,
    variables_of,
)
from icthmc_dsl.model.formulas.intervals import Interval, enclose
from icthmc_dsl.records import dataclass

ZERO, ONE = Fraction(0), Fraction(1)
_ANY = Interval(np.array([-np.inf]), np.array([np.inf]))


class Ends(NamedTuple):
    low: Expression
    high: Expression


@dataclass(frozen=True)
class Builder:
    span: Span
    limits: Mapping[str, Interval]  # of the variables that have any

    def __call__(self, name: Operator, *operands: Expression) -> Expression:
        """What has no value stays as written, since its branch may never be taken."""
        if name == "if" and isinstance(operands[0], Fraction):
            return operands[1] if operands[0] else operands[2]
        if name in ("+", "*"):
            neutral = ZERO if name == "+" else ONE
            operands = tuple(each for each in operands if each != neutral) or (neutral,)
        is_between = name in ("+", "*", "min", "max", "and", "or")
        operators = [name] * (len(operands) - 1 if is_between else 1)
        try:
            return operate(operators, operands, self.span)
        except ModelError:
            return operation(operators, operands, self.span)

    def enclosure(self, expression: Expression) -> Interval:
        values = {name: self.limits.get(name, _ANY) for name in variables_of(expression)}
        return enclose(expression, "", _ANY, values, 0).coefficients[0]

    def is_never_negative(self, expression: Expression) -> bool:
        return bool(self.enclosure(expression).low[0] >= 0)

    def by_sign(self, test: Expression, otherwise: Expression, if_negative: Expression) -> Expression:
        """Where the test is 0, either must do."""
        values = self.enclosure(test)
        if values.low[0] >= 0 or otherwise is if_negative:
            return otherwise
        if values.high[0] <= 0:
            return if_negative
        return self("if", self(">=", test, ZERO), otherwise, if_negative)

    def oriented(self, slope: Expression, at_low: Ends, at_high: Ends) -> Ends:
        """The range of what is monotone in a parameter, from those at its ends."""
        return Ends(
            self.by_sign(slope, at_low.low, at_high.low), self.by_sign(slope, at_high.high, at_low.high)
        )

    def either(self, condition: Expression, if_true: Ends, if_false: Ends) -> Ends:
        return Ends(*(self("if", condition, *pair) for pair in zip(if_true, if_false, strict=True)))

    def replaced(self, expression: Expression, values: Mapping[Hashable, Expression]) -> Expression:
        """The keys are spellings."""
        if (found := values.get(spelling(expression))) is not None:
            return found
        if not isinstance(expression, Operation):
            return expression
        operands = tuple(self.replaced(each, values) for each in expression.operands)
        return replace(self, span=expression.span)(expression.operators[0], *operands)


def point(value: Expression) -> Ends:
    return Ends(value, value)


def with_one_operator(expression: Expression) -> Expression:
    """Sums and products are flattened, and any other run of operators is nested."""
    if not isinstance(expression, Operation):
        return expression
    span, operators = expression.span, expression.operators
    first, *others = map(with_one_operator, expression.operands)
    if len(operators) != len(others) or not isinstance(operators[0], str):
        return replace(expression, operands=(first, *others))
    for name, other in zip(operators, others, strict=True):
        if name == "-":
            name, other = "+", Builder(span, {})("negate", other)
        elif name == "/":
            name, other = "*", Builder(span, {})("/", ONE, other)
        operands = [part for each in (first, other) for part in _terms(each, name)]
        first = Operation((name,) * (len(operands) - 1), tuple(operands), span)
    return first


def _terms(expression: Expression, name: Operator) -> tuple[Expression, ...]:
    is_alike = name in ("+", "*") and isinstance(expression, Operation) and expression.operators[0] == name
    return expression.operands if is_alike and isinstance(expression, Operation) else (expression,)


def fresh(taken: Mapping[str, object]) -> Variable:
    """No name of the language has a quote."""
    return Variable(f'"part {len(taken)}"')
