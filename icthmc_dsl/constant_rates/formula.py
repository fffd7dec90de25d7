"""Some rows of a formula of queries, as Taylor models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import assert_never

import numpy as np

from icthmc_dsl.model.arrays import Ints, ranges
from icthmc_dsl.model.formulas.expression import Variable, fold
from icthmc_dsl.model.formulas.polynomials import Polynomials, apply
from icthmc_dsl.model.queries.combination import Arithmetic, Node, Part, Sum


@dataclass(frozen=True, eq=False)
class Leaf:
    """Some cases of one part."""

    place: int
    case: Ints
    owner: Ints  # which of the selected rows needs each


def select(node: Node, rows: Ints) -> tuple[Node, list[Leaf]]:
    """A formula for just these rows, which may repeat. Its parts are the leaves."""
    leaves: list[Leaf] = []

    def selected(node: Node, rows: Ints, owner: Ints) -> Node:
        match node:
            case Part():
                leaves.append(Leaf(node.place, rows, owner))
                return Part(len(leaves) - 1)
            case Arithmetic():
                every = np.arange(len(rows))
                operands = {
                    name: (selected(each, own[rows], owner), every)
                    for name, (each, own) in node.operands.items()
                }
                known = {name: values[rows] for name, values in node.known.items()}
                return replace(node, operands=operands, known=known, size=len(rows))
            case Sum():
                counts = np.bincount(node.group, minlength=node.size)
                terms = np.argsort(node.group, kind="stable")[
                    ranges((counts.cumsum() - counts)[rows], counts[rows])
                ]
                group = np.arange(len(rows)).repeat(counts[rows])
                operand = selected(node.operand, terms, owner[group])
                return replace(node, operand=operand, group=group, weight=node.weight[terms], size=len(rows))
            case _:
                assert_never(node)

    return selected(node, rows, np.arange(len(rows))), leaves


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
                return Polynomials.constant(basis, 1.0 * number, np.abs(number) * 2.0**-52)

            return fold(node.expression, leaf, lambda name, _, operands: apply(name, *operands))
        case Sum():
            weights = Polynomials.constant(parts[0].basis, node.weight, np.abs(node.weight) * 2.0**-52)
            return (combined(node.operand, parts) * weights).sums(node.group, node.size)
        case _:
            assert_never(node)
