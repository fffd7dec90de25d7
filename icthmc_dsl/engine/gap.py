"""Crossing a gap: the flow u' = Q_lower(u), by steps and leaps."""

import math

from icthmc_dsl.engine.glide import correct
from icthmc_dsl.engine.jit import Record, inlined, kernel
from icthmc_dsl.engine.leap import leap
from icthmc_dsl.engine.message import assign, lift
from icthmc_dsl.engine.rows import choose
from icthmc_dsl.engine.series import SHIFT, advance, align, expand, is_starved, least_loss, peak, raise_floor
from icthmc_dsl.engine.switches import RECHOSEN, proved_fraction
from icthmc_dsl.engine.tables import Array, RowSets, Scratch
from icthmc_dsl.plan.tape import NONE

FIRST_STEP, LONGEST_STEP, FIRST_GLIDE = 4.0, 48.0, 0.05  # in expected jumps
FEW_STATES = 24  # a series soon reaches every state of so small a chain, and its switches are few
ROUGH_FLOOR = 1e-30  # under a lower floor than this, a series is tried without one first
TIE_LOSS = 32  # times the least loss: what the rounding in a lasting tie may need
MOST_LOSS = 1e-3
PATIENCE, FEWEST_LEAPS = 5e7, 500  # the operations and leaps after which little progress costs accuracy


@kernel
def _series(
    sets: RowSets, sheet: Record, message: Array, scratch: Scratch, step: float, loss: float
) -> tuple[int, float]:
    """Expand the message over as much of `step` as the terms allow. Return their degree and that time."""
    control = sets.control[0]
    floored = control.floor_is_fixed != 0 or (sheet.rows > FEW_STATES and control.floor > ROUGH_FLOOR)
    align(sets, sheet, message)
    while True:
        if floored:
            raise_floor(message, sheet.rows, control)
        degree = expand(sets, sheet, message, scratch, step, loss)
        if degree != NONE and (floored or not is_starved(message, sheet.rows, scratch)):
            return degree, step
        floored, step = True, step / 2 if floored else step


@kernel
def _step(
    sets: RowSets,
    sheet: Record,
    message: Array,
    scratch: Scratch,
    step: float,
    loss: float,
    never_negative: bool,
) -> tuple[float, float]:
    """Advance by `step` or to the first switch. Return the time covered, and the step to try next."""
    fraction, rechoices, degree = RECHOSEN, 0, 0
    while fraction == RECHOSEN:
        degree, step = _series(sets, sheet, message, scratch, step, loss)
        fraction = proved_fraction(
            sets, sheet, message, scratch, degree, step, loss, rechoices < 64, never_negative
        )
        rechoices += 1
    covered = fraction * step
    advance(message, sheet.rows, scratch.terms, degree, fraction, covered * SHIFT * sheet.speed)
    if fraction < 1:
        return covered, max(step / 2, min(step, 4 * covered))
    return covered, 2 * step if 1.6 * degree < len(scratch.terms) else step


@inlined
def _is_on_one_level(message: Array, states: int) -> bool:
    level = peak(message, states)[1]
    for state in range(states):
        if -math.inf < message[state].level < level:
            return False
    return True


@kernel
def _glide(
    sets: RowSets,
    sheet: Record,
    message: Array,
    scratch: Scratch,
    step: float,
    loss: float,
    doubt: float,
    never_negative: bool,
) -> tuple[float, float, float]:
    """Advance by `step` or not at all. Return the time covered, the next step (0 to stop) and doubt."""
    control = sets.control[0]
    degree, step = _series(sets, sheet, message, scratch, step, loss)
    if not _is_on_one_level(message, sheet.rows):
        return 0.0, 0.0, doubt
    switches, largest, widest, mean = correct(
        sets, sheet, message, scratch, degree, step, loss, doubt, never_negative
    )
    jumps = step * sheet.speed
    excess = max(widest / (1024 * control.per_leap), mean / (12 * loss * jumps), 1e-3)
    following = step * min(max(0.9 * excess ** (-1 / 3), 0.25), 2.0) if largest < 0.1 else step / 4
    if not (largest <= doubt and excess <= 2):
        return 0.0, min(step, following) if switches > 1 else 0.0, min(4 * largest, 0.4)
    advance(message, sheet.rows, scratch.terms, degree, 1.0, SHIFT * jumps)
    return step, following if switches > 1 else 0.0, max(6 * largest, doubt / 2)


@inlined
def _signs(message: Array, states: int) -> tuple[bool, bool]:
    never_negative = never_positive = True
    for state in range(states):
        never_negative &= message[state].low >= 0
        never_positive &= message[state].high <= 0
    return never_negative, never_positive


