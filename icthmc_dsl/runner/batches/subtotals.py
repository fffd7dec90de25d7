"""Means and totals over a table that comes in batches: each batch gives its subtotals, which are added up."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.fitting.fitted import Fitted
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.bounds import combined
from icthmc_dsl.model.queries.combination import Part
from icthmc_dsl.model.queries.compound import (
    Aggregate,
    Calculation,
    Compound,
    Groups,
    Term,
    Unrolled,
    first_values,
    is_of_cohort,
    labels_of,
)
from icthmc_dsl.model.queries.questions import Scale
from icthmc_dsl.model.queries.tipping import Tipping
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass
from icthmc_dsl.report import Results
from icthmc_dsl.runner.compound import own_process_notes, tightened
from icthmc_dsl.runner.confidence import BY_MEMBER, Spread, as_answers
from icthmc_dsl.runner.estimates import with_estimate
from icthmc_dsl.runner.findings import Findings
from icthmc_dsl.runner.verdicts import with_verdicts

Pass = Callable[[Sequence[Compound], float], Iterable[Results]]  # over the batches, to a tolerance


def adds_up(query: Compound) -> bool:
    """Whether no subject's value needs a mean or a total, so that one pass gives all the subtotals."""
    if isinstance(query, Tipping):  # each step of its search needs all the subjects
        return False
    if query.kind.scale is Scale.RANGE and query.parts[0].asked.restated:  # its range depends on the subjects
        return False
    operands: list[Term] = []
    _over_subtotals(query.term, operands)
    return is_of_cohort(query.term) and not any(map(_has_aggregate, operands))


@dataclass
class Subtotals:
    """Of one query. A line is a batch's subtotal for one group and one value of the loop."""

    query: Compound
    asked: list[Compound]  # a total for each mean or total in the formula
    term: Term  # the formula, with those as its parts
    found: list[list[Answers]] = field(default_factory=list)  # by batch
    lines: list[Floats] = field(default_factory=list)  # the subjects, the iteration, then the `by` values

    @classmethod
    def of(cls, query: Compound) -> "Subtotals":
        operands: list[Term] = []
        term = _over_subtotals(query.term, operands)
        return cls(query, [_total(query, each, place) for place, each in enumerate(operands)], term)

    def take_from(self, batch: Results) -> None:
        cohort = batch._observations.cohort
        subjects, frame = self.query.parts[0].unrolled(cohort)
        groups = self.query.groups(frame, cohort)
        firsts = subjects[groups.firsts]
        values = (first_values(each, cohort)[firsts] for each in self.query.by)
        iterations = groups.firsts - subjects.searchsorted(firsts)
        self.lines.append(np.array([np.bincount(groups.of_case), iterations, *values], dtype=np.float64))
        self.found.append(batch._set_aside([each.name for each in self.asked]))

    def rows(self, cohort: Cohort, again: Pass, tol: float, fitted: Fitted | None) -> Findings:
        """`cohort` is any one batch's. The batches have reported their impossible subjects."""
        unrolled = self._unrolled(cohort)
        parts = list(map(_joined, zip(*self.found, strict=True)))

        def closer(used: Mapping[int, Ints], tol: float) -> list[Answers]:
            names = [self.asked[place].name for place in used]
            batches = [each._set_aside(names) for each in again([self.asked[place] for place in used], tol)]
            return list(map(Answers.take, map(_joined, zip(*batches, strict=True)), used.values()))

        found = tightened(unrolled, parts, closer, tol)[1]
        found = replace(found, impossible_row=np.full(len(found.status), -1))
        if fitted:
            spread = Spread(fitted)
            for own in zip(*(each.columns[BY_MEMBER].transpose(1, 2, 0) for each in parts), strict=True):
                spread.add(combined(unrolled.node, list(map(as_answers, own)), unrolled.ranges), tol)
            found = spread.added_to(found, self.query, unrolled.rows)
        elif all("estimate" in each.columns for each in parts):
            estimates = [as_answers(np.tile(each.columns["estimate"], (2, 1))) for each in parts]
            found = with_estimate(found, combined(unrolled.node, estimates, unrolled.ranges))
        notes = own_process_notes(self.query, unrolled, parts)
        return Findings([unrolled.rows], [with_verdicts(found, unrolled.rows.threshold)], [], notes, [])

    def _unrolled(self, cohort: Cohort) -> Unrolled:
        """The loop is the same for all, so the batch's first group stands for each."""
        query = self.query
        sizes, counted, *values = np.hstack(self.lines)
        iteration = counted.astype(np.int64)
        keys = query.group_numbers(values, len(sizes)) * len(sizes) + iteration
        _, firsts, of_line = np.unique(keys, return_index=True, return_inverse=True)
        groups = Groups(query.parts[0].unrolled(cohort)[1].take(iteration), firsts, of_line, sizes)
        own = query.unrolled(cohort)
        rows = own.rows.take(iteration[firsts])
        labels = {
            each.name: labels_of(each, column[firsts]) for each, column in zip(query.by, values, strict=True)
        }
        ranges = own.ranges[iteration[firsts]]
        kinds = [part.take(iteration[:0]) for part in own.parts]  # they set the tolerance
        return Unrolled(replace(rows, labels=rows.labels | labels), kinds, groups.node(self.term), ranges)


def summed_up(
    sums: Sequence[Subtotals], batch: Observations, again: Pass, tol: float, fitted: Fitted | None
) -> Results:
    found = Findings.joined(
        [each.rows(batch.cohort, again, tol, fitted) for each in sums], [each.query.name for each in sums]
    )
    dated = {each.query.name: each.query.time_variables for each in sums}
    observations = replace(batch, summary=None, warnings=(), dated_variables=dated)
    return Results(observations, found.cases, found.answers, tol, found.notes)


def _over_subtotals(term: Term, operands: list[Term]) -> Term:
    if isinstance(term, Aggregate):
        operands.append(term.operand)
        return replace(term, operand=Part(len(operands) - 1))
    if isinstance(term, Part):
        return term
    return replace(
        term, operands={name: _over_subtotals(each, operands) for name, each in term.operands.items()}
    )


def _has_aggregate(term: Term) -> bool:
    if isinstance(term, Calculation):
        return any(map(_has_aggregate, term.operands.values()))
    return isinstance(term, Aggregate)


def _total(query: Compound, operand: Term, place: int) -> Compound:
    used: list[int] = []

    def renumbered(term: Term) -> Term:
        if isinstance(term, Calculation):
            return replace(term, operands={name: renumbered(each) for name, each in term.operands.items()})
        assert isinstance(term, Part)
        used.append(term.place)
        return Part(len(used) - 1)

    term = Aggregate(renumbered(operand), is_mean=False)
    parts = tuple(query.parts[each] for each in used or [0])  # `total(1)` needs a part for its loop
    return replace(query, name=f'{query.name} "{place}"', parts=parts, term=term, threshold=None)


def _joined(batches: Sequence[Answers]) -> Answers:
    names = (name for name in ("estimate", BY_MEMBER) if all(name in each.columns for each in batches))
    columns = {name: np.concatenate([each.columns[name] for each in batches]) for name in names}
    return Answers.join(batches).with_columns(**columns)
