"""Braces that give every state one thing: a function's number, or an output's distribution."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from icthmc_dsl.analysis.arrows import amounts_on_edges, has_arrow
from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.listings import iterations, states_in
from icthmc_dsl.analysis.repeats import repeats
from icthmc_dsl.analysis.scope import AlreadyReported, Namespace, Scope
from icthmc_dsl.analysis.systems.frames import with_variables
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import chain, names
from icthmc_dsl.diagnostics.catalogue.numbers import interval_as_number
from icthmc_dsl.diagnostics.catalogue.syntax import UNCERTAIN_AMOUNT
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Name, Node, Row, Vector, is_word

T = TypeVar("T")
# Makes a row's value from its states and a frame that has an iteration for each of them.
Reader = Callable[[Node, Ints, Frame, Scope], T]
_Keys = tuple[Ints, Frame, Scope]


def function_values(statement: st.Function, namespace: Namespace) -> Function:
    values = np.zeros(len(namespace.states))

    def read(node: Node, states: Ints, frame: Frame, scope: Scope) -> bool:
        if isinstance(node, Vector):
            raise ModelError(replace(interval_as_number(node.span), hint=UNCERTAIN_AMOUNT))
        values[states] = frame.evaluate(formula(node, scope))
        return True

    arrows = [row for row in statement.rows if has_arrow(row)]
    others = [row for row in statement.rows if not has_arrow(row)]
    if others or not arrows:
        read_table(statement.name, others, "value", read, namespace)
    return Function(values, amounts_on_edges(arrows, namespace) if arrows else None)


def formula_values(node: Node, namespace: Namespace) -> Function:
    states = np.arange(len(namespace.states))
    _, frame, scope = with_variables(node, states, Frame(len(states)), Scope(namespace))
    value = formula(node, scope)
    if not namespace.has_all_states:
        raise AlreadyReported
    return Function(frame.evaluate(value))


def read_table(
    name: Name,
    rows: Sequence[Row],
    what: str,
    read: Reader[T],
    namespace: Namespace,
    is_partial: bool = False,
) -> list[T]:
    """Reports the mistakes of every row, and checks that each state is covered once, or at most once."""
    keys = [namespace.attempt(_keys, row, namespace) for row in rows]
    groups = [key[0] if key else np.arange(0) for key in keys]
    rest = np.flatnonzero(
        np.bincount(np.concatenate([np.arange(0), *groups]), minlength=len(namespace.states)) == 0
    )
    defaults = [place for place, row in enumerate(rows) if any(is_word(key, "else") for key in row.keys)]
    if defaults and keys[defaults[0]]:
        keys[defaults[0]] = (rest, Frame(len(rest)), Scope(namespace))
    results = [
        namespace.attempt(lambda node, key: read(node, *with_variables(node, *key)), row.value, key)
        for row, key in zip(rows, keys, strict=True)
        if key
    ]
    mistakes = [
        chain.stated_twice(rows[later].span, f"the {what} for `{namespace.states[key]}`", rows[earlier].span)
        for later, earlier, key in repeats(groups)
    ]
    mistakes += [chain.stated_twice(rows[k].span, "`else`", rows[defaults[0]].span) for k in defaults[1:]]
    if len(rest) and not (defaults or is_partial) and all(keys) and namespace.has_all_states:
        missing = [namespace.states[state] for state in rest[:MOST_LISTED]]
        mistakes.append(chain.states_left_out(name.span, name.text, what, missing, len(rest)))
    if mistakes or not all(keys) or not namespace.has_all_states or any(result is None for result in results):
        raise ModelError(*mistakes) if mistakes else AlreadyReported
    return [result for result in results if result is not None]


def _keys(row: Row, namespace: Namespace) -> _Keys:
    if any(is_word(key, "else") for key in row.keys):
        if row.loop or len(row.keys) > 1:
            raise ModelError(names.wrong_form(row.span, "`else` on its own, with no loop"))
        return np.arange(0), Frame(0), Scope(namespace)
    frame, scope = iterations(row.loop, Scope(namespace))
    parents, states = states_in(row.keys, scope).expand(frame)
    return states, frame.take(parents), scope
