"""Ranges for the edges that parameters, hulls or constraints link, from the statements that define them.

Constraints are left out, which can only widen a range.
"""

from collections.abc import Callable

import numpy as np

from icthmc_dsl.model.arrays import EPSILON, Bools, Ints
from icthmc_dsl.model.formulas.intervals import Interval
from icthmc_dsl.model.parameters.joint import CONSTANT, Clause, Linear, Role, Term
from icthmc_dsl.model.segments.formulas import Formula
from icthmc_dsl.model.segments.rates import TimedChain

RangeOf = Callable[[Formula], tuple[Interval, Bools]]


def linked_ranges(
    timed: TimedChain, of_rate: RangeOf, of_parameter: RangeOf, boxes: int
) -> tuple[Interval, Bools]:
    """Boxes x linked edges, and the boxes in which a formula has no value. A `RangeOf` gives both for one."""
    joint = timed.joint
    linked = joint.edges[timed.is_linked]
    is_needed = joint.source < 0
    is_needed[linked] = True
    ranges = Interval(np.zeros((boxes, joint.size + 1)), np.full((boxes, joint.size + 1), np.inf))
    ranges.low[:, : len(joint.parameters)] = -np.inf  # until their statements come
    ranges[:, CONSTANT] = Interval.point(1.0)
    is_undefined = np.zeros(boxes, dtype=bool)

    def entries(clause: Clause, term: Term) -> Interval:
        formula = timed.formulas.get(term) or Formula.of(term.coefficient, term.frame, clause.span)
        values, has_none = (of_rate if joint.is_rate[clause.subjects].all() else of_parameter)(formula)
        is_undefined[has_none] = True
        return values[:, formula.entry] * ranges[:, term.unknowns]

    def over(clause: Clause, form: Linear) -> Interval:
        parts = [entries(clause, term) for term in form]
        rows = np.concatenate([term.rows for term in form])
        values = Interval(np.hstack([part.low for part in parts]), np.hstack([part.high for part in parts]))
        return (_spanned if clause.role is Role.HULL else _added)(values, rows, clause.size)

    with np.errstate(all="ignore"):
        for clause in (clause for clause in joint.clauses if is_needed[clause.subjects].any()):
            found = [over(clause, form) for form in clause.forms]
            if clause.role is Role.BOUNDS:
                found = [Interval(found[0].low, found[-1].high)]
            for subjects, ends in zip(clause.subjects.T, found, strict=True):
                ranges[:, subjects] = ends
    return ranges[:, linked], is_undefined


def _spanned(values: Interval, rows: Ints, size: int) -> Interval:
    ends = Interval(np.full((len(values), size), np.inf), np.full((len(values), size), -np.inf))
    np.minimum.at(ends.low.T, rows, values.low.T)
    np.maximum.at(ends.high.T, rows, values.high.T)
    return ends


def _added(values: Interval, rows: Ints, size: int) -> Interval:
    """Each term is rounded outwards by what the additions could lose of it."""
    slack = np.bincount(rows)[rows] * EPSILON
    ends = Interval(np.zeros((len(values), size)), np.zeros((len(values), size)))
    np.add.at(ends.low.T, rows, (values.low - slack * np.abs(values.low)).T)
    np.add.at(ends.high.T, rows, (values.high + slack * np.abs(values.high)).T)
    return Interval(np.minimum(ends.low, np.finfo(np.float64).max), ends.high)
