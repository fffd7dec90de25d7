"""Outputs, and the distribution that each entry of one names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from icthmc_dsl.analysis.fitting.nodes import Slot
from icthmc_dsl.analysis.formulas import formula, is_number_word, is_state, state
from icthmc_dsl.analysis.listings import loop
from icthmc_dsl.analysis.readings import numbers, vectors
from icthmc_dsl.analysis.readings.densities import density
from icthmc_dsl.analysis.scope import DATA_COLUMNS, Kind, Namespace, Scope
from icthmc_dsl.analysis.systems.values import family_of, read
from icthmc_dsl.analysis.tables import read_table
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import chain, names, outputs, systems
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.outputs import (
    FAMILIES,
    PROBABILITY,
    BadRow,
    Categorical,
    CredalCategorical,
    CredalMixture,
    Distribution,
    Imprecise,
    Mixture,
    Output,
    Parameter,
    Part,
    Ranged,
    adds_up_to_one,
    varies,
)
from icthmc_dsl.model.outputs.families import WHOLE
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.model.outputs.varying import bind, covariates_of
from icthmc_dsl.model.system.conditions import resolved
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Call, Indexed, Labelled, Name, Named, Node
from icthmc_dsl.syntax.traversal import nodes_in, own_words, words_in

_Entry = tuple[Node, Frame, Scope]
_OWN_FORMS = ("Categorical", "Mixture", "MultivariateNormal", "Density")
DENSITY_ARGUMENTS = ("y: formula", "low", "high")
_MOST_DENSITIES = 200  # each is integrated on its own


def output(statement: st.Output, namespace: Namespace) -> Output:
    components = statement.components
    for name in components:
        if name.text in DATA_COLUMNS:
            raise ModelError(names.reserved_name(name.span, name.text, "data"))
    _check_labels(statement, namespace)
    reader = partial(_parts, components=tuple(name.text for name in components))
    rows = read_table(components[0], statement.rows, "distribution", reader, namespace)
    parts = tuple(part for parts in rows for part in parts if len(part.states))
    calls = (node for node in nodes_in(statement.rows) if isinstance(node, Call))
    angle_span = next((call.span for call in calls if call.name.text == "VonMises"), None)
    return Output(tuple(name.text for name in components), parts, angle_span)


def _check_labels(statement: st.Output, namespace: Namespace) -> None:
    """Among words, the bare name of a variable that holds numbers may be meant as one more word."""
    nodes = list(nodes_in(statement.rows)) if namespace.variables else []
    labels = [node.label for node in nodes if isinstance(node, Labelled)]
    labels += [node.arguments[0] for node in nodes if isinstance(node, Call) and node.name.text == "Constant"]
    words = [label for label in labels if isinstance(label, Name)]
    counts = {name for name, family in namespace.variables.items() if not family[0].labels}
    known = counts.union(own_words(statement)) if words else counts
    if any(word.text not in known and _is_text(word, Scope(namespace)) for word in words):
        for word in (word for word in words if word.text in counts and not word.is_quoted):
            raise ModelError(systems.label_or_name(word.span, word.text, f"its value, `1 * {word.text}`"))


def _parts(node: Node, states: Ints, frame: Frame, scope: Scope, components: tuple[str, ...]) -> list[Part]:
    call = _call(node)
    if scope.variables and not frame.size:
        return []
    if scope.variables and not scope.looped and _form_varies(call, 0, scope):
        return _by_values(call, states, frame, scope, components)
    if not (scope.variables and _form_varies(call, len(states), scope)):
        return [_part(states, call, components, frame if scope.variables else Frame(), scope)]
    frames = (frame.take(np.array([k])) for k in range(frame.size))
    return [_part(states[[k]], call, components, each, scope) for k, each in enumerate(frames)]


def _by_values(
    call: Call, states: Ints, frame: Frame, scope: Scope, components: tuple[str, ...]
) -> list[Part]:
    """A system's states share a part if the variables that it reads are equal in them."""
    _, firsts, kind = np.unique(
        np.column_stack([*frame.values.values()]), axis=0, return_index=True, return_inverse=True
    )
    _form_varies(call, len(firsts), scope)  # for its limit
    groups = (np.flatnonzero(kind.ravel() == each) for each in range(len(firsts)))
    return [_part(states[each], call, components, frame.take(each[:1]), scope) for each in groups]


def _part(states: Ints, call: Call, components: tuple[str, ...], frame: Frame, scope: Scope) -> Part:
    whole = _distribution(call, components, frame, scope)
    if not any(isinstance(node, st.Margin | st.Within) for node in nodes_in([call])):
        return Part(states, whole)
    try:
        return Part(
            states, whole, estimated=_distribution(numbers.at_estimates(call), components, frame, scope)
        )
    except ModelError as mistake:
        raise ModelError(*map(outputs.at_the_estimates, mistake.diagnostics)) from None


