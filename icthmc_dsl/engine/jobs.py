"""The engine's one entry point: each job, at the lowest accuracy that proves its answer."""

from icthmc_dsl.engine.compilation.jit import entry_point, kernel
from icthmc_dsl.engine.compilation.references import by_reference
from icthmc_dsl.engine.flow.steps import FEW_STATES
from icthmc_dsl.engine.levelling import level
from icthmc_dsl.engine.lower_operator import report
from icthmc_dsl.engine.message import fill
from icthmc_dsl.engine.search.accuracy import SMALL_PART, TIGHTEST, budget, is_accurate, set_accuracy
from icthmc_dsl.engine.search.box import tighten_boxes
from icthmc_dsl.engine.search.evidence import evidence
from icthmc_dsl.engine.search.expectation import expectation, load_payoff
from icthmc_dsl.engine.search.root import branch
from icthmc_dsl.engine.sweep import at_origin, sweep
from icthmc_dsl.engine.tables import Event, Messages, Operator, Phase, Program, Scratch
from icthmc_dsl.plan.tape import BOXES, EVIDENCE, EXPECTATION, FLOW, LEVELLING, NONE, TRACE

BOX_LOSS = 1e-3  # for each gap; a rough box is still valid, and only stops a sweep a little later


@kernel
def _answer(
    operator: Operator, program: Program, scratch: Scratch, messages: Messages, index: int, tightness: int
) -> int:
    """Fill in a job's outcome, and return the tightness that it took."""
    control = operator.control[0]
    job, outcome = program.jobs[index], program.outcomes[index]
    while True:
        if job.kind == EVIDENCE:
            bounds = evidence(operator, program, scratch, messages, job, tightness)
        else:
            bounds = expectation(operator, program, scratch, messages, index, tightness)
        outcome.lower, outcome.lower_inner, outcome.upper_inner, outcome.upper = bounds
        has_lower = is_accurate(program, job, outcome.lower, outcome.lower_inner)
        outcome.is_loose = not (has_lower and is_accurate(program, job, outcome.upper, outcome.upper_inner))
        if not outcome.is_loose or control.slack > 1 or control.stop:
            return tightness
        if job.keeps_digits and job.ahead < job.ahead_end and control.expected > 0:
            found = min(outcome.lower / (2 * job.unit), SMALL_PART)
            control.expected = found if control.expected == 1 else 0.0
        elif tightness < TIGHTEST:
            tightness += 1
        else:
            return tightness
        control.end = control.payoff_job = NONE


@kernel
def _trace(operator: Operator, program: Program, scratch: Scratch, messages: Messages, index: int) -> None:
    """Sweep the last job again at a bound, all the way. `skipped` says which; no `width` means evidence."""
    control = operator.control[0]
    job, outcome = program.jobs[index], program.outcomes[index - 1]
    side, mu = (-1.0, outcome.upper_inner) if job.skipped else (1.0, outcome.lower_inner)
    if job.width:
        load_payoff(operator, program, scratch, messages.payoff, index, 1)
    set_accuracy(control, budget(program), job.jumps, job.gaps, 1)
    control.floor = 0.0
    for later in range(2):
        control.phase = Phase.LEAST.value + later
        fill(messages.later[later], program.states, 1.0 - 2 * later)
        sweep(operator, program, scratch, messages.later[later], job.future, job.end)
        sweep(operator, program, scratch, messages.later[later], job.later, job.later_end)
    control.phase = Phase.PAST.value
    fill(messages.current, program.states, side)
    if job.width:
        branch(messages, program.states, job.width, side, mu, mu)
        report(operator, Event.BRANCH, job.width)
    sweep(operator, program, scratch, messages.current, job.earlier, job.earlier_end)
    sweep(operator, program, scratch, messages.current, job.first, job.past)
    at_origin(operator, program, scratch, messages.current, job)


@kernel
def _run(
    operator: Operator, program: Program, scratch: Scratch, messages: Messages, first: int, end: int
) -> None:
    control = operator.control[0]
    tightness = 0
    for index in range(first, end):
        job = program.jobs[index]
        control.slack = 1.0
        if control.stop:
            return
        if job.fresh:
            control.epoch += 1
            control.end = control.payoff_job = NONE
            tightness = control.probes = 0
            # On a large chain, finding tiny values to many digits costs more than a second try.
            control.expected = 1.0 if job.kind == EXPECTATION and program.states > FEW_STATES else 0.0
        if job.kind == FLOW:
            load_payoff(operator, program, scratch, messages.payoff, index, 0)
        elif job.kind == LEVELLING:
            level(operator, program, scratch, messages.payoff, index)
        elif job.kind == TRACE:
            _trace(operator, program, scratch, messages, index)
        elif job.kind == BOXES:
            set_accuracy(control, BOX_LOSS * job.gaps, job.jumps, job.gaps, 0)
            tighten_boxes(operator, program, scratch, messages, job)
        else:
            tightness = _answer(operator, program, scratch, messages, index, tightness)
        control.done += job.kind != FLOW and job.kind != LEVELLING


@entry_point
def run_jobs(
    operator: Operator, program: Program, scratch: Scratch, messages: Messages, first: int, end: int
) -> None:
    _run(
        by_reference(operator),
        by_reference(program),
        by_reference(scratch),
        by_reference(messages),
        first,
        end,
    )
