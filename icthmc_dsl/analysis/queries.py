"""Queries, checked as far as they can be without the data."""

import math
from dataclasses import replace

import numpy as np

from icthmc_dsl.analysis import unsupported
from icthmc_dsl.analysis.formulas import formula, is_number_word, state
from icthmc_dsl.analysis.listings import loop, states_in
from icthmc_dsl.analysis.scope import Kind, Namespace, Scope
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import names
from icthmc_dsl.model.cases import Evidence, Expectation, Question
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.loops import FIRST, LAST, SUBJECT, Frame
from icthmc_dsl.model.query import Query, Time, VaryingSet
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax.expressions import Name, Node

_RESULT_COLUMNS = (
    *("subject", "query", "lower", "upper", "error", "status"),
    *("answer", "estimate", "attained_lower", "attained_upper"),
)
_OF_ROWS = {SUBJECT, FIRST, LAST}


def query(request: qu.Request, name: str, start: float | None, namespace: Namespace) -> Query:
    _check_variables(request)
    lowered, scope = loop(request.loop, Scope(namespace, in_query=True))
    question, times = _question(request.question, scope)
    if request.threshold:
        unsupported.refuse(request.threshold)
    given = request.question.given
    until = _until(given, scope)
    origin = state(given.state, scope) if isinstance(given, qu.FromState) else -1
    uses_rows = bool(scope.mentioned & _OF_ROWS)
    result = Query(name, request.span, namespace.states, question, times, until, origin, lowered, uses_rows)
    if not uses_rows:
        result.cases(_no_rows(start))  # for its mistakes, which no data could mend
    return result


def _check_variables(request: qu.Request) -> None:
    for binding in request.loop.bindings if request.loop else ():
        if binding.variable.text in _RESULT_COLUMNS:
            raise ModelError(names.reserved_name(binding.variable.span, binding.variable.text, "results"))


def _no_rows(start: float | None) -> Cohort:
    starts = np.array([-math.inf if start is None else start])
    return Cohort(("",), np.zeros(2, dtype=np.int64), starts, np.zeros(0), np.zeros((0, 0)))


def _question(node: Node, scope: Scope) -> tuple[Question | VaryingSet, tuple[Time, ...]]:
    match node:
        case qu.Probability(event=qu.At() as at):
            return _indicator(at.subject, scope), (_time(at.time, scope),)
        case qu.Expectation(quantity=qu.At() as at):
            return _function(at.subject, scope), (_time(at.time, scope),)
        case qu.LogEvidence(given=qu.AllData() | qu.DataUntil()):
            return Evidence(), ()
        case qu.LogEvidence():
            raise ModelError(names.wrong_form(node.given.span, "`data` or `data until t`"))
        case qu.Probability(event=inner) | qu.Expectation(quantity=inner):
            unsupported.refuse(inner)
    unsupported.refuse(node)


def _indicator(node: Node, scope: Scope) -> Expectation | VaryingSet:
    own = replace(scope, mentioned=set())
    states = states_in([node], own)
    scope.mentioned.update(own.mentioned)
    if variables := own.mentioned & (scope.variables.keys() | _OF_ROWS):
        return VaryingSet(states, tuple(sorted(variables)))
    payoff = np.zeros(len(scope.namespace.states))
    payoff[states.expand(Frame()).values] = 1
    return Expectation(payoff, is_probability=True)


def _function(node: Node, scope: Scope) -> Expectation:
    if not isinstance(node, Name):
        raise ModelError(names.wrong_form(node.span, "the name of a function"))
    return Expectation(scope.lookup(node, Kind.FUNCTION), is_probability=False)


def _time(node: Node, scope: Scope) -> Time:
    if is_number_word(node, "infinity", scope):
        unsupported.refuse(node)
    variable = scope.variables.get(node.text) if isinstance(node, Name) else None
    return Time(formula(node, scope), node.span, bool(variable and variable.is_stepped))


def _until(given: qu.Given | None, scope: Scope) -> Time | float:
    if isinstance(given, qu.DataUntil):
        return math.inf if is_number_word(given.time, "infinity", scope) else _time(given.time, scope)
    return -math.inf if isinstance(given, qu.NoData | qu.FromState) else math.inf
