"""What the statements say of the unknowns, with each loop held as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from enum import Enum
from fractions import Fraction
from functools import cached_property

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.diagnostics.catalogue.wording import arrow
from icthmc_dsl.model.arrays import Bools, Floats, Ints, counting
from icthmc_dsl.model.formulas.expression import Expression, evaluate_exactly, variables_of
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.records import dataclass

CONSTANT = -1  # in place of an unknown
UNTIED = -1


def _repeated(value: np.number, count: int) -> np.ndarray:
    """As `np.broadcast_to`, whose checks took a tenth of the time for a model of many short lines."""
    return np.ndarray(count, value.dtype, value.tobytes(), strides=(0,))


@dataclass(frozen=True, eq=False)
class Term:
    """Entry `k` adds the coefficient at iteration `k` of the frame, times `unknowns[k]`, to `rows[k]`."""

    rows: Ints  # iterations of the clause, ascending
    unknowns: Ints
    coefficient: Expression
    frame: Frame
    covariates: frozenset[str] = frozenset()
    is_exit: bool = False  # it adds up the edges that a row has, and so creates none

    @classmethod
    def of(cls, coefficient: Expression, frame: Frame) -> "Term":
        """A constant for each iteration."""
        covariates = variables_of(coefficient).difference(frame.values)
        nothing = _repeated(np.int64(CONSTANT), frame.size)
        return cls(counting(frame.size), nothing, coefficient, frame, covariates)

    @cached_property
    def values(self) -> Floats:
        """NaN while the covariates have no values."""
        if self.covariates.difference(self.frame.values):
            return np.full(self.frame.size, np.nan)
        if isinstance(self.coefficient, Fraction):
            return _repeated(np.float64(float(self.coefficient)), self.frame.size)
        return self.frame.evaluate(self.coefficient)

    def entries(self, row: int) -> range:
        return range(self.rows.searchsorted(row), self.rows.searchsorted(row + 1))

    def exactly(self, entry: int) -> Fraction:
        if isinstance(self.coefficient, Fraction):
            return self.coefficient
        values = {name: column[entry : entry + 1] for name, column in self.frame.values.items()}
        return evaluate_exactly(self.coefficient, values, 1)[0]


Linear = tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Nonlinear:
    """Formulas in loop values, covariates, time, and the keys of `parameters`."""

    ends: tuple[Expression, ...]  # the value, or the low and the high end
    estimate: Expression | None
    frame: Frame
    parameters: Mapping[str, Ints]  # the unknown that each name stands for in each iteration
    growing: frozenset[str] = frozenset()  # the names that follow time

    @property
    def covariates(self) -> frozenset[str]:
        formulas = (*self.ends, *filter(None, [self.estimate]))
        return frozenset().union(*map(variables_of, formulas)).difference(self.frame.values, self.parameters)


class Role(Enum):
    """The comments give the forms of a clause."""

    BOUNDS = 0  # the low and the high end; just one if the subject equals it
    HULL = 1  # for each subject, an entry for each point
    AT_LEAST_ZERO = 2  # one
    ZERO = 3  # one
    TOTAL = 4  # the sum of the initial probabilities, which is 1


@dataclass(frozen=True, eq=False)
class Clause:
    role: Role
    span: Span  # of the statement
    value_span: Span
    subjects: Ints  # a line for each iteration: the unknowns that it defines, if any
    forms: tuple[Linear, ...]
    estimate: Linear | None = None
    cause: str = ""  # a transition or a `+=` line, whose edges may run beside others between the same states
    firings: Ints | None = None  # of a system: the one behind each iteration
    # Where it is not linear in the parameters. `forms` are then the ends of its range, and `estimate` is at
    # their centre. `Joint.at` does not copy it.
    formula: Nonlinear | None = None
    # Under constant rates, the rates of all clauses with the same tie lie equally far along their ranges.
    tie: int = UNTIED
    is_spread: bool = False  # its width is all from `spread`, which is one factor whatever the covariates

    @property
    def size(self) -> int:
        return len(self.subjects)

    @property
    def is_relation(self) -> bool:
        return self.role not in (Role.BOUNDS, Role.HULL)

    @property
    def is_wide(self) -> bool:
        """Whether it states a hull or two ends, rather than one value."""
        return self.role is Role.HULL or len(self.formula.ends if self.formula else self.forms) > 1

    @property
    def terms(self) -> list[Term]:
        """The estimate's among them."""
        return [term for form in (*self.forms, self.estimate or ()) for term in form]

    @property
    def point_counts(self) -> Ints:
        """Of a hull, in each iteration."""
        return np.bincount(np.concatenate([term.rows for term in self.forms[0]]), minlength=self.size)

    @cached_property
    def unknowns(self) -> Ints:
        """Those that it defines or names."""
        return np.append(self.subjects[self.subjects >= 0], named_in([self]))

    @cached_property
    def is_plain(self) -> bool:
        """Whether it puts its subject between two numbers."""
        return self.role is Role.BOUNDS and all(
            len(form) == 1 and (form[0].unknowns == CONSTANT).all() and len(form[0].rows) == self.size
            for form in self.forms
        )

    @cached_property
    def covariates(self) -> frozenset[str]:
        return frozenset(name for term in self.terms for name in term.covariates)


def named_in(clauses: Iterable[Clause]) -> Ints:
    """The unknowns in their forms, as often as they occur."""
    terms = (term for clause in clauses for form in clause.forms for term in form)
    named = np.concatenate([np.arange(0), *(term.unknowns for term in terms)])
    return named[named != CONSTANT]


