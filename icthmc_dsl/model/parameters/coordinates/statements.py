"""A statement's numbers as formulas of the coordinates, where they follow time or are not linear."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.formulas.expression import Expression, evaluate, parts_without, variables_of
from icthmc_dsl.model.formulas.loops import FIRST, Frame
from icthmc_dsl.model.formulas.margins import with_margin_outside
from icthmc_dsl.model.parameters.coordinates.algebra import (
    Piece,
    between,
    chained,
    of_input,
    of_number,
    taken,
)
from icthmc_dsl.model.parameters.coordinates.allocation import Coordinates
from icthmc_dsl.model.parameters.coordinates.forms import Forms
from icthmc_dsl.model.parameters.coordinates.variants import Ties, Variants
from icthmc_dsl.model.parameters.joint import CONSTANT, Clause, Linear, Role, Term
from icthmc_dsl.model.parameters.joint.grouping import ByLabel
from icthmc_dsl.model.parameters.numbers import Affine, Formulas
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Setting:
    """The lines of a table, which are regimes or initial sets, and what a statement's names mean in each."""

    count: int
    covariates: Mapping[str, Floats]
    parameters: Forms  # one line
    column: Ints  # of each unknown, or -1
    growing: frozenset[str] = frozenset()
    radius: Floats | None = None

    def formulas(self, expression: Expression, frame: Frame, parameters: Mapping[str, Ints]) -> Formulas:
        """An entry for each line and iteration, line by line."""
        line, iteration = np.divmod(np.arange(self.count * frame.size), frame.size)
        known: dict[str, Floats] = {}
        inputs: dict[str, Affine] = {}
        growing: set[str] = set()
        for name in sorted(variables_of(expression)):
            if name in parameters:
                inputs[name] = self.parameters.affine(0 * line, parameters[name][iteration])
            elif name in frame.values:
                known[name] = frame.values[name][iteration].astype(np.float64)
            else:
                known[name] = self.covariates[name][line]
                growing |= self.growing & {name}
        radius = self.radius[line] if growing and self.radius is not None else None
        return Formulas(expression, known, inputs, len(line), frozenset(growing), radius)


@dataclass(frozen=True, eq=False)
class Statement:
    clause: Clause
    setting: Setting
    # For a hull, the weights of each iteration's points in turn. Otherwise each iteration's share of the
    # way from its low end to its high end.
    weights: Forms
    variant: Ints  # lines x iterations

    @classmethod
    def of(cls, clause: Clause, setting: Setting, coordinates: Coordinates) -> "Statement":
        is_hull = clause.role is Role.HULL
        is_needed = clause.is_wide & (setting.column[clause.subjects] >= 0).any(axis=1)
        keys = list(_steady_parts(clause, setting)) if clause.is_wide else []
        ties = Ties.of(clause.size, [(clause, np.arange(clause.size))])
        variants = Variants.of(keys, np.broadcast_to(is_needed, (setting.count, clause.size)), ties)
        weights = _hull_weights(clause, variants, coordinates) if is_hull else variants.shares(coordinates)
        return cls(clause, setting, weights, variants.variant)

    @property
    def columns(self) -> Ints:
        """Iterations x subjects."""
        return self.setting.column[self.clause.subjects]

    def pieces(self, wanted: Bools | None = None) -> Iterator[Piece]:
        """For the places in the table that are `wanted`, or else for all."""
        for rows, subject, formulas in self._formulas():
            line, row = np.divmod(np.arange(formulas.size), len(rows))
            column = self.columns[rows[row], subject]
            kept = np.flatnonzero((column >= 0) & (True if wanted is None else wanted[line, column]))
            yield Piece(line[kept], column[kept], taken(formulas, kept))

    def _formulas(self) -> Iterator[tuple[Ints, int, Formulas]]:
        """Some iterations, which of their subjects, and an entry for each line and iteration."""
        clause = self.clause
        if formula := clause.formula:
            rows = np.arange(clause.size)
            ends = [self.setting.formulas(end, formula.frame, formula.parameters) for end in formula.ends]
            yield rows, 0, self._between(ends, rows)
            return
        for rows in _alike_rows(clause):
            sums = [self._sum(form, rows) for form in clause.forms]
            if clause.role is Role.HULL:
                yield from ((rows, subject, each) for subject, each in enumerate(sums))
            else:
                yield rows, 0, self._between(sums, rows)

    def _between(self, ends: Sequence[Formulas], rows: Ints) -> Formulas:
        if len(ends) == 1:
            return ends[0]
        return between(ends[0], ends[1], self._in_each_line(self.weights, rows), self.clause.value_span)

    def _in_each_line(self, forms: Forms, entries: Ints) -> Affine:
        return forms.affine(np.arange(self.setting.count)[:, None] % len(forms.constant), entries)

    def _sum(self, form: Linear, rows: Ints) -> Formulas:
        span = self.clause.value_span
        counts = self.clause.point_counts if self.clause.role is Role.HULL else None
        products = []
        for point, (term, entries) in enumerate(_slots(form, rows)):
            coefficient = with_margin_outside(term.coefficient)
            factors = [self.setting.formulas(coefficient, term.frame.take(entries), {})]
            if counts is not None:
                weights = (counts.cumsum() - counts)[rows] + point
                factors.append(of_input(self._in_each_line(self.weights, weights)))
            elif term.unknowns[entries[0]] != CONSTANT:
                factors.append(of_input(self._in_each_line(self.setting.parameters, term.unknowns[entries])))
            products.append(chained("*", factors, span))
        return chained("+", products, span) if products else of_number(0, self.setting.count * len(rows))


