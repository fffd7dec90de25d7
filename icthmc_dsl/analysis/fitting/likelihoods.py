"""Each row's log-likelihood in each state, as a formula of the fitted numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from icthmc_dsl.analysis.fitting.marks import number_named, variable_name
from icthmc_dsl.analysis.fitting.posing import formulas_of
from icthmc_dsl.data import Observations
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs import BadRow, Density, Distribution, Output, Part, Varying
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.formula import Formula, NoFormula, Point, Read, Stretch
from icthmc_dsl.model.outputs.kinds import POINT, RANGE, alike_rows, ranges_of, values_of, with_plain_points
from icthmc_dsl.model.outputs.readings import Among, Column
from icthmc_dsl.model.outputs.sheet import Draws
from icthmc_dsl.model.outputs.varying import covariates_of
from icthmc_dsl.model.parameters.coordinates.algebra import Piece, table
from icthmc_dsl.model.parameters.likelihood_numbers import alike_cells, groups, limits_of
from icthmc_dsl.model.parameters.numbers import KNOWN, Numbers
from icthmc_dsl.model.specification import Specification


def is_fitted(covariates: Any) -> bool:
    return any(number_named(name) is not None for name in covariates)


@dataclass(frozen=True, eq=False)
class _Unweighed(Output):
    """It reads its cells as the output does, but says nothing about the state."""

    def log_likelihood(
        self, columns: Sequence[Column], covariates: Mapping[str, Floats] | None = None, least: bool = False
    ) -> Floats:
        return np.zeros((len(columns[0].numbers), self.size))


@dataclass(frozen=True, eq=False)
class Readings:
    """Those of the outputs that hold fitted numbers, and the log-likelihood of all else in each row."""

    draws: Sequence[Draws]
    rest: Floats

    @classmethod
    def of(cls, symbolic: Specification, observations: Observations) -> "Readings":
        fitted = [each for each in symbolic.outputs if is_fitted(each.covariates)]
        if not (fitted or observations.cohort.lower_log_likelihood is not None):
            return cls((), observations.cohort.log_likelihood)
        unweighed = {each: _Unweighed(each.components, each.parts, each.angle_span) for each in fitted}
        rest, draws = observations.apart(symbolic.with_outputs(dict(unweighed)), fitted)
        return cls(
            [each._replace(columns=list(map(with_plain_points, each.columns))) for each in draws], rest
        )

    def at(self, values: Floats) -> Floats:
        """Rows x states. It is NaN throughout where the values give a parameter that is not allowed."""
        try:
            return self.total([_weighed(each, values) for each in self.draws])
        except BadRow:
            return np.full(self.rest.shape, np.nan)

    def total(self, logs: Sequence[Floats]) -> Floats:
        result = self.rest.copy()
        for draws, own in zip(self.draws, logs, strict=True):
            np.add.at(result, draws.row, own)
        return result

    def numbers(self, values: Floats) -> tuple[Floats, Numbers, Bools]:
        """The log-likelihoods at the values, their formulas, and the cells that have none. Raises BadRow."""
        logs = [_weighed(each, values) for each in self.draws]
        whole, size = self.total(logs), self.rest.shape[1]
        fixed = self.total(list(map(_without_fitted, self.draws, logs)))
        factors: list[_Factor] = []
        terms = [np.zeros((5, 0), dtype=np.int64)]  # a cell, a factor, a reading, a place, a flag
        for draws in self.draws:
            for factor, lines, lacks_formula in _factors(draws, values):
                line, place = np.indices((len(lines), len(factor.part.states))).reshape(2, -1)
                cell = draws.row[lines[line]] * size + factor.part.states[place]
                terms.append(
                    np.array(
                        [cell, np.full(len(cell), len(factors)), lines[line], place, lacks_formula[line]]
                    )
                )
                factors.append(factor)
        found = np.hstack(terms)
        found = found[:, whole.flat[found[0]] > -np.inf]
        moves = np.zeros(whole.shape, dtype=bool)
        moves.flat[found[0]] = True
        found = found[:, ~np.isin(found[0], found[0, found[4] > 0])]
        cell, kind, line, place, _ = found[:, np.lexsort(found[1::-1])]
        pieces = []
        for alike in alike_cells(cell, kind) if len(cell) else ():
            known: dict[str, Floats] = {}
            cells = cell[alike[:, 0]]
            try:
                parts = [factors[kind[at[0]]].formula(line[at], place[at], known) for at in alike.T]
            except NoFormula:
                continue
            if fixed.flat[cells].any():
                parts.append(_known(fixed.flat[cells], known))
            formulas = formulas_of(fm.total(parts).expression, known, len(cells))
            if formulas.inputs:
                pieces.append(Piece(cells // size, cells % size, formulas))
            else:
                moves.flat[cells] = False
        numbers = table(whole.shape, pieces)
        return whole, numbers, moves & (numbers.number == KNOWN)


def _with_values(draws: Draws, values: Floats) -> dict[str, Floats]:
    lines = len(draws.row)
    return {**draws.covariates, **{variable_name(k): np.broadcast_to(x, lines) for k, x in enumerate(values)}}


def _weighed(draws: Draws, values: Floats) -> Floats:
    covariates = _with_values(draws, values)
    return draws.output.log_likelihood(draws.columns, {n: covariates[n] for n in draws.output.covariates})


def _fitted_parts(output: Output) -> list[Part]:
    return [part for part in output.parts if is_fitted(covariates_of(part.distribution))]


def _without_fitted(draws: Draws, logs: Floats) -> Floats:
    logs = logs.copy()
    for part in _fitted_parts(draws.output):
        logs[:, part.states] = 0
    return logs


def _known(values: Any, known: dict[str, Floats]) -> Formula:
    known[name := f"known {len(known)}"] = np.asarray(values, dtype=np.float64)
    return Formula.named(name)


class _Factor(NamedTuple):
    """The readings of one part that share a formula."""

    draws: Draws
    part: Part
    example: int  # one of them
    is_spelt: bool  # whether the formula holds the reading itself
    is_mass: bool

    def formula(self, lines: Ints, places: Ints, known: dict[str, Floats]) -> Formula:
        """For pairs of a reading and a place among the part's states. Raises NoFormula."""
        (column,) = self.draws.columns
        return self._lifted(self.part.distribution, lines, places, known).log_formula(
            self._read(column, lines, known)
        )

    def _read(self, column: Column, lines: Ints, known: dict[str, Floats]) -> Read:
        number = float(column.numbers[self.example])
        if not np.isnan(number):
            return (
                Among(frozenset([number]))
                if self.is_spelt
                else Point(_known(column.numbers[lines], known), self.is_mass)
            )
        if self.is_spelt:
            return column.readings[column.codes[self.example]]
        ranges = ranges_of(column.readings, column.codes[lines])
        ends = (ranges.low[:, 0], ranges.high[:, 0])
        return Stretch(*(_known(end, known) if np.isfinite(end[0]) else None for end in ends))

    def _lifted(self, item: Any, lines: Ints, places: Ints, known: dict[str, Floats]) -> Any:
        """A distribution, or a piece of one, with a `Formula` for each number."""

        def lift(piece: Any) -> Any:
            return self._lifted(piece, lines, places, known)

        match item:
            case Density() | str() | bool():
                return item
            case Varying():
                values = {
                    name: Formula.named(name)
                    if is_fitted([name])
                    else _known(self.draws.covariates[name][lines], known)
                    for name in item.covariates
                }
                return fm.substituted(item.expression, values | lift(dict(item.by_state)))
            case tuple():
                return tuple(map(lift, item))
            case dict():
                return {label: lift(piece) for label, piece in item.items()}
            case Distribution():
                whole: Any = item
                return replace(whole, **{f.name: lift(getattr(item, f.name)) for f in fields(whole)})
        numbers = np.ravel(item)
        return Formula.of(numbers[0]) if (numbers == numbers[0]).all() else _known(numbers[places], known)


