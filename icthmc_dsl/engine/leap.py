"""Long steps for stiff chains, at a cost logarithmic in their length (docs/method.md, "Leaps")."""

import math

from icthmc_dsl.engine.gains import is_exempt
from icthmc_dsl.engine.jit import Record, inlined, kernel
from icthmc_dsl.engine.ladder import (
    EVEN_RUNG,
    LINKS,
    ODD_RUNG,
    RATES,
    REACHES,
    close_reach,
    first_rung,
    square,
)
from icthmc_dsl.engine.message import assign, copy, drop
from icthmc_dsl.engine.rows import gain, width
from icthmc_dsl.engine.series import SHIFT, peak
from icthmc_dsl.engine.tables import EPSILON, TINY, Array, RowSets, Scratch
from icthmc_dsl.plan.tape import LEVEL

# The vectors of `Scratch`. A value's errors follow it directly.
START, CHANGE, SECOND_CHANGE, BEND, NEXT_BEND, DEFECT, SPREAD, NEEDED = 0, 2, 4, 6, 7, 8, 9, 10
VECTORS = 11
DESPERATE = 1e3  # from this slack on, a message that dies away is given up
SAFELY = 1 + 1e-10  # covers the rounding in a sum of positive error terms


@kernel
def _change(matrices: Array, matrix: int, vectors: Array, source: int, result: int, states: int) -> None:
    """Apply P - I, or a rate matrix. Working on differences keeps small changes accurate."""
    for x in range(states):
        total = doubt = 0.0
        for z in range(states):
            value, error, link = matrices[matrix, x, z], matrices[matrix + 1, x, z], matrices[LINKS, x, z]
            if z != x and value + error > 0:
                difference = link * vectors[source, z] - vectors[source, x]
                total += value * difference
                doubt += (error + (states + 4) * EPSILON * value) * abs(difference)
                doubt += (value + error) * (link * vectors[source + 1, z] + vectors[source + 1, x])
        vectors[result, x], vectors[result + 1, x] = total, doubt * SAFELY


@inlined
def _carried(matrices: Array, rung: int, vector: Array, x: int, states: int) -> float:
    """An upper bound on (P vector)(x), for a non-negative vector."""
    total = 0.0
    for z in range(states):
        total += (matrices[rung, x, z] + matrices[rung + 1, x, z]) * matrices[LINKS, x, z] * vector[z]
    return total * SAFELY


@kernel
def _across_move(
    sets: RowSets, block: Record, move: Record, message: Array, level: float, values: Array, errors: Array
) -> tuple[float, float]:
    """A move's gain on a vector that is known within errors, and the error of that gain."""
    own = drop(message[block.row].level - level)
    total = doubt = 0.0
    for index in range(move.first_weight, move.last_weight):
        y = sets.target[block.edge + sets.weights[index].offset]
        other, weight = drop(message[y].level - level), sets.weights[index].value * width(block)
        part = weight * (other * values[y] - own * values[block.row])
        total += part
        doubt += abs(weight) * (other * errors[y] + own * errors[block.row])
        doubt += (move.last_weight - move.first_weight + 4) * EPSILON * abs(part)
    return total, doubt * SAFELY


@kernel
def _carried_across_move(
    sets: RowSets,
    block: Record,
    move: Record,
    message: Array,
    level: float,
    scratch: Scratch,
    rung: int,
    states: int,
) -> float:
    """A bound on the move's gain on P v, where |v| <= BEND. It is small between states that have mixed."""
    value, error, x = scratch.matrices[rung], scratch.matrices[rung + 1], block.row
    bound = 0.0
    for z in range(states):
        total = doubt = 0.0
        for index in range(move.first_weight, move.last_weight):
            y, weight = sets.target[block.edge + sets.weights[index].offset], sets.weights[index].value
            total += weight * (value[y, z] - value[x, z])
            doubt += abs(weight) * (
                error[y, z] + error[x, z] + (states + 4) * EPSILON * abs(value[y, z] - value[x, z])
            )
        bound += (abs(total) + doubt) * drop(message[z].level - level) * scratch.vectors[BEND, z]
    return bound * width(block) * SAFELY


