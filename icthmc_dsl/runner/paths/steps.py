"""A record cut at the times of its rows. A step is all that happens after one such time, up to the next."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows, owners, ranges, time_keys
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.timeline import NO_ACTION, NO_ROW, Timeline
from icthmc_dsl.plan.windows import Windows
from icthmc_dsl.records import dataclass


def records_of(cases: Cases) -> tuple[Ints, Ints]:
    """Cases with one subject and one condition share a record: a case for each, and each case's."""
    count = len(cases.subject)
    columns = [cases.subject, cases.until, cases.origin, cases.times[:, 1]]
    if cases.replaced:
        columns += [cases.replaced.known_until, *cases.replaced.values.values()]
    if own := cases.actions:
        place = np.arange(len(own.owner)) - own.owner.searchsorted(own.owner)
        taken = np.full((count, place.max(initial=0) + 1, 2), float(NO_ACTION))
        taken[own.owner, place] = np.column_stack([own.times, own.action])
        columns.append(taken.reshape(count, -1))
    return distinct_rows(columns, count)


@dataclass(frozen=True, eq=False)
class Steps:
    """Record `r` owns the steps `offsets[r]:offsets[r + 1]`."""

    offsets: Ints
    ends: Floats  # the time of each
    row: Ints  # what is read of the state at its end, or NO_ROW
    is_recorded: Bools  # whether an exact entry would show
    # Has each step as a subject, whose last point is at its end and reads nothing.
    timeline: Timeline

    @classmethod
    def of(cls, problem: Problem, cohort: Cohort, subjects: Ints, records: Cases) -> "Steps":
        """`records` has a posed case for each, and `subjects` their places in the cohort."""
        counts = cohort.search_rows(subjects, records.times[:, 1]) - cohort.offsets[subjects]
        times = cohort.times[ranges(cohort.offsets[subjects], counts)]
        keys = np.unique(time_keys(np.arange(len(counts)).repeat(counts), times))
        record, ends = keys.real.astype(np.int64), keys.imag.copy()
        offsets = record.searchsorted(np.arange(len(counts) + 1))
        whole = _whole_records(problem, records)
        whole = whole.take(
            np.arange(len(counts)),
            whole.position(np.arange(len(counts)), records.times[:, 1]) - whole.offsets[:-1],
        )
        whole = _with_ends(whole, record, ends)
        after = whole.position(record, ends)
        firsts = np.append(0, after[:-1])
        rows = whole.row.copy()
        rows[after - 1] = NO_ROW
        timeline = replace(
            whole,
            offsets=np.append(0, after),
            starts=whole.time_before(record, firsts),
            initial=whole.initial[record],
            first_regime=whole.regime_at(record, firsts),
            row=rows,
        )
        return cls(offsets, ends, whole.row[after - 1], whole.is_recorded[firsts], timeline)

    @property
    def record(self) -> Ints:
        return owners(self.offsets)

    def at(self, records: Ints, times: Floats) -> Ints:
        return time_keys(self.record, self.ends).searchsorted(time_keys(records, times))

    def alike(self, follows_time: bool) -> Ints:
        """A number for each step, which those with equal points share."""
        timeline = self.timeline
        columns = [
            timeline.duration,
            timeline.regime_before,
            timeline.row,
            timeline.is_entry,
            timeline.action,
        ]
        _, point = distinct_rows([*columns, timeline.times * follows_time], len(timeline.times))
        counts = np.diff(timeline.offsets)
        kind = point[timeline.offsets[:-1]]
        longer = np.flatnonzero(counts > 1)
        known: dict[bytes, int] = {}
        spans = zip(timeline.offsets[longer].tolist(), timeline.offsets[longer + 1].tolist(), strict=True)
        kind[longer] = [known.setdefault(point[a:b].tobytes(), len(point) + len(known)) for a, b in spans]
        return kind


def _whole_records(problem: Problem, records: Cases) -> Timeline:
    """Each as a subject, with the readings that its condition uses and all that it meets after them."""
    windows = Windows.of(problem, records)
    whole = problem.timeline.take(records.subject, windows.end - windows.first)
    if not (ahead := windows.ahead):
        return whole
    places = ahead.places
    at = whole.offsets[ahead.case + 1]
    return whole.with_points(ahead.case, ahead.times[places], ahead.regime[places], ahead.action[places], at)


def _with_ends(whole: Timeline, record: Ints, ends: Floats) -> Timeline:
    """With a point for each end that has none. A state is that after the actions of its time."""
    after = whole.position(record, ends)
    is_met = (after > whole.offsets[record]) & (whole.time_before(record, after) == ends)
    record, ends, after = record[~is_met], ends[~is_met], after[~is_met]
    return whole.with_points(
        record, ends, whole.regime_at(record, after), np.full(len(ends), NO_ACTION), after
    )
