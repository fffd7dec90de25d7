"""What is allowed, but probably not meant."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from icthmc_dsl.diagnostics import Diagnostic, Span, warning
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, listing, number

# Stops at what a table may truly hold. A comment anywhere in the model says that it does.
WAIVABLE = (
    "doubtful-discount",
    "doubtful-growth",
    "doubtful-last",
    "doubtful-subject",
    "doubtful-unit",
    "fit-blank-endings",
    "repeated-action",
    "average-after-plan",
    "repeated-row",
    "row-above-header",
    "shared-column",
    "similar-subjects",
    "unused-override",
)
SILENCEABLE = (
    "changes-nothing",
    "fit-at-edge",
    "fit-inexact",
    "fit-restarted",
    "fit-weak",
    "idle-constraint",
    "impossible",
    "never-fires",
    "no-data",
    "no-such-jump",
    "outlier",
    "reading-after-action",
    "repeated-reading",
    "short-loop",
    "skipped-property",
    "slow-run",
    "tied-rows",
    "unreachable-state",
    "unused-name",
    *WAIVABLE,
)
_GIVE_DATA = 'add `data "FILE"`, or pass `--data`'


class Some(NamedTuple):
    """The first few names of a set of states."""

    names: Sequence[str]
    total: int

    def __str__(self) -> str:
        return listing(self.names, "or", self.total)


def bad_allow(span: Span, code: str) -> Diagnostic:
    if not code:
        hint = "write `# icm: allow CODE`, as in `# icm: allow tied-rows`"
        return warning("bad-allow", span, "this comment silences nothing", hint)
    hint = did_you_mean(code, SILENCEABLE) or (
        "use the code of a warning, or the one that an error's hint gives, and put a reason after another `#`"
    )
    return warning("bad-allow", span, f"`{code}` is not the code of a warning that can be silenced", hint)


def unused_name(span: Span, keyword: str, name: str) -> Diagnostic:
    return warning("unused-name", span, f"`{keyword} {name}` is never used", "use it, or remove it")


def empty_loop(span: Span, query: str) -> Diagnostic:
    message = f"this loop has no values, so `{query}` has no rows"
    return warning("short-loop", span, message, "put the lower end first, and check any `if`")


def lone_value(span: Span, value: float) -> Diagnostic:
    message = f"this range goes in steps of 1, so it holds only {number(value)}"
    return warning("short-loop", span, message, "add `step` and its size, as in `0..0.5 step 0.1`")


def unreachable(span: Span, states: Some) -> Diagnostic:
    subject = listing(states.names, total=states.total) + (" is" if states.total == 1 else " are")
    message = f"{subject} unreachable: no path of positive rates leads there from an initial state"
    hint = f"add a rate into `{states.names[0]}`, give it an initial probability, or remove it"
    return warning("unreachable-state", span, message, hint)


def idle_constraint(span: Span, is_empty: bool) -> Diagnostic:
    cause = "its loop has no values" if is_empty else "the other statements already imply it"
    hint = "check the loop's ranges" if is_empty else "check its direction and its numbers"
    return warning(
        "idle-constraint", span, f"this constraint changes nothing: {cause}", f"{hint}, or remove it"
    )


def slow_run(span: Span, edge: str, rate: float, jumps: float, states: int, seconds: float) -> Diagnostic:
    time = f"{seconds / 3600:.2g} hours" if seconds >= 5400 else f"{seconds / 60:.0f} minutes"
    message = (
        f"a run will be slow, about {time} for each pass: the rate `{edge}` is up to {rate:.4g}, "
        f"which makes about {jumps:.2g} jumps on {states:,} states"
    )
    return warning("slow-run", span, message, "shorten the horizon, or merge the states that this rate joins")


def table_not_found(span: Span, path: str) -> Diagnostic:
    hint = "correct the path, which is relative to the model file, or pass `--data`"
    return warning("no-data", span, f"there is no file `{path}`, so the data is not checked", hint)


def needs_table(refusal: Diagnostic) -> Diagnostic:
    return warning("no-data", refusal.span, f"this cannot run without data: {refusal.message}", _GIVE_DATA)


def no_state_fits(place: Place, time: str) -> Diagnostic:
    message = f"no state can produce the readings at time {time}, so they are impossible"
    return _impossible(place, message, "correct the readings, or give them a probability in some state")


def not_initial(place: Place, time: str, initial: Some, observed: Some) -> Diagnostic:
    message = (
        f"the readings at the start, time {time}, are impossible: "
        f"they need {observed}, but the chain starts in {initial}"
    )
    hint = (
        f"correct the readings, or add `initial {observed.names[0]} in [0, 1]`; if first rows give the "
        "state, write `initial observed` in place of the `initial` lines"
    )
    return _impossible(place, message, hint)


def no_path(place: Place, times: tuple[str, str], before: Some, after: Some, is_entry: bool) -> Diagnostic:
    earlier, time = times
    message = (
        f"the readings at time {time} are impossible: no path leads from {before}, where the chain "
        f"must be at time {earlier}, to {'a first entry into ' * is_entry}{after}"
    )
    return _impossible(place, message, "correct this row or an earlier one, or add the missing rate")


def with_other_lines(found: Diagnostic, lines: Sequence[Span]) -> Diagnostic:
    if not lines:
        return found
    return replace(
        found, message=f"{found.message} (this is also the time of {listing(list(map(str, lines)))})"
    )


def _impossible(place: Place, message: str, hint: str) -> Diagnostic:
    return warning("impossible", place.span, place.says(message), hint)


def more_warnings(span: Span, code: str, count: int) -> Diagnostic:
    message = f"`{code}` applies in {count:,} more place{'s' * (count > 1)}, from here on"
    return Diagnostic("more-warnings", "note", message, "deal with those shown, and lint again", span)
