"""A query that is a formula of others, its parts, or a mean or a total of them over the subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import comparisons as messages
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.formulas.expression import Expression, Variable, variables_of
from icthmc_dsl.model.formulas.loops import FIRST, LAST, SUBJECT, Frame
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.queries.arms import Arms
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.combination import Arithmetic, Node, Part, Sum, select
from icthmc_dsl.model.queries.query import Amount, Query, threshold_of
from icthmc_dsl.model.queries.questions import FORMULA, Kind, Scale
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Calculation:
    expression: Expression  # of the keys below, with `+ - * /` alone
    operands: Mapping[str, "Term"]
    known: Mapping[str, Expression]  # formulas of the loop's variables


@dataclass(frozen=True, eq=False)
class Aggregate:
    operand: "Term"
    is_mean: bool


Term = Part | Calculation | Aggregate


def is_of_cohort(term: Term) -> bool:
    """Whether it has one value for a whole group of subjects."""
    if not isinstance(term, Calculation):
        return isinstance(term, Aggregate)
    is_shared = not any(variables_of(each) & {FIRST, LAST} for each in term.known.values())
    return bool(term.operands) and is_shared and all(map(is_of_cohort, term.operands.values()))


class Unrolled(NamedTuple):
    rows: Cases  # of the results; what they ask is only the first part's
    parts: list[Cases]
    node: Node
    ranges: Floats  # rows x 2: the values that are possible

    def take(self, rows: Ints) -> "Unrolled":
        """With just the cases that these rows use. Rows may repeat."""
        node, leaves = select(self.node, rows)
        parts = [self.parts[leaf.place].take(leaf.case) for leaf in leaves]
        return Unrolled(self.rows.take(rows), parts, node, self.ranges[rows])


@dataclass(frozen=True, eq=False)
class Compound:
    """All its parts have the same loop."""

    name: str
    span: Span
    parts: tuple[Query, ...]
    term: Term
    threshold: tuple[str, Amount] | None
    has_aggregate: bool
    by: tuple[Covariate, ...]  # each with the span of its mention

    @property
    def time_variables(self) -> frozenset[str]:
        """A time from each subject's own start is no one date."""
        first = self.parts[0]
        if is_of_cohort(self.term):
            return frozenset(binding.name for binding in first.loop.bindings if binding.holds_dates)
        return frozenset().union(*(part.time_variables for part in self.parts))

    @property
    def runs_over_dates(self) -> bool:
        return self.parts[0].runs_over_dates

    @property
    def kind(self) -> Kind:
        term = self.term
        if isinstance(term, Aggregate) and term.is_mean:
            term = term.operand
        return self.parts[0].asked.kind if isinstance(term, Part) else FORMULA

    def with_outputs(self, members: Mapping[Output, Output]) -> "Compound":
        return replace(self, parts=tuple(part.with_outputs(members) for part in self.parts))

    def with_horizon(self, longest: float) -> "Compound":
        return replace(self, parts=tuple(part.with_horizon(longest) for part in self.parts))

    def unrolled(self, cohort: Cohort) -> Unrolled:
        """Raises ModelError."""
        parts = [part.cases(cohort) for part in self.parts]
        _, frame = self.parts[0].unrolled(cohort)
        groups = self.groups(frame, cohort)
        shown = groups.firsts if is_of_cohort(self.term) else np.arange(frame.size)
        rows = parts[0].take(shown)
        rows = replace(
            rows,
            name=self.name,
            kind=self.kind,
            labels={each.name: labels_of(each, first_values(each, cohort)[rows.subject]) for each in self.by}
            | rows.labels,
            threshold=self.threshold and threshold_of(*self.threshold, frame.take(shown), self.kind),
            is_of_cohort=is_of_cohort(self.term),
            arms=Arms.joined([part.arms for part in self.parts], [each.name for each in self.by]),
        )
        ranges = np.tile([-np.inf, np.inf], (len(shown), 1))
        if self.kind.scale is not Scale.SIZE:
            own = parts[0].payoff_ranges
            ranges = own[shown]
            np.minimum.at(ranges[:, 0], groups.of_case, own[:, 0])
            np.maximum.at(ranges[:, 1], groups.of_case, own[:, 1])
        return Unrolled(rows, parts, groups.node(self.term), ranges)

    def notes(self, cohort: Cohort) -> list[Diagnostic]:
        return [
            messages.by_first_value(each.span, each.name, cohort.subjects[cohort.subjects_of(row)])
            for each in self.by
            for row in cohort.changing_rows([each.name])[:1]
        ]

    def group_numbers(self, columns: Sequence[Floats], count: int) -> Ints:
        """For `count` lines, with a column for each covariate after `by`. Raises ModelError."""
        group = np.zeros(count, dtype=np.int64)
        for covariate, column in zip(self.by, columns, strict=True):
            values, codes = np.unique(column, return_inverse=True)
            if (
                not covariate.labels
                and len(values) > messages.MOST_GROUPS_OF_FRACTIONS
                and (values % 1).any()
            ):
                raise ModelError(messages.by_continuous(covariate.span, covariate.name, len(values)))
            group = np.unique(group * len(values) + codes, return_inverse=True)[1]
        return group

    def groups(self, frame: Frame, cohort: Cohort) -> "Groups":
        """In order of the covariates' values, and then of the loop."""
        subjects = frame.values[SUBJECT]
        if not self.has_aggregate:
            return Groups(frame, np.arange(frame.size), np.arange(frame.size))
        group = self.group_numbers([first_values(each, cohort) for each in self.by], len(cohort.subjects))
        if np.ptp(np.bincount(subjects, minlength=len(group))):  # as dates under `start first` may cause
            raise ModelError(messages.own_times(self.span, self.parts[0].loop.bindings[0].name))
        iteration = np.arange(frame.size) - subjects.searchsorted(subjects)
        keys = group[subjects] * frame.size + iteration
        _, firsts, of_case = np.unique(keys, return_index=True, return_inverse=True)
        return Groups(frame, firsts, of_case)


