"""A table's covariates, and the values that are in force at a time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, time_keys


@dataclass(frozen=True, eq=False)
class Covariates:
    """The table's rows, in order of subject, then time."""

    subject: Ints
    times: Floats
    columns: Mapping[str, Floats]

    def rows_in_force(self, subject: Ints, times: Floats) -> Ints:
        """The subject's last row at or before each time, else its first."""
        after = time_keys(self.subject, self.times).searchsorted(time_keys(subject, times), side="right")
        return np.maximum(after - 1, np.searchsorted(self.subject, subject))

    def at(self, rows: Ints) -> dict[str, Floats]:
        return {name: column[rows] for name, column in self.columns.items()}

    def for_cohort(self, subject: Ints, times: Floats) -> dict[str, Floats]:
        """In the layout of `Cohort.covariates`."""
        firsts = np.flatnonzero(np.diff(self.subject, prepend=-1))
        return self.at(np.concatenate([self.rows_in_force(subject, times), firsts]))
