"""Formulas that are not linear in their parameters."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning

MOST_VERTICES = 64  # of the parameters that constraints join in one formula, and as many simplices


def range_out_of_reach(span: Span) -> Diagnostic:
    message = "the range of this formula over its parameters cannot be found to nine digits"
    hint = "write it without steps and with each parameter once, or give the number an interval of its own"
    return error("range-out-of-reach", span, message, hint)


def curves_out_of_reach(span: Span) -> Diagnostic:
    message = "this formula follows time, and the parameters that make it least or greatest cannot be found"
    hint = "use each parameter once, outside `mod` and lookups and with no constraint between two; or fix one"
    return error("range-out-of-reach", span, message, hint)


def too_many_vertices(span: Span) -> Diagnostic:
    message = f"constraints cut the parameters of this formula into more than {MOST_VERTICES} parts"
    return error("range-out-of-reach", span, message, "join fewer of them by constraints")


def parameter_follows_covariate(span: Span, name: str) -> Diagnostic:
    message = f"this is not linear in `{name}`, whose range follows a covariate or time through a constraint"
    hint = f"constrain `{name}` by constants and parameters only, and put the covariate in this formula"
    return error("not-linear", span, message, hint)


def constrained_formula(span: Span, name: str, line: int) -> Diagnostic:
    message = f"this constrains `{name}`, whose formula on line {line} is not linear in its parameters"
    return error("not-linear", span, message, "constrain the parameters instead")


def undefined_in_range(span: Span, cause: str) -> Diagnostic:
    message = f"{cause}, for some values of the parameters"
    return error("undefined-value", span, message, "narrow the parameters' intervals, or change the formula")


def tied_by_formula(span: Span, name: str, others: str) -> Diagnostic:
    message = f"`{name}` ties {others}; each varies on its own, so the bounds may be wider than meant"
    hint = "the bounds still hold; `assume constant rates` gives the parameter one value throughout"
    return warning("tied-rows", span, message, hint)
