"""Readings that no process can produce, and the path that they would need. A run reports them too."""

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.data.dates import time_text
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.linter.states import some
from icthmc_dsl.model.arrays import Bools
from icthmc_dsl.model.possibility import Possibility
from icthmc_dsl.model.signs import initial_states
from icthmc_dsl.model.timeline import Timeline


def impossible(observations: Observations, timeline: Timeline) -> dict[int, Diagnostic]:
    """By each subject's first such row. What follows it cannot be judged."""
    chain, cohort, found = observations.chain, observations.cohort, {}
    if not len(cohort.times):
        return {}
    possibility, initial = Possibility.of(chain, cohort, timeline), initial_states(chain)
    counts = possibility.possible_count[: len(cohort.subjects)]
    for subject in np.flatnonzero(counts < np.diff(cohort.offsets)).tolist():
        row = int(cohort.offsets[subject] + counts[subject])
        possible = possibility.supports[possibility.support[row - 1]] if counts[subject] else initial
        cause = _cause(observations, subject, row, possible, bool(timeline.is_entry[row]))
        found[row] = warnings.with_other_lines(cause, observations.other_lines(row))
    return found


def _cause(observations: Observations, subject: int, row: int, possible: Bools, is_entry: bool) -> Diagnostic:
    """`possible` holds the states that the chain can be in at the row before, or else at the start."""
    chain, cohort = observations.chain, observations.cohort
    before = some(chain, np.flatnonzero(possible))
    after = some(chain, np.flatnonzero(cohort.log_likelihood[row] > -np.inf))
    earlier = cohort.starts[subject] if row == cohort.offsets[subject] else cohort.times[row - 1]
    place, time = observations.place(row), observations.time_text(row)
    if not after.total:
        return warnings.no_state_fits(place, time)
    if earlier == cohort.times[row]:
        return warnings.not_initial(place, time, before, after)
    times = time_text(earlier, subject, observations.calendar), time
    return warnings.no_path(place, times, before, after, is_entry)
