"""The multivariate normal distribution, conditioned on one component at a time."""

from __future__ import annotations  # numpy.random is slow to import

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.distribution import LEAST_LOG, Distribution, Fault, Parameter, Ranges, Seen
from icthmc_dsl.model.outputs.draws import by_row
from icthmc_dsl.model.outputs.formula import Formula, NoFormula, Point, Read, Stretch
from icthmc_dsl.model.outputs.normal import Normal
from icthmc_dsl.records import dataclass

_Matrix = dict[int, dict[int, Parameter]]  # over the components that are left


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Distribution):
    means: tuple[Parameter, ...]
    covariance: tuple[tuple[Parameter, ...], ...]

    has_density = True

    def faults(self) -> Iterator[Fault]:
        size = len(self.means)
        stated = self.covariance
        for i, j in combinations(range(size), 2):
            gap = np.abs(stated[i][j] - stated[j][i])
            name = f"for symmetry, the gap between the covariances [{i + 1}, {j + 1}] and [{j + 1}, {i + 1}]"
            yield Fault(name, "0", gap, gap <= 1e-12 * np.abs(stated[i][j]))
        left = self._among(range(size))
        for i in range(size):
            name = f"for a positive definite covariance, the variance of component {i + 1}"
            is_positive = left[i][i] > 1e-12 * np.abs(stated[i][i])  # less is a singular matrix's rounding
            yield Fault(name + " given the earlier ones" * (i > 0), "positive", left[i][i], is_positive)
            left = given(left, i)

    def log_joint(self, seen: Sequence[Seen]) -> Parameter:
        """NaN where two censored components are correlated given the points."""
        means, left = list(self.means), self._among([i for i, each in enumerate(seen) if each is not None])
        total: Parameter = 0.0
        for i, points in enumerate(seen):
            if isinstance(points, np.ndarray):
                total = total + Normal(means[i], np.sqrt(left[i][i])).log_density(points)
                residual = (points - means[i]) / left[i][i]
                for j in left:
                    means[j] = means[j] + left[j][i] * residual
                left = given(left, i)
        for i, ranges in enumerate(seen):
            if isinstance(ranges, Ranges):
                total = total + Normal(means[i], np.sqrt(left[i][i])).log_probability(ranges)
        total = np.fmax(total, LEAST_LOG)
        for i, j in combinations(left, 2):
            total = np.where(left[i][j] == 0, total, np.nan)
        return total

    def log_probability(self, ranges: Ranges) -> Parameter:
        return self.log_joint([ranges])

    def _among(self, components: Sequence[int]) -> _Matrix:
        return {i: {j: self.covariance[i][j] for j in components} for i in components}

    def sample(self, random: np.random.Generator, count: int) -> NDArray:
        covariance = np.stack([by_row(line, count) for line in self.covariance], axis=1)
        noise = random.standard_normal((count, len(self.means), 1))
        return by_row(self.means, count) + (np.linalg.cholesky(covariance) @ noise)[:, :, 0]

    def log_formula(self, read: Read) -> Formula:
        seen: Any = read
        if sum(isinstance(each, Stretch) for each in seen) > 1:
            raise NoFormula
        means, left = list(self.means), self._among([i for i, each in enumerate(seen) if each is not None])
        terms = []
        for i in sorted(left, key=lambda i: isinstance(seen[i], Stretch)):
            sd: Any = fm.call("sqrt", left[i][i])
            terms.append(Normal(means[i], sd).log_formula(seen[i]))
            if isinstance(seen[i], Point):
                residual = (seen[i].value - means[i]) / left[i][i]
                means = [mean + left[j][i] * residual if j in left else mean for j, mean in enumerate(means)]
                left = given(left, i)
        return fm.total(terms)


def entry_name(word: str, *components: str) -> str:
    return f"{word}[{', '.join(components)}]"


def given(matrix: _Matrix, known: int) -> _Matrix:
    rest = [i for i in matrix if i != known]
    pivot = matrix[known]
    return {i: {j: matrix[i][j] - pivot[i] / pivot[known] * pivot[j] for j in rest} for i in rest}
