"""The firings of a system as clauses: one for each transition, with an iteration for each firing."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.rates import nonlinear
from icthmc_dsl.analysis.rates.clauses import defining
from icthmc_dsl.analysis.rates.linear import Keys
from icthmc_dsl.analysis.scope import Kind, Namespace, Scope
from icthmc_dsl.analysis.systems.frames import frame_of, variables_in
from icthmc_dsl.analysis.systems.statements import WrittenRate
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names, polytopes
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    Variable,
    operate,
    operation,
    spelling,
    variables_of,
)
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.joint import Clause, Linear, Role, Term
from icthmc_dsl.model.system import StateSpace
from icthmc_dsl.syntax.expressions import Name
from icthmc_dsl.syntax.statements import Margin

_Form = Mapping[str, Expression]  # the coefficient of each parameter, and under "" the rest


def firing_clauses(transition: int, space: StateSpace, namespace: Namespace) -> list[Clause]:
    firings = space.firings_of(transition)
    if not len(firings):
        return []
    parts = space.parts[transition]
    span, rate = parts[0].span, parts[0].rate
    sources = space.sources[firings]
    keys = Keys.of(namespace).edge(sources.astype(np.int64), space.targets[firings])
    amount = rate.amount if isinstance(rate, WrittenRate) else namespace.imported_rates.get(transition)
    if isinstance(rate, WrittenRate):
        frame = frame_of(sources, variables_in(rate.scope), namespace)
        (clause,) = defining(span, [keys], rate.amount, frame, rate.scope)
    else:
        product = operate(["*"] * (len(parts) - 1), [part.rate for part in parts], span)
        frame = frame_of(sources, variables_of(product), namespace)
        if amount:
            (clause,) = defining(span, [keys], amount, frame, Scope(namespace))
        else:
            clause = _imported_clause(product, keys, frame, span, namespace)
    is_relative = isinstance(amount, Margin) and amount.is_percent
    if namespace.ties_transitions and (is_relative or _has_one_shape(clause, frame)):
        clause = replace(clause, tie=int(space.ties[transition]))
    return [replace(clause, cause=space.names[transition], firings=firings)]


def _has_one_shape(clause: Clause, frame: Frame) -> bool:
    """Whether the state only scales the range, so that one unknown can place the rate in every state."""
    if clause.formula:
        ends = list(clause.formula.ends)
    else:
        ends = [term.coefficient for form in clause.forms for term in form] if len(clause.forms) > 1 else []
    shapes = [Counter(_state_factors(end, frame)) for end in ends if end != 0]
    return all(shape == shapes[0] for shape in shapes)


def _state_factors(expression: Expression, frame: Frame, power: int = 1) -> Iterator[Hashable]:
    if isinstance(expression, Operation) and set(expression.operators) <= {"*", "/"}:
        for operator, operand in zip(("*", *expression.operators), expression.operands, strict=True):
            yield from _state_factors(operand, frame, power if operator == "*" else -power)
    elif not variables_of(expression).isdisjoint(frame.values):
        yield power, spelling(expression)


def _imported_clause(rate: Expression, keys: Ints, frame: Frame, span: Span, namespace: Namespace) -> Clause:
    clause = Clause(Role.BOUNDS, span, span, keys[:, None], nonlinear.placeholder(frame))
    try:
        return replace(clause, forms=(_linear(rate, frame, span, namespace),))
    except ModelError as mistake:
        if not nonlinear.is_not_linear(mistake):
            raise
    return replace(clause, formula=nonlinear.of_formulas([rate], None, frame, Scope(namespace), span))


def start_clauses(space: StateSpace, has_spread: bool, namespace: Namespace) -> list[Clause]:
    """Any distribution on the system's own initial states. No clause allows every distribution."""
    count = len(space.initial)
    if 1 < count == len(space.states):
        return []
    span = space.states.variables[0].span
    forms = tuple((Term.of(Fraction(end), Frame(count)),) for end in ((1,) if count == 1 else (0, 1)))
    keys = Keys.of(namespace).initial(space.initial.astype(np.int64))
    # A spread gives the results an estimate, even if the start settles them and no rate is left to carry it.
    estimate = forms[0] if has_spread and count == 1 and not len(space.sources) else None
    return [Clause(Role.BOUNDS, span, span, keys[:, None], forms, estimate=estimate)]


def _linear(rate: Expression, frame: Frame, span: Span, namespace: Namespace) -> Linear:
    read = variables_of(rate).difference(frame.values)
    parameters = {name for name in read if namespace.symbols[name].kind is Kind.PARAMETER}
    terms = []
    for name, coefficient in _form(rate, parameters).items():
        terms.append(Term.of(coefficient, frame))
        if name:
            number = Scope(namespace).lookup(Name(span, name), Kind.PARAMETER)
            if not isinstance(number, int):
                raise ModelError(names.wrong_form(namespace.symbols[name].span, "a name without indices"))
            terms[-1] = replace(terms[-1], unknowns=np.full(frame.size, number))
    return tuple(terms)


def _form(rate: Expression, parameters: set[str]) -> _Form:
    if parameters.isdisjoint(variables_of(rate)):
        return {"": rate}
    if isinstance(rate, Variable):
        return {rate.name: Fraction(1)}
    assert isinstance(rate, Operation)
    span = rate.span
    form, *others = (_form(operand, parameters) for operand in rate.operands)
    if rate.operators == ("negate",):
        return _joined("-", {}, form, span)
    if rate.operators == ("if",) and form.keys() == {""}:
        return {
            name: operation(["if"], [form[""], *(each.get(name, Fraction(0)) for each in others)], span)
            for name in {**others[0], **others[1]}
        }
    if not others:
        raise ModelError(polytopes.not_linear(span))
    for operator, other in zip(rate.operators, others, strict=False):
        form = _joined(str(operator), form, other, span)
    return form


def _joined(operator: str, left: _Form, right: _Form, span: Span) -> _Form:
    if operator in ("+", "-"):
        return {
            name: operate([operator], [side.get(name, Fraction(0)) for side in (left, right)], span)
            for name in {**left, **right}
        }
    if operator == "*" and left.keys() == {""}:
        left, right = right, left
    if operator not in ("*", "/") or right.keys() != {""}:
        raise ModelError(polytopes.not_linear(span))
    return {name: operate([operator], [each, right[""]], span) for name, each in left.items()}
