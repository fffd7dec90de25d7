"""The fitted numbers, with the range and scale that their places give them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import field, replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.fitting.marks import number_named, variable_name
from icthmc_dsl.analysis.fitting.slopes import factors, fitted_in, log_slope
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import fit_language as messages
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.fitting import FittedNumber, Scale
from icthmc_dsl.model.fitting.numbers import NO_TOTAL, rescaled
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    Variable,
    evaluate,
    parts_of,
    variables_of,
)
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.model.outputs.discrete import SUM_SLACK
from icthmc_dsl.records import dataclass

_LARGEST_START = 1e150  # the search squares such numbers

_STEPS = ("<", "<=", "=", "!=", ">=", ">", "floor", "mod")
_KINKS = ("abs", "min", "max")
_NUDGE = 1e-3  # small enough to stay in a formula's domain, and large beside rounding
_ROUNDING = 1e-10  # of a sum of probabilities


@dataclass
class Numbering:
    numbers: list[FittedNumber] = field(default_factory=list)
    totals: list[float] = field(default_factory=list)
    _uses: Counter[str] = field(default_factory=Counter)  # of each name
    _named: set[int] = field(default_factory=set)  # by a `param` line
    _log_factors: dict[int, bool] = field(default_factory=dict)  # whether all its places so far agree
    _sums: list[tuple[Span, Sequence[Expression]]] = field(default_factory=list)  # that must stay 1

    def add(self, name: str, span: Span, start: float, ends: Sequence[float], is_param: bool) -> int:
        if len(self.numbers) >= messages.MOST_FITTED:
            raise ModelError(messages.too_many(span))
        self._uses[name] += 1
        unique = name if self._uses[name] == 1 else f"{name} #{self._uses[name]}"
        low, high = ends
        self.numbers.append(FittedNumber(unique, span, start, low, high, Scale.PLAIN))
        if is_param:
            self._named.add(len(self.numbers) - 1)
        return len(self.numbers) - 1

    def note_rate(self, expression: Expression) -> None:
        _refuse_steps(expression)
        parts = list(factors(expression))
        bare = {k for part in parts if (k := _bare(part)) is not None}
        for k in bare:
            if k not in self._named or self.numbers[k].start >= 0:  # a `param` may be meant to be negative
                self._narrow(k, Scale.LOG)
        for k in fitted_in(expression):
            self._note_log_factor(k, _is_log_factor(k, expression, parts, has_baseline=bool(bare)))

    def note_parameter(self, expression: Expression, scale: Scale) -> None:
        """Of a family, or a probability."""
        _refuse_steps(expression)
        if isinstance(expression, Operation) and expression.operators == ("if",):
            for branch in expression.operands[1:]:
                self.note_parameter(branch, scale)
        elif (k := _bare(expression)) is not None:
            self._narrow(k, scale)

    def note_density(self, expression: Expression, variable: str) -> None:
        _refuse_steps(expression)
        for part in parts_of(expression):
            if isinstance(part, Operation) and part.operators[0] in _KINKS and variable in variables_of(part):
                for k in fitted_in(part):
                    self.numbers[k] = replace(self.numbers[k], moves_kink=True)

    def note_probabilities(self, span: Span, expressions: Sequence[Expression]) -> None:
        """They add up to 1."""
        moving = [each for each in expressions if not isinstance(each, Fraction)]
        group = {k for each in moving if (k := _bare(each)) is not None}
        is_new = all(self.numbers[k].total == NO_TOTAL for k in group)
        if not (group and is_new and len(group) == len(moving)):
            self._sums.append((span, expressions))
            return
        left = 1 - sum(each for each in expressions if isinstance(each, Fraction))
        if len(group) == 1 or left <= SUM_SLACK:
            first = self.numbers[min(group)]
            raise ModelError(messages.nothing_left(span, first.name, float(left)))
        for k in group:
            self.numbers[k] = replace(self.numbers[k], total=len(self.totals))
        self.totals.append(float(left))

    def finished(self) -> tuple[tuple[FittedNumber, ...], Floats]:
        """Raises ModelError."""
        totals = np.array(self.totals)
        numbers = [self._with_scale(k) for k in range(len(self.numbers))]
        starts = np.array([each.start for each in numbers])
        is_positive = [each.start > 0 for each in numbers if each.total != NO_TOTAL]
        starts = rescaled(numbers, totals, starts) if all(is_positive) else starts
        numbers = [replace(each, start=start) for each, start in zip(numbers, starts.tolist(), strict=True)]
        mistakes = [
            messages.start_outside(each.span, each.name, each.start, each.low, each.high)
            for each in numbers
            if not each.low < each.start < each.high
        ] or [
            messages.start_outside(
                each.span, each.name, each.start, max(each.low, -_LARGEST_START), _LARGEST_START
            )
            for each in numbers
            if abs(each.start) >= _LARGEST_START
        ]
        if mistakes := mistakes or self._moving_sums(starts, totals):
            raise ModelError(*mistakes)
        return tuple(numbers), totals

    def _narrow(self, k: int, scale: Scale) -> None:
        own = self.numbers[k]
        if scale is not Scale.PLAIN and own.scale is not Scale.LOGIT:
            high = min(own.high, 1.0) if scale is Scale.LOGIT else own.high
            self.numbers[k] = replace(own, low=max(own.low, 0.0), high=high, scale=scale)

    def _note_log_factor(self, k: int, holds: bool) -> None:
        self._log_factors[k] = self._log_factors.get(k, True) and holds

    def _with_scale(self, k: int) -> FittedNumber:
        own = replace(self.numbers[k], is_log_factor=self._log_factors.get(k, False))
        if own.scale is not Scale.PLAIN or own.low < 0:
            return own
        return replace(own, scale=Scale.LOGIT if (own.low, own.high) == (0, 1) else Scale.LOG)

    def _moving_sums(self, starts: Floats, totals: Floats) -> list[Diagnostic]:
        steps = _NUDGE * np.sqrt(np.arange(2, len(starts) + 2) / (len(starts) + 1))  # no two cancel
        nudged = rescaled(self.numbers, totals, starts - steps * np.where(starts == 0, 1, starts))
        points = {variable_name(k): pair for k, pair in enumerate(np.column_stack([starts, nudged]))}
        found = []
        for span, expressions in self._sums:
            values = {name: np.ones(2) for each in expressions for name in variables_of(each)} | points
            try:
                before, after = sum((evaluate(each, values, 2) for each in expressions), np.zeros(2))
            except ModelError:  # a covariate cannot be 1; the table's rows are checked all the same
                continue
            if not math.isclose(before, after, abs_tol=_ROUNDING):
                used = sorted({k for each in expressions for k in fitted_in(each)})
                found.append(messages.total_moves(span, [self.numbers[k].name for k in used]))
        return found


def _bare(expression: Expression) -> int | None:
    return number_named(expression.name) if isinstance(expression, Variable) else None


def _is_log_factor(k: int, rate: Expression, parts: Sequence[Expression], has_baseline: bool) -> bool:
    """The intercept of `exp(a + b * x)` is the logarithm of a rate, and so gives no ratio."""
    own = (part for part in parts if k in fitted_in(part))
    if not all(isinstance(part, Operation) and part.operators == ("exp",) for part in own):
        return False
    slope = log_slope(rate, variable_name(k)).expression
    return not (fitted_in(slope) or _is_negated(slope)) and (has_baseline or bool(variables_of(slope)))


def _is_negated(slope: Expression) -> bool:
    """Then the number's exponential would be the hazard ratio upside down."""
    if not isinstance(slope, Operation):
        return isinstance(slope, Fraction) and slope < 0
    if slope.operators == ("if",):
        return any(map(_is_negated, slope.operands[1:]))
    if not set(slope.operators) <= {"*", "/", "negate"}:
        return False
    return (sum(map(_is_negated, slope.operands)) + slope.operators.count("negate")) % 2 == 1


def _refuse_steps(expression: Expression) -> None:
    if isinstance(expression, Operation) and fitted_in(expression):
        if any(isinstance(name, LookupTable) or name in _STEPS for name in expression.operators):
            raise ModelError(messages.cannot_fit(expression.span, messages.Obstacle.STEP))
        for operand in expression.operands:
            _refuse_steps(operand)
