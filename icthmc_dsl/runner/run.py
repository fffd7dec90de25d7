"""The way of a run: queries and a table to cases, to answers, to results."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from icthmc_dsl.data import Data, Observations, gather
from icthmc_dsl.data.sources import read_table
from icthmc_dsl.data.table import Table
from icthmc_dsl.fitting.estimate import Estimate
from icthmc_dsl.model.queries.compound import AnyQuery, Compound, refuse_late_replacements
from icthmc_dsl.model.queries.query import Query
from icthmc_dsl.model.queries.tipping import Tipping
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.report import Progress, Results
from icthmc_dsl.runner.cluster import Cluster
from icthmc_dsl.runner.compound import answer_compound
from icthmc_dsl.runner.confidence import with_confidence
from icthmc_dsl.runner.findings import Findings, Run
from icthmc_dsl.runner.plain import answer_plain
from icthmc_dsl.runner.solver import LEAST_TOLERANCE, Engine
from icthmc_dsl.runner.tipping import answer_tipping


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
    queries: Sequence[AnyQuery],
    data: Data | Table | None,
    tol: float,
    jobs: int | None,
    progress: bool,
    client: Any = None,
    is_estimated: bool = True,
) -> Results:
    """A batch of a table that has no estimates must have none either: `is_estimated` says so."""
    check_settings(tol, jobs)
    solve = Engine(workers_for(jobs, client, progress), progress)
    with Progress(progress, "reading the data") as shown:
        is_stated = queries is specification.queries
        observations = gather(
            specification if is_stated else replace(specification, queries=tuple(queries)), data
        )
        shown.phase = "laying out the rates"
        found = answer_queries(specification, queries, observations, tol, solve, is_estimated)
    if not (isinstance(data, Table) and data.context):  # a stream checks all its batches together
        refuse_late_replacements(queries, found.parts)
    return Results(observations, found.cases, found.answers, tol, found.notes, found.parts)


def fit_table(
    specification: Specification,
    data: Data | Table | None,
    level: float,
    jobs: int | None,
    progress: bool,
    client: Any,
) -> tuple[Estimate, Table | None, Observations]:
    from icthmc_dsl.fitting.maximise import maximise  # it loads numba and scipy

    workers = workers_for(jobs, client, progress)
    with Progress(progress, "reading the data") as shown:
        table, observations = table_and_rows(replace(specification, queries=()), data)
        shown.phase = "fitting"
        return maximise(specification, observations, workers, shown, level), table, observations


def table_and_rows(
    specification: Specification, data: Data | Table | None
) -> tuple[Table | None, Observations]:
    """For a table that will be needed again: a pipe can be read only once."""
    table = data if isinstance(data, Table) else read_table(data, specification)
    return table, gather(specification, table)


def answer_queries(
    specification: Specification,
    queries: Sequence[AnyQuery],
    observations: Observations,
    tol: float,
    solve: Engine,
    is_estimated: bool = True,
) -> Findings:
    run = Run(specification, observations, tol, solve, is_estimated and not specification.fitted)
    found = _answer(run, queries)
    return with_confidence(run, queries, found, _answer) if specification.fitted else found


def _answer(run: Run, queries: Sequence[AnyQuery]) -> Findings:
    """Plain queries share one problem. The parts of each formula share another."""
    plain = [query for query in queries if isinstance(query, Query)]
    compounds = [query for query in queries if isinstance(query, Compound)]
    found = [answer_plain(run, plain)] if plain or not compounds else []
    found += [
        answer_tipping(run, query) if isinstance(query, Tipping) else answer_compound(run, query)
        for query in compounds
    ]
    return Findings.joined(found, [query.name for query in queries])
