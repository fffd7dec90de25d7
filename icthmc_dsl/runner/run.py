"""The way of a run: queries and a table to cases, to answers, to results."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from icthmc_dsl.data import Data, Observations, gather
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.query import Query
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.report import Progress, Results
from icthmc_dsl.runner.cluster import Cluster
from icthmc_dsl.runner.constant import ConstantRates
from icthmc_dsl.runner.dilation import dilation_notes
from icthmc_dsl.runner.estimates import Estimates
from icthmc_dsl.runner.fast_rates import fast_rate_notes
from icthmc_dsl.runner.filters import filtered
from icthmc_dsl.runner.likeliest import first_round
from icthmc_dsl.runner.solver import Engine
from icthmc_dsl.runner.verdicts import completed

LEAST_TOLERANCE = 1e-10  # each jump costs about 1e-13 in rounding


def check_settings(tol: float, jobs: int | None) -> None:
    if not LEAST_TOLERANCE <= tol < 1:
        raise ValueError(f"the tolerance must be at least {LEAST_TOLERANCE:g} and below 1, not {tol:g}")
    if jobs is not None and not (jobs >= 1 and jobs % 1 == 0):
        raise ValueError(f"the number of jobs must be a whole number of at least 1, not {jobs}")


def workers_for(jobs: int | None, client: Any, progress: bool) -> int | Cluster:
    """The client's cluster, else a number of threads: by default one for each core that we may use."""
    if client is not None:
        return Cluster(client, progress)
    if jobs is not None:
        return int(jobs)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_queries(
    specification: Specification,
    queries: Sequence[Query],
    data: Data | Table | None,
    tol: float,
    jobs: int | None,
    progress: bool,
    client: Any = None,
    is_estimated: bool = True,
) -> Results:
    """A batch of a table that has no estimates must have none either: `is_estimated` says so."""
    check_settings(tol, jobs)
    workers = workers_for(jobs, client, progress)
    with Progress(progress, "reading the data and laying out the rates") as shown:
        observations = gather(replace(specification, queries=tuple(queries)), data)
        cohort = observations.cohort
        solve = Engine(workers, progress)
        problem, cases = pose(specification.chain, cohort, [query.cases(cohort) for query in queries], tol)
        estimates = Estimates(
            specification, problem.rates, problem.covariates, problem.own_starts, problem.segments
        )

        def finished(query: Query, asked: Cases, found: Answers) -> Answers:
            if specification.has_constant_rates:
                found = ConstantRates(specification, observations, problem, query, workers).answers(
                    asked, found, tol
                )
            else:
                found = completed(asked, found, tol, lambda more: solve(problem, [more], tol)[0])
            if not is_estimated:
                return found
            return estimates.added(asked, found, lambda narrowed: solve(narrowed(problem), [asked], tol)[0])

        shown.phase = "searching over constant rates" if specification.has_constant_rates else "finishing"
        answers = list(map(finished, queries, cases, solve(problem, list(map(first_round, cases)), tol)))
    for place, query in enumerate(queries):
        cases[place], answers[place] = filtered(query.filter, cases[place], answers[place])
    known = [*estimates.notes, *fast_rate_notes(observations, problem, cases, answers)]
    if specification.has_constant_rates:  # nothing dilates
        return Results(observations, cases, answers, tol, known.copy)
    return Results(
        observations, cases, answers, tol, partial(_notes, known, observations, problem, cases, answers)
    )


def _notes(
    known: list[Diagnostic], seen: Observations, problem: Problem, cases: list[Cases], answers: list[Answers]
) -> list[Diagnostic]:
    return [*known, *dilation_notes(seen, problem, cases, answers)]