@kernel
def _bound_defects(
    sets: RowSets,
    sheet: Record,
    message: Array,
    scratch: Scratch,
    rung: int,
    is_first: bool,
    never_negative: bool,
) -> None:
    """Set DEFECT to what better rates could gain in each row, at any time up to the rung's.

    `notes` holds how far each move's gain strays from its chord, and is then updated for the next rung.
    """
    vectors, slot = scratch.vectors, 0
    for x in range(sheet.rows):
        vectors[DEFECT, x] = 0.0
    for index in range(sheet.first_block, sheet.last_block):
        block = sets.blocks[index]
        if is_exempt(block, message, never_negative):
            continue
        corner = sets.corners[block.corner]
        for number in range(corner.first_move, corner.last_move):
            move = sets.moves[number]
            at_start, rounding, level = gain(sets, block, move, message, True)
            if is_first:
                scratch.notes[slot].bend = _across_move(
                    sets, block, move, message, level, vectors[START + 1], vectors[BEND]
                )[1]
            change, doubt = _across_move(
                sets, block, move, message, level, vectors[CHANGE], vectors[CHANGE + 1]
            )
            shortfall = rounding + scratch.notes[slot].bend + max(0.0, doubt - change) - at_start
            if shortfall > 0:
                vectors[DEFECT, block.row] += _in_units(shortfall, level, message[block.row].level) * SAFELY
            change, doubt = _across_move(
                sets, block, move, message, level, vectors[SECOND_CHANGE], vectors[SECOND_CHANGE + 1]
            )
            later = _carried_across_move(sets, block, move, message, level, scratch, rung, sheet.rows)
            scratch.notes[slot].bend = (
                max(scratch.notes[slot].bend, later) + (abs(change) + doubt) / 2
            ) * SAFELY
            slot += 1


@inlined
def _in_units(amount: float, level: float, unit: float) -> float:
    """A non-negative amount at another level, rounded up."""
    if amount == 0 or level == unit:
        return amount
    return amount * LEVEL ** (level - unit) if level > unit else max(amount * drop(level - unit), TINY)


@kernel
def _measure_spreads(message: Array, scratch: Scratch, states: int) -> None:
    """Set SPREAD to the range of `low` over what each state can reach. No rates can move it further."""
    for x in range(states):
        least = most = message[x].low
        for z in range(states):
            if scratch.matrices[REACHES, x, z]:
                value = message[z].low * scratch.matrices[LINKS, x, z]
                least = min(least, value)
                most = math.inf if message[z].level > message[x].level else max(most, value)
        scratch.vectors[SPREAD, x] = (most - least) * SAFELY


@inlined
def _lost_to_defects(
    message: Array, scratch: Scratch, x: int, states: int, span: float, settled: float
) -> float:
    """How far the best rates can take a state below the frozen ones, given the rows that it can reach."""
    spread = defect = 0.0
    for z in range(states):
        if scratch.matrices[REACHES, x, z] and scratch.vectors[DEFECT, z] > 0:
            if scratch.vectors[SPREAD, z] <= settled * message[z].size:
                spread = max(
                    spread, _in_units(scratch.vectors[SPREAD, z], message[z].level, message[x].level)
                )
            else:
                defect = max(
                    defect, _in_units(scratch.vectors[DEFECT, z], message[z].level, message[x].level)
                )
    return (spread + span * defect) * SAFELY


@kernel
def _land(
    message: Array, scratch: Scratch, states: int, rung: int, span: float, allowed: float, control: Record
) -> bool:
    """Put the message after a rung's time in `spare`, if its errors are within `allowed`."""
    matrices, landed = scratch.matrices, scratch.spare[states:]
    for x in range(states):
        low = high = size = doubt = 0.0
        for z in range(states):
            entry, chance = message[z], matrices[rung, x, z] * matrices[LINKS, x, z]
            low, high, size = low + chance * entry.low, high + chance * entry.high, size + chance * entry.size
            doubt += 2 * matrices[rung + 1, x, z] * matrices[LINKS, x, z] * entry.size
        doubt += 2 * (states + 4) * EPSILON * size + (TINY if message[x].level > -math.inf else 0.0)
        lost = _lost_to_defects(message, scratch, x, states, span, allowed / 2)
        if not (lost < math.inf and (lost == 0 or message[x].level > -math.inf)):
            return False
        scratch.vectors[NEEDED, x] = max(lost / allowed, doubt / (allowed + 1e-9)) - size
        assign(landed[x], low - doubt - lost, high + doubt, size, message[x].level)
    floor, level = _floor(message, landed, states, control)
    for x in range(states):
        if scratch.vectors[NEEDED, x] > _in_units(floor, level, message[x].level):
            return False
    copy(landed, scratch.spare, states)
    return True


