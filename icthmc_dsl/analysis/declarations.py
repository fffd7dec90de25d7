"""Enters every name before any is used, then defines constants and sets in the order that they need."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from icthmc_dsl.analysis.covariates import declared_labels
from icthmc_dsl.analysis.dates.instants import timed
from icthmc_dsl.analysis.listings import states_in
from icthmc_dsl.analysis.scope import DATA_COLUMNS, Kind, Namespace, NotYetDefined, Scope, Symbol
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import covariates, names
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.covariates import Covariate, Timing
from icthmc_dsl.model.formulas.expression import Variable, simplify
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.syntax import parse_expression
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.dates import moments_in
from icthmc_dsl.syntax.expressions import Indexed, Name, Node

Constants = Mapping[str, Any]  # numbers, or the text of expressions
_DECLARING = (
    "",
    "states",
    "variable",
    "set",
    "function",
    "const",
    "param",
    "covariate",
    "lookup",
    "action",
    "output",
)


def declare(statements: Iterable[Node], namespace: Namespace) -> None:
    families = set()  # several statements may add to one
    for statement in statements:
        if isinstance(statement, st.Broken) and statement.keyword in _DECLARING:
            namespace.faulty |= statement.words
        for name, kind in _declared(statement):
            symbol = namespace.symbols.setdefault(name.text, Symbol(kind, name.span))
            is_member = kind is Kind.FAMILY or isinstance(getattr(statement, "name", None), Indexed)
            if symbol.span is name.span and is_member:
                families.add(name.text)
            if symbol.span is not name.span and not (
                is_member and kind is symbol.kind and name.text in families
            ):
                namespace.diagnostics.append(names.duplicate_name(name.span, name.text, symbol.span))
                namespace.faulty.add(name.text)
            elif isinstance(statement, st.Covariate):
                _define_covariate(name, statement, namespace)


def _define_covariate(name: Name, statement: st.Covariate, namespace: Namespace) -> None:
    labels = namespace.attempt(declared_labels, statement.labels) if statement.labels else ()
    settle(name, None if labels is None else Variable(name.text), namespace)
    namespace.covariates[name.text] = Covariate(name.text, name.span, Timing(statement.timing), labels or ())
    if statement.labels and namespace.covariates[name.text].grows:
        namespace.diagnostics.append(covariates.labels_grow(statement.labels.span, name.text))
    if name.text in DATA_COLUMNS:
        namespace.diagnostics.append(names.reserved_name(name.span, name.text, "data"))


def _declared(statement: Node) -> Iterator[tuple[Name, Kind]]:
    match statement:
        case st.States():
            for entry in statement.entries:
                yield (entry.name, Kind.FAMILY) if isinstance(entry, Indexed) else (entry, Kind.STATE)
        case st.Set():
            yield statement.name, Kind.SET
        case st.Function() | st.FunctionFormula():
            yield statement.name, Kind.FUNCTION
        case st.Lookup():
            yield statement.name, Kind.LOOKUP
        case st.Const():
            yield statement.name, Kind.NUMBER
        case st.Param(name=Name() as name) | st.Param(name=Indexed(name=name)):
            yield name, Kind.PARAMETER
        case st.Variable(name=Name() as name) | st.Variable(name=Indexed(name=name)):
            yield name, Kind.VARIABLE
        case st.Covariate():
            yield from ((name, Kind.NUMBER) for name in statement.names)
        case st.Output():
            yield from ((name, Kind.OUTPUT) for name in statement.components)


def owns(name: Name, namespace: Namespace) -> bool:
    """Whether this declaration is the one that counts, rather than a duplicate."""
    return namespace.symbols[name.text].span is name.span


def settle(name: Name, value: Any, namespace: Namespace) -> None:
    """None stands for a definition with mistakes."""
    if owns(name, namespace):
        namespace.symbols[name.text].value = value
        if value is None:
            namespace.faulty.add(name.text)


def define_constants(
    statements: Sequence[st.Const], overrides: Constants, namespace: Namespace, imported: Iterable[str] = ()
) -> None:
    """An override may also name an `imported` constant."""
    declared = [statement.name.text for statement in statements]
    overrides = {composed(str(name)): value for name, value in overrides.items()}
    known = [*declared, *(name for name in imported if name not in namespace.symbols)]
    for name in overrides:
        if (symbol := namespace.symbols.get(name)) and symbol.kind is Kind.PARAMETER:
            namespace.diagnostics.append(names.overridden_parameter(Span("<constants>"), name))
        elif name not in known and name not in namespace.faulty and not namespace.has_broken_import:
            namespace.diagnostics.append(names.unknown_override(Span("<constants>"), name, known))

    def value(statement: st.Const) -> Any:
        name = statement.name.text
        node = statement.value
        if name in overrides:
            node = parse_expression(_as_text(overrides[name]), f"<constant {name}>")
        found = timed(node, Scope(namespace))
        namespace.symbols[name].sense = found.sense
        return simplify(found.expression)

    _define_in_order(statements, value, namespace)


def _as_text(override: Any) -> str:
    """A shell takes the quotes off a date with a time of day, and a `datetime` has none."""
    text = str(override)
    return f'"{text}"' if re.search("[:a-zA-Z]", text) and moments_in(text) else text


def define_sets(statements: Sequence[st.Set], namespace: Namespace) -> None:
    def members(statement: st.Set) -> Ints:
        states = states_in([statement.value], Scope(namespace)).expand(Frame()).values
        return states[np.sort(np.unique(states, return_index=True)[1])]

    _define_in_order(statements, members, namespace)


def _define_in_order(
    statements: Sequence[st.Const | st.Set], define: Callable[[Any], Any], namespace: Namespace
) -> None:
    """A definition that needs another waits on a stack of our own, so a long chain cannot overflow."""
    remaining = {s.name.text: s for s in reversed(statements) if owns(s.name, namespace)}
    waiting: dict[str, st.Const | st.Set] = {}
    while waiting or remaining:
        name, statement = (waiting or remaining).popitem()
        outcome = namespace.attempt(partial(_try, define, remaining, waiting), statement)
        if isinstance(outcome, NotYetDefined):
            waiting |= {name: statement, outcome.name: remaining.pop(outcome.name)}
        else:
            settle(statement.name, outcome, namespace)


def _try(
    define: Callable[[Any], Any], remaining: Mapping, waiting: Mapping, statement: st.Const | st.Set
) -> Any:
    try:
        return define(statement)
    except NotYetDefined as needed:
        if needed.name in remaining:
            return needed
        through = list(waiting)[list(waiting).index(needed.name) :] if needed.name in waiting else []
        raise ModelError(
            names.circular_definition(statement.name.span, [statement.name.text, *through])
        ) from None
