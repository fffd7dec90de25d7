"""Queries of one part: pose them, solve them, and add verdicts and estimates."""

from collections.abc import Sequence
from functools import partial

from icthmc_dsl.diagnostics.catalogue.prism import readings_unused
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.query import Query
from icthmc_dsl.model.queries.questions import PATH
from icthmc_dsl.runner.constant import ConstantRates
from icthmc_dsl.runner.estimates import with_estimate
from icthmc_dsl.runner.filters import filtered
from icthmc_dsl.runner.findings import Findings, Run
from icthmc_dsl.runner.likeliest import first_round
from icthmc_dsl.runner.notes.dilation import dilation_notes
from icthmc_dsl.runner.notes.fast_rates import fast_rate_notes
from icthmc_dsl.runner.verdicts import completed


def answer_plain(run: Run, queries: Sequence[Query]) -> Findings:
    specification, observations = run.specification, run.observations
    solve, tol = run.solve, run.tol
    asked = [query.cases(observations.cohort) for query in queries]
    problem, posed = run.pose(asked, tol)
    estimates = run.estimates(problem)

    def finished(cases: Cases, found: Answers) -> Answers:
        if cases.kind is PATH:
            from icthmc_dsl.runner.paths import unbeaten_paths  # it loads the planner

            return unbeaten_paths(run, problem, asked[posed.index(cases)], cases)
        if specification.has_constant_rates:
            constant = ConstantRates(specification, observations, problem, solve.workers)
            found = constant.answers(cases, found, tol)
        else:
            found = completed(cases, found, tol, lambda more: solve(problem, [more], tol)[0])
        if run.is_estimated and estimates.covers(cases):
            return with_estimate(found, estimates.solved(solve, problem, [cases], tol)[0])
        return found

    with run.finishing():
        answers = list(map(finished, posed, solve(problem, list(map(first_round, posed)), tol)))
    notes = [*estimates.notes, *fast_rate_notes(observations, problem, asked, answers)]
    if queries and all(query.is_property for query in queries) and observations.cohort.is_reading.any():
        notes.append(readings_unused(queries[0].span))
    # Nothing dilates under constant rates. A `with` is no part of what readings do, and no filter smooths.
    plain = [k for k, query in enumerate(queries) if not (query.replacements or query.filter)]
    dilation = partial(
        dilation_notes, observations, problem, [posed[k] for k in plain], [answers[k] for k in plain]
    )
    rows = list(map(filtered, (query.filter for query in queries), asked, answers))
    pending = [] if specification.has_constant_rates else [dilation]
    return Findings([cases for cases, _ in rows], [found for _, found in rows], asked, notes, [*pending])