def _factors(draws: Draws, values: Floats) -> Iterator[tuple[_Factor, Ints, Bools]]:
    """Each with its readings, and which of those lack a formula."""
    output, columns = draws.output, draws.columns
    column = columns[0]
    for kinds, rows in alike_rows(columns):
        is_point = kinds == [POINT]
        none = np.zeros(len(rows), dtype=bool)
        are_masses = output.are_masses(column, _with_values(draws, values), rows) if is_point else none
        for part in _fitted_parts(output):
            whole, lacks = part.distribution, none
            if len(columns) > 1:  # only the weights of a mixture are fitted
                is_spelt, keys, lacks = none, [none], ~none
            elif is_point:
                points = column.numbers[rows]
                is_spelt = are_masses & (not whole.takes_any_number)
                keys = [are_masses, np.where(is_spelt, points, 0)]
                lacks = np.isin(points, limits_of(whole)) & ~are_masses
            elif kinds != [RANGE] or whole.has_masses:
                is_spelt, keys = ~none, [column.codes[rows]]
                listed = values_of(column.readings[kinds[0]]) if kinds != [RANGE] else []
                lacks = none | (whole.has_density and not all(isinstance(value, str) for value in listed))
            else:
                ranges = ranges_of(column.readings, column.codes[rows])
                is_spelt, keys = none, [np.isinf(end[:, 0]) for end in (ranges.low, ranges.high)]
            for group in groups(*keys):
                one = group[0]
                factor = _Factor(draws, part, int(rows[one]), bool(is_spelt[one]), bool(are_masses[one]))
                yield factor, rows[group], lacks[group]
