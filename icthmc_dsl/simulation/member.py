"""One ordinary chain out of the model's set: its point estimates, and central values for the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.joint import Component, Joint, components
from icthmc_dsl.model.joint.component import difference
from icthmc_dsl.polytope import Constraint, Region, System

_MOST_DIRECTIONS = 16


@dataclass(frozen=True, eq=False)
class Member:
    """The edges are ordered by source. A regime is one value of the covariates."""

    source: Ints
    target: Ints
    rates: Floats  # regimes x edges
    initial: Floats
    regime: Ints  # of each subject

    @property
    def size(self) -> int:
        return len(self.initial)


def central_member(chain: Chain, covariates: Mapping[str, Floats], subjects: int) -> Member:
    """`covariates` has a value for each subject. Raises ModelError if they give impossible rates."""
    joint, regime, size = chain.joint, np.zeros(subjects, dtype=np.int64), len(chain.states)
    assert joint is not None
    copies = joint
    if joint.covariates:
        regime = chain.regimes(covariates)[1]
        firsts = np.unique(regime, return_index=True)[1]
        copies = joint.at({name: covariates[name][firsts] for name in joint.covariates})
    values = _values(copies).reshape(copies.copies, joint.size).clip(min=0)
    initial = np.bincount(joint.target[joint.is_initial], values[0, joint.is_initial], size) * 1.0
    initial = initial if initial.any() else np.ones(size)
    initial, is_rate = initial / initial.sum(), (joint.source >= 0) & ~joint.is_initial
    if not is_rate.any():  # any rates came as matrices
        rows = chain.rates
        return Member(rows.source, rows.target, (rows.lower / 2 + rows.upper / 2)[None], initial, regime)
    edges = np.flatnonzero(is_rate & values.any(axis=0))
    edges = edges[np.argsort(joint.source[edges], kind="stable")]
    return Member(joint.source[edges], joint.target[edges], values[:, edges], initial, regime)


def _values(joint: Joint) -> Floats:
    """Lone intervals go as whole arrays, and only the linked unknowns through exact arithmetic."""
    values, is_linked = np.zeros(joint.size), np.ones(joint.size + 1, dtype=bool)
    for clause in (clause for clause in joint.clauses if clause.is_plain):
        subjects, estimate = clause.subjects[:, 0], clause.estimate
        middle = clause.forms[0][0].values / 2 + clause.forms[-1][0].values / 2
        values[subjects] = estimate[0].values if estimate and len(estimate) == 1 else middle
        is_linked[subjects] = bool(estimate and (len(estimate) > 1 or (estimate[0].unknowns >= 0).any()))
    for clause in (clause for clause in joint.clauses if clause.is_relation):
        for term in clause.forms[0]:
            is_linked[term.unknowns] = True
    for component in components(joint, is_linked[:-1] | (joint.source < 0)):
        point = _centre(_with_estimates(component))
        for unknown in component.unknowns:
            form = component.forms[unknown]
            values[unknown] = form.constant + sum(factor * point[k] for k, factor in form.terms)
    return values


def _with_estimates(component: Component) -> Region:
    """The part of the region that agrees with the point estimates, unless they break a constraint."""
    gaps = (difference(component.forms[unknown], form) for unknown, form in component.estimates.items())
    pins = tuple(Constraint(gap.terms, -gap.constant, -gap.constant) for gap in gaps if gap.terms)
    system = component.region.system
    pinned = Region(System(system.ranges, system.constraints + pins))
    return component.region if not pins or pinned.is_empty else pinned


def _centre(region: Region) -> list[Fraction]:
    """The mean of some extreme points, which lies in the region since that is convex."""
    ranges = region.system.ranges
    if not region.system.constraints:
        ends = ([end for end in pair if end is not None] for pair in ranges)
        return [sum(pair, Fraction()) / len(pair) for pair in ends]
    bases = [basis for cost in _directions(len(ranges)) if (basis := region.vertex.optimal(cost))]
    points = {
        tuple(Fraction(basis.values[k], basis.divisor * basis.limits.scale) for k in range(len(ranges)))
        for basis in bases or [region.vertex]
    }
    return [sum(column, Fraction()) / len(points) for column in zip(*points, strict=True)]


def _directions(variables: int) -> Iterator[dict[int, int]]:
    for first in range(min(variables, _MOST_DIRECTIONS)):
        for sign in (1, -1):
            yield dict.fromkeys(range(first, variables, _MOST_DIRECTIONS), sign)
