"""The steps of a run that come before its plan, with the refusals collected instead of raised."""

import os
from dataclasses import field

from icthmc_dsl.data import Data, Observations, gather, in_sheet
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.compound import cases_of_parts, refuse_late_replacements
from icthmc_dsl.model.queries.tipping import Tipping
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.records import dataclass


@dataclass
class DryRun:
    """What a step could not make is missing."""

    diagnostics: list[Diagnostic] = field(default_factory=list)
    observations: Observations | None = None
    cases: list[Cases] = field(default_factory=list)
    problem: Problem | None = None
    posed: list[Cases] = field(default_factory=list)


def dry_run(specification: Specification, data: Data | None, sheet: str | None = None) -> DryRun:
    named = specification.data
    made = DryRun()
    if data is None and named and not os.path.isfile(named.path):
        return DryRun([warnings.table_not_found(named.span, str(named.path))])
    # The table may yet come with the run, so what only its absence causes is no error.
    awaits_table = (
        data is None and not named and bool(specification.covariates or not specification.observations)
    )
    try:
        made.observations = gather(specification, in_sheet(data, sheet, specification))
        made.diagnostics += made.observations.warnings
        _unroll(specification, made.observations, made)
        cohort = made.observations.cohort
        made.problem, made.posed = pose(specification.chain, cohort, made.cases)
        tipping = {query.name for query in specification.queries if isinstance(query, Tipping)}
        if first := next((each for each in made.cases if each.name in tipping), None):
            from icthmc_dsl.model.parameters.anchoring import Anchor

            Anchor.of(specification, made.problem, first)
    except ModelError as mistake:
        made.diagnostics += mistake.diagnostics
    if awaits_table:
        made.diagnostics = [_softened(found) for found in made.diagnostics]
    return made


def _unroll(specification: Specification, observations: Observations, made: DryRun) -> None:
    for query in specification.queries:
        try:
            cases = cases_of_parts([query], observations.cohort)
            refuse_late_replacements([query], cases)
            made.cases += cases
        except ModelError as mistake:
            made.diagnostics += mistake.diagnostics


def _softened(found: Diagnostic) -> Diagnostic:
    mendable = (
        "covariate-without-table",
        "time-before-start",
        "reversed-window",
        "dates-without-start",
        "path-without-row",
    )
    return warnings.needs_table(found) if found.code in mendable else found
