"""Observations as the recursion needs them: a likelihood for each state at each time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, time_keys


@dataclass(frozen=True, eq=False)
class Cohort:
    """Subject `s` owns the rows `offsets[s]:offsets[s + 1]`, one for each distinct time, in order.

    There is always a subject: without a table it is named "" and may have no rows.
    No row comes before its subject's start.
    """

    subjects: tuple[str, ...]
    offsets: Ints
    starts: Floats
    times: Floats
    log_likelihood: Floats  # rows x states; -inf just where the state is ruled out
    # For each row, the value in the last table row at or before it (else in the subject's first);
    # then for each subject, the value in its first table row.
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    # The last rows of a longer record, after a first row that only lists the possible states. An
    # answer is then `loose` unless these rows settle it.
    is_excerpt: bool = False
    # Where outputs are imprecise `log_likelihood` is the greatest, and this is the least.
    lower_log_likelihood: Floats | None = None

    @classmethod
    def of_sides(
        cls, subjects: tuple[str, ...], offsets: Ints, starts: Floats, times: Floats, logs: Floats
    ) -> "Cohort":
        """`logs` is rows x sides x states: the greatest, and then any least."""
        least = logs[:, 1] if logs.shape[1] > 1 else None
        return cls(subjects, offsets, starts, times, logs[:, 0], lower_log_likelihood=least)

    @property
    def least_log_likelihood(self) -> Floats:
        return self.log_likelihood if self.lower_log_likelihood is None else self.lower_log_likelihood

    def subjects_of(self, rows: Ints | int) -> Ints:
        return np.asarray(self.offsets.searchsorted(rows, side="right") - 1)

    def search_rows(self, subjects: Ints, times: Floats, side: Literal["left", "right"] = "right") -> Ints:
        """Where each time falls among its subject's rows, as `np.searchsorted` counts."""
        if len(self.subjects) == 1:  # a monitor cannot afford a pass over its rows
            return self.times.searchsorted(times, side)
        owners = np.arange(len(self.subjects)).repeat(np.diff(self.offsets))
        return time_keys(owners, self.times).searchsorted(time_keys(subjects, times), side)

    def rows_in_force(self, subjects: Ints, times: Floats) -> Ints:
        """The places in `covariates` of the values that hold at these times."""
        after = self.search_rows(subjects, times)
        return np.where(after > self.offsets[subjects], after - 1, len(self.times) + subjects)
