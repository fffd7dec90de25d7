"""Hulls whose vertices are curves: which vertex is best, and for how much of a step."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.flow.curved_series import DRIFT
from icthmc_dsl.engine.flow.curves import MOST_COEFFICIENTS, over_step, rate_at, step_start
from icthmc_dsl.engine.flow.gains import GAIN, REQUIRED, ROUNDING, WORK, gain_rounding, is_exempt, underflow
from icthmc_dsl.engine.flow.switches import RECHOSEN, until_switch
from icthmc_dsl.engine.message import drop
from icthmc_dsl.engine.tables import EPSILON, LOW, SIZE, SLOPE, Message, Operator, Scratch

STUCK = 0.02  # of a step: a proof that ends so soon may be held up by errors, and not by a switch


@inlined
def _set_vertex(operator: Operator, hull: Record, vertex: int) -> None:
    for edge in range(hull.first_edge, hull.last_edge):
        operator.courses[edge].vertex = vertex


@kernel
def choose_curves(operator: Operator, segment: Record, message: Message, pace: Record) -> None:
    """Guess each hull's best vertex. The proof puts right what this misses, such as a tie."""
    start = step_start(segment, pace)
    for index in range(segment.first_hull, segment.last_hull):
        hull = operator.hulls[index]
        own = message[hull.row]
        level = own.level
        for edge in range(hull.first_edge, hull.last_edge):
            level = max(level, message[operator.target[edge]].level)
            operator.courses[edge].surcharge = 0.0
        best, least = 0, math.inf
        for vertex in range(operator.courses[hull.first_edge].count):
            value = 0.0
            for edge in range(hull.first_edge, hull.last_edge):
                there = message[operator.target[edge]]
                rise = there.low * drop(there.level - level) - own.low * drop(own.level - level)
                value += rise * rate_at(operator, operator.courses[edge].first + vertex, start)
            if value < least:
                best, least = vertex, value
        _set_vertex(operator, hull, best)


@kernel
def _trace_gain(
    operator: Operator,
    rate_set: Record,
    hull: Record,
    vertex: int,
    message: Message,
    scratch: Scratch,
    degree: int,
    step: float,
) -> int:
    """As `trace_gain`, for the move to another vertex. Return the polynomials' degree.

    ROUNDING includes that vertex's errors. Against them stand the charges that `low` has already paid.
    """
    segment, pace = operator.segments[rate_set.segment], scratch.pace[0]
    start = step_start(segment, pace)
    terms, polynomials, weights = scratch.terms, scratch.polynomials, scratch.polynomials[WORK]
    state = hull.row
    level = message[state].level  # which is at least that of each target of the present vertex
    for edge in range(hull.first_edge, hull.last_edge):
        if operator.curves[operator.courses[edge].first + vertex].magnitude > 0:
            level = max(level, message[operator.target[edge]].level)
    own = drop(message[state].level - level)
    top = degree + min(scratch.shifted.shape[1], MOST_COEFFICIENTS) - 1
    products = (hull.last_edge - hull.first_edge) * (top - degree + 1)  # in each coefficient of the gain
    rounding = gain_rounding(rate_set, top) + DRIFT * products * EPSILON
    for k in range(top + 1):
        polynomials[GAIN, k] = polynomials[ROUNDING, k] = 0.0
        polynomials[REQUIRED, k] = (
            hull.share * pace.loss / 2 * own * terms[k + 1, state, SLOPE] if k < degree else 0.0
        )
    for edge in range(hull.first_edge, hull.last_edge):
        slot, target = edge - operator.start[rate_set.first_row] + state, operator.target[edge]
        curve = operator.courses[edge].first + vertex
        length, _, error = over_step(operator, segment, curve, start, step, 0.0, weights)
        present = scratch.slots[slot]
        for j in range(present.length):
            weights[j] = (weights[j] if j < length else 0.0) - scratch.shifted[slot, j]
        other = drop(message[target].level - level)
        for k in range(degree + 1):
            rise = other * terms[k, target, LOW] - own * terms[k, state, LOW]
            sizes = other * terms[k, target, SIZE] + own * terms[k, state, SIZE]
            polynomials[REQUIRED, k] += present.charge * sizes
            polynomials[ROUNDING, k] += DRIFT * error * abs(rise) + rounding * present.charge * sizes
            for j in range(max(length, present.length)):
                polynomials[GAIN, k + j] += weights[j] * rise
                polynomials[ROUNDING, k + j] += rounding * abs(weights[j]) * sizes
                polynomials[ROUNDING, k + j] += underflow(
                    own, weights[j], terms[k, state, SIZE], terms[k, target, SIZE]
                )
    for k in range(top + 1):
        polynomials[REQUIRED, k] += polynomials[GAIN, k] - polynomials[ROUNDING, k]
    return top


@kernel
def _raise_charges(
    operator: Operator, segment: Record, hull: Record, vertex: int, scratch: Scratch, step: float
) -> bool:
    """Make `low` pay for two vertices' errors, so that they can tie. Return whether it did not yet."""
    start = step_start(segment, scratch.pace[0])
    has_risen = False
    for edge in range(hull.first_edge, hull.last_edge):
        course = operator.courses[edge]
        for curve in (course.first + vertex, course.first + course.vertex):
            error = over_step(operator, segment, curve, start, step, 0.0, scratch.polynomials[WORK])[2] / step
            if error > course.surcharge:
                course.surcharge = 2 * error  # a step ends where a gain is twice its error
                has_risen = True
    return has_risen


@kernel
def proved_for_hulls(
    operator: Operator,
    rate_set: Record,
    message: Message,
    scratch: Scratch,
    degree: int,
    step: float,
    fraction: float,
    rechoose: bool,
) -> float:
    """As `proved_fraction`, which has proved `fraction` for the other blocks."""
    segment = operator.segments[rate_set.segment]
    rechosen = False
    for index in range(segment.first_hull, segment.last_hull):
        hull = operator.hulls[index]
        course = operator.courses[hull.first_edge]
        for vertex in range(0 if is_exempt(hull, message, scratch.pace[0]) else course.count):
            if vertex == course.vertex:
                continue
            top = _trace_gain(operator, rate_set, hull, vertex, message, scratch, degree, step)
            until = until_switch(scratch.polynomials, top, fraction, rechoose)
            if until == RECHOSEN:
                _set_vertex(operator, hull, vertex)
                rechosen = True
                break
            if rechoose and until < min(fraction, STUCK):
                rechosen |= _raise_charges(operator, segment, hull, vertex, scratch, step)
            fraction = until
    return RECHOSEN if rechosen else fraction
