"""`time` and `first` in a rate, as covariates that every cohort has."""

from collections.abc import Sequence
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


def with_clock(cohort: Cohort, names: Sequence[str], first: float | None = None) -> Cohort:
    """The cohort with a column for each of these covariates. An excerpt says when its `first` row was."""
    if _DECLARED.keys().isdisjoint(names):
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
