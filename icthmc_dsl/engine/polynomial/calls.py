"""The polynomial kernels as Python calls them."""

import numpy as np

from icthmc_dsl.engine.polynomial.minimum import minimise, monomials_at
from icthmc_dsl.engine.polynomial.multipliers import solve_programmes
from icthmc_dsl.engine.polynomial.sweep import sweep_pairs
from icthmc_dsl.engine.polynomial.tables import NUMBER, REMAINDER, NumberTable, Scratch, monomials_of
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.polynomials import Basis, Polynomials
from icthmc_dsl.plan.members import MemberPlan
from icthmc_dsl.plan.tape import Table

_RANGE_SLACK = 1e-11  # relative: a problem's numbers are right to about 12 digits


def sweep(
    plan: MemberPlan,
    own: Polynomials,
    label: Ints,
    box_of_own: Ints,
    pairs: tuple[Ints, Ints, Ints],
    accuracy: float,
) -> tuple[Polynomials, Polynomials, Ints]:
    """The numerators and denominators for a job, a box and an origin each, and 2's exponents in both.

    `own` has the boxes' numbers, in their order. The series of each step is cut at the relative `accuracy`.
    """
    job, box, origin = pairs
    basis = own.basis
    table = _number_table(plan.ranges, own, label, box_of_own.searchsorted(np.arange(box.max() + 2)))
    shape = int(plan.tape.rate_sets["rows"].max()) + 1, basis.size + 2
    kept = own.time_degree + 2
    scratch = Scratch(np.zeros((3, *shape)), np.zeros((kept, *shape)), np.zeros(kept), np.zeros(shape[1]))
    results = np.empty((len(job), 2, shape[1]))
    exponents = np.empty((len(job), 2), dtype=np.int64)
    sweep_pairs(
        monomials_of(basis), plan.tape, table, scratch, job, box, origin, accuracy, results, exponents
    )
    numerator, denominator = (
        Polynomials.checked(basis, results[:, side, None, :REMAINDER], results[:, side, REMAINDER])
        for side in (0, 1)
    )
    return numerator, denominator, exponents


def _number_table(ranges: Floats, own: Polynomials, label: Ints, own_start: Ints) -> NumberTable:
    """Each label's range comes first, for those that no box has a number for."""
    plain = Polynomials.between(Basis.of(0, 0), *ranges.T).padded(own.time_degree)
    least, most = own.range()
    low, high = ranges[label].T
    low = np.maximum(least, low - _RANGE_SLACK * np.abs(low))
    high = np.minimum(most, high + _RANGE_SLACK * np.abs(high))
    # Far outside a series' radius of convergence the range says more, and keeps the sweep from overflowing.
    is_wild = (own.remainder > high / 2 - low / 2) | (most - least > 4 * (np.abs(low) + np.abs(high)))
    if is_wild.any():
        own = own.where(~is_wild, Polynomials.between(own.basis, low, high))
    first_numbers, first_monomials, first_curves = _terms(plain, ranges[:, 0], ranges[:, 1], 0)
    numbers, monomials, curves = _terms(own, low, high, len(first_monomials))
    curves = np.vstack([first_curves, curves])
    return NumberTable(
        numbers=np.concatenate([first_numbers.view(np.uint8), numbers.view(np.uint8)]).view(NUMBER),
        monomial=np.append(first_monomials, monomials),
        curves=curves,
        step_curves=curves.copy(),
        of_label=np.arange(len(ranges)),
        own_start=len(ranges) + own_start,
        label=np.append(np.arange(len(ranges)), label),
    )


def _terms(models: Polynomials, low: Floats, high: Floats, first: int) -> tuple[Table, Ints, Floats]:
    is_used = models.coefficients != 0
    owner, monomial = np.nonzero(is_used.any(axis=1))
    curves = np.ascontiguousarray(models.coefficients[owner, :, monomial])
    numbers = np.zeros(len(models), NUMBER)
    ends = first + owner.searchsorted(np.arange(len(models) + 1))
    numbers["first"] = ends[:-1]
    numbers["end"] = ends[1:]
    if models.time_degree:
        numbers["degree"] = (is_used.any(axis=2) * np.arange(models.time_degree + 1)).max(axis=1)
    numbers["low"] = low
    numbers["high"] = high
    numbers["remainder"] = numbers["step_remainder"] = models.remainder
    numbers["step_size"] = models.remainder + np.bincount(owner, np.abs(curves[:, 0]), len(models))
    return numbers, monomial, curves


def least_values(basis: Basis, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
    """For each polynomial a lower bound, a point near its minimum, and its least slopes away from there."""
    least = np.empty(len(coefficients))
    points, slopes = np.zeros((2, len(coefficients), basis.variables))
    scratch = np.empty((3, basis.size + basis.variables))
    minimise(monomials_of(basis), np.array(coefficients, order="C"), least, points, slopes, scratch)
    return least, points, slopes


def monomial_values(basis: Basis, points: Floats) -> Floats:
    values = np.empty((len(points), basis.size))
    monomials_at(monomials_of(basis), np.ascontiguousarray(points), values)
    return values


def best_vertices(costs: Floats, rows: Floats, most: Floats) -> tuple[Floats, Floats]:
    """For each, the d from -1 to 1 with `rows @ d <= most` that costs least, and the rows' multipliers."""
    count, constraints, variables = rows.shape
    slacks = np.broadcast_to(np.eye(constraints), (count, constraints, constraints))
    tableaux = np.concatenate([rows, slacks, most[:, :, None]], axis=2)
    values, reduced = np.zeros((2, count, variables + constraints))
    solve_programmes(np.array(costs, order="C"), tableaux, np.zeros(constraints, np.int64), values, reduced)
    multipliers = np.nan_to_num(reduced[:, variables:], posinf=0.0).clip(min=0)
    return np.nan_to_num(values[:, :variables]).clip(-1, 1), multipliers
