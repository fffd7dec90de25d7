"""`do`, on a line or in a query's condition, and the schedule that it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import field

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import actions as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.loops import SUBJECT, Frame, Loop
from icthmc_dsl.model.queries.times import Time, check_not_early, latest_used, subject_frame
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Decision:
    name: str
    action: int  # a place in the chain's actions
    time: Time
    span: Span
    loop: Loop = field(default_factory=Loop)  # of a line
    dates: Mapping[str, Span] = field(default_factory=dict)  # likewise; as in `Query`


def schedule_of_lines(lines: Sequence[Decision], cohort: Cohort, starts_first: bool) -> Schedule:
    """Every subject takes them. Under `start first`, one who joins later is spared the earlier ones."""
    parts = []
    for line in lines:
        subjects, frame = line.loop.unroll(subject_frame(cohort, line.dates))
        times = line.time.of(frame)
        has_started = times >= cohort.starts[subjects]
        if not starts_first:
            check_not_early(times, line.time.span, subjects, cohort)
        elif cohort.subjects == ("",) and not has_started.all():
            shown = (cohort.time_text(time, 0) for time in (times.min(), cohort.starts[0]))
            raise ModelError(messages.before_first_row(line.time.span, *shown))
        parts.append(_taking(line, subjects[has_started], times[has_started]))
    return Schedule.merged(parts)


def schedule_of_condition(decisions: Sequence[Decision], frame: Frame, until: Floats) -> Schedule:
    """`frame` has a line for each case."""
    cohort = frame.cohort
    assert cohort is not None
    subjects = frame.values[SUBJECT]
    latest = latest_used(until, subjects, cohort)
    parts = []
    for decision in decisions:
        times = decision.time.of(frame)
        check_not_early(times, decision.time.span, subjects, cohort)
        for case in np.flatnonzero(times < latest)[:1]:
            place = Place(decision.span, cohort.subjects[subjects[case]])
            shown = (cohort.time_text(each[case], subjects[case]) for each in (times, latest))
            raise ModelError(messages.before_reading(place, decision.name, *shown))
        parts.append(_taking(decision, np.arange(frame.size), times))
    return Schedule.merged(parts)


def _taking(decision: Decision, owners: Ints, times: Floats) -> Schedule:
    return Schedule(owners, times.astype(np.float64), np.full(len(times), decision.action))
