"""Each move's gain over a step, as a polynomial."""

import math

from numba import int64

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.compilation.lanes import WIDTH, Lanes, lane, lanes, load, none_negative, store
from icthmc_dsl.engine.lower_operator import change, move_level, width
from icthmc_dsl.engine.message import drop
from icthmc_dsl.engine.tables import (
    AT_LOWER,
    EPSILON,
    LOW,
    SIZE,
    SLOPE,
    UNDERFLOW,
    Message,
    Operator,
    Scratch,
)
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.plan.tape import NONE

# The polynomials of `Scratch`. REQUIRED must not be negative, and a step that is cut ends at a root of AIM.
GAIN, ROUNDING, REQUIRED, AIM, WORK = range(5)
POLYNOMIALS = 5
TILE = 32  # states: so few that their terms and sums stay in the cache
Sums = tuple[int, float]  # where a state's running sums begin, and their unit


@inlined
def gain_rounding(rate_set: Record, degree: int) -> float:
    """The error in a gain and in the tests of its sign, as a part of the sizes that enter it."""
    return 3 * (3 * degree + rate_set.degree + 8) * EPSILON


@inlined
def underflow(own: float, weight: float, size: float, target_size: float) -> float:
    """What a term of a gain may lose below the smallest float, with the sizes at their own levels.

    The state's allowance covers that, unless `own` scales it down to a far greater target's level.
    """
    sizes = size + target_size
    return UNDERFLOW * (1 + sizes * (1 + abs(weight))) if own < 1 and sizes > 0 else 0.0


@inlined
def _padded(degree: int) -> int:
    return (degree + WIDTH) // WIDTH * WIDTH


@kernel
def add_up(scratch: Scratch, states: int, degree: int, margin: float) -> None:
    """Set each state's running `sums`: of `low` less and plus `margin` times `size`, and of the slope."""
    terms, sums = scratch.terms, scratch.sums
    length = _padded(degree)
    stride = WIDTH * terms.shape[1]
    zero = lanes(0.0, 0.0, 0.0, 0.0)
    # The terms lie by degree and the sums by state, so both are taken a tile at a time.
    for first in range(0, states, TILE):
        for k in range(0, length, WIDTH):
            for state in range(first, min(first + TILE, states)):
                place = WIDTH * state + stride * k
                base = 3 * length * state + k
                a = load(terms, place) + (load(scratch.running, WIDTH * (state - first)) if k else zero)
                b = a + (load(terms, place + stride) if k + 1 <= degree else zero)
                c = b + (load(terms, place + 2 * stride) if k + 2 <= degree else zero)
                d = c + (load(terms, place + 3 * stride) if k + 3 <= degree else zero)
                e = d + (load(terms, place + 4 * stride) if k + 4 <= degree else zero)
                store(scratch.running, WIDTH * (state - first), d)
                low = _across(a, b, c, d, LOW)
                error = margin * _across(a, b, c, d, SIZE)
                store(sums, base, low - error)
                store(sums, base + length, low + error)
                store(sums, base + 2 * length, _across(b, c, d, e, SLOPE))


@inlined
def _across(a: Lanes, b: Lanes, c: Lanes, d: Lanes, place: int) -> Lanes:
    return lanes(lane(a, place), lane(b, place), lane(c, place), lane(d, place))


@inlined
def _least_gain(sums: Floats, over: Sums, under: Sums, k: int) -> Lanes:
    """WIDTH partial sums of the least that one state has over another."""
    return over[1] * load(sums, over[0] + k) - under[1] * load(sums, under[0] + k)


@inlined
def _sums_of(message: Message, level: float, length: int, rising: int, falling: int) -> tuple[Sums, Sums]:
    """The lower sums of one state and the upper of another. Neither may be above the level."""
    over = 3 * length * rising, drop(message[rising].level - level)
    return over, (3 * length * falling + length, drop(message[falling].level - level))


