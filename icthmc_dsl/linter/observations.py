"""Readings that no process can produce, and the path that they would need."""

from collections.abc import Iterator

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.linter.states import initial_states, some
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.possibility import Possibility
from icthmc_dsl.model.timeline import Timeline


def impossible(chain: Chain, observations: Observations, timeline: Timeline) -> Iterator[Diagnostic]:
    """Each subject's first such row. What follows it cannot be judged."""
    cohort = observations.cohort
    if not len(cohort.times):
        return
    possibility, initial = Possibility.of(chain, cohort, timeline), initial_states(chain)
    counts = possibility.possible_count[: len(cohort.subjects)]
    for subject in np.flatnonzero(counts < np.diff(cohort.offsets)).tolist():
        row, is_first = int(cohort.offsets[subject] + counts[subject]), not counts[subject]
        possible = initial if is_first else possibility.supports[possibility.support[row - 1]]
        before = some(chain, np.flatnonzero(possible))
        after = some(chain, np.flatnonzero(cohort.log_likelihood[row] > -np.inf))
        earlier, time = cohort.starts[subject] if is_first else cohort.times[row - 1], cohort.times[row]
        place = observations.place(row)
        if not after.total:
            yield warnings.no_state_fits(place, time)
        elif earlier == time:
            yield warnings.not_initial(place, time, before, after)
        else:
            yield warnings.no_path(place, (earlier, time), before, after, bool(timeline.is_entry[row]))
