"""Each move's gain over a step, as a polynomial."""

import math

from numba import uint64

from icthmc_dsl.engine.jit import Record, inlined, kernel
from icthmc_dsl.engine.lanes import WIDTH, lane, lanes, load, none_negative
from icthmc_dsl.engine.message import drop
from icthmc_dsl.engine.rows import move_level, width
from icthmc_dsl.engine.tables import EPSILON, LOW, SIZE, Array, RowSets, Scratch

GAIN, ROUNDING, REQUIRED, AIM, WORK = range(5)
POLYNOMIALS = 5


@inlined
def rounding(degree: int, move: Record) -> float:
    """The error in a gain and in the tests of its sign, as a part of the sizes that enter it."""
    return 3 * (3 * degree + move.last_weight - move.first_weight + 8) * EPSILON


@inlined
def _padded(degree: int) -> int:
    return (degree + WIDTH) // WIDTH * WIDTH


@kernel
def add_up(scratch: Scratch, states: int, degree: int) -> None:
    """Set `sums` to each state's running sums of `low`, of `size`, and of the size's slope."""
    terms, length = scratch.terms, _padded(degree)
    sums = scratch.sums
    for state in range(states):
        total, slope, base = lanes(0.0, 0.0, 0.0, 0.0), 0.0, 3 * length * state
        term = load(terms, WIDTH * state)
        for k in range(length):
            if k <= degree:
                total = total + term
            if k < degree:
                term = load(terms, WIDTH * ((k + 1) * terms.shape[1] + state))
                slope += (k + 1) * lane(term, SIZE)
            sums[uint64(base + k)], sums[uint64(base + length + k)] = lane(total, LOW), lane(total, SIZE)
            sums[uint64(base + 2 * length + k)] = slope


@inlined
def is_plainly_worse(
    sets: RowSets,
    block: Record,
    move: Record,
    message: Array,
    sums: Array,
    degree: int,
    part: float,
    doubt: float,
) -> bool:
    """The usual case, in one pass: no partial sum of REQUIRED is negative, even with `doubt` more rounding.

    `part` is the move's allowance over the step's length.
    """
    length, level = _padded(degree), message[block.row].level
    own, blur = 3 * length * block.row, rounding(degree, move) + doubt
    for index in range(move.first_weight, move.last_weight):
        other_level = message[sets.target[block.edge + sets.weights[index].offset]].level
        if other_level != level and other_level > -math.inf:
            return False
    for k in range(0, length, WIDTH):
        total = part * load(sums, own + 2 * length + k)
        for index in range(move.first_weight, move.last_weight):
            other = 3 * length * sets.target[block.edge + sets.weights[index].offset]
            weight = sets.weights[index].value * width(block)
            total = total + weight * (load(sums, other + k) - load(sums, own + k))
            total = total - blur * abs(weight) * (
                load(sums, other + length + k) + load(sums, own + length + k)
            )
        if not none_negative(total):
            return False
    return True


@kernel
def trace_gain(
    sets: RowSets,
    block: Record,
    move: Record,
    message: Array,
    scratch: Scratch,
    degree: int,
    step: float,
    part: float,
) -> None:
    """Set GAIN and its ROUNDING, and REQUIRED: the least that the gain can be, plus its allowance."""
    terms, polynomials, state = scratch.terms, scratch.polynomials, block.row
    level = move_level(sets, block, move, message, message[state].level)
    own, blur = drop(message[state].level - level), rounding(degree, move)
    for k in range(degree + 1):
        polynomials[GAIN, k] = polynomials[ROUNDING, k] = 0.0
    for index in range(move.first_weight, move.last_weight):
        target = sets.target[block.edge + sets.weights[index].offset]
        other = drop(message[target].level - level)
        weight = sets.weights[index].value * width(block) * step
        for k in range(degree + 1):
            polynomials[GAIN, k] += weight * (other * terms[k, target, LOW] - own * terms[k, state, LOW])
            sizes = other * terms[k, target, SIZE] + own * terms[k, state, SIZE]
            polynomials[ROUNDING, k] += blur * abs(weight) * sizes
    for k in range(degree + 1):
        allowance = part * own * (k + 1) * terms[k + 1, state, SIZE] if k < degree else 0.0
        polynomials[REQUIRED, k] = polynomials[GAIN, k] - polynomials[ROUNDING, k] + allowance


@inlined
def is_exempt(block: Record, message: Array, never_negative: bool) -> bool:
    """A state at exactly zero has nothing to gain if no state is below zero."""
    return never_negative and message[block.row].level == -math.inf
