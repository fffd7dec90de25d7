"""A density that the model gives as a formula."""

from __future__ import annotations  # numpy.random is slow to import

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.model.arrays import Floats, Ints, groups
from icthmc_dsl.model.formulas.expression import Expression, Operation, estimate, evaluate
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter, Ranges
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.outputs.logarithmic import evaluate_widely
from icthmc_dsl.records import dataclass

if TYPE_CHECKING:
    from icthmc_dsl.model.outputs.integrals import Integrand


@dataclass(frozen=True, eq=False)
class Density(Distribution):
    """A likelihood is NaN where the formula is undefined or its integral cannot be enclosed."""

    formula: Expression
    variable: str
    constants: Mapping[str, float]  # loop variables
    low: float
    high: float
    total: float = 1.0  # the formula's integral, by which it is rescaled
    # Its `param`s and fitted numbers, by their names in the formula. With any, it is not rescaled.
    parameters: dict[str, Any] = field(default_factory=dict)
    needs_proof: bool = True  # of its integrals; no bound rests on those of a fit's search

    has_density = True

    def fixed(self, values: Mapping[str, Parameter] | None = None) -> Density:
        """With its parameters among the constants. Each must have one value, unless these replace them."""
        numbers = {name: np.ravel(each)[0] for name, each in (values or self.parameters).items()}
        return replace(self, constants={**self.constants, **numbers}, parameters={})

    def _members(self, count: int) -> Iterator[tuple[Density, Ints]]:
        """For parameters that have so many entries along their last axis: each with those that it serves."""
        columns = {n: np.broadcast_to(np.atleast_2d(x)[0], count) for n, x in self.parameters.items()}
        for own in groups(*columns.values()):
            yield self.fixed({name: column[own] for name, column in columns.items()}), own

    def _by_state(self, rows: int, ask: Callable[[Density], Floats]) -> Floats:
        """A formula takes no covariates, so its parameters are the same in every row."""
        count = max(np.atleast_2d(each).shape[1] for each in self.parameters.values())
        result = np.empty((rows, count))
        for member, states in self._members(count):
            result[:, states] = ask(member)
        return result

    @property
    def integrand(self) -> Integrand:
        from icthmc_dsl.model.outputs.integrals import Integrand  # interval arithmetic is slow to import

        return Integrand(self.formula, self.variable, self.constants)

    def log_density(self, points: Floats) -> Floats:
        if self.parameters:
            return self._by_state(len(points), lambda member: member.log_density(points))
        log = self._log_in_floats(points)
        if isinstance(self.formula, Operation):
            value, error = estimate(self.formula, self._values(points))
            cancels = (error > 1e-9 * np.abs(value)) & (points >= self.low) & (points <= self.high)
            unique, kinds = np.unique(points[cancels], return_inverse=True)
            exact = np.array([self._log_exactly(point) for point in unique])[kinds]
            log[cancels] = np.where(np.isnan(exact), log[cancels], exact)
        return log

    def _values(self, points: Floats) -> dict[str, Floats]:
        return {**{k: np.full(points.shape, v) for k, v in self.constants.items()}, self.variable: points}

    def _log_exactly(self, point: float) -> float:
        try:
            return np.log(evaluate(self.formula, self._values(np.array([point])), 1)[0] / self.total)
        except ModelError:
            return np.nan

    def _log_in_floats(self, points: Floats) -> Floats:
        _, sign, log = evaluate_widely(self.formula, {**self.constants, self.variable: points})
        # Analysis has checked the sign, so a tiny negative value is the rounding of a zero.
        log = np.where(sign >= 0, log - np.log(self.total), np.where(log < -30, -np.inf, np.nan))
        return np.where((points >= self.low) & (points <= self.high), log, -np.inf)

    def log_probability(self, ranges: Ranges) -> Floats:
        from icthmc_dsl.model.outputs.integrals import log_middle

        if self.parameters:
            return self._by_state(len(ranges.low), lambda member: member.log_probability(ranges))
        ends = np.clip(np.hstack([ranges.low, ranges.high]), self.low, self.high)
        ends, kinds = np.unique(ends, axis=0, return_inverse=True)
        cuts = np.unique(ends if self.needs_proof else np.append(ends, [self.low, self.high]))
        if len(cuts) == 1:
            return np.full(ranges.low.shape, -np.inf)
        places = np.searchsorted(cuts, ends)
        constants = tuple(self.constants.items())
        panels = _log_masses(self.formula, self.variable, constants, cuts.tobytes(), self.needs_proof)
        log = log_middle(*(log_sums(each, *places.T) for each in panels))
        return log[kinds.ravel(), None] - np.log(self.total)

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        if self.parameters:
            draws = np.empty(count)
            for member, rows in self._members(count):
                draws[rows] = member.sample(random, len(rows))
            return draws
        boxes = self.integrand.table(self.low, self.high)
        masses = np.exp(boxes.least) + np.exp(boxes.most)
        drawn = boxes.take(random.choice(len(masses), count, p=masses / masses.sum()))
        # An endless box is drawn from near its start.
        low = np.where(np.isinf(drawn.low), 2 * drawn.high, drawn.low)
        return random.uniform(low, np.where(np.isinf(drawn.high), 2 * drawn.low, drawn.high))

    def _density_formula(self, x: Formula) -> Formula:
        numbers = {**self.constants, **self.parameters}
        values = {name: Formula.of(value) for name, value in numbers.items()} | {self.variable: x}
        if self.parameters:
            result = fm.substituted(log_of(self.formula), values)
        else:
            result = fm.log(fm.substituted(self.formula, values) / self.total)
        for end, test in ((self.low, ">="), (self.high, "<=")):
            result = fm.only_if(fm.call(test, x, end), result) if np.isfinite(end) else result
        return result


