"""Crossing a gap: which kind of step comes next, and how long it is (docs/method.md, "The flow").

Each step proves its own result, so the numbers here bear on time and width, never on safety.
"""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.flow.fallbacks import give_up, keep_signs, level_sizes, signs
from icthmc_dsl.engine.flow.series import least_loss
from icthmc_dsl.engine.flow.steps import FEW_STATES, take_corrected_step, take_plain_step
from icthmc_dsl.engine.lower_operator import align, choose, report
from icthmc_dsl.engine.squaring.step import take_squaring_step
from icthmc_dsl.engine.tables import Event, Message, Operator, Scratch
from icthmc_dsl.plan.tape import NONE

# Lengths of steps, in expected jumps.
FIRST_STEP = 4.0  # a switch wastes the rest of a series, so steps start short and double
LONGEST_STEP = 48.0  # its series about fills MOST_TERMS
SHORTEST_TRY = 1e-3  # a step that was cut to nothing must be able to grow again
FIRST_CORRECTED = 0.15  # well below one jump, since the correction is a short series in the jumps
SHORTEST_CORRECTED = 1e-6  # below this, stopping at each switch gets further
STALLED = 1e-9
CRAWLING, CRAWLS_IN_A_STALL = 1e-4, 16  # real switches come this close too, but not hundreds in a row
NEVER = 2**62  # steps

FIRST_CAP = 1e-3  # a guess, which each corrected step then replaces
TIE_LOSS = 32  # times the least loss: what the rounding in a lasting tie may need
CALM_STEPS = 32  # four times the cuts that raise the loss, so that a lasting tie wastes few steps
MOST_LOSS = 1e-3  # with MOST_TERMS terms, twice this keeps `low` and `high` within 2.3 times `size`
MOST_SLACK = 1e6  # at the default tolerance, the errors then approach the values
PATIENCE, FEWEST_SQUARINGS = 5e7, 500  # the operations and steps after which little progress costs accuracy


@inlined
def _cost_of_a_jump(operator: Operator, rate_set: Record) -> float:
    """In operations: about two terms, each four lanes wide."""
    edges = operator.start[rate_set.first_row + rate_set.rows] - operator.start[rate_set.first_row]
    return 8.0 * (rate_set.rows + edges)


@inlined
def start_gap(operator: Operator, rate_set: Record, scratch: Scratch, duration: float) -> Record:
    pace = scratch.pace[0]
    pace.duration = pace.remaining = pace.reviewed = duration
    pace.carry = pace.stepped = pace.corrected_step = 0.0
    pace.short_steps = pace.squarings = pace.crawls = pace.cuts = pace.whole_steps = 0
    pace.loss = max(operator.control[0].per_jump, least_loss(rate_set))
    pace.step = FIRST_STEP / rate_set.speed
    pace.cap = FIRST_CAP
    pace.most_short_steps = 2
    pace.next_squaring = LONGEST_STEP  # the fast states settle first
    pace.squaring_cost = pace.longest_step = math.inf
    pace.tie_loss = TIE_LOSS * least_loss(rate_set)
    jumps = duration * rate_set.speed
    pace.has_curves = rate_set.segment != NONE
    if pace.has_curves:  # squaring and corrected steps need constant rates
        segment = operator.segments[rate_set.segment]
        pace.longest_step = segment.longest_step
        pace.most_short_steps = NEVER
        # The charges for the curves' errors can push tied states back and forth, unless the loss is as large.
        pace.tie_loss = min(pace.tie_loss + 2 * segment.roughness, MOST_LOSS / 2)
    elif rate_set.rows <= scratch.matrices.shape[1] and jumps >= 2 * LONGEST_STEP:
        products = 4 + math.log2(jumps)  # of dense matrices: the first power, then one for each doubling
        pace.squaring_cost = products * 2 * (rate_set.rows + 4.0) ** 3 / _cost_of_a_jump(operator, rate_set)
    return pace


@inlined
def _squaring_step(operator: Operator, rate_set: Record, message: Message, scratch: Scratch) -> float:
    pace, control = scratch.pace[0], operator.control[0]
    if control.slack > MOST_SLACK:
        give_up(message, rate_set.rows)
        return pace.remaining
    align(operator, rate_set, message)
    covered = take_squaring_step(operator, rate_set, message, scratch)
    control.squaring_steps += covered > 0
    # Plain steps let the fast states settle again, and take turns with squaring that does not pay.
    has_paid = covered * rate_set.speed > pace.squaring_cost
    pace.next_squaring = pace.stepped + (LONGEST_STEP if has_paid else pace.squaring_cost)
    pace.squarings += 1
    operations = pace.squaring_cost * _cost_of_a_jump(operator, rate_set)
    if pace.squarings > max(FEWEST_SQUARINGS, PATIENCE / operations):
        if pace.reviewed - pace.remaining < 0.05 * pace.duration:
            control.slack *= 16
        pace.squarings = 0
        pace.reviewed = pace.remaining
    return covered


