"""One query's cases, with what it takes to answer them under any members or boxes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icthmc_dsl.constant.chart import Chart
from icthmc_dsl.constant.copies import Copies, Solver, rows_used
from icthmc_dsl.constant.space import Space
from icthmc_dsl.model.answers import Answers, Status
from icthmc_dsl.model.arrays import Floats, Ints, ranges
from icthmc_dsl.model.cases import Cases, Event, Evidence, Expectation, Question, Wait
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.outputs import Output

# For shares of the outputs' uncertain parameters: the rows' log-likelihoods, and the query's cases.
Rereader = Callable[[Floats], tuple[Floats, Cases | None]]

MEMBER_TOLERANCE = 1e-10
SMALL_SHARE, SMALLEST = 1e-3, 1e-15  # a small probability is held to these as well as to the tolerance
_MOST_ENTRIES = 1_000_000  # of the arrays for one plan
_ENDLESS_WORK = 20_000  # an infinite horizon takes a solver in Python
_MOST_JUMPS = 2000  # beyond this a small chain leaps


@dataclass(frozen=True, eq=False)
class Study:
    chain: Chain
    cohort: Cohort
    cases: Cases
    solve: Solver
    outputs: tuple[Output, ...]
    reread: Rereader

    @cached_property
    def space(self) -> Space:
        return Space.of(self.chain, self.cohort)

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.space, sum(len(output.uncertain) for output in self.outputs))

    @cached_property
    def rows(self) -> Ints:
        return rows_used(self.cohort, self.cases)

    @property
    def is_evidence(self) -> bool:
        return isinstance(self.cases.questions[0], Evidence)

    @property
    def is_probability(self) -> bool:
        asked = self.cases.questions[0]
        return isinstance(asked, Event) or (isinstance(asked, Expectation) and asked.is_probability)

    @cached_property
    def jumps(self) -> Floats:
        """The fastest exit rate times each case's finite horizon."""
        cases, cohort, regimes = self.cases, self.cohort, self.space.regimes
        last = np.append(cohort.times, 0)[cohort.offsets[cases.subject] + self.rows - 1]
        moments = np.column_stack([cases.moments, np.where(self.rows > 0, last, -np.inf)])
        spans = np.where(np.isfinite(moments), moments - cohort.starts[cases.subject, None], 0).max(axis=1)
        return np.bincount(regimes.source, regimes.upper.max(axis=0)).max(initial=0) * spans

    @cached_property
    def work(self) -> Floats:
        """Of one answer for each case: its rows and expected jumps, times the states and edges."""
        cases, regimes = self.cases, self.space.regimes
        jumps = np.minimum(self.jumps, _MOST_JUMPS * max(regimes.size / 10, 1) ** 2)
        is_endless = np.isposinf(cases.moments).any(axis=1) | isinstance(cases.questions[0], Wait)
        size = regimes.size + len(regimes.target)
        return (4 + self.rows + jumps / 4) * size + is_endless * (_ENDLESS_WORK + 100 * size)

    def at_points(self, case: Ints, points: Floats, initial: Floats | None = None) -> Floats:
        """Pairs x 2: a value that the point reaches or undercuts, and the same for the negated query.

        Inf where the member cannot produce the rows. `initial` replaces the initial set.
        """
        values = np.empty((len(case), 2))
        for part in self._chunks(case):
            found = self._of_points(case[part], points[part], None if initial is None else initial[part])
            values[part] = self._signed(found, self._errors(found))
        return values

    def over_boxes(self, case: Ints, box: Ints, ends: Callable[[Ints], Floats], tol: float) -> Floats:
        """Pairs x 2: what no member in the box undercuts. `ends` gives the low and high shares of boxes."""
        values = np.empty((len(case), 2))
        for part in self._chunks(case):
            boxes, own = np.unique(box[part], return_inverse=True)
            copy, (first, count, own) = self._copied(case[part], own)
            copied = self.cases.subject[case[part][first]], count, own
            copies = Copies.of(self.chain, self.cohort, self.space, copied, *ends(boxes))
            values[part] = self._signed(self._answers(copies, self._asking(case[part], copy), tol), 0)
        return values

    def _errors(self, found: Answers) -> Floats:
        """Of each end. They share one `error`, but a small probability is known better than that."""
        errors = np.column_stack([found.error, found.error])
        if self.is_probability:
            own = np.maximum(1.002 * SMALL_SHARE * np.column_stack([found.lower, found.upper]), SMALLEST)
            np.minimum(errors, own, out=errors, where=(found.status != Status.LOOSE)[:, None])
        return errors

    def _signed(self, found: Answers, inwards: Floats | float) -> Floats:
        with np.errstate(invalid="ignore"):
            values = np.column_stack([found.lower, -found.upper]) + inwards
        values[np.isnan(values)] = np.inf
        values[found.status == Status.IMPOSSIBLE, 0] = -np.inf if self.is_evidence else np.inf
        return values

    def _chunks(self, case: Ints) -> Iterator[slice]:
        space = self.space
        regimes = np.minimum(self.rows[case] + 1, len(space.regimes))
        entries = (
            (self.rows[case] + 4) * space.regimes.size + regimes * space.rates.factor[0].size + space.size
        )
        chunk = np.cumsum(np.maximum(entries, self.work[case] / 20)) // _MOST_ENTRIES
        cuts = [*np.unique(chunk, return_index=True)[1].tolist(), len(case)]
        return map(slice, cuts, cuts[1:])

    def _copied(self, case: Ints, box: Ints, alone: bool = False) -> tuple[Ints, tuple[Ints, Ints, Ints]]:
        """Each pair's copy; and each copy's first pair, number of rows and box."""
        keys = np.arange(len(case)) if alone else box * len(self.cohort.subjects) + self.cases.subject[case]
        _, first, copy = np.unique(keys, return_index=True, return_inverse=True)
        count = np.zeros(len(first), dtype=np.int64)
        np.maximum.at(count, copy, self.rows[case])
        return copy, (first, count, box[first])

    def _of_points(self, case: Ints, points: Floats, initial: Floats | None) -> Answers:
        firsts, box = distinct(points)
        shares, forms = self.chart.shares(points[firsts]), self.space.initial
        if initial is None and forms:
            initial, _, blur = forms.over(shares, shares, box, np.zeros_like(box))
            initial = np.where(initial > blur, initial, 0)
        copy, (first, count, box) = self._copied(case, box, initial is not None)
        subject, cases = self.cases.subject[case[first]], self._asking(case, copy)
        copies = Copies.of(self.chain, self.cohort, self.space, (subject, count, box), shares, shares)
        if self.chart.size > self.chart.first_output:
            copies, cases = self._precise(
                copies, cases, case, subject, points[first, self.chart.first_output : self.chart.size]
            )
        if initial is not None:
            is_free = cases.origin < 0
            copies = copies.starting_from(np.where(is_free[:, None], initial, 1 / initial.shape[1]))
            cases = replace(cases, until=np.where(is_free, np.inf, cases.until))
        return self._answers(copies, cases, MEMBER_TOLERANCE)

    def _precise(
        self, copies: Copies, cases: Cases, case: Ints, subject: Ints, shares: Floats
    ) -> tuple[Copies, Cases]:
        """Each copy reads its rows with its own member of the outputs."""
        (firsts, kind), count = distinct(shares), np.diff(copies.cohort.offsets)
        rows, row_kind = ranges(self.cohort.offsets[subject], count), kind.repeat(count)
        logs, question = copies.cohort.log_likelihood, cases.question.copy()
        questions: list[Question] = list(cases.questions)
        for number, first in enumerate(firsts):
            whole, asked = self.reread(shares[first])
            logs[row_kind == number] = whole[rows[row_kind == number]]
            if asked is not None:
                pairs = kind[cases.subject] == number
                used, place = np.unique(asked.question[case[pairs]], return_inverse=True)
                question[pairs] = len(questions) + place
                questions += [asked.questions[k] for k in used]
        cohort = replace(copies.cohort, lower_log_likelihood=None)
        used, question = np.unique(question, return_inverse=True)
        cases = replace(cases, questions=tuple(questions[k] for k in used), question=question)
        return replace(copies, cohort=cohort), cases

    def _asking(self, case: Ints, copy: Ints) -> Cases:
        return replace(taken(self.cases, case), subject=copy)

    def _answers(self, copies: Copies, cases: Cases, tol: float) -> Answers:
        order = np.argsort(cases.subject, kind="stable")
        found, back = self.solve(copies.chain, copies.cohort, taken(cases, order), tol), np.argsort(order)
        numbers = found.lower[back], found.upper[back], found.error[back]
        return Answers(*numbers, found.status[back], found.impossible_row[back])

    def scales(self, values: Floats) -> Floats:
        """What the tolerance is a share of, for cases x 2 values."""
        if not isinstance(self.cases.questions[0], Expectation):
            return np.maximum(1, np.where(np.isfinite(values), np.abs(values), 0))
        asked = (each for each in self.cases.questions if isinstance(each, Expectation))
        units = np.array([1.0 if each.is_probability else np.ptp(each.payoff) for each in asked])
        return units[self.cases.question, None].repeat(2, axis=1)


def taken(cases: Cases, rows: Ints) -> Cases:
    """Some cases, without their labels or threshold."""
    picked = cases.question[rows], cases.times[rows], cases.until[rows], cases.origin[rows]
    return Cases(cases.name, cases.subject[rows], {}, cases.questions, *picked)


def distinct(points: Floats) -> tuple[Ints, Ints]:
    """Where each distinct row first occurs, and which of those each row is."""
    padded = np.column_stack([points, np.zeros(len(points))]).ravel()
    return np.unique(padded.view(f"V{8 * points.shape[1] + 8}"), return_index=True, return_inverse=True)[1:]