@inlined
def _floor(message: Array, landed: Array, states: int, control: Record) -> tuple[float, float]:
    """The size below which a landing's errors are absolute, and its level."""
    if control.slack > DESPERATE:
        return peak(message, states)
    size, level = (1.0, 0.0) if control.floor_is_fixed else peak(landed, states)
    return control.floor * size, level


@kernel
def _prepare(sets: RowSets, sheet: Record, message: Array, scratch: Scratch, span: float) -> None:
    matrices, vectors, states = scratch.matrices, scratch.vectors, sheet.rows
    for x in range(states):
        vectors[START, x], vectors[START + 1, x] = message[x].low, 0.0
        for z in range(states):
            matrices[LINKS, x, z] = drop(message[z].level - message[x].level)
    close_reach(sets, sheet, matrices[REACHES])
    _measure_spreads(message, scratch, states)
    first_rung(sets, sheet, matrices, span)
    # Over the first rung's time, the second derivative bounds how far a state strays from its chord.
    _change(matrices, RATES, vectors, START, CHANGE, states)
    _change(matrices, RATES, vectors, CHANGE, SECOND_CHANGE, states)
    for x in range(states):
        vectors[NEXT_BEND, x] = abs(vectors[SECOND_CHANGE, x]) + vectors[SECOND_CHANGE + 1, x]
    for x in range(states):
        growth = math.exp(span * SHIFT * sheet.speed)
        vectors[BEND, x] = growth / 8 * _carried(matrices, EVEN_RUNG, vectors[NEXT_BEND], x, states)


@kernel
def _double_bends(scratch: Scratch, rung: int, states: int) -> None:
    """Each half strays from its own chord, and the chords stray by half the second difference."""
    vectors = scratch.vectors
    for x in range(states):
        halves = max(vectors[BEND, x], _carried(scratch.matrices, rung, vectors[BEND], x, states))
        vectors[NEXT_BEND, x] = (
            halves + (abs(vectors[SECOND_CHANGE, x]) + vectors[SECOND_CHANGE + 1, x]) / 2
        ) * SAFELY
    for x in range(states):
        vectors[BEND, x] = vectors[NEXT_BEND, x]


@kernel
def leap(
    sets: RowSets, sheet: Record, message: Array, scratch: Scratch, remaining: float, never_negative: bool
) -> float:
    """Advance an aligned message by the longest `remaining / 2 ** k` that can be proved, and return that."""
    control, states = sets.control[0], sheet.rows
    span, rung, reached = remaining, EVEN_RUNG, 0.0
    while span * sheet.speed > 0.5:
        span /= 2
    _prepare(sets, sheet, message, scratch, span)
    while not control.stop:
        _change(scratch.matrices, rung, scratch.vectors, START, CHANGE, states)
        _change(scratch.matrices, rung, scratch.vectors, CHANGE, SECOND_CHANGE, states)
        _bound_defects(sets, sheet, message, scratch, rung, reached == 0, never_negative)
        allowed = control.slack * (control.per_leap + control.per_jump * sheet.speed * span)
        if not _land(message, scratch, states, rung, span, allowed, control):
            break
        reached = span
        if span == remaining:
            break
        _double_bends(scratch, rung, states)
        square(scratch.matrices, rung, states)
        span, rung = 2 * span, EVEN_RUNG + ODD_RUNG - rung
    if reached > 0:
        copy(scratch.spare, message, states)
    return reached
