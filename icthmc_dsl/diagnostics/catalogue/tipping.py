"""Tipping points."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error

_FORM = "as in `tipping(P(S at t) <= 0.1)`"


def as_part(span: Span) -> Diagnostic:
    message = "`tipping` must be the whole query"
    hint = "put the formula inside, as in `tipping(mean(P(S at t)) <= 0.1)`"
    return error("tipping-form", span, message, hint)


def no_threshold(span: Span) -> Diagnostic:
    message = "`tipping` needs a verdict inside its brackets"
    return error("tipping-form", span, message, f"compare with a threshold there, {_FORM}")


def threshold_outside(span: Span) -> Diagnostic:
    message = "a tipping point cannot be compared, since `answer` holds the verdict inside it"
    return error("tipping-form", span, message, "remove this comparison, and read the factor from `lower`")


def loop_inside(span: Span) -> Diagnostic:
    message = "this loop could ask for a tipping point for each value, or for one that serves them all"
    hint = "for one each, put `for` after the closing bracket; the least of those rows then serves them all"
    return error("tipping-form", span, message, hint)


def no_estimate(span: Span, query: str, ends: tuple[float, float] | None) -> Diagnostic:
    """`ends` are those of the statement's interval, if it is a plain one."""
    message = f"`{query}` lets each rate drift around its point estimate, and this has none"
    hint = "write the estimate before the interval: `= ESTIMATE in [LOW, HIGH]`"
    if ends:
        low, high = ends
        hint = (
            f"write the estimate before the interval, as in `= {(low + high) / 2:g} in [{low:g}, {high:g}]`"
        )
    return error("tipping-needs-estimates", span, message, hint)


def no_output_estimate(span: Span, query: str) -> Diagnostic:
    message = f"`{query}` could hold the outputs at their estimates or keep their ranges: only some have one"
    hint = "give each interval here an estimate, as in `1 in [0.5, 2]`; or remove all the outputs' estimates"
    return error("tipping-needs-estimates", span, message, hint)


def estimates_conflict(cause: Diagnostic, query: str) -> Diagnostic:
    message = f"`{query}` starts from the point estimates, but those here and elsewhere do not fit the model"
    return Diagnostic("tipping-needs-estimates", "error", message, cause.hint, cause.span)


def not_reached(span: Span, query: str) -> Diagnostic:
    message = f"where `{query}` has only an infinite `upper`, no factor was found that tips the verdict"
    hint = "it is proved to stand up to `lower`, and may stand for ever"
    return Diagnostic("tipping-not-reached", "note", message, hint, span)
