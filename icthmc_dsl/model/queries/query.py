"""A query, which becomes cases once there is a cohort."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import horizons, limits, quantiles
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.expression import Expression, Variable
from icthmc_dsl.model.formulas.loops import (
    FIRST,
    LAST,
    Binding,
    Frame,
    Loop,
    ObservationTimes,
    Range,
    Term,
)
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.queries.arms import Arms
from icthmc_dsl.model.queries.cases import Cases, Threshold
from icthmc_dsl.model.queries.decisions import Decision, schedule_of_condition
from icthmc_dsl.model.queries.magnitudes import check_cases
from icthmc_dsl.model.queries.paths import path_ends
from icthmc_dsl.model.queries.questions import PATH, Kind, Question, Scale
from icthmc_dsl.model.queries.replacements import Constants, Replaced, Replacements, key_of
from icthmc_dsl.model.queries.templates import Template
from icthmc_dsl.model.queries.times import (
    Time,
    check_after_rows,
    check_beginning,
    check_not_early,
    latest_used,
    subject_frame,
    window_end,
)
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.records import dataclass

Filter = Literal["min", "max", "range"]

LARGEST_DISCOUNT_PERCENTAGE = 15  # appraisals seldom use more for a year


class Forecast(ABC):
    """A question about a new reading, which depends on the covariates too."""

    @abstractmethod
    def questions(
        self, frame: Frame, query: str, times: Floats, until: Floats
    ) -> tuple[tuple[Question, ...], Ints]:
        """The distinct ones, and each case's."""

    @abstractmethod
    def with_outputs(self, members: Mapping[Output, Output]) -> "Forecast":
        """The same question, with each key replaced by its value."""