def _call(node: Node) -> Call:
    if not isinstance(node, Call):
        raise ModelError(names.wrong_form(node.span, "a distribution such as `Normal(0, 1)`"))
    if node.name.text not in (known := [*FAMILIES, *_OWN_FORMS]):
        raise ModelError(outputs.unknown_family(node.name.span, node.name.text, known))
    return node


def _form_varies(call: Call, count: int, scope: Scope) -> bool:
    """Parameters can be arrays over the states, but labels, counts of members and formulas cannot."""
    labelled = [argument for argument in call.arguments if isinstance(argument, Labelled)]
    match call.name.text:
        case "Density":
            is_varying = not words_in([call]).isdisjoint(scope.variables)
            if is_varying and count > _MOST_DENSITIES:
                raise ModelError(outputs.too_many_densities(call.span, _MOST_DENSITIES))
            return is_varying
        case "Mixture":
            return bool(call.loop) or any(_form_varies(_call(each.value), count, scope) for each in labelled)
        case "Categorical":
            return bool(call.loop) or not all(_is_fixed(each.label, scope) for each in labelled)
        case "Constant":
            value = by_parameter(call, ["value"])["value"]
            return is_state(value, scope) or any(each.labels for each in family_of(value, scope))
    return False


def _is_fixed(label: Node, scope: Scope) -> bool:
    if isinstance(label, Name):
        return label.is_quoted or label.text not in scope.variables
    return not isinstance(label, Indexed) and isinstance(formula(label, scope), Fraction)


def _distribution(call: Call, components: tuple[str, ...], frame: Frame, scope: Scope) -> Distribution:
    name = call.name.text
    if name != "Mixture" and (len(components) > 1) != (name == "MultivariateNormal"):
        raise ModelError(outputs.wrong_dimension(call.name.span, name, len(components)))
    result = _build(call, components, frame, scope)
    with np.errstate(all="ignore"):
        try:
            faults = () if covariates_of(result) else bind(result, {}).faults()
        except BadRow as bad:
            raise ModelError(outputs.bad_for_some_parameters(call.span, bad.cause)) from None
        for fault in faults:
            if found := fault.first():
                raise ModelError(outputs.bad_parameter(call.span, fault.name, fault.requirement, found[1]))
    return result


def _build(call: Call, components: tuple[str, ...], frame: Frame, scope: Scope) -> Distribution:
    match call.name.text:
        case "Categorical":
            return _probabilities(call, _categories(call, frame, scope), "a probability", scope)
        case "Mixture":
            return _mixture(call, components, frame, scope)
        case "MultivariateNormal":
            nodes = by_parameter(call, vectors.PARAMETERS)
            return vectors.multivariate(call.span, nodes, components, frame, scope)
        case "Density":
            written = tuple(each for each in call.arguments if not isinstance(each, Slot))
            given = by_parameter(replace(call, arguments=written), DENSITY_ARGUMENTS)
            return density(call, [given["low"], given["high"]], frame, scope)
    family = FAMILIES[call.name.text]
    nodes = by_parameter(call, list(family.parameters))
    fixed: dict[str, Any] = {}
    ranged: dict[str, numbers.Ends] = {}
    for name, rule in family.parameters.items():
        node = nodes[name]
        if rule.takes_label and _is_text(node, scope):
            _refuse_parameter(node, scope)
            fixed[name] = str(next(iter(labels_of(node, frame, scope)), ""))
        elif rule.takes_label or rule is WHOLE:
            fixed[name] = numbers.plain(node, f"`{name}`", rule, frame, scope)
        elif (ends := numbers.ends(node, f"`{name}`", rule, frame, scope)).is_uncertain:
            ranged[name] = ends
        else:
            fixed[name] = ends.low
    if not ranged:
        return family.build(**fixed)
    low, high = (family.build(**fixed, **{n: ends[side] for n, ends in ranged.items()}) for side in (0, 1))
    return Ranged(low, high, tuple(ranged), checks=tuple(x for ends in ranged.values() for x in ends.checks))


def _refuse_parameter(label: Node, scope: Scope) -> None:
    if isinstance(label, Name) and not label.is_quoted and scope.kind_of(label) is Kind.PARAMETER:
        otherwise = f"the parameter, use a family with a spread, such as `Normal({label.text}, 0.1)`"
        raise ModelError(systems.label_or_name(label.span, label.text, otherwise))


