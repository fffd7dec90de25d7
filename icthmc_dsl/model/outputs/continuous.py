"""Families with a density. Each gives its two tails, and a range follows from those."""

from __future__ import annotations  # numpy.random is slow to import

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs import special
from icthmc_dsl.model.outputs.distribution import Distribution, Fault, Parameter, Ranges, possible
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.outputs.normal import Normal, log_below
from icthmc_dsl.model.outputs.special import Tails, gauss_legendre, log_complement
from icthmc_dsl.records import dataclass


def log_between(low: Tails, high: Tails) -> tuple[Floats, Floats]:
    """By the difference of the smaller tails. Also the log of the fraction of the tail that this leaves."""
    is_left = high[0] < low[1]
    near, far = np.where(is_left, high[0], low[1]), np.where(is_left, low[0], high[1])
    log_fraction = log_complement(np.fmin(far - near, 0))
    return near + log_fraction, log_fraction


class Continuous(Distribution):
    has_density = True
    support = (0.0, np.inf)

    @abstractmethod
    def _log_inside(self, points: Floats) -> Floats:
        """The density strictly inside the support."""

    @abstractmethod
    def _log_at_ends(self) -> tuple[Parameter, Parameter]: ...

    @abstractmethod
    def _tails(self, points: Floats) -> Tails: ...

    def log_density(self, points: Floats) -> Floats:
        low, high = self.support
        inside = possible(self._log_inside(points), (points > low) & (points < high))
        at_low, at_high = self._log_at_ends()
        return np.where(points == low, at_low, np.where(points == high, at_high, inside))

    def log_probability(self, ranges: Ranges) -> Floats:
        low, high = np.clip(ranges.low, *self.support), np.clip(ranges.high, *self.support)
        result, log_fraction = log_between(self._tails(low), self._tails(high))
        if (cancels := log_fraction < -5).any():
            coarse, fine = self._by_quadrature(low, high, 6), self._by_quadrature(low, high, 12)
            is_smooth = np.abs(coarse - fine) <= 1e-9 + 1e-14 * np.abs(fine)
            result = np.where(cancels & (is_smooth | (log_fraction < -30)), fine, result)
        return possible(result, low < high)

    def _by_quadrature(self, low: Floats, high: Floats, order: int) -> Floats:
        total: Parameter = -np.inf
        for node, weight in zip(*gauss_legendre(order), strict=True):
            points = low + (high - low) * (node + 1) / 2
            total = np.logaddexp(total, self._log_inside(points) + np.log(weight / 2))
        return total + np.log(high - low)

    def _draw(self, random: np.random.Generator, count: int) -> Floats:
        raise NotImplementedError

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        """A draw that rounds to an end of the support would have no density, or an infinite one."""
        low, high = self.support
        return np.clip(self._draw(random, count), max(low + 1e-300, -1e300), min(high - 2.0**-53, 1e300))


def _if_positive(x: Formula, log_density: Formula) -> Formula:
    return fm.only_if(fm.call(">", x, 0), log_density)


def _positive_tails(x: Formula, below: Formula, above: Formula) -> tuple[Formula, Formula]:
    is_inside = fm.call(">", x, 0)
    return fm.call("if", is_inside, below, 0), fm.call("if", is_inside, above, 1)


def _hazard_formulas(x: Formula, hazard: Formula) -> tuple[Formula, Formula]:
    return _positive_tails(x, 1 - fm.exp(-hazard), fm.exp(-hazard))


def _at_end(shape: Parameter, log_factor: Parameter) -> Floats:
    """The limit of factor * x^(shape - 1) at 0."""
    return np.where(shape == 1, log_factor, np.where(shape < 1, np.inf, -np.inf))


