"""The least and the greatest of some densities at each point, and the chances of all that lie between."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import exprel

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    Variable,
    parts_of,
    spelling,
    variables_of,
)
from icthmc_dsl.model.formulas.intervals import Interval, Regularity, enclose
from icthmc_dsl.model.formulas.intervals.asymptotic import integrate_towards
from icthmc_dsl.model.formulas.intervals.extremes import least_over
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.density import Density, log_of, log_sums
from icthmc_dsl.model.outputs.discrete import SUM_SLACK
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.records import dataclass

_CELLS = 2000  # beside the integrator's own boxes: the grid then adds about 1% to the width of a chance
_MOST_GUIDING_CUTS = 16  # more cuts make a fine grid by themselves
_MOST_POLES = 8  # cells that are bounded by the formula's asymptotic form, one by one
_ROUNDING = 1e-11  # of the logarithm of a sum over the cells
_ON_A_RIDGE = 1e-7  # as where only `a * b` matters: the boxes grow as 1 / sqrt of the error allowed
_SHIFT = '"shift"'  # no name of a model can hold a quote


@dataclass(frozen=True, eq=False)
class Band:
    """Around a formula's values over the `limits` of its numbers. The members only guide the grid."""

    formula: Expression
    centre: Density
    corners: Sequence[Density]
    limits: Mapping[Any, tuple[float, float]]

    @classmethod
    def of(
        cls, centre: Density, corners: Sequence[Density], limits: Mapping[Any, tuple[float, float]]
    ) -> "Band":
        """Numbers that act only through one part, as `(a + b)`, become one: their ridge slows a search."""
        formula = centre.formula
        for part in parts_of(centre.formula):
            used = variables_of(part)
            own = {name: pair for name, pair in limits.items() if name in used}
            if len(own) > 1 and centre.variable not in used:
                merged = _replaced(formula, part, Variable(name := " with ".join(own)))
                if variables_of(merged).isdisjoint(own):
                    inner = cls(part, centre, corners, own)
                    ends = tuple(inner._extreme(part, {}, is_least, 0.0)[0] for is_least in (True, False))
                    if np.isnan(ends).any():
                        continue
                    formula = merged
                    limits = {n: pair for n, pair in limits.items() if n not in own} | {name: ends}
        return cls(formula, centre, corners, limits)

    def log_at(self, points: Floats, is_least: bool) -> Floats:
        """Proved, and right to about ten digits, or seven on a ridge. NaN where that is out of reach."""
        if not len(points):
            return points
        centre = self.centre
        whole = enclose(self.formula, centre.variable, Interval.point(points), self._values, 0)
        has_values = whole.regularity < Regularity.PARTIAL
        is_positive = has_values & (whole.terms.low[0] > 0)
        may_vanish = ~is_positive & ~(has_values & (whole.terms.high[0] <= 0))
        log = np.full(len(points), -np.inf)
        rows = np.flatnonzero(is_positive)
        for slack in (0.0, _ON_A_RIDGE):
            log[rows] = self._extreme(log_of(self.formula), {centre.variable: points[rows]}, is_least, slack)
            rows = rows[np.isnan(log[rows])]
        # 0 has no logarithm, so the formula itself is searched there, on a scale that cannot underflow.
        shift = np.nan_to_num(whole.scale.high[may_vanish], posinf=0, neginf=0)
        scaled = Formula(self.formula) * fm.call("exp", -Formula.named(_SHIFT))
        known = {centre.variable: points[may_vanish], _SHIFT: shift}
        found = self._extreme(scaled.expression, known, is_least, 0.0)
        log[may_vanish] = np.log(np.maximum(found, 0)) + shift
        return log

    def log_chances(self, ends: Floats, is_least: bool) -> Floats:
        """`ends` is ranges x 2. What a range does not hold lies outside it, which may be the closer bound."""
        edges = self._grid(np.union1d(ends, [self.centre.low, self.centre.high]))
        least, most = self._log_masses(edges[:-1], edges[1:])
        own, other = (least, most) if is_least else (most, least)
        first, end = edges.searchsorted(ends).T
        outside = np.logaddexp(log_sums(other, 0 * first, first), log_sums(other, end, len(other) - 0 * end))
        sign = -1 if is_least else 1
        left = np.log(np.clip(1 + sign * SUM_SLACK - np.exp(outside), 0, 1))
        inside = log_sums(own, first, end)
        inside = inside * (1 + sign * np.sign(inside) * _ROUNDING) + sign * _ROUNDING
        return np.minimum((np.maximum if is_least else np.minimum)(inside, left), 0)

    @property
    def _values(self) -> dict[str, Any]:
        return {**self.centre.constants, **{n: Interval.around(*pair) for n, pair in self.limits.items()}}

    def _extreme(
        self, formula: Expression, known: Mapping[str, Floats], is_least: bool, slack: float
    ) -> Floats:
        constants = {name: x for name, x in self.centre.constants.items() if name not in self.limits}
        formula = formula if is_least else (-Formula(formula)).expression
        found = least_over(formula, {**constants, **known}, self.limits, slack)
        return found if is_least else -found

    def _grid(self, cuts: Floats) -> Floats:
        """It holds the cuts, and is finest where some member's mass is most uneven."""
        guiding = np.unique(cuts[np.linspace(0, len(cuts) - 1, _MOST_GUIDING_CUTS).round().astype(int)])
        members = [self.centre, *self.corners]
        edges = [cuts]
        for member in members:
            _, most, boxes = member.integrand.enclose(guiding)
            needs = np.nan_to_num(np.exp((boxes.unevenness - most[boxes.panel]).clip(max=0) / 2))
            shares = needs * np.isfinite(boxes.high - boxes.low) / max(needs.sum(), 1)
            parts = (shares * _CELLS / len(members)).astype(int)
            edges.append(boxes.low)
            edges += [np.linspace(boxes.low[k], boxes.high[k], parts[k] + 2) for k in np.flatnonzero(parts)]
        return np.unique(np.concatenate(edges))

    def _log_masses(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and the most that each cell holds."""
        centre, values = self.centre, self._values
        is_finite = np.isfinite(high - low)
        cells = Interval.around(np.where(is_finite, low, 0), np.where(is_finite, high, 1))
        whole = enclose(self.formula, centre.variable, cells, values, 0)
        masses = whole.terms[0].log() + whole.scale + (Interval.point(high) - Interval.point(low)).log()
        least = np.where(is_finite & (whole.regularity < Regularity.PARTIAL), masses.low, -np.inf)
        most = np.where(is_finite, np.where(whole.terms.high[0] > 0, masses.high, -np.inf), np.inf)

        # From a cell's middle, a smooth logarithm rises and falls no faster than its slopes allow.
        log = enclose(log_of(self.formula), centre.variable, cells, values, 1)
        smooth = np.flatnonzero((least > -np.inf) & log.is_smooth)
        slopes = log.coefficients[1][smooth]
        middle = low[smooth] / 2 + high[smooth] / 2
        left, right = middle - low[smooth], high[smooth] - middle
        narrowest = left * exprel(-slopes.high * left) + right * exprel(slopes.low * right)
        widest = left * exprel(-slopes.low * left) + right * exprel(slopes.high * right)
        lower = self.log_at(middle, True) + np.log(np.nan_to_num(narrowest, posinf=0))
        least[smooth] = np.fmax(least[smooth], lower)
        most[smooth] = np.fmin(most[smooth], self.log_at(middle, False) + np.log(widest))

        unbounded = np.flatnonzero(most == np.inf)
        for cell in unbounded[np.argsort(is_finite[unbounded], kind="stable")[:_MOST_POLES]]:
            for start, limit in ((low[cell], high[cell]), (high[cell], low[cell])):
                if np.isfinite(start) and (is_finite[cell] or np.isinf(limit)):
                    found = integrate_towards(
                        self.formula, centre.variable, values, float(start), float(limit)
                    )
                    if found:
                        mass = abs(found.factor).log() + found.log_integral
                        most[cell] = -np.inf if found.factor.is_zero else min(most[cell], mass.high)
        return least, most


def _replaced(whole: Expression, part: Expression, by: Variable) -> Expression:
    if spelling(whole) == spelling(part):
        return by
    if isinstance(whole, Operation):
        return replace(whole, operands=tuple(_replaced(each, part, by) for each in whole.operands))
    return whole
