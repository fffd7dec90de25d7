"""Each subject's rows as steps of the chain: the gap before each, its rates, and any exact entry."""

from dataclasses import dataclass, replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, ranges
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.magnitudes import check_rates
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
    regime_after: Ints  # each cohort row, and then the one before each subject's first row

    @classmethod
    def of(cls, chain: Chain, cohort: Cohort) -> "Timeline":
        rows, subjects = np.arange(len(cohort.times)), np.arange(len(cohort.subjects))
        regimes, regime_after = _regimes(chain, cohort)
        check_rates(chain, regimes)
        previous, has_rows = rows - 1, cohort.offsets[1:] > cohort.offsets[:-1]
        previous[cohort.offsets[:-1][has_rows]] = len(rows) + subjects[has_rows]
        with np.errstate(over="ignore"):  # a query that uses such a gap is refused
            duration = cohort.times - np.concatenate([cohort.times, cohort.starts])[previous]
        entry_count, is_entry = _exact_entries(chain, cohort, duration)
        steps = rows, duration, regime_after[previous], is_entry
        timeline = cls(regimes, cohort.offsets, *steps, entry_count, subjects, regime_after)
        can_leave = is_entry.any() and regimes.upper[:, chain.exact[regimes.source]].any()
        return timeline._avoiding(chain.exact) if can_leave else timeline

    def _avoiding(self, listed: Bools) -> "Timeline":
        firsts, early_counts = self.offsets[:-1], np.maximum(self.entry_count - 1, 0)
        row = np.concatenate([self.row, ranges(firsts, early_counts)])
        regime = self.regime[row]
        regime[ranges(firsts, self.entry_count)] += len(self.regimes)
        return replace(
            self,
            regimes=self.regimes.with_stopped(listed),
            offsets=np.concatenate([self.offsets, len(self.row) + np.cumsum(early_counts)]),
            row=row,
            duration=self.duration[row],
            regime=regime,
            is_entry=self.is_entry[row],
            early_track=self.early_track + len(firsts),
        )

    def track(self, subject: Ints, rows_used: Ints) -> Ints:
        return np.where(rows_used < self.entry_count[subject], self.early_track[subject], subject)


def _regimes(chain: Chain, cohort: Cohort) -> tuple[Regimes, Ints]:
    if chain.rate_covariates:
        return chain.regimes(cohort.covariates)
    return Regimes.of(chain.rates), np.zeros(len(cohort.times) + len(cohort.subjects), dtype=np.int64)


def _exact_entries(chain: Chain, cohort: Cohort, duration: Floats) -> tuple[Ints, Bools]:
    """Each subject's first row that allows only listed states, unless it was in them from the start."""
    entry_count = np.zeros(len(cohort.subjects), dtype=np.int64)
    is_entry = np.zeros(len(duration), dtype=bool)
    if chain.exact.any():
        rows = np.flatnonzero(np.isneginf(cohort.log_likelihood[:, ~chain.exact]).all(axis=1))
        subjects, first = np.unique(cohort.subjects_of(rows), return_index=True)
        after_start = duration[rows[first]] > 0
        subjects, rows = subjects[after_start], rows[first][after_start]
        entry_count[subjects] = rows - cohort.offsets[subjects] + 1
        is_entry[rows] = True
    return entry_count, is_entry