def _hull_weights(clause: Clause, variants: Variants, coordinates: Coordinates) -> Forms:
    counts = clause.point_counts
    sizes = counts[variants.first[1]]
    forms = [
        form
        for size, is_pooled in zip(sizes.tolist(), variants.is_pooled.tolist(), strict=True)
        for form in coordinates.distribution([(Fraction(0), Fraction(1))] * size, is_pooled)
    ]
    owner = variants.owner.repeat(counts, axis=1)
    line, weight = np.nonzero(owner >= 0)
    point = weight - (counts.cumsum() - counts).repeat(counts)[weight]
    which = (sizes.cumsum() - sizes)[owner[line, weight]] + point
    return Forms.fixed(np.zeros(owner.shape)).overlaid(line, weight, forms, which)


def _alike_rows(clause: Clause) -> Iterator[Ints]:
    """The iterations, in groups to which each term gives equally many entries."""
    counts = [
        np.bincount(term.rows[chosen], minlength=clause.size)
        for form in clause.forms
        for term in form
        for chosen in (term.unknowns == CONSTANT, term.unknowns != CONSTANT)
    ]
    firsts, kind = distinct_rows(counts, clause.size)
    rows = ByLabel(kind, np.arange(clause.size))
    return (np.array(rows[each]) for each in range(len(firsts)))


def _slots(form: Linear, rows: Ints) -> Iterator[tuple[Term, Ints]]:
    """For iterations that are alike: a term, and one of its entries in each."""
    for term in form:
        firsts = term.rows.searchsorted(rows)
        yield from ((term, firsts + rank) for rank in range(len(term.entries(rows[0]))))


def _steady_parts(clause: Clause, setting: Setting) -> Iterator[Floats]:
    """Lines x iterations. Where all of these agree, an iteration's ends are the same formulas."""
    formula = clause.formula
    ends = [(end, formula.frame, np.arange(clause.size)) for end in formula.ends] if formula else []
    for rows in () if formula else _alike_rows(clause):
        slots = (slot for form in clause.forms for slot in _slots(form, rows))
        ends += [(term.coefficient, term.frame.take(entries), rows) for term, entries in slots]
    # A subject's first time only places its course on the clock.
    moving = {*setting.growing, FIRST, *(formula.parameters if formula else ())}
    for end, frame, rows in ends:
        for part in parts_without(moving.difference(frame.values), end):
            if not variables_of(part).issubset(frame.values):
                found = setting.formulas(part, frame, {})
                try:
                    columns = [evaluate(part, found.known, found.size)]
                except ModelError:  # a condition guards it
                    columns = list(found.known.values())
                for column in columns:
                    key = np.zeros((setting.count, clause.size))
                    key[:, rows] = column.reshape(setting.count, len(rows))
                    yield key
