"""The compiler's last pass."""

import sys
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.plan import effort, leaps, schedule
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.lowering import lower_query
from icthmc_dsl.plan.rate_sets import join, lay_out
from icthmc_dsl.plan.readout import Readout
from icthmc_dsl.plan.tape import JOB, LEVEL, LIKELIHOOD, LOG_LEVEL, PAYOFF, Equations, RateSets, Table, Tape
from icthmc_dsl.records import dataclass

if TYPE_CHECKING:
    from icthmc_dsl.horizon.linear import Factoriser

ENGINE_SHARE = 0.97  # of the tolerance; the rest is for rounding into the user's units
_ANY_CHANCE = np.array([0.0, 1.0])  # the box of a possible state


@dataclass(frozen=True, eq=False)
class Plan:
    tape: Tape
    readouts: Sequence[Readout]
    job_of_case: Sequence[Ints]  # for each query
    tolerance: float
    is_brief: bool
    warnings: tuple[str, ...]
    regime_of_rate_set: Sequence[int]
    equations: Sequence[Equations]

    def answers(self, outcomes: Table) -> list[Answers]:
        pairs = zip(self.readouts, self.job_of_case, strict=True)
        return [readout.answers(outcomes.take(jobs), self.tolerance) for readout, jobs in pairs]


def make_plan(
    problem: Problem,
    cases: Sequence[Cases],
    tol: float,
    preconditioner: "Factoriser | None" = None,
    is_dry: bool = False,
) -> Plan:
    """The engine's `preconditioner` only speeds up the infinite horizons of large chains.

    A plan that `is_dry` solves nothing. It is for reading, and must not be run.
    """
    builder = TapeBuilder(problem, tol, preconditioner, is_dry)
    queries = [lower_query(builder, each) for each in cases]
    stages = join(builder.stages)
    rate_sets = lay_out(builder.families)
    subjects = [each.subject[query.readout.possible] for each, query in zip(cases, queries, strict=True)]
    jobs = join([np.zeros(0, JOB), *(query.jobs for query in queries)])
    jobs, order = schedule.arrange(jobs, np.concatenate([np.zeros(0, np.int64), *subjects]), stages)
    box_jobs, boxes = schedule.add_boxes(
        jobs,
        stages,
        builder.possibility.supports[:, :, None] * _ANY_CHANCE,
        len(builder.families[0]),
    )
    jobs = schedule.measure(box_jobs, jobs, stages, rate_sets.rate_sets["speed"])
    tape = _tape(builder, rate_sets, stages, boxes, jobs, tol)
    places = len(box_jobs) + order.argsort()
    ends = accumulate(map(len, subjects), initial=0)
    job_of_case = [places[first:end] for first, end in pairwise(ends)]
    return Plan(
        tape,
        [query.readout for query in queries],
        job_of_case,
        tol,
        effort.is_brief(tape, problem),
        effort.warnings(tape, problem),
        builder.regime_of_rate_set,
        builder.equations,
    )


def _tape(
    builder: TapeBuilder, rate_sets: RateSets, stages: Table, boxes: Floats, jobs: Table, tol: float
) -> Tape:
    logs, least_logs = builder.problem.log_likelihood, builder.problem.lower_log_likelihood
    if builder.more_likelihoods:
        rows, more = zip(*builder.more_likelihoods, strict=True)
        least_logs = np.vstack(
            [builder.problem.least_log_likelihood, builder.problem.least_log_likelihood[list(rows)]]
        )
        logs = np.vstack([logs, more])
    log_scales = logs.max(axis=1, initial=-sys.float_info.max)
    likelihoods = _scaled(logs, log_scales)
    has_choices = rate_sets.has_choices or builder.problem.may_be_uncertain_elsewhere
    return Tape(
        states=len(builder.problem.states),
        rate_sets=rate_sets,
        stages=stages,
        relabellings=builder.relabellings.joined(),
        likelihoods=likelihoods,
        least_likelihoods=likelihoods if least_logs is None else _scaled(least_logs, log_scales),
        log_scales=log_scales,
        boxes=boxes,
        payoffs=np.array(builder.payoffs, PAYOFF),
        values=builder.values.joined(),
        limits=builder.limits,
        leaps=leaps.choose(builder, jobs, stages, rate_sets.rate_sets),
        jobs=jobs,
        tolerance=ENGINE_SHARE * tol,
        is_precise=not has_choices and least_logs is None and not builder.has_uncertain_payoff,
    )


def _scaled(log_likelihood: Floats, log_scales: Floats) -> Table:
    """Each row over its scale, as factors and levels."""
    likelihoods = np.empty(log_likelihood.shape, LIKELIHOOD)
    if not len(likelihoods):
        return likelihoods
    relative = log_likelihood - log_scales[:, None]
    is_possible = relative > -np.inf
    likelihoods["level"] = level = np.ceil(np.where(is_possible, relative, 0.0) / LOG_LEVEL)
    likelihoods["factor"] = np.maximum(
        np.exp(np.minimum(relative - level * LOG_LEVEL, 0)), is_possible / LEVEL
    )
    return likelihoods
