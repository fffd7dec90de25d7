"""Mistakes in variables and transitions, and what lint says of them."""

from collections.abc import Sequence
from typing import SupportsFloat

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning
from icthmc_dsl.diagnostics.catalogue.data import Place, in_row, quoted
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, listing, number

MOST_WRITTEN_OUT = 10_000  # variables or transitions of one loop: each is analysed and explored on its own


def too_long_a_loop(span: Span) -> Diagnostic:
    message = f"this would be written out more than {MOST_WRITTEN_OUT:,} times"
    return error("too-many-parts", span, message, "count parts that are alike in one variable")


def label_or_name(span: Span, label: str, otherwise: str) -> Diagnostic:
    message = f"`{label}` may be a label here, or what is declared under that name"
    hint = f'for a label, write `"{label}"`; for {otherwise}'
    return error("label-or-name", span, message, hint)


def signed_update(span: Span, name: str) -> Diagnostic:
    written = span.text[span.column : span.end - 1].strip()
    message = f"this may set `{name}` to {written}, or add that to it"
    hint = f"write `{name}: {written}`, or `{name}: {name} + {written}`"
    return error("signed-update", span, message, hint)


def states_and_variables(span: Span, keyword: str) -> Diagnostic:
    message = f"a model with variables has no `{keyword}` lines"
    hint = "its states are the values that the variables reach; write `variable` and `transition` lines alone"
    return error("states-and-variables", span, message, hint)


def no_variables(span: Span, word: str) -> Diagnostic:
    hint = "describe the states by lines such as `variable working in 0..4 = 4`, in place of `states`"
    return error("no-variables", span, f"`{word}` needs variables, and the model has none", hint)


def beside_import(span: Span, keyword: str) -> Diagnostic:
    message = f"the imported model already gives every {keyword}"
    return error("beside-import", span, message, "add this one to the imported file")


def misplaced_variable(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` is a variable of the state, and has no value here"
    hint = (
        f"for the states in which it has some values, write `where {name} = ...`; for its value, "
        f"`function f = {name}`; in a transition, test it after `when`"
    )
    return error("misplaced-variable", span, message, hint)


def wrong_values(span: Span, name: str, cause: str) -> Diagnostic:
    hint = "give whole numbers in a row, as in `0..4`, or labels, as in `{idle, busy}`"
    return error("variable-values", span, f"the values of `{name}` {cause}", hint)


def not_a_value(span: Span, name: str, value: str, known: Sequence[str], is_labelled: bool) -> Diagnostic:
    hint = f"its values are {listing(known) if is_labelled else '..'.join(known)}"
    return error("not-a-value", span, f"`{name}` cannot be `{value}`", did_you_mean(value, known) or hint)


def labels_as_numbers(span: Span, name: str, label: str) -> Diagnostic:
    hint = f"compare it by `=`, `!=` or `in`, as in `if({name} = {label}, 1, 0)`"
    return error("labels-as-numbers", span, f"`{name}` holds labels, which have no size or order", hint)


def no_start(span: Span, name: str, example: str) -> Diagnostic:
    hint = f"add one, as in `= {example}`; the states are those that can be reached from there"
    return error("no-start-value", span, f"`{name}` has no value to start from", hint)


def no_such_variable(span: Span, name: str, first: str, last: str) -> Diagnostic:
    hint = f"they run from `{first}` to `{last}`; narrow the loop, or add an `if` to it"
    return error("no-such-variable", span, f"there is no variable `{name}`", hint)


def open_index(span: Span, family: str) -> Diagnostic:
    message = f"this index of `{family}` must be a fixed number here"
    hint = f"to choose a member by a value `k`, write `sum(if(i = k, {family}[i], 0) for i in ...)`"
    return error("open-index", span, message, hint)


def not_one_state(span: Span, states: Sequence[str], total: int, is_initial: bool = False) -> Diagnostic:
    if not total:
        hint = "the states are those that can be reached from the start, or from an `initial` line"
        return error("not-one-state", span, "one state is needed here, but this names none", hint)
    message = f"one state is needed here, but this holds {listing(states, total=total)}"
    hint = f'choose one, by its name, as in `"{states[0]}"`, or by a `where` that fixes each variable'
    if is_initial:
        written = span.text[span.column - 1 : span.end - 1]
        hint += (
            f"; for a probability that they may share in any way, write `constraint initial({written}) = ...`"
        )
    return error("not-one-state", span, message, hint)


def no_such_state(span: Span, name: str, example: str) -> Diagnostic:
    hint = f'give each variable a value that is reached, as in `"{example}"`; for several states, use `where`'
    return error("no-such-state", span, f"the system has no state `{name}`", hint)


def pairs_in_braces(place: Place, cell: str, members: Sequence[str]) -> Diagnostic:
    message = f"{quoted(cell)} may mean that all of these hold, or that one does"
    either = ", ".join(f'"{member}"' for member in members)
    hint = f"for all, leave out the braces; for one, write `{{{either}}}`"
    return in_row("all-or-any", place, message, hint)


def several_draws(span: Span) -> Diagnostic:
    hint = "set the other variable in a second action, and take the two one after the other"
    return error("several-draws", span, "an action may leave only one variable to chance", hint)


def wrong_spread(span: Span, percent: SupportsFloat) -> Diagnostic:
    message = f"a spread must lie between 0% and 100%, not at {number(percent)}%"
    return error("wrong-spread", span, message, "give wider rates intervals of their own")


def spread_on_hull(span: Span) -> Diagnostic:
    hint = "remove the `spread` line, and give each other rate its own margin"
    return error("wrong-spread", span, "`spread` cannot widen a hull", hint)


def never_fires(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` can never fire: in every state that is reached, its guard fails or its rate is 0"
    return warning("never-fires", span, message, "check the guard and the start, or remove the transition")


def changes_nothing(span: Span, name: str) -> Diagnostic:
    hint = "list what it changes in its braces, as in `{ working: working - 1 }`, or count it with `jumps`"
    return warning("changes-nothing", span, f"`{name}` never changes the state", hint)
