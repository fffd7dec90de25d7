"""The engine's one entry point: each job, at the lowest accuracy that proves its answer."""

import math

from icthmc_dsl.engine.box import tighten_boxes
from icthmc_dsl.engine.gap import cross
from icthmc_dsl.engine.jit import Record, entry_point, inlined, kernel
from icthmc_dsl.engine.message import assign, copy, fill
from icthmc_dsl.engine.references import by_reference
from icthmc_dsl.engine.root import SMALL_PART, allowed_error, branch, is_narrow, root
from icthmc_dsl.engine.rows import report
from icthmc_dsl.engine.sweep import at_origin, sweep
from icthmc_dsl.engine.tables import EPSILON, Array, Event, Messages, Phase, Program, RowSets, Scratch
from icthmc_dsl.plan.tape import (
    ANY_STATE,
    BOXES,
    EVIDENCE,
    FLOW,
    LOG_LEVEL,
    LOWER,
    NONE,
    TRACE,
    UNKNOWN_PAST,
    UPPER,
)

TIGHTEST = 2
FLOORS = (1e-20, 1e-60, 0.0)
BOX_LOSS = 1e-3
MEMORY = 50  # the gaps that a sweep is expected to cross before its sign settles


@inlined
def _set_accuracy(control: Record, budget: float, jumps: float, gaps: float, tightness: int) -> None:
    """Share a relative error among the jumps and gaps that it adds up over."""
    budget *= 0.01**tightness
    control.per_jump = min(budget / jumps, 1e-4)
    control.per_leap = max(budget / (32 * gaps), 1e-13)
    control.floor, control.floor_is_fixed = FLOORS[tightness], False


@inlined
def _sides(program: Program) -> int:
    return 1 if program.is_precise else 2


@kernel
def _complete_pair(program: Program, pair: Array, states: int) -> None:
    if program.is_precise:
        for state in range(states):
            entry = pair[0, state]
            assign(pair[1, state], -entry.high, -entry.low, entry.size, entry.level)


@kernel
def _load_later(sets: RowSets, program: Program, scratch: Scratch, messages: Messages, job: Record) -> None:
    """The evidence after the query's time. It does not depend on mu, so jobs carry it on from each other."""
    control = sets.control[0]
    restart = control.end != job.end or control.future < job.future
    for side in range(_sides(program)):
        if restart:
            fill(messages.future[side], program.states, 1.0 - 2 * side)
        sweep(
            sets, program, scratch, messages.future[side], job.future, job.end if restart else control.future
        )
        copy(messages.future[side], messages.later[side], program.states)
        sweep(sets, program, scratch, messages.later[side], job.later, job.later_end)
    _complete_pair(program, messages.later, program.states)
    control.future, control.end = job.future, job.end


@inlined
def _time_beyond(program: Program, job: Record, last: Record) -> float:
    """How much further ahead than the last job this one looks at the same payoff; negative if it does not."""
    if job.payoff != last.payoff or job.ahead_end - job.ahead != 1 or last.ahead_end - last.ahead != 1:
        return -1.0
    stage, last_stage = program.stages[job.ahead], program.stages[last.ahead]
    is_alike = stage.sheet == last_stage.sheet and stage.relabel == last_stage.relabel
    return stage.duration - last_stage.duration if is_alike else -1.0


@inlined
def _start_payoff(program: Program, payoff: Record, side: int, message: Array) -> None:
    for state in range(payoff.width):
        low, high = program.values[payoff.lower_low + state], program.values[payoff.lower_high + state]
        if side == 1:
            low, high = -program.values[payoff.upper_high + state], -program.values[payoff.upper_low + state]
        assign(message[state], low, high, max(abs(low), abs(high)), 0.0)


