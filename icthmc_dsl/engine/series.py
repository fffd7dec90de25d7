"""The polynomial that a message follows while its rates stay frozen (docs/method.md, "One step")."""

import math

from icthmc_dsl.engine.jit import Record, inlined, kernel
from icthmc_dsl.engine.message import SMALLEST_SIZE, assign, drop, lift
from icthmc_dsl.engine.tables import EPSILON, HIGH, LOW, SIZE, TINY, Array, RowSets, Scratch
from icthmc_dsl.plan.tape import NONE

SHIFT = 1.125  # above 1, so that the shifted matrix has a positive diagonal


@inlined
def least_loss(sheet: Record) -> float:
    """The smallest loss per jump of which a quarter covers the rounding in one term."""
    return 4 * 24 * (sheet.degree + 2) * EPSILON


@inlined
def _lift_to_targets(sets: RowSets, row: int, entry: Record, message: Array) -> bool:
    level = entry.level
    for edge in range(sets.start[row], sets.start[row + 1]):
        if sets.rate[edge] > 0:
            level = max(level, message[sets.target[edge]].level)
    if level == entry.level:
        return False
    lift(entry, level)
    return True


@kernel
def align(sets: RowSets, sheet: Record, message: Array) -> None:
    """Lift each state to the level of all that it now leads to. What stays at -inf stays exactly zero."""
    top = -math.inf
    for state in range(sheet.rows):
        top = max(top, message[state].level)
    changed, backwards = True, True
    while changed:
        changed = False
        for count in range(sheet.rows):
            state = sheet.rows - 1 - count if backwards else count
            if message[state].level < top:
                changed |= _lift_to_targets(sets, sheet.first_row + state, message[state], message)
        backwards = not backwards


@kernel
def peak(message: Array, states: int) -> tuple[float, float]:
    """The largest size, and its level."""
    size, level = 0.0, -math.inf
    for state in range(states):
        entry = message[state]
        if entry.level > level or (entry.level == level and entry.size > size):
            size, level = entry.size, entry.level
    return size, level


@kernel
def raise_floor(message: Array, states: int, floor: float) -> None:
    """Give up relative accuracy in entries far below the peak, so that a series need not reach them."""
    size, level = peak(message, states)
    for state in range(states):
        entry = message[state]
        if entry.level > -math.inf:
            entry.size = max(entry.size, floor * (size if entry.level == level else SMALLEST_SIZE), TINY)


@inlined
def _freeze(sets: RowSets, sheet: Record, message: Array, scratch: Scratch, step: float) -> None:
    """Set `flow` and `stay` to step * (Q + shift * I), which has no negative entry."""
    for state in range(sheet.rows):
        row, entry = sheet.first_row + state, message[state]
        leaving = 0.0
        for edge in range(sets.start[row], sets.start[row + 1]):
            flow = step * sets.rate[edge]
            leaving += flow
            scratch.flow[edge] = flow * drop(message[sets.target[edge]].level - entry.level)
        scratch.stay[state] = step * SHIFT * sheet.speed - leaving
        scratch.terms[0, state, LOW] = entry.low
        scratch.terms[0, state, HIGH] = entry.high
        scratch.terms[0, state, SIZE] = entry.size
        scratch.spare[state].size = 0.0


@kernel
def expand(sets: RowSets, sheet: Record, message: Array, scratch: Scratch, step: float, loss: float) -> int:
    """Fill `terms` and return their degree, or NONE if the step is too long for them.

    Each term of `low` gives up `loss` times the term of `size`, and `high` gains as much. That
    pays for rounding, for the terms left out, and for rates that are not quite the best.
    """
    _freeze(sets, sheet, message, scratch, step)
    terms, flow, target = scratch.terms, scratch.flow, sets.target
    for k in range(len(terms) - 1):
        inverse, converged = 1 / (k + 1), True
        old, new = terms[k], terms[k + 1]
        edge = sets.start[sheet.first_row]
        for state in range(sheet.rows):
            stay = scratch.stay[state]
            low, high, size = stay * old[state, LOW], stay * old[state, HIGH], stay * old[state, SIZE]
            last = sets.start[sheet.first_row + state + 1]
            while edge < last:
                low += flow[edge] * old[target[edge], LOW]
                high += flow[edge] * old[target[edge], HIGH]
                size += flow[edge] * old[target[edge], SIZE]
                edge += 1
            new[state, LOW] = (low - loss * size) * inverse
            new[state, HIGH] = (high + loss * size) * inverse
            new[state, SIZE] = size * inverse
            slope = scratch.spare[state].size  # of the size's polynomial so far, at the step's end
            converged &= 3 * size <= loss / 4 * slope
            scratch.spare[state].size = slope + size
        if converged:
            return k
    return NONE


@kernel
def is_starved(message: Array, states: int, scratch: Scratch) -> bool:
    """Whether a state that is not exactly zero got so little that its terms may have underflowed."""
    for state in range(states):
        if message[state].level > -math.inf and scratch.spare[state].size < TINY * EPSILON:
            return True
    return False


@kernel
def advance(message: Array, states: int, terms: Array, degree: int, fraction: float, jumps: float) -> None:
    """Move the message to a fraction of the step, over which the shift amounts to `jumps`."""
    decay = math.exp(-jumps)
    blur = 3 * (2 * degree + 4 * jumps + 8) * EPSILON
    for state in range(states):
        low = high = size = 0.0
        for k in range(degree, -1, -1):
            low = low * fraction + terms[k, state, LOW]
            high = high * fraction + terms[k, state, HIGH]
            size = size * fraction + terms[k, state, SIZE]
        entry = message[state]
        if entry.level > -math.inf:
            margin = blur * size + (TINY if size < TINY else 0.0)
            assign(entry, (low - margin) * decay, (high + margin) * decay, size * decay, entry.level)
