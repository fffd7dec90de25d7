"""One move of a message along a series: a plain step to the first switch, or a corrected one over many."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.flow.corrected_step import correct
from icthmc_dsl.engine.flow.curved_hulls import choose_curves, proved_for_hulls
from icthmc_dsl.engine.flow.curved_series import expand_along_curves, is_inflated
from icthmc_dsl.engine.flow.curves import follow_vertices
from icthmc_dsl.engine.flow.guesses import UNCLEAR, guessed_fraction
from icthmc_dsl.engine.flow.series import SHIFT, advance, expand, is_starved, raise_floor
from icthmc_dsl.engine.flow.switches import RECHOSEN, proved_fraction
from icthmc_dsl.engine.lower_operator import align
from icthmc_dsl.engine.message import peak
from icthmc_dsl.engine.tables import Message, Operator, Scratch
from icthmc_dsl.plan.tape import NONE

FEW_STATES = 24  # a series soon reaches every state of so small a chain, and its switches are few
ROUGH_FLOOR = 1e-30  # under a lower floor than this, a series is tried without one first
MOST_RECHOICES = 64  # rounding could make tied moves take turns for ever


@kernel
def _series(
    operator: Operator, rate_set: Record, message: Message, scratch: Scratch, step: float
) -> tuple[int, float]:
    """Expand the message over as much of `step` as the terms allow. Return their degree and that time."""
    control = operator.control[0]
    floored = control.floor_is_fixed != 0 or (rate_set.rows > FEW_STATES and control.floor > ROUGH_FLOOR)
    if rate_set.segment != NONE:
        follow_vertices(operator, rate_set)
    align(operator, rate_set, message)
    while True:
        if floored:
            raise_floor(message, rate_set.rows, control)
        if rate_set.segment == NONE:
            degree = expand(operator, rate_set, message, scratch, step, scratch.pace[0].loss)
        else:
            degree = expand_along_curves(operator, rate_set, message, scratch, step, scratch.pace[0].loss)
            if degree != NONE and is_inflated(rate_set.rows, scratch, degree, step):
                step /= 2
                continue
        if degree != NONE and (floored or not is_starved(message, rate_set.rows, scratch)):
            return degree, step
        if floored:
            step /= 2
        floored = True


@kernel
def take_plain_step(
    operator: Operator, rate_set: Record, message: Message, scratch: Scratch, step: float
) -> tuple[float, float]:
    """Advance by `step` or to the first switch. Return the time covered, and the step to try next."""
    has_curves = rate_set.segment != NONE
    if has_curves:
        choose_curves(operator, operator.segments[rate_set.segment], message, scratch.pace[0])
    fraction = RECHOSEN
    rechoices = degree = 0
    while fraction == RECHOSEN:
        degree, step = _series(operator, rate_set, message, scratch, step)
        rechoose = rechoices < MOST_RECHOICES
        fraction = UNCLEAR
        if operator.control[0].is_guessing and not has_curves and rate_set.rows <= FEW_STATES:
            fraction = guessed_fraction(operator, rate_set, message, scratch, degree, step)
        if fraction == UNCLEAR:
            fraction = proved_fraction(operator, rate_set, message, scratch, degree, step, rechoose)
        if has_curves and fraction != RECHOSEN:
            fraction = proved_for_hulls(
                operator, rate_set, message, scratch, degree, step, fraction, rechoose
            )
        rechoices += 1
    covered = fraction * step
    advance(message, rate_set.rows, scratch, degree, fraction, covered * SHIFT * rate_set.speed)
    if fraction < 1:  # the terms beyond a switch were wasted
        return covered, max(step / 2, min(step, 4 * covered))
    can_double = 1.6 * degree < len(scratch.terms)  # twice the step needs fewer than twice the terms
    return covered, 2 * step if can_double else step


@inlined
def _is_on_one_level(message: Message, states: int) -> bool:
    level = peak(message, states)[1]
    for state in range(states):
        if -math.inf < message[state].level < level:
            return False
    return True


@kernel
def take_corrected_step(
    operator: Operator, rate_set: Record, message: Message, scratch: Scratch, step: float
) -> tuple[float, float]:
    """Advance by `step` or not at all. Return the time covered, and the step to try next or else 0."""
    pace = scratch.pace[0]
    degree, step = _series(operator, rate_set, message, scratch, step)
    if not _is_on_one_level(message, rate_set.rows):
        return 0.0, 0.0
    switches, largest, widest, mean = correct(operator, rate_set, message, scratch, degree, step)
    is_proved = largest <= pace.cap
    # The rest only steers. `excess` is the width added over the width aimed at. One state may take much
    # more than the mean, since what it loses is mostly averaged away over the jumps that remain.
    jumps = step * rate_set.speed
    room = 512 * operator.control[0].per_step * min(1 + 2 * pace.remaining * rate_set.speed, 16)
    excess = max(widest / room, mean / (12 * pace.loss * jumps), 1e-3)
    # The usual controller for an error of order step ** 4, unless the correction is too large to be a guide.
    following = step * min(max(0.9 * excess ** (-1 / 4), 0.25), 2.0) if largest < 0.1 else step / 4
    if not (is_proved and excess <= 2):
        pace.cap = min(2 * largest, 0.4)
        return 0.0, min(step, following) if switches > 1 else 0.0  # a plain step stops at a lone switch
    advance(message, rate_set.rows, scratch, degree, 1.0, SHIFT * jumps)
    pace.cap = max(3 * largest, pace.cap / 2)  # too low a cap wastes a step, and too high notes more moves
    return step, following if switches > 0 or jumps < 0.5 else 0.0
