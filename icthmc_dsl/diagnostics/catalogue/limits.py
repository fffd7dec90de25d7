"""The limits of the language, and what is said past each."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error

DEEPEST_NESTING = 100
MOST_STATES = 2_000_000
MOST_STATE_BYTES = 400_000_000  # for the values of the variables in all states
MOST_TRANSITIONS = 20_000_000
MOST_LOOP_VALUES = 20_000_000
MOST_PAYOFF_ENTRIES = 100_000_000
# Each of these leaves room below a float's range for the factors that the engine multiplies it by.
FASTEST_RATE = 1e250
MOST_JUMPS = 1e304
LARGEST_TOTAL = 1e270

CAP_THE_RATE = (
    "a fit gives such an end when the data cannot bound the rate; write the largest plausible value"
)


def nested_too_deep(span: Span) -> Diagnostic:
    message = f"this statement is nested past the limit of {DEEPEST_NESTING} levels"
    return error("nested-too-deep", span, message, "name the inner parts with `const`")


def too_many_states(span: Span) -> Diagnostic:
    message = f"too many states: the limit is {MOST_STATES:,}"
    return error("too-many-states", span, message, "shorten the ranges, or merge states")


def too_many_transitions(span: Span) -> Diagnostic:
    message = f"too many transitions: the limit is {MOST_TRANSITIONS:,}"
    return error("too-many-transitions", span, message, "state only the rates that can be positive")


def too_many_loop_values(span: Span) -> Diagnostic:
    message = f"too many loop values: the limit is {MOST_LOOP_VALUES:,}"
    return error("too-many-loop-values", span, message, "shorten the ranges, or take a longer step")


def too_many_questions(span: Span, questions: int, states: int) -> Diagnostic:
    message = f"{questions:,} sets on {states:,} states pass the limit of {MOST_PAYOFF_ENTRIES:,} entries"
    return error("too-many-questions", span, message, "ask about fewer sets of states")


def out_of_range(span: Span) -> Diagnostic:
    message = "this number is beyond a float's range, which is about 1e-308 to 1e308 in size"
    return error("out-of-range", span, message, "change the units, or write 0 if that is meant")


def rate_too_large(span: Span, name: str, rate: float) -> Diagnostic:
    message = f"the rate `{name}` is up to {rate:.4g}, which is past the limit of {FASTEST_RATE:g}"
    return error("rate-too-large", span, message, CAP_THE_RATE)


def horizon_too_long(span: Span, length: float, longest: float) -> Diagnostic:
    message = (
        f"this query and its rows span a time of {length:.4g}, past the limit of {longest:.4g} "
        f"that keeps rates times horizon within {MOST_JUMPS:g}"
    )
    return error("horizon-too-long", span, message, "check the times; for the long run, write `infinity`")


def average_too_large(span: Span) -> Diagnostic:
    message = f"an amount of this average, times the rate of its jump, passes the limit of {LARGEST_TOTAL:g}"
    return error("total-too-large", span, message, "state the amounts in larger units")


def total_too_large(span: Span) -> Diagnostic:
    message = f"the values of this total, times the length of its window, pass the limit of {LARGEST_TOTAL:g}"
    hint = "use larger units; for an endless window, write `infinity`"
    return error("total-too-large", span, message, hint)
