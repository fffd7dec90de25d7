"""`with NAME = VALUE`: other values of covariates and constants, from a case's last reading on."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import comparisons
from icthmc_dsl.diagnostics.catalogue.covariates import not_a_label
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.chain.covariates import Covariate, Timing
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.formulas.expression import Expression, evaluate
from icthmc_dsl.model.formulas.loops import SUBJECT, Frame
from icthmc_dsl.model.queries.times import latest_used
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass

Constants = Mapping[str, Fraction]


def key_of(covariate: str) -> str:
    """In a forecast's frame, the variable that has the new value, or NaN before that holds."""
    return f'"with {covariate}"'


@dataclass(frozen=True, eq=False)
class Replaced:
    """Every array has an entry for each case."""

    values: Mapping[str, Floats]  # as they are at `since`
    since: Floats  # the time of the last reading that is used, or the start
    known_until: Floats  # the condition's: rows up to then still give the other covariates
    actions: tuple[Rows, ...] = ()  # as the new values make them; their places follow the chain's own
    action_of: Ints | None = None  # cases x the chain's actions: the place of the one that stands for each

    def take(self, rows: Ints) -> "Replaced":
        return Replaced(
            {name: values[rows] for name, values in self.values.items()},
            self.since[rows],
            self.known_until[rows],
            self.actions,
            None if self.action_of is None else self.action_of[rows],
        )


@dataclass(frozen=True, eq=False)
class Replacements:
    """Those of one part of a query."""

    stated: Mapping[str, Expression]  # formulas of the loop's variables
    spans: Mapping[str, Span]
    covariates: Mapping[str, Covariate]  # those among them
    derived: Mapping[str, Expression]  # the constants that follow from the stated ones, in a workable order
    actions: Callable[[Constants], dict[int, Rows]] | None = None  # those that change, by their places
    action_count: int = 0
    at_once: frozenset[str] = field(default_factory=frozenset)  # names that bear on the reading's own time
    relative: tuple[str, ...] = ()  # covariates whose formulas use the subject's own value

    @property
    def constants(self) -> list[str]:
        return [name for name in (*self.stated, *self.derived) if name not in self.covariates]

    def of(self, frame: Frame, until: Floats) -> Replaced:
        """`frame` has a line for each case. Raises ModelError."""
        cohort, subjects = frame.cohort, frame.values[SUBJECT]
        assert cohort is not None
        since = np.maximum(latest_used(until, subjects, cohort), cohort.starts[subjects])
        own = {name: self._own_values(name, cohort, subjects, since, until) for name in self.relative}
        known = replace(frame, values=frame.values | own)
        values = {name: known.evaluate(value).astype(np.float64) for name, value in self.stated.items()}
        for name, value in self.derived.items():
            values[name] = evaluate(value, values, frame.size)
        self._check_labels(values)
        replaced = Replaced(values, since, until)
        return self._with_actions(replaced, frame) if self.actions else replaced

    def check_reached(self, subjects: Ints, is_reached: Bools, cohort: Cohort) -> None:
        """Arms must not be alike for some subjects only because their follow-up is longer."""
        for subject in np.setdiff1d(subjects, subjects[is_reached])[:1]:
            name, span = next(iter(self.spans.items()))
            raise ModelError(comparisons.after_subjects_times(span, name, cohort.subjects[subject]))

    def _own_values(self, name: str, cohort: Cohort, subjects: Ints, since: Floats, until: Floats) -> Floats:
        """At `since`. One new value replaces all later ones, so those that count must not differ."""
        rows = cohort.rows_in_force(subjects, np.minimum(since, until))
        timing = self.covariates[name].timing
        if timing is not Timing.GROWS:
            changing = cohort.changing_rows([name])
            ends = until if timing is Timing.MEASURED else np.full(len(until), np.inf)
            before, after = (changing.searchsorted(cohort.search_rows(subjects, t)) for t in (since, ends))
            for subject in subjects[after > before][:1]:
                raise ModelError(
                    comparisons.own_value_changes(self.spans[name], name, cohort.subjects[subject])
                )
        return cohort.values_at(name, rows, since)

    def _check_labels(self, values: Mapping[str, Floats]) -> None:
        for name, covariate in self.covariates.items():
            if covariate.labels and covariate.is_number:
                for value in np.setdiff1d(values[name], np.array(covariate.labels))[:1]:
                    place = Place(self.spans[name])
                    raise ModelError(not_a_label(place, name, number(value), covariate.spellings))

    def variants(self, replaced: Replaced, rows: Ints) -> Iterator[tuple[Constants, Ints]]:
        """Each distinct choice of the constants among these cases, with the cases that make it."""
        columns = {name: replaced.values[name][rows] for name in self.constants}
        firsts, choice = distinct_rows(list(columns.values()), len(rows))
        for place, first in enumerate(firsts):
            constants = {name: Fraction(repr(float(column[first]))) for name, column in columns.items()}
            yield constants, rows[choice == place]

    def _with_actions(self, replaced: Replaced, frame: Frame) -> Replaced:
        assert self.actions
        actions: list[Rows] = []
        action_of = np.tile(np.arange(self.action_count), (frame.size, 1))
        for constants, rows in self.variants(replaced, np.arange(frame.size)):
            for place, action in self.actions(constants).items():
                action_of[rows, place] = self.action_count + len(actions)
                actions.append(action)
        self._check_not_shared(action_of, replaced, frame)
        return replace(replaced, actions=tuple(actions), action_of=action_of)

    def _check_not_shared(self, action_of: Ints, replaced: Replaced, frame: Frame) -> None:
        """All of a subject's cases share what happens at the time of a reading that they use."""
        cohort, subjects = frame.cohort, frame.values[SUBJECT]
        if cohort is None or not cohort.actions:
            return
        taken = cohort.actions.take(subjects)
        is_shared = taken.times == latest_used(replaced.known_until, subjects, cohort)[taken.owner]
        if (action_of[taken.owner, taken.action] != taken.action)[is_shared].any():
            name = self.constants[0]
            obstacle = comparisons.Obstacle.ACTION_AT_READING
            raise ModelError(comparisons.cannot_replace(self.spans[name], name, obstacle))
