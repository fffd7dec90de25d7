"""Where the cases with an endless horizon stop: once the rates settle, or else once little is left."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import segments as messages
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.chain.tails import SETTLED, Tails
from icthmc_dsl.model.formulas.intervals import Interval, Regularity
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.events import visits
from icthmc_dsl.model.queries.questions import Event, Quantile, Question, Reach, Total, Wait
from icthmc_dsl.model.segments.formulas import Formula
from icthmc_dsl.model.segments.rates import TimedChain
from icthmc_dsl.model.segments.reach import far_enough
from icthmc_dsl.model.segments.segments import Courses, Segments
from icthmc_dsl.model.segments.stretches import Stretches
from icthmc_dsl.model.segments.tails import check_later_times, tails_from
from icthmc_dsl.model.timeline.cohort import Cohort

_SETTLING_POWERS = -16, 64  # of 2: the clock readings that are tried
_PARTS = 32  # of the range of starts on one course: those within a part go equally far
_OVERSHOOT = 1 / 32  # of its length, by which a case may go further for the sake of a shared tail
_SPARE = 1e-3  # of the tolerance, for the tail: its ranges are wide, and its weight is only estimated
_SMALLEST_PROBABILITY = 1e-15  # that keeps its leading digits


class Ending:
    """`horizon` is the time up to which each case follows the formulas. `lasts` are its final stretches."""

    def __init__(
        self, timed: TimedChain, courses: Courses, cohort: Cohort, cases: Cases, lasts: Stretches, tol: float
    ) -> None:
        self._timed = timed
        self._courses = courses
        self._cases = cases
        self._tol = tol
        self.horizon = cases.horizon
        endless = np.flatnonzero(self.horizon == np.inf)
        self.beyond = replace(lasts[endless], begin=_last_event(cohort, cases, lasts)[endless])
        self._open = self.beyond[:0]  # those whose rates never settle
        self._is_spent = np.zeros(0, dtype=bool)
        self._tail_clock = np.zeros(0)

    def find(self) -> None:
        """Raises Fault, and ModelError for the long run of rates that never settle."""
        if not len(beyond := self.beyond):
            return
        courses, which = np.unique(beyond.course, return_inverse=True)
        settled = np.maximum(
            _settling(self._timed, self._courses, courses)[which], beyond.begin + beyond.shift
        )
        self.horizon[beyond.owner] = (
            settled + np.maximum(np.abs(settled), np.abs(beyond.shift)) + 1 - beyond.shift
        )
        self._open = beyond[np.isinf(settled)]
        if not len(self._open):
            return
        if self._cases.kind.reach in (Reach.INSTANT, Reach.LONG_RUN):
            late = np.full(1, 2.0 ** _SETTLING_POWERS[1])
            formulas = self._timed.formulas.values()
            moving = next(
                f for f in formulas if not _is_flat(f, self._courses, self._open.course[:1], late)[0]
            )
            raise ModelError(messages.never_settles(self._cases.span, moving.span.line))
        self._tail_clock, self._is_spent = self._far_enough()
        self.horizon[self._open.owner] = np.maximum(self._tail_clock - self._open.shift, self._open.begin)

    def _far_enough(self) -> tuple[Floats, Bools]:
        cases, own = self._cases, self._open
        begin = own.begin + own.shift
        ends = np.nextafter(begin, np.inf)
        is_spent = np.ones(len(own), dtype=bool)
        question, discount = cases.question[own.owner], cases.discount[own.owner]
        kind = 2 * question + (discount > 0)
        for chosen in (np.flatnonzero(kind == each) for each in np.unique(kind)):
            asked = cases.questions[question[chosen[0]]]
            group = distinct_rows([own.course[chosen], discount[chosen]], len(chosen))[1]
            firsts, alike = _representatives(group, begin[chosen])
            firsts = chosen[firsts]
            starts = Segments.between(self._courses, own.course[firsts], begin[firsts], begin[firsts])
            for is_alive in _undecided(self._timed.chain.rates, asked, discount[chosen[0]] > 0):
                if not is_alive.any():
                    is_spent[chosen] = False
                    continue
                found, reached = far_enough(
                    self._timed, starts, is_alive, discount[firsts], self._goal(asked, is_alive)
                )
                ends[chosen] = np.maximum(ends[chosen], found[alike])
                is_spent[chosen] &= reached[alike]
        return _on_grid(ends, ends - begin), is_spent

    def _goal(self, asked: Question, is_alive: Bools) -> float:
        error = _SMALLEST_PROBABILITY if isinstance(asked, Event) or asked.is_never_negative else self._tol
        if isinstance(asked, Total | Wait) and asked.is_never_negative:
            # If every undecided state pays, what is left is as small a part of the total as of the paths.
            least = min(asked.reward.states[is_alive].min(), 1)
            error = max(error, self._tol * least)
        return -math.log(_SPARE * error / max(asked.greatest_reward, 1))

    def tails(self) -> Tails | None:
        """Raises Fault."""
        if not len(own := self._open):
            return None
        starts = Segments.between(self._courses, own.course, self._tail_clock, self._tail_clock)
        check_later_times(self._timed, starts)
        is_total = any(isinstance(asked, Total | Wait) for asked in self._cases.questions)
        may_be_infinite = is_total and not self._cases.discount[own.owner].all()
        distinct, tail = tails_from(self._timed, starts, self._is_spent, may_be_infinite)
        which, times = np.full(len(self.horizon), SETTLED), np.full(len(self.horizon), -np.inf)
        which[own.owner], times[own.owner] = tail, self.horizon[own.owner]
        return Tails(distinct, which, times)


def _on_grid(ends: Floats, lengths: Floats) -> Floats:
    """Rounded up, so that cases share their tails: each takes a solver's time."""
    with np.errstate(all="ignore"):
        step = np.ldexp(1.0, np.frexp(lengths * _OVERSHOOT)[1] - 1)
        rounded = np.ceil(ends / step) * step
    return np.where(np.isfinite(rounded) & (lengths > 0), rounded, ends)


