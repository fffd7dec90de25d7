"""Putting the segments on each subject's timeline, and on each case's way ahead."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import covariates as messages
from icthmc_dsl.model.arrays import Floats, Ints, distinct_rows, ranges, time_keys
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.segments.endless import Ending
from icthmc_dsl.model.segments.faults import worded
from icthmc_dsl.model.segments.rates import Pieces, TimedChain
from icthmc_dsl.model.segments.segments import Fault, Segments, tidy_sum
from icthmc_dsl.model.segments.stretches import (
    Stretches,
    shared_turns,
    stretches_of,
    turns_ahead,
    with_offsets,
)
from icthmc_dsl.model.timeline.clock import growing_covariates
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.timeline import NO_ACTION, Changes, Timeline
from icthmc_dsl.records import dataclass

ACCURACY = 1e-5  # of the tolerance, for each segment: the errors of many add up
_COARSEST = 1e-6  # tolerance for segments: a small probability keeps its leading digits at any tolerance


class Followed(NamedTuple):
    rates: Regimes
    segments: Segments  # one that each regime stands for
    timeline: Timeline  # it ends where the cases cease to need it
    cases: list[Cases]


def follow(chain: Chain, cohort: Cohort, cases: Sequence[Cases], tol: float) -> Followed:
    """Without cases, all the rows are needed. Raises ModelError."""
    with np.errstate(all="ignore"):  # intervals may reach infinity
        return _Follower(chain, cohort, cases, tol).followed()


class _Follower:
    def __init__(self, chain: Chain, cohort: Cohort, cases: Sequence[Cases], tol: float) -> None:
        self._cohort = cohort
        self._cases = cases
        self._accuracy = ACCURACY * min(tol, _COARSEST)
        self._timed = timed = TimedChain(chain, growing_covariates(chain, cohort))
        steady = with_offsets(cohort, timed.growing)
        turns = [
            shared_turns(chain, steady),
            *(turns_ahead(chain, steady, each, timed.growing) for each in cases),
        ]
        self._courses, (self._shared, *self._ahead) = stretches_of(turns, timed.growing)
        self._endings = [
            Ending(timed, self._courses, cohort, each, way.lasts, tol)
            for each, way in zip(cases, self._ahead, strict=True)
        ]
        self._needed = [ending.beyond for ending in self._endings]  # so far, to tell who meets a fault

    def followed(self) -> Followed:
        try:
            return self._attempt()
        except Fault as fault:
            needed = Stretches.join(self._needed)
            found = worded(fault, self._timed, self._cohort, self._courses, needed, self._pieces)
            raise ModelError(found) from None

    def _pieces(self, spans: Segments) -> Pieces:
        return Pieces.of(self._timed, spans, self._accuracy)

    def _attempt(self) -> Followed:
        cohort, cases, courses = self._cohort, self._cases, self._courses
        for ending in self._endings:
            ending.find()
        horizons = [ending.horizon for ending in self._endings]
        ends = _shared_ends(cohort, cases, horizons)
        ways = [self._shared.before(ends), *map(Stretches.before, self._ahead, horizons)]
        instants = self._instants(ends, is_one_needed=not any(map(len, ways)))
        self._needed = [*ways, instants, *self._needed]
        clock = tidy_sum(instants.begin, instants.shift)
        spans = [
            Stretches.join(ways).spans(courses),
            Segments.between(courses, instants.course, clock, clock),
        ]
        pieces = self._pieces(Segments.join(spans))
        anchors = _anchors(cohort, cases)
        changes = [_changes(pieces.segments, way, anchors, self._timed.span) for way in ways]
        at_instants = _instant_segments(pieces.segments, instants.course, clock), instants.shift
        rates, examples, regimes = _shifted(pieces, [*((c.segment, c.shift) for c in changes), at_instants])
        posed = [
            replace(each, hidden=_hidden(len(each.subject), found, regime), tails=ending.tails())
            for each, found, regime, ending in zip(
                cases, changes[1:], regimes[1:-1], self._endings, strict=True
            )
        ]
        return Followed(rates, examples, _timeline(cohort, ends, changes[0], regimes[0], regimes[-1]), posed)

    def _instants(self, ends: Floats, is_one_needed: bool) -> Stretches:
        """The exact entries, with the covariates just before each. A problem needs at least one regime."""
        cohort, shared = self._cohort, self._shared
        rows = np.flatnonzero(cohort.is_entry)
        rows = rows[cohort.times[rows] <= ends[cohort.subjects_of(rows)]]
        subjects, times = cohort.subjects_of(rows), cohort.times[rows]
        if is_one_needed and not len(rows):
            subjects, times = np.zeros(1, dtype=np.int64), cohort.starts[:1]
        place = time_keys(shared.owner, shared.begin).searchsorted(time_keys(subjects, times)) - 1
        return replace(shared[np.maximum(place, shared.owner.searchsorted(subjects))], begin=times, end=times)


def _shared_ends(cohort: Cohort, cases: Sequence[Cases], horizons: Sequence[Floats]) -> Floats:
    ends = cohort.starts.astype(np.float64)
    if not cases:
        np.maximum.at(ends, cohort.subjects_of(np.arange(len(cohort.times))), cohort.times)
    for each, horizon in zip(cases, horizons, strict=True):
        after = cohort.end_of_readings(each.subject, each.until)
        read = np.where(after > cohort.offsets[each.subject], np.append(cohort.times, 0)[after - 1], -np.inf)
        np.maximum.at(ends, each.subject, np.maximum(read, np.minimum(each.until, horizon)))
    return ends


def _instant_segments(segments: Segments, course: Ints, clock: Floats) -> Ints:
    places = np.flatnonzero(segments.low == segments.high)
    return places[time_keys(segments.course, segments.low)[places].searchsorted(time_keys(course, clock))]


def _anchors(cohort: Cohort, cases: Sequence[Cases]) -> np.ndarray:
    """The times that the user wrote, as sorted keys."""
    subjects = np.arange(len(cohort.starts))
    keys = [
        time_keys(subjects, cohort.starts),
        time_keys(subjects.repeat(np.diff(cohort.offsets)), cohort.times),
    ]
    if cohort.actions:
        keys.append(time_keys(cohort.actions.owner, cohort.actions.times))
    for each in cases:
        keys += [time_keys(each.subject, times) for times in (each.until, *each.times.T)]
        if each.actions:
            keys.append(time_keys(each.subject[each.actions.owner], each.actions.times))
    return np.sort(np.concatenate(keys), kind="stable")


@dataclass(frozen=True, eq=False)
class _Changes:
    """When each owner enters a segment."""

    owner: Ints
    times: Floats
    segment: Ints
    shift: Floats


def _changes(all_segments: Segments, way: Stretches, anchors: np.ndarray, span: Span) -> _Changes:
    """A breakpoint within rounding of a time that the user wrote is at that time."""
    is_instant = way.begin + way.shift == way.end + way.shift  # too short for the clock to tell
    way = way[~is_instant]
    lasting = np.flatnonzero(all_segments.low < all_segments.high)
    segments = all_segments[lasting]
    keys = time_keys(segments.course, segments.low)
    firsts = keys.searchsorted(time_keys(way.course, way.begin + way.shift), "right") - 1
    counts = keys.searchsorted(time_keys(way.course, way.end + way.shift), "left") - firsts
    if counts.sum() > messages.MOST_CHANGES:
        raise ModelError(messages.too_many_changes(span, int(counts.sum())))
    places = ranges(firsts, counts)
    own, entered = way[np.arange(len(way)).repeat(counts)], segments[places]
    times = entered.low - own.shift
    reach = entered.inner_low - entered.low + entered.courses.rounding(entered.course, entered.low)
    near = anchors[anchors.searchsorted(time_keys(own.subject, times - reach)).clip(0, len(anchors) - 1)]
    times = np.where((near.real == own.subject) & (np.abs(near.imag - times) <= reach), near.imag, times)
    times = times.clip(own.begin, own.end)
    lasts = counts.cumsum() - 1
    times[lasts - counts + 1] = way.begin
    times = np.maximum.accumulate(time_keys(own.owner, times)).imag
    ends = np.roll(times, -1)
    ends[lasts] = way.end
    kept = times < ends
    return _Changes(own.owner[kept], times[kept], lasting[places[kept]], own.shift[kept])


def _shifted(pieces: Pieces, uses: Sequence[tuple[Ints, Floats]]) -> tuple[Regimes, Segments, list[Ints]]:
    """A regime for each use of a segment, where a curve has its centre in the subject's own time."""
    segment, shift = map(np.concatenate, zip(*uses, strict=True))
    cuts = np.cumsum([len(each) for each, _ in uses])[:-1]
    if not len(segment):
        return pieces.rates, pieces.examples, np.split(segment, cuts)
    regime = pieces.regime[segment]
    curves = pieces.rates.curves
    shift = shift * (curves.radius[regime] > 0 if curves else 0.0)
    firsts, used = distinct_rows([regime, shift], len(regime))
    rates = pieces.rates.take(regime[firsts])
    if rates.curves:
        rates = replace(rates, curves=replace(rates.curves, centre=rates.curves.centre - shift[firsts]))
    return rates, pieces.examples[regime[firsts]], np.split(used, cuts)


