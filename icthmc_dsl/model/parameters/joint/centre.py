"""One point of the joint set: the point estimates, and central values for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from fractions import Fraction

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.parameters.joint.clauses import Clause, Joint, Linear, Role
from icthmc_dsl.model.parameters.joint.component import SLACK, Component
from icthmc_dsl.model.parameters.joint.links import components
from icthmc_dsl.polytope import Affine, Constraint, Region, System
from icthmc_dsl.polytope.system import combine, difference
from icthmc_dsl.records import dataclass

_MOST_DIRECTIONS = 16  # each costs two exact linear programs; beyond it, variables are pushed together
_ROUNDING = 1e-12  # formulas are right to about 12 digits, so an estimate may miss an end by this


@dataclass(eq=False)
class Centre:
    values: Floats  # of each unknown
    is_open: Bools  # whether the estimates leave it uncertain
    parameters: dict[int, Fraction] = field(default_factory=dict)  # exactly
    conflict: Span | None = None  # an estimate that was passed over, since it lies outside the set

    @classmethod
    def of(cls, joint: Joint) -> "Centre":
        """With covariates, pass `joint.at(...)`. Only constrained unknowns go through exact arithmetic."""
        centre = cls(np.full(joint.size, np.nan), np.zeros(joint.size, dtype=bool))
        if start := joint.lone_start():  # which spares a search for components among all the rates
            last = cls.of(start)
            centre.values[-start.size :] = last.values
            centre.is_open[-start.size :] = last.is_open
            centre.conflict = last.conflict
        elif (linked := _constrained(joint)).any():
            for component in components(joint, linked):
                centre._solve(component)
        pending = [clause for clause in joint.clauses if clause.role is Role.BOUNDS]
        for _ in range(len(pending)):  # a clause may wait for a parameter of a later one
            pending = [clause for clause in pending if not centre._evaluate(clause, joint)]
        centre.values = np.where(joint.source < 0, centre.values, centre.values.clip(min=0))
        return centre

    @classmethod
    def of_component(cls, component: Component) -> Floats:
        """The values of its unknowns, among NaN for all others."""
        centre = cls(np.full(component.joint.size, np.nan), np.zeros(component.joint.size, dtype=bool))
        centre._solve(component)
        return centre.values

    def _evaluate(self, clause: Clause, joint: Joint) -> bool:
        subjects = clause.subjects[:, 0]
        if not (is_new := np.isnan(self.values[subjects])).any():
            return True
        low, high = (_at(form, self.values, clause.size) for form in (clause.forms[0], clause.forms[-1]))
        low = np.where(joint.source[subjects] < 0, low, low.clip(min=0))
        point = low / 2 + high / 2
        is_open = low < high
        if clause.estimate:
            stated = _at(clause.estimate, self.values, clause.size)
            margin = _ROUNDING * np.abs(high)
            is_open = (stated < low - margin) | (stated > high + margin)
            point = np.where(is_open, point, stated.clip(low, high))
            self.conflict = self.conflict or (clause.span if is_open[is_new].any() else None)
        self.values[subjects[is_new]], self.is_open[subjects[is_new]] = point[is_new], is_open[is_new]
        return not np.isnan(point).any()

    def _solve(self, component: Component) -> None:
        unknowns = component.unknowns
        if component.estimates and len(component.forms) > len(unknowns):  # they name further parameters
            component = Component(component.joint, list(component.forms), component.relations)
        if (region := _with_estimates(component)) is None:
            region = component.region
            self.conflict = self.conflict or component.joint.span(next(iter(component.estimates)))
        points = _extreme_points(region)
        point = [sum(column, Fraction()) / len(points) for column in zip(*points, strict=True)]
        is_open = _is_open(component, region, points)
        for unknown in unknowns:
            self.values[unknown] = value = _value(component.forms[unknown], point)
            self.is_open[unknown] = is_open
            if component.joint.source[unknown] < 0:
                self.parameters[unknown] = value


def _constrained(joint: Joint) -> Bools:
    is_linked = np.zeros(joint.size, dtype=bool)
    for clause in (clause for clause in joint.clauses if clause.role is not Role.BOUNDS):
        is_linked[clause.unknowns] = True
    return is_linked


def _at(form: Linear, values: Floats, size: int) -> Floats:
    padded = np.append(values, 1.0)  # for the constant
    total = np.zeros(size)
    for term in form:
        total += np.bincount(term.rows, term.values * padded[term.unknowns], size)
    return total


def _value(form: Affine, point: Sequence[Fraction]) -> Fraction:
    return form.constant + sum(factor * point[k] for k, factor in form.terms)


def _with_estimates(component: Component) -> Region | None:
    """The part of the region that agrees with the point estimates, if any does."""
    gaps = [difference(component.forms[unknown], form) for unknown, form in _rescaled(component).items()]
    if any(gap.constant and not gap.terms for gap in gaps):
        return None
    if not (pins := tuple(Constraint(gap.terms, -gap.constant, -gap.constant) for gap in gaps if gap.terms)):
        return component.region
    system = component.region.system
    pinned = Region(System(system.ranges, system.constraints + pins))
    return None if pinned.is_empty else pinned


def _rescaled(component: Component) -> dict[int, Affine]:
    """The estimates, with initial probabilities that only just miss a total of 1 made to meet it."""
    stated = component.estimates
    initial = [u for u in component.unknowns if component.joint.is_initial[u]]
    total = combine((Fraction(1), stated.get(u, component.forms[u])) for u in initial)
    free = [u for u in initial if u in stated and component.forms[u].terms]
    adjustable = sum(stated[u].constant for u in free)
    if total.terms or abs(total.constant - 1) > SLACK or not adjustable:
        return stated
    return stated | {u: combine([(1 + (1 - total.constant) / adjustable, stated[u])]) for u in free}


def _is_open(component: Component, region: Region, points: set[tuple[Fraction, ...]]) -> bool:
    forms = {component.forms[unknown] for unknown in component.unknowns}
    if any(len({_value(form, point) for point in points}) > 1 for form in forms):
        return True
    if len(region.system.ranges) <= _MOST_DIRECTIONS and len(points) == 1:  # each was pushed both ways
        return False
    forms -= {component.forms[unknown] for unknown, form in component.estimates.items() if not form.terms}
    return any(len(set(region.extent(form))) > 1 for form in forms if form.terms)


def _extreme_points(region: Region) -> set[tuple[Fraction, ...]]:
    """Their mean lies in the region, since that is convex."""
    ranges = region.system.ranges
    if not region.system.constraints:
        ends = [[end for end in pair if end is not None] for pair in ranges]
        return {tuple(pair[side] for pair in ends) for side in (0, -1)}
    bases = [basis for cost in _directions(len(ranges)) if (basis := region.vertex.optimal(cost))]
    return {
        tuple(Fraction(basis.values[k], basis.divisor * basis.limits.scale) for k in range(len(ranges)))
        for basis in bases or [region.vertex]
    }


def _directions(variables: int) -> Iterator[dict[int, int]]:
    for first in range(min(variables, _MOST_DIRECTIONS)):
        for sign in (1, -1):
            yield dict.fromkeys(range(first, variables, _MOST_DIRECTIONS), sign)