@dataclass(frozen=True, eq=False)
class LogNormal(Continuous):
    meanlog: Parameter
    sdlog: Parameter

    def _log_inside(self, points: Floats) -> Floats:
        return Normal(self.meanlog, self.sdlog).log_density(np.log(points)) - np.log(points)

    def _log_at_ends(self) -> tuple[Parameter, Parameter]:
        return -np.inf, -np.inf

    def _tails(self, points: Floats) -> Tails:
        z = (np.log(points) - self.meanlog) / self.sdlog
        return log_below(z), log_below(-z)

    def _draw(self, random: np.random.Generator, count: int) -> Floats:
        return random.lognormal(self.meanlog, self.sdlog, count)

    def _density_formula(self, x: Formula) -> Formula:
        return _if_positive(x, Normal(self.meanlog, self.sdlog)._density_formula(fm.log(x)) - fm.log(x))

    def _tail_formulas(self, x: Formula) -> tuple[Formula, Formula]:
        return _positive_tails(x, *Normal(self.meanlog, self.sdlog)._tail_formulas(fm.log(x)))


def _hazard_tails(hazard: Floats, log_hazard: Floats) -> Tails:
    return np.where(log_hazard < -40, log_hazard, log_complement(-hazard)), -hazard


@dataclass(frozen=True, eq=False)
class Exponential(Continuous):
    rate: Parameter

    def _log_inside(self, points: Floats) -> Floats:
        return np.log(self.rate) - self.rate * points

    def _log_at_ends(self) -> tuple[Parameter, Parameter]:
        return np.log(self.rate), -np.inf

    def _tails(self, points: Floats) -> Tails:
        return _hazard_tails(self.rate * points, np.log(self.rate) + np.log(points))

    def _draw(self, random: np.random.Generator, count: int) -> Floats:
        return random.standard_exponential(count) / self.rate

    def _density_formula(self, x: Formula) -> Formula:
        return fm.only_if(fm.call(">=", x, 0), fm.log(self.rate) - x * self.rate)

    def _tail_formulas(self, x: Formula) -> tuple[Formula, Formula]:
        return _hazard_formulas(x, x * self.rate)


@dataclass(frozen=True, eq=False)
class Weibull(Continuous):
    shape: Parameter
    scale: Parameter

    def _log_inside(self, points: Floats) -> Floats:
        log_hazard = self._log_hazard(points)
        return np.log(self.shape) - np.log(points) + log_hazard - np.exp(log_hazard)

    def _log_at_ends(self) -> tuple[Parameter, Parameter]:
        return _at_end(self.shape, -np.log(self.scale)), -np.inf

    def _tails(self, points: Floats) -> Tails:
        log_hazard = self._log_hazard(points)
        return _hazard_tails(np.exp(log_hazard), log_hazard)

    def _log_hazard(self, points: Floats) -> Floats:
        return self.shape * (np.log(points) - np.log(self.scale))

    def _draw(self, random: np.random.Generator, count: int) -> Floats:
        return random.weibull(self.shape, count) * self.scale

    def _density_formula(self, x: Formula) -> Formula:
        log_hazard = self._log_hazard_formula(x)
        return _if_positive(x, fm.log(self.shape) - fm.log(x) + log_hazard - fm.exp(log_hazard))

    def _tail_formulas(self, x: Formula) -> tuple[Formula, Formula]:
        return _hazard_formulas(x, fm.exp(self._log_hazard_formula(x)))

    def _log_hazard_formula(self, x: Formula) -> Formula:
        return (fm.log(x) - fm.log(self.scale)) * self.shape


@dataclass(frozen=True, eq=False)
class Gamma(Continuous):
    shape: Parameter
    rate: Parameter

    def _log_inside(self, points: Floats) -> Floats:
        return special.log_poisson(self.shape, self.rate * points) + np.log(self.shape) - np.log(points)

    def _log_at_ends(self) -> tuple[Parameter, Parameter]:
        return _at_end(self.shape, np.log(self.rate)), -np.inf

    def _tails(self, points: Floats) -> Tails:
        return special.gamma_tails(self.shape, self.rate * points)

    def _draw(self, random: np.random.Generator, count: int) -> Floats:
        return random.standard_gamma(self.shape, count) / self.rate

    def _density_formula(self, x: Formula) -> Formula:
        scaled = x * self.rate
        return _if_positive(x, fm.log(scaled) * self.shape - scaled - fm.lgamma(self.shape) - fm.log(x))


