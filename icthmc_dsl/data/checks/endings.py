"""Last rows without a reading, which a fit's table may mean as the end of follow-up."""

import numpy as np

from icthmc_dsl.data.cells.reader import MISSING
from icthmc_dsl.data.cohort.observations import Observations
from icthmc_dsl.data.table import factorised
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue.estimates import blank_endings
from icthmc_dsl.model.chain.covariates import Timing
from icthmc_dsl.model.specification import Specification


def check_endings(specification: Specification, observations: Observations) -> None:
    """If such rows were meant as censoring, leaving them out counts the deaths but not the time survived."""
    chain, cohort = specification.chain, observations.cohort
    subjects = np.flatnonzero(np.diff(cohort.offsets))
    subjects = subjects[~cohort.is_reading[cohort.offsets[subjects + 1] - 1]]
    if not len(subjects) or "fit-blank-endings" in specification.allowed:
        return
    is_living = ~chain.is_absorbing
    has_ended = cohort.has_ended(chain.is_absorbing)
    table = observations.table
    cells = table.columns.get("state") if table else None
    if not (cohort.is_entry.any() or (cells is not None and has_ended.any())):
        return
    lasts = cohort.offsets[subjects + 1] - 1
    planned = [name for name, each in cohort.declared.items() if each.timing is Timing.PLANNED]
    lasts = np.setdiff1d(lasts, cohort.changing_rows(planned))  # a plan needs such rows
    lasts = lasts[~np.isin(cohort.subjects_of(lasts), cohort.subjects_of(np.flatnonzero(has_ended)))]
    if len(lasts):
        living = [] if chain.space else [chain.states[state] for state in np.flatnonzero(is_living).tolist()]
        blanks = [] if cells is None else [text for text in factorised(cells)[0] if text in MISSING]
        raise ModelError(blank_endings(observations.place(int(lasts[0])), len(lasts), living, blanks))
