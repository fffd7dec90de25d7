"""Exact entries."""

from collections.abc import Sequence

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning
from icthmc_dsl.diagnostics.catalogue.data import Place, in_row, quoted
from icthmc_dsl.diagnostics.catalogue.wording import listing, number


def entry_or_stay(place: Place, time: str, states: Sequence[str], remedy: str) -> Diagnostic:
    message = (
        f"at time {time} this may be a new entry into {listing(states, 'or')}, or say that the subject"
        " is still there: the chain could have left and come back since it was last known to be there"
    )
    return in_row("entry-or-stay", place, message, remedy)


MARK_IN_TABLE = (
    "add a column that is 1 on each entry and 0 where the subject is still there, and name it with"
    " `columns entry: NAME`"
)
MARK_IN_MODEL = (
    "add `entry = 1` to the readings for a new entry, or `entry = 0` if the subject is still there"
)
MARK_IN_MONITOR = "pass `entry=True` for a new entry, or `entry=False` if the subject is still there"


def entry_or_reading(
    place: Place, name: str, value: float, listed: str, other: str, is_table: bool
) -> Diagnostic:
    message = (
        f"`{name}` is {number(value)}, which stands for `{listed}`; but `{other}` can give that number too,"
        " however seldom, so this would count as a reading and not as an exact entry"
    )
    use = f"add `recode {name} {{ {number(value)}: ended }}`" if is_table else f"observe `{name} = ended`"
    hint = (
        f"for an entry, give `{listed}` the label `Constant(ended)` and {use};"
        " for a reading, add `# icm: allow outlier` to the model"
    )
    return in_row("entry-or-reading", place, message, hint)


def unreadable_mark(place: Place, cell: str) -> Diagnostic:
    message = f"{quoted(cell)} does not say whether the row is an entry"
    hint = "write 1 or true on an entry, and 0, false or nothing on other rows"
    return in_row("unreadable-entry", place, message, hint)


def marked_but_not_listed(place: Place) -> Diagnostic:
    message = "the row is marked as an entry, but its readings rule out every `exact` state"
    hint = "clear the mark; or, if every entry into that state is recorded too, add it to `exact`"
    return in_row("entry-not-exact", place, message, hint)


def marks_without_exact(span: Span) -> Diagnostic:
    message = "this marks entries, but no state is listed as `exact`"
    return error("entry-not-exact", span, message, "list the states that are entered, as in `exact failed`")


def unrecorded_entry(place: Place, times: tuple[str, str], states: Sequence[str]) -> Diagnostic:
    message = (
        f"no process can produce this row: it needs an entry into {listing(states, 'or')} between times"
        f" {times[0]} and {times[1]}, but `exact` says that every entry has its row"
    )
    hint = "add or mark that entry's row; or, if such entries can go unrecorded, take the state off `exact`"
    return warning("impossible", place.span, place.says(message), hint)
