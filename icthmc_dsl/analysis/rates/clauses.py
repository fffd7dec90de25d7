"""`rate`, `initial`, `param` and `constraint` statements as clauses whose unknowns are still keys."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import assert_never

import numpy as np

from icthmc_dsl.analysis.formulas import formula, state
from icthmc_dsl.analysis.listings import iterations, loop
from icthmc_dsl.analysis.rates import nonlinear
from icthmc_dsl.analysis.rates.amounts import ends, percent_factors
from icthmc_dsl.analysis.rates.linear import Keys, edge_keys, has_unknowns, linear, scaled, unknowns_in
from icthmc_dsl.analysis.scope import Namespace, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits, polytopes
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.joint import Clause, Linear, Role, Term
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st


def rate_clauses(statement: st.Rate, so_far: int, namespace: Namespace) -> list[Clause]:
    frame, scope = iterations(statement.loop, Scope(namespace))
    if so_far + frame.size * len(statement.targets) > limits.MOST_TRANSITIONS:
        raise ModelError(limits.too_many_transitions(statement.span))
    source = frame.evaluate(state(statement.source, scope))
    span = statement.source.span
    keys = [
        edge_keys(
            source, frame.evaluate(state(target, scope)), span.to(statement.targets[-1].span), namespace
        )
        for target in statement.targets
    ]
    clauses = defining(statement.span, keys, statement.amount, frame, scope.of_a_rate())
    return [replace(each, cause=f"line {span.line}") for each in clauses] if statement.is_further else clauses


def initial_clauses(statement: st.Initial, namespace: Namespace) -> list[Clause]:
    frame, scope = iterations(statement.loop, Scope(namespace))
    keys = [
        Keys.of(namespace).initial(frame.evaluate(state(target, scope, is_initial=True)))
        for target in statement.targets
    ]
    return defining(statement.span, keys, statement.amount, frame, scope.of_a_rate())


def defining(span: Span, keys: Sequence[Ints], amount: st.Amount, frame: Frame, scope: Scope) -> list[Clause]:
    if isinstance(amount, st.Hull):
        return [
            Clause(
                Role.HULL, span, amount.span, np.column_stack(keys), _points(amount, len(keys), frame, scope)
            )
        ]
    whole = None
    try:
        forms, estimate = _bounds(amount, frame, scope)
    except ModelError as mistake:
        if not nonlinear.is_not_linear(mistake):
            raise
        forms, estimate = nonlinear.placeholder(frame), None
        whole = nonlinear.of_amount(amount, frame, scope) if frame.size else None
    return [
        Clause(Role.BOUNDS, span, amount.span, column[:, None], forms, estimate, formula=whole)
        for column in keys
    ]


def written_in(amount: st.Amount) -> list[ex.Node]:
    match amount:
        case st.Fixed():
            return [amount.value]
        case st.Margin():
            return [amount.centre, amount.margin]
        case st.Within():
            return [amount.interval.low, amount.interval.high, *filter(None, [amount.estimate])]
        case st.Hull():
            return list(amount.points)
    assert_never(amount)


def _bounds(
    amount: st.Fixed | st.Margin | st.Within, frame: Frame, scope: Scope
) -> tuple[tuple[Linear, ...], Linear | None]:
    unknowns = [found for node in written_in(amount) for found in unknowns_in(node, scope)]
    for found in unknowns:
        if isinstance(found, ex.Call):
            raise ModelError(polytopes.only_in_constraints(found.span, found.name.text))
    point = amount.centre if isinstance(amount, st.Margin) else getattr(amount, "estimate", None)
    estimate = linear(point, frame, scope) if point else None
    if not unknowns:
        low, high = ends(amount, frame, scope)
        return tuple((Term.of(end, frame),) for end in ([low] if low is high else [low, high])), estimate
    if isinstance(amount, st.Margin):
        return _around(amount, frame, scope), estimate
    return tuple(linear(node, frame, scope) for node in written_in(amount)[:2]), estimate


def _around(amount: st.Margin, frame: Frame, scope: Scope) -> tuple[Linear, ...]:
    centre = linear(amount.centre, frame, scope)
    span = amount.span
    if not amount.is_percent:
        margin = linear(amount.margin, frame, scope)
        return centre + scaled(margin, Fraction(-1), span, frame), centre + margin
    if has_unknowns(amount.margin, scope):
        raise ModelError(polytopes.not_linear(amount.margin.span))
    factors = percent_factors(formula(amount.margin, scope), span)
    return tuple(scaled(centre, factor, span, frame) for factor in factors)


def _points(hull: st.Hull, count: int, frame: Frame, scope: Scope) -> tuple[Linear, ...]:
    """A loop inside the brackets repeats every point."""
    lowered, scope = loop(hull.loop, scope)
    parents, inner = lowered.unroll(frame)
    if not np.bincount(parents, minlength=frame.size).all():
        raise ModelError(polytopes.empty_hull(hull.span))
    points = []
    for point in hull.points:
        items = point.items if isinstance(point, ex.Point) else (point,)
        if len(items) != count:
            raise ModelError(polytopes.wrong_point(point.span, count))
        points.append([replace(Term.of(formula(item, scope), inner), rows=parents) for item in items])
    return tuple(zip(*points, strict=True))


def constraint_clauses(statement: st.Constraint, namespace: Namespace) -> list[Clause]:
    frame, scope = iterations(statement.loop, Scope(namespace))
    comparison = statement.comparison
    scope = scope.of_a_rate()
    clauses = []
    for operator, left, right in zip(
        comparison.operators, comparison.operands, comparison.operands[1:], strict=False
    ):
        span = left.span.to(right.span)
        if operator not in ("<=", "=", ">="):
            raise ModelError(polytopes.strict_constraint(span, operator))
        form = linear(
            ex.Infix(span, ("-",), (right, left) if operator == "<=" else (left, right)), frame, scope
        )
        role = Role.ZERO if operator == "=" else Role.AT_LEAST_ZERO
        clauses.append(Clause(role, statement.span, span, np.zeros((frame.size, 0), dtype=np.int64), (form,)))
    words = {
        found.name.text if isinstance(found, ex.Call) else "" for found in unknowns_in(comparison, scope)
    }
    if not words:
        raise ModelError(polytopes.nothing_constrained(comparison.span))
    if "initial" in words and words & {"rate", "exit"}:
        raise ModelError(polytopes.mixed_constraint(comparison.span))
    return clauses
