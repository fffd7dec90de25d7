"""What each kind of query asks, and at which times."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import assert_never

from icthmc_dsl.analysis.counted import is_state_value, named_function, of_function
from icthmc_dsl.analysis.events import event
from icthmc_dsl.analysis.forecasts import new_reading
from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.query_parts import beginning, of_sets, time_or_infinity, window
from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.analysis.systems.readings import with_sets
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import horizons, names
from icthmc_dsl.model.formulas.loops import LAST
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.model.queries.query import Amount, Asked
from icthmc_dsl.model.queries.questions import (
    AVERAGE,
    EVIDENCE,
    LIKELIEST,
    MEAN,
    PATH,
    PROBABILITY,
    QUANTILE,
    SHARE,
    TOTAL,
    TOTAL_UNTIL,
    WAIT,
    Average,
    Evidence,
    Expectation,
    Likeliest,
    Quantile,
    Total,
    Wait,
)
from icthmc_dsl.model.queries.times import Time
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax.expressions import Name, Node


def asked(node: qu.Question, scope: Scope) -> Asked:
    if isinstance(node, qu.Probability):
        node = replace(node, event=with_sets(node.event, scope.namespace))
    match node:
        case qu.Probability(event=qu.At() as at):
            indicator = of_sets([at.subject], Expectation.of_set, scope)
            return Asked(PROBABILITY, at.span, indicator, (time_or_infinity(at.time, scope),))
        case qu.Probability(event=qu.ReadAt() as reading):
            return Asked(
                PROBABILITY,
                reading.span,
                new_reading(reading, replace(scope, knows_subject=False)),
                (time_or_infinity(reading.time, scope),),
            )
        case qu.Probability():
            return event(node.event, scope)
        case qu.Expectation():
            return _quantity(node.quantity, scope)
        case qu.Quantile():
            return _quantile(node, scope)
        case qu.Average():
            return _average(node, scope)
        case qu.Likeliest():
            return _likeliest(node, scope)
        case qu.LogEvidence():
            for premise in node.given:
                if not isinstance(premise, qu.AllData | qu.DataUntil):
                    raise ModelError(names.wrong_form(premise.span, "`data` or `data until t`"))
            return Asked(EVIDENCE, node.span, Evidence())
        case _:
            assert_never(node)


def _quantity(node: Node, scope: Scope) -> Asked:
    match node:
        case qu.Total():
            return _total(node, scope)
        case qu.TimeUntil():
            wait = of_sets([node.states], partial(Wait.of_set, node.span), scope)
            return Asked(WAIT, node.span, wait, (_after(node, scope),))
        case qu.TotalUntil():
            total = of_function(node.function, partial(Wait, span=node.span), scope, [node.states])
            return Asked(TOTAL_UNTIL, node.span, total, (_after(node, scope),))
    assert isinstance(node, qu.At)
    if (
        isinstance(node.subject, qu.Jumps)
        or (function := named_function(node.subject, scope)).edges is not None
    ):
        raise ModelError(horizons.jumps_at_an_instant(node.subject.span))
    payoff = function.states
    return Asked(
        MEAN, node.span, Expectation(payoff, is_probability=False), (time_or_infinity(node.time, scope),)
    )


def _total(node: qu.Total, scope: Scope) -> Asked:
    question = of_function(node.function, partial(Total, span=node.span), scope)
    rate = formula(node.discount, scope) if node.discount else Fraction(0)
    discount = Amount(rate, (node.discount or node).span)
    asked = Asked(TOTAL, node.span, question, window(node.window, scope), ((0, node.window.span),), discount)
    return replace(asked, allows_large_discount="doubtful-discount" in scope.namespace.suppressions.codes)


def _quantile(node: qu.Quantile, scope: Scope) -> Asked:
    wait = node.wait
    question = of_sets([wait.states], partial(Quantile.of_set, wait.span), scope)
    probability = Amount(formula(node.probability, scope), node.probability.span)
    return Asked(QUANTILE, wait.span, question, (_after(wait, scope),), probability=probability)


def _after(node: qu.TimeUntil | qu.TotalUntil, scope: Scope) -> Time:
    if node.after:
        return beginning(node.after, scope)
    return Time(scope.subject_variable(Name(node.span, "last"), LAST), node.span)


def _average(node: qu.Average, scope: Scope) -> Asked:
    subject = node.subject
    named = None
    if is_state_value(subject, scope, Kind.SET, Kind.FUNCTION):
        if not (isinstance(subject, Name) and scope.namespace.is_truth(subject)):
            named = named_function(subject, scope)
    elif isinstance(subject, Name) and (
        scope.kind_of(subject) in (Kind.SET, Kind.FUNCTION) or subject.text in scope.namespace.imported
    ):
        # Looking for both kinds refuses a name that is a label and a reward structure too.
        named = scope.lookup(subject, Kind.SET, Kind.FUNCTION)
    if isinstance(subject, qu.Jumps) or isinstance(named, Function):
        return Asked(AVERAGE, node.span, of_function(subject, Average, scope), (math.inf,))
    return Asked(SHARE, node.span, of_sets([subject], Average.of_set, scope), (math.inf,))


def _likeliest(node: qu.Likeliest, scope: Scope) -> Asked:
    if (states := len(scope.namespace.states)) > horizons.MOST_COMPARED_STATES:
        raise ModelError(horizons.too_many_states_to_compare(node.span, states))
    if isinstance(node, qu.LikeliestPath):
        last = Time(scope.subject_variable(Name(node.span, "last"), LAST), node.span)
        return Asked(
            PATH, node.span, Likeliest(scope.namespace.states), (time_or_infinity(node.time, scope), last)
        )
    return Asked(
        LIKELIEST, node.span, Likeliest(scope.namespace.states), (time_or_infinity(node.time, scope),)
    )
