"""Builds formulas of the coordinates out of smaller ones, and tables out of those."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Ints, distinct_rows
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import Expression, Variable, operation, with_variables
from icthmc_dsl.model.parameters.numbers import KNOWN, Affine, Formulas, Numbers

_INPUT = "x"


class Piece(NamedTuple):
    """Entry `k` of the formulas belongs in a table at `line[k]`, `column[k]`."""

    line: Ints
    column: Ints
    formulas: Formulas


def of_input(affine: Affine) -> Formulas:
    return Formulas(Variable(_INPUT), {}, {_INPUT: affine}, len(affine.constant))


def of_number(value: int, size: int) -> Formulas:
    return Formulas(Fraction(value), {}, {}, size)


def taken(formulas: Formulas, entries: Ints) -> Formulas:
    return replace(
        formulas,
        known={name: values[entries] for name, values in formulas.known.items()},
        inputs={name: each.take(entries) for name, each in formulas.inputs.items()},
        size=len(entries),
        radius=None if formulas.radius is None else formulas.radius[entries],
    )


def chained(operator: Operator, operands: Sequence[Formulas], span: Span) -> Formulas:
    """With the operator between them, entry by entry. Those that grow must have the same radius."""
    prefixed = [(f"{place}.", each) for place, each in enumerate(operands)]
    expressions = [_renamed(each.expression, prefix) for prefix, each in prefixed]
    return Formulas(
        operation([operator] * (len(operands) - 1), expressions, span),
        {prefix + name: values for prefix, each in prefixed for name, values in each.known.items()},
        {prefix + name: form for prefix, each in prefixed for name, form in each.inputs.items()},
        operands[0].size,
        frozenset(prefix + name for prefix, each in prefixed for name in each.growing),
        next((each.radius for each in operands if each.radius is not None), None),
    )


def between(low: Formulas, high: Formulas, share: Affine, span: Span) -> Formulas:
    rest = Affine(1 - share.constant, share.coordinate, -share.factor)
    terms = [chained("*", [of_input(weight), end], span) for weight, end in ((rest, low), (share, high))]
    return chained("+", terms, span)


def _renamed(expression: Expression, prefix: str) -> Expression:
    return with_variables(expression, lambda variable: Variable(prefix + variable.name))


def table(shape: tuple[int, ...], pieces: Iterable[Piece]) -> Numbers:
    """KNOWN where there is no piece."""
    number = np.full(shape, KNOWN)
    kept: list[Formulas] = []
    count = 0
    for line, column, formulas in pieces:
        if formulas.size:
            columns: list[np.ndarray] = [*formulas.known.values()]
            columns += [] if formulas.radius is None else [formulas.radius]
            columns += [a for e in formulas.inputs.values() for a in (e.constant, e.coordinate, e.factor)]
            firsts, entry = distinct_rows(columns, formulas.size)
            number[line, column] = count + entry
            kept.append(taken(formulas, firsts))
            count += len(firsts)
    return Numbers(number, kept)
