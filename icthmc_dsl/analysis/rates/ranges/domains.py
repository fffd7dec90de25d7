"""A formula must have a value for all that its parameters may be, not only at their ends."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.analysis.rates.ranges.building import ZERO
from icthmc_dsl.analysis.rates.ranges.parts import Ranges
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import nonlinear as messages
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.formulas.expression import Expression, Operation
from icthmc_dsl.model.formulas.lookup import Key, LookupTable
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class _Nothing(LookupTable):
    """A table without rows, whose `name` says why."""

    def extent(self, lows: Sequence[Any], highs: Sequence[Any]) -> tuple[Floats, Floats, Bools]:
        none = np.full(np.shape(lows[0]), np.nan)
        return none, none, np.isnan(none)

    def exactly(self, span: Span, *arguments: Fraction) -> float:
        raise ModelError(messages.undefined_in_range(span, self.name))


def guarded(value: Expression, formula: Expression, ranges: Ranges) -> Expression:
    """The value, but none wherever the formula may have none."""
    for holds, cause, span in reversed(list(_conditions(formula, ranges, set()))):
        nothing = _Nothing(cause, (Key("", np.zeros(0), is_exact=True),), np.zeros(0))
        value = ranges.build("if", holds, value, Operation((nothing,), (holds,), span))
    return value


def _conditions(
    formula: Expression, ranges: Ranges, tested: set[str]
) -> Iterator[tuple[Expression, str, Span]]:
    """The inner ones first. Faults in parameters that an `if` has tested are left to the search."""
    if not (isinstance(formula, Operation) and ranges.used(formula)):
        return
    build, name = ranges.build, formula.operators[0]
    first, last = formula.operands[0], formula.operands[-1]
    if name == "if":
        yield from _conditions(first, ranges, tested)
        for is_true, branch in ((True, formula.operands[1]), (False, last)):
            for holds, cause, span in _conditions(branch, ranges, tested | ranges.reach(first)):
                test = ranges.of(first)
                yield build("or", build("not", test.high) if is_true else test.low, holds), cause, span
        return
    for operand in formula.operands:
        yield from _conditions(operand, ranges, tested)
    if tested & ranges.reach(last if name in ("/", "mod") else first):
        return
    is_whole = name == "^" and isinstance(last, Fraction) and last.denominator == 1
    if name in ("/", "mod") or (is_whole and isinstance(last, Fraction) and last < 0):
        divisor = first if is_whole else last
        if build.enclosure(divisor).holds_zero[0]:
            low, high = ranges.of(divisor)
            yield (
                build("or", build(">", low, ZERO), build("<", high, ZERO)),
                "a divisor can be 0",
                formula.span,
            )
    elif name == "log" and build.enclosure(first).low[0] <= 0:
        yield build(">", ranges.of(first).low, ZERO), "`log` can get 0 or less", formula.span
    elif (name == "sqrt" or (name == "^" and not is_whole)) and not ranges.is_never_negative(first):
        cause = (
            "`sqrt` can get a negative number" if name == "sqrt" else "the base of a power can be negative"
        )
        yield build(">=", ranges.of(first).low, ZERO), cause, formula.span
