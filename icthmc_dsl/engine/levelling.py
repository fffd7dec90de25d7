"""A long run that is the same from every state: it lies within the range of the flow at any time."""

import math

from icthmc_dsl.engine.compilation.jit import kernel
from icthmc_dsl.engine.flow.gap import cross
from icthmc_dsl.engine.message import plain
from icthmc_dsl.engine.search.accuracy import allowed_error
from icthmc_dsl.engine.search.expectation import load_payoff
from icthmc_dsl.engine.tables import Message, Operator, Program, Scratch
from icthmc_dsl.plan.tape import Table

GROWTH = 1.25  # from one stretch to the next, so that the flow runs on for little longer than it must
MOST_STRETCHES = 60  # some ten million jumps
LEVEL_PART = 1 / 3  # of the error allowed


@kernel
def _range(message: Message, states: int) -> tuple[float, float]:
    least, most = math.inf, -math.inf
    for state in range(states):
        entry = message[state]
        least = min(least, plain(entry.low, entry.level))
        most = max(most, -plain(-entry.high, entry.level))
    return least, most


@kernel
def level(operator: Operator, program: Program, scratch: Scratch, pair: Table, index: int) -> None:
    """Follow each flow of a job's payoff until its range is narrow, and make those ranges the outcome."""
    control = operator.control[0]
    job, outcome = program.jobs[index], program.outcomes[index]
    stage = program.stages[job.ahead]
    load_payoff(operator, program, scratch, pair, index, 0)
    per_jump = control.per_jump
    for side in range(2):
        duration = stage.duration
        control.per_jump = per_jump
        least, most = _range(pair[side], job.width)
        for _ in range(MOST_STRETCHES):
            if most - least <= LEVEL_PART * allowed_error(program, job, min(abs(least), abs(most))):
                break
            cross(operator, operator.rate_sets[stage.rate_set], pair[side], scratch, duration)
            least, most = _range(pair[side], job.width)
            duration *= GROWTH
            control.per_jump /= GROWTH
        if side == 0:
            outcome.lower, outcome.lower_inner = least, most
        else:
            outcome.upper_inner, outcome.upper = -most, -least
