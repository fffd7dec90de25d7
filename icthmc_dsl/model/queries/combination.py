"""A formula of queries, after unrolling: how the values of its parts' cases make its rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.expression import Expression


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
