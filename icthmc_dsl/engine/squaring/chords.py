"""Bends: how far a path strays from the chord between its ends. They bound what better rates could gain."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.flow.gains import is_exempt
from icthmc_dsl.engine.flow.series import SHIFT
from icthmc_dsl.engine.lower_operator import change, gain, width
from icthmc_dsl.engine.message import drop, in_units
from icthmc_dsl.engine.squaring.powers import ERROR, EVEN_POWER, RATES, UNITS
from icthmc_dsl.engine.tables import EPSILON, UNDERFLOW, Message, Operator, Scratch
from icthmc_dsl.model.arrays import Floats

# The vectors of `Scratch`. The first three are u, (P - I) u and (P - I)^2 u, each with its errors.
START, FIRST_DIFFERENCE, SECOND_DIFFERENCE = 0, 2, 4
BEND, NEXT_BEND, DEFECT, SPREAD, NEEDED, OFFSET = range(6, 12)
VECTORS = 12
UP = 1 + 1e-10  # covers the rounding in a sum of positive error terms


@kernel
def differences(scratch: Scratch, matrix: int, states: int) -> None:
    """Apply P - I, or the rate matrix, twice to START. Summing differences keeps small changes accurate."""
    matrices, vectors = scratch.matrices, scratch.vectors
    for source, result in ((START, FIRST_DIFFERENCE), (FIRST_DIFFERENCE, SECOND_DIFFERENCE)):
        for x in range(states):
            total = total_error = 0.0
            for z in range(states):
                value, error = matrices[matrix, x, z], matrices[matrix + ERROR, x, z]
                if z != x and value + error > 0:
                    unit = matrices[UNITS, x, z]
                    rise = unit * vectors[source, z] - vectors[source, x]
                    rise_error = unit * vectors[source + ERROR, z] + vectors[source + ERROR, x]
                    total += value * rise
                    total_error += (error + (states + 4) * EPSILON * value) * abs(rise)
                    total_error += (value + error) * rise_error + UNDERFLOW
            vectors[result, x] = total
            vectors[result + ERROR, x] = total_error * UP


@inlined
def _carried(matrices: Floats, power: int, vector: Floats, x: int, states: int) -> float:
    """An upper bound on (P vector)(x), for a non-negative vector."""
    total = 0.0
    for z in range(states):
        total += (matrices[power, x, z] + matrices[power + ERROR, x, z]) * matrices[UNITS, x, z] * vector[z]
    return total * UP


@kernel
def first_bends(rate_set: Record, scratch: Scratch, span: float) -> None:
    """Over the first power's time, a state's bend is at most an eighth of its second derivative."""
    vectors, states = scratch.vectors, rate_set.rows
    differences(scratch, RATES, states)
    for x in range(states):
        vectors[NEXT_BEND, x] = abs(vectors[SECOND_DIFFERENCE, x]) + vectors[SECOND_DIFFERENCE + ERROR, x]
    growth = math.exp(span * SHIFT * rate_set.speed)  # no earlier transition matrix exceeds P times this
    for x in range(states):
        vectors[BEND, x] = growth / 8 * _carried(scratch.matrices, EVEN_POWER, vectors[NEXT_BEND], x, states)


@kernel
def double_bends(scratch: Scratch, power: int, states: int) -> None:
    """Each half strays from its own chord, and the chords stray by half the second difference."""
    vectors = scratch.vectors
    for x in range(states):
        halves = max(vectors[BEND, x], _carried(scratch.matrices, power, vectors[BEND], x, states))
        chords = (abs(vectors[SECOND_DIFFERENCE, x]) + vectors[SECOND_DIFFERENCE + ERROR, x]) / 2
        vectors[NEXT_BEND, x] = (halves + chords) * UP
    for x in range(states):
        vectors[BEND, x] = vectors[NEXT_BEND, x]


@kernel
def gain_on(
    operator: Operator, note: Record, message: Message, vectors: Floats, values: int, errors: int
) -> tuple[float, float]:
    """A move's gain on one of the vectors, and its error if another bounds that vector's."""
    block, move = operator.blocks[note.block], operator.moves[note.move]
    own = drop(message[block.row].level - note.level)
    total = error = 0.0
    for index in range(move.first_weight, move.last_weight):
        y, weight = change(operator, block, index)
        other = drop(message[y].level - note.level)
        part = weight * (other * vectors[values, y] - own * vectors[values, block.row])
        total += part
        error += abs(weight) * (other * vectors[errors, y] + own * vectors[errors, block.row])
        error += (move.last_weight - move.first_weight + 4) * EPSILON * abs(part)
    return total, error * UP


@kernel
def _doubled_gain_bend(
    operator: Operator, note: Record, message: Message, scratch: Scratch, power: int, states: int
) -> float:
    """As `double_bends`, for a move's gain. The second half bends little between mixed states."""
    block, move = operator.blocks[note.block], operator.moves[note.move]
    value, error = scratch.matrices[power], scratch.matrices[power + ERROR]
    x = block.row
    later = 0.0
    for z in range(states):
        total = total_error = 0.0
        for index in range(move.first_weight, move.last_weight):
            y = change(operator, block, index)[0]
            weight = operator.weights[index].value
            rise = value[y, z] - value[x, z]
            total += weight * rise
            total_error += abs(weight) * (error[y, z] + error[x, z] + (states + 4) * EPSILON * abs(rise))
        later += (abs(total) + total_error) * drop(message[z].level - note.level) * scratch.vectors[BEND, z]
    halves = max(note.bend, later * width(block) * UP)
    second, second_error = gain_on(
        operator, note, message, scratch.vectors, SECOND_DIFFERENCE, SECOND_DIFFERENCE + ERROR
    )
    return (halves + (abs(second) + second_error) / 2) * UP


@kernel
def bound_defects(
    operator: Operator, rate_set: Record, message: Message, scratch: Scratch, power: int, is_first: bool
) -> int:
    """Set DEFECT to what better rates could gain in each row, at any time up to the power's.

    Return the number of notes. Each holds the bend of a move's gain, which is left ready for the next power.
    """
    vectors = scratch.vectors
    notes = 0
    for x in range(rate_set.rows):
        vectors[DEFECT, x] = vectors[OFFSET, x] = 0.0
    for index in range(rate_set.first_block, rate_set.last_block):
        block = operator.blocks[index]
        if is_exempt(block, message, scratch.pace[0]):
            continue
        vertex = operator.vertices[block.vertex]
        for number in range(vertex.first_move, vertex.last_move):
            note = scratch.notes[notes]
            note.block, note.move = index, number
            at_start, rounding, note.level = gain(operator, block, operator.moves[number], message, True)
            if is_first:
                note.bend = gain_on(operator, note, message, vectors, START + ERROR, BEND)[1]
            rise, error = gain_on(
                operator, note, message, vectors, FIRST_DIFFERENCE, FIRST_DIFFERENCE + ERROR
            )
            shortfall = rounding + note.bend + max(0.0, error - rise) - at_start
            shortfall += UNDERFLOW if note.level > -math.inf else 0.0
            note.margin = max(-shortfall, 0.0) / UP
            if not shortfall <= 0:
                vectors[DEFECT, block.row] += in_units(shortfall, note.level, message[block.row].level) * UP
            note.bend = _doubled_gain_bend(operator, note, message, scratch, power, rate_set.rows)
            notes += 1
    return notes