@inlined
def _corrected_step(operator: Operator, rate_set: Record, message: Message, scratch: Scratch) -> float:
    pace = scratch.pace[0]
    tried = min(pace.corrected_step, pace.remaining)
    covered, pace.corrected_step = take_corrected_step(operator, rate_set, message, scratch, tried)
    operator.control[0].corrected_steps += covered > 0
    pace.most_short_steps = (
        2 if covered > 0 else pace.most_short_steps + 1
    )  # each failure delays the next try
    pace.stepped += covered * rate_set.speed
    return covered


@inlined
def _plain_step(operator: Operator, rate_set: Record, message: Message, scratch: Scratch) -> float:
    pace = scratch.pace[0]
    tried = min(pace.step, pace.remaining, pace.longest_step)
    covered, step = take_plain_step(operator, rate_set, message, scratch, tried)
    jumps = covered * rate_set.speed
    pace.step = min(max(step, SHORTEST_TRY / rate_set.speed), LONGEST_STEP / rate_set.speed)
    pace.stepped += jumps
    if jumps < STALLED and covered < pace.remaining:
        pace.crawls += CRAWLS_IN_A_STALL
    else:
        pace.crawls = pace.crawls + 1 if jumps < CRAWLING and covered < tried else 0
    pace.cuts += covered < tried
    if pace.cuts >= 8 and pace.loss < pace.tie_loss:  # rounding may be what cuts them
        pace.loss *= 4
        pace.cuts = 0
    pace.whole_steps = pace.whole_steps + 1 if covered == tried else 0
    # Once real switches have passed, the rest of the gap need not pay for them. Squaring spares it anyway.
    if pace.whole_steps >= CALM_STEPS and pace.remaining * rate_set.speed <= 2 * pace.squaring_cost:
        pace.loss = max(pace.loss / 4, operator.control[0].per_jump, least_loss(rate_set))
        pace.whole_steps = pace.cuts = 0
    # Steps no longer than a corrected one call for those instead. A far shorter one counts twice.
    is_short = jumps < 2 * FIRST_CORRECTED
    pace.short_steps = pace.short_steps + 1 + (jumps < FIRST_CORRECTED / 16) if is_short else 0
    is_observed = operator.control[0].observer != 0  # then each switch must end a step
    if rate_set.rows > FEW_STATES and pace.short_steps >= pace.most_short_steps and not is_observed:
        pace.corrected_step = FIRST_CORRECTED / rate_set.speed
        pace.short_steps = 0
    return covered


@kernel
def _unstall(operator: Operator, rate_set: Record, message: Message, pace: Record) -> None:
    """Steps that get nowhere buy progress with accuracy, and in the end with all of it."""
    if pace.loss > MOST_LOSS:
        give_up(message, rate_set.rows)
        pace.remaining = pace.carry = 0.0
    elif pace.loss > 100 * max(operator.control[0].per_jump, least_loss(rate_set)):  # loss alone did not help
        level_sizes(message, rate_set.rows, pace.loss)
    pace.loss = min(4 * pace.loss, 2 * MOST_LOSS)
    pace.crawls = 0


@kernel
def cross(operator: Operator, rate_set: Record, message: Message, scratch: Scratch, duration: float) -> None:
    """Under a rate set with curves, the caller sets the pace's `time`."""
    if duration * rate_set.speed == 0:
        return
    control = operator.control[0]
    pace = start_gap(operator, rate_set, scratch, duration)
    pace.never_negative, never_positive = signs(message, rate_set.rows)
    while pace.remaining > 0 and not control.stop:
        choose(operator, rate_set, message, True)
        if pace.stepped >= pace.next_squaring and pace.remaining * rate_set.speed > 2 * pace.squaring_cost:
            covered = _squaring_step(operator, rate_set, message, scratch)
        elif pace.corrected_step * rate_set.speed > SHORTEST_CORRECTED:
            covered = _corrected_step(operator, rate_set, message, scratch)
        else:
            covered = _plain_step(operator, rate_set, message, scratch)
        keep_signs(message, rate_set.rows, pace.never_negative != 0, never_positive)
        control.covered = covered
        report(operator, Event.CROSSING, rate_set.number)
        if covered == pace.remaining:
            return
        # A compensated sum, since the steps may be far shorter than the gap.
        left = pace.remaining - (covered + pace.carry)
        pace.carry = (covered + pace.carry) - (pace.remaining - left)
        pace.remaining = left
        # Every row may have switches at one instant.
        if pace.crawls > CRAWLS_IN_A_STALL * (8 + min(4 * rate_set.rows, 1000)):
            _unstall(operator, rate_set, message, pace)
