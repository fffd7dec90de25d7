"""What `fit(x)` cannot mean."""

import math
from collections.abc import Sequence
from enum import Enum

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.wording import listing, number

MOST_FITTED = 1000  # the observed information takes a pass over the table for each


class Obstacle(Enum):
    """Why a number cannot be fitted where it stands, and what to do."""

    STEP = (
        "the likelihood has no slope in a condition, `floor`, `mod` or a lookup's argument",
        "make it a `const`, fit once for each of a few values, and compare their AIC",
    )
    WHOLE = "it must be a whole number", "make it a `const` or a covariate"
    CONSTANT = "a `Constant` allows just one reading", "use a family with a spread, such as `Normal`"
    SUPPORT = (
        "the best ends of a `Uniform` are the extreme readings, and have no Wald limits",
        "fix the ends, or use a family whose readings have no fitted end, such as `Beta` or `Normal`",
    )
    DENSITY = (
        "the best ends of a `Density` may be the extreme readings, which have no Wald limits",
        "fix the ends, and fit only numbers of the formula",
    )
    HULL = "a hull has no point estimate", "give each rate a line of its own"
    MIXED_FAMILY = (
        "other members of its family have ranges",
        "give the fitted members a name of their own",
    )


def cannot_fit(span: Span, obstacle: Obstacle) -> Diagnostic:
    reason, hint = obstacle.value
    return error("cannot-fit", span, f"this number cannot be fitted: {reason}", hint)


def misplaced(span: Span) -> Diagnostic:
    message = "`fit(...)` cannot stand here"
    hint = "it may be a `param`'s whole value, or stand once in a rate, a probability or a family's parameter"
    return error("misplaced-fit", span, message, hint)


def second_in_formula(span: Span) -> Diagnostic:
    message = "this formula has more than one `fit(...)`, so its place cannot name them"
    hint = "name the others, as in `param beta = fit(0)`, and use the names here"
    return error("misplaced-fit", span, message, hint)


def range_of_formula(span: Span) -> Diagnostic:
    message = "this interval could limit either the fitted number or the whole formula"
    hint = "to limit the number, name it, as in `param base = fit(0.1) in [0, 1]`, and use the name here"
    return error("misplaced-fit", span, message, hint)


def covariances_differ(span: Span, name: str) -> Diagnostic:
    message = f"this entry and `{name}` above the diagonal are one number, but are not written alike"
    hint = "write the same in both places, with the same start and range, such as `fit(0)`"
    return error("bad-parameter", span, message, hint)


def wrong_arguments(span: Span) -> Diagnostic:
    return error("bad-start", span, "`fit` takes one number, its starting value", "write it as in `fit(0.1)`")


def start_outside(span: Span, name: str, start: float, low: float, high: float) -> Diagnostic:
    ends = [f"above {number(low)}"] * (low > -math.inf) + [f"below {number(high)}"] * (high < math.inf)
    message = f"`{name}` starts at {number(start)}, but it must start {' and '.join(ends)}"
    return error("bad-start", span, message, "start it at a plausible value inside that range")


def too_many(span: Span) -> Diagnostic:
    message = f"this loop gives more than {MOST_FITTED:,} numbers to fit, or formulas to fit them in"
    hint = "a loop gives one for each value; to share one, write `param r = fit(0.1)` and use `r` here"
    return error("too-many-fitted", span, message, hint)


def needs_estimate(span: Span, what: str) -> Diagnostic:
    message = f"{what} has no point estimate, and a fit needs one for each number that it does not estimate"
    hint = "give one, as in `0.2 in [0.1, 0.3]` or `0.2 +- 0.1`, or estimate it too with `fit(0.2)`"
    return error("needs-estimate", span, message, hint)


def chance_needs_value(span: Span) -> Diagnostic:
    message = "this chance is a range, and a fit needs one value for each number that it does not estimate"
    return error("needs-estimate", span, message, "give one number, or estimate it with `fit(0.5)`")


def needs_initial(span: Span) -> Diagnostic:
    message = "a fit needs to know how subjects start, and this model allows several initial distributions"
    hint = (
        "add `initial observed` if each subject's first row gives its state; else `initial STATE = ...` lines"
    )
    return error("needs-estimate", span, message, hint)


def constrained(span: Span, name: str) -> Diagnostic:
    message = f"a fit cannot keep to this constraint, which bears on the fitted `{name}`"
    hint = (
        "build it into the formulas: for equal rates share one `param r = fit(0.1)`; for an order write "
        "`r * share` with `param share = fit(0.5) in [0, 1]`; for limits write `fit(0.1) in [0, 1]`"
    )
    return error("constrained-fit", span, message, hint)


def estimates_break_constraint(span: Span) -> Diagnostic:
    message = "the point estimates do not meet the constraints, and a fit holds these numbers at them"
    return error("constrained-fit", span, message, "change the estimates, or the constraint")


def nothing_left(span: Span, name: str, left: float) -> Diagnostic:
    message = f"the other probabilities leave `{name}` only the value {number(max(left, 0))}"
    hint = "fitted probabilities share what the fixed ones leave: fit at least two, and leave them some"
    return error("fitted-probabilities", span, message, hint)


def total_moves(span: Span, names: Sequence[str]) -> Diagnostic:
    message = f"these probabilities add up to 1 only for some values of {listing(names)}"
    hint = "write each as a plain `fit(...)`, or one of them as 1 less the others, as in `e` and `1 - e`"
    return error("fitted-probabilities", span, message, hint)
