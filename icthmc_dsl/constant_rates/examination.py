"""What the Taylor models of a task's N and D say of its value N / D on a box.

No member undercuts a level if G = N - level * D is nowhere negative. For a logarithm the level is taken to
its argument's scale, as a logarithm's series converges only on small boxes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from icthmc_dsl.constant_rates.boxes import SLACK
from icthmc_dsl.constant_rates.sweeps import Fractions, log_slack
from icthmc_dsl.constant_rates.teams import Team
from icthmc_dsl.engine.polynomial.calls import best_vertices, least_values, monomial_values
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.formulas.polynomials import Boxes

_ROUNDING = 2.0**-52
_MEMBER_SLACK = 1e-12  # by which rounding may take a point past a constraint
_MOST_EXPLAINED = 1e3  # times the highest order: a remainder beyond it has some other cause than the series


class Candidates(NamedTuple):
    """A member in each box that comes near its least value. The numbers are inf if none was found."""

    coordinates: Floats
    estimate: Floats
    value: Floats  # which it reaches or undercuts


class Finding(NamedTuple):
    bound: Floats  # that no member in the box undercuts
    side: Floats  # boxes x variables: members that may undercut the level lie towards this end,
    share: Floats  # within this share of the range
    weights: Floats  # about how much each variable adds to what is still unproved


class _Least(NamedTuple):
    value: Floats  # of a polynomial, under the constraints
    point: Floats
    slopes: Floats
    vertex: Floats  # the best for its linear part


class Examination:
    def __init__(self, team: Team, boxes: Boxes, fractions: Fractions, sign: Floats) -> None:
        """The numerator is multiplied by `sign`. The errors also cover the rounding of a sum of monomials."""
        self.team = team
        self.boxes = boxes
        self.sign = sign
        self.log_scale = fractions.log_scale
        self.basis = fractions.numerator.basis
        self.numerator = fractions.numerator.coefficients[:, 0] * sign[:, None]  # boxes x monomials
        self.denominator = fractions.denominator.coefficients[:, 0]
        rounding = _ROUNDING * (self.basis.size + self.basis.order + 4)
        self.numerator_error, self.denominator_error = (
            each.remainder + rounding * np.abs(each.coefficients).sum(axis=(1, 2))
            for each in (fractions.numerator, fractions.denominator)
        )

    @np.errstate(all="ignore")
    def best_members(self) -> Candidates:
        best = np.zeros(self.boxes.centre.shape)
        level, value = self._at(best)
        for _ in range(2):  # Dinkelbach's method, which is all but there by then
            least = self._least(
                self.numerator - np.where(np.isfinite(level), level, 0)[:, None] * self.denominator
            )
            for point in (least.point, least.vertex)[: 1 + (least.vertex is not least.point)]:
                estimate, bound = self._at(point)
                is_better = estimate < level
                best[is_better] = point[is_better]
                level[is_better] = estimate[is_better]
                value[is_better] = bound[is_better]
        return Candidates(self._coordinates(best), self._value(level, 0.0), self._value(value, 1.0))

    @np.errstate(all="ignore")
    def against(self, level: Floats) -> Finding:
        """The levels are finite."""
        level = self._quotient(level)
        gap = self.numerator - level[:, None] * self.denominator
        error = self.numerator_error + np.abs(level) * self.denominator_error
        least = self._least(gap)
        margin = least.value - error * (1 + 4 * _ROUNDING)
        lowest = self._least(self.denominator).value - self.denominator_error
        highest = np.abs(self.denominator).sum(axis=1) + self.denominator_error
        rise = np.where(
            margin >= 0, margin / highest * (1 - 1e-12), margin / lowest.clip(min=0) * (1 + 1e-12)
        )
        bound = np.where(highest == 0, np.inf, np.nextafter(level + rise, -np.inf))
        bound = np.where(margin >= 0, np.maximum(bound, level), bound)
        share = np.where(least.slopes > 0, np.fmin(-margin[:, None] / (2 * least.slopes), 1), 1).clip(min=0)
        weights = self._weights(gap, level, error, least)
        bound = self._value(np.where(np.isnan(bound), -np.inf, bound), -1.0)
        return Finding(bound, least.point, share, weights)

    def _value(self, quotient: Floats, direction: float) -> Floats:
        """The task's value where N / D is this, rounded in that direction."""
        logs = self.sign * (np.log((self.sign * quotient).clip(min=0)) + self.log_scale)
        slack = log_slack(self.log_scale) + log_slack(np.nan_to_num(logs, posinf=0, neginf=0))
        return np.where(np.isnan(self.log_scale), quotient, logs + direction * slack)

    def _quotient(self, value: Floats) -> Floats:
        """The inverse, rounded up."""
        raised = value + 2 * (log_slack(self.log_scale) + log_slack(value))
        quotient = self.sign * np.exp(self.sign * raised - self.log_scale)
        return np.where(np.isnan(self.log_scale), value, np.nextafter(quotient, np.inf))

    def _coordinates(self, points: Floats) -> Floats:
        return (self.boxes.centre + self.boxes.radius * points).clip(0, 1)

    def _at(self, points: Floats) -> tuple[Floats, Floats]:
        """The polynomials' quotient, and a bound on the true one. Both are inf if it is no member."""
        monomials = monomial_values(self.basis, points)
        top, bottom = (np.einsum("bm,bm->b", each, monomials) for each in (self.numerator, self.denominator))
        rows, most = self.team.constraints
        is_member = (self._coordinates(points) @ rows.T <= most + _MEMBER_SLACK).all(axis=1)
        highest = top + self.numerator_error
        bound = highest / (bottom - np.sign(highest) * self.denominator_error)
        is_possible = is_member & (bottom > self.denominator_error)
        return np.where(is_member & (bottom > 0), top / bottom, np.inf), np.where(is_possible, bound, np.inf)

    @cached_property
    def _constraints(self) -> tuple[Floats, Floats]:
        """In each box's own variables."""
        rows, most = self.team.constraints
        own = rows * self.boxes.radius[:, None]
        unit = np.abs(own).sum(axis=2) + SLACK
        return own / unit[..., None], (most - self.boxes.centre @ rows.T + SLACK) / unit

    def _least(self, polynomials: Floats) -> _Least:
        """Taking off a constraint's slack, times a multiplier, only lowers a member's value."""
        if not (len(self.team.constraints[1]) and self.basis.order):
            value, point, slopes = least_values(self.basis, polynomials)
            return _Least(value, point, slopes, point)
        rows, most = self._constraints
        linear = slice(1, 1 + self.basis.variables)
        vertex, multipliers = best_vertices(polynomials[:, linear], rows, most)
        lowered = polynomials.copy()
        lowered[:, linear] += np.einsum("bc,bcv->bv", multipliers, rows)
        lowered[:, 0] -= (multipliers * most).sum(axis=1)
        value, point, slopes = least_values(self.basis, lowered)
        rounding = _ROUNDING * (most.shape[1] + 4) * (multipliers * (1 + np.abs(most))).sum(axis=1)
        return _Least(value - rounding, point, slopes, vertex)

    def _weights(self, gap: Floats, level: Floats, error: Floats, least: _Least) -> Floats:
        """The remainder is shared out as the highest order is. Curvature counts where no slope wins."""
        powers, degree = self.basis.powers, self.basis.degree
        is_top = degree == self.basis.order
        top = (
            np.abs(self.numerator[:, is_top]) + np.abs(level[:, None] * self.denominator[:, is_top])
        ) @ powers[is_top]
        first = np.abs(gap[:, degree == 1])
        top += 1e-3 * top.sum(axis=1, keepdims=True) * first / (first.sum(axis=1, keepdims=True) + 1e-300)
        curved = np.abs(gap[:, degree > 1]) @ (powers[degree > 1] / degree[degree > 1, None])
        # A number whose series failed has only a range, so its variables show in no coefficient.
        explained = np.minimum(error, _MOST_EXPLAINED * top.sum(axis=1))
        squares = self.boxes.radius**2
        weights = explained[:, None] * top / top.sum(axis=1, keepdims=True) + curved * (least.slopes == 0)
        weights += (error - explained)[:, None] * squares / squares.sum(axis=1, keepdims=True)
        is_known = np.isfinite(weights).all(axis=1) & weights.any(axis=1)
        return np.where(is_known[:, None], weights, squares)
