"""The names of fitted numbers, from their places. Saved fits store them, so they must not change."""

from collections.abc import Sequence

from icthmc_dsl.analysis.fitting.marks import Form
from icthmc_dsl.analysis.fitting.nodes import has_fit
from icthmc_dsl.analysis.formulas import state
from icthmc_dsl.analysis.listings import states_in
from icthmc_dsl.analysis.readings.outputs import labels_of
from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.analysis.states import members_of, name_of
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.chain.states import indexed_name
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.traversal import words_in

_MOST_NAMED = 4  # states in the name of a number that they share


def rate_name(statement: st.Rate | st.Transition, scope: Scope) -> str:
    if isinstance(statement, st.Transition):
        family = name_of(statement.name).text
        indices = members_of(statement.name, Frame(), scope)[1][:1].ravel().tolist()
        return indexed_name(family, indices) if indices else family
    targets = ", ".join(state_name(each, scope) for each in statement.targets)
    return f"{state_name(statement.source, scope)} -> " + (
        f"({targets})" if statement.targets[1:] else targets
    )


def state_name(node: ex.Node, scope: Scope) -> str:
    return scope.namespace.states[Frame().evaluate(state(node, scope, is_initial=True))[0]]


def keys_name(keys: Sequence[ex.Node], scope: Scope) -> str:
    texts: list[str] = []
    for key in keys:
        if isinstance(key, ex.Indexed) and scope.kind_of(key.name) is Kind.VARIABLE:
            texts += [indexed_name(key.name.text, k) for k in members_of(key, Frame(), scope)[1].tolist()]
        elif isinstance(key, ex.Name):
            texts.append(key.text)
        else:
            states = states_in([key], scope).expand(Frame()).values
            texts += [scope.namespace.states[each] for each in states.tolist()]
    return ", ".join(texts if len(texts) <= _MOST_NAMED else [texts[0], "...", texts[-1]])


def label_name(argument: ex.Labelled, count: int, form: Form, scope: Scope) -> str:
    """One that follows a system's variables goes by its place in the list."""
    label = argument.label
    if not has_fit(argument.value) or words_in([label]) & scope.namespace.variables.keys():
        return str(count)
    if form is Form.CHANCE and isinstance(label, ex.Where):
        return state_name(label, scope)
    (value,) = labels_of(label, Frame(), scope, names_are_labels=True)
    return value if isinstance(value, str) else number(value)
