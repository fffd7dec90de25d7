"""Queries over windows and infinite horizons."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error

MOST_PRODUCT_EDGES = 50_000_000


def event_too_intricate(span: Span, limit: int) -> Diagnostic:
    message = f"deciding this event means telling apart more kinds of past than the limit of {limit:,}"
    hint = "use fewer alternatives that stay open at once; a plain `and` of any length needs only two kinds"
    return error("event-too-intricate", span, message, hint)


def total_of_both_signs(span: Span) -> Diagnostic:
    message = "this total may have no limit: the chain can go on for ever both gaining and losing"
    hint = "add `discount`, end the window, or ask for the long-run rate with `E(f at infinity)`"
    return error("total-of-both-signs", span, message, hint)