@inlined
def interval_stays(
    block: Record, message: Message, sums: Floats, degree: int, allowance: float, unneeded: float
) -> bool:
    """The usual case: no partial sum of REQUIRED is negative. The allowance is per unit of time.

    `unneeded` is the part of the margin in `sums` that is given back.
    """
    level = message[block.row].level
    if block.polytope != NONE or message[block.target].level > level:
        return False
    length = _padded(degree)
    weight = width(block)
    # A branch on the vertex would be mispredicted half the time.
    turn = (block.vertex - AT_LOWER) * (block.row - block.target)
    over, under = _sums_of(message, level, length, block.target + turn, block.row - turn)
    here, there = 3 * length * block.row, 3 * length * block.target
    safe = True
    for k in range(0, length, WIDTH):
        spare = allowance * load(sums, here + 2 * length + k)
        if unneeded > 0:
            own = load(sums, here + length + k) - load(sums, here + k)
            other = load(sums, there + length + k) - load(sums, there + k)
            spare = spare + unneeded / 2 * weight * (own + other)
        safe &= none_negative(spare + weight * _least_gain(sums, over, under, k))
    return safe


@inlined
def polytope_stays(
    operator: Operator,
    block: Record,
    move: Record,
    message: Message,
    scratch: Scratch,
    degree: int,
    allowance: float,
) -> bool:
    """As `interval_stays`, for one of a polytope's moves."""
    if block.polytope == NONE:
        return False
    sums, totals = scratch.sums, scratch.polynomials
    level = message[block.row].level
    length = _padded(degree)
    for k in range(0, length, WIDTH):
        store(totals, k, allowance * load(sums, (3 * block.row + 2) * length + k))
    for index in range(move.first_weight, move.last_weight):
        target, weight = change(operator, block, index)
        if message[target].level > level:
            return False
        rising, falling = (int64(target), block.row) if weight > 0 else (block.row, int64(target))
        over, under = _sums_of(message, level, length, rising, falling)
        for k in range(0, length, WIDTH):
            gain = abs(weight) * _least_gain(sums, over, under, k)
            store(totals, k, load(totals, k) + gain)
    safe = True
    for k in range(0, length, WIDTH):
        safe &= none_negative(load(totals, k))
    return safe


@kernel
def trace_gain(
    operator: Operator,
    rate_set: Record,
    block: Record,
    move: Record,
    message: Message,
    scratch: Scratch,
    degree: int,
    step: float,
    allowance: float,
) -> None:
    """Set GAIN and its ROUNDING, and REQUIRED: the least that the gain can be, plus its allowance."""
    terms, polynomials = scratch.terms, scratch.polynomials
    state = block.row
    level = move_level(operator, block, move, message, message[state].level)
    own = drop(message[state].level - level)
    rounding = gain_rounding(rate_set, degree)
    for k in range(degree + 1):
        polynomials[GAIN, k] = polynomials[ROUNDING, k] = 0.0
    for index in range(move.first_weight, move.last_weight):
        target, weight = change(operator, block, index)
        other = drop(message[target].level - level)
        weight *= step
        for k in range(degree + 1):
            polynomials[GAIN, k] += weight * (other * terms[k, target, LOW] - own * terms[k, state, LOW])
            sizes = other * terms[k, target, SIZE] + own * terms[k, state, SIZE]
            polynomials[ROUNDING, k] += rounding * abs(weight) * sizes
            polynomials[ROUNDING, k] += underflow(own, weight, terms[k, state, SIZE], terms[k, target, SIZE])
    for k in range(degree + 1):
        spare = allowance * own * terms[k + 1, state, SLOPE] if k < degree else 0.0
        polynomials[REQUIRED, k] = polynomials[GAIN, k] - polynomials[ROUNDING, k] + spare


@inlined
def is_exempt(block: Record, message: Message, pace: Record) -> bool:
    """A state at exactly zero has nothing to gain if no state is below zero."""
    return pace.never_negative != 0 and message[block.row].level == -math.inf
