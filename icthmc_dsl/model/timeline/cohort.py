"""Observations as the recursion needs them: a likelihood for each state at each time."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Bools, Floats, Ints, after_last, owners, search_within
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.dates.calendar import Calendar
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.records import dataclass


def least_side(logs: Floats) -> Floats | None:
    return logs[:, 1] if logs.shape[1] > 1 else None


@dataclass(frozen=True, eq=False)
class Cohort:
    """Subject `s` owns the rows `offsets[s]:offsets[s + 1]`, in order of time.

    Two rows share a time only if the second is an exact entry, and the first was read just before it.
    There is always a subject: without a table it is named "" and may have no rows.
    No row comes before its subject's start.
    """

    subjects: tuple[str, ...]
    offsets: Ints
    starts: Floats
    times: Floats
    log_likelihood: Floats  # rows x states; -inf just where the state is ruled out
    is_reading: Bools  # other rows only give a time, and perhaps new values of the covariates
    is_entry: Bools  # whether the row is the moment of a jump into an `exact` state
    # For each row, the value in the last table row at or before it (else in the subject's first);
    # then for each subject, the value in its first table row. One that grows has grown to the row's time.
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    declared: Mapping[str, Covariate] = field(default_factory=dict)  # those covariates
    first_table_times: Floats | None = None  # of each subject's first table row; by default its start
    observed_starts: Bools | None = None  # subjects x states, under `initial observed`
    actions: Schedule | None = None  # from the table and from `do` lines, by subject
    # The last rows of a longer record, after a first row that only lists the possible states. An
    # answer is then `loose` unless these rows settle it.
    is_excerpt: bool = False
    # Where outputs are imprecise `log_likelihood` is the greatest, and this is the least.
    lower_log_likelihood: Floats | None = None
    calendar: Calendar | None = None  # if the times stand for dates

    @classmethod
    def without_rows(cls, starts: Floats) -> "Cohort":
        none = np.zeros(0, dtype=bool)
        offsets = np.zeros(len(starts) + 1, dtype=np.int64)
        return cls(("",) * len(starts), offsets, starts, np.zeros(0), np.zeros((0, 0)), none, none)

    def with_likelihoods(self, logs: Floats) -> "Cohort":
        """`logs` is rows x sides x states: the greatest, and then any least."""
        return replace(self, log_likelihood=logs[:, 0], lower_log_likelihood=least_side(logs))

    def only(self, subject: int) -> "Cohort":
        rows = np.arange(*self.offsets[subject : subject + 2])
        places = np.append(rows, len(self.times) + subject)
        least = self.lower_log_likelihood
        return replace(
            self,
            subjects=(self.subjects[subject],),
            offsets=np.array([0, len(rows)]),
            starts=self.starts[[subject]],
            calendar=self.calendar and replace(self.calendar, origins=self.calendar.origins[[subject]]),
            times=self.times[rows],
            log_likelihood=self.log_likelihood[rows],
            is_reading=self.is_reading[rows],
            is_entry=self.is_entry[rows],
            covariates={name: column[places] for name, column in self.covariates.items()},
            first_table_times=self.covariate_times[places[-1:]],
            observed_starts=None if self.observed_starts is None else self.observed_starts[[subject]],
            actions=self.actions and self.actions.take(np.array([subject])),
            lower_log_likelihood=None if least is None else least[rows],
        )

    @cached_property
    def covariate_times(self) -> Floats:
        """The time of each place in `covariates`."""
        return np.append(
            self.times, self.starts if self.first_table_times is None else self.first_table_times
        )

    def offset(self, name: str) -> Floats:
        """For a covariate that grows, its value less the time, in the layout of `covariates`."""
        return self.covariates[name] - self.covariate_times

    def values_at(self, name: str, places: Ints, times: Floats) -> Floats:
        """What the values at these places in `covariates` have become by these times."""
        values = self.covariates[name][places]
        return values + (times - self.covariate_times[places]) if self.declared[name].grows else values

    def changing_rows(self, names: Sequence[str]) -> Ints:
        rows = np.arange(len(self.times))
        subject = owners(self.offsets)
        previous = np.where(rows > self.offsets[subject], rows - 1, len(rows) + subject)
        differs = np.zeros(len(rows), dtype=bool)
        for name in names:
            differs |= self.covariates[name][rows] != self.covariates[name][previous]
        return np.flatnonzero(differs)

    def has_ended(self, is_absorbing: Bools) -> Bools:
        """Whether each row's readings allow only these states."""
        return self.is_reading & ~(self.log_likelihood[:, ~is_absorbing] > -np.inf).any(axis=1)

    def time_text(self, time: float, subject: int) -> str:
        """A time for a message."""
        return self.calendar.text(time, subject) if self.calendar else number(time)

    def subjects_of(self, rows: Ints | int) -> Ints:
        return np.asarray(self.offsets.searchsorted(rows, side="right") - 1)

    def search_rows(self, subjects: Ints, times: Floats, side: Literal["left", "right"] = "right") -> Ints:
        """Where each time falls among its subject's rows, as `np.searchsorted` counts."""
        return search_within(self.offsets, self.times, subjects, times, side)

    def rows_in_force(self, subjects: Ints, times: Floats) -> Ints:
        """The places in `covariates` of the values that hold at these times."""
        after = self.search_rows(subjects, times)
        return np.where(after > self.offsets[subjects], after - 1, len(self.times) + subjects)

    def end_of_readings(self, subjects: Ints, until: Floats) -> Ints:
        """The row after the subject's last reading at or before `until`, else the subject's first row."""
        return after_last(self.is_reading, self.offsets[subjects], self.search_rows(subjects, until))
