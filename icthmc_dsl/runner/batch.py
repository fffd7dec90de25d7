"""The one way from cases to answers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from icthmc_dsl.data import Data, Observations, gather
from icthmc_dsl.diagnostics import Diagnostic, Span
from icthmc_dsl.model.answers import Answers
from icthmc_dsl.model.cases import Cases
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.query import Query
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.report import Progress, Results
from icthmc_dsl.runner.composite import completed, first_round
from icthmc_dsl.runner.constant import Constant
from icthmc_dsl.runner.dilation import dilation_notes
from icthmc_dsl.runner.estimates import Estimates

LEAST_TOLERANCE = 1e-10
ROUGH_TOLERANCE = 1e-3


def check_settings(tol: float, jobs: int) -> None:
    if not LEAST_TOLERANCE <= tol < 1:
        raise ValueError(f"the tolerance must be at least {LEAST_TOLERANCE:g} and below 1, not {tol:g}")
    if not (jobs >= 1 and jobs % 1 == 0):
        raise ValueError(f"the number of jobs must be a whole number of at least 1, not {jobs}")


def run_queries(
    specification: Specification,
    queries: Sequence[Query],
    data: Data | None,
    tol: float,
    jobs: int,
    progress: bool,
) -> Results:
    check_settings(tol, jobs)
    observations = gather(replace(specification, queries=tuple(queries)), data)
    cases = [query.cases(observations.cohort) for query in queries]
    solve = partial(
        answer, specification.chain, observations.cohort, tol=tol, jobs=int(jobs), progress=progress
    )
    answers = [
        Constant(specification, observations, query, int(jobs)).answers(each, found, tol)
        if specification.has_constant_rates
        else completed(each, found, tol, lambda more: solve([more])[0])
        for query, each, found in zip(queries, cases, solve(list(map(first_round, cases))), strict=True)
    ]
    cohort = observations.cohort
    estimates = Estimates(specification, cohort.covariates)
    answers = [
        estimates.added(
            each, found, lambda chain, asked: answer(chain, cohort, [asked], tol, int(jobs), progress)[0]
        )
        for each, found in zip(cases, answers, strict=True)
    ]
    asked = list(zip((query.span for query in queries), cases, answers, strict=True))
    if specification.has_constant_rates:  # nothing dilates
        return Results(observations, cases, answers, tol, estimates.notes.copy)
    return Results(observations, cases, answers, tol, partial(_notes, estimates.notes, observations, asked))


def _notes(
    known: list[Diagnostic], observations: Observations, asked: Sequence[tuple[Span, Cases, Answers]]
) -> list[Diagnostic]:
    solve = partial(answer, observations.chain, observations.cohort, tol=ROUGH_TOLERANCE, progress=False)
    return [*known, *dilation_notes(observations, asked, solve)]


def answer(
    chain: Chain, cohort: Cohort, cases: Sequence[Cases], tol: float, jobs: int = 1, progress: bool = True
) -> list[Answers]:
    if not cases:
        return []
    # numba is slow to import, and a model with mistakes never needs it.
    from icthmc_dsl.engine import execute
    from icthmc_dsl.plan import make_plan

    plan = make_plan(chain, cohort, cases, tol)
    with Progress(progress) as shown:
        for sentence in plan.warnings:
            shown.warn(sentence)
        return execute(plan, jobs=jobs, progress=shown.advance, on_compile=shown.compiling)
