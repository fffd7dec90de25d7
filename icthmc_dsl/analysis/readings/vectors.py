"""The means and the matrix of a `MultivariateNormal`."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from icthmc_dsl.analysis.readings import numbers
from icthmc_dsl.analysis.scope import Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names, outputs
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.outputs import FINITE, Distribution, MultivariateNormal
from icthmc_dsl.model.outputs.families import CORRELATION, POSITIVE
from icthmc_dsl.model.outputs.multivariate import entry_name
from icthmc_dsl.model.outputs.varying import covariates_of, formulas_in, rebuilt
from icthmc_dsl.syntax.expressions import Call, Infix, Name, Node, Vector

PARAMETERS = ("means", "covariance")
_RULES = {"mean": FINITE, "variance": POSITIVE, "covariance": FINITE, "correlation": CORRELATION}

Position = tuple[int, ...]  # one component for a mean, and two for an entry of the matrix


class Entry(NamedTuple):
    word: str  # what kind of number it is
    name: str
    value: Node


def as_correlation(value: Node) -> Call:
    return Call(value.span, Name(value.span, "correlation"), (value,))


def entries(nodes: dict[str, Node], components: Sequence[str], scope: Scope) -> dict[Position, Entry]:
    """From the family's `PARAMETERS`."""

    def items(node: Node, what: str) -> tuple[Node, ...]:
        if not isinstance(node, Vector) or len(node.items) != len(components):
            form = f"{len(components)} {what} in `[ ]`, one for each component"
            raise ModelError(names.wrong_form(node.span, form))
        return node.items

    def entry(node: Node, position: Position) -> Entry:
        word = "mean" if len(position) == 1 else "variance" if position[0] == position[1] else "covariance"
        if isinstance(node, Call) and node.name.text == "correlation" and not scope.kind_of(node.name):
            if word != "covariance" or len(node.arguments) != 1 or node.loop:
                form = f"a {word}" + ", or `correlation(x)` with one number" * (word == "covariance")
                raise ModelError(names.wrong_form(node.span, form))
            word, node = "correlation", node.arguments[0]
        return Entry(word, entry_name(word, *(components[k] for k in dict.fromkeys(position))), node)

    found: dict[Position, Entry] = {
        (i,): entry(node, (i,)) for i, node in enumerate(items(nodes["means"], "numbers"))
    }
    for i, row in enumerate(items(nodes["covariance"], "rows")):
        found |= {(i, j): entry(node, (i, j)) for j, node in enumerate(items(row, "numbers"))}
    for i, j in combinations(range(len(components)), 2):
        if found[i, j].word != found[j, i].word:
            raise ModelError(outputs.not_symmetric(found[j, i].value.span, found[i, j].name))
    return found


def multivariate(
    span: Span, nodes: dict[str, Node], components: tuple[str, ...], frame: Frame, scope: Scope
) -> Distribution:
    stated, every = entries(nodes, components, scope), range(len(components))
    ends = {
        position: numbers.ends(each.value, f"`{each.name}`", _RULES[each.word], frame, scope)
        for position, each in stated.items()
    }
    if not any(each.is_uncertain for each in ends.values()):
        known = {position: each.low for position, each in ends.items()}
        for i, j in product(every, every):
            if (own := stated[i, j]).word == "correlation":
                whole = Infix(
                    span, ("*",), (own.value, product_of_sds(stated[i, i].value, stated[j, j].value))
                )
                known[i, j] = numbers.plain(whole, f"`{own.name}`", FINITE, frame, scope)
        matrix = tuple(tuple(known[i, j] for j in every) for i in every)
        return MultivariateNormal(tuple(known[i,] for i in every), matrix)
    from icthmc_dsl.model.outputs.ranged_multivariate import RangedMultivariate  # it would slow every start

    for i, j in combinations(every, 2):
        if _parameters(ends[i, j]) != _parameters(ends[j, i]):
            raise ModelError(outputs.not_symmetric(stated[j, i].value.span, stated[i, j].name))
    low, high = ({stated[at].name: each[side] for at, each in ends.items()} for side in (0, 1))
    uncertain = tuple(stated[at].name for at, each in ends.items() if each.is_uncertain and at[0] <= at[-1])
    checks = tuple(check for each in ends.values() for check in each.checks)
    result = RangedMultivariate(components, low, high, uncertain, checks=checks)
    if not covariates_of(result) and rebuilt(result, lambda each: each.at({})).definiteness().first():
        raise ModelError(outputs.not_definite_throughout(span))
    return result


def product_of_sds(first: Node, second: Node) -> Node:
    """From two variances."""
    span = first.span
    return Call(span, Name(span, "sqrt"), (Infix(span, ("*",), (first, second)),))


def _parameters(ends: numbers.Ends) -> set[Any]:
    used = (own for each in formulas_in((ends.low, ends.high)) for own in each.as_stated.unknowns.values())
    return {tuple(np.ravel(each).tolist()) for each in used}
