"""Crossing a gap by uniformisation, with a remainder that follows the upper flow."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.polynomial.arithmetic import add_product, copy, measure, normalise, size_between
from icthmc_dsl.engine.polynomial.curves import enter_step
from icthmc_dsl.engine.polynomial.tables import (
    NORM,
    REMAINDER,
    ROUNDING,
    UNDERFLOW,
    Monomials,
    NumberTable,
    Scratch,
)
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.plan.members.labels import ZERO
from icthmc_dsl.plan.members.tape import MemberTape
from icthmc_dsl.plan.tape import NONE

STEP_JUMPS = 16  # a longer step takes fewer terms for each jump, but hardly so beyond this
CURVED_STEP_JUMPS = 4  # shorter, so that a curve needs fewer powers of time
MOST_TERMS = 100  # 16^100 / 100! is 3e-38
_LEAST_JUMPS = 2.0**-10  # so that a total still builds up where no rate is left
_DEEPEST = 1e-30  # of the largest value: the series is not continued for the sake of a state below this


@kernel
def cross(
    monomials: Monomials,
    tape: MemberTape,
    table: NumberTable,
    scratch: Scratch,
    vector: Floats,
    stage: Record,
    accuracy: float,
) -> int:
    """Returns the exponent of the power of 2 that the vector was divided by."""
    rate_set = tape.rate_sets[stage.rate_set]
    speed, degree = _speed_and_degree(tape, table, rate_set)
    speed = max(speed, _LEAST_JUMPS / stage.duration)
    steps = math.ceil(speed * stage.duration / (CURVED_STEP_JUMPS if degree else STEP_JUMPS))
    if degree and rate_set.radius > 0:
        steps = max(steps, math.ceil(stage.duration / rate_set.radius))
    length = stage.duration / steps
    exponent = 0
    for step in range(steps):
        if degree:
            for edge in range(tape.start[rate_set.first_row], tape.start[rate_set.first_row + rate_set.rows]):
                number = table.numbers[table.of_label[tape.label[edge]]]
                enter_step(table, rate_set, number, stage.time - step * length, length)
        _step(monomials, tape, table, scratch, vector, rate_set, speed, length, accuracy)
        if rate_set.reward == NONE:  # a total's amounts are added at their own scale
            exponent += normalise(vector, rate_set.rows)
    return exponent


@kernel
def _speed_and_degree(tape: MemberTape, table: NumberTable, rate_set: Record) -> tuple[float, int]:
    speed, degree = 0.0, 0
    for row in range(rate_set.first_row, rate_set.first_row + rate_set.rows):
        exit_rate = 0.0
        for edge in range(tape.start[row], tape.start[row + 1]):
            number = table.numbers[table.of_label[tape.label[edge]]]
            exit_rate += number.high
            degree = max(degree, number.degree)
        speed = max(speed, exit_rate * (1 + ROUNDING * (tape.start[row + 1] - tape.start[row])))
    return (speed + rate_set.discount) * (1 + ROUNDING), degree


@kernel
def _step(
    monomials: Monomials,
    tape: MemberTape,
    table: NumberTable,
    scratch: Scratch,
    vector: Floats,
    rate_set: Record,
    speed: float,
    length: float,
    accuracy: float,
) -> None:
    """The vector gathers the series of exp(speed * time) times the flow."""
    states, kept = rate_set.rows, len(scratch.terms)
    growth, source, degree = _sizes(tape, table, rate_set, speed)
    for state in range(states):
        copy(vector[state], scratch.terms[0, state])
        vector[state, REMAINDER] += ROUNDING * MOST_TERMS * vector[state, NORM]
    scratch.units[0] = 1.0
    tail, has_spread = math.inf, True
    for k in range(MOST_TERMS):
        following = scratch.terms[(k + 1) % kept]
        for state in range(states):
            _next_term(monomials, tape, table, scratch, rate_set, speed, k, state, length / (k + 1))
        scratch.units[(k + 1) % kept] = scratch.units[k % kept] * speed * length / (k + 1)
        least, largest, has_spread = _gather(vector, following, states)
        if k + 1 >= 2 * speed * length:
            tail = length * _left_out(scratch, states, k + 1, degree, growth, source)
            if tail <= accuracy * max(0.0 if has_spread else least, _DEEPEST * largest):
                break
    decay = math.exp(-speed * length)
    for state in range(states):
        values = vector[state]
        # A state that the series has not reached by now, and can no longer reach, is exactly 0.
        if values[NORM] != 0 or has_spread:
            values[REMAINDER] += tail
            for k in range(len(values) - 1):
                values[k] *= decay
            values[REMAINDER] += UNDERFLOW
            measure(values)


@kernel
def _sizes(tape: MemberTape, table: NumberTable, rate_set: Record, speed: float) -> tuple[float, float, int]:
    """Bounds on what the operator makes of a vector of norm 1, and adds to it; and its degree in time."""
    growth = source = 0.0
    degree = 0
    first_edge = tape.start[rate_set.first_row]
    for state in range(rate_set.rows):
        size = 0.0
        paid = 0.0 if rate_set.reward == NONE else abs(tape.amounts[rate_set.reward + state])
        row = rate_set.first_row + state
        for edge in range(tape.start[row], tape.start[row + 1]):
            number = table.numbers[table.of_label[tape.label[edge]]]
            size += number.step_size + number.high
            degree = max(degree, number.step_degree)
            if rate_set.amount != NONE:
                paid += number.step_size * abs(tape.amounts[rate_set.amount + edge - first_edge])
        growth = max(growth, speed + 2 * size)
        source = max(source, paid)
    return growth, source, degree


@inlined
def _next_term(
    monomials: Monomials,
    tape: MemberTape,
    table: NumberTable,
    scratch: Scratch,
    rate_set: Record,
    speed: float,
    k: int,
    state: int,
    weight: float,
) -> None:
    kept, size = len(scratch.terms), len(monomials.degree)
    latest = scratch.terms[k % kept]
    own, result, difference = latest[state], scratch.terms[(k + 1) % kept, state], scratch.difference
    staying = speed - rate_set.discount
    for m in range(size):
        result[m] = weight * staying * own[m]
    remainder = staying * own[REMAINDER]
    magnitude = speed * own[NORM]  # of all that is added up, for the rounding
    additions = MOST_TERMS + 2 * STEP_JUMPS  # those of the series, and the error of its exponential
    is_zero = own[NORM] == 0
    if rate_set.reward != NONE and tape.amounts[rate_set.reward + state] != 0:
        paid = tape.amounts[rate_set.reward + state] * scratch.units[k % kept]
        result[0] += weight * paid
        magnitude += abs(paid)
        is_zero = False
    row = rate_set.first_row + state
    for edge in range(tape.start[row], tape.start[row + 1]):
        if tape.label[edge] == ZERO:
            continue
        number = table.numbers[table.of_label[tape.label[edge]]]
        target = tape.target[edge]
        amount = 0.0
        if rate_set.amount != NONE:
            amount = tape.amounts[rate_set.amount + edge - tape.start[rate_set.first_row]]
        rise = latest[target, REMAINDER] - own[REMAINDER]
        remainder += rise * (number.high if rise > 0 else number.low)
        for j in range(min(k, number.step_degree) + 1):
            earlier = (k - j) % kept
            there, here = scratch.terms[earlier, target], scratch.terms[earlier, state]
            norms = there[NORM] + here[NORM] + abs(amount) * scratch.units[earlier]
            if norms == 0:
                continue
            is_zero = False
            for m in range(size):
                difference[m] = there[m] - here[m]
            difference[0] += amount * scratch.units[earlier]
            for term in range(number.first, number.end):
                factor = weight * table.step_curves[term, j]
                remainder += add_product(monomials, result, factor, table.monomial[term], difference) / weight
            if j == 0:
                is_slight = number.step_remainder <= MOST_TERMS * ROUNDING * number.step_size
                remainder += number.step_remainder * (
                    norms if is_slight else size_between(difference, 0, size)
                )
            magnitude += (number.step_size + number.high) * norms
            additions += number.end - number.first
    result[REMAINDER] = (
        0.0 if is_zero else weight * (remainder + ROUNDING * additions * magnitude) + UNDERFLOW
    )
    measure(result)


@inlined
def _gather(vector: Floats, term: Floats, states: int) -> tuple[float, float, bool]:
    """Adds the term. Returns the least norm above 0 and the largest, and whether a state has left 0."""
    least, largest, has_spread = math.inf, 0.0, False
    for state in range(states):
        total, added = vector[state], term[state]
        if added[NORM] != 0:
            has_spread |= total[NORM] == 0
            for m in range(len(total)):
                total[m] += added[m]
        if total[NORM] != 0:
            least, largest = min(least, total[NORM]), max(largest, total[NORM])
    return least, largest, has_spread


@inlined
def _left_out(scratch: Scratch, states: int, last: int, degree: int, growth: float, source: float) -> float:
    """A bound on the residual of a series that ends with the term `last`."""
    residual = 0.0
    for k in range(max(last - degree, 0), last + 1):
        largest = 0.0
        for state in range(states):
            largest = max(largest, scratch.terms[k % len(scratch.terms), state, NORM])
        residual += growth * largest + 2 * source * scratch.units[k % len(scratch.terms)]
    return 1.01 * residual
