"""The two ends of `= x`, `= x +- d` and `in [l, u]`."""

from fractions import Fraction
from typing import assert_never

from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.scope import Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import numbers
from icthmc_dsl.model.formulas.expression import Expression, operate
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.joint import Term
from icthmc_dsl.syntax.statements import Fixed, Margin, Within

_Ends = tuple[Expression, Expression]


def ends(amount: Fixed | Margin | Within, frame: Frame, scope: Scope) -> _Ends:
    """They are in order in every iteration, unless covariates decide that: NaN passes each test here."""
    match amount:
        case Fixed():
            value = formula(amount.value, scope)
            return value, value
        case Margin():
            return _around(amount, frame, scope)
        case Within():
            return _within(amount, frame, scope)
    assert_never(amount)


def _within(amount: Within, frame: Frame, scope: Scope) -> _Ends:
    low, high = formula(amount.interval.low, scope), formula(amount.interval.high, scope)
    span = amount.interval.span
    test = operate([">"], [low, high], span)  # already 0 for plain numbers in order
    if test != 0 and (is_reversed := Term.of(test, frame).values > 0).any():
        values = (frame.evaluate(end)[is_reversed.argmax()] for end in (low, high))
        raise ModelError(numbers.reversed_interval(span, *values))
    if amount.estimate:
        estimate = formula(amount.estimate, scope)
        span = amount.estimate.span
        for pair in ([low, estimate], [estimate, high]):
            if (Term.of(operate([">"], pair, span), frame).values > 0).any():
                raise ModelError(numbers.estimate_outside_interval(span))
    return low, high


def _around(amount: Margin, frame: Frame, scope: Scope) -> _Ends:
    centre = formula(amount.centre, scope)
    margin = formula(amount.margin, scope)
    span = amount.span
    if (least := Term.of(margin, frame).values.min(initial=0)) < 0:
        raise ModelError(numbers.negative_margin(amount.margin.span, least))
    if not amount.is_percent:
        return operate(["-"], [centre, margin], span), operate(["+"], [centre, margin], span)
    both = [operate(["*"], [factor, centre], span) for factor in percent_factors(margin, span)]
    return operate(["min"], both, span), operate(["max"], both, span)


def percent_factors(margin: Expression, span: Span) -> list[Expression]:
    """As a product, `+- 100%` reaches 0 with no cancellation."""
    return [operate([sign, "/"], [Fraction(100), margin, Fraction(100)], span) for sign in "-+"]
