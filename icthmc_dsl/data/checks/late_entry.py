"""Subjects who seem to enter a study late, in a fit whose chain starts at time 0."""

import numpy as np

from icthmc_dsl.data.cohort.observations import Observations
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue.dates import staggered_entry
from icthmc_dsl.model.specification import Specification

_FEWEST = 20  # subjects; fewer may all have stayed by chance


def check_entry_times(specification: Specification, observations: Observations) -> None:
    """Had they been at risk since time 0, some would have moved before their first row, as they do later."""
    if specification.has_start_line:
        return
    cohort = observations.cohort
    subjects = np.flatnonzero(np.diff(cohort.offsets))
    firsts = cohort.offsets[subjects]
    late = firsts[(cohort.times[firsts] > cohort.starts[subjects]) & cohort.is_reading[firsts]]
    is_possible = cohort.log_likelihood > -np.inf
    states = is_possible[late].any(axis=0)
    has_moved = cohort.is_reading & ~is_possible[:, states].any(axis=1)
    if len(late) >= _FEWEST and states.sum() == 1 and has_moved.any():
        state = specification.chain.states[int(states.argmax())]
        raise ModelError(staggered_entry(observations.place(int(late[0])), len(late), state))