def log_of(formula: Expression) -> Expression:
    """The logarithm, with exponentials and powers taken out of the product, so that they cannot underflow."""
    logs: list[Formula] = []

    def rest(part: Expression, sign: int) -> Formula:
        if not isinstance(part, Operation):
            return Formula(part)
        first, last = part.operands[0], part.operands[-1]
        if set(part.operators) <= {"*", "/"}:
            product = rest(first, sign)
            for name, factor in zip(part.operators, part.operands[1:], strict=True):
                product = product * rest(factor, sign) if name == "*" else product / rest(factor, -sign)
            return product
        if part.operators == ("exp",):
            log = Formula(first)
        elif part.operators == ("^",) and not (isinstance(last, Fraction) and last.denominator == 1):
            log = Formula(last) * fm.log(Formula(first))
        else:
            return Formula(part)
        logs.append(log if sign > 0 else -log)
        return Formula.of(1)

    return fm.total([fm.log(rest(formula, 1)), *logs]).expression


@lru_cache(maxsize=64)  # a fit moves one number at a time, which leaves most states' integrals as they were
def _log_masses(
    formula: Expression,
    variable: str,
    constants: tuple[tuple[str, float], ...],
    cuts: bytes,
    needs_proof: bool,
) -> tuple[Floats, Floats]:
    from icthmc_dsl.model.outputs.integrals import Integrand
    from icthmc_dsl.model.outputs.quadrature import log_masses

    integrand, ends = Integrand(formula, variable, dict(constants)), np.frombuffer(cuts)
    found = None if needs_proof else log_masses(integrand, ends)
    return integrand.enclose(ends)[:2] if found is None else (found, found)


def log_sums(logs: Floats, first: Ints, end: Ints) -> Floats:
    """Over each run of panels, from runs whose lengths are powers of 2. Differences would cancel."""
    sums = np.full(len(first), -np.inf)
    lengths = end - first
    for bit in range(int(lengths.max()).bit_length()):
        has_bit = (lengths >> bit) % 2 == 1
        sums[has_bit] = np.logaddexp(sums[has_bit], logs[first[has_bit]])
        first = first + (has_bit << bit)
        logs = np.logaddexp(logs[: -(2**bit)], logs[2**bit :])
    return sums
