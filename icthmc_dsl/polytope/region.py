"""Exact answers about a system of constraints: is it empty, is it bounded, how far does a form range."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.polytope.greedy import greedy_vertex
from icthmc_dsl.polytope.simplex import Basis, common_denominator
from icthmc_dsl.polytope.system import Affine, Constraint, Range, System, bounded
from icthmc_dsl.records import dataclass

FEW_VARIABLES = 12  # up to this, pivots alone finish before a solver has started
LARGE_TABLE = 2000  # from this many coefficients on, that does not hold even for one variable's extent


@dataclass(frozen=True, eq=False)
class Region:
    """A solver in floats proposes each answer, and exact pivots confirm or repair it."""

    system: System
    insists_on_cvxpy: bool = False  # even where a cheaper minimiser would do

    @property
    def is_empty(self) -> bool:
        return self._feasible is None

    @property
    def vertex(self) -> Basis:
        assert self._feasible is not None, "an empty region has no vertex"
        return self._feasible

    def minimum(self, form: Affine) -> Fraction | None:
        """The least value of the form; None if it has none."""
        unit = common_denominator(coefficient for _, coefficient in form.terms)
        cost: dict[int, int] = {}
        for variable, coefficient in form.terms:
            cost[variable] = cost.get(variable, 0) + int(coefficient * unit)
        if (best := self._start_for(cost).optimal(cost)) is None:
            return None
        total = sum(price * best.values[variable] for variable, price in cost.items())
        return Fraction(total, unit * best.divisor * best.limits.scale) + form.constant

    def extent(self, form: Affine) -> Range:
        """The least and the greatest value of the form; None where it is unbounded."""
        if len(form.terms) == 1 and self.system.is_budget:
            ((variable, coefficient),) = form.terms
            ends = [
                None if e is None else e * coefficient + form.constant for e in self._budget_extents[variable]
            ]
            return (ends[0], ends[1]) if coefficient > 0 else (ends[1], ends[0])
        if form not in self._extents:
            most = self.minimum(Affine(tuple((variable, -c) for variable, c in form.terms), -form.constant))
            self._extents[form] = self.minimum(form), None if most is None else -most
        return self._extents[form]

    def where_zero(self, forms: Sequence[Affine]) -> "Region | None":
        """The part where forms that are never negative are all zero, if there is one."""
        total = Affine(
            tuple(t for form in forms for t in form.terms), sum((f.constant for f in forms), Fraction())
        )
        if self.minimum(total) != 0:
            return None
        ranges, constraints = list(self.system.ranges), list(self.system.constraints)
        for form in forms:
            if len(form.terms) == 1:  # a fixed range keeps a budget a budget
                ((variable, coefficient),) = form.terms
                ranges[variable] = (value := -form.constant / coefficient), value
            elif form.terms:
                constraints.append(Constraint(form.terms, -form.constant, -form.constant))
        return Region(System(tuple(ranges), tuple(constraints)), self.insists_on_cvxpy)

    @cached_property
    def travels(self) -> list[tuple[Fraction, Fraction]]:
        """How far each variable of the simplex can get, at most, from its low end and from its high end."""
        limits = self._origin.limits
        variables = [bounded(self.extent(Affine.variable(k))) for k in range(len(self.system.ranges))]
        sums = (bounded(constraint.reach(variables)) for constraint in self.system.constraints)
        scaled = [(least * unit, most * unit) for (least, most), unit in zip(sums, limits.units, strict=True)]
        return [
            (most - Fraction(low or 0, limits.scale), least - Fraction(high or 0, limits.scale))
            for (least, most), low, high in zip(variables + scaled, limits.low, limits.high, strict=True)
        ]

    @property
    def minimiser(self) -> str:
        if self.insists_on_cvxpy:
            return "linear programme"
        if self.system.is_budget:
            return "greedy"
        return "exact pivots" if len(self.system.ranges) <= FEW_VARIABLES else "linear programme"

    def rough_minimum(self, cost: NDArray[np.float64]) -> Basis | None:
        """An exactly feasible basis, nearly optimal where a solver helps; None if there is none."""
        guess = None
        if self.minimiser == "greedy":
            guess = greedy_vertex(self.system, cost)
        elif self.minimiser == "linear programme":
            from icthmc_dsl.polytope.linear_programme import programme_for  # cvxpy is slow to import

            guess = programme_for(self, self.system).minimiser(cost)
        if guess is None or not np.isfinite(guess).all():
            return self._origin.feasible()
        return self._origin.near(self._positions(guess.tolist())).feasible()

    @cached_property
    def _origin(self) -> Basis:
        return Basis.of(self.system)

    @cached_property
    def _feasible(self) -> Basis | None:
        return self.rough_minimum(np.zeros(len(self.system.ranges)))

    @cached_property
    def _extents(self) -> dict[Affine, Range]:
        return {}

    def _start_for(self, cost: dict[int, int]) -> Basis:
        variables, constraints = len(self.system.ranges), len(self.system.constraints)
        if variables <= FEW_VARIABLES or not (
            self.system.is_budget or variables * constraints >= LARGE_TABLE
        ):
            return self.vertex
        prices = np.zeros(len(self.system.ranges))
        largest = max(map(abs, cost.values()), default=0) or 1
        prices[list(cost)] = [price / largest for price in cost.values()]
        return self.rough_minimum(prices) or self.vertex

    def _positions(self, point: list[float]) -> list[float]:
        """Where each variable and constraint lies in its range, from 0 to 1."""
        size = max(map(abs, point)) or 1.0
        places = [_position(value, ends, size) for value, ends in zip(point, self.system.ranges, strict=True)]
        return places + [_constraint_position(constraint, point) for constraint in self.system.constraints]

    @cached_property
    def _budget_extents(self) -> list[Range]:
        """Each variable's range, narrowed by what the others must and can take of the sum."""
        budget = self.system.constraints[0]
        lows = sum(low or 0 for low, _ in self.system.ranges)
        highs = sum(high or 0 for _, high in self.system.ranges)
        unbounded = sum(high is None for _, high in self.system.ranges)
        extents: list[Range] = []
        for low, high in self.system.ranges:
            least, most = low or Fraction(0), high
            if budget.low is not None and unbounded == (high is None):
                least = max(least, budget.low - highs + (high or 0))
            if budget.high is not None:
                left = budget.high - lows + (low or 0)
                most = left if high is None else min(high, left)
            extents.append((least, most))
        return extents


def _position(value: float, ends: Range, size: float) -> float:
    low, high = ends
    if low is None:
        return 1 - min(0.5, (float(high or 0) - value) / size)
    if high is None:
        return min(0.5, (value - float(low)) / size)
    return (value - float(low)) / (float(high - low) or np.inf)


def _constraint_position(constraint: Constraint, point: list[float]) -> float:
    parts = [float(coefficient) * point[variable] for variable, coefficient in constraint.terms]
    return _position(sum(parts), (constraint.low, constraint.high), sum(map(abs, parts)) or 1.0)
