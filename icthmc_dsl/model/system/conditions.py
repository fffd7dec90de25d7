"""Formulas in a system's variables: members of families, substitution, and the states where one holds."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import numbers, systems
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.states import indexed_name
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    Variable,
    operate,
    operation,
    simplify,
    with_variables,
)
from icthmc_dsl.model.formulas.loops import Expansion, Frame, check_count
from icthmc_dsl.model.system.valuations import Valuations
from icthmc_dsl.records import dataclass


@dataclass(frozen=True)
class Element(Variable):
    """`pump[i + 1]`, until its indices are known and a guard such as `i < N and ...` has had its say."""

    indices: tuple[Expression, ...]
    members: tuple[str, ...]
    span: Span


class Subscripted(Element):
    """`beta[i]`, of a family of parameters. Its indices may wait for the values of a loop."""


def substituted(expression: Expression, values: Mapping[str, Fraction]) -> Expression:
    """With nothing worked out."""

    def change(variable: Variable) -> Expression:
        if isinstance(variable, Element):
            return replace(variable, indices=tuple(substituted(each, values) for each in variable.indices))
        return values.get(variable.name, variable)

    return with_variables(expression, change)


def resolved(expression: Expression) -> Expression:
    """With each `Element` as the variable that it names. Raises ModelError."""
    return with_variables(expression, _named)


def _named(variable: Variable) -> Variable:
    if isinstance(variable, Subscripted):
        return replace(variable, indices=tuple(resolved(simplify(each)) for each in variable.indices))
    if not isinstance(variable, Element):
        return variable
    indices = []
    for index in map(simplify, variable.indices):
        if not isinstance(index, Fraction):
            raise ModelError(systems.open_index(variable.span, variable.name))
        if index.denominator != 1:
            raise ModelError(numbers.not_an_index(variable.span, float(index)))
        indices.append(int(index))
    name, members = indexed_name(variable.name, indices), variable.members
    if name not in members:
        raise ModelError(systems.no_such_variable(variable.span, name, members[0], members[-1]))
    return Variable(name)


def may_be_nonzero(expression: Expression, known: Collection[str], span: Span) -> Expression:
    """A formula in the `known` variables, which is 0 only where this one is 0 whatever the others are."""
    if _is_in(expression, known):
        return expression
    if not isinstance(expression, Operation):
        return Fraction(1)

    def test(operand: Expression) -> Expression:
        return operate(["!="], [may_be_nonzero(operand, known, span), Fraction(0)], span)

    operators, (first, *others) = expression.operators, expression.operands
    if operators == ("if",) and _is_in(first, known):
        return operation(["if"], [first, *map(test, others)], span)
    if operators == ("if",):
        return operation(["or"], list(map(test, others)), span)
    result = test(first)
    for name, operand in zip(operators, others or [first], strict=False):
        if name in ("+", "-", "*", "min", "max"):
            result = operation(["and" if name == "*" else "or"], [result, test(operand)], span)
        elif name not in ("/", "negate", "abs", "sqrt"):
            return Fraction(1)
    return result


def _is_in(expression: Expression, known: Collection[str]) -> bool:
    if isinstance(expression, Operation):
        return all(_is_in(operand, known) for operand in expression.operands)
    return isinstance(expression, Fraction) or expression.name in known


@dataclass(frozen=True, eq=False)
class Satisfying:
    """The states of `where condition`, for each iteration of the loops around it."""

    condition: Expression  # as written
    looped: tuple[str, ...]  # the loop variables in it
    states: Valuations
    span: Span

    def expand(self, frame: Frame) -> Expansion:
        found: dict[tuple[float, ...], Ints] = {}
        parts = []
        count = 0
        for iteration in range(frame.size):
            key = tuple(float(frame.values[name][iteration]) for name in self.looped)
            if key not in found:
                condition = substituted(
                    self.condition, dict(zip(self.looped, map(meant_by, key), strict=True))
                )
                found[key] = np.flatnonzero(self.states.evaluate(resolved(simplify(condition))))
            parts.append(found[key])
            count += len(found[key])
            check_count(count, self.span)
        parents = np.arange(frame.size).repeat([len(part) for part in parts]) if parts else np.arange(0)
        return Expansion(parents, np.concatenate([np.arange(0), *parts]))
