"""Marks the numbers of a `MultivariateNormal`. A covariance stands twice in its matrix, and is one number."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.analysis.fitting.marks import Place
from icthmc_dsl.analysis.fitting.numbering import Numbering
from icthmc_dsl.analysis.fitting.realisation import estimate_in
from icthmc_dsl.analysis.fitting.slopes import fitted_in
from icthmc_dsl.analysis.readings.outputs import by_parameter
from icthmc_dsl.analysis.readings.vectors import PARAMETERS, Entry, Position, as_correlation, entries
from icthmc_dsl.analysis.scope import Scope
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import fit_language as messages
from icthmc_dsl.diagnostics.catalogue import outputs
from icthmc_dsl.model.fitting import Scale
from icthmc_dsl.model.formulas.expression import Expression, Operation, estimate, variables_of
from icthmc_dsl.syntax import expressions as ex

# It adds the entry's `fit(x)` to the numbering, and gives its place and its formula.
Marking = Callable[[Entry, Scale, Numbering], tuple[Place, Expression]]


def marked_vector(
    call: ex.Call, components: Sequence[str], numbering: Numbering, mark: Marking, scope: Scope
) -> ex.Call:
    if len(components) == 1:
        raise ModelError(outputs.wrong_dimension(call.name.span, call.name.text, 1))
    nodes = by_parameter(call, PARAMETERS)
    stated, every = entries(nodes, components, scope), range(len(components))
    places: dict[Position, Any] = {}
    for at, entry in stated.items():
        if at in places:
            continue
        scale = Scale.LOG if entry.word == "variance" else Scale.PLAIN
        mirror = Numbering(list(numbering.numbers))  # so that the second `fit(x)` gets the first one's number
        places[at], formula = mark(entry, scale, numbering)
        if at != at[::-1]:
            places[at[::-1]], other = mark(stated[at[::-1]], scale, mirror)
            if not (_starts(mirror) == _starts(numbering) and _agree(formula, other)):
                raise ModelError(messages.covariances_differ(stated[at[::-1]].value.span, entry.name))
        if places[at].is_fitted:
            numbering.note_parameter(_root(formula) if scale is Scale.LOG else formula, scale)

    def in_matrix(i: int, j: int) -> ex.Node:
        place, variances = places[i, j], (places[i, i], places[j, j])
        if stated[i, j].word == "correlation":
            return as_correlation(place)
        is_plain = estimate_in(place.value) is place.value
        if i != j and is_plain and place.is_fitted and any(each.is_fitted for each in variances):
            return replace(place, variances=tuple(estimate_in(each.value) for each in variances))
        return place

    means = ex.Vector(nodes["means"].span, tuple(places[i,] for i in every))
    span = nodes["covariance"].span
    matrix = ex.Vector(span, tuple(ex.Vector(span, tuple(in_matrix(i, j) for j in every)) for i in every))
    return replace(call, arguments=(means, matrix))


def _starts(numbering: Numbering) -> list[tuple[float, float, float]]:
    return [(each.start, each.low, each.high) for each in numbering.numbers]


def _agree(first: Expression, second: Expression) -> bool:
    """At a few arbitrary values, since factors may come in any order. Each model's own are checked later."""
    if fitted_in(first) != fitted_in(second):
        return False
    if not fitted_in(first):
        return True
    random = np.random.default_rng(0)
    values = {name: random.random(3) for name in sorted(variables_of(first) | variables_of(second))}
    one, other = (
        estimate(each, values)[0] if isinstance(each, Operation) else values[each.name]
        for each in (first, second)
        if not isinstance(each, Fraction)
    )
    return bool(np.isclose(one, other, atol=0, equal_nan=True).all())


def _root(variance: Expression) -> Expression:
    """The `s` of `s^2` or `s * s` is a standard deviation, and so is positive too."""
    match variance:
        case Operation(operators=("^",), operands=(sd, 2)):
            return sd
        case Operation(operators=("*",), operands=(sd, again)) if sd == again:
            return sd
    return variance
