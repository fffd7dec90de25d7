"""How far into a step the frozen rates are proved to stay the best."""

import math

from icthmc_dsl.engine.jit import Record, inlined, kernel
from icthmc_dsl.engine.message import drop
from icthmc_dsl.engine.polynomial import non_negative_until, stays_non_negative
from icthmc_dsl.engine.rows import move_level, take, width
from icthmc_dsl.engine.tables import EPSILON, LOW, SIZE, Array, RowSets, Scratch

GAIN, ROUNDING, REQUIRED, AIM, WORK = range(5)
POLYNOMIALS = 5
RECHOSEN = -1.0


@inlined
def _trace_gain(
    sets: RowSets,
    block: Record,
    move: Record,
    message: Array,
    scratch: Scratch,
    degree: int,
    step: float,
    part: float,
) -> None:
    """Set GAIN to the move's gain over the step, and REQUIRED to what must stay non-negative."""
    terms, polynomials, state = scratch.terms, scratch.polynomials, block.row
    level = move_level(sets, block, move, message, message[state].level)
    own = drop(message[state].level - level)
    blur = 3 * (3 * degree + move.last_weight - move.first_weight + 8) * EPSILON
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
def _is_plainly_worse(
    sets: RowSets,
    block: Record,
    move: Record,
    message: Array,
    terms: Array,
    degree: int,
    step: float,
    part: float,
) -> bool:
    """The usual case in one pass: a move along one edge whose REQUIRED has no negative partial sum."""
    state, target = block.row, sets.target[block.edge + sets.weights[move.first_weight].offset]
    levels = message[state].level, message[target].level
    if move.last_weight - move.first_weight != 1 or (levels[0] != levels[1] and levels[1] > -math.inf):
        return False
    weight = sets.weights[move.first_weight].value * width(block) * step
    blur = 3 * (3 * degree + 9) * EPSILON * abs(weight)
    total = 0.0
    for k in range(degree + 1):
        total += (
            weight * (terms[k, target, LOW] - terms[k, state, LOW])
            - blur * (terms[k, target, SIZE] + terms[k, state, SIZE])
            + (part * (k + 1) * terms[k + 1, state, SIZE] if k < degree else 0.0)
        )
        if not total >= 0:
            return False
    return True


@kernel
def _wins_the_tie(polynomials: Array, degree: int) -> bool:
    """Set AIM, the gain with half its allowance. Return whether the first term that counts is negative."""
    decided = wins = False
    for k in range(degree + 1):
        gain, rounding = polynomials[GAIN, k], polynomials[ROUNDING, k]
        half = (polynomials[REQUIRED, k] - gain + rounding) / 2
        polynomials[AIM, k] = gain + half - 2 * rounding
        if not decided and abs(gain) > half + 4 * rounding:
            decided, wins = True, gain < 0
    return wins


@kernel
def proved_fraction(
    sets: RowSets,
    sheet: Record,
    message: Array,
    scratch: Scratch,
    degree: int,
    step: float,
    loss: float,
    rechoose: bool,
) -> float:
    """The part of the step over which no move gains more than its share of half the loss.

    A move that is level at first and better at once is taken if `rechoose` allows, and then the
    answer is RECHOSEN.
    """
    polynomials = scratch.polynomials
    fraction, rechosen = 1.0, False
    for index in range(sheet.first_block, sheet.last_block):
        block = sets.blocks[index]
        corner = sets.corners[block.corner]
        part = block.share * loss / 2
        for number in range(corner.first_move, corner.last_move):
            move = sets.moves[number]
            if _is_plainly_worse(sets, block, move, message, scratch.terms, degree, step, part):
                continue
            _trace_gain(sets, block, move, message, scratch, degree, step, part)
            required, work = polynomials[REQUIRED], polynomials[WORK]
            if stays_non_negative(required, degree, fraction, work):
                continue
            if _wins_the_tie(polynomials, degree) and rechoose:
                take(sets, index, number)
                rechosen = True
                break
            if not rechosen:
                at_once = required[0] < 0
                fraction = (
                    0.0 if at_once else non_negative_until(required, polynomials[AIM], degree, fraction, work)
                )
    return RECHOSEN if rechosen else fraction
