"""The times that a query names, and how they lie among a subject's rows."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import dates, horizons, numbers
from icthmc_dsl.model.arrays import EPSILON, Floats, Ints
from icthmc_dsl.model.dates.calendar import Calendar
from icthmc_dsl.model.formulas.expression import Expression, Operation, estimate
from icthmc_dsl.model.formulas.loops import FIRST, LAST, SUBJECT, UTC_ZERO, Frame
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Time:
    expression: Expression
    span: Span
    is_stepped: bool = False  # a bare variable of a range, which is as rounded as a sum is
    doubt: Diagnostic | None = None  # what is wrong with it if the rows are dated

    def of(self, frame: Frame) -> Floats:
        if self.doubt and frame.cohort and frame.cohort.calendar:
            raise ModelError(self.doubt)
        if not isinstance(self.expression, Operation):
            times = frame.evaluate(self.expression)
            return _snap_to_rows(times, np.abs(times) * 2.0**-50, frame) if self.is_stepped else times
        times, error = estimate(self.expression, frame.values)
        if not (error <= 1e-9 * np.abs(times).max(initial=1)).all():
            times = frame.evaluate(self.expression)
            error = np.abs(times) * EPSILON
        return _snap_to_rows(times, error, frame)


def _snap_to_rows(times: Floats, error: Floats, frame: Frame) -> Floats:
    """In floats 0.7 + 0.1 falls short of 0.8, and `data until` would miss the row there."""
    cohort, subjects = frame.cohort, frame.values[SUBJECT]
    assert cohort is not None
    starts = cohort.starts[subjects]
    times = np.where(np.abs(times - starts) <= error, starts, times)
    if not len(cohort.times):
        return times
    rows = np.minimum(cohort.search_rows(subjects, times - error, "left"), len(cohort.times) - 1)
    is_own = (cohort.offsets[subjects] <= rows) & (rows < cohort.offsets[subjects + 1])
    return np.where(is_own & (np.abs(cohort.times[rows] - times) <= error), cohort.times[rows], times)


def subject_frame(cohort: Cohort, zeros: Mapping[str, Span], uses_rows: bool = True) -> Frame:
    """A line for each subject. `zeros` is as a query's `dates`."""
    count = len(cohort.subjects)
    values: dict[str, NDArray] = {SUBJECT: np.arange(count)}
    if uses_rows:
        begin, end = cohort.offsets[:-1], cohort.offsets[1:]
        has_rows = begin < end
        for name, rows in ((FIRST, begin), (LAST, end - 1)):
            values[name] = cohort.starts.astype(np.float64)
            values[name][has_rows] = cohort.times[rows[has_rows]]
    values |= {zero: zero_of(zero, date, cohort) for zero, date in zeros.items()}
    return Frame(count, values, cohort)


def zero_of(zero: str, date: Span, cohort: Cohort) -> Ints:
    """The values of LOCAL_ZERO or UTC_ZERO, for a date under `start first`."""
    if not (calendar := cohort.calendar):
        raise ModelError(dates.without_dated_rows(date))
    check_zone(zero == UTC_ZERO, date, calendar)
    return calendar.origins - (calendar.offset or 0) * (zero == UTC_ZERO)


def check_zone(has_zone: bool, date: Span, calendar: Calendar) -> None:
    """A date without a zone shares the rows' only one."""
    if has_zone and calendar.offset is None:
        raise ModelError(dates.zone_on_date_only(date, "the rows"))
    if not has_zone and calendar.has_several_zones:
        raise ModelError(dates.date_without_zone(date))


def latest_used(until: Floats, subjects: Ints, cohort: Cohort) -> Floats:
    """The time of the last reading at or before `until`, or -inf."""
    if not len(cohort.times):
        return np.full(len(until), -np.inf)
    ends = cohort.end_of_readings(subjects, until)
    return np.where(ends > cohort.offsets[subjects], cohort.times[ends - 1], -np.inf)


def check_not_early(times: Floats, span: Span, subjects: Ints, cohort: Cohort) -> None:
    is_early = times < cohort.starts[subjects]
    if not is_early.any():
        return
    time = times[is_early][0]
    subject = subjects[is_early][0]
    start, name, row = cohort.starts[subject], cohort.subjects[subject], cohort.offsets[subject]
    if calendar := cohort.calendar:
        shown = calendar.text(time, subject), calendar.text(start, subject)
        raise ModelError(dates.before_start_date(span, *shown, name))
    if time >= 0 and row < cohort.offsets[subject + 1] and cohort.times[row] == start:
        raise ModelError(dates.before_first_row(span, time, start, name))
    raise ModelError(numbers.time_before_start(span, time, start, name))


def check_after_rows(times: Floats, until: Floats, span: Span, subjects: Ints, cohort: Cohort) -> None:
    """A total is a function of the state at its beginning only if nothing later is known."""
    latest = latest_used(until, subjects, cohort)
    for case in np.flatnonzero(times < latest)[:1]:
        name = cohort.subjects[subjects[case]]
        raise ModelError(horizons.total_before_observation(span, times[case], latest[case], name))


def check_beginning(times: Floats, until: Floats, span: Span, subjects: Ints, cohort: Cohort) -> None:
    """A wait without `after` begins at `last`, which may not be meant if the condition hides that row."""
    known = np.maximum(until, cohort.starts[subjects])
    for case in np.flatnonzero(known < times)[:1]:
        name = cohort.subjects[subjects[case]]
        raise ModelError(
            horizons.open_beginning(span, known[case], times[case], np.isfinite(until[case]), name)
        )


def window_end(begin: Floats, end: Floats, span: Span, subjects: Ints, cohort: Cohort) -> Floats:
    """An end that falls short of the beginning only by rounding is the beginning."""
    for case in np.flatnonzero(end < begin - 2.0**-50 * np.abs(begin))[:1]:
        name = cohort.subjects[subjects[case]]
        raise ModelError(horizons.reversed_window(span, begin[case], end[case], name))
    return np.maximum(begin, end)
