"""What may be wrong with a fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning
from icthmc_dsl.diagnostics.catalogue.data import Place, in_row
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED, count, listing

_FIX_OR_SHARE = "write a known value in place of its `fit`, or let it share a `param` with a similar number"
_CONFINE = "give it the widest range that you believe, as in `param b = fit(0) in [-5, 5]`, and fit again"


def no_readings(span: Span) -> Diagnostic:
    message = "there are no readings to fit the model to"
    hint = "give a table with a column for the state or an output"
    return error("fit-without-readings", span, message, hint)


def impossible_rows(cause: Diagnostic, subjects: int) -> Diagnostic:
    """`cause` is what the linter says of the row."""
    message = f"{cause.message}; this stops the fit ({count(subjects, 'subject')} with such rows)"
    return replace(cause, severity="error", message=message)


def impossible_start(span: Span, place: Place | None) -> Diagnostic:
    message = (
        "the fit cannot start: a rate or an output has no valid value at the starting values, or near them"
    )
    if place:
        message = place.says(
            "the fit cannot start: this row has no likelihood at the starting values, or near them"
        )
    hint = "start each `fit` from a value under which every row can occur, with slopes at 0"
    return error("fit-impossible-start", place.span if place else span, message, hint)


def not_converged(span: Span, values: Mapping[str, float]) -> Diagnostic:
    shown = ", ".join(f"`{name}` = {value:.4g}" for name, value in list(values.items())[:MOST_LISTED])
    message = f"the fit did not converge: the likelihood was not yet level at {shown}"
    hint = (
        "start from these values; if it stops there again, the best value may lie at a kink, as of `abs` "
        "or `max`: write a known value in place of that `fit`"
    )
    return error("fit-not-converged", span, message, hint)


def unstated_edge(span: Span, name: str, value: float, side: float) -> Diagnostic:
    """`side` is 1 if the model ends above the value."""
    message = (
        f"`{name}` does best at {value:.4g}, {'above' if side > 0 else 'below'} which a rate, a "
        "probability or a reading is no longer possible"
    )
    hint = (
        "end its range at that edge, as in `param base = fit(1) in [0, infinity]`, to get a profile "
        "limit; or write an effect on a rate as a factor `exp(b * x)`"
    )
    return error("fit-not-converged", span, message, hint)


def no_maximum(span: Span, name: str, edge: float) -> Diagnostic:
    message = f"the likelihood has no maximum: it grows without bound as `{name}` goes to {edge:g}"
    hint = (
        "a state fits some equal readings exactly; let the states share one `param` for it, "
        "or keep it above the readings' precision, as in `param spread = fit(1) in [0.1, 100]`"
    )
    return error("fit-no-maximum", span, message, hint)


def unidentified(span: Span, names: Sequence[str]) -> Diagnostic:
    if len(names) == 1:
        message = (
            f"the data cannot identify {listing(names)}: the likelihood is as high over a vast range of it"
        )
        return error("fit-unidentified", span, message, f"{_FIX_OR_SHARE}, or add rows that bear on it")
    message = f"the data cannot tell {listing(names)} apart: moved together, they fit as well"
    return error("fit-unidentified", span, message, f"for one of them, {_FIX_OR_SHARE}")


def at_edge(span: Span, name: str, value: float, limit: float, level: float) -> Diagnostic:
    message = f"`{name}` is estimated at {value:g}, the edge of its range; {_profile(value, limit, level)}"
    hint = f"the fit is usable; if it is known to be {value:g}, write that in place of its `fit`"
    return warning("fit-at-edge", span, message, hint + ", or else widen its range" * (value not in (0, 1)))


def runs_away(span: Span, name: str, value: float, limit: float, level: float) -> Diagnostic:
    end = "-infinity" if value < limit else "infinity"
    inner = _profile(value, limit, level) + ", and the other is infinite"
    if math.isinf(limit):
        inner = (
            f"other numbers can make up for any value of it, so both its {100 * level:g}% limits are infinite"
        )
    message = (
        f"`{name}` has no finite estimate: the likelihood rises towards {end}, "
        f"and it was stopped at {value:.4g}; {inner}"
    )
    hint = f"a group may have no such jump in the data; before a run, {_CONFINE}"
    return warning("fit-at-edge", span, message, hint)


def no_limits(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` has an infinite limit in this fit, so no bound or confidence interval can rest on it"
    return error("fit-unbounded", span, message, _CONFINE)


def _profile(value: float, limit: float, level: float) -> str:
    side = "upper" if limit > value else "lower"
    return f"its {side} {100 * level:g}% limit, {limit:.4g}, comes from the profile likelihood"


def weakly_identified(span: Span, name: str, lower: float, upper: float) -> Diagnostic:
    message = (
        f"the data can hardly tell `{name}` from the edge of its range, so its limits, {lower:.3g} "
        f"and {upper:.3g}, are not to be trusted, and bounds that rest on them are wide"
    )
    return warning("fit-weak", span, message, _FIX_OR_SHARE)


def rates_too_wild(span: Span, size: float) -> Diagnostic:
    message = (
        f"the rates change too fast with time to be followed, so the log-likelihood may be off by {size:.2g}"
    )
    hint = "merge states that are left at once, or let the rates change in steps"
    return warning("fit-inexact", span, message, hint)


def far_from_data(span: Span, name: str, lower: float, upper: float) -> Diagnostic:
    message = (
        f"`{name}` has the limits {lower:.3g} and {upper:.3g} only because other numbers can make up for it, "
        "as when it stands for a covariate at 0 and the data lie far from there"
    )
    hint = "predictions allow for this; for limits that mean something, centre it: `exp(b * (year - 2000))`"
    return warning("fit-weak", span, message, hint)


def better_maximum(span: Span, gain: float) -> Diagnostic:
    message = f"the starting values lead to a local maximum; a restart found one that is higher by {gain:.4g}"
    hint = "check that each state still means what its name says, and then start from the new estimates"
    return warning("fit-restarted", span, message, hint)


def blank_endings(place: Place, subjects: int, living: Sequence[str], blanks: Sequence[str]) -> Diagnostic:
    """`blanks` are the ways in which the column of states, if there is one, spells a missing cell."""
    message = (
        f"the last row has no reading ({count(subjects, 'subject')} with such a row), "
        "so follow-up could end here or at the reading before"
    )
    names = (name if name.isidentifier() else f'"{name}"' for name in living)
    alive = f"{{{', '.join(names)}}}" if 0 < len(living) <= MOST_LISTED else "{LIVING STATES}"
    codes = ", ".join(f'"{text}"' for text in blanks)
    remedy = (
        f"add `recode state {{ {codes}: {alive} }}`" if blanks else f"give it `{alive}` in a `state` column"
    )
    hint = (
        f"if it means alive with the state unknown, {remedy}; "
        "if nothing is known of that time, add `# icm: allow fit-blank-endings` to the model"
    )
    return in_row("fit-blank-endings", place, message, hint)
