"""`time`, `first` and the constants that `with` replaces, as covariates that every cohort has."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import owners
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.covariates import Covariate, Timing
from icthmc_dsl.model.formulas.loops import FIRST, TIME
from icthmc_dsl.model.timeline.cohort import Cohort

_DECLARED = {
    TIME: Covariate("time", Span(""), Timing.GROWS),
    FIRST: Covariate("first", Span(""), Timing.MEASURED),
}


def with_clock(cohort: Cohort, chain: Chain, first: float | None = None) -> Cohort:
    """The cohort with a column for each of these covariates. An excerpt says when its `first` row was."""
    if chain.constants:
        places = len(cohort.times) + len(cohort.starts)
        constants = {name: np.full(places, value) for name, value in chain.constants.items()}
        declared = {name: Covariate(name, Span(""), Timing.MEASURED) for name in constants}
        cohort = replace(
            cohort, covariates={**cohort.covariates, **constants}, declared={**cohort.declared, **declared}
        )
    if _DECLARED.keys().isdisjoint((*chain.rate_covariates, *chain.initial_covariates)):
        return cohort
    has_rows = np.diff(cohort.offsets) > 0
    firsts = np.where(has_rows, np.append(cohort.times, 0)[cohort.offsets[:-1]], cohort.starts)
    firsts = firsts if first is None else np.full(len(firsts), first)
    columns = {TIME: cohort.covariate_times, FIRST: np.append(firsts[owners(cohort.offsets)], firsts)}
    return replace(
        cohort, covariates={**columns, **cohort.covariates}, declared={**cohort.declared, **_DECLARED}
    )


def growing_covariates(chain: Chain, cohort: Cohort) -> tuple[str, ...]:
    """The time itself comes first, so that it is the clock."""
    return tuple(sorted((n for n in chain.rate_covariates if cohort.declared[n].grows), key=TIME.__ne__))