def _representatives(group: Ints, begin: Floats) -> tuple[Ints, Ints]:
    """The latest start in each part of a group's range, and which of those speaks for each."""
    earliest, latest = np.full(len(group), np.inf), np.full(len(group), -np.inf)
    np.minimum.at(earliest, group, begin)
    np.maximum.at(latest, group, begin)
    part = np.nan_to_num(np.floor(_PARTS * (begin - earliest[group]) / (latest - earliest)[group]))
    order = np.argsort(-begin, kind="stable")
    firsts, alike = distinct_rows([group[order], part[order]], len(group))
    return order[firsts], alike[order.argsort()]


def _last_event(cohort: Cohort, cases: Cases, lasts: Stretches) -> Floats:
    """The latest of each case's times, visible rows, planned changes and actions."""
    latest = cases.times.max(axis=1, initial=-np.inf, where=np.isfinite(cases.times))
    after = cohort.search_rows(cases.subject, cases.until)
    has_rows = after > cohort.offsets[cases.subject]
    latest[has_rows] = np.maximum(latest[has_rows], cohort.times[after[has_rows] - 1])
    if cohort.actions:
        acted = np.full(len(cohort.starts), -np.inf)
        np.maximum.at(acted, cohort.actions.owner, cohort.actions.times)
        latest = np.maximum(latest, acted[cases.subject])
    if cases.actions:
        np.maximum.at(latest, cases.actions.owner, cases.actions.times)
    return np.maximum(latest, np.where(lasts.begin > cases.until, lasts.begin, -np.inf))


def _settling(timed: TimedChain, courses: Courses, course: Ints) -> Floats:
    """A clock reading from which every formula is constant, or infinity."""

    def is_settled(chosen: Ints, power: Floats) -> Bools:
        return np.all(
            [_is_flat(f, courses, course[chosen], 2.0**power) for f in timed.formulas.values()], axis=0
        )

    early, late = (np.full(len(course), float(power)) for power in _SETTLING_POWERS)
    settles = is_settled(np.arange(len(course)), late)
    while len(unsure := np.flatnonzero(settles & (late - early > 1))):
        middle = (early[unsure] + late[unsure]) // 2
        holds = is_settled(unsure, middle)
        late[unsure[holds]] = middle[holds]
        early[unsure[~holds]] = middle[~holds]
    return np.where(settles, 2.0**late, np.inf)


def _is_flat(formula: Formula, courses: Courses, course: Ints, begin: Floats) -> Bools:
    series, regularity = formula.enclose(courses, course, Interval(begin, np.full(len(begin), np.inf)), 1)
    return ((regularity == Regularity.SMOOTH) & series[1].is_zero).all(axis=1)


def _undecided(rates: Rows, asked: Question, is_discounted: bool) -> Iterator[Bools]:
    """The states that must be left before the answer is known. An event has a set for each of its visits."""
    from icthmc_dsl.model.chain.graphs import closed_classes  # scipy is slow to import

    if isinstance(asked, Total) and is_discounted:
        yield np.diff(rates.start) > 0
        return
    targets = [asked.target if isinstance(asked, Wait | Quantile) else np.zeros(rates.size, dtype=bool)]
    if isinstance(asked, Event):
        targets = [visit.decisive for visit in visits(asked.formula)]
    for target in {each.tobytes(): each for each in targets}.values():
        moves = ~target[rates.source]
        _, is_closed = closed_classes(rates.size, rates.source[moves], rates.target[moves])
        yield ~is_closed
