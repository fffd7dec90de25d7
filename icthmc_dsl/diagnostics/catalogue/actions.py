"""Actions, and the times at which they are taken."""

from collections.abc import Sequence

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning
from icthmc_dsl.diagnostics.catalogue.data import Place, in_row, quoted
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, listing, number

READINGS_COME_FIRST = (
    "at one time the readings come before the action; give a reading that was taken after it a later time"
)


def _spelt(name: str) -> str:
    return name if name.isidentifier() or name.endswith("]") else f'"{name}"'


def undeclared(span: Span, name: str, known: Sequence[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or f"declare it, as in `action {_spelt(name)} {{ STATE: NEW_STATE }}`"
    return error("unknown-name", span, f"expected an action, but there is no `action {_spelt(name)}`", hint)


def unknown_in_row(place: Place, cell: str, known: Sequence[str]) -> Diagnostic:
    hint = (
        f"write {listing(known, 'or')}, one to a row, or leave the cell empty; "
        "`recode action { CODE: NAME }` translates a code, and `CODE: NA` one that changes no state"
    )
    message = f"{quoted(cell)} is not an action of the model"
    hint = f"{did_you_mean(cell, known)} {hint}".strip()
    return in_row("unknown-action", place, message, hint)


def unread_column(span: Span, header: str, action: str) -> Diagnostic:
    message = f"the column {quoted(header)} would be ignored, but it has the name of an action"
    name = _spelt(header)
    hint = (
        f"if it marks the rows that take it, add `columns action: {name}` and "
        f"`recode action {{ 1: {_spelt(action)}, 0: NA }}` with its own codes; otherwise add `ignore {name}`"
    )
    return error("unread-readings", span, message, hint)


def several_outcomes(span: Span) -> Diagnostic:
    hint = "give each its chance, as in `Categorical(a: 0.5, b: 0.5)`, or `[0, 1]` for one that is unknown"
    return error("wrong-form", span, "this names a set of states, but no chances for them", hint)


def staying_by_word(span: Span, word: str) -> Diagnostic:
    hint = "leave this entry out: a state that the action does not mention stays as it is"
    return error("unknown-name", span, f"expected a state, but `{word}` is not declared", hint)


def observed(span: Span) -> Diagnostic:
    return error("wrong-form", span, "an action is done, and is no reading", "write `do NAME at TIME`")


def rest_unstated(span: Span, total: float, source: str, is_alone: bool) -> Diagnostic:
    """`is_alone` says whether the entry is for just that state."""
    message = f"the chances add up to at most {number(total)}, and nothing says where the rest goes"
    if is_alone:
        staying = f"add `{_spelt(source)}: [0, 1]`"
    else:
        staying = "write `s: Categorical(..., s: [0, 1]) for s in {...}`"
    hint = f"if the state then stays as it is, {staying}; otherwise add the state that it moves to"
    return error("probabilities-not-one", span, message, hint)


def follows_the_rows(span: Span) -> Diagnostic:
    message = "a `do` line cannot depend on `last` or `observations`, which move as rows are added"
    hint = "plan it in a query, as in `| do NAME at last + 7`, or name it in the table's `action` column"
    return error("wrong-form", span, message, hint)


def before_first_row(span: Span, time: str, start: str) -> Diagnostic:
    message = f"the action at {time} is before the first row, at {start}, where the chain starts"
    hint = (
        "for an action that `initial` already allows for, remove the line; otherwise give an earlier `start`"
    )
    return error("time-before-start", span, message, hint)


def before_reading(place: Place, name: str, time: str, reading: str) -> Diagnostic:
    message = f"`{name}` at {time} would come before the reading at {reading}, which was made without it"
    hint = (
        "if it was done, state it on a `do` line or in the table's `action` column; to ask what it would "
        "have led to, hide the later readings, as in `| data until t, do NAME at t`"
    )
    return in_row("action-before-reading", place, message, hint)


def repeated(place: Place, name: str, time: str) -> Diagnostic:
    message = f"`{name}` is stated again for time {time}, and taking it twice differs from taking it once"
    hint = "if it was done once, keep one mention; if twice, add `# icm: allow repeated-action` to the model"
    return in_row("repeated-action", place, message, hint)


def average_after_plan(span: Span, name: str, line: int) -> Diagnostic:
    message = f"the long run begins after the last `{name}` of line {line}, so it leaves that plan out"
    hint = (
        "for the average under the plan, write `E(time in S during [0, T]) / T` or `E(f during [0, T]) / T`; "
        "for the time after it, add `# icm: allow average-after-plan` to the model"
    )
    return error("average-after-plan", span, message, hint)


def reading_after(place: Place, name: str, time: str) -> Diagnostic:
    message = f"this reading follows `{name}` at time {time}, but counts as made before it"
    return warning("reading-after-action", place.span, place.says(message), READINGS_COME_FIRST)


def if_unrecorded(name: str) -> str:
    """A hint for a row that is impossible without this action."""
    return f"if `{name}` was done before this row, record it at its time"


def unused(span: Span, name: str) -> Diagnostic:
    hint = f"take it with `do {_spelt(name)} at TIME` or in the table's `action` column, or remove it"
    return warning("unused-name", span, f"`action {_spelt(name)}` is never used", hint)
