"""Mistakes in distributions, and in the readings that a model states."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import SupportsFloat

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, listing, number


def unknown_family(span: Span, name: str, known: Sequence[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or f"use {listing(known, 'or')}"
    return error("unknown-family", span, f"there is no family of distributions called `{name}`", hint)


def wrong_parameters(span: Span, family: str, parameters: Sequence[str]) -> Diagnostic:
    hint = f"write `{family}({', '.join(parameters)})`, by position or as `name = value`"
    return error("wrong-parameters", span, f"`{family}` takes {listing(parameters)}, once each", hint)


def bad_parameter(span: Span, name: str, requirement: str, value: SupportsFloat) -> Diagnostic:
    message = f"{name} must be {requirement}, but it is {number(value)}"
    return error("bad-parameter", span, message, f"make it {requirement}")


def probabilities_not_one(span: Span, total: SupportsFloat) -> Diagnostic:
    message = f"the probabilities add up to {number(total)}, not 1"
    return error("probabilities-not-one", span, message, "correct them, to within 1e-6")


def value_never_output(span: Span, output: str, value: str, labels: Sequence[str]) -> Diagnostic:
    hint = did_you_mean(value, labels) or (f"use {listing(labels, 'or')}" if labels else "write a number")
    return error("value-never-output", span, f"`{value}` is not a value of `{output}`", hint)


def not_ordered(span: Span, name: str) -> Diagnostic:
    hint = f"list the values, as in `{name} in {{a, b}}`"
    return error("not-ordered", span, f"the values of `{name}` are not numbers, so they have no range", hint)


def reading_by_exclusion(span: Span, name: str) -> Diagnostic:
    hint = f"say what it may be, as in `{name} in {{a, b}}` or `{name} > 0`"
    return error("reading-by-exclusion", span, "a reading cannot use `!=`", hint)


def empty_reading(span: Span) -> Diagnostic:
    return error("empty-reading", span, "this reading allows no value", "list at least one")


def unknown_column(span: Span, name: str, known: Sequence[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or f"before the colon write {listing(known, 'or')}; after it, the header"
    return error("unknown-column", span, f"the model reads no column for `{name}`", hint)


def wrong_dimension(span: Span, family: str, size: int) -> Diagnostic:
    if size == 1:
        hint = "name the components, as in `output (x, y) { ... }`"
        return error("wrong-dimension", span, f"`{family}` needs an output with several components", hint)
    message = f"the output has {size} components, but `{family}` gives one"
    return error("wrong-dimension", span, message, "use `MultivariateNormal`, or declare separate outputs")


def density_not_one(span: Span, least: float, most: float) -> Diagnostic:
    total = (
        f"{least:.9g}" if least == most else f"at least {least:.6g}" if least > 1 else f"at most {most:.6g}"
    )
    hint = "check the range and the constant factor; the integral must be 1 to within 1e-6"
    if least > 1e300:
        total = "more than 1e300"
    return error("density-not-one", span, f"the density integrates to {total}, not 1", hint)


def density_negative(span: Span, variable: str, point: float) -> Diagnostic:
    message = f"the density is negative near {variable} = {point:.4g}"
    return error("density-negative", span, message, "narrow the range, or write `max(0, ...)`")


def density_undefined(span: Span, variable: str, point: float) -> Diagnostic:
    message = f"the density has no value near {variable} = {point:.4g}"
    return error("density-undefined", span, message, "narrow the range to where the formula is defined")


def density_too_rough(span: Span, variable: str, point: float) -> Diagnostic:
    message = f"the density is too rough near {variable} = {point:.4g} to integrate to 1 part in 1e7"
    hint = "shift a pole to 0, narrow the range, avoid cancellation in the formula, or use a named family"
    return error("density-too-rough", span, message, hint)


def uncertain_end_of_density(span: Span) -> Diagnostic:
    hint = "fix the ends wide enough for all its values, and let the formula fall to 0, as `max(0, ...)` does"
    return error("wrong-kind", span, "an end of a `Density` cannot hold a `param`", hint)


def density_at(mistake: Diagnostic, values: Mapping[str, float]) -> Diagnostic:
    """Of a formula that has `param`s or fitted numbers."""
    message = (
        f"at {', '.join(f'`{name}` = {value:.6g}' for name, value in values.items())}, {mistake.message}"
    )
    if mistake.code == "density-not-one":
        hint = (
            "divide the formula by its integral, written in the same numbers, so that it is 1 for all of them"
        )
        return replace(mistake, message=f"{message}: its normalising constant is missing or wrong", hint=hint)
    hint = "keep each number where the formula is a density, as in `param s = fit(1) in [0, infinity]`"
    return replace(mistake, message=message, hint=f"{hint}; or {mistake.hint}")


def not_an_arc(span: Span, name: str, low: float, high: float) -> Diagnostic:
    is_above = math.isinf(high)
    end = low if is_above else high
    half_line = f"{'>' if is_above else '<'} {number(end)}"
    if math.isfinite(high - low) or not 0 <= end <= math.pi:
        reading = f"[{number(low)}, {number(high)}]" if math.isfinite(high - low) else half_line
        message = f"`{name}` is an angle in radians, and `{reading}` is not an arc of one turn or less"
        hint = "multiply degrees by pi / 180; an arc `[a, b]` runs from a up to b, at most 2 pi further"
    else:
        signed = f"[{number(end)}, {number(math.pi)}]" if is_above else f"[{number(-math.pi)}, {number(end)}]"
        unsigned = f"[{number(end)}, {number(math.tau)}]" if is_above else f"[0, {number(end)}]"
        message = f"`{name}` is an angle, so `{half_line}` depends on where the circle is cut"
        hint = f"give both ends: `{signed}` if angles run from -pi to pi, or `{unsigned}` if from 0 to 2 pi"
    return error("not-an-arc", span, message, hint)


def too_many_densities(span: Span, limit: int) -> Diagnostic:
    message = f"this line makes more than the limit of {limit} different `Density` formulas"
    return error("too-many-densities", span, message, "use a named family, which has no such limit")


def bad_for_some_parameters(span: Span, cause: str) -> Diagnostic:
    hint = "narrow the `param`, or write a formula that holds for all its values, as `1 - p` does beside `p`"
    return error("bad-parameter", span, f"over the ranges of the `param`s, {cause}", hint)


def not_symmetric(span: Span, name: str) -> Diagnostic:
    message = f"the matrix must be symmetric, but this entry differs from `{name}` above the diagonal"
    return error("bad-parameter", span, message, "write the same in both places")


def not_definite_throughout(span: Span) -> Diagnostic:
    message = "these ranges allow a covariance that is not positive definite, so no density is the greatest"
    hint = (
        "narrow them, or write each covariance as `correlation([0.7, 0.9])` or `correlation(rho)`, which "
        "follows the variances; for fitted limits, lower `--level` or leave out a component"
    )
    return error("bad-parameter", span, message, hint)


def at_the_estimates(mistake: Diagnostic) -> Diagnostic:
    return replace(mistake, message=f"at the estimates, {mistake.message}")


def misplaced_interval(span: Span, name: str) -> Diagnostic:
    hint = "write one number; probabilities, weights and a named family's real parameters can be intervals"
    return error("misplaced-interval", span, f"{name} cannot be an interval", hint)


def point_of_density(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` has a density here, so a single value of it has no probability"
    hint = f"ask for a range, as in `{name} in [1, 2]` or `{name} > 1`"
    return error("point-of-density", span, message, hint)