@dataclass(frozen=True, eq=False)
class Beta(Continuous):
    a: Parameter
    b: Parameter

    support = (0.0, 1.0)

    def _log_inside(self, points: Floats) -> Floats:
        return special.log_beta_term(self.a, self.b, points, 1 - points) - np.log(points) - np.log1p(-points)

    def _log_at_ends(self) -> tuple[Parameter, Parameter]:
        return _at_end(self.a, np.log(self.b)), _at_end(self.b, np.log(self.a))

    def _tails(self, points: Floats) -> Tails:
        return special.beta_tails(self.a, self.b, points, 1 - points)

    def _draw(self, random: np.random.Generator, count: int) -> Floats:
        return random.beta(self.a, self.b, count)

    def _density_formula(self, x: Formula) -> Formula:
        log_beta = fm.lgamma(self.a) + fm.lgamma(self.b) - fm.lgamma(self.a + self.b)
        inside = fm.log(x) * (self.a - 1) + fm.call("log1p", -x) * (self.b - 1) - log_beta
        return _if_positive(x, fm.only_if(fm.call("<", x, 1), inside))


@dataclass(frozen=True, eq=False)
class StudentT(Continuous):
    df: Parameter
    loc: Parameter
    scale: Parameter

    support = (-np.inf, np.inf)

    def _log_inside(self, points: Floats) -> Floats:
        # The term at x = df / (df + 1) gives the constant without cancelling at large df.
        x, y = self.df / (self.df + 1), 1 / (self.df + 1)
        constant = special.log_beta_term(self.df / 2, 0.5, x, y) + (self.df + 1) / 2 * np.log1p(1 / self.df)
        log_square = 2 * (np.log(np.abs(points - self.loc)) - np.log(self.scale)) - np.log(self.df)
        return constant - np.log(self.scale) - (self.df + 1) / 2 * np.logaddexp(0, log_square)

    def _log_at_ends(self) -> tuple[Parameter, Parameter]:
        return -np.inf, -np.inf

    def _tails(self, points: Floats) -> Tails:
        offset = points - self.loc
        square = (offset / self.scale) ** 2 / self.df
        both, _ = special.beta_tails(self.df / 2, 0.5, 1 / (1 + square), 1 / (1 + 1 / square))
        power_law = self._log_inside(points) + np.log(np.abs(offset) / self.df)
        outer = np.where((square > 1e100) & np.isfinite(points), power_law, both - np.log(2))
        inner = log_complement(outer)
        return np.where(offset < 0, outer, inner), np.where(offset < 0, inner, outer)

    def _draw(self, random: np.random.Generator, count: int) -> Floats:
        return self.loc + self.scale * random.standard_t(self.df, count)

    def _density_formula(self, x: Formula) -> Formula:
        half = (self.df + 1) / 2
        constant = fm.lgamma(half) - fm.lgamma(self.df / 2) - fm.log(self.df * np.pi) / 2 - fm.log(self.scale)
        return constant - fm.call("log1p", ((x - self.loc) / self.scale) ** 2 / self.df) * half


@dataclass(frozen=True, eq=False)
class Uniform(Distribution):
    low: Parameter
    high: Parameter

    has_density = True

    def faults(self) -> Iterator[Fault]:
        width = self.high - self.low
        yield Fault("`high` minus `low`", "positive and finite", width, (width > 0) & np.isfinite(width))

    def log_density(self, points: Floats) -> Floats:
        return possible(-np.log(self.high - self.low), (points >= self.low) & (points <= self.high))

    def log_probability(self, ranges: Ranges) -> Floats:
        overlap = np.minimum(ranges.high, self.high) - np.maximum(ranges.low, self.low)
        return possible(np.log(overlap) - np.log(self.high - self.low), overlap > 0)

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.uniform(self.low, self.high, count)

    def _density_formula(self, x: Formula) -> Formula:
        is_inside = fm.call("and", fm.call(">=", x, self.low), fm.call("<=", x, self.high))
        return fm.only_if(is_inside, -fm.log(self.high - self.low))

    def _tail_formulas(self, x: Formula) -> tuple[Formula, Formula]:
        below = fm.call("min", fm.call("max", (x - self.low) / (self.high - self.low), 0), 1)
        return below, 1 - below
