"""The likelihoods of imprecise outputs, and the chances of new readings, as formulas of the coordinates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.formulas.expression import variables_of
from icthmc_dsl.model.outputs import (
    Categorical,
    CredalMixture,
    Density,
    Distribution,
    Mixture,
    Part,
    Ranged,
    Varying,
)
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.continuous import Beta, Gamma, Weibull
from icthmc_dsl.model.outputs.formula import Formula, NoFormula, Point, Read, Stretch
from icthmc_dsl.model.outputs.kinds import POINT, RANGE, alike_rows, ranges_of, values_of, with_plain_points
from icthmc_dsl.model.outputs.readings import Among, Column
from icthmc_dsl.model.outputs.sheet import Draws, Sheet
from icthmc_dsl.model.parameters.numbers import KNOWN, Affine, Formulas, Numbers
from icthmc_dsl.model.parameters.output_coordinates import OutputCoordinates
from icthmc_dsl.model.queries.questions import Expectation, Question

_MOST_FACTORS = 200  # uncertain readings of one subject at one time; each deepens the formula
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
        inputs = {name: _taken(each, firsts) for name, each in inputs.items()}
        return Formulas(formula.expression, known, inputs, len(firsts)), places.ravel()


def _taken(forms: Affine, entries: Ints) -> Affine:
    return Affine(forms.constant[entries], forms.coordinate[entries], forms.factor[entries])


class _Factor(NamedTuple):
    """The readings of one part that share a formula."""

    draws: Draws
    part: Part
    greatest: Floats  # of each of the draws in each state
    example: int  # one of them
    is_spelt: bool  # whether the formula holds the reading itself
    is_mass: bool

    def formula(self, lines: Ints, places: Ints, coordinates: OutputCoordinates, own: _Variables) -> Formula:
        """For pairs of a reading and a place among the part's states. Raises NoFormula."""
        whole: Any = self.part.distribution
        shares = [
            own.of_forms(_taken(coordinates.shares, each[places])) for each in coordinates.of_part[self.part]
        ]
        coupled = {name for group in whole.sums for name in group}
        lifted = self._lifted(whole, lines, places, coordinates.parameters, own)
        member = lifted.member_formula(shares, [name in coupled for name in whole.ends])
        reads = [self._read(column, lines, own) for column in self.draws.columns]
        log = member.log_formula(tuple(reads) if len(reads) > 1 else reads[0])
        return _divided(log, self.greatest[lines, self.part.states[places]], own)

    def _read(self, column: Column, lines: Ints, own: _Variables) -> Read | None:
        number, code = float(column.numbers[self.example]), column.codes[self.example]
        if not np.isnan(number):
            if self.is_spelt:
                return Among(frozenset([number]))
            return Point(own.of_values(column.numbers[lines]), self.is_mass)
        if code < 0 or self.is_spelt:
            return column.readings[code] if code >= 0 else None
        ranges = ranges_of(column.readings, column.codes[lines])
        ends = (ranges.low[:, 0], ranges.high[:, 0])
        return Stretch(*(own.of_values(end) if np.isfinite(end[0]) else None for end in ends))

    def _lifted(self, item: Any, lines: Ints, places: Ints, parameters: Affine, own: _Variables) -> Any:
        """A distribution, or a piece of one, with a `Formula` for each number."""

        def lift(piece: Any) -> Any:
            return self._lifted(piece, lines, places, parameters, own)

        match item:
            case Density() | str() | bool():
                return item
            case Varying():
                values = {name: own.of_values(self.draws.covariates[name][lines]) for name in item.covariates}
                stated = item.as_stated
                values |= {name: lift(each) for name, each in stated.by_state.items()}
                for name, unknowns in stated.unknowns.items():
                    values[name] = own.of_forms(_taken(parameters, unknowns[places % len(unknowns)]))
                return fm.substituted(stated.expression, values)
            case tuple():
                return tuple(map(lift, item))
            case dict():
                return {label: lift(piece) for label, piece in item.items()}
            case Distribution():
                whole: Any = item
                return _rescaled(
                    replace(whole, **{f.name: lift(getattr(item, f.name)) for f in fields(whole)})
                )
        numbers = np.ravel(item)
        return Formula.of(numbers[0]) if (numbers == numbers[0]).all() else own.of_values(numbers[places])


