"""Where a squaring step ends, and whether its errors are small enough."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.lower_operator import edges
from icthmc_dsl.engine.message import assign, copy, in_units, peak
from icthmc_dsl.engine.squaring.chords import DEFECT, NEEDED, OFFSET, SPREAD, START, UP, gain_on
from icthmc_dsl.engine.squaring.powers import ERROR, REACHES, UNITS
from icthmc_dsl.engine.tables import EPSILON, TINY, UNDERFLOW, Message, Operator, Scratch

DESPERATE = 1e3  # from this slack on, a message that dies away is given up
MOST_ROUNDS = 32  # each passes a defect one edge back, and at least doubles the offsets that it raises
POWER_ERROR = 1e-9  # relative; accepted on top of the allowance, since shorter steps would not reduce it


@kernel
def measure_spreads(message: Message, scratch: Scratch, states: int) -> None:
    """Set SPREAD to the range of `low` over what each state can reach. No rates can move it further."""
    for x in range(states):
        least = most = message[x].low
        for z in range(states):
            if scratch.matrices[REACHES, x, z]:
                value = message[z].low * scratch.matrices[UNITS, x, z]
                least = min(least, value)
                most = math.inf if message[z].level > message[x].level else max(most, value)
        scratch.vectors[SPREAD, x] = (most - least) * UP


@inlined
def _lost_to_defects(
    message: Message, scratch: Scratch, x: int, states: int, span: float, settled: float
) -> float:
    """How far the best rates can take a state below the frozen ones, given the rows that it can reach."""
    vectors = scratch.vectors
    spread = defect = 0.0
    for z in range(states):
        if scratch.matrices[REACHES, x, z] and math.isnan(vectors[DEFECT, z]):
            return math.inf
        if scratch.matrices[REACHES, x, z] and vectors[DEFECT, z] > 0:
            # Either bound holds. A defect that only allows for underflow is mostly the smaller.
            is_small = vectors[DEFECT, z] <= TINY and span * vectors[DEFECT, z] <= vectors[SPREAD, z]
            if not is_small and vectors[SPREAD, z] <= settled * message[z].size:
                spread = max(spread, in_units(vectors[SPREAD, z], message[z].level, message[x].level))
            else:
                defect = max(defect, in_units(vectors[DEFECT, z], message[z].level, message[x].level))
    return (spread + vectors[OFFSET, x] + span * defect) * UP


@kernel
def _remaining_defects(
    operator: Operator, rate_set: Record, message: Message, scratch: Scratch, notes: int
) -> None:
    """Set NEEDED to each row's defect once the states are lowered by OFFSET."""
    vectors = scratch.vectors
    for x in range(rate_set.rows):
        total = vectors[DEFECT, x] * UP
        for edge in edges(operator, rate_set, x):
            y = operator.target[edge]
            there = scratch.matrices[UNITS, x, y] * vectors[OFFSET, y]
            total += operator.rate[edge] * (there * UP - vectors[OFFSET, x] / UP)
            total += UNDERFLOW if operator.rate[edge] > 0 and vectors[OFFSET, y] > 0 else 0.0
        vectors[NEEDED, x] = total
    for number in range(notes):
        note = scratch.notes[number]
        x = operator.blocks[note.block].row
        rise, error = gain_on(operator, note, message, vectors, OFFSET, START + ERROR)
        vectors[NEEDED, x] += (
            in_units(max(rise + error - note.margin, 0.0), note.level, message[x].level) * UP
        )


@kernel
def absorb_defects(
    operator: Operator,
    rate_set: Record,
    message: Message,
    scratch: Scratch,
    notes: int,
    span: float,
    allowed: float,
) -> None:
    """Trade defects for fixed offsets. A state that is left quickly has little time to lose anything."""
    vectors = scratch.vectors
    smallest = math.inf
    for x in range(rate_set.rows):
        smallest = min(smallest, message[x].size) if message[x].size > 0 else smallest
    for _ in range(MOST_ROUNDS):
        _remaining_defects(operator, rate_set, message, scratch, notes)
        raised = False
        for x in range(rate_set.rows):
            leaving = 0.0
            for edge in edges(operator, rate_set, x):
                leaving += operator.rate[edge]
            offset = 2 * vectors[OFFSET, x] + vectors[NEEDED, x] / leaving
            # Of the error allowed, spreads may take a half, offsets a quarter and defects an eighth.
            if 8 * vectors[NEEDED, x] * span > allowed * smallest and 4 * offset < allowed * message[x].size:
                vectors[OFFSET, x] = offset
                raised = True
        if not raised:
            break
    _remaining_defects(operator, rate_set, message, scratch, notes)
    for x in range(rate_set.rows):
        vectors[DEFECT, x] = 0.0 if vectors[NEEDED, x] < 0 else vectors[NEEDED, x]


@kernel
def accept(
    control: Record, message: Message, scratch: Scratch, states: int, power: int, span: float, allowed: float
) -> bool:
    """Put the message after a power's time in `spare`, if its errors are within `allowed`."""
    matrices = scratch.matrices
    result = scratch.spare[states:]
    for x in range(states):
        low = high = size = error = 0.0
        for z in range(states):
            chance = matrices[power, x, z] * matrices[UNITS, x, z]
            low += chance * message[z].low
            high += chance * message[z].high
            size += chance * message[z].size
            error += 2 * matrices[power + ERROR, x, z] * matrices[UNITS, x, z] * message[z].size
        is_zero = message[x].level == -math.inf
        error += 2 * (states + 4) * EPSILON * size + (0.0 if is_zero else TINY)
        lost = _lost_to_defects(message, scratch, x, states, span, allowed / 2)
        if is_zero and scratch.pace[0].never_negative:
            lost = 0.0
        if not lost + error < math.inf or (is_zero and lost > 0):
            return False
        # The floor that would make these errors acceptable.
        scratch.vectors[NEEDED, x] = max(lost / allowed, error / (allowed + POWER_ERROR)) - size
        assign(result[x], low - error - lost, high + error, size, message[x].level)
    floor, level = _floor(message, result, states, control)
    for x in range(states):
        if scratch.vectors[NEEDED, x] > in_units(floor, level, message[x].level):
            return False
    copy(result, scratch.spare, states)
    return True


@inlined
def _floor(message: Message, result: Message, states: int, control: Record) -> tuple[float, float]:
    """The size below which the result's errors are absolute, and its level."""
    if control.slack > DESPERATE:
        return peak(message, states)
    size, level = (1.0, 0.0) if control.floor_is_fixed else peak(result, states)
    return control.floor * size, level
