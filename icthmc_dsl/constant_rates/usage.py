"""Which labels each job reads, and what a sweep of it costs."""

import numpy as np
from scipy.sparse import csr_array

from icthmc_dsl.constant_rates.endings import MOST_STATES
from icthmc_dsl.model.arrays import Floats, Ints, ranges
from icthmc_dsl.plan.members import MemberPlan
from icthmc_dsl.plan.members.tape import RUNS
from icthmc_dsl.plan.tape import EVIDENCE, NONE

_TERMS_FOR_A_STEP, _TERMS_FOR_A_JUMP = 10, 3.5  # of the series, as counted at the default tolerance


def incidence(rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    """Entries that are NONE are left out."""
    is_kept = columns != NONE
    return csr_array((np.ones(is_kept.sum(), dtype=bool), (rows[is_kept], columns[is_kept])), shape)


def stage_runs(plan: MemberPlan) -> tuple[Ints, Ints]:
    """Jobs x the first stage and the number of stages, in each of a job's runs."""
    jobs = plan.tape.jobs
    first = np.column_stack([jobs[name] for name, _ in RUNS])
    return first, np.maximum(np.column_stack([jobs[name] for _, name in RUNS]) - first, 0)


def labels_of_jobs(plan: MemberPlan) -> csr_array:
    tape, count = plan.tape, plan.labels.count
    jobs, stages = tape.jobs, tape.stages
    first_edge, edges = _edges(plan)
    sets = np.arange(len(edges))
    rows = np.arange(len(tape.likelihoods))
    payoffs = np.arange(len(tape.payoffs))
    widths = tape.payoffs["width"]
    # A source is a rate set, a row of likelihoods, or a payoff.
    first_row, first_payoff = len(sets), len(sets) + len(rows)
    sources = first_payoff + len(payoffs)
    source = np.concatenate(
        [sets.repeat(edges), first_row + rows.repeat(tape.states), first_payoff + payoffs.repeat(widths)]
    )
    label = np.concatenate(
        [
            tape.label[ranges(first_edge, edges)],
            tape.likelihood_labels.ravel(),
            tape.payoff_labels[ranges(tape.payoffs["lower_low"], widths)],
        ]
    )
    for ending in plan.endings:
        own = source[label == ending.first_label]
        needed = np.append(ending.chain.lower.astype(np.int64), ending.state_labels)
        source = np.append(source, own.repeat(len(needed)))
        label = np.append(label, np.tile(needed, len(own)))
    first, counts = stage_runs(plan)
    stage = ranges(first.ravel(), counts.ravel())
    every = np.arange(len(jobs))
    job = every.repeat(counts.sum(axis=1))
    likelihood = stages["likelihood"][stage]
    read = [
        np.where(stages["duration"] > 0, stages["rate_set"], NONE)[stage],
        stages["entry"][stage],
        np.where(likelihood == NONE, NONE, first_row + likelihood),
        np.where(jobs["origin"] >= 0, NONE, jobs["initial_rate_set"]),
        np.where(jobs["kind"] == EVIDENCE, NONE, first_payoff + jobs["payoff"]),
    ]
    reads = incidence(
        np.concatenate([job, job, job, every, every]), np.concatenate(read), (len(jobs), sources)
    )
    return reads @ incidence(source, label, (sources, count))


def work_of_jobs(plan: MemberPlan) -> Floats:
    """In additions for each monomial. It is infinite for a job that cannot be swept."""
    tape = plan.tape
    stages, sets = tape.stages, tape.rate_sets
    _, edges = _edges(plan)
    row = np.arange(len(tape.start) - 1).repeat(np.diff(tape.start))
    exits = np.append(np.bincount(row, plan.ranges[tape.label, 1], len(tape.start) - 1), 0)
    speed = np.maximum.reduceat(exits, sets["first_row"]) + sets["discount"]
    size = (4 * edges + 3 * sets["rows"]) * np.where(sets["radius"] > 0, plan.time_degree / 2 + 1, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        jumps = np.where(stages["duration"] > 0, speed[stages["rate_set"]] * stages["duration"], 0)
    terms = 1 + _TERMS_FOR_A_STEP * (stages["duration"] > 0) + _TERMS_FOR_A_JUMP * np.minimum(jumps, 1e13)
    totals = np.append(0, (terms * size[stages["rate_set"]]).astype(np.longdouble).cumsum())
    first, counts = stage_runs(plan)
    twice = np.array([2, 2, 1, 1, 1])  # the numerator and the denominator are swept apart before the query
    work = ((totals[first + counts] - totals[first]) @ twice).astype(np.float64) + tape.states
    if plan.endings:
        states = np.zeros(len(plan.ranges))
        for ending in plan.endings:
            states[ending.first_label] = ending.chain.size
        own = states[tape.payoff_labels[tape.payoffs["lower_low"]]][tape.jobs["payoff"]]
        work += np.where(own > MOST_STATES, np.inf, 30 * own * (own + 10)) * 1.0
    return work


def _edges(plan: MemberPlan) -> tuple[Ints, Ints]:
    """The first edge of each rate set, and how many it has."""
    sets, start = plan.tape.rate_sets, plan.tape.start
    first = start[sets["first_row"]]
    return first, start[sets["first_row"] + sets["rows"]] - first
