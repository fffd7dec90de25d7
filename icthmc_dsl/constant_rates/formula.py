"""Some rows of a formula of queries, as Taylor models."""

from collections.abc import Sequence
from fractions import Fraction
from typing import assert_never

import numpy as np

from icthmc_dsl.model.arrays import EPSILON
from icthmc_dsl.model.formulas.expression import Variable, fold
from icthmc_dsl.model.formulas.polynomials import Polynomials, apply
from icthmc_dsl.model.queries.combination import Arithmetic, Node, Part, Sum


def degree(node: Node) -> float:
    """Of the formula as a polynomial in its parts: inf if it is none."""
    if not isinstance(node, Arithmetic):
        return 1 if isinstance(node, Part) else degree(node.operand)

    def leaf(item: Fraction | Variable) -> float:
        return (
            degree(node.operands[item.name][0])
            if isinstance(item, Variable) and item.name in node.operands
            else 0
        )

    def operate(name: object, _span: object, operands: Sequence[float]) -> float:
        if name == "*" or (name == "/" and not operands[1]):
            return sum(operands)
        return max(operands) if name in ("+", "-", "negate") or not any(operands) else np.inf

    return fold(node.expression, leaf, operate)


def combined(node: Node, parts: Sequence[Polynomials]) -> Polynomials:
    """For a formula that `select` gave."""
    match node:
        case Part():
            return parts[node.place]
        case Arithmetic():
            values = {name: combined(each, parts) for name, (each, _) in node.operands.items()}
            basis = parts[0].basis

            def leaf(item: Fraction | Variable) -> Polynomials:
                if isinstance(item, Variable) and item.name in values:
                    return values[item.name]
                number = (
                    node.known[item.name] if isinstance(item, Variable) else np.full(node.size, float(item))
                )
                return Polynomials.constant(basis, 1.0 * number, np.abs(number) * EPSILON)

            return fold(node.expression, leaf, lambda name, _, operands: apply(name, *operands))
        case Sum():
            weights = Polynomials.constant(parts[0].basis, node.weight, np.abs(node.weight) * EPSILON)
            return (combined(node.operand, parts) * weights).sums(node.group, node.size)
        case _:
            assert_never(node)