def _is_news(owner: Ints, regime: Ints) -> np.ndarray:
    return (np.diff(owner, prepend=-1) != 0) | (np.diff(regime, prepend=-1) != 0)


def _timeline(cohort: Cohort, ends: Floats, changes: _Changes, regime: Ints, entry_regime: Ints) -> Timeline:
    subjects = np.arange(len(ends))
    timeline = Timeline.of(cohort, np.zeros(len(cohort.times) + len(ends), dtype=np.int64))
    timeline = timeline.take(subjects, timeline.position(subjects, ends) - timeline.offsets[:-1])
    is_first = np.diff(changes.owner, prepend=-1) != 0
    first_regime = np.zeros(len(ends), dtype=np.int64)
    first_regime[changes.owner[is_first]] = regime[is_first]
    later = _is_news(changes.owner, regime) & ~is_first
    unknown = np.full(len(timeline.times), -1)
    timeline = replace(timeline, first_regime=first_regime, regime=unknown).with_points(
        changes.owner[later], changes.times[later], regime[later], np.full(later.sum(), NO_ACTION)
    )
    latest = np.maximum.accumulate(np.where(timeline.regime >= 0, np.arange(len(timeline.times)), -1))
    timeline = replace(timeline, regime=timeline.regime_at(timeline.subject, latest + 1))
    if not len(at := np.flatnonzero(timeline.is_entry)):
        return timeline
    # An entry takes the rates at its instant, from a point just before it.
    return timeline.with_points(
        timeline.subject[at], timeline.times[at], entry_regime, np.full(len(at), NO_ACTION), at
    )


def _hidden(count: int, changes: _Changes, regime: Ints) -> Changes | None:
    kept = _is_news(changes.owner, regime)
    if not kept.any():
        return None
    return Changes.of(np.bincount(changes.owner[kept], minlength=count), changes.times[kept], regime[kept])
