"""Distributions on values that the model spells out."""

from __future__ import annotations  # numpy.random is slow to import

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.distribution import Distribution, Fault, Parameter, Ranges
from icthmc_dsl.model.outputs.draws import by_row, choose
from icthmc_dsl.model.outputs.formula import Formula, Point, Read
from icthmc_dsl.model.outputs.readings import Among, Between, Value
from icthmc_dsl.model.outputs.varying import Varying
from icthmc_dsl.records import dataclass

SUM_SLACK = 1e-6 + 1e-15  # probabilities that miss 1 by no more than this are rescaled


def adds_up_to_one(probabilities: Iterable[Parameter]) -> bool:
    """Whether the sum is near enough to 1, for every state, to be rescaled."""
    return total_fault(probabilities).first() is None


def total_fault(probabilities: Iterable[Parameter]) -> Fault:
    total = sum(probabilities)
    return Fault("the sum of the probabilities", "1", total, np.abs(total - 1.0) <= SUM_SLACK)


@dataclass(frozen=True, eq=False)
class Categorical(Distribution):
    """Labels are text or floats. The probabilities are rescaled to add up to 1."""

    probabilities: Mapping[Value, Parameter]

    has_masses = True
    takes_any_number = False

    @property
    def labels(self) -> frozenset[Value]:
        return frozenset(self.probabilities)

    def faults(self) -> Iterator[Fault]:
        yield total_fault(self.probabilities.values())

    def log_mass(self, points: Floats) -> Parameter:
        return self._log_chance(np.where(points == value, p, 0.0) for value, p in self._numbers)

    def log_mass_of_label(self, label: str) -> Parameter:
        return self._log_chance([self.probabilities.get(label, 0.0)])

    def log_probability(self, ranges: Ranges) -> Parameter:
        return self._log_chance(np.where(ranges.contain(value), p, 0.0) for value, p in self._numbers)

    @cached_property
    def _numbers(self) -> list[tuple[float, Parameter]]:
        return [(value, p) for value, p in self.probabilities.items() if not isinstance(value, str)]

    def _log_chance(self, masses: Iterable[Parameter]) -> Parameter:
        return np.log(sum(masses) / sum(self.probabilities.values()))

    def sample(self, random: np.random.Generator, count: int) -> NDArray:
        labels = np.array(list(self.probabilities), dtype=object)
        return labels[choose(random, by_row(self.probabilities.values(), count))]

    def log_formula(self, read: Read) -> Formula:
        """The probabilities must add up to 1."""
        if isinstance(read, Point):
            chances = [fm.call("if", fm.call("=", read.value, x), p, 0) for x, p in self._numbers]
            return fm.log(fm.total(chances)) if read.is_mass else fm.IMPOSSIBLE
        if isinstance(read, Among):
            return fm.log(fm.total([p for label, p in self.probabilities.items() if label in read.values]))
        assert isinstance(read, Between)
        return fm.log(fm.total([p for x, p in self._numbers if Ranges.of([read]).contain(x).item()]))


@dataclass(frozen=True, eq=False)
class Constant(Distribution):
    value: Parameter | str

    has_masses = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "takes_any_number", isinstance(self.value, Varying))

    @property
    def labels(self) -> frozenset[Value]:
        return frozenset(() if self.takes_any_number else np.ravel(self.value).tolist())

    def log_mass(self, points: Floats) -> Parameter:
        return -np.inf if isinstance(self.value, str) else _log_indicator(points == self.value)

    def log_mass_of_label(self, label: str) -> Parameter:
        return 0.0 if isinstance(self.value, str) and self.value == label else -np.inf

    def log_probability(self, ranges: Ranges) -> Parameter:
        return -np.inf if isinstance(self.value, str) else _log_indicator(ranges.contain(self.value))

    def sample(self, random: np.random.Generator, count: int) -> NDArray:
        return np.full(count, self.value, dtype=object if isinstance(self.value, str) else np.float64)

    def log_formula(self, read: Read) -> Formula:
        if isinstance(self.value, str):
            return Categorical({self.value: 1.0}).log_formula(read)
        if isinstance(read, Point):
            return fm.log(fm.call("=", read.value, self.value)) if read.is_mass else fm.IMPOSSIBLE
        if isinstance(read, Among):
            numbers = sorted(x for x in read.values if not isinstance(x, str))
            return fm.log(fm.total([fm.call("=", x, self.value) for x in numbers]))
        assert isinstance(read, Between)
        is_inside = Formula.of(1)
        for end, test in (
            (read.low, "<" + "=" * read.includes_low),
            (read.high, ">" + "=" * read.includes_high),
        ):
            if np.isfinite(end):
                is_inside = fm.call("and", is_inside, fm.call(test, end, self.value))
        return fm.log(is_inside)


def _log_indicator(holds: Bools) -> Floats:
    return np.where(holds, 0.0, -np.inf)