@kernel
def _load_payoff(
    sets: RowSets, program: Program, scratch: Scratch, pair: Array, index: int, tightness: int
) -> None:
    """The payoff as seen from the last observation. Constants pass through a flow, so mu can wait."""
    control, job = sets.control[0], program.jobs[index]
    _set_accuracy(control, _budget(program), job.jumps, job.gaps, tightness)
    # No reading can magnify what a payoff loses, so its floor follows from the smallest error allowed.
    smallest_error = allowed_error(program, job, max(job.zero, 0.0))
    control.floor, control.floor_is_fixed = min(1.0, smallest_error / (30 * _budget(program))), True
    beyond = (
        -1.0 if control.payoff_job == NONE else _time_beyond(program, job, program.jobs[control.payoff_job])
    )
    for side in range(_sides(program)):
        control.phase = Phase.LOWER_PAYOFF.value + side
        if beyond >= 0:
            cross(sets, sets.sheets[program.stages[job.ahead].sheet], pair[side], scratch, beyond)
        else:
            _start_payoff(program, program.payoffs[job.payoff], side, pair[side])
            sweep(sets, program, scratch, pair[side], job.ahead, job.ahead_end)
    _complete_pair(program, pair, job.width)
    control.payoff_job = index


@inlined
def _budget(program: Program) -> float:
    """The relative error that each of an expectation's sweeps may have."""
    return 0.05 * min(program.tolerance, SMALL_PART)


@kernel
def _expectation(
    sets: RowSets, program: Program, scratch: Scratch, messages: Messages, index: int, tightness: int
) -> tuple[float, float, float, float]:
    control, job = sets.control[0], program.jobs[index]
    _load_payoff(sets, program, scratch, messages.payoff, index, tightness)
    _set_accuracy(control, _budget(program), job.jumps, job.gaps, tightness)
    _load_later(sets, program, scratch, messages, job)
    if tightness == 0:
        _set_accuracy(control, _budget(program), job.jumps * min(1.0, MEMORY / job.gaps), job.gaps, 0)
    persist = (tightness == TIGHTEST or control.slack > 1) and job.origin != UNKNOWN_PAST
    lower = lower_inner = upper = upper_inner = 0.0
    if not job.skipped & LOWER:
        lower, lower_inner = root(sets, program, scratch, messages, job, 1.0, persist)
    if program.is_precise and job.origin != ANY_STATE and not job.skipped:
        return lower, lower_inner, lower, lower_inner
    if not job.skipped & UPPER:
        upper, upper_inner = root(sets, program, scratch, messages, job, -1.0, persist)
    return lower, lower_inner, upper_inner, upper


@inlined
def _log_scale(program: Program, job: Record) -> tuple[float, float]:
    """What the job's likelihoods were divided by (Kahan's sum), and the size of its terms."""
    total = carry = size = 0.0
    for index in range(job.first, job.end):
        term = program.log_scales[program.stages[index].likelihood] - carry
        following = total + term
        total, carry, size = following, (following - total) - term, size + abs(term)
    return total, size


@kernel
def _log_bounds(
    sets: RowSets, program: Program, scratch: Scratch, message: Array, job: Record, sign: float
) -> tuple[float, float]:
    """An enclosure of the log of the least evidence, or with sign -1 of the greatest."""
    fill(message, program.states, sign)
    sweep(sets, program, scratch, message, job.first, job.end)
    entry = at_origin(sets, program, scratch, message, job)
    small, large = (entry.low, entry.high) if sign > 0 else (-entry.high, -entry.low)
    scale, size = _log_scale(program, job)
    shift = scale + entry.level * LOG_LEVEL
    margin = 8 * EPSILON * (size + (abs(entry.level) + 4) * LOG_LEVEL)
    return math.log(max(small, 0.0)) + shift - margin, math.log(large) + shift + margin


@kernel
def _evidence(
    sets: RowSets, program: Program, scratch: Scratch, message: Array, job: Record, tightness: int
) -> tuple[float, float, float, float]:
    if job.end == job.first:
        return 0.0, 0.0, 0.0, 0.0
    _set_accuracy(
        sets.control[0], 0.1 * program.tolerance * max(1.0, job.gaps / 100), job.jumps, job.gaps, tightness
    )
    upper_inner, upper = _log_bounds(sets, program, scratch, message, job, -1.0)
    if job.is_partial:
        return -math.inf, -math.inf, upper_inner, upper
    if program.is_precise and job.origin != ANY_STATE:
        return upper_inner, upper, upper_inner, upper
    lower, lower_inner = _log_bounds(sets, program, scratch, message, job, 1.0)
    return lower, lower_inner, upper_inner, upper


