"""Putting a query's times among the observations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, ranges, time_keys
from icthmc_dsl.model.timeline.timeline import NO_ACTION
from icthmc_dsl.plan.builder import Leg, TapeBuilder, add_entries, add_taken, crossings
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.tape import NONE, Table
from icthmc_dsl.plan.windows import Windows


class _Stops(NamedTuple):
    """Where a job's own stages end, case by case and in order of time."""

    case: Ints
    time: Floats
    position: Ints  # in the shared points: that of the stop, or else of the next one
    is_mark: Bools
    is_point: Bools  # a stop that is neither is a change ahead
    regime: Ints  # in the gap before it
    action: Ints
    leg: Ints  # that of the gap before it

    def with_more(self, at: Ints, more: "_Stops") -> "_Stops":
        """Each goes before the stop `at`."""
        order = np.insert(np.arange(len(self.case)), at, len(self.case) + np.arange(len(at)))
        return _Stops(*(np.concatenate(both)[order] for both in zip(self, more, strict=True)))


def place(builder: TapeBuilder, portion: Portion, marks: Floats, legs: Sequence[Leg]) -> None:
    """Give each job the stages from the point before its first mark to its last. `marks` is cases x legs.

    The gamble is formed at the last mark, or at the last shared point if that comes first.
    """
    windows, jobs = portion.windows, portion.jobs
    positions = np.array([windows.position(times) for times in marks.T]).T
    stops = _marks(windows, marks, positions)
    if len(legs) > 1:
        stops = _with_points(windows, stops, positions)
    stops = _with_changes_ahead(windows, stops, marks[:, -1])
    is_earlier = stops.position < windows.end[stops.case]
    stages = _stages(windows, stops, legs, positions[:, 0], is_earlier)
    does_something = stages["duration"] > 0
    if len(points := stops.position[stops.is_point]):
        for field in ("likelihood", "box"):
            stages[field][stops.is_point] = builder.trunk[field][points]
        does_something |= (stages["likelihood"] != NONE) | (stops.is_point & (jobs["boxed"][stops.case] > 0))
    does_something |= np.maximum(stages["entry"], stages["relabel"]) != NONE
    for name, chosen in (("earlier", does_something & is_earlier), ("ahead", does_something & ~is_earlier)):
        if len(cases := stops.case[chosen]):
            counts = np.bincount(cases, minlength=len(portion))
            jobs[name], jobs[f"{name}_end"] = builder.add_stages(stages.compress(chosen), counts)
    jobs["past"] = positions[:, 0]
    jobs["future"] = positions[:, -1]
    jobs["width"] = legs[0].states
    if np.count_nonzero(is_earlier):
        among_points = (positions[:, :-1] < windows.end[:, None]).sum(axis=1)
        jobs["width"] = np.array([leg.states for leg in legs])[among_points]
        _split_next_gap(builder, portion, marks[:, -1], positions[:, -1])


def _marks(windows: Windows, marks: Floats, positions: Ints) -> _Stops:
    case, leg = np.divmod(np.arange(marks.size), marks.shape[1])
    position = positions.ravel()
    regime = windows.timeline.regime_at(windows.subject[case], position)
    is_point = np.zeros(len(case), dtype=bool)
    return _Stops(
        case, marks.ravel(), position, ~is_point, is_point, regime, np.full(len(case), NO_ACTION), leg
    )


def _with_points(windows: Windows, marks: _Stops, positions: Ints) -> _Stops:
    """Those between a case's marks."""
    counts = marks.position - positions[marks.case, np.maximum(marks.leg - 1, 0)]
    if not counts.any():
        return marks
    timeline = windows.timeline
    points = ranges(marks.position - counts, counts)
    at = np.arange(len(counts)).repeat(counts)
    is_point = np.ones(len(at), dtype=bool)
    times, regime, action = timeline.times[points], timeline.regime_before[points], timeline.action[points]
    return marks.with_more(
        at, _Stops(marks.case[at], times, points, ~is_point, is_point, regime, action, marks.leg[at])
    )


def _with_changes_ahead(windows: Windows, stops: _Stops, last_mark: Floats) -> _Stops:
    if not (ahead := windows.ahead):
        return stops
    case = ahead.case
    places = ahead.places
    is_met = ahead.times[places] <= last_mark[case]
    case = case[is_met]
    places = places[is_met]
    # A change comes after the last shared point, and before a mark at its own time.
    keys = time_keys(case, ahead.times[places])
    after_points = np.flatnonzero(stops.is_point) + 1
    at = time_keys(stops.case, stops.time).searchsorted(keys, "left")
    end_of_points = np.zeros(len(last_mark), dtype=np.int64)
    end_of_points[stops.case[after_points - 1]] = after_points
    at = np.maximum(at, end_of_points[case])
    neither = np.zeros(len(case), dtype=bool)
    added = _Stops(
        case,
        ahead.times[places],
        windows.end[case],
        neither,
        neither,
        ahead.regime[places],
        ahead.action[places],
        stops.leg[at],
    )
    stops = stops.with_more(at, added)
    # A change holds its own regime so far. That is for the gaps after it, and it needs the one before.
    is_change = ~(stops.is_mark | stops.is_point)
    latest = np.maximum.accumulate(np.where(is_change, np.arange(len(is_change)), -1))
    latest = np.append(-1, latest[:-1])
    follows_change = (latest >= 0) & (stops.case[latest] == stops.case)
    shared = windows.timeline.regime_at(windows.subject[stops.case], stops.position)
    return stops._replace(regime=np.where(follows_change, stops.regime[latest], shared))


def _stages(
    windows: Windows, stops: _Stops, legs: Sequence[Leg], first_position: Ints, is_earlier: Bools
) -> Table:
    before = np.concatenate([stops.time[-1:], stops.time[:-1]])
    before[stops.case.searchsorted(np.arange(len(first_position)))] = windows.time_before(first_position)
    own_legs = np.array(legs)[stops.leg]
    first_rate_set, _, relabel, _, first_action, _ = own_legs.T
    stages = crossings(first_rate_set + stops.regime, stops.time - before)
    stages["time"] = stops.time
    if any(leg.first_with_sink != NONE for leg in legs):
        is_recorded, is_entry = is_earlier.copy(), stops.is_point.copy()
        is_recorded[is_earlier] = windows.timeline.is_recorded[stops.position[is_earlier]]
        is_entry[stops.is_point] = windows.timeline.is_entry[stops.position[stops.is_point]]
        add_entries(stages, own_legs, stops.regime, is_recorded, is_entry)
    if any(leg.first_action != NONE for leg in legs):
        add_taken(stages, first_action, stops.action)
    if any(leg.relabel != NONE for leg in legs):
        stages["relabel"] = np.where(stops.is_mark, relabel, NONE)
    return stages


def _split_next_gap(builder: TapeBuilder, portion: Portion, time: Floats, position: Ints) -> None:
    windows = portion.windows
    splits = (position < windows.end) & (time > windows.time_before(position))
    later = builder.trunk.take(position[splits])
    later["duration"] = windows.timeline.times[position[splits]] - time[splits]
    portion.jobs["later"], portion.jobs["later_end"] = builder.add_stages(later, splits)
    portion.jobs["future"] += splits
