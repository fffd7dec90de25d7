"""Boxes around the filtered distributions, which let a sweep stop early (docs/method.md, "Boxes")."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.message import add_down, assign, drop, fill, plain, scale_down
from icthmc_dsl.engine.sweep import at_origin, sweep
from icthmc_dsl.engine.tables import EPSILON, TINY, Message, Messages, Operator, Program, Scratch
from icthmc_dsl.model.arrays import Floats

LEAST, MOST = range(2)
NEGLIGIBLE = 1e-150  # a box's ends are rounded out to this, so that their products do not underflow


@inlined
def box_span(program: Program, number: int, width: int) -> slice:
    """Where a box lies in `box_ends`. A kernel cannot return the view itself."""
    return slice(number * program.states, number * program.states + width)


@inlined
def settled_sign(box: Floats, message: Message, of_high: bool, is_exact: bool) -> int:
    """1 if the expectation of `low`, or of `high`, is >= 0 all over the box; -1 if it is < 0; or else 0.

    The box `is_exact` if each state that it allows is possible.
    """
    rounding = (len(box) + 4) * EPSILON
    least = negated = 0.0  # lower bounds on the expectation, and on its negation
    level = negated_level = -math.inf
    gains = loses = has_zero = False
    for state in range(len(box)):
        entry = message[state]
        value = entry.high if of_high else entry.low
        has_zero |= box[state, MOST] > 0 and value == 0
        if box[state, MOST] > 0 and value != 0:
            gains, loses = gains or value > 0, loses or value < 0
            small, large = box[state, LEAST] * (1 - rounding), box[state, MOST] * (1 + rounding)
            weight, other = (small, large) if value > 0 else (large, small)
            least, level = add_down(least, level, scale_down(value, weight), entry.level)
            negated, negated_level = add_down(negated, negated_level, scale_down(-value, other), entry.level)
    if least >= 0 or not loses:
        return 1
    # With nothing to gain, a process that reaches a state with a loss has a negative expectation.
    return -1 if negated > 0 or (not gains and (is_exact or not has_zero)) else 0


@kernel
def box_average(box: Floats, message: Message) -> tuple[float, float]:
    """The message's middle and size under the box's centre, up to a common factor."""
    level = -math.inf
    for state in range(len(box)):
        if box[state, MOST] > 0:
            level = max(level, message[state].level)
    middle = size = 0.0
    for state in range(len(box)):
        entry = message[state]
        weight = (box[state, LEAST] + box[state, MOST]) * drop(entry.level - level)
        middle += weight * (entry.low + entry.high) / 2
        size += weight * entry.size
    return middle, size


@inlined
def _least_expectation(box: Floats, message: Message) -> float:
    """The better of two bounds: least masses and the rest on the worst state, or most masses on losses."""
    worst = math.inf
    spare_mass = 1.0
    at_least = losses_at_most = 0.0
    for state in range(len(box)):
        if box[state, MOST] > 0:
            value = plain(message[state].low, message[state].level)
            worst = min(worst, value)
            spare_mass -= box[state, LEAST]
            at_least += box[state, LEAST] * value
            losses_at_most += box[state, MOST] * min(value, 0.0)
    rounding = 4 * len(box) * EPSILON
    bound = at_least + max(0.0, spare_mass + (rounding if worst < 0 else -rounding)) * worst
    bound = max(bound, losses_at_most) if worst < 0 else bound
    return bound * (1 + rounding) - TINY if bound < 0 else bound * (1 - rounding)


@inlined
def _normalise(box: Floats, masses: Message) -> None:
    """Set a box from bounds on unnormalised masses."""
    rounding = 4 * len(box) * EPSILON
    for state in range(len(box)):
        if box[state, MOST] > 0:
            least, most = masses[state].low, masses[state].high
            others_least = others_most = 0.0
            for other in range(len(box)):
                if other != state:
                    others_least += masses[other].low
                    others_most += masses[other].high
            box[state, LEAST] = least / (least + others_most) * (1 - rounding) if least > NEGLIGIBLE else 0.0
            box[state, MOST] = (
                max(NEGLIGIBLE, most / (most + others_least) * (1 + rounding)) if most > 0 else 1.0
            )


@inlined
def _track(program: Program, job: Record) -> tuple[int, int, int]:
    """The first and the end of the stages whose boxes a job tightens, and their width."""
    if job.boxed:
        return job.earlier_end - job.boxed, job.earlier_end, job.width
    return job.first, job.end, program.states


@kernel
def _least_mass(
    operator: Operator,
    program: Program,
    scratch: Scratch,
    message: Message,
    job: Record,
    index: int,
    state: int,
    sign: float,
) -> float:
    """At most the least of `sign` times the chance of a stage's readings and of a state at its end."""
    first, _, width = _track(program, job)
    fill(message, width, 0.0)
    assign(message[state], sign, sign, 1.0, 0.0)
    sweep(operator, program, scratch, message, index, index + 1)
    if index > first:
        before = box_span(program, program.stages[index - 1].box, width)
        return _least_expectation(program.box_ends[before], message)
    if job.boxed:  # another thread may be at work on the boxes of these stages
        sweep(operator, program, scratch, message, job.earlier, first)
        sweep(operator, program, scratch, message, job.first, job.past)
    entry = at_origin(operator, program, scratch, message, job)
    return plain(entry.low, entry.level)


@kernel
def tighten_boxes(
    operator: Operator, program: Program, scratch: Scratch, messages: Messages, job: Record
) -> None:
    """Filter forwards with bounds on each state's mass. The boxes start out as the possible states."""
    masses = messages.later[0]
    first, end, width = _track(program, job)
    for index in range(first, end):
        box = program.box_ends[box_span(program, program.stages[index].box, width)]
        for state in range(width):
            masses[state].low = masses[state].high = 0.0
            if box[state, MOST] > 0:
                least = _least_mass(operator, program, scratch, messages.current, job, index, state, 1.0)
                most = -_least_mass(operator, program, scratch, messages.current, job, index, state, -1.0)
                masses[state].low, masses[state].high = least if least > TINY else 0.0, max(most, TINY)
        _normalise(box, masses)
        if operator.control[0].stop:
            return
