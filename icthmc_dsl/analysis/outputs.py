"""Outputs, and the distribution that each entry of one names."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis import unsupported
from icthmc_dsl.analysis.formulas import formula, is_number_word, is_state, state
from icthmc_dsl.analysis.listings import loop
from icthmc_dsl.analysis.scope import Kind, Namespace, Scope
from icthmc_dsl.analysis.tables import read_table
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import chain, names, outputs
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.loops import Frame
from icthmc_dsl.model.outputs import (
    FAMILIES,
    PROBABILITY,
    Family,
    Output,
    Parameter,
    Part,
    Rule,
    adds_up_to_one,
)
from icthmc_dsl.model.readings import Value
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Call, Indexed, Labelled, Name, Named, Node, Vector

DATA_COLUMNS = ("time", "subject", "state")


def output(statement: st.Output, namespace: Namespace) -> Output:
    name, *others = statement.components
    if others:
        unsupported.refuse(statement)
    if name.text in DATA_COLUMNS:
        raise ModelError(names.reserved_name(name.span, name.text, "data"))
    rows = read_table(name, statement.rows, "distribution", _parts, namespace)
    return Output((name.text,), tuple(part for parts in rows for part in parts if len(part.states)))


def _parts(call: Node, states: Ints, frame: Frame, scope: Scope) -> list[Part]:
    if not isinstance(call, Call):
        raise ModelError(names.wrong_form(call.span, "a distribution such as `Normal(0, 1)`"))
    family = _family(call)
    if scope.variables and not frame.size:
        return []
    if not _labels_vary(call, family, scope):
        return [_part(call, family, states, frame, scope)]
    return [_part(call, family, states[[k]], frame.take(np.array([k])), scope) for k in range(frame.size)]


def _family(call: Call) -> Family:
    name = call.name.text
    if name in FAMILIES:
        return FAMILIES[name]
    if name in unsupported.FAMILIES:
        unsupported.refuse(call)
    raise ModelError(outputs.unknown_family(call.name.span, name, list(FAMILIES)))


def _labels_vary(call: Call, family: Family, scope: Scope) -> bool:
    """Parameters can be arrays over the states, but labels cannot."""
    if not scope.variables:
        return False
    if not family.is_labelled:
        return any(is_state(node, scope) for node in _by_parameter(call, family).values())
    labels = [argument.label for argument in call.arguments if isinstance(argument, Labelled)]
    return bool(call.loop) or not all(_is_fixed(label, scope) for label in labels)


def _is_fixed(label: Node, scope: Scope) -> bool:
    if isinstance(label, Name):
        return label.is_quoted or label.text not in scope.variables
    return not isinstance(label, Indexed) and isinstance(formula(label, scope), Fraction)


def _part(call: Call, family: Family, states: Ints, frame: Frame, scope: Scope) -> Part:
    if family.is_labelled:
        return Part(states, family.build(_probabilities(call, frame, scope)))
    parameters = {
        name: _parameter(node, f"`{name}`", family.parameters[name], frame, scope)
        for name, node in _by_parameter(call, family).items()
    }
    return Part(states, family.build(**parameters))


def _by_parameter(call: Call, family: Family) -> dict[str, Node]:
    named = {node.name.text: node.value for node in call.arguments if isinstance(node, Named)}
    placed = [node for node in call.arguments if not isinstance(node, Named)]
    found = dict(zip(family.parameters, placed, strict=False)) | named
    if call.loop or found.keys() != family.parameters.keys() or len(found) != len(call.arguments):
        raise ModelError(outputs.wrong_parameters(call.span, call.name.text, list(family.parameters)))
    return found


def _parameter(node: Node, name: str, rule: Rule, frame: Frame, scope: Scope) -> Parameter | str:
    if isinstance(node, Vector):
        unsupported.refuse(node)
    if rule.takes_label and _is_text(node, scope):
        return str(next(iter(labels_of(node, frame, scope)), ""))
    expression = formula(node, scope)
    value = float(expression) if isinstance(expression, Fraction) else frame.evaluate(expression)
    if not rule.holds(value):
        wrong = next(each for each in np.ravel(value) if not rule.holds(each))
        raise ModelError(outputs.bad_parameter(node.span, name, rule.requirement, wrong))
    return value


def _probabilities(call: Call, frame: Frame, scope: Scope) -> dict[Value, Parameter]:
    probabilities: dict[Value, Parameter] = {}
    for argument, inner_frame, inner in _labelled(call, frame, scope):
        for label in labels_of(argument.label, inner_frame, inner, names_are_labels=True)[:1]:
            if label in probabilities:
                spelt = label if isinstance(label, str) else number(label)
                raise ModelError(chain.stated_twice(argument.span, f"the label `{spelt}`", argument.span))
            value = _parameter(argument.value, "a probability", PROBABILITY, inner_frame, inner)
            assert not isinstance(value, str)
            probabilities[label] = value
    if not adds_up_to_one(probabilities.values()):
        totals = np.ravel(sum(probabilities.values()))
        raise ModelError(outputs.probabilities_not_one(call.span, totals[np.abs(totals - 1).argmax()]))
    return probabilities


def _labelled(call: Call, frame: Frame, scope: Scope) -> Iterator[tuple[Labelled, Frame, Scope]]:
    """Each `label: p`. A loop repeats the last of them."""
    if not scope.variables:
        frame = Frame()
    for argument in call.arguments:
        if not isinstance(argument, Labelled):
            raise ModelError(names.wrong_form(argument.span, "`label: probability`"))
        if call.loop and argument is call.arguments[-1]:
            lowered, inner = loop(call.loop, scope)
            _, repeated = lowered.unroll(frame)
            yield from ((argument, repeated.take(np.array([k])), inner) for k in range(repeated.size))
        else:
            yield argument, frame, scope


def _is_text(node: Node, scope: Scope) -> bool:
    if not isinstance(node, Name):
        return isinstance(node, Indexed)
    return node.is_quoted or not (scope.kind_of(node) is Kind.NUMBER or is_number_word(node, "pi", scope))


def labels_of(node: Node, frame: Frame, scope: Scope, names_are_labels: bool = False) -> list[Value]:
    """A value for each iteration. Labels have their own name space, which only loop variables enter."""
    if isinstance(node, Name) and (node.is_quoted or node.text not in scope.variables):
        if names_are_labels or _is_text(node, scope):
            return [node.text] * frame.size
    elif is_state(node, scope):
        return [scope.namespace.states[x] for x in frame.evaluate(state(node, scope))]
    return frame.evaluate(formula(node, scope)).tolist()
