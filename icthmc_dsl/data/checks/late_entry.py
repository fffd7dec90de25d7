"""Subjects who seem to enter a study late, in a fit whose chain starts at time 0."""

import numpy as np

from icthmc_dsl.data.cohort.observations import Observations
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue.dates import staggered_entry
from icthmc_dsl.model.specification import Specification

_FEWEST = 20  # subjects; fewer may all have stayed by chance
_FEWEST_TIMES = 5  # fewer may be a schedule of visits, some of which were missed


def check_entry_times(specification: Specification, observations: Observations) -> None:
    """msm would start them at their first rows. One state for all says that none was at risk before."""
    if specification.has_start_line:
        return
    cohort = observations.cohort
    firsts = cohort.offsets[np.flatnonzero(np.diff(cohort.offsets) > 1)]
    late = firsts[(cohort.times[firsts] > 0) & cohort.is_reading[firsts] & ~cohort.is_entry[firsts]]
    is_staggered = len(np.unique(cohort.times[late])) >= _FEWEST_TIMES
    is_in_one_state = (cohort.log_likelihood[late] > -np.inf).any(axis=0).sum() == 1
    if len(late) >= _FEWEST and (is_staggered or is_in_one_state):
        raise ModelError(staggered_entry(observations.place(int(late[0])), len(late)))
