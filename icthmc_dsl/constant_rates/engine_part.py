"""One part's cases under members or boxes, as the engine for varying rates answers them.

It serves where no sweep can: on chains that are too stiff or too large, and for infinite values.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from icthmc_dsl.constant_rates.chances import with_chances
from icthmc_dsl.model.arrays import Floats, Ints, distinct_rows
from icthmc_dsl.model.chain.actions import is_imprecise
from icthmc_dsl.model.formulas.polynomials import Boxes
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.parameters.copies import Copies
from icthmc_dsl.model.parameters.space import ParameterSpace
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import EVIDENCE, SMALL_PART, SMALLEST_ERROR, Question, Scale
from icthmc_dsl.model.timeline.problem import Problem, Solver
from icthmc_dsl.model.timeline.timeline import NO_ROW
from icthmc_dsl.records import dataclass

# For a point: the rows' log-likelihoods, and the precise outputs that give them.
Rereader = Callable[[Floats], tuple[Floats, Mapping[Output, Output]]]

_MEMBER_TOLERANCE = 1e-10  # slopes are differences of answers, so these need digits to spare
_MOST_ENTRIES = 1_000_000  # of the arrays for one plan
_ENDLESS_WORK = 20_000  # an infinite horizon takes a solver in Python
_CURVE_WORK = 4  # about how much more a step costs when its rates are polynomials
_MOST_JUMPS = 2000  # beyond this a small chain is squared


@dataclass(frozen=True, eq=False)
class EnginePart:
    space: ParameterSpace
    problem: Problem
    cases: Cases
    solve: Solver
    reread: Rereader | None  # None if the outputs are precise

    @cached_property
    def rows(self) -> Ints:
        """How many of its subject's points each case can see."""
        timeline, cases = self.problem.timeline, self.cases
        return timeline.position(cases.subject, cases.until) - timeline.offsets[cases.subject]

    @property
    def is_evidence(self) -> bool:
        return self.cases.kind is EVIDENCE

    @cached_property
    def keeps_digits(self) -> bool:
        is_probability = self.cases.kind.scale is Scale.PROBABILITY
        return is_probability or all(each.is_never_negative for each in self.cases.questions)

    @cached_property
    def jumps(self) -> Floats:
        """The fastest exit rate times each case's finite horizon."""
        cases = self.cases
        timeline, regimes = self.problem.timeline, self.problem.rates
        last = timeline.time_before(cases.subject, timeline.offsets[cases.subject] + self.rows)
        times = np.column_stack([cases.times, last])
        spans = np.where(np.isfinite(times), times - timeline.starts[cases.subject, None], 0).max(axis=1)
        return np.bincount(regimes.source, regimes.upper.max(axis=0)).max(initial=0) * spans

    @cached_property
    def _changes_ahead(self) -> Ints:
        """Of the rates that follow time."""
        hidden = self.cases.hidden
        return hidden.counts if hidden and self.problem.segments is not None else np.zeros_like(self.rows)

    @cached_property
    def work(self) -> Floats:
        """Of one answer for each case: its rows and expected jumps, times the states and edges."""
        regimes = self.problem.rates
        jumps = np.minimum(self.jumps, _MOST_JUMPS * max(regimes.size / 10, 1) ** 2)
        is_endless = np.isposinf(self.cases.horizon)
        size = regimes.size + len(regimes.target)
        steps = self.rows + self._changes_ahead
        return (4 + steps + jumps / 4) * size * (_CURVE_WORK if regimes.curves else 1) + is_endless * (
            _ENDLESS_WORK + 100 * size
        )

    def at_points(
        self, case: Ints, point: Ints, coordinates: Floats, initial: Floats | None = None
    ) -> Floats:
        """Pairs x 2: a value that the point reaches or undercuts, and the same for the negated query.

        Inf where the point is no member, or cannot produce the rows. `initial` gives each point a start.
        """
        values = np.empty((len(case), 2))
        for part in self._chunks(case):
            points, own = np.unique(point[part], return_inverse=True)
            values[part] = self._of_points(
                case[part], own, coordinates[points], None if initial is None else initial[points]
            )
        return values

    def over_boxes(self, case: Ints, box: Ints, boxes: Boxes, tol: float) -> Floats:
        """Pairs x 2: what no member in the box undercuts, even if its rates may vary there."""
        values = np.empty((len(case), 2))
        for part in self._chunks(case):
            chosen, own = np.unique(box[part], return_inverse=True)
            copies = self.copies(case[part], own)
            low, high = np.zeros((len(chosen), self.space.size)), np.ones((len(chosen), self.space.size))
            places = np.arange(len(chosen))[:, None], boxes.coordinates[chosen]
            low[places] = (boxes.centre - boxes.radius)[chosen].clip(0, 1)
            high[places] = (boxes.centre + boxes.radius)[chosen].clip(0, 1)
            problem = self.space.boxes(low, high, copies).restrict(copies.problem)
            values[part] = self._signed(self._answers(problem, copies.cases, tol), 0)
        return values

    def _errors(self, found: Answers) -> Floats:
        """Of each end. They have one `error`, but a small probability is known better than that."""
        errors = np.column_stack([found.error, found.error])
        if self.keeps_digits:
            ends = np.column_stack([found.lower, found.upper])
            own = np.maximum(1.002 * SMALL_PART * ends, SMALLEST_ERROR)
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
        regimes = np.minimum(self.rows[case] + self._changes_ahead[case] + 1, len(space.regimes))
        per_regime = space.rates.entries
        entries = (self.rows[case] + 4) * space.regimes.size + regimes * per_regime + space.size
        chunk = np.cumsum(np.maximum(entries, self.work[case] / 20)) // _MOST_ENTRIES
        cuts = [*np.unique(chunk, return_index=True)[1].tolist(), len(case)]
        return map(slice, cuts, cuts[1:])

    def copies(self, case: Ints, box: Ints) -> Copies:
        tails = self.cases.tails
        if tails:  # a tail's own members may lie outside the box
            tails = replace(tails, distinct=[tail.without_members() for tail in tails.distinct])
        return Copies.of(
            self.problem, replace(self.cases, labels={}, tails=tails).take(case), box, self.rows[case]
        )

    def _of_points(self, case: Ints, point: Ints, coordinates: Floats, initial: Floats | None) -> Floats:
        copies = self.copies(case, point)
        box = self.space.points(coordinates, copies)
        if initial is not None:
            box = replace(box, initial=initial[copies.box_of_subject])
        problem, cases = box.restrict(copies.problem), copies.cases
        if any(map(is_imprecise, problem.actions)):
            numbers = self.space.action_numbers
            problem, cases = with_chances(problem, cases, numbers, coordinates, copies.box_of_subject)
        if self.reread:
            problem, cases = self._precise(self.reread, problem, cases, coordinates[copies.box_of_subject])
        found = self._answers(problem, cases, _MEMBER_TOLERANCE)
        is_member = self.space.are_members(coordinates, copies)[cases.subject]
        return np.where(is_member[:, None], self._signed(found, self._errors(found)), np.inf)

    def _precise(
        self, reread: Rereader, problem: Problem, cases: Cases, coordinates: Floats
    ) -> tuple[Problem, Cases]:
        """Each copy reads its rows with its own member of the outputs."""
        firsts, kind = distinct_rows([coordinates], len(coordinates))
        timeline = problem.timeline
        is_read = timeline.row != NO_ROW
        rows, row_kind = timeline.row[is_read], kind[timeline.subject[is_read]]
        logs = problem.log_likelihood[rows]
        question = cases.question.copy()
        questions: list[Question] = []
        for number, first in enumerate(firsts):
            whole, precise = reread(coordinates[first])
            logs[row_kind == number] = whole[rows[row_kind == number]]
            pairs = np.flatnonzero(kind[cases.subject] == number)
            asked = cases.take(pairs).with_outputs(precise)
            question[pairs] = len(questions) + asked.question
            questions += asked.questions
        timeline = replace(timeline, row=np.where(is_read, is_read.cumsum() - 1, NO_ROW))
        problem = replace(problem, log_likelihood=logs, lower_log_likelihood=None, timeline=timeline)
        return problem, replace(cases, questions=tuple(questions), question=question)

    def _answers(self, problem: Problem, cases: Cases, tol: float) -> Answers:
        order = np.argsort(cases.subject, kind="stable")
        (found,) = self.solve(problem, [cases.take(order)], tol)
        return found.take(np.argsort(order))
