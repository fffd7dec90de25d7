"""Floors for linked edges over all later time, where each may be 0 but not all at once."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.formulas.intervals import Interval
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.moving.fans import NoPolytope
from icthmc_dsl.model.parameters.moving.symbols import Instants, Monomial, Symbolic
from icthmc_dsl.model.segments.formulas import Formula
from icthmc_dsl.model.segments.ranges import formula_range
from icthmc_dsl.model.segments.rates import TimedChain
from icthmc_dsl.model.segments.segments import Segments


class Floor(NamedTuple):
    """The edges' rates lie above some point in the hull of the `points`, which are 0 where none is known."""

    edges: Ints
    points: Floats  # starts x points x edges


def floors(timed: TimedChain, starts: Segments, may_vanish: Bools) -> Iterator[Floor]:
    """From each instant on, for the groups with an edge that `may_vanish`: the least of each vertex."""
    if not (shapes := timed.shapes):
        return
    boxes = Interval(starts.low, np.full(len(starts), np.inf))

    @cache
    def of_monomial(monomial: Monomial) -> Interval:
        formula = Formula.of(shapes.atoms.formula(monomial), Frame(), timed.span)
        return formula_range(formula, starts.courses, starts.course, boxes)[0][:, 0]

    def least(polynomial: Symbolic) -> Floats:
        terms = (Interval.of(factor) * of_monomial(monomial) for monomial, factor in polynomial.terms)
        return sum(terms, Interval.point(np.zeros(len(starts)))).low

    for group in shapes.groups:
        edges = timed.joint.edge_of[group.unknowns]
        if not may_vanish[edges].any():
            continue
        try:
            shape = shapes.at(group, Instants(shapes.atoms, starts[:1].values))
        except NoPolytope:
            continue
        holds = np.ones(len(starts), dtype=bool)
        for slack in shape.guards.slacks:
            holds &= least(slack) >= 0
        for determinant in shape.guards.determinants:
            holds &= least(determinant) > 0
        points = np.array([[least(part) for part in point] for point in shape.points])
        yield Floor(edges, np.moveaxis(points, -1, 0).clip(0) * holds[:, None, None])
