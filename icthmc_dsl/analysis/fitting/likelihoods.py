"""Each row's log-likelihood in each state, as a formula of the fitted numbers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from icthmc_dsl.analysis.fitting.marks import number_named, variable_name
from icthmc_dsl.analysis.fitting.posing import formulas_of
from icthmc_dsl.data import Observations
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs import BadRow, Output, Part, Varying
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.factors import Factor, Lifting, alike_cells, factors_of
from icthmc_dsl.model.outputs.formula import Formula, NoFormula
from icthmc_dsl.model.outputs.kinds import POINT, alike_rows, with_plain_points
from icthmc_dsl.model.outputs.readings import Column
from icthmc_dsl.model.outputs.sheet import Draws
from icthmc_dsl.model.outputs.varying import covariates_of
from icthmc_dsl.model.parameters.coordinates.algebra import Piece, table
from icthmc_dsl.model.parameters.numbers import KNOWN, Numbers
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.records import dataclass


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

    def lacks_vector(self, values: Floats) -> bool:
        """Whether a vector has no likelihood at these values, as when censored components are correlated."""
        try:
            return any(np.isnan(_weighed(each, values)).any() for each in self.draws if each.columns[1:])
        except BadRow:
            return False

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
        factors: list[Factor] = []
        terms = [np.zeros((5, 0), dtype=np.int64)]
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
        pieces = []
        for cells, alike in alike_cells(found):
            known: dict[str, Floats] = {}
            try:
                parts = [_Lifting(factors[k], lines, places, known).formula() for k, lines, places in alike]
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


@dataclass(frozen=True, eq=False)
class _Lifting(Lifting):
    values: dict[str, Floats]  # of the known variables, to which it adds

    def formula(self) -> Formula:
        """Raises NoFormula."""
        return self.lifted(self.factor.part.distribution).log_formula(self.read())

    def known(self, values: Any) -> Formula:
        return _known(values, self.values)

    def varying(self, parameter: Varying) -> Formula:
        values = {
            name: Formula.named(name) if is_fitted([name]) else self.covariate(name)
            for name in parameter.covariates
        }
        return fm.substituted(parameter.expression, values | self.lifted(dict(parameter.by_state)))


def _factors(draws: Draws, values: Floats) -> Iterator[tuple[Factor, Ints, Bools]]:
    """Each with its readings, and which of those lack a formula."""
    output, columns = draws.output, draws.columns
    column = columns[0]
    for kinds, rows in alike_rows(columns):
        is_point = kinds == [POINT]
        none = np.zeros(len(rows), dtype=bool)
        are_masses = output.are_masses(column, _with_values(draws, values), rows) if is_point else none
        for part in _fitted_parts(output):
            for factor, group, lacks in factors_of(draws, part, kinds, rows, are_masses, may_vanish=False):
                yield factor, rows[group], lacks