@inlined
def _is_accurate(program: Program, job: Record, outer: float, inner: float) -> bool:
    if job.kind == EVIDENCE:
        return outer == inner or abs(outer - inner) <= program.tolerance * max(
            1.0, min(abs(outer), abs(inner))
        )
    return is_narrow(program, job, outer, inner)


@kernel
def _answer(
    sets: RowSets, program: Program, scratch: Scratch, messages: Messages, index: int, tightness: int
) -> int:
    """Fill in a job's outcome, and return the tightness that it took."""
    control, job, outcome = sets.control[0], program.jobs[index], program.outcomes[index]
    while True:
        if job.kind == EVIDENCE:
            bounds = _evidence(sets, program, scratch, messages.current, job, tightness)
        else:
            bounds = _expectation(sets, program, scratch, messages, index, tightness)
        outcome.lower, outcome.lower_inner, outcome.upper_inner, outcome.upper = bounds
        is_accurate = _is_accurate(program, job, outcome.lower, outcome.lower_inner)
        outcome.is_loose = not (
            is_accurate and _is_accurate(program, job, outcome.upper, outcome.upper_inner)
        )
        if not outcome.is_loose or tightness == TIGHTEST or control.slack > 1 or control.stop:
            return tightness
        control.end, control.payoff_job, tightness = NONE, NONE, tightness + 1


@kernel
def _trace(sets: RowSets, program: Program, scratch: Scratch, messages: Messages, index: int) -> None:
    """Sweep the last job again at a bound, all the way. `skipped` says which; no `width` means evidence."""
    control, job, outcome = sets.control[0], program.jobs[index], program.outcomes[index - 1]
    side, mu = (-1.0, outcome.upper_inner) if job.skipped else (1.0, outcome.lower_inner)
    if job.width:
        _load_payoff(sets, program, scratch, messages.payoff, index, 1)
    _set_accuracy(control, _budget(program), job.jumps, job.gaps, 1)
    control.floor = 0.0
    for later in range(2):
        control.phase = Phase.LEAST.value + later
        fill(messages.later[later], program.states, 1.0 - 2 * later)
        sweep(sets, program, scratch, messages.later[later], job.future, job.end)
        sweep(sets, program, scratch, messages.later[later], job.later, job.later_end)
    control.phase = Phase.PAST.value
    fill(messages.current, program.states, side)
    if job.width:
        branch(messages, program.states, job.width, side, mu, mu)
        report(sets, Event.BRANCH, job.width)
    sweep(sets, program, scratch, messages.current, job.earlier, job.earlier_end)
    sweep(sets, program, scratch, messages.current, job.first, job.past)
    at_origin(sets, program, scratch, messages.current, job)


@kernel
def _run(sets: RowSets, program: Program, scratch: Scratch, messages: Messages, first: int, end: int) -> None:
    control, tightness = sets.control[0], 0
    for index in range(first, end):
        job, control.slack = program.jobs[index], 1.0
        if control.stop:
            return
        if job.fresh:
            control.epoch += 1
            control.end, control.payoff_job, tightness = NONE, NONE, 0
        if job.kind == FLOW:
            _load_payoff(sets, program, scratch, messages.payoff, index, 0)
        elif job.kind == TRACE:
            _trace(sets, program, scratch, messages, index)
        elif job.kind == BOXES:
            _set_accuracy(control, BOX_LOSS * job.gaps, job.jumps, job.gaps, 0)
            tighten_boxes(sets, program, scratch, messages, job)
        else:
            tightness = _answer(sets, program, scratch, messages, index, tightness)
        control.done += job.kind != FLOW


@entry_point
def run_jobs(
    sets: RowSets, program: Program, scratch: Scratch, messages: Messages, first: int, end: int
) -> None:
    _run(by_reference(sets), by_reference(program), by_reference(scratch), by_reference(messages), first, end)
