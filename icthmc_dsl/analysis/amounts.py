"""The two ends of `= x`, `= x +- d` and `in [l, u]`."""

from fractions import Fraction

from icthmc_dsl.analysis import unsupported
from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.scope import Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import numbers
from icthmc_dsl.model.expression import Expression, operate
from icthmc_dsl.model.loops import Frame
from icthmc_dsl.syntax.statements import Amount, Fixed, Margin, Within


def ends(amount: Amount, frame: Frame, scope: Scope) -> tuple[Expression, Expression]:
    """They are in order in every iteration."""
    match amount:
        case Fixed():
            value = formula(amount.value, scope)
            return value, value
        case Margin():
            low, high = _around(amount, scope)
        case Within():
            low, high = formula(amount.interval.low, scope), formula(amount.interval.high, scope)
        case _:
            unsupported.refuse(amount)
    check_order(low, high, frame, amount.span)
    if isinstance(amount, Within) and amount.estimate:
        estimate, span = formula(amount.estimate, scope), amount.estimate.span
        if any(
            frame.evaluate(operate([">"], pair, span)).any() for pair in ([low, estimate], [estimate, high])
        ):
            raise ModelError(numbers.estimate_outside_interval(span))
    return low, high


def check_order(low: Expression, high: Expression, frame: Frame, span: Span) -> None:
    is_reversed = frame.evaluate(operate([">"], [low, high], span))
    if is_reversed.any():
        place = is_reversed.argmax()
        raise ModelError(
            numbers.reversed_interval(span, frame.evaluate(low)[place], frame.evaluate(high)[place])
        )


def _around(amount: Margin, scope: Scope) -> tuple[Expression, Expression]:
    centre, margin, span = formula(amount.centre, scope), formula(amount.margin, scope), amount.span
    if not amount.is_percent:
        return operate(["-"], [centre, margin], span), operate(["+"], [centre, margin], span)
    share = operate(["/"], [margin, Fraction(100)], span)
    size = operate(["*"], [operate(["abs"], [centre], span), share], span)
    return operate(["-"], [centre, size], span), operate(["+"], [centre, size], span)
