"""What the search for a system's reachable states may meet."""

from fractions import Fraction

from icthmc_dsl.diagnostics import Diagnostic, Span, error


def in_state(state: str, message: str) -> str:
    return f"in the state `{state}`, {message}"


def leaves_range(
    span: Span, transition: str, state: str, variable: str, value: int, low: int, high: int
) -> Diagnostic:
    message = in_state(state, f"`{transition}` takes `{variable}` to {value}, outside {low}..{high}")
    return error("leaves-range", span, message, "rule this state out in the guard, or widen the range")


def update_not_whole(span: Span, transition: str, state: str, variable: str, value: Fraction) -> Diagnostic:
    message = in_state(state, f"`{transition}` takes `{variable}` to {float(value)!r}, which is not whole")
    hint = "round it with `floor`, or rule this state out in the guard"
    return error("update-not-whole", span, message, hint)


def range_too_wide(span: Span, variable: str, largest: int) -> Diagnostic:
    message = f"the range of `{variable}` passes the limit of {largest:,} in size"
    return error("range-too-wide", span, message, "narrow it to the values that can be reached")


def too_many_reachable(span: Span, most: int, variables: int | None = None) -> Diagnostic:
    limit = "the limit" if variables is None else f"with {variables:,} variables the limit"
    message = f"too many states can be reached: {limit} is {most:,}"
    hint = "shorten the ranges, or count components that are alike in one variable"
    return error("too-many-states", span, message, hint)


def no_initial_state(span: Span) -> Diagnostic:
    message = "no values in the variables' ranges meet the condition on the initial states"
    return error("no-initial-state", span, message, "loosen the condition, or widen the ranges")


def initial_states_out_of_reach(span: Span) -> Diagnostic:
    message = "too many states would have to be tried against the condition on the initial states"
    hint = "narrow the ranges, or fix more variables in the condition"
    return error("too-many-states", span, message, hint)
