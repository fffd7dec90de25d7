"""The limits of a formula by the delta method, as formulas in the covariates and the time."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.fitting.marks import number_named, variable_name
from icthmc_dsl.analysis.fitting.slopes import fitted_in, log_slope, slope, unless_zero
from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.fitting import FittedNumber, Scale
from icthmc_dsl.model.fitting.numbers import at_edge, ends_of, inward_axes
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.model.formulas.expression import Expression, Operation, Variable, simplify
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.system.conditions import substituted
from icthmc_dsl.records import dataclass

_ROUNDING = 1e-15  # of a correlation matrix's greatest eigenvalue: a smaller one is a 0


@dataclass(frozen=True, eq=False)
class Drift:
    numbers: Sequence[FittedNumber]
    values: Sequence[Fraction]
    covariance: Floats
    deviations: float  # how many standard errors reach a limit

    def limit(self, scale: Scale, sign: int, span: Span, expression: Expression) -> Expression:
        """The lower one with a sign of -1."""
        expression = simplify(expression)
        if not (used := fitted_in(expression)):
            return expression
        # The way from an edge to a profile limit is too long for slopes, so the formula is taken at its end.
        values = np.array(self.values, dtype=np.float64)
        is_held = at_edge(self.numbers, values)
        held, free = [k for k in used if is_held[k]], [k for k in used if not is_held[k]]
        axes = [
            each for each in inward_axes(self.numbers, values, self.covariance).values() if each[held].any()
        ]
        rest = self.covariance - sum(np.outer(axis, axis) for axis in axes)
        ways = [*axes, np.sum(axes, axis=0)] if len(axes) > 1 else axes
        end = self._by_slopes(scale, sign, expression, free, rest)
        for way in ways:
            there = self._moved(way)._by_slopes(scale, sign, expression, free, rest)
            end = fm.call("min" if sign < 0 else "max", end, there)
        if ways and scale is not Scale.PLAIN:
            end = fm.call("max", fm.call("min", end, 1) if scale is Scale.LOGIT else end, 0)
        if isinstance(expression, Variable) and (k := number_named(expression.name)) is not None:
            stated = self.numbers[k].low if sign < 0 else self.numbers[k].high
            end = fm.call("max" if sign < 0 else "min", end, stated) if np.isfinite(stated) else end
        return simplify(_placed(end.expression, span))

    def correlation_limit(self, sign: int, span: Span, expression: Expression) -> Expression:
        """On Fisher's scale, which is the logit of the way from -1 to 1."""
        share = self.limit(Scale.LOGIT, sign, span, ((Formula(expression) + 1) / 2).expression)
        return simplify(_placed((Formula(share) * 2 - 1).expression, span))

    def _moved(self, axis: Floats) -> "Drift":
        values = np.array(self.values, dtype=np.float64) + self.deviations * axis
        return replace(self, values=list(map(meant_by, values.clip(*ends_of(self.numbers)).tolist())))

    def _by_slopes(
        self, scale: Scale, sign: int, expression: Expression, free: Sequence[int], covariance: Floats
    ) -> Formula:
        centre = self._at_values(Formula(expression))
        if not free:
            return centre
        by = log_slope if scale is Scale.LOG else slope
        slopes = [self._at_values(by(expression, variable_name(k))) for k in free]
        step = _standard_error(covariance[np.ix_(free, free)], slopes) * (sign * self.deviations)
        if scale is Scale.PLAIN:
            return centre + step
        if scale is Scale.LOG:
            return centre * fm.call("exp", step)
        variance = centre * (1 - centre)
        return centre / (centre + (1 - centre) * fm.call("exp", -unless_zero(variance, step / variance)))

    def _at_values(self, formula: Formula) -> Formula:
        values = {variable_name(k): self.values[k] for k in fitted_in(formula.expression)}
        return Formula(simplify(substituted(formula.expression, values)))


def _standard_error(covariance: Floats, slopes: Sequence[Formula]) -> Formula:
    """The root of a sum of squares, which no rounding can make negative."""
    sizes = np.sqrt(np.diag(covariance).clip(min=0))
    divisors = np.where(sizes > 0, sizes, 1)
    eigenvalues, vectors = np.linalg.eigh(covariance / divisors / divisors[:, None])
    kept = eigenvalues > _ROUNDING * eigenvalues[-1]
    roots = (vectors[:, kept] * np.sqrt(eigenvalues[kept])).T * sizes
    if all(isinstance(each.expression, Fraction) for each in slopes):
        fixed = np.array([each.expression for each in slopes], dtype=np.float64)
        with np.errstate(over="ignore"):  # a limit that is so far off is refused later, at its line
            return Formula(meant_by(math.hypot(*np.nan_to_num(roots @ fixed))))
    terms = [fm.total([each * weight for each, weight in zip(slopes, root, strict=True)]) for root in roots]
    if len(terms) == 1:
        return fm.call("abs", terms[0])
    return fm.call("sqrt", fm.total([term**2 for term in terms]))


def _placed(expression: Expression, span: Span) -> Expression:
    """So that a message about any part points to the user's formula."""
    if not isinstance(expression, Operation):
        return expression
    return replace(expression, operands=tuple(_placed(each, span) for each in expression.operands), span=span)
