"""Each subject's rows as steps of the chain: the gap before each, its rates, and any exact entry."""

from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, ranges
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.regimes import Regimes


@dataclass(frozen=True, eq=False)
class Timeline:
    """Track `k` owns the steps `offsets[k]:offsets[k + 1]`. The first tracks are the subjects.

    Until an exact entry the chain avoids the listed states. If it could leave them, a query that
    does not use the entry's row needs the rows before it without that knowledge: `early_track`.
    """

    regimes: Regimes
    offsets: Ints
    row: Ints  # of the cohort; this and the next three are for each step
    duration: Floats
    regime: Ints
    is_entry: Bools
    entry_count: Ints  # for each subject, the number of rows up to its exact entry; 0 for none
    early_track: Ints

    @classmethod
    def of(cls, chain: Chain, cohort: Cohort) -> "Timeline":
        regimes, regime = Regimes.of(chain.rates), np.zeros(len(cohort.times), dtype=np.int64)
        counts, rows = np.diff(cohort.offsets), np.arange(len(cohort.times))
        before = np.concatenate([[0.0], cohort.times])[:-1]
        before[cohort.offsets[:-1][counts > 0]] = cohort.starts[counts > 0]
        duration = cohort.times - before
        entry_count, is_entry = _exact_entries(chain, cohort, duration)
        subjects = np.arange(len(counts))
        if not is_entry.any() or not regimes.upper[:, chain.exact[regimes.source]].any():
            return cls(regimes, cohort.offsets, rows, duration, regime, is_entry, entry_count, subjects)
        early_counts = np.maximum(entry_count - 1, 0)
        row = np.concatenate([rows, ranges(cohort.offsets[:-1], early_counts)])
        regime = regime[row]
        regime[ranges(cohort.offsets[:-1], entry_count)] += len(regimes)
        offsets = np.concatenate([cohort.offsets, len(rows) + np.cumsum(early_counts)])
        stopped = regimes.with_stopped(chain.exact)
        return cls(
            stopped, offsets, row, duration[row], regime, is_entry[row], entry_count, subjects + len(counts)
        )

    def track(self, subject: Ints, rows_used: Ints) -> Ints:
        return np.where(rows_used < self.entry_count[subject], self.early_track[subject], subject)


def _exact_entries(chain: Chain, cohort: Cohort, duration: Floats) -> tuple[Ints, Bools]:
    """Each subject's first row that allows only listed states, unless it was in them from the start."""
    entry_count = np.zeros(len(cohort.subjects), dtype=np.int64)
    is_entry = np.zeros(len(duration), dtype=bool)
    if chain.exact.any():
        rows = np.flatnonzero(np.isneginf(cohort.log_likelihood[:, ~chain.exact]).all(axis=1))
        subjects, first = np.unique(
            np.searchsorted(cohort.offsets, rows, side="right") - 1, return_index=True
        )
        after_start = duration[rows[first]] > 0
        subjects, rows = subjects[after_start], rows[first][after_start]
        entry_count[subjects] = rows - cohort.offsets[subjects] + 1
        is_entry[rows] = True
    return entry_count, is_entry
