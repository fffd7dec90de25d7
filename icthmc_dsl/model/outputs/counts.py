"""Families on the whole numbers."""

from __future__ import annotations  # numpy.random is slow to import

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs import special
from icthmc_dsl.model.outputs.continuous import log_between
from icthmc_dsl.model.outputs.discrete import Categorical
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter, Ranges, possible
from icthmc_dsl.model.outputs.formula import Formula, NoFormula, Point, Read
from icthmc_dsl.model.outputs.readings import Among, Between, Value
from icthmc_dsl.model.outputs.special import Tails
from icthmc_dsl.records import dataclass

_MOST_SUMMED = 32  # tails may cancel on a short range, so its masses are added up


def counts_within(ranges: Ranges) -> tuple[Floats, Floats]:
    """The first and the last of each."""
    first = np.where(ranges.includes_low, np.ceil(ranges.low), np.floor(ranges.low) + 1)
    return np.maximum(first, 0), np.where(
        ranges.includes_high, np.floor(ranges.high), np.ceil(ranges.high) - 1
    )


def counts_among(values: Iterable[Value]) -> list[float]:
    return sorted(x for x in values if not isinstance(x, str) and x >= 0 and x == np.floor(x))


class Count(Distribution):
    has_masses = True

    @abstractmethod
    def _support(self) -> tuple[Parameter, Parameter]:
        """The least and the greatest count that has a mass."""

    @abstractmethod
    def _log_inside(self, counts: Floats) -> Floats: ...

    @abstractmethod
    def _tails(self, counts: Floats) -> Tails:
        """Below a count and from it on, for one in the support other than the least."""

    def log_mass(self, points: Floats) -> Floats:
        least, most = self._support()
        is_inside = (points >= least) & (points <= most) & (points == np.floor(points))
        return possible(self._log_inside(points), is_inside)

    def log_probability(self, ranges: Ranges) -> Floats:
        least, most = self._support()
        low, high = counts_within(ranges)
        low = np.maximum(low, least)
        high = np.minimum(high, most)
        result, _ = log_between(self._split(low, low <= least, 0), self._split(high + 1, high >= most, 1))
        is_short = high - low < _MOST_SUMMED
        total: Parameter = -np.inf
        for step in range(int(np.max(high - low, where=is_short, initial=-1)) + 1):
            total = np.logaddexp(total, np.where(step <= high - low, self._log_inside(low + step), -np.inf))
        return possible(np.where(is_short, total, result), low <= high)

    def _split(self, counts: Floats, is_end: Bools, empty_side: int) -> Tails:
        below, above = self._tails(np.where(is_end, 1.0, counts))
        ends = (0.0, -np.inf) if empty_side else (-np.inf, 0.0)
        return np.where(is_end, ends[0], below), np.where(is_end, ends[1], above)

    @abstractmethod
    def _mass_formula(self, k: Formula) -> Formula:
        """Its logarithm, at a whole number that is not negative."""

    def log_formula(self, read: Read) -> Formula:
        if isinstance(read, Point):
            is_count = fm.call("=", read.value, fm.call("abs", fm.call("floor", read.value)))
            return fm.only_if(is_count, self._mass_formula(read.value)) if read.is_mass else fm.IMPOSSIBLE
        if isinstance(read, Among):
            return fm.log(self._sum_formula(counts_among(read.values)))
        assert isinstance(read, Between)
        first, last = (end.item() for end in counts_within(Ranges.of([read])))
        is_endless = last == np.inf
        start, stop = (0, first) if is_endless else (first, last + 1)
        if stop - start > _MOST_SUMMED:
            raise NoFormula
        summed = self._sum_formula(np.arange(start, stop).tolist())
        return fm.log(1 - summed if is_endless else summed)

    def _sum_formula(self, counts: list[float]) -> Formula:
        return fm.total([fm.exp(self._mass_formula(Formula.of(count))) for count in counts])


@dataclass(frozen=True, eq=False)
class Poisson(Count):
    mean: Parameter

    def _support(self) -> tuple[Parameter, Parameter]:
        return 0.0, np.where(self.mean > 0, np.inf, 0.0)

    def _log_inside(self, counts: Floats) -> Floats:
        return special.log_poisson(counts, self.mean)

    def _tails(self, counts: Floats) -> Tails:
        return special.gamma_tails(counts, self.mean)[::-1]

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.poisson(self.mean, count).astype(np.float64)

    def _mass_formula(self, k: Formula) -> Formula:
        return fm.log_power(self.mean, k) + (-fm.lgamma(k + 1) - self.mean)


@dataclass(frozen=True, eq=False)
class Binomial(Count):
    n: Parameter
    p: Parameter

    def _support(self) -> tuple[Parameter, Parameter]:
        return np.where(self.p < 1, 0.0, self.n), np.where(self.p > 0, self.n, 0.0)

    def _log_inside(self, counts: Floats) -> Floats:
        return special.log_binomial(counts, self.n - counts, self.p, 1 - self.p)

    def _tails(self, counts: Floats) -> Tails:
        return special.beta_tails(counts, self.n - counts + 1, self.p, 1 - self.p)[::-1]

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.binomial(np.asarray(self.n, dtype=np.int64), self.p, count).astype(np.float64)

    def _mass_formula(self, k: Formula) -> Formula:
        misses = self.n - k
        ways = fm.lgamma(self.n + 1) - fm.lgamma(k + 1) - fm.lgamma(misses + 1)
        inside = fm.log_power(self.p, k) + fm.log_power(1 - self.p, misses) + ways
        return fm.only_if(fm.call("<=", k, self.n), inside)


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Count):
    size: Parameter
    p: Parameter

    def _support(self) -> tuple[Parameter, Parameter]:
        return 0.0, np.where(self.p < 1, np.inf, 0.0)

    def _log_inside(self, counts: Floats) -> Floats:
        return special.log_binomial(self.size, counts, self.p, 1 - self.p) - np.log1p(counts / self.size)

    def _tails(self, counts: Floats) -> Tails:
        return special.beta_tails(self.size, counts, self.p, 1 - self.p)

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.negative_binomial(self.size, self.p, count).astype(np.float64)

    def _mass_formula(self, k: Formula) -> Formula:
        ways = fm.lgamma(k + self.size) - fm.lgamma(self.size) - fm.lgamma(k + 1)
        return fm.log_power(1 - self.p, k) + (ways + fm.log(self.p) * self.size)


@dataclass(frozen=True, eq=False)
class Bernoulli(Distribution):
    p: Parameter

    has_masses = True
    takes_any_number = False

    @property
    def labels(self) -> frozenset[Value]:
        return frozenset([0.0, 1.0])

    def log_mass(self, points: Floats) -> Floats:
        return np.log((points == 1) * self.p + (points == 0) * (1 - self.p))

    def log_probability(self, ranges: Ranges) -> Floats:
        return np.log(ranges.contain(1.0) * self.p + ranges.contain(0.0) * (1 - self.p))

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return (random.random(count) < self.p).astype(np.float64)

    def log_formula(self, read: Read) -> Formula:
        return Categorical({0.0: 1 - self.p, 1.0: self.p}).log_formula(read)
