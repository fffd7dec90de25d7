"""A conditional expectation: the payoff, the later evidence, and a root search for each bound."""

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.flow.gap import cross
from icthmc_dsl.engine.message import assign, copy, fill
from icthmc_dsl.engine.search.accuracy import TIGHTEST, allowed_error, budget, set_accuracy
from icthmc_dsl.engine.search.root import bracket_root
from icthmc_dsl.engine.sweep import sweep
from icthmc_dsl.engine.tables import Message, Messages, Operator, Phase, Program, Scratch
from icthmc_dsl.plan.tape import ANY_STATE, EXPECTATION, LOWER, NONE, UNKNOWN_PAST, UPPER, Table

SETTLING_GAPS = 50  # a sweep mostly stops within so many, so a first try divides its error among no more


@inlined
def _sides(program: Program) -> int:
    return 1 if program.is_precise else 2


@inlined
def _idle_sides(program: Program, job: Record) -> int:
    """The bits of the bounds whose payoff nothing reads."""
    return job.skipped if job.kind == EXPECTATION and not program.is_precise else 0


@kernel
def _complete_pair(program: Program, pair: Table, states: int) -> None:
    """With nothing uncertain, the flow of a negation is the negated flow."""
    if program.is_precise:
        for state in range(states):
            entry = pair[0, state]
            assign(pair[1, state], -entry.high, -entry.low, entry.size, entry.level)


@kernel
def _load_later(
    operator: Operator, program: Program, scratch: Scratch, messages: Messages, job: Record
) -> None:
    """The evidence after the query's time. It does not depend on mu, so jobs carry it on from each other."""
    control = operator.control[0]
    restart = control.end != job.end or control.future < job.future
    end = job.end if restart else control.future
    for side in range(_sides(program)):
        if restart:
            fill(messages.future[side], program.states, 1.0 - 2 * side)
        sweep(operator, program, scratch, messages.future[side], job.future, end)
        copy(messages.future[side], messages.later[side], program.states)
        sweep(operator, program, scratch, messages.later[side], job.later, job.later_end)
    _complete_pair(program, messages.later, program.states)
    control.future, control.end = job.future, job.end


@inlined
def _time_beyond(operator: Operator, program: Program, job: Record, last_job: int) -> float:
    """How much further ahead than the last job this one looks at the same payoff; negative if it does not."""
    if last_job == NONE:
        return -1.0
    last = program.jobs[last_job]
    if job.payoff != last.payoff or job.ahead_end - job.ahead != 1 or last.ahead_end - last.ahead != 1:
        return -1.0
    stage, last_stage = program.stages[job.ahead], program.stages[last.ahead]
    is_alike = stage.rate_set == last_stage.rate_set and stage.relabel == last_stage.relabel
    is_alike &= _idle_sides(program, job) == _idle_sides(program, last)
    is_alike &= stage.entry == NONE and last_stage.entry == NONE
    is_alike &= operator.rate_sets[stage.rate_set].segment == NONE  # or the extra time comes at other rates
    return stage.duration - last_stage.duration if is_alike else -1.0


@inlined
def _start_payoff(program: Program, payoff: Record, side: int, message: Message) -> None:
    for state in range(payoff.width):
        low, high = program.values[payoff.lower_low + state], program.values[payoff.lower_high + state]
        if side == 1:
            low, high = -program.values[payoff.upper_high + state], -program.values[payoff.upper_low + state]
        assign(message[state], low, high, max(abs(low), abs(high)), 0.0)


@kernel
def load_payoff(
    operator: Operator, program: Program, scratch: Scratch, pair: Table, index: int, tightness: int
) -> None:
    """The payoff as seen from the last observation. Constants pass through a flow, so mu can wait."""
    control = operator.control[0]
    job = program.jobs[index]
    set_accuracy(control, budget(program), job.jumps, job.gaps, tightness)
    # No reading can magnify what a payoff loses, so its floor follows from the smallest error allowed.
    smallest_value = control.expected * min(job.unit, 1.0) if job.keeps_digits else max(job.zero, 0.0)
    control.floor = min(1.0, allowed_error(program, job, smallest_value) / (30 * budget(program)))
    control.floor_is_fixed = True
    beyond = _time_beyond(operator, program, job, control.payoff_job)
    for side in range(_sides(program)):
        if _idle_sides(program, job) & (UPPER if side else LOWER):
            continue
        control.phase = Phase.LOWER_PAYOFF.value + side
        if beyond >= 0:
            rate_set = operator.rate_sets[program.stages[job.ahead].rate_set]
            cross(operator, rate_set, pair[side], scratch, beyond)
        else:
            _start_payoff(program, program.payoffs[job.payoff], side, pair[side])
            sweep(operator, program, scratch, pair[side], job.ahead, job.ahead_end)
    _complete_pair(program, pair, job.width)
    control.payoff_job = index


@kernel
def expectation(
    operator: Operator, program: Program, scratch: Scratch, messages: Messages, index: int, tightness: int
) -> tuple[float, float, float, float]:
    control = operator.control[0]
    job = program.jobs[index]
    load_payoff(operator, program, scratch, messages.payoff, index, tightness)
    set_accuracy(control, budget(program), job.jumps, job.gaps, tightness)
    _load_later(operator, program, scratch, messages, job)
    if tightness == 0:
        set_accuracy(control, budget(program), job.jumps * min(1.0, SETTLING_GAPS / job.gaps), job.gaps, 0)
    persist = (tightness == TIGHTEST or control.slack > 1) and job.origin != UNKNOWN_PAST
    lower = lower_inner = upper = upper_inner = 0.0
    if not job.skipped & LOWER:
        lower, lower_inner = bracket_root(operator, program, scratch, messages, job, 1.0, persist)
    if program.is_precise and job.origin != ANY_STATE and not job.skipped:
        return lower, lower_inner, lower, lower_inner
    if not job.skipped & UPPER:
        upper, upper_inner = bracket_root(operator, program, scratch, messages, job, -1.0, persist)
    return lower, lower_inner, upper_inner, upper
