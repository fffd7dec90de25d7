"""Queries over a table that need not fit in memory: the results of a batch of subjects at a time."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from icthmc_dsl.data import Data
from icthmc_dsl.data.batches import Batches
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.model.arrays import Floats, distinct_rows
from icthmc_dsl.model.parameters.pinning import has_estimates
from icthmc_dsl.model.queries.compound import AnyQuery, Bearings, Compound, bearings, refuse_idle
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.report import Progress, Results
from icthmc_dsl.runner.batches.subtotals import Subtotals, adds_up, summed_up
from icthmc_dsl.runner.cluster import TASKS_PER_THREAD, Cluster
from icthmc_dsl.runner.estimates import Estimates, estimates_outputs
from icthmc_dsl.runner.run import check_settings, run_queries, workers_for

FEWEST_ROWS_TO_SHARE = 1000  # of one subject


def stream_queries(
    specification: Specification,
    data: Data | Table | None,
    tol: float,
    jobs: int | None,
    progress: bool,
    client: Any,
) -> Iterator[Results]:
    """Means and totals over the subjects come last, in results of their own."""
    check_settings(tol, jobs)
    sums = [each for each in specification.queries if isinstance(each, Compound) and each.has_aggregate]
    # Constant rates share one budget of work among all subjects, so batches would change the results.
    if (
        specification.has_constant_rates
        or isinstance(data, Table)  # which a fit has read whole
        or not all(map(adds_up, sums))
        or (data is None and not specification.data)
    ):
        yield run_queries(specification, specification.queries, data, tol, jobs, progress, client)
        return
    workers = workers_for(jobs, client, progress)
    # The last digits of a sum depend on its batches, so those must not depend on the cluster.
    fewest = TASKS_PER_THREAD * workers.threads if isinstance(workers, Cluster) and not sums else 1
    batches = Batches(specification, data, fewest)
    run = partial(_in_batches, jobs=jobs, progress=progress, client=client)
    if not sums or len(batches) == 1:
        yield from _checked(specification.queries, run(specification, batches, tol))
        return

    def again(queries: Sequence[Compound], closer: float) -> Iterator[Results]:
        return run(replace(specification, queries=tuple(queries)), batches, closer)

    subtotals = list(map(Subtotals.of, sums))
    others = [each for each in specification.queries if each not in sums]
    asked = (*others, *(total for each in subtotals for total in each.asked))
    with batches.held():
        for results in _checked(asked, run(replace(specification, queries=asked), batches, tol)):
            for each in subtotals:
                each.take_from(results)
            yield results
        yield summed_up(subtotals, results._observations, again, tol, specification.fitted)


def _checked(queries: Sequence[AnyQuery], batches: Iterator[Results]) -> Iterator[Results]:
    """A batch may lack the subjects that a `with` bears on, so only the last one settles that it is idle."""
    found: Bearings = {}
    for results in batches:
        bearings(queries, results._parts, found)
        yield results
    refuse_idle(found)


def _in_batches(
    specification: Specification, batches: Batches, tol: float, jobs: int | None, progress: bool, client: Any
) -> Iterator[Results]:
    run = partial(run_queries, specification, specification.queries, tol=tol, jobs=jobs, progress=progress)
    cluster = None if client is None else Cluster(client, progress)
    is_estimated = _is_estimated(specification, batches)
    here = partial(run, client=client, is_estimated=is_estimated)
    if cluster is None or len(batches) < cluster.threads:
        yield from map(here, batches)
        return
    shared = pickle.dumps((specification, tol, is_estimated), 4)
    done = 0
    with Progress(progress, "answering the batches") as shown:
        for is_long, some in groupby(batches, _is_one_long_subject):
            tasks = ((shared, pickle.dumps(batch, 4)) for batch in some)
            for results in map(here, some) if is_long else map(pickle.loads, cluster.map(_results, tasks)):
                shown.advance(done := done + 1, len(batches))
                yield results


def _is_estimated(specification: Specification, batches: Batches) -> bool:
    """Estimates may settle the rates under one batch's covariates and not under another's."""
    if specification.fitted:
        return False  # its estimates come with the confidence intervals
    if (
        has_estimates(specification.chain) or estimates_outputs(specification)
    ) and specification.chain.rate_covariates:
        with suppress(ModelError):  # the batch with the mistake reports it
            covariates = _one_instant_each(specification, batches.covariates())
            rates, _, distinct = specification.chain.regimes(covariates)
            return bool(distinct) and Estimates(specification, rates, distinct).pins is not None
    return True


def _one_instant_each(specification: Specification, covariates: dict[str, Floats]) -> dict[str, Floats]:
    """Each batch checks its own times, which may be far too many to project one by one."""
    steady = [
        name for name, each in specification.covariates.items() if name in covariates and not each.grows
    ]
    firsts, _ = distinct_rows([covariates[name] for name in steady], len(next(iter(covariates.values()))))
    return {name: column[firsts] for name, column in covariates.items()}


def _is_one_long_subject(batch: Table) -> bool:
    """Such a batch is planned here, and the workers share its query times."""
    ids = batch.columns.get("subject")
    return len(batch.lines) >= FEWEST_ROWS_TO_SHARE and (ids is None or bool((ids == ids[0]).all()))


def _results(shared: bytes, batch: bytes) -> bytes:
    specification, tol, is_estimated = pickle.loads(shared)
    table = pickle.loads(batch)
    results = run_queries(
        specification, specification.queries, table, tol, 1, False, is_estimated=is_estimated
    )
    results.diagnostics  # noqa: B018  (they take the engine, so they are found here and kept)
    return pickle.dumps(results, 4)