AnyQuery = Query | Compound


def cases_of_parts(queries: Sequence[AnyQuery], cohort: Cohort) -> list[Cases]:
    """All that the solver is asked. Raises ModelError."""
    return [
        cases
        for query in queries
        for cases in (query.unrolled(cohort).parts if isinstance(query, Compound) else [query.cases(cohort)])
    ]


Bearings = dict[tuple[str, str], Span | None]  # by query and name: the `with`, or None once it has borne


def refuse_late_replacements(queries: Sequence[AnyQuery], asked: Sequence[Cases]) -> None:
    """Raises ModelError for a `with` that begins only after every time that its query asks about."""
    refuse_idle(bearings(queries, asked, {}))


def bearings(queries: Sequence[AnyQuery], asked: Sequence[Cases], found: Bearings) -> Bearings:
    """Adds to what was `found` for other subjects."""
    for query_name in dict.fromkeys(query.parts[0].name for query in queries):  # subtotals' parts share one
        parts = (part for query in queries for part in query.parts if part.name == query_name)
        for part, cases in zip(parts, (cases for cases in asked if cases.name == query_name), strict=True):
            if not (part.replacements and cases.replaced and len(cases.subject)):
                continue
            is_later, is_at_once = (cases.horizon > cases.until).any(), (cases.horizon == cases.until).any()
            for name, span in part.replacements.spans.items():
                bears = is_later or (is_at_once and name in part.replacements.at_once)
                found[query_name, name] = None if bears else found.get((query_name, name), span)
    return found


def refuse_idle(found: Bearings) -> None:
    for (_, name), span in found.items():
        if span:
            raise ModelError(messages.after_all_times(span, name))


@dataclass(frozen=True, eq=False)
class Groups:
    """A group is the cases of one loop value whose subjects share the covariates after `by`."""

    frame: Frame
    firsts: Ints  # a case of each
    of_case: Ints
    sizes: Floats | None = None  # how many subjects each case adds up, if not one

    def node(self, term: Term) -> Node:
        """It has a value for each group if the term `is_of_cohort`, and otherwise for each case."""
        if isinstance(term, Part):
            return term
        if isinstance(term, Aggregate):
            counts = np.bincount(self.of_case, self.sizes)[self.of_case]
            weight = 1 / counts if term.is_mean else np.ones(len(counts))
            operand = term.operand
            if is_of_cohort(operand):  # every subject has its group's value
                spread = {"value": (self.node(operand), self.of_case)}
                inner: Node = Arithmetic(Variable("value"), spread, {}, self.frame.size)
            else:
                inner = self.node(operand)
            return Sum(inner, self.of_case, weight, len(self.firsts))
        cases = self.firsts if is_of_cohort(term) else np.arange(self.frame.size)
        frame = self.frame.take(cases)
        operands = {
            name: (self.node(each), self.of_case[cases] if is_of_cohort(each) else cases)
            for name, each in term.operands.items()
        }
        known = {name: frame.evaluate(each).astype(np.float64) for name, each in term.known.items()}
        return Arithmetic(term.expression, operands, known, frame.size)


def first_values(covariate: Covariate, cohort: Cohort) -> Floats:
    return cohort.covariates[covariate.name][len(cohort.times) :]


def labels_of(covariate: Covariate, values: Floats) -> NDArray:
    return values if covariate.is_number else np.array(covariate.spellings, object)[values.astype(np.int64)]
