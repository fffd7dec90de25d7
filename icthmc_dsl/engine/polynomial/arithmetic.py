"""A number times one state's Taylor model."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.polynomial.tables import NORM, REMAINDER, ROUNDING, UNDERFLOW, Monomials, NumberTable
from icthmc_dsl.model.arrays import Floats

_USUAL_SIZES = 2.0**30  # a vector is scaled once its largest norm passes this, or its inverse


@inlined
def add_product(monomials: Monomials, total: Floats, factor: float, monomial: int, values: Floats) -> float:
    """Adds the factor times the monomial times the values. Returns the size of what passes the order."""
    size = len(monomials.degree)
    if monomial == 0:
        for k in range(size):
            total[k] += factor * values[k]
        return 0.0
    kept = monomials.up_to[len(monomials.up_to) - 1 - monomials.degree[monomial]]
    product = monomials.product[monomial]
    for k in range(kept):
        total[product[k]] += factor * values[k]
    return abs(factor) * size_between(values, kept, size)


@inlined
def size_between(values: Floats, first: int, end: int) -> float:
    """Four sums side by side, as one would wait for each addition."""
    a = b = c = d = 0.0
    own = values[first:end]
    whole = len(own) // 4
    for k in range(whole):
        a += abs(own[4 * k])
        b += abs(own[4 * k + 1])
        c += abs(own[4 * k + 2])
        d += abs(own[4 * k + 3])
    for k in range(4 * whole, len(own)):
        a += abs(own[k])
    return ((a + b) + (c + d)) * (1 + ROUNDING * len(own))


@kernel
def add_times_number(
    monomials: Monomials, table: NumberTable, total: Floats, number: Record, scale: float, values: Floats
) -> None:
    """Adds the scale times the number, as it is in the current step, times one state's values."""
    if values[NORM] == 0 or (number.low == 0 and number.high == 0):
        return
    lost = scale * number.step_remainder * values[NORM]
    for term in range(number.first, number.end):
        lost += add_product(
            monomials, total, scale * table.step_curves[term, 0], table.monomial[term], values
        )
    added = scale * number.step_size * values[NORM]
    total[NORM] += added
    rounding = ROUNDING * (number.end - number.first + 4) * total[NORM]
    greatest = min(max(abs(number.low), abs(number.high)), number.step_size)
    total[REMAINDER] += lost + scale * greatest * values[REMAINDER] + rounding + UNDERFLOW


@inlined
def measure(values: Floats) -> None:
    values[NORM] = size_between(values, 0, len(values) - 1)


@inlined
def clear(vector: Floats, states: int) -> None:
    for state in range(states):
        row = vector[state]
        for k in range(len(row)):
            row[k] = 0.0


@inlined
def copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@kernel
def normalise(vector: Floats, states: int) -> int:
    """Divides the vector by a power of 2 if it is far from 1, and returns the exponent."""
    largest = 0.0
    for state in range(states):
        largest = max(largest, vector[state, NORM])
    if not 0 < largest < math.inf or 1 / _USUAL_SIZES < largest < _USUAL_SIZES:
        return 0
    exponent = math.frexp(largest)[1]
    factor = math.ldexp(1.0, -exponent)
    for state in range(states):
        values = vector[state]
        if values[NORM] != 0:
            for k in range(len(values)):
                values[k] *= factor
            values[REMAINDER] += UNDERFLOW
            values[NORM] += UNDERFLOW
    return exponent