@dataclass(frozen=True, eq=False)
class Joint:
    """Unknown `u` is parameter `u` if `source[u]` is -1, and else the edge from there to `target[u]`.

    The initial distribution is the row after the last state's. An edge that no clause defines is
    any number from 0 up.
    """

    states: Sequence[str]
    parameters: Sequence[str]
    source: Ints
    target: Ints
    clauses: tuple[Clause, ...]
    copies: int = 1  # independent copies side by side, one for each value of the covariates
    has_covariate_values: bool = False
    # The unknown behind each edge of the chain's `rates`, once those are laid out.
    edges: Ints = field(default_factory=lambda: np.arange(0))

    @property
    def size(self) -> int:
        return len(self.source)

    @cached_property
    def has_estimates(self) -> bool:
        return any((each.formula or each).estimate is not None for each in self.clauses)

    @cached_property
    def is_initial(self) -> Bools:
        return self.source == len(self.states)

    @cached_property
    def is_rate(self) -> Bools:
        return (self.source >= 0) & ~self.is_initial

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        return tuple(sorted({name for clause in self.clauses for name in clause.covariates}))

    @cached_property
    def initial_clauses_with_covariates(self) -> list[Clause]:
        return [each for each in self.clauses if each.covariates and self.is_initial[each.unknowns].any()]

    @cached_property
    def formula_parameters(self) -> Ints:
        """Those in formulas that are not linear."""
        used = (own for each in self.clauses if each.formula for own in each.formula.parameters.values())
        return np.unique(np.concatenate([np.arange(0), *used]))

    @cached_property
    def first_item(self) -> Ints:
        """An item is one iteration of one clause. They are numbered clause by clause."""
        return np.cumsum([0, *(clause.size for clause in self.clauses)])

    @cached_property
    def definition(self) -> Ints:
        """The item that defines each unknown, or -1."""
        items = np.full(self.size, -1)
        for clause, first in zip(self.clauses, self.first_item, strict=False):
            items[clause.subjects] = first + np.arange(clause.size)[:, None]
        return items

    @cached_property
    def edge_of(self) -> Ints:
        """Each unknown's place among the `edges`, or -1."""
        places = np.full(self.size, -1)
        places[self.edges] = np.arange(len(self.edges))
        return places

    def item(self, number: int) -> tuple[Clause, int]:
        place = self.first_item.searchsorted(number, side="right") - 1
        return self.clauses[place], int(number - self.first_item[place])

    def span(self, unknown: int) -> Span:
        """The statement that defines it, or else the first that names it."""
        if self.definition[unknown] >= 0:
            return self.item(self.definition[unknown])[0].span
        return next(c.span for c in self.clauses if any(unknown in term.unknowns for term in c.forms[0]))

    def name(self, unknown: int) -> str:
        """As a constraint spells it."""
        if self.source[unknown] < 0:
            return self.parameters[unknown % (self.size // self.copies)]
        target = self.states[self.target[unknown]]
        if self.is_initial[unknown]:
            return f"initial({target})"
        return f"rate({arrow(self.states[self.source[unknown]], target, self.cause(unknown))})"

    def cause(self, unknown: int) -> str:
        return self.item(self.definition[unknown])[0].cause if self.definition[unknown] >= 0 else ""

    def lone_start(self) -> "Joint | None":
        """The initial distribution as a set of its own, if it comes last and all before it is plain.

        Its sum is a relation, for which the links among millions of plain rates need not be sought.
        """
        first = self.size - int(self.is_initial.sum())
        if self.covariates or not 0 < first < self.size or not self.is_initial[first:].all():
            return None

        def moved(term: Term) -> Term:
            return replace(
                term, unknowns=np.where(term.unknowns == CONSTANT, CONSTANT, term.unknowns - first)
            )

        clauses = []
        for clause in self.clauses:
            if clause.is_plain and (clause.subjects < first).all():
                continue
            if not len(clause.unknowns) or clause.unknowns.min() < first:
                return None
            forms = tuple(tuple(map(moved, form)) for form in clause.forms)
            clauses.append(replace(clause, subjects=clause.subjects - first, forms=forms))
        return Joint(self.states, (), self.source[first:], self.target[first:], tuple(clauses))

    def at(self, covariates: Mapping[str, Floats]) -> "Joint":
        """A copy for each entry of the arrays."""
        copies = len(next(iter(covariates.values())))
        copier = _Copier(covariates, copies, self.size)
        source, target = np.tile(self.source, copies), np.tile(self.target, copies)
        clauses = tuple(map(copier.clause, self.clauses))
        return Joint(self.states, self.parameters, source, target, clauses, copies, True)


@dataclass(frozen=True)
class _Copier:
    covariates: Mapping[str, Floats]
    copies: int
    unknowns: int

    def clause(self, clause: Clause) -> Clause:
        def copy(form: Linear) -> Linear:
            return tuple(self._term(term, clause.size) for term in form)

        subjects = self._shifted(clause.subjects.ravel(), self.unknowns)
        subjects = subjects.reshape(self.copies * clause.size, clause.subjects.shape[1])
        estimate = clause.estimate and copy(clause.estimate)
        return replace(clause, subjects=subjects, forms=tuple(map(copy, clause.forms)), estimate=estimate)

    def _term(self, term: Term, rows: int) -> Term:
        frame = term.frame.take(np.tile(np.arange(term.frame.size), self.copies))
        for name in term.covariates.intersection(self.covariates):
            frame.values[name] = self.covariates[name].repeat(term.frame.size)
        unknowns = self._shifted(term.unknowns, self.unknowns * (term.unknowns != CONSTANT))
        return replace(term, rows=self._shifted(term.rows, rows), unknowns=unknowns, frame=frame)

    def _shifted(self, numbers: Ints, stride: int | Ints) -> Ints:
        return (numbers + stride * np.arange(self.copies)[:, None]).ravel()
