"""The flows from which `horizon/long_run.py` finds a tape's limits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from icthmc_dsl.engine.search.accuracy import SMALL_PART, SMALLEST_ERROR
from icthmc_dsl.engine.tables import TINY, Message, Phase
from icthmc_dsl.engine.workspace import Workspace
from icthmc_dsl.horizon import Enclosure, end_components
from icthmc_dsl.horizon.long_run import least_long_run
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.chain.effort import MOST_STATES_TO_SQUARE
from icthmc_dsl.plan.builder import crossings
from icthmc_dsl.plan.readout import ENDS
from icthmc_dsl.plan.tape import FLOW, JOB, LEVELLING, OUTCOME, PAYOFF, PAYOFF_ENDS, Limit, Table, Tape

LIMIT_PART = 0.4  # of the error allowed; the rest is for the job that takes the limit as its payoff
# How long a flow must run is not known beforehand, so each stretch is made as accurate as if the whole
# were this many times as long. A higher caution is slower, and is tried only if a lower one fails.
CAUTIONS = (8, 200, 5000)
FIRST_JUMPS = 16  # before the first look, since each look costs a call from Python
LEVELLING_JUMPS = 4  # as that, where the kernels look for themselves
LEVELLING_CAUTION = 40  # each stretch adds a like error, and there are up to 60
MOST_JUMPS = 1e18  # squaring gets there in 60 doublings
MOST_EDGE_JUMPS = 1e11  # minutes of work on a chain too large to square


def _allowed_width(tape: Tape, is_probability: Bools | bool, values: Floats) -> Floats:
    relative = np.clip(SMALL_PART * np.abs(values), SMALLEST_ERROR, tape.tolerance)
    return LIMIT_PART * np.where(is_probability, relative, tape.tolerance)


def settle_level(tape: Tape, limits: Sequence[Limit], control: Table) -> list[Limit]:
    """As `settle`, in one call of the kernels, for limits that are level. Return those still too wide."""
    payoff, result, rate_set, is_probability = np.array(
        [(each.payoff, each.result, each.rate_set, each.is_probability) for each in limits]
    ).T
    speed = tape.rate_sets.rate_sets["speed"][rate_set]
    stages = crossings(rate_set, LEVELLING_JUMPS / np.where(speed > 0, speed, 1.0))
    jobs = _flow_jobs(LEVELLING, len(limits), tape.states, LEVELLING_JUMPS, LEVELLING_CAUTION)
    jobs["fresh"] = True
    jobs["payoff"] = payoff
    jobs["keeps_digits"] = is_probability
    outcomes = np.zeros(len(jobs), OUTCOME)
    Workspace(replace(tape, stages=stages, jobs=jobs), outcomes, control).run(0, len(jobs))
    ends = np.array([outcomes[name] for name in ENDS])
    is_narrow = (ends[1::2] - ends[::2] <= _allowed_width(tape, is_probability > 0, ends[::2])).all(axis=0)
    for name, values in zip(PAYOFF_ENDS, ends.clip(0, 1), strict=True):
        tape.values[tape.payoffs[name][result][:, None] + np.arange(tape.states)] = values[:, None]
    return [limits[place] for place in np.flatnonzero(~is_narrow).tolist()]


def settle(tape: Tape, limit: Limit, control: Table) -> None:
    """Write the limit's enclosures into the tape's values."""
    components = end_components(limit.rows)
    allowed_width = partial(_allowed_width, tape, limit.is_probability)

    def least(payoff: Enclosure) -> Enclosure:
        flows = (_flow(_one_sided(tape, payoff), limit, control, caution) for caution in CAUTIONS)
        return least_long_run(limit.rows, components, flows, allowed_width)

    ends = [tape.values[tape.payoffs[name][limit.payoff] :][: limit.rows.size] for name in PAYOFF_ENDS]
    lower = least(Enclosure(*ends[:2]))
    upper = lower if tape.is_precise else least(Enclosure(*ends[2:]).negated()).negated()
    for name, values in zip(PAYOFF_ENDS, (*lower, *upper), strict=True):
        first = tape.payoffs[name][limit.result]
        tape.values[first : first + len(values)] = np.clip(values, 0, 1)


def _one_sided(tape: Tape, payoff: Enclosure) -> Tape:
    """A tape that follows only this payoff's lower flow: one that has settled would just gather errors."""
    size = len(payoff.low)
    payoffs = np.array([(size, 0, size, 0, size)], PAYOFF)
    return replace(tape, payoffs=payoffs, values=np.concatenate(payoff), is_precise=True)


def _flow(tape: Tape, limit: Limit, control: Table, caution: float) -> Iterator[Enclosure]:
    """The lower flow of a one-sided tape's payoff, at ever later times."""
    size = limit.rows.size
    most = MOST_JUMPS if size <= MOST_STATES_TO_SQUARE else MOST_EDGE_JUMPS / (len(limit.rows.target) + size)
    log_growth = 0.1 + 4 / size  # running on too long is cheap only on a small chain
    jumps = np.append(0, FIRST_JUMPS * np.exp(np.arange(0, np.log(most / FIRST_JUMPS), log_growth)))
    speed = tape.rate_sets.rate_sets["speed"][limit.rate_set]
    stages = crossings(np.full(len(jumps), limit.rate_set), jumps / (speed or 1.0))
    jobs = _flow_jobs(FLOW, len(jumps), size, jumps, caution)
    jobs["fresh"][0] = True
    jobs["keeps_digits"] = limit.is_probability
    workspace = Workspace(replace(tape, stages=stages, jobs=jobs), np.zeros(len(jobs), OUTCOME), control)
    for job in range(len(jobs)):
        workspace.run(job, job + 1)
        if control["stop"]:
            raise KeyboardInterrupt  # the message is half made, and the caller is already unwinding
        yield _plain(workspace.message(Phase.LOWER_PAYOFF)[:size])


def _flow_jobs(kind: int, count: int, states: int, jumps: Floats | int, caution: float) -> Table:
    """Each has the stage of its own number ahead."""
    jobs = np.zeros(count, JOB)
    jobs["kind"] = kind
    jobs["width"] = states
    jobs["ahead"], jobs["ahead_end"] = np.arange(count), np.arange(count) + 1
    jobs["jumps"], jobs["gaps"] = caution * (1 + jumps), caution / 4
    jobs["unit"] = 1.0
    return jobs


def _plain(message: Message) -> Enclosure:
    exponent = (256 * np.maximum(message["level"], -8)).astype(int)  # any lower level underflows as well
    lost = TINY * np.isfinite(message["level"])
    return Enclosure(np.ldexp(message["low"], exponent) - lost, np.ldexp(message["high"], exponent) + lost)
