"""Some unknowns and the constraints on them, as a system in exact rationals."""

from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.parameters.joint.clauses import CONSTANT, Clause, Joint, Linear, Role
from icthmc_dsl.model.parameters.joint.grouping import connect
from icthmc_dsl.polytope import Affine, Constraint, Range, Region, System
from icthmc_dsl.polytope.system import (
    Terms,
    combine,
    common_range,
    difference,
    normalised,
    over_box,
    renumbered,
)

_ZERO, _ONE = Fraction(0), Fraction(1)
SLACK = Fraction(1, 10**6)  # by which probabilities may miss a total of 1


class Component:
    """`forms[u]` gives unknown `u` in the variables of `region`.

    A constraint on one variable just narrows its range. The statements at `without` are left out.
    """

    def __init__(
        self, joint: Joint, unknowns: Sequence[int], relations: Sequence[int], without: Collection[Span] = ()
    ) -> None:
        self.joint = joint
        self.unknowns = unknowns
        self.relations = relations
        self._without = without
        self.forms: dict[int, Affine] = {}
        self.statements: set[Span] = set()  # all that were used
        self.total: Range | None = None  # how far the initial probabilities' sum could range
        self._ranges: list[Range] = []
        self._constraints: dict[Terms, Range] = {}
        self._is_contradicted = False
        self._parts: dict[int, tuple[Region, dict[int, int]]] = {}
        for unknown in unknowns:
            self._form(unknown)
        items = sorted(map(joint.item, relations), key=lambda item: item[0].role.value)
        for clause, iteration in items:
            if clause.role is not Role.TOTAL:
                self._relate(clause, iteration)
        if totals := [item for item in items if item[0].role is Role.TOTAL]:
            self._add_up(totals)

    def without(self, statements: Collection[Span]) -> "Component":
        return Component(self.joint, self.unknowns, self.relations, statements)

    @cached_property
    def region(self) -> Region:
        """Unless it `is_empty`."""
        return self._region()

    @property
    def is_empty(self) -> bool:
        return self._is_contradicted or (bool(self._constraints) and self.region.is_empty)

    @cached_property
    def estimates(self) -> dict[int, Affine]:
        """The point estimates that were stated. One that is a formula in parameters has terms."""
        defined = (u for u in self.unknowns if self.joint.definition[u] >= 0)
        items = ((u, *self.joint.item(self.joint.definition[u])) for u in defined)
        return {u: self.affine(clause.estimate, row) for u, clause, row in items if clause.estimate}

    def affine(self, form: Linear, row: int) -> Affine:
        entries = ((int(term.unknowns[k]), term.exactly(k)) for term in form for k in term.entries(row))
        return combine((factor, self._form(unknown)) for unknown, factor in entries if factor)

    def extent(self, form: Affine) -> Range:
        if not form.terms:
            return form.constant, form.constant
        if not self._constraints:
            return over_box(form, self._ranges)
        if len({self.part_of[variable] for variable, _ in form.terms}) > 1:
            return self.region.extent(form)
        region, (local,) = self.restricted([form], self.part_of[form.terms[0][0]])
        return region.extent(local) if region.system.constraints else over_box(form, self._ranges)

    @cached_property
    def part_of(self) -> list[int]:
        """For each variable, the first that constraints or the forms of unknowns join it to."""
        joined = [*self._constraints, *(form.terms for form in self.forms.values())]
        links = [(terms[0][0], variable) for terms in joined for variable, _ in terms[1:]]
        return connect(len(self._ranges), *np.array(links, dtype=np.int64).reshape(-1, 2).T).tolist()

    def restricted(self, forms: Iterable[Affine], part: int) -> tuple[Region, tuple[Affine, ...]]:
        """One part as a region of its own, and the forms in its variables."""
        if part not in self._parts:
            kept = [variable for variable, label in enumerate(self.part_of) if label == part]
            place = {variable: k for k, variable in enumerate(kept)}
            self._parts[part] = self.region if len(kept) == len(self._ranges) else self._region(place), place
        region, place = self._parts[part]
        return region, tuple(Affine(renumbered(form.terms, place), form.constant) for form in forms)

    def _region(self, place: dict[int, int] | None = None) -> Region:
        place = place or {variable: variable for variable in range(len(self._ranges))}
        constraints = (
            Constraint(renumbered(terms, place), *ends)
            for terms, ends in self._constraints.items()
            if terms[0][0] in place
        )
        return Region(System(tuple(self._ranges[variable] for variable in place), tuple(constraints)))

    def _form(self, unknown: int) -> Affine:
        if unknown == CONSTANT:
            return Affine((), _ONE)
        if unknown not in self.forms:
            item = self.joint.definition[unknown]
            clause, row = self.joint.item(item) if item >= 0 else (None, 0)
            if clause is None or clause.span in self._without:
                self._leave_open(unknown)
            else:
                self.statements.add(clause.span)
                (self._mix if clause.role is Role.HULL else self._bound)(clause, row)
        return self.forms[unknown]

    def _variable(self, ends: Range) -> Affine:
        self._ranges.append(ends)
        return Affine.variable(len(self._ranges) - 1)

    def _leave_open(self, unknown: int) -> None:
        form = self._variable((_ZERO, None))
        if self.joint.source[unknown] < 0:  # a parameter may be negative, and a range needs an end
            form = difference(form, self._variable((_ZERO, None)))
        self.forms[unknown] = form

    def _bound(self, clause: Clause, row: int) -> None:
        unknown = int(clause.subjects[row, 0])
        if clause.is_plain:
            ends = [Affine((), term.exactly(row)) for (term,) in clause.forms]
        else:
            ends = [self.affine(form, row) for form in clause.forms]
        low, high = ends[0], ends[-1]
        if low == high:
            self.forms[unknown] = low
        elif not low.terms and not high.terms:
            self.forms[unknown] = self._variable((low.constant, high.constant))
        else:
            self.forms[unknown] = form = self._variable((_ZERO, None))
            self._require(difference(form, low), (_ZERO, None))
            self._require(difference(high, form), (_ZERO, None))

    def _mix(self, clause: Clause, row: int) -> None:
        subjects = clause.subjects[row].tolist()
        columns = [[term.exactly(k) for term in form for k in term.entries(row)] for form in clause.forms]
        points = list(zip(*columns, strict=True))
        if (
            self.joint.is_initial[subjects[0]]
            and len(subjects) * self.joint.copies == self.joint.is_initial.sum()
        ):
            points = [tuple(x / sum(p) for x in p) if abs(sum(p) - 1) <= SLACK else p for p in points]
        weights = [self._variable((_ZERO, _ONE)) for _ in points]
        self._require(combine((_ONE, weight) for weight in weights), (_ONE, _ONE))
        for unknown, column in zip(subjects, zip(*points, strict=True), strict=True):
            self.forms[unknown] = combine(zip(column, weights, strict=True))

    def _relate(self, clause: Clause, row: int) -> None:
        if clause.span not in self._without:
            self.statements.add(clause.span)
            ends = (_ZERO, _ZERO if clause.role is Role.ZERO else None)
            self._require(self.affine(clause.forms[0], row), ends)

    def _add_up(self, totals: Sequence[tuple[Clause, int]]) -> None:
        """Each copy's total is judged without the others, which would make one large programme of them."""
        if self._is_contradicted or (self._constraints and (region := self._region()).is_empty):
            return
        forms = [self.affine(clause.forms[0], row) for clause, row in totals]
        extents = [region.extent(f) if self._constraints else over_box(f, self._ranges) for f in forms]
        for (clause, row), form, extent in zip(totals, forms, extents, strict=True):
            self._require_total(clause, row, form, extent)

    def _require_total(self, clause: Clause, row: int, form: Affine, extent: Range) -> None:
        """A total that only just misses 1 is rescaled."""
        total = _ONE
        self.total = least, most = extent
        if least is not None and 1 < least <= 1 + SLACK:
            total = least
        elif most is not None and 1 - SLACK <= most < 1:
            total = most
        self._require(form, (total, total))
        if total != 1:
            for unknown in {int(term.unknowns[k]) for term in clause.forms[0] for k in term.entries(row)}:
                self.forms[unknown] = combine([(1 / total, self.forms[unknown])])

    def _require(self, form: Affine, ends: Range) -> None:
        terms, ends = normalised(form, ends)
        if not terms:
            self._meet(ends, (_ZERO, _ZERO))
        elif len(terms) == 1:
            self._ranges[terms[0][0]] = self._meet(ends, self._ranges[terms[0][0]])
        else:
            self._constraints[terms] = self._meet(ends, self._constraints.get(terms, ends))

    def _meet(self, *both: Range) -> Range:
        low, high = common_range(both)
        self._is_contradicted |= low is not None and high is not None and low > high
        return low, high
