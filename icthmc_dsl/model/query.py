"""A query, which becomes cases once there is a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits, numbers
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.cases import Cases, Expectation, Question
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.expression import Expression, Operation, Variable, estimate
from icthmc_dsl.model.loops import (
    FIRST,
    LAST,
    SUBJECT,
    Binding,
    Frame,
    Listing,
    Loop,
    ObservationTimes,
    Range,
    Term,
)


@dataclass(frozen=True, eq=False)
class Time:
    expression: Expression
    span: Span
    is_stepped: bool = False  # a bare variable of a range, which is as rounded as a sum is

    def of(self, frame: Frame) -> Floats:
        if not isinstance(self.expression, Operation):
            times = frame.evaluate(self.expression)
            return _snap_to_rows(times, np.abs(times) * 2.0**-50, frame) if self.is_stepped else times
        times, error = estimate(self.expression, frame.values)
        if not (error <= 1e-9 * np.abs(times).max(initial=1)).all():
            times = frame.evaluate(self.expression)
            error = np.abs(times) * 2.0**-52
        return _snap_to_rows(times, error, frame)


def _snap_to_rows(times: Floats, error: Floats, frame: Frame) -> Floats:
    """In floats 0.7 + 0.1 falls short of 0.8, and `data until` would miss the row there."""
    cohort, subjects = frame.cohort, frame.values[SUBJECT]
    assert cohort is not None
    starts = cohort.starts[subjects]
    times = np.where(np.abs(times - starts) <= error, starts, times)
    if not len(cohort.times):
        return times
    rows = np.minimum(_first_rows_from(times - error, subjects, cohort), len(cohort.times) - 1)
    is_own = (cohort.offsets[subjects] <= rows) & (rows < cohort.offsets[subjects + 1])
    return np.where(is_own & (np.abs(cohort.times[rows] - times) <= error), cohort.times[rows], times)


def _first_rows_from(times: Floats, subjects: Ints, cohort: Cohort) -> Ints:
    if len(cohort.subjects) == 1:  # a monitor cannot afford a pass over its rows
        return cohort.times.searchsorted(times)
    # Complex numbers sort by subject and then by time, so one search serves every subject.
    owners = np.arange(len(cohort.subjects)).repeat(np.diff(cohort.offsets))
    return (owners + 1j * cohort.times).searchsorted(subjects + 1j * times)


@dataclass(frozen=True, eq=False)
class VaryingSet:
    """The `S` of `P(S at t)`, where it depends on some of the query's variables."""

    states: Listing
    variables: tuple[str, ...]

    def questions(self, frame: Frame, size: int) -> tuple[tuple[Question, ...], Ints]:
        keys = np.zeros(frame.size, dtype=np.int64)
        for name in self.variables:
            codes = np.unique(frame.values[name], return_inverse=True)[1]
            _, examples, keys = np.unique(keys * frame.size + codes, return_index=True, return_inverse=True)
        if len(examples) * size > limits.MOST_PAYOFF_ENTRIES:
            raise ModelError(limits.too_many_questions(self.states.span, len(examples), size))
        payoffs = np.zeros((len(examples), size))
        payoffs[tuple(self.states.expand(frame.take(examples)))] = 1
        return tuple(Expectation(payoff, is_probability=True) for payoff in payoffs), keys


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    span: Span
    states: Sequence[str]
    question: Question | VaryingSet
    times: tuple[Time, ...]
    until: Time | float  # inf uses every row, -inf none
    origin: Term  # the state of `| from s`, else -1
    loop: Loop
    uses_rows: bool  # whether it mentions `first`, `last` or `observations`

    @property
    def time_variables(self) -> frozenset[str]:
        """The loop variables that are points in time, unlike the `d` of `last + d`."""
        moments = (time.expression for time in (*self.times, self.until) if isinstance(time, Time))
        bare = {moment.name for moment in moments if isinstance(moment, Variable)}
        return frozenset(b.name for b in self.loop.bindings if b.name in bare or _runs_over_times(b))

    def cases(self, cohort: Cohort) -> Cases:
        """Raises ModelError for a time before the start, a missing state, or too many cases."""
        subjects, frame = self.loop.unroll(self._subjects(cohort))
        questions, question = self._questions(frame)
        times = np.empty((frame.size, len(self.times)))
        for place, time in enumerate(self.times):
            times[:, place] = _checked(time.of(frame), time.span, subjects, cohort)
        until = self.until.of(frame) if isinstance(self.until, Time) else np.full(frame.size, self.until)
        labels = {binding.name: self._labels(binding, frame) for binding in self.loop.bindings}
        return Cases(
            self.name, subjects, labels, questions, question, times, until, frame.evaluate(self.origin)
        )

    def _subjects(self, cohort: Cohort) -> Frame:
        count = len(cohort.subjects)
        values: dict[str, NDArray] = {SUBJECT: np.arange(count)}
        if self.uses_rows:
            begin, end = cohort.offsets[:-1], cohort.offsets[1:]
            has_rows = begin < end
            for name, rows in ((FIRST, begin), (LAST, end - 1)):
                values[name] = cohort.starts.astype(np.float64)
                values[name][has_rows] = cohort.times[rows[has_rows]]
        return Frame(count, values, cohort)

    def _questions(self, frame: Frame) -> tuple[tuple[Question, ...], Ints]:
        if isinstance(self.question, VaryingSet):
            return self.question.questions(frame, len(self.states))
        return (self.question,), np.zeros(frame.size, dtype=np.int64)

    def _labels(self, binding: Binding, frame: Frame) -> NDArray:
        values = frame.values[binding.name]
        if not binding.holds_states:
            return values
        states, places = np.unique(values, return_inverse=True)
        return np.array([self.states[state] for state in states.tolist()], dtype=object)[places]


def _runs_over_times(binding: Binding) -> bool:
    domain = binding.domain
    ends = (domain.low, domain.high) if isinstance(domain, Range) else ()
    return isinstance(domain, ObservationTimes) or any(
        isinstance(end, Variable) and end.name in (FIRST, LAST) for end in ends
    )


def _checked(times: Floats, span: Span, subjects: Ints, cohort: Cohort) -> Floats:
    is_early = times < cohort.starts[subjects]
    if is_early.any():
        time, subject = times[is_early][0], subjects[is_early][0]
        raise ModelError(
            numbers.time_before_start(span, time, cohort.starts[subject], cohort.subjects[subject])
        )
    return times