def _rescaled(lifted: Distribution) -> Distribution:
    """Precise probabilities may miss 1 by a little."""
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
    factors: list[_Factor] = []
    terms = [np.zeros((5, 0), dtype=np.int64)]  # a cell of the table, a factor, a reading, a place, a flag
    for factor, lines, is_uncertain, lacks_formula in (x for draws in sheet.draws for x in _factors(draws)):
        line, place = np.nonzero(is_uncertain)
        cell = factor.draws.row[lines[line]] * sheet.greatest.shape[1] + factor.part.states[place]
        kind = np.full(len(cell), len(factors))
        terms.append(np.array([cell, kind, lines[line], place, lacks_formula[line, place]]))
        factors.append(factor)
    table = np.hstack(terms)
    table = table[:, sheet.greatest.flat[table[0]] > -np.inf]
    table = table[:, ~np.isin(table[0], table[0, table[4] > 0])]
    cell, kind, line, place, _ = table[:, np.lexsort(table[1::-1])]
    formulas: list[Formulas] = []
    first = 0
    for alike in alike_cells(cell, kind):
        own, cells = _Variables(), cell[alike[:, 0]]
        try:
            parts = [factors[kind[at[0]]].formula(line[at], place[at], coordinates, own) for at in alike.T]
        except NoFormula:
            continue
        if scale is not None:
            parts.append(own.of_values(scale.flat[cells]))
        found, places = own.formulas(fm.product(parts))
        number.flat[cells] = first + places
        formulas.append(found)
        first += found.size
    return Numbers(number, formulas)


def alike_cells(cell: Ints, kind: Ints) -> Iterator[Ints]:
    """The terms of the cells that have the same factors, as cells x factors."""
    _, starts, counts = np.unique(cell, return_index=True, return_counts=True)
    for count in np.unique(counts[counts <= _MOST_FACTORS]):
        terms = starts[counts == count, None] + np.arange(count)
        yield from (terms[group] for group in groups(*kind[terms].T))


def groups(*keys: Any) -> list[Ints]:
    """The places at which all the keys are equal."""
    order = np.lexsort(keys)
    ordered = np.array(keys)[:, order]
    return np.split(order, np.flatnonzero((ordered[:, 1:] != ordered[:, :-1]).any(axis=0)) + 1)


def _factors(draws: Draws) -> Iterator[tuple[_Factor, Ints, Bools, Bools]]:
    """Each with its readings, and for those x its states: which are uncertain, and which lack a formula."""
    draws = draws._replace(columns=list(map(with_plain_points, draws.columns)))
    output, columns, covariates, _ = draws
    greatest, least = (output.log_likelihood(columns, covariates, side) for side in (False, True))
    for kinds, rows in alike_rows(columns):
        is_point = kinds == [POINT]
        are_masses = (
            output.are_masses(columns[0], covariates, rows) if is_point else np.zeros(len(rows), bool)
        )
        for part in (part for part in output.parts if part.ends):
            whole = part.distribution
            high, low = (side[np.ix_(rows, part.states)] for side in (greatest, least))
            lacks = np.zeros(high.shape, dtype=bool)
            if is_point:
                points = columns[0].numbers[rows]
                # A count that is spelt out is a power, which unlike a logarithm has a value at 0.
                is_spelt = are_masses & ((low == -np.inf).any(axis=1) | (not whole.takes_any_number))
                keys = [are_masses, is_spelt, np.where(is_spelt, points, 0)]
                lacks |= (np.isin(points, limits_of(whole)) & ~are_masses)[:, None]
            elif len(kinds) == 1 and (kinds != [RANGE] or whole.has_masses):
                is_spelt = np.ones(len(rows), dtype=bool)
                keys = [columns[0].codes[rows]]
                values = values_of(columns[0].readings[kinds[0]]) if kinds != [RANGE] else []
                lacks |= whole.has_density and not all(isinstance(value, str) for value in values)
            else:
                is_spelt = np.zeros(len(rows), dtype=bool)
                ranges = (
                    ranges_of(c.readings, c.codes[rows])
                    for c, k in zip(columns, kinds, strict=True)
                    if k == RANGE
                )
                keys = [is_spelt, *(np.isinf(end[:, 0]) for each in ranges for end in (each.low, each.high))]
            stays_in_logs = ~is_spelt & (is_point and isinstance(whole, Ranged))
            lacks |= (high < _LEAST_LOG) & ~stays_in_logs[:, None]
            for group in groups(*keys):
                one = group[0]
                factor = _Factor(
                    draws, part, greatest, int(rows[one]), bool(is_spelt[one]), bool(are_masses[one])
                )
                yield factor, rows[group], low[group] < high[group], lacks[group]


def limits_of(distribution: Distribution) -> list[float]:
    """The points at which a density may be a limit that its formula does not give."""
    match distribution:
        case Ranged():
            return limits_of(distribution.low)
        case Mixture() | CredalMixture():
            return [point for member in distribution.members for point in limits_of(member)]
        case Gamma() | Weibull() | Beta():
            return list(distribution.support)
    return []
