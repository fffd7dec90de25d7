"""A query with its loops unrolled over a cohort: one case for each row of the results."""

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.tails import Tails
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.queries.arms import Arms
from icthmc_dsl.model.queries.questions import Expectation, Kind, Likeliest, Question, Reach
from icthmc_dsl.model.queries.replacements import Replaced
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.model.timeline.timeline import Changes
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Threshold:
    operator: str  # one of < <= >= >
    values: Floats  # for each case

    def take(self, rows: Ints) -> "Threshold":
        return Threshold(self.operator, self.values[rows])


@dataclass(frozen=True, eq=False)
class Cases:
    """Every array has one entry for each case, ordered by subject and then by loop value."""

    name: str
    span: Span
    kind: Kind
    subject: Ints
    labels: dict[str, NDArray]  # each loop variable's values: numbers, or the names of states
    questions: tuple[Question, ...]  # the distinct ones
    question: Ints
    times: Floats  # cases x the question's time arguments; none is before the subject's start
    discount: Floats  # the rate at which a total is discounted, else 0
    until: Floats  # rows up to this time are used: inf for all, -inf for none
    origin: Ints  # the state of `| from s`, else -1
    threshold: Threshold | None = None
    actions: Schedule | None = None  # the condition's, by case; none precedes a reading that is used
    hidden: Changes | None = None  # in the rows after `until`; posing the problem finds them
    tails: Tails | None = None  # and these, for endless cases whose rates never settle
    replaced: Replaced | None = None  # by `with`; `until` is then the time of the last reading that is used
    is_of_cohort: bool = False  # each row sums up several subjects, of which `subject` is the first
    arms: Arms = field(default_factory=Arms)
    probability: Floats | None = None  # of a quantile

    @property
    def contestants(self) -> list[str]:
        """The states among which `likeliest` chooses; none for a query with bounds."""
        return [state for each in self.questions if isinstance(each, Likeliest) for state in each.states]

    def take(self, rows: Ints) -> "Cases":
        """Some cases, which may repeat."""
        used, question = np.unique(self.question[rows], return_inverse=True)
        return replace(
            self,
            subject=self.subject[rows],
            labels={name: values[rows] for name, values in self.labels.items()},
            questions=tuple(self.questions[k] for k in used.tolist()),
            question=question,
            times=self.times[rows],
            discount=self.discount[rows],
            until=self.until[rows],
            origin=self.origin[rows],
            probability=None if self.probability is None else self.probability[rows],
            threshold=self.threshold and self.threshold.take(rows),
            actions=self.actions and self.actions.take(rows),
            hidden=self.hidden and self.hidden.take(rows),
            tails=self.tails and self.tails.take(rows),
            replaced=self.replaced and self.replaced.take(rows),
        )

    def with_outputs(self, members: Mapping[Output, Output]) -> "Cases":
        """With each key replaced by its value, a precise output, where it is forecast."""
        logs = cache(lambda sheet: sheet.log_likelihood(members))

        def changed(question: Question) -> Question:
            if not (isinstance(question, Expectation) and question.reading):
                return question
            sheet, row = question.reading
            return Expectation.of_reading(logs(sheet)[row], logs(sheet)[row], None)

        return replace(self, questions=tuple(map(changed, self.questions)))

    @property
    def horizon(self) -> Floats:
        """The time up to which the rates bear on each case, apart from its readings."""
        if self.kind.reach is Reach.ONWARDS:
            return np.full(len(self.subject), np.inf)
        return self.times.max(axis=1, initial=-np.inf)

    @property
    def payoff_ranges(self) -> Floats:
        """Cases x 2."""
        return np.array([each.payoff_range for each in self.questions]).reshape(-1, 2)[self.question]