def by_parameter(call: Call, parameters: Sequence[str]) -> dict[str, Node]:
    named = {node.name.text: node.value for node in call.arguments if isinstance(node, Named)}
    placed = [node for node in call.arguments if not isinstance(node, Named)]
    found = dict(zip(parameters, placed, strict=False)) | named
    if call.loop or found.keys() != set(parameters) or len(found) != len(call.arguments):
        raise ModelError(outputs.wrong_parameters(call.span, call.name.text, parameters))
    return found


def _mixture(call: Call, components: tuple[str, ...], frame: Frame, scope: Scope) -> Distribution:
    entries = list(_labelled(call, "`weight: Family(...)`", frame, scope))
    stated: dict[Value, _Entry] = {
        f"weight {k}": (each.label, f, s) for k, (each, f, s) in enumerate(entries, 1)
    }
    weights = _probabilities(call, stated, "a weight", scope)
    members = tuple(_distribution(_call(entry.value), components, f, s) for entry, f, s in entries)
    if isinstance(weights, Categorical) and not any(isinstance(member, Imprecise) for member in members):
        return Mixture(tuple(weights.probabilities.values()), members)
    return CredalMixture(weights, members)


def _probabilities(
    call: Call, entries: Mapping[Value, _Entry], name: str, scope: Scope
) -> Categorical | CredalCategorical:
    read = {label: numbers.ends(node, name, PROBABILITY, f, s) for label, (node, f, s) in entries.items()}
    if not any(ends.is_uncertain for ends in read.values()):
        probabilities = {label: ends.low for label, ends in read.items()}
        _check_total(call, tuple(probabilities.values()))
        return Categorical(probabilities)
    intervals: dict[Value, Any] = {label: (ends.low, ends.high) for label, ends in read.items()}
    if not varies(intervals):
        for label, (_, frame, _) in entries.items():
            intervals[label] = tuple(
                np.array(frame.evaluate_exactly(end), dtype=object) for end in read[label].formulas
            )
    return CredalCategorical(intervals, checks=numbers.total_checks(list(read.values()), call.span, scope))


def _categories(call: Call, frame: Frame, scope: Scope) -> dict[Value, _Entry]:
    entries: dict[Value, _Entry] = {}
    for argument, inner_frame, inner in _labelled(call, "`label: probability`", frame, scope):
        for label in labels_of(argument.label, inner_frame, inner, names_are_labels=True)[:1]:
            if label in entries:
                spelt = label if isinstance(label, str) else number(label)
                raise ModelError(chain.stated_twice(argument.span, f"the label `{spelt}`", argument.span))
            entries[label] = argument.value, inner_frame, inner
    return entries


def _check_total(call: Call, probabilities: tuple[Parameter, ...]) -> None:
    if not varies(probabilities) and not adds_up_to_one(probabilities):
        totals = np.ravel(sum(probabilities))
        raise ModelError(outputs.probabilities_not_one(call.span, totals[np.abs(totals - 1).argmax()]))


def _labelled(call: Call, form: str, frame: Frame, scope: Scope) -> Iterator[tuple[Labelled, Frame, Scope]]:
    """Each `left: right`. A loop repeats the last of them."""
    for argument in call.arguments:
        if not isinstance(argument, Labelled):
            raise ModelError(names.wrong_form(argument.span, form))
        if call.loop and argument is call.arguments[-1]:
            lowered, inner = loop(call.loop, scope)
            _, repeated = lowered.unroll(frame)
            yield from ((argument, repeated.take(np.array([k])), inner) for k in range(repeated.size))
        else:
            yield argument, frame, scope


def _is_text(node: Node, scope: Scope) -> bool:
    if (family := family_of(node, scope)) and not (isinstance(node, Name) and node.is_quoted):
        return bool(family[0].labels)
    if not isinstance(node, Name):
        return isinstance(node, Indexed)
    return node.is_quoted or not (scope.kind_of(node) is Kind.NUMBER or is_number_word(node, "pi", scope))


def labels_of(node: Node, frame: Frame, scope: Scope, names_are_labels: bool = False) -> list[Value]:
    """A value for each iteration. Labels have their own name space, which only loop variables enter."""
    if isinstance(node, Name) and (node.is_quoted or node.text not in scope.variables):
        if names_are_labels or _is_text(node, scope):
            return [node.text] * frame.size
    elif (family := family_of(node, scope)) and family[0].labels:
        return [family[0].text(int(value)) for value in frame.evaluate(resolved(read(node, scope)))]
    elif is_state(node, scope):
        return [scope.namespace.states[x] for x in frame.evaluate(state(node, scope))]
    return frame.evaluate(formula(node, scope)).tolist()
