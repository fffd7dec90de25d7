"""The likelihoods of imprecise outputs, and the chances of new readings, as formulas of the coordinates."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.formulas.expression import variables_of
from icthmc_dsl.model.outputs import (
    Categorical,
    Mixture,
    Ranged,
    Varying,
)
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.factors import Factor, Lifting, alike_cells, factors_of
from icthmc_dsl.model.outputs.formula import Formula, NoFormula
from icthmc_dsl.model.outputs.kinds import POINT, alike_rows, with_plain_points
from icthmc_dsl.model.outputs.sheet import Draws, Sheet
from icthmc_dsl.model.parameters.numbers import KNOWN, Affine, Formulas, Numbers
from icthmc_dsl.model.parameters.output_coordinates import OutputCoordinates
from icthmc_dsl.model.queries.questions import Expectation, Question
from icthmc_dsl.records import dataclass

_LEAST_LOG = -700  # of a chance that a float can still be divided by


def likelihood_numbers(sheet: Sheet, coordinates: OutputCoordinates) -> Numbers:
    """Rows x states: each likelihood divided by its greatest. KNOWN where it is certain or has no formula."""
    return _numbers(sheet, coordinates, None)


def payoff_numbers(questions: Sequence[Question], coordinates: OutputCoordinates) -> Numbers | None:
    """Questions x states: the chance of each new reading. None if no imprecise output is forecast."""
    readings = [each.reading if isinstance(each, Expectation) else None for each in questions]
    sheets = list(dict.fromkeys(each[0] for each in readings if each))
    if not sheets:
        return None
    number = np.full((len(questions), sheets[0].greatest.shape[1]), KNOWN)
    formulas: list[Formulas] = []
    for sheet in sheets:
        own = _numbers(sheet, coordinates, np.exp(sheet.greatest))
        asked, rows = np.array([(k, r[1]) for k, r in enumerate(readings) if r and r[0] is sheet]).T
        first = sum(each.size for each in formulas)
        number[asked] = np.where(own.number[rows] == KNOWN, KNOWN, first + own.number[rows])
        formulas += own.formulas
    return Numbers(number, formulas)


@dataclass
class _Variables:
    """Those of one formula, with a value for each of its entries."""

    known: dict[str, Floats] = field(default_factory=dict)
    inputs: dict[str, Affine] = field(default_factory=dict)
    _names: dict[tuple[bytes, ...], str] = field(default_factory=dict)

    def of_values(self, values: Any) -> Formula:
        values = np.asarray(values, dtype=np.float64)
        name = self._names.setdefault((values.tobytes(),), f"known {len(self._names)}")
        self.known[name] = values
        return Formula.named(name)

    def of_forms(self, forms: Affine) -> Formula:
        key = tuple(array.tobytes() for array in vars(forms).values())
        name = self._names.setdefault(key, f"input {len(self._names)}")
        self.inputs[name] = forms
        return Formula.named(name)

    def formulas(self, formula: Formula) -> tuple[Formulas, Ints]:
        """With each distinct entry once, and the place of each among those."""
        used = variables_of(formula.expression)
        known = {name: each for name, each in self.known.items() if name in used}
        inputs = {name: each for name, each in self.inputs.items() if name in used}
        keys = [*self.known.values(), *(array for each in inputs.values() for array in vars(each).values())]
        _, firsts, places = np.unique(np.column_stack(keys), axis=0, return_index=True, return_inverse=True)
        known = {name: each[firsts] for name, each in known.items()}
        inputs = {name: each.take(firsts) for name, each in inputs.items()}
        return Formulas(formula.expression, known, inputs, len(firsts)), places.ravel()


@dataclass(frozen=True, eq=False)
class _Lifting(Lifting):
    coordinates: OutputCoordinates
    own: _Variables

    def formula(self, greatest: Floats) -> Formula:
        """`greatest` is that of each of the draws in each state. Raises NoFormula."""
        part, coordinates = self.factor.part, self.coordinates
        whole: Any = part.distribution
        shares = [
            self.own.of_forms(coordinates.shares.take(each[self.places]))
            for each in coordinates.of_part[part]
        ]
        coupled = {name for group in whole.sums for name in group}
        member = self.lifted(whole).member_formula(shares, [name in coupled for name in whole.ends])
        log = member.log_formula(self.read())
        return _divided(log, greatest[self.lines, part.states[self.places]], self.own)

    def known(self, values: Any) -> Formula:
        return self.own.of_values(values)

    def varying(self, parameter: Varying) -> Formula:
        values = {name: self.covariate(name) for name in parameter.covariates}
        stated = parameter.as_stated
        values |= self.lifted(dict(stated.by_state))
        for name, unknowns in stated.unknowns.items():
            forms = self.coordinates.parameters.take(unknowns[self.places % len(unknowns)])
            values[name] = self.own.of_forms(forms)
        return fm.substituted(stated.expression, values)

    def lifted(self, item: Any) -> Any:
        """Precise probabilities may miss 1 by a little, so they are rescaled."""
        lifted = super().lifted(item)
        if isinstance(lifted, Mixture):
            return replace(lifted, weights=tuple(fm.rescaled(list(lifted.weights))))
        if isinstance(lifted, Categorical):
            given = lifted.probabilities
            return Categorical(dict(zip(given, fm.rescaled(list(given.values())), strict=True)))
        return lifted


def _divided(log: Formula, greatest: Floats, own: _Variables) -> Formula:
    """In logarithms where it can, since a density far out underflows."""
    if branches := log.operands("if"):
        return fm.call("if", branches[0], *(_divided(each, greatest, own) for each in branches[1:]))
    if log.expression is fm.IMPOSSIBLE.expression:
        return Formula(Fraction(0))
    if log.operands("log"):
        return fm.exp(log) * own.of_values(np.exp(-greatest))
    return fm.call("exp", log - own.of_values(greatest))


def _numbers(sheet: Sheet, coordinates: OutputCoordinates, scale: Floats | None) -> Numbers:
    number = np.full(sheet.greatest.shape, KNOWN)
    factors: list[tuple[Factor, Floats]] = []
    terms = [np.zeros((5, 0), dtype=np.int64)]
    for draws in sheet.draws:
        for factor, greatest, lines, is_uncertain, lacks_formula in _factors(draws):
            line, place = np.nonzero(is_uncertain)
            cell = draws.row[lines[line]] * sheet.greatest.shape[1] + factor.part.states[place]
            kind = np.full(len(cell), len(factors))
            terms.append(np.array([cell, kind, lines[line], place, lacks_formula[line, place]]))
            factors.append((factor, greatest))
    table = np.hstack(terms)
    formulas: list[Formulas] = []
    first = 0
    for cells, alike in alike_cells(table[:, sheet.greatest.flat[table[0]] > -np.inf]):
        own, parts = _Variables(), []
        try:
            for which, lines, places in alike:
                factor, greatest = factors[which]
                parts.append(_Lifting(factor, lines, places, coordinates, own).formula(greatest))
        except NoFormula:
            continue
        if scale is not None:
            parts.append(own.of_values(scale.flat[cells]))
        found, entry = own.formulas(fm.product(parts))
        number.flat[cells] = first + entry
        formulas.append(found)
        first += found.size
    return Numbers(number, formulas)


def _factors(draws: Draws) -> Iterator[tuple[Factor, Floats, Ints, Bools, Bools]]:
    """Each with the draws' greatest log-likelihoods, and its own readings.

    Then, for those x its states: which are uncertain, and which lack a formula.
    """
    draws = draws._replace(columns=list(map(with_plain_points, draws.columns)))
    output, columns, covariates, _ = draws
    greatest, least = (output.log_likelihood(columns, covariates, side) for side in (False, True))
    for kinds, rows in alike_rows(columns):
        is_point = kinds == [POINT]
        are_masses = (
            output.are_masses(columns[0], covariates, rows) if is_point else np.zeros(len(rows), bool)
        )
        for part in (part for part in output.parts if part.ends):
            high, low = (side[np.ix_(rows, part.states)] for side in (greatest, least))
            may_vanish = (low == -np.inf).any(axis=1)
            for factor, group, lacks in factors_of(draws, part, kinds, rows, are_masses, may_vanish):
                stays_in_logs = is_point and isinstance(part.distribution, Ranged) and not factor.is_spelt
                underflows = (high[group] < _LEAST_LOG) & (not stays_in_logs)
                yield factor, greatest, rows[group], low[group] < high[group], lacks[:, None] | underflows
