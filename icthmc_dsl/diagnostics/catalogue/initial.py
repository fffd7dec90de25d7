"""Initial sets that differ between subjects."""

from collections.abc import Sequence

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.data import Place, in_row


def tied_to_rates(span: Span) -> Diagnostic:
    message = "the initial distribution depends on a covariate, so it cannot share parameters with the rates"
    return error("misplaced-covariate", span, message, "give it parameters of its own, or use a `const`")


def also_observed(span: Span, observed: Span) -> Diagnostic:
    message = f"`initial observed`, on line {observed.line}, already says where each subject starts"
    return error("initial-observed", span, message, "keep one of them")


def other_start(span: Span, observed: Span) -> Diagnostic:
    message = f"`initial observed`, on line {observed.line}, starts each subject at its first row"
    hint = "delete this line; or, to start earlier, say how with a line such as `initial STATE = 1`"
    return error("initial-observed", span, message, hint)


def no_first_state(place: Place, states: Sequence[str]) -> Diagnostic:
    message = "`initial observed` needs the state in the subject's first row, which gives none"
    hint = (
        f"to start here, write the possible states under `state`, as in `{{{', '.join(states[:2])}}}`;"
        " to start at the first known state, leave out the rows before it; if states are never seen,"
        " write `initial STATE = ...` lines and `start first` instead"
    )
    return in_row("no-first-state", place, message, hint)
