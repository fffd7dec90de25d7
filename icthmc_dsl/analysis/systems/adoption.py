"""Takes a system, from `variable` lines or from a PRISM file, into the namespace."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.analysis.scope import Kind, Namespace, Symbol
from icthmc_dsl.analysis.systems.actions import outcomes, sets_variables
from icthmc_dsl.analysis.systems.starts import Values, named_starts
from icthmc_dsl.analysis.systems.statements import declare_variables, transitions
from icthmc_dsl.diagnostics.catalogue import systems
from icthmc_dsl.model.formulas.expression import Expression, Variable, operation
from icthmc_dsl.model.system import (
    StateSpace,
    StateVariable,
    Synchronisation,
    System,
    Transition,
    Update,
)
from icthmc_dsl.model.system.conditions import may_be_nonzero
from icthmc_dsl.syntax import statements as st

ByType = Mapping[type, Sequence[Any]]  # the statements of the `.icm` file; a type without any gives none


def define_system(by_type: ByType, namespace: Namespace) -> None:
    """The one that the file's own `variable` and `transition` lines describe."""
    has_start = declare_variables(by_type[st.Variable], namespace)
    lowered = transitions(by_type[st.Transition], namespace)
    declared = {each.name: each for family in namespace.variables.values() for each in family}
    is_broken = any(each.keyword in ("", "variable", "transition") for each in by_type[st.Broken])
    is_faulty = any(
        namespace.symbols[name].kind is Kind.VARIABLE for name in namespace.faulty & namespace.symbols.keys()
    )
    if lowered is None or is_broken or is_faulty:
        return
    if not has_start:
        namespace.diagnostics.append(systems.no_variables(by_type[st.Variable][0].span, "a system"))
        return
    variables = [declared[name] for name in has_start]
    if unstarted := [each for each in variables if not has_start[each.name]]:
        if not (starts := named_starts(by_type[st.Initial], by_type[st.Set], variables, namespace)):
            first = unstarted[0]
            namespace.diagnostics.append(systems.no_start(first.span, first.name, first.text(first.low)))
            return
        variables = [replace(each, start=value) for each, value in zip(variables, starts[0], strict=True)]
    _adopt(System(tuple(variables), tuple(lowered), by_type[st.Variable][0].span), by_type, namespace)


def adopt_system(system: System, by_type: ByType, namespace: Namespace) -> StateSpace | None:
    """For an imported one, whose rates are formulas in its variables, parameters and covariates.

    The chain is then made from `namespace.space`. None after a mistake, which is noted.
    """
    for keyword, kind in (("variable", st.Variable), ("transition", st.Transition)):
        namespace.diagnostics += [systems.beside_import(each.span, keyword) for each in by_type[kind]]
    for variable in system.variables:
        namespace.variables[variable.name] = (variable,)
        if variable.name not in namespace.symbols:
            namespace.symbols[variable.name] = Symbol(Kind.VARIABLE, variable.span)

    def rated(group: Sequence[Transition]) -> tuple[Transition, ...]:
        return tuple(replace(t, has_rate=may_be_nonzero(t.rate, namespace.variables, t.span)) for t in group)

    joined = (Synchronisation(each.name, tuple(map(rated, each.parties))) for each in system.synchronisations)
    _adopt(
        replace(system, transitions=rated(system.transitions), synchronisations=tuple(joined)),
        by_type,
        namespace,
    )
    return namespace.space


def _adopt(system: System, by_type: ByType, namespace: Namespace) -> None:
    for keyword, kind in (("states", st.States), ("rate", st.Rate)):
        namespace.diagnostics += [systems.states_and_variables(each.span, keyword) for each in by_type[kind]]
    setting = [each for each in by_type[st.Action] if sets_variables(each, namespace)]
    further = [each for action in setting for each in namespace.attempt(outcomes, action, namespace) or ()]
    starts = named_starts(by_type[st.Initial], by_type[st.Set], system.variables, namespace)
    further += [_from_the_start(system, values) for values in starts]
    from icthmc_dsl.model.system.explorer import explore  # a model with listed states need not load it

    space = namespace.attempt(explore, replace(system, transitions=(*system.transitions, *further)))
    if space is None:
        return
    namespace.system = system
    namespace.space = namespace.outcomes = space
    if further:
        first = len(system.transitions)
        is_further = (space.transitions >= first) & (space.transitions < first + len(further))
        namespace.space, namespace.outcomes = _only(space, ~is_further), _only(space, is_further)
    namespace.states = space.states
    namespace.has_all_states = True


def _only(space: StateSpace, firings: np.ndarray) -> StateSpace:
    return replace(
        space,
        sources=space.sources[firings],
        targets=space.targets[firings],
        transitions=space.transitions[firings],
    )


def _from_the_start(system: System, values: Values) -> Transition:
    """One with no rate, which only leads the search to another initial state."""
    span = system.span
    updates = (
        Update(each.name, Fraction(value), span) for each, value in zip(system.variables, values, strict=True)
    )
    guard = _is_start(system.variables) if system.initial is None else system.initial
    return Transition("an `initial` line", span, guard, tuple(updates))


def _is_start(variables: Sequence[StateVariable]) -> Expression:
    tests = [operation(["="], [Variable(each.name), Fraction(each.start)], each.span) for each in variables]
    return operation(["and"] * (len(tests) - 1), tests, variables[0].span)
