"""An output: one distribution for each state, and the likelihood of a column of readings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter, Ranges
from icthmc_dsl.model.readings import Among, Between, Column, Reading, Value


@dataclass(frozen=True, eq=False)
class Part:
    """States that share a family. An array parameter has one entry for each of them."""

    states: Ints
    distribution: Distribution


@dataclass(frozen=True, eq=False)
class Output:
    """The parts cover every state exactly once."""

    components: tuple[str, ...]
    parts: tuple[Part, ...]

    @cached_property
    def size(self) -> int:
        return sum(len(part.states) for part in self.parts)

    @cached_property
    def labels(self) -> frozenset[Value]:
        """Every value that some state's distribution spells out."""
        return frozenset().union(*(part.distribution.labels or () for part in self.parts))

    @cached_property
    def takes_any_number(self) -> bool:
        return any(part.distribution.labels is None for part in self.parts)

    @cached_property
    def takes_ranges(self) -> bool:
        return self.takes_any_number or not all(isinstance(label, str) for label in self.labels)

    def knows(self, value: Value) -> bool:
        """Whether the value makes sense as a reading. Any other is a slip, rather than impossible."""
        return (self.takes_any_number and not isinstance(value, str)) or value in self.labels

    def log_likelihood(self, columns: Sequence[Column]) -> Floats:
        """Rows x states, from a column for each component. A row without a reading is all 0."""
        (column,) = columns
        is_point = ~np.isnan(column.numbers)
        with np.errstate(all="ignore"):
            if is_point.all():
                return self._of_points(column.numbers)[0]
            result = self._of_readings(column.readings)[column.codes]
            result[is_point] = self._of_points(column.numbers[is_point])[0]
        return result

    def _by_state(self, rows: int, ask: Callable[[Distribution], Parameter]) -> Floats:
        result = np.empty((rows, self.size))
        for part in self.parts:
            result[:, part.states] = ask(part.distribution)
        return result

    def _of_points(self, numbers: Floats) -> tuple[Floats, Bools]:
        """The likelihoods, and which of the points carry a mass. There, every density counts as 0."""
        points, count = numbers[:, None], len(numbers)
        if not any(part.distribution.has_masses for part in self.parts):
            return self._by_state(count, lambda d: d.log_density(points)), np.zeros(count, dtype=bool)
        result = self._by_state(count, lambda d: d.log_mass(points))
        is_mass = result.max(axis=1) > -np.inf
        if any(part.distribution.has_density for part in self.parts):
            np.copyto(result, self._by_state(count, lambda d: d.log_density(points)), where=~is_mass[:, None])
        return result, is_mass

    def _of_readings(self, readings: Sequence[Reading]) -> Floats:
        """A row for each reading, and a last row of zeros for the code -1."""
        result = np.zeros((len(readings) + 1, self.size))
        ranges: dict[int, Between] = {}
        for code, reading in enumerate(readings):
            if isinstance(reading, Among):
                result[code] = self._of_set(reading.values)
            elif reading.low < reading.high:
                ranges[code] = reading
            elif reading.low == reading.high and reading.includes_low and reading.includes_high:
                result[code] = self._of_set(frozenset([reading.low]))
            else:
                result[code] = -np.inf
        if ranges:
            stacked = Ranges.of(list(ranges.values()))
            result[list(ranges)] = self._by_state(len(ranges), lambda d: d.log_probability(stacked))
        return result

    def _of_set(self, values: frozenset[Value]) -> Floats:
        # Sorted, so that rounding does not depend on the order of a set.
        numbers = np.array(sorted(value for value in values if not isinstance(value, str)), dtype=float)
        labels = sorted(value for value in values if isinstance(value, str))
        of_numbers, is_mass = self._of_points(numbers)
        masses = np.vstack([of_numbers[is_mass], *map(self._of_label, labels)])
        return np.logaddexp.reduce(masses if (masses > -np.inf).any() else of_numbers, axis=0)

    def _of_label(self, label: str) -> Floats:
        return self._by_state(1, lambda d: d.log_mass_of_label(label))
