"""Actions that set variables. The search takes them as it takes transitions, so their outcomes are states."""

from collections.abc import Sequence
from fractions import Fraction

from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.readings.numbers import interval_ends
from icthmc_dsl.analysis.scope import Namespace, Scope
from icthmc_dsl.analysis.states import name_of
from icthmc_dsl.analysis.systems.statements import assignments, each_iteration, update_of
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import names, systems
from icthmc_dsl.model.formulas.expression import operate
from icthmc_dsl.model.system import Transition
from icthmc_dsl.model.system.conditions import may_be_nonzero
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.traversal import words_in


@dataclass(frozen=True, eq=False)
class Chance:
    """What stands for the rate in one outcome of an action."""

    action: st.Action
    node: ex.Node | None  # None if the outcome is certain
    scope: Scope


def sets_variables(action: st.Action, namespace: Namespace) -> bool:
    """Rather than giving an outcome for sets of states."""
    keys = (key for row in action.rows for key in row.keys if isinstance(key, ex.Name | ex.Indexed))
    return bool(action.guard) or any(name_of(key).text in namespace.variables for key in keys)


def outcomes(action: st.Action, namespace: Namespace) -> Sequence[Transition]:
    scope = Scope(namespace).in_a_state(words_in([action]))
    name = f"action {action.name.text}"
    guard = formula(action.guard, scope) if action.guard else Fraction(1)
    changes = assignments(action.rows, scope)
    draws = [each for each in changes if isinstance(each[1], ex.Call) and each[1].name.text == "Categorical"]
    if len(draws) > 1:
        raise ModelError(systems.several_draws(draws[1][1].span))
    certain = tuple(update_of(*each) for each in changes if not draws or each is not draws[0])
    if not draws:
        return [Transition(name, action.span, guard, certain, Chance(action, None, scope))]
    variable, call, scope = draws[0]
    assert isinstance(call, ex.Call)
    known = {each.name for family in namespace.variables.values() for each in family}
    found = []
    for argument in call.arguments:
        if not isinstance(argument, ex.Labelled):
            raise ModelError(names.wrong_form(argument.span, "`value: probability`"))
        for inner in each_iteration(call.loop if argument is call.arguments[-1] else None, scope):
            updates = (*certain, update_of(variable, argument.label, inner))
            ends = [
                may_be_nonzero(formula(end, inner), known, call.span) for end in interval_ends(argument.value)
            ]
            is_possible = operate(["max"], [operate(["abs"], [end], call.span) for end in ends], call.span)
            chance = Chance(action, argument.value, inner)
            found.append(Transition(name, call.span, guard, updates, chance, is_possible))
    return found
