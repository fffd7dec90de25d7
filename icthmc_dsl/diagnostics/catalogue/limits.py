"""The limits of the language, and what is said past each."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error

DEEPEST_NESTING = 100
MOST_STATES = 2_000_000
MOST_TRANSITIONS = 20_000_000
MOST_LOOP_VALUES = 20_000_000
MOST_PAYOFF_ENTRIES = 100_000_000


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
