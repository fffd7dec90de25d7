"""The polynomial that a message follows under frozen rates (docs/method.md, "Uniformisation")."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.compilation.lanes import WIDTH, Lanes, lane, lanes, load, store
from icthmc_dsl.engine.flow.polynomial import value_and_slope
from icthmc_dsl.engine.lower_operator import edges
from icthmc_dsl.engine.message import SMALLEST_SIZE, assign, drop, lift, peak
from icthmc_dsl.engine.tables import EPSILON, HIGH, LOW, SIZE, SLOPE, TINY, Message, Operator, Scratch
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.plan.tape import NONE

SHIFT = 1.125  # the uniformisation rate over `speed`: above 1, so that B's diagonal keeps its digits


@inlined
def least_loss(rate_set: Record) -> float:
    """The smallest loss per jump of which a quarter covers the rounding in one term."""
    return 4 * 24 * (rate_set.degree + 2) * EPSILON


@kernel
def raise_floor(message: Message, states: int, control: Record) -> None:
    """Give up relative accuracy in the smallest entries, so that a series need not reach them."""
    size, level = (1.0, 0.0) if control.floor_is_fixed else peak(message, states)
    for state in range(states):
        entry = message[state]
        if entry.level > -math.inf:
            if control.floor_is_fixed and entry.level < level:
                lift(entry, level)
            entry.size = max(
                entry.size, control.floor * (size if entry.level == level else SMALLEST_SIZE), TINY
            )


@inlined
def _freeze(operator: Operator, rate_set: Record, message: Message, scratch: Scratch, step: float) -> None:
    """Set `flow` and `stay` to B = step * (Q + c I), which has no negative entry."""
    for state in range(rate_set.rows):
        entry = message[state]
        leaving = 0.0
        for edge in edges(operator, rate_set, state):
            flow = step * operator.rate[edge]
            leaving += flow
            scratch.flow[edge] = flow * drop(message[operator.target[edge]].level - entry.level)
        scratch.stay[state] = step * SHIFT * rate_set.speed - leaving
        first = lanes(entry.low, entry.high, entry.size, 0.0)
        store(scratch.terms, WIDTH * state, first)
        store(scratch.totals, WIDTH * state, first)


@inlined
def shifted_row(
    operator: Operator, rate_set: Record, scratch: Scratch, values: Floats, base: int, state: int
) -> Lanes:
    """One row of B times the lanes of `values` from `base` on."""
    total = scratch.stay[state] * load(values, base + WIDTH * state)
    for edge in edges(operator, rate_set, state):
        total = total + scratch.flow[edge] * load(values, base + WIDTH * operator.target[edge])
    return total


@kernel
def expand(
    operator: Operator, rate_set: Record, message: Message, scratch: Scratch, step: float, loss: float
) -> int:
    """Fill `terms` and return their degree, or NONE if the step is too long for them.

    Each term of `low` gives up `loss` times the term of `size`, and `high` gains as much. That
    pays for rounding, for the terms left out, and for rates that are not quite the best.
    """
    _freeze(operator, rate_set, message, scratch, step)
    terms, totals = scratch.terms, scratch.totals
    stride = WIDTH * terms.shape[1]
    for k in range(len(terms) - 1):
        inverse = 1 / (k + 1)
        factors = lanes(inverse, inverse, inverse, 0.0)
        losses = lanes(-loss * inverse, loss * inverse, 0.0, 1.0)
        following = (k + 1) * stride
        converged = True
        for state in range(rate_set.rows):
            product = shifted_row(operator, rate_set, scratch, terms, k * stride, state)
            total = load(totals, WIDTH * state)
            term = factors * product + lane(product, SIZE) * losses
            store(terms, following + WIDTH * state, term)
            store(totals, WIDTH * state, total + term)
            # `low` and `high` are within three times `size`, and what is left out may take a quarter.
            converged = converged and 12 * lane(product, SIZE) <= loss * lane(total, SLOPE)
        if converged:
            for place in range(0, WIDTH * rate_set.rows, WIDTH):  # the last term only showed that
                store(totals, place, load(totals, place) - load(terms, following + place))
            return k
    return NONE


@kernel
def is_starved(message: Message, states: int, scratch: Scratch) -> bool:
    """Whether a state that is not exactly zero got so little that its terms may have underflowed."""
    for state in range(states):
        if message[state].level > -math.inf and scratch.totals[state, SLOPE] < TINY * EPSILON:
            return True
    return False


@kernel
def advance(
    message: Message, states: int, scratch: Scratch, degree: int, fraction: float, jumps: float
) -> None:
    """Move the message to a fraction of the step, over which the shift amounts to `jumps`.

    Along curves the terms' SIZE is a majorant, which would grow from step to step if it were kept.
    """
    decay = math.exp(-jumps)
    rounding = 3 * (2 * degree + 4 * jumps + 8) * EPSILON
    for state in range(states):
        total = load(scratch.totals, WIDTH * state) if fraction == 1 else lanes(0.0, 0.0, 0.0, 0.0)
        for k in range(-1 if fraction == 1 else degree, -1, -1):
            total = fraction * total + load(scratch.terms, WIDTH * (k * scratch.terms.shape[1] + state))
        entry = message[state]
        size = lane(total, SIZE)
        if entry.level > -math.inf:
            margin = rounding * size + (TINY if size < TINY else 0.0)
            low, high = lane(total, LOW) - margin, lane(total, HIGH) + margin
            if scratch.pace[0].has_curves:
                size = value_and_slope(scratch.sizes[state], degree, fraction)[0]
            assign(entry, low * decay, high * decay, size * decay, entry.level)
