"""A coefficient of the model as a function of the clock."""

from collections.abc import Collection, Iterator

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Floats, Ints, distinct_rows
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    Variable,
    evaluate,
    parts_without,
    spelling,
    variables_of,
    with_variables,
)
from icthmc_dsl.model.formulas.intervals import Interval, enclose
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.formulas.margins import with_margin_outside
from icthmc_dsl.model.parameters.joint import Clause, Joint, Term
from icthmc_dsl.model.segments.segments import Courses
from icthmc_dsl.records import dataclass

_BATCH = 40_000  # coefficients: the temporaries of so many stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Formula:
    """It has an *entry* for each distinct iteration of its loop."""

    expression: Expression
    frame: Frame
    entry: Ints  # of each iteration of the loop
    span: Span

    @classmethod
    def of(cls, expression: Expression, frame: Frame, span: Span) -> "Formula":
        expression = with_margin_outside(expression)
        used = sorted(variables_of(expression).intersection(frame.values))
        firsts, entry = distinct_rows([frame.values[name] for name in used], frame.size)
        return cls(expression, Frame(len(firsts), {n: frame.values[n][firsts] for n in used}), entry, span)

    @property
    def size(self) -> int:
        return self.frame.size

    def on_clock(self, courses: Courses) -> Expression:
        """With the clock as the one variable that grows."""
        others = set(courses.growing[1:]).difference(self.frame.values)

        def grown(variable: Variable) -> Expression:
            total = Operation(("+",), (Variable(courses.clock), variable), self.span)
            return total if variable.name in others else variable

        return with_variables(self.expression, grown) if others else self.expression

    def fixed(self, courses: Courses, course: int, entry: int) -> dict[str, float]:
        """The values of the other variables in `on_clock`."""
        values = {name: float(column[course]) for name, column in courses.values.items()}
        return values | {name: float(column[entry]) for name, column in self.frame.values.items()}

    def enclose(
        self, courses: Courses, course: Ints, boxes: Interval, order: int, step: Floats | None = None
    ) -> tuple[Interval, Ints]:
        """Taylor coefficients, as orders x boxes x entries, and the `Regularity` of each box and entry."""
        expression = self.on_clock(courses)
        fixed = variables_of(expression).intersection(courses.values) - {courses.clock}
        count = len(course) * self.size
        coefficients = Interval(*np.empty((2, order + 1, count)))
        regularity = np.empty(count, dtype=np.int64)
        batch = _BATCH // (order + 2)
        for first in range(0, count, batch):
            own = slice(first, min(first + batch, count))
            box, entry = np.divmod(np.arange(own.start, own.stop), self.size)
            values = {name: courses.values[name][course[box]] for name in fixed} | self.frame.take(
                entry
            ).values
            clock = "" if courses.clock in self.frame.values else courses.clock  # a loop's variable hides it
            series = enclose(expression, clock, boxes[box], values, order, 1.0 if step is None else step[box])
            coefficients[:, own] = series.coefficients
            regularity[own] = series.regularity
        shape = order + 1, len(course), self.size
        ends = coefficients.low.reshape(shape), coefficients.high.reshape(shape)
        return Interval(*ends), regularity.reshape(shape[1:])

    def evaluate(self, courses: Courses, course: Ints, clock: Floats, entry: Ints) -> Floats:
        """With exact signs. Raises NoValue."""
        values = courses.at(course, clock) | self.frame.take(entry).values
        return evaluate(self.expression, values, len(course))


def grows(clause: Clause, growing: Collection[str]) -> bool:
    return not clause.covariates.isdisjoint(growing)


def formulas_of(joint: Joint, growing: Collection[str]) -> dict[Term, Formula]:
    """Every coefficient that follows time, and both ends of a plain interval if either does."""
    return {
        term: Formula.of(term.coefficient, term.frame, clause.value_span)
        for clause in joint.clauses
        if grows(clause, growing)
        for term in (*clause.terms, *_known_parts(clause))
        if clause.is_plain or not term.covariates.isdisjoint(growing)
    }


def _known_parts(clause: Clause) -> Iterator[Term]:
    """Of a formula that is not linear. They may move, jump or differ by subject while its range does not."""
    if formula := clause.formula:
        parts = (part for end in formula.ends for part in parts_without(formula.parameters, end))
        for part in {spelling(part): part for part in parts}.values():
            if (term := Term.of(part, formula.frame)).covariates:
                yield term
