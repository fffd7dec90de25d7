"""Crossing a gap: the flow u' = Q_lower(u), by steps and leaps."""

import math

from icthmc_dsl.engine.jit import Record, inlined, kernel
from icthmc_dsl.engine.leap import leap
from icthmc_dsl.engine.message import assign, lift
from icthmc_dsl.engine.rows import choose
from icthmc_dsl.engine.series import SHIFT, advance, align, expand, is_starved, least_loss, peak, raise_floor
from icthmc_dsl.engine.switches import RECHOSEN, proved_fraction
from icthmc_dsl.engine.tables import Array, RowSets, Scratch
from icthmc_dsl.plan.tape import NONE

FIRST_STEP, LONGEST_STEP = 4.0, 32.0  # in expected jumps
FEW_STATES = 24  # a series reaches every state of so small a chain, and needs no floor
MOST_LOSS = 1e-3
PATIENCE = 2e8  # operations spent on short steps before leaps may be less accurate


@kernel
def _step(
    sets: RowSets, sheet: Record, message: Array, scratch: Scratch, step: float, loss: float
) -> tuple[float, float]:
    """Advance by at most `step`. Return the time covered, and the step to try next."""
    floored, rechoices = sheet.rows > FEW_STATES, 0
    while True:
        align(sets, sheet, message)
        if floored:
            raise_floor(message, sheet.rows, sets.control[0].floor)
        degree = expand(sets, sheet, message, scratch, step, loss)
        if not floored and (degree == NONE or is_starved(message, sheet.rows, scratch)):
            floored = True
        elif degree == NONE:
            step /= 2
        else:
            fraction = proved_fraction(sets, sheet, message, scratch, degree, step, loss, rechoices < 64)
            if fraction != RECHOSEN:
                break
            rechoices += 1
    covered = fraction * step
    advance(message, sheet.rows, scratch.terms, degree, fraction, covered * SHIFT * sheet.speed)
    if fraction < 1:
        return covered, max(step / 2, min(step, 4 * covered))
    return covered, 2 * step if 1.6 * degree < len(scratch.terms) else step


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
    next_leap, stepped, slack, stalls = LONGEST_STEP, 0.0, 1.0, 0
    while remaining > 0 and not control.stop:
        choose(sets, sheet, message, True)
        if stepped >= next_leap and remaining * sheet.speed > 2 * leap_cost:
            align(sets, sheet, message)
            covered = leap(sets, sheet, message, scratch, remaining, slack)
            # Steps let the fast states settle again, and take turns with leaps that do not pay.
            next_leap = stepped + (LONGEST_STEP if covered * sheet.speed > leap_cost else leap_cost)
            if stepped * per_jump > PATIENCE and remaining * sheet.speed > 100 * stepped:
                slack = min(2 * slack, 1e15)
        else:
            covered, step = _step(sets, sheet, message, scratch, min(step, remaining), loss)
            stalls = stalls + 1 if covered * sheet.speed < 1e-9 and covered < remaining else 0
            step = min(max(step, 1e-3 / sheet.speed), LONGEST_STEP / sheet.speed)
            stepped += covered * sheet.speed
        _keep_signs(message, states, never_negative, never_positive)
        if covered == remaining:
            return
        if stalls > 8 + states:
            if loss > MOST_LOSS:
                return _give_up(message, states)
            if loss > 100 * max(control.per_jump, least_loss(sheet)):
                _blur(message, states, loss)
            loss, stalls = min(4 * loss, 2 * MOST_LOSS), 0
        # A compensated sum, since the steps may be far shorter than the gap.
        left = remaining - (covered + carry)
        carry, remaining = (covered + carry) - (remaining - left), left