@inlined
def _keep_signs(message: Array, states: int, never_negative: bool, never_positive: bool) -> None:
    """An expectation keeps its function's sign, whatever the margins say."""
    if never_negative or never_positive:
        for state in range(states):
            entry = message[state]
            entry.low = max(entry.low, 0.0) if never_negative else entry.low
            entry.high = min(entry.high, 0.0) if never_positive else entry.high


@kernel
def _blur(message: Array, states: int, amount: float) -> None:
    """Put all states on one scale, so that every row has an allowance."""
    size, level = peak(message, states)
    for state in range(states):
        lift(message[state], level)
        message[state].size = max(message[state].size, amount * size)


@kernel
def _give_up(message: Array, states: int) -> None:
    """The enclosure that holds after any time."""
    size, level = peak(message, states)
    low, high = math.inf, -math.inf
    for state in range(states):
        lift(message[state], level)
        low, high = min(low, message[state].low), max(high, message[state].high)
    for state in range(states):
        assign(message[state], low, high, size, level)


@inlined
def _leap_cost(sets: RowSets, sheet: Record, scratch: Scratch, jumps: float) -> tuple[float, float]:
    """The operations that steps take for each jump, and the jumps that cost as much as a leap."""
    per_jump = 8.0 * (sheet.rows + sets.start[sheet.first_row + sheet.rows] - sets.start[sheet.first_row])
    if sheet.rows > scratch.matrices.shape[1] or jumps < 2 * LONGEST_STEP:
        return per_jump, math.inf
    return per_jump, (4 + math.log2(jumps)) * 2 * (sheet.rows + 4.0) ** 3 / per_jump


@kernel
def cross(sets: RowSets, sheet: Record, message: Array, scratch: Scratch, duration: float) -> None:
    if duration * sheet.speed == 0:
        return
    control, states = sets.control[0], sheet.rows
    never_negative, never_positive = _signs(message, states)
    loss = max(control.per_jump, least_loss(sheet))
    remaining, carry, step = duration, 0.0, FIRST_STEP / sheet.speed
    per_jump, leap_cost = _leap_cost(sets, sheet, scratch, duration * sheet.speed)
    next_leap, stepped, leaps, reviewed, stalls, cuts = LONGEST_STEP, 0.0, 0, duration, 0, 0
    glide, doubt, short_steps, short_steps_to_glide = 0.0, 1e-3, 0, 2
    while remaining > 0 and not control.stop:
        choose(sets, sheet, message, True)
        if stepped >= next_leap and remaining * sheet.speed > 2 * leap_cost:
            align(sets, sheet, message)
            covered, leaps = leap(sets, sheet, message, scratch, remaining, never_negative), leaps + 1
            # Steps let the fast states settle again, and take turns with leaps that do not pay.
            next_leap = stepped + (LONGEST_STEP if covered * sheet.speed > leap_cost else leap_cost)
            if leaps > max(FEWEST_LEAPS, PATIENCE / (leap_cost * per_jump)):
                if remaining > 0.97 * reviewed:
                    control.slack = min(8 * control.slack, 1e15)
                leaps, reviewed = 0, remaining
        elif glide * sheet.speed > 1e-6:
            covered, glide, doubt = _glide(
                sets, sheet, message, scratch, min(glide, remaining), loss, doubt, never_negative
            )
            short_steps_to_glide = 2 if covered > 0 else short_steps_to_glide + 1
            stepped += covered * sheet.speed
        else:
            tried = min(step, remaining)
            covered, step = _step(sets, sheet, message, scratch, tried, loss, never_negative)
            cuts += covered < tried
            stalls = stalls + 1 if covered * sheet.speed < 1e-9 and covered < remaining else 0
            step = min(max(step, 1e-3 / sheet.speed), LONGEST_STEP / sheet.speed)
            stepped += covered * sheet.speed
            short_steps = short_steps + 1 if covered * sheet.speed < 2 * FIRST_GLIDE else 0
            if cuts >= 8 and loss < TIE_LOSS * least_loss(sheet):
                loss, cuts = 4 * loss, 0
            if states > FEW_STATES and short_steps >= short_steps_to_glide:
                glide, short_steps = FIRST_GLIDE / sheet.speed, 0
        _keep_signs(message, states, never_negative, never_positive)
        if covered == remaining:
            return
        if stalls > 8 + min(4 * states, 1000):
            if loss > MOST_LOSS:
                return _give_up(message, states)
            if loss > 100 * max(control.per_jump, least_loss(sheet)):
                _blur(message, states, loss)
            loss, stalls = min(4 * loss, 2 * MOST_LOSS), 0
        # A compensated sum, since the steps may be far shorter than the gap.
        left = remaining - (covered + carry)
        carry, remaining = (covered + carry) - (remaining - left), left
