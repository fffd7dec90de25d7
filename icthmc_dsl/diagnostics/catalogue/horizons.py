"""Queries over windows and infinite horizons, verdicts and `likeliest`."""

from collections.abc import Iterable

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, number

MOST_PRODUCT_EDGES = 50_000_000
MOST_COMPARED_STATES = 1000


def event_too_intricate(span: Span, limit: int) -> Diagnostic:
    message = f"deciding this event means telling apart more kinds of past than the limit of {limit:,}"
    hint = "use fewer alternatives that stay open at once; a plain `and` of any length needs only two kinds"
    return error("event-too-intricate", span, message, hint)


def total_of_both_signs(span: Span) -> Diagnostic:
    message = "this total may have no limit: the chain can go on for ever both gaining and losing"
    hint = "add `discount`, end the window, or ask for the long-run rate with `average(f)`"
    return error("total-of-both-signs", span, message, hint)


def total_until_of_both_signs(span: Span) -> Diagnostic:
    message = "this total may have no limit: the chain can put off its end at will, both gaining and losing"
    hint = "ask for the gains and the losses as two functions"
    return error("total-of-both-signs", span, message, hint)


def jumps_at_an_instant(span: Span) -> Diagnostic:
    message = "this function pays on jumps, so it has no value at one time"
    hint = "add it up with `during [a, b]` or `until S`, or ask for its long-run rate with `average(...)`"
    return error("jumps-at-an-instant", span, message, hint)


def not_a_transition(span: Span, name: str, known: Iterable[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or "write an arrow, as in `jumps(down -> up)`; an action is no jump"
    return error("unknown-name", span, f"expected a transition or an arrow, but `{name}` is neither", hint)


def no_such_jump(span: Span) -> Diagnostic:
    message = "the chain has no such jump, so nothing is counted for it"
    return warning("no-such-jump", span, message, "check the arrow's direction; an action is no jump")


def total_before_observation(span: Span, begin: float, latest: float, subject: str) -> Diagnostic:
    message = f"this begins at {number(begin)}, but uses an observation{_of(subject)} at {number(latest)}"
    hint = f"add `| data until {number(begin)}` inside the brackets, or begin at `last`"
    return error("total-before-observation", span, message, hint)


def open_beginning(span: Span, known: float, last: float, uses_data: bool, subject: str) -> Diagnostic:
    moment = "the end of the data that it uses" if uses_data else "the start"
    message = f"this wait could begin at {moment}, {number(known)}, "
    message += f"or at the last row{_of(subject)}, {number(last)}"
    start = f"`after {number(known)}` (`after first` under `start first`)"
    hint = f"before the condition, write {'`after` and its time' if uses_data else start}, or `after last`"
    return error("open-beginning", span, message, hint)


def mean_of_ended(span: Span, subject: str) -> Diagnostic:
    message = (
        "this mean could be of waits from each subject's start, or from its last row, "
        f"where nothing is left of the wait{_of(subject)}"
    )
    hint = (
        "for waits from the start, write `after first | no data`; for those from the last row, `after last`, "
        "and for the survivors alone run a table of just them"
    )
    return error("open-beginning", span, message, hint)


def last_of_plan(span: Span, end: str, subject: str, is_wait: bool) -> Diagnostic:
    message = f"this could count from the last reading{_of(subject)}, or from the last row of the plan, {end}"
    if is_wait:
        return error("open-beginning", span, message, "write `after` and the reading's time, or `after last`")
    hint = "write the reading's time for `last`; for the plan's last row, add `# icm: allow doubtful-last`"
    return error("doubtful-last", span, message, hint)


def from_and_last(span: Span, start: str, subject: str) -> Diagnostic:
    message = f"`from` could give the state at the start, or at the last row{_of(subject)}"
    hint = (
        f"for so long after being in that state, write the start for `last`: {start}, or `first` under "
        "`start first`; "
        "for the state at the start and a time after the last row, add `# icm: allow doubtful-last`"
    )
    return error("doubtful-last", span, message, hint)


def percentage(span: Span, value: float) -> Diagnostic:
    message = f"a probability is compared with {number(value)}, which it can never reach"
    return error("percentage", span, message, f"for {number(value)}%, write {number(value / 100)}")


def reversed_window(span: Span, begin: float, end: float, subject: str) -> Diagnostic:
    message = f"the window{_of(subject)} is reversed: it begins at {number(begin)} and ends at {number(end)}"
    return error("reversed-window", span, message, "put the earlier time first")


def infinite_start(span: Span) -> Diagnostic:
    hint = "begin at a finite time; for the long run, ask `P(S at infinity)` or `E(f at infinity)`"
    return error("misplaced-infinity", span, "a window or a wait cannot begin at `infinity`", hint)


def infinity_in_event(span: Span) -> Diagnostic:
    message = "`at infinity` is a limit of bounds, not a moment, so it cannot be part of an event"
    hint = "ask it in a query of its own, or write `ever S during [t, infinity]`"
    return error("misplaced-infinity", span, message, hint)


def reading_in_event(span: Span) -> Diagnostic:
    message = "a new reading cannot be combined with `and`, `or` or `not`"
    return error("reading-in-event", span, message, "ask for its probability in a query of its own")


def negative_discount(span: Span, rate: float) -> Diagnostic:
    message = f"a discount rate cannot be negative, but this is {number(rate)}"
    hint = "write the rate per unit of time, such as `discount 0.03`"
    return error("negative-discount", span, message, hint)


def doubtful_discount(span: Span, rate: float) -> Diagnostic:
    written = number(rate)
    message = f"this could be a discount of {written}%, or a rate of {written} for each unit of time"
    hint = (
        f"for {written}% in each unit of time, write `discount log({number(1 + rate / 100)})`; "
        "for the rate, add `# icm: allow doubtful-discount` to the model"
    )
    return error("doubtful-discount", span, message, hint)


def verdict_on_equality(span: Span, operator: str) -> Diagnostic:
    message = f"bounds cannot decide `{operator}`"
    return error("no-verdict", span, message, "compare with `<`, `<=`, `>=` or `>`")


def likeliest_compared(span: Span) -> Diagnostic:
    message = "`likeliest` gives states, which cannot be compared with a number"
    return error("no-verdict", span, message, "remove the comparison, or ask `P(S at t)`")


def too_many_states_to_compare(span: Span, states: int) -> Diagnostic:
    message = f"`likeliest` compares at most {MOST_COMPARED_STATES:,} states, and the model has {states:,}"
    return error("too-many-to-compare", span, message, "ask `P(S at t)` for the sets of states that matter")


def too_many_to_compare(span: Span, limit: int) -> Diagnostic:
    message = f"the rows of `likeliest` times the states pass the limit of {limit:,}"
    return error("too-many-to-compare", span, message, "ask at fewer times, or for fewer subjects at once")


def _of(subject: str) -> str:
    return f" of subject `{subject}`" if subject else ""