@dataclass(frozen=True, eq=False)
class Amount:
    """A number that may depend on the query's variables."""

    expression: Expression | float  # a float is infinite
    span: Span

    def of(self, frame: Frame) -> Floats:
        if isinstance(self.expression, float):
            return np.full(frame.size, self.expression)
        return frame.evaluate(self.expression).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Asked:
    """What stands in a query's brackets, before its condition."""

    kind: Kind
    span: Span
    question: Question | Template | Forecast
    times: tuple[Time | float, ...] = ()  # a float is infinite
    windows: tuple[tuple[int, Span], ...] = ()  # the time with which each begins; the next one ends it
    discount: Amount | None = None  # of a total
    allows_large_discount: bool = False
    has_open_beginning: bool = False  # a wait without `after`
    # The question under other constants, if `with` changes its function or its output.
    restated: Callable[[Constants], Question | Template | Forecast] | None = None
    probability: Amount | None = None  # of a quantile


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    span: Span
    states: Sequence[str]
    asked: Asked
    until: Time | float  # inf uses every row, -inf none
    origin: Term  # the state of `| from s`, else -1
    loop: Loop
    uses_rows: bool  # whether it mentions `first`, `last` or `observations`
    threshold: tuple[str, Amount] | None = None  # a comparison's operator and right side
    # LOCAL_ZERO and UTC_ZERO, if it needs them, each with a date that does.
    dates: Mapping[str, Span] = field(default_factory=dict)
    decisions: tuple[Decision, ...] = ()  # in the condition
    longest_horizon: float | None = None  # that the rates allow; None until the query has its chain
    filter: Filter | None = None  # makes one row of those of the loop
    replacements: Replacements | None = None
    label_variables: Mapping[str, Sequence[str]] = field(default_factory=dict)  # loops over a covariate's
    arms: Arms = field(default_factory=Arms)
    is_property: bool = False  # one of PRISM's
    is_averaged: bool = False  # inside a `mean`
    counts_from_last: bool = False  # as `last + 5` does, in a time, an action or the loop

    @property
    def parts(self) -> tuple["Query", ...]:
        return (self,)

    def with_horizon(self, longest: float) -> "Query":
        return replace(self, longest_horizon=longest)

    @property
    def time_variables(self) -> frozenset[str]:
        """The loop variables that are points in time, unlike the `d` of `last + d`."""
        times = (*self.asked.times, self.until, *(each.time for each in self.decisions))
        formulas = (time.expression for time in times if isinstance(time, Time))
        bare = {formula.name for formula in formulas if isinstance(formula, Variable)}
        return frozenset(b.name for b in self.loop.bindings if b.name in bare or _runs_over_times(b))

    @property
    def has_origin(self) -> bool:
        return not (isinstance(self.origin, int) and self.origin < 0)

    @property
    def runs_over_dates(self) -> bool:
        return any(binding.holds_dates for binding in self.loop.bindings)

    def with_outputs(self, members: Mapping[Output, Output]) -> "Query":
        if not isinstance(self.asked.question, Forecast):
            return self
        return replace(self, asked=replace(self.asked, question=self.asked.question.with_outputs(members)))

    def unrolled(self, cohort: Cohort) -> tuple[Ints, Frame]:
        """Each case's subject, and its variables."""
        return self.loop.unroll(subject_frame(cohort, self.dates, self.uses_rows))

    def cases(self, cohort: Cohort) -> Cases:
        """Raises ModelError for times out of order, a missing state, or cases past a limit."""
        subjects, frame = self.unrolled(cohort)
        until = _evaluated(self.until, frame)
        replaced = self.replacements.of(frame, until) if self.replacements else None
        if self.replacements and replaced:
            constants = {name: replaced.values[name] for name in self.replacements.constants}
            frame = replace(frame, values=constants | frame.values)  # a loop's variable hides a constant
        actions = schedule_of_condition(self.decisions, frame, until) if self.decisions else None
        times = self._times(frame, subjects, cohort, actions)
        questions, question = self._questions(frame, times, until, replaced)
        kind = self.asked.kind
        if kind is PATH:
            times[:, 1] = path_ends(times[:, 0], until, subjects, cohort, len(self.states), self.asked.span)
        if self.asked.has_open_beginning:
            check_beginning(times[:, 0], until, self.asked.span, subjects, cohort)
        if kind.follows_readings:
            check_after_rows(times[:, 0], until, self.asked.span, subjects, cohort)
        if kind.scale is None and frame.size * len(self.states) > limits.MOST_LOOP_VALUES:
            raise ModelError(horizons.too_many_to_compare(self.span, limits.MOST_LOOP_VALUES))
        cases = Cases(
            name=self.name,
            span=self.span,
            kind=kind,
            subject=subjects,
            labels={binding.name: self._labels(binding, frame) for binding in self.loop.bindings},
            questions=questions,
            question=question,
            times=times,
            discount=self._discounts(frame),
            until=latest_used(until, subjects, cohort) if replaced else until,
            origin=frame.evaluate(self.origin),
            threshold=self.threshold and threshold_of(*self.threshold, frame, kind),
            actions=actions,
            replaced=replaced,
            arms=self.arms,
            probability=self._probabilities(frame),
        )
        if self.longest_horizon:
            check_cases(cases, cohort, self.longest_horizon, self.asked.span)
        if self.replacements and self.until == np.inf:  # any other condition says when the new values begin
            self.replacements.check_reached(subjects, cases.horizon >= cases.until, cohort)
        return cases

    def _times(self, frame: Frame, subjects: Ints, cohort: Cohort, own: Schedule | None) -> Floats:
        times = np.empty((frame.size, len(self.asked.times)))
        for place, time in enumerate(self.asked.times):
            times[:, place] = _evaluated(time, frame)
            if isinstance(time, Time):
                check_not_early(times[:, place], time.span, subjects, cohort)
            for schedule, owners in ((cohort.actions, subjects), (own, np.arange(frame.size))):
                if schedule:
                    times[:, place] = schedule.caught_up(owners, times[:, place])
        for place, span in self.asked.windows:
            times[:, place + 1] = window_end(times[:, place], times[:, place + 1], span, subjects, cohort)
        return times

    def _discounts(self, frame: Frame) -> Floats:
        if self.asked.discount is None:
            return np.zeros(frame.size)
        rates = self.asked.discount.of(frame)
        if (rates < 0).any():
            raise ModelError(horizons.negative_discount(self.asked.discount.span, rates.min()))
        if not self.asked.allows_large_discount:
            for rate in rates[(rates > 1) & (rates <= LARGEST_DISCOUNT_PERCENTAGE)][:1]:
                raise ModelError(horizons.doubtful_discount(self.asked.discount.span, rate))
        return rates

    def _probabilities(self, frame: Frame) -> Floats | None:
        if self.asked.probability is None:
            return None
        values = self.asked.probability.of(frame)
        for value in values[~((values > 0) & (values < 1))][:1]:
            raise ModelError(quantiles.bad_probability(self.asked.probability.span, value))
        return values

    def _questions(
        self, frame: Frame, times: Floats, until: Floats, replaced: Replaced | None
    ) -> tuple[tuple[Question, ...], Ints]:
        if not (self.replacements and replaced and frame.size):
            return self._filled(self.asked.question, frame, times, until)
        elapsed = times[:, 0] - replaced.since
        for name, covariate in self.replacements.covariates.items():
            values = replaced.values[name] + (elapsed if covariate.grows else 0)
            frame = replace(
                frame, values=frame.values | {key_of(name): np.where(elapsed < 0, np.nan, values)}
            )
        if not self.asked.restated:
            return self._filled(self.asked.question, frame, times, until)
        variants = self.replacements.variants(replaced, np.flatnonzero(elapsed >= 0))
        choices = [(self.asked.restated(constants), rows) for constants, rows in variants]
        questions: list[Question] = []
        question = np.zeros(frame.size, dtype=np.int64)
        for asked, rows in [(self.asked.question, np.flatnonzero(elapsed < 0)), *choices]:
            if len(rows):
                distinct, own = self._filled(asked, frame.take(rows), times[rows], until[rows])
                question[rows] = len(questions) + own
                questions += distinct
        return tuple(questions), question

    def _filled(
        self, asked: Question | Template | Forecast, frame: Frame, times: Floats, until: Floats
    ) -> tuple[tuple[Question, ...], Ints]:
        if isinstance(asked, Forecast):
            return asked.questions(frame, self.name, times[:, 0], until)
        if isinstance(asked, Template):
            return asked.questions(frame, len(self.states))
        return (asked,), np.zeros(frame.size, dtype=np.int64)

    def _labels(self, binding: Binding, frame: Frame) -> NDArray:
        values = frame.values[binding.name]
        if labels := self.label_variables.get(binding.name):
            return np.array(labels, dtype=object)[values.astype(np.int64)]
        if not binding.holds_states:
            return values
        states, places = np.unique(values, return_inverse=True)
        return np.array([self.states[state] for state in states.tolist()], dtype=object)[places]


def threshold_of(operator: str, amount: Amount, frame: Frame, kind: Kind) -> Threshold:
    values = amount.of(frame)
    is_percentage = (values > 1 + 1e-9) & (values <= 100)  # a loop's last value may be rounded past 1
    if kind.scale is Scale.PROBABILITY and is_percentage.any():
        raise ModelError(horizons.percentage(amount.span, values[is_percentage][0]))
    return Threshold(operator, values)


def _runs_over_times(binding: Binding) -> bool:
    domain = binding.domain
    ends = (domain.low, domain.high) if isinstance(domain, Range) else ()
    return (
        binding.holds_dates
        or isinstance(domain, ObservationTimes)
        or any(isinstance(end, Variable) and end.name in (FIRST, LAST) for end in ends)
    )


def _evaluated(time: Time | float, frame: Frame) -> Floats:
    return time.of(frame) if isinstance(time, Time) else np.full(frame.size, time)
