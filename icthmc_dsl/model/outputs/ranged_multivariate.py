"""The multivariate normal distributions in a box of means, variances, and covariances or correlations."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import combinations, product
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.formulas.intervals.interval import ZERO, Interval
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.distribution import LEAST_LOG, Distribution, Fault, Parameter, Ranges, Seen
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.outputs.imprecise import Ends, Imprecise, Ranged
from icthmc_dsl.model.outputs.multivariate import MultivariateNormal, entry_name, given
from icthmc_dsl.model.outputs.multivariate_extremes import Box, corners, log_density, open_pairs
from icthmc_dsl.model.outputs.normal import Normal
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.records import dataclass

_MOST_JOINT = 4  # components whose extremes are found together; five have 64 times the corners
_MOST_PAIRS = 10  # uncertain correlations whose corners are all tried: those of five components
_SINGULAR = 1e-12  # a smaller eigenvalue of the correlations is a singular matrix's rounding
_ASYMMETRY = 1e-9  # relative: the range of a formula in `param`s has nine digits


@dataclass(frozen=True, eq=False)
class RangedMultivariate(Imprecise):
    """Its extremes let each correlation range on its own, over all that the entries allow it."""

    components: tuple[str, ...]
    low: dict[str, Any]  # by `entry_name`; each pair of components has a covariance or a correlation
    high: dict[str, Any]
    names: tuple[str, ...]  # of the uncertain entries, but for those below the diagonal

    has_density = True

    @property
    def ends(self) -> Ends:
        return {name: (self.low[name], self.high[name]) for name in self.names}

    def faults(self) -> Iterator[Fault]:
        for (i, j), ends in product(combinations(range(len(self.components)), 2), (self.low, self.high)):
            above, below = self._name(i, j), self._name(j, i)
            gap = np.abs(ends[above] - ends[below])
            name = f"for symmetry, the gap between the ends of `{above}` and `{below}`"
            size = np.abs(self.low[above]) + np.abs(self.high[above])
            yield Fault(name, "0", gap, gap <= _ASYMMETRY * size)
        yield self.definiteness()

    def definiteness(self) -> Fault:
        least = _least_eigenvalue(self._correlations(range(len(self.components))))
        name = "for a positive definite covariance throughout its ranges, the correlations' least eigenvalue"
        return Fault(name, "positive", least, least > _SINGULAR)

    def member(self, coordinates: Sequence[Parameter], are_coupled: bool = False) -> Distribution:
        pairs = zip(self.names, coordinates, strict=True)
        return self._with(
            {n: self.low[n] * (1 - share) + self.high[n] * share for n, share in pairs}, np.sqrt
        )

    def member_formula(self, coordinates: Sequence[Formula], are_coupled: Sequence[bool]) -> Distribution:
        pairs = zip(self.names, coordinates, strict=True)
        chosen = {name: fm.between(self.low[name], self.high[name], share) for name, share in pairs}
        return self._with(chosen, lambda value: fm.call("sqrt", value))

    def values_in(self, member: Any) -> dict[Value, Parameter]:
        matrix = member.covariance
        found = {self._name(i): mean for i, mean in enumerate(member.means)}
        for i, j in product(range(len(matrix)), repeat=2):
            unit = np.sqrt(matrix[i][i] * matrix[j][j]) if self._is_correlation(i, j) else 1
            found[self._name(i, j)] = matrix[i][j] / unit
        return {name: found[name] for name in self.names}

    def log_probability(self, ranges: Ranges) -> Parameter:
        return self.log_joint([ranges])

    def log_of_set(self, values: Sequence[Value], is_mass: Any) -> Parameter:
        return np.nan

    def log_joint(self, seen: Sequence[Seen]) -> Parameter:
        """The first few points together, and each further component given the points before it."""
        points = [i for i, each in enumerate(seen) if isinstance(each, np.ndarray)]
        censored = [i for i, each in enumerate(seen) if isinstance(each, Ranges)]
        order = points + censored
        if {*map(self._name, order), *(self._name(i, j) for i in order for j in order)}.isdisjoint(
            self.names
        ):
            return self._with({}, np.sqrt).log_joint(seen)
        joint = points[:_MOST_JOINT]
        total = self._of_points(joint, seen) if joint else 0.0
        for place in range(len(joint), len(order)):
            total = total + self._of_next(order[place], points[:place], seen)
        return np.where(self._are_uncorrelated(censored, points), total, np.nan) if censored[1:] else total

    def _of_points(self, chosen: Sequence[int], seen: Any) -> Floats:
        residuals = _stacked([self._residual(i, seen) for i in chosen])
        sds, correlations = _stacked(list(map(self._sd, chosen))), self._correlations(chosen)
        cases = np.broadcast_shapes(residuals.shape[1:-1], sds.shape[1:-1], correlations.shape[1:-2])

        def by_case(ends: Floats, *shape: int) -> Floats:
            return np.stack([np.broadcast_to(end, (*cases, *shape)).reshape(-1, *shape) for end in ends])

        size = len(chosen)
        box = Box(by_case(residuals, size), by_case(sds, size), by_case(correlations, size, size))
        return np.fmax(log_density(box, self.is_least), LEAST_LOG).reshape(cases)

    def _of_next(self, i: int, earlier: Sequence[int], seen: Any) -> Parameter:
        """A normal reading, whose mean and sd range over an enclosure of those given the earlier points."""
        slopes, share = _regression(self._correlations([*earlier, i]))
        shifts = (slopes[..., k] * self._residual(j, seen) / self._sd(j) for k, j in enumerate(earlier))
        sd = self._sd(i)
        mean = self._range(self._name(i)) + sd * sum(shifts, ZERO)
        low = Normal(mean.low, sd.low * np.sqrt(share.low))
        high = Normal(mean.high, sd.high * np.sqrt(share.high))
        own = Ranged(low, high, ("mean", "sd"), is_least=self.is_least)
        return own.log_probability(seen[i]) if isinstance(seen[i], Ranges) else own.log_density(seen[i])

    def _are_uncorrelated(self, censored: Sequence[int], points: Sequence[int]) -> Any:
        """In every member, given the points."""
        left: Any = {
            i: {j: self._correlation(i, j) for j in [*points, *censored]} for i in [*points, *censored]
        }
        left = reduce(given, points, left)
        return reduce(np.logical_and, (left[i][j].is_zero for i, j in combinations(censored, 2)))

    def _name(self, i: int, j: int | None = None) -> str:
        """Of a mean, or else of an entry of the matrix."""
        if j is None or i == j:
            return entry_name("mean" if j is None else "variance", self.components[i])
        word = "correlation" if self._is_correlation(i, j) else "covariance"
        return entry_name(word, self.components[i], self.components[j])

    def _is_correlation(self, i: int, j: int) -> bool:
        return entry_name("correlation", self.components[i], self.components[j]) in self.low

    def _with(self, chosen: dict[str, Any], root: Callable[[Any], Any]) -> MultivariateNormal:
        values, every = self.low | chosen, range(len(self.components))

        def covariance(i: int, j: int) -> Any:
            own = values[self._name(min(i, j), max(i, j))]
            if self._is_correlation(i, j):
                return own * root(values[self._name(i, i)] * values[self._name(j, j)])
            return own

        matrix = tuple(tuple(covariance(i, j) for j in every) for i in every)
        return MultivariateNormal(tuple(values[self._name(i)] for i in every), matrix)

    def _range(self, name: str) -> Interval:
        return Interval(self.low[name], self.high[name])

    def _residual(self, i: int, seen: Any) -> Interval:
        mean = self._range(self._name(i))
        return Interval(seen[i] - mean.high, seen[i] - mean.low)

    def _sd(self, i: int) -> Interval:
        variance = self._range(self._name(i, i))
        return Interval(np.sqrt(variance.low), np.sqrt(variance.high))

    def _correlation(self, i: int, j: int) -> Interval:
        if i == j:
            return Interval.point(1.0)
        own = self._range(self._name(min(i, j), max(i, j)))
        if self._is_correlation(i, j):
            return own
        first, second = self._sd(i), self._sd(j)
        units = first.low * second.low, first.high * second.high
        return Interval(np.minimum(*(own.low / x for x in units)), np.maximum(*(own.high / x for x in units)))

    def _correlations(self, chosen: Sequence[int]) -> Floats:
        """2 ends x whatever the entries vary over x components x components."""
        flat = _stacked([self._correlation(i, j) for i in chosen for j in chosen])
        return flat.reshape(*flat.shape[:-1], len(chosen), len(chosen))


def _stacked(ranges: Sequence[Interval]) -> Floats:
    """2 ends x whatever they vary over x ranges."""
    ends = np.array(np.broadcast_arrays(*(end for each in ranges for end in (each.low, each.high))))
    return np.moveaxis(ends.reshape(len(ranges), 2, *ends.shape[1:]), 0, -1)


def _regression(correlations: Floats) -> tuple[Interval, Interval]:
    """Of the last component on the others, in sds: the slopes, and the share of its variance that is left."""
    middle, radius = correlations.mean(axis=0), np.diff(correlations, axis=0)[0] / 2
    inverse, least = np.linalg.inv(middle[..., :-1, :-1]), _least_eigenvalue(correlations)
    slopes = np.vecdot(inverse, middle[..., None, -1, :-1])
    share = 1 - np.vecdot(slopes, middle[..., -1, :-1])
    weights = np.concatenate([np.abs(slopes), np.ones((*slopes.shape[:-1], 1))], axis=-1)
    misses = np.vecdot(radius, weights[..., None, :])  # by which those slopes may miss a member's equations
    change, squared = np.vecdot(weights, misses), (misses[..., :-1] ** 2).sum(axis=-1)
    farthest = np.sqrt(squared) / least  # that a member's slopes lie from them
    pushes = misses[..., :-1] + np.linalg.norm(radius[..., :-1, :-1], axis=-1) * farthest[..., None]
    errors = np.vecdot(np.abs(inverse), pushes[..., None, :])
    shares = Interval(share - change - squared / least, share + change).meet(Interval(least, 1.0))
    return Interval(slopes - errors, slopes + errors), shares


def _least_eigenvalue(correlations: Floats) -> Floats:
    """It is concave, so a corner has it. Where those are too many, Weyl's inequality bounds it."""
    if len(open_pairs(correlations)) <= _MOST_PAIRS:
        return np.asarray(np.linalg.eigvalsh(corners(correlations))[..., 0].min(axis=0))
    low, high = correlations / 2
    return np.asarray(np.linalg.eigvalsh(high + low)[..., 0] - np.linalg.eigvalsh(high - low)[..., -1])
