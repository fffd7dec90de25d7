"""Mistakes in `quantile(time until S, p)`."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.wording import number


def bad_probability(span: Span, value: float) -> Diagnostic:
    message = f"a quantile's probability must lie above 0 and below 1, but this is {number(value)}"
    if 1 < value < 100:
        hint = f"for {number(value)}%, write {number(value / 100)}; the median is 0.5"
    elif value == 1:
        hint = "no wait is sure to be long enough: use 0.99, say, or 0.01 for 1%"
    else:
        hint = "use 0.5 for the median, or loop as in `for p in 0.1..0.9 step 0.1`"
    return error("quantile-probability", span, message, hint)
