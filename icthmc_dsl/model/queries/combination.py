"""A formula of queries, after unrolling: how the values of its parts' cases make its rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import assert_never

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, ranges
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Part:
    """A value for each case of the query's part at this place."""

    place: int


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """`size` values of an expression. Value r takes, of each operand, the value that its array has at r."""

    expression: Expression
    operands: Mapping[str, tuple["Node", Ints]]
    known: Mapping[str, Floats]  # the expression's other variables
    size: int


@dataclass(frozen=True, eq=False)
class Sum:
    """Value g, of `size`, adds up weight times operand over the operand's values whose group is g."""

    operand: "Node"
    group: Ints
    weight: Floats
    size: int


Node = Part | Arithmetic | Sum


def gathered(node: Node, parts: Sequence[Ints], join: np.ufunc, neutral: int) -> Ints:
    """For each value, the join of a whole number from each case that it uses."""
    if isinstance(node, Part):
        return parts[node.place]
    found = np.full(node.size, neutral)
    if isinstance(node, Sum):
        join.at(found, node.group, gathered(node.operand, parts, join, neutral))
        return found
    for operand, rows in node.operands.values():
        found = join(found, gathered(operand, parts, join, neutral)[rows])
    return found


def used_cases(node: Node, values: Ints) -> Iterator[tuple[int, Ints]]:
    """The place of each part, and its cases that these values use."""
    if isinstance(node, Part):
        yield node.place, values
    elif isinstance(node, Sum):
        yield from used_cases(node.operand, np.flatnonzero(np.isin(node.group, values)))
    else:
        for operand, rows in node.operands.values():
            yield from used_cases(operand, np.unique(rows[values]))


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
