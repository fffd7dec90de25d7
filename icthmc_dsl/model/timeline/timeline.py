"""What happens to each subject when: readings, exact entries, changes of rate and actions."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, after_last, owners, ranges, search_within
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass

NO_ROW = NO_ACTION = -1


@dataclass(frozen=True, eq=False)
class Timeline:
    """Subject `s` owns the points `offsets[s]:offsets[s + 1]`, in order of time."""

    offsets: Ints
    # For each subject:
    starts: Floats
    initial: Ints  # which of the problem's initial sets it has
    first_regime: Ints  # the rates from the start on
    # For each point:
    times: Floats
    row: Ints  # the likelihood of what was read, or NO_ROW
    is_entry: Bools
    action: Ints  # which of the problem's is taken, or NO_ACTION; such a point reads nothing
    regime: Ints  # the rates from the point on

    @classmethod
    def of(cls, cohort: Cohort, regime: Ints, initial: Ints | None = None) -> "Timeline":
        """`regime` is laid out as `Cohort.covariates`. A row that neither reads nor changes is left out."""
        count = len(cohort.times)
        whole = cls(
            offsets=cohort.offsets,
            starts=cohort.starts,
            initial=np.zeros(len(cohort.subjects), dtype=np.int64) if initial is None else initial,
            first_regime=regime[count:],
            times=cohort.times,
            row=np.where(cohort.is_reading, np.arange(count), NO_ROW),
            is_entry=cohort.is_entry,
            action=np.full(count, NO_ACTION),
            regime=regime[:count],
        )
        if cohort.is_reading.all():
            return whole
        kept = np.flatnonzero(cohort.is_reading | (whole.regime != whole.regime_before))
        return replace(whole._with_points(kept), offsets=kept.searchsorted(cohort.offsets))

    def take(self, subjects: Ints, counts: Ints) -> "Timeline":
        """The first few points of some subjects, which may repeat."""
        return replace(
            self._with_points(ranges(self.offsets[subjects], counts)),
            offsets=np.append(0, counts.cumsum()),
            starts=self.starts[subjects],
            initial=self.initial[subjects],
            first_regime=self.first_regime[subjects],
        )

    def with_points(
        self, subjects: Ints, times: Floats, regime: Ints, action: Ints, at: Ints | None = None
    ) -> "Timeline":
        """With more that read nothing, in order: before the points `at`, or after those of their time."""
        at = self.position(subjects, times) if at is None else at
        return replace(
            self,
            offsets=self.offsets + subjects.searchsorted(np.arange(len(self.offsets))),
            times=np.insert(self.times, at, times),
            row=np.insert(self.row, at, NO_ROW),
            is_entry=np.insert(self.is_entry, at, False),
            action=np.insert(self.action, at, action),
            regime=np.insert(self.regime, at, regime),
        )

    def _with_points(self, points: Ints) -> "Timeline":
        return replace(
            self,
            times=self.times[points],
            row=self.row[points],
            is_entry=self.is_entry[points],
            action=self.action[points],
            regime=self.regime[points],
        )

    @cached_property
    def subject(self) -> Ints:
        return owners(self.offsets)

    @cached_property
    def duration(self) -> Floats:
        """Of the gap before each point."""
        with np.errstate(over="ignore"):  # a query that uses such a gap is refused
            return self.times - self.time_before(self.subject, np.arange(len(self.times)))

    @cached_property
    def regime_before(self) -> Ints:
        """The rates in the gap before each point."""
        return self.regime_at(self.subject, np.arange(len(self.times)))

    @cached_property
    def is_recorded(self) -> Bools:
        """Whether a reading ends the gap before the point or follows it, so that an entry would show."""
        ends = self.end_of_readings(np.arange(len(self.starts)), self.offsets[1:])
        return np.arange(len(self.times)) < ends[self.subject]

    def position(self, subjects: Ints, times: Floats) -> Ints:
        """The end of each subject's points at or before a time."""
        return search_within(self.offsets, self.times, subjects, times)

    def end_of_readings(self, subjects: Ints, positions: Ints) -> Ints:
        return after_last(self.row != NO_ROW, self.offsets[subjects], positions)

    def time_before(self, subjects: Ints, positions: Ints) -> Floats:
        """The time of the point just before a position, or the start."""
        return self._before(self.times, self.starts, subjects, positions)

    def regime_at(self, subjects: Ints, positions: Ints) -> Ints:
        """The rates that the points before a position leave in force."""
        return self._before(self.regime, self.first_regime, subjects, positions)

    def _before(
        self, of_points: np.ndarray, at_start: np.ndarray, subjects: Ints, positions: Ints
    ) -> np.ndarray:
        if not len(of_points):
            return at_start[subjects]
        return np.where(positions > self.offsets[subjects], of_points[positions - 1], at_start[subjects])


@dataclass(frozen=True, eq=False)
class Changes:
    """Changes of rate, and actions, that each case meets on its own: `first[k]:end[k]`, in order of time."""

    first: Ints
    end: Ints
    times: Floats
    regime: Ints  # the rates from then on
    action: Ints  # or NO_ACTION

    @classmethod
    def of(cls, counts: Ints, times: Floats, regime: Ints, action: Ints | int = NO_ACTION) -> "Changes":
        ends = counts.cumsum()
        return cls(ends - counts, ends, times, regime, np.broadcast_to(action, len(times)))

    def merged_with(self, later: "Changes | None") -> "Changes":
        """At one time, ours come first."""
        if later is None:
            return self
        own, theirs = self.places, later.places
        times = np.append(self.times[own], later.times[theirs])
        regime = np.append(self.regime[own], later.regime[theirs])
        action = np.append(self.action[own], later.action[theirs])
        order = np.lexsort((times, np.append(self.case, later.case)))
        return Changes.of(self.counts + later.counts, times[order], regime[order], action[order])

    @property
    def case(self) -> Ints:
        """The one that each of the `places` belongs to."""
        return np.arange(len(self.first)).repeat(self.counts)

    @property
    def counts(self) -> Ints:
        return self.end - self.first

    @property
    def places(self) -> Ints:
        """Those of all the cases, one case after another."""
        return ranges(self.first, self.counts)

    def up_to(self, times: Floats) -> "Changes":
        """Without those after each case's time."""
        case = self.case
        kept = np.bincount(case[self.times[self.places] <= times[case]], minlength=len(times))
        return replace(self, end=self.first + kept)

    def take(self, cases: np.ndarray) -> "Changes":
        return replace(self, first=self.first[cases], end=self.end[cases])
