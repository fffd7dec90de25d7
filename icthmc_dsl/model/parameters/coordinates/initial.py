"""The initial distribution as formulas of the coordinates."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.coordinates import distributions
from icthmc_dsl.model.parameters.coordinates.algebra import Piece, chained, of_input, of_number, table, taken
from icthmc_dsl.model.parameters.coordinates.allocation import Coordinates
from icthmc_dsl.model.parameters.coordinates.evaluation import values_at
from icthmc_dsl.model.parameters.coordinates.forms import Forms
from icthmc_dsl.model.parameters.coordinates.linked import Linked
from icthmc_dsl.model.parameters.coordinates.statements import Setting, Statement
from icthmc_dsl.model.parameters.joint import Clause, Joint, Role, Term
from icthmc_dsl.model.parameters.joint.component import SLACK
from icthmc_dsl.model.parameters.numbers import KNOWN, Formulas, Numbers
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass

_ROUNDING = 1e-12  # formulas are right to about 12 digits


@dataclass(frozen=True, eq=False)
class Initial:
    """Initial sets x states."""

    forms: Forms  # 0 where there is a formula
    lower: Floats  # this and the next are the problem's own
    upper: Floats
    formulas: tuple[Piece, ...] = ()

    @classmethod
    def untied(cls, problem: Problem, coordinates: Coordinates) -> "Initial | None":
        """None if it has too many uncertain probabilities."""
        size, sets = len(problem.states), problem.initial
        if sets and distributions.is_small(sets):
            return cls(
                distributions.distribution_forms(sets, sets.target, size, coordinates), *_ends(problem)
            )
        if not sets and size <= distributions.MOST_OUTCOMES:
            return cls(distributions.any_distribution(size, coordinates), *_ends(problem))
        return None

    @cached_property
    def numbers(self) -> Numbers:
        is_linear = (self.lower < self.upper) & (self._direct.number == KNOWN)
        return table(self.lower.shape, [*self.forms.pieces(is_linear), *self.formulas])

    @cached_property
    def _direct(self) -> Numbers:
        return table(self.lower.shape, self.formulas)

    def at(self, points: Floats, point: Ints, line: Ints) -> tuple[Floats, Bools]:
        """The distribution of each pair, and whether it is in its set. If not, another stands in."""
        values = self.forms.at(points, point, line)
        if not self.formulas:
            return values, np.ones(len(point), dtype=bool)
        number = self._direct.number[line]
        pair, state = np.nonzero(number != KNOWN)
        values[pair, state] = values_at(self._direct, number[pair, state], points, point[pair])
        lower, upper = self.lower[line], self.upper[line]
        is_member = ((values >= lower - _ROUNDING) & (values <= upper + _ROUNDING)).all(axis=1)
        is_member &= np.abs(values.sum(axis=1) - 1) <= float(SLACK)
        values = np.where(is_member[:, None], values.clip(lower, upper), upper)
        return values / values.sum(axis=1, keepdims=True), is_member


@dataclass(frozen=True, eq=False)
class InitialClauses:
    """Under a formula the total of 1 is no linear constraint, so one probability takes up the `rest`."""

    joint: Joint
    covariates: Mapping[str, Floats]
    problem: Problem

    @cached_property
    def nonlinear(self) -> list[Clause]:
        return [c for c in self.joint.clauses if c.formula and self.joint.is_initial[c.subjects].all()]

    @cached_property
    def has_parameters(self) -> bool:
        own = (c for c in self.joint.clauses if self.joint.is_initial[c.unknowns].any())
        return any((self.joint.source[clause.unknowns] < 0).any() for clause in own)

    @cached_property
    def _rest(self) -> int | None:
        """The widest of the intervals between two numbers that only the total names."""
        joint = self.joint
        is_free = np.zeros(joint.size, dtype=bool)
        for clause in joint.clauses if self.nonlinear else ():
            if clause.is_plain and clause.is_wide:
                is_free[clause.subjects] = not clause.formula
        for clause in joint.clauses if self.nonlinear else ():
            if clause.is_relation and clause.role is not Role.TOTAL:
                is_free[clause.unknowns] = False
        if not len(free := np.flatnonzero(is_free & joint.is_initial)):
            return None
        lower, upper = _ends(self.problem)
        return int(free[(upper - lower).min(axis=0)[joint.target[free]].argmax()])

    def linear(self, clause: Clause) -> Clause:
        """In place of a total with formulas: the other probabilities add up to at most 1."""
        if clause.role is not Role.TOTAL or not self.nonlinear:
            return clause
        left_out = np.concatenate([*(c.subjects.ravel() for c in self.nonlinear), [self._rest or -1]])
        terms = [Term.of(1 + SLACK, Frame())]
        for term in clause.forms[0]:
            kept = np.flatnonzero(~np.isin(term.unknowns, left_out))
            terms.append(Term(term.rows[kept], term.unknowns[kept], Fraction(-1), Frame(len(kept))))
        return replace(clause, role=Role.AT_LEAST_ZERO, forms=(tuple(terms),))

    def tied(self, linked: Linked, coordinates: Coordinates) -> Initial:
        lower, upper = _ends(self.problem)
        joint = self.joint
        unknowns = np.flatnonzero(joint.is_initial)
        forms = linked.over(Forms.fixed(np.zeros(lower.shape)), unknowns, joint.target[unknowns])
        column = np.where(joint.is_initial, joint.target, -1)
        setting = Setting(len(lower), self.covariates, linked.parameters, column)
        pieces = [p for c in self.nonlinear for p in Statement.of(c, setting, coordinates).pieces()]
        if self._rest is not None:
            pieces.append(self._remainder(self._rest, forms, pieces))
        return Initial(forms, lower, upper, tuple(pieces))

    def _remainder(self, rest: int, forms: Forms, pieces: list[Piece]) -> Piece:
        lines = np.arange(len(forms.constant))

        def others() -> Iterator[Formulas]:
            for state in np.flatnonzero((forms.factor.any(axis=2) | (forms.constant != 0)).any(axis=0)):
                yield of_input(forms.affine(lines, np.array(state)))
            for piece in pieces:
                for state in np.unique(piece.column):
                    yield taken(piece.formulas, np.flatnonzero(piece.column == state))

        formulas = chained("-", [of_number(1, len(lines)), *others()], self.joint.span(rest))
        return Piece(lines, np.full_like(lines, self.joint.target[rest]), formulas)


def _ends(problem: Problem) -> tuple[Floats, Floats]:
    sets, size = problem.initial, len(problem.states)
    if not sets:
        return np.zeros((1, size)), np.ones((1, size))
    lower, upper = np.zeros((2, len(sets), size))
    lower[:, sets.target], upper[:, sets.target] = sets.lower, sets.upper
    return lower, upper
