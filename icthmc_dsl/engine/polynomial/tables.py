"""The tables that the polynomial kernels read and write."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.polynomials import Basis
from icthmc_dsl.plan.tape import Table, record

# A vector is states x (monomials + 2): a polynomial for each state, then these two. The norm is the sum of
# the remainder and the coefficients' sizes, and is 0 only where the state's value is exactly 0.
REMAINDER, NORM = -2, -1

ROUNDING = 2.0**-52  # twice that of one operation, which covers the rounding of the remainders themselves
UNDERFLOW = 1e-300  # added to the remainder of whatever is not exactly 0

# A number lies in [low, high]. Its terms `first:end` are each a monomial times a polynomial in time, and
# leave out at most `remainder`. The last three fields are for the current step: the degree in time that
# matters there, what is then left out, and a bound on the sum of that and the terms.
NUMBER = record("first end degree step_degree", "low high remainder step_remainder step_size")


class Monomials(NamedTuple):
    powers: Ints  # monomials x variables
    degree: Ints
    up_to: Ints  # how many have at most each degree
    product: NDArray[np.uint32]  # unsigned indices spare each access a test for a negative one
    without: Ints  # monomials x variables: what is left when that variable is 1


class NumberTable(NamedTuple):
    """Each box has numbers of its own for the labels that depend on its coordinates."""

    numbers: Table
    monomial: Ints  # of each term
    curves: Floats  # terms x powers of time
    step_curves: Floats  # the same in the time of the current step
    of_label: Ints  # under the current box
    own_start: Ints  # box b has the numbers `own_start[b]:own_start[b + 1]`
    label: Ints  # of each number


class Scratch(NamedTuple):
    vectors: Floats  # the numerator, the denominator, and a spare
    terms: Floats  # the latest vectors of a step's series
    units: Floats  # for each of those, the constant 1 under the same series
    difference: Floats  # one state's


@cache
def monomials_of(basis: Basis) -> Monomials:
    place = {powers: k for k, powers in enumerate(map(tuple, basis.powers.tolist()))}
    without = [[place[(*each[:i], 0, *each[i + 1 :])] for i in range(basis.variables)] for each in place]
    return Monomials(
        basis.powers.reshape(basis.size, basis.variables),
        basis.degree,
        np.bincount(basis.degree).cumsum(),
        basis.product.astype(np.uint32),
        np.array(without, dtype=np.int64).reshape(basis.size, basis.variables),
    )
