"""Where the frozen rates seem to stop being the best, for sweeps that only look for the next guess."""

from icthmc_dsl.engine.compilation.jit import Record, kernel
from icthmc_dsl.engine.flow.gains import WORK
from icthmc_dsl.engine.flow.polynomial import value_and_slope
from icthmc_dsl.engine.lower_operator import width
from icthmc_dsl.engine.message import drop
from icthmc_dsl.engine.tables import AT_LOWER, LOW, SIZE, Message, Operator, Scratch
from icthmc_dsl.plan.tape import NONE

UNCLEAR = -1.0
OVERSHOOT = 2e-4  # of a step, so that the next choice sees the switch; the error is of the second order
NEWTON_STEPS = 8


@kernel
def guessed_fraction(
    operator: Operator, rate_set: Record, message: Message, scratch: Scratch, degree: int, step: float
) -> float:
    """As `proved_fraction`, from the two ends of the step alone. It proves nothing.

    Polytopes, ties and targets on a higher level make it UNCLEAR.
    """
    terms, totals, gain = scratch.terms, scratch.totals, scratch.polynomials[WORK]
    negligible = 4 * scratch.pace[0].loss / step
    fraction = 1.0
    for index in range(rate_set.first_block, rate_set.last_block):
        block = operator.blocks[index]
        state, target = block.row, block.target
        if block.polytope != NONE or message[state].level < message[target].level:
            return UNCLEAR
        other = drop(message[target].level - message[state].level)
        weight = width(block) if block.vertex == AT_LOWER else -width(block)
        if weight * (other * totals[target, LOW] - totals[state, LOW]) >= -negligible * totals[state, SIZE]:
            continue
        for k in range(degree + 1):
            gain[k] = weight * (other * terms[k, target, LOW] - terms[k, state, LOW])
        if not gain[0] > 0:
            return UNCLEAR
        for _ in range(NEWTON_STEPS):
            value, slope = value_and_slope(gain, degree, fraction)
            if value >= 0:
                break
            move = value / slope
            if not 0 < move < fraction:
                return UNCLEAR
            fraction -= move
            if move < 10 * OVERSHOOT:
                break
    return min(fraction + OVERSHOOT, 1.0)
