"""Simplex pivots in whole numbers, so that a zero rate is exactly zero and a vertex exactly feasible."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from math import lcm
from operator import mul

from icthmc_dsl.polytope.system import System
from icthmc_dsl.records import dataclass


@dataclass(frozen=True)
class Limits:
    """The bounds of the variables and then of the constraints, all multiplied by `scale`."""

    low: Sequence[int | None]
    high: Sequence[int | None]
    scale: int
    units: Sequence[int]  # what each constraint was multiplied by to clear its fractions


@dataclass(frozen=True, eq=False)
class Basis:
    """`divisor * basic[i] = table[i] . resting`, where each resting variable sits at one of its bounds."""

    limits: Limits
    basic: tuple[int, ...]
    resting: tuple[int, ...]
    at_high: tuple[bool, ...]
    table: tuple[list[int], ...]
    divisor: int

    @classmethod
    def of(cls, system: System) -> "Basis":
        """The constraints as basic variables. It need not be feasible."""
        count = len(system.ranges)
        ranges = list(system.ranges)
        table = []
        units = []
        for constraint in system.constraints:
            unit = common_denominator(coefficient for _, coefficient in constraint.terms)
            row = [0] * count
            for variable, coefficient in constraint.terms:
                row[variable] = int(coefficient * unit)
            table.append(row)
            units.append(unit)
            ranges.append((_times(constraint.low, unit), _times(constraint.high, unit)))
        scale = common_denominator(end for ends in ranges for end in ends if end is not None)
        low, high = ([_whole(ends[side], scale) for ends in ranges] for side in (0, 1))
        at_high = tuple(end is None for end in low[:count])
        basic = tuple(range(count, len(ranges)))
        return cls(Limits(low, high, scale, units), basic, tuple(range(count)), at_high, tuple(table), 1)

    @cached_property
    def key(self) -> tuple[frozenset[int], frozenset[int]]:
        raised = (variable for variable, high in zip(self.resting, self.at_high, strict=True) if high)
        return frozenset(self.basic), frozenset(raised)

    @cached_property
    def values(self) -> dict[int, int]:
        """Every variable's value, times `divisor * limits.scale`."""
        ends = (self.limits.low, self.limits.high)
        rest = [ends[high][variable] or 0 for variable, high in zip(self.resting, self.at_high, strict=True)]
        values = {variable: end * self.divisor for variable, end in zip(self.resting, rest, strict=True)}
        values.update(zip(self.basic, (sum(map(mul, row, rest)) for row in self.table), strict=True))
        return values

    @cached_property
    def movable(self) -> list[int]:
        """The columns whose variables are not fixed, in the order that keeps pivots from cycling."""
        low, high = self.limits.low, self.limits.high
        columns = (column for column, variable in enumerate(self.resting) if low[variable] != high[variable])
        return sorted(columns, key=self.resting.__getitem__)

    def heading(self, column: int) -> int:
        return -1 if self.at_high[column] else 1

    def pivot(self, row: int, column: int, to_high: bool) -> "Basis":
        """Swap a basic variable for a resting one. Bareiss's rule makes every division exact."""
        sign = 1 if self.table[row][column] > 0 else -1
        lead = [sign * entry for entry in self.table[row]]
        divisor = lead[column]
        table = []
        for index, old in enumerate(self.table):
            if index == row:
                new = [-entry for entry in lead]
                at_column = self.divisor
            else:
                at_column = old[column]
                new = [(a * divisor - at_column * b) // self.divisor for a, b in zip(old, lead, strict=True)]
            new[column] = sign * at_column
            table.append(new)
        basic = _with(self.basic, row, self.resting[column])
        resting = _with(self.resting, column, self.basic[row])
        return Basis(self.limits, basic, resting, _with(self.at_high, column, to_high), tuple(table), divisor)

    def release(self, column: int) -> "Basis | None":
        """Move a resting variable until it or another meets a bound; None if none ever does."""
        low, high = self.limits.low, self.limits.high
        moving = self.resting[column]
        stops = []
        if (top := high[moving]) is not None and (bottom := low[moving]) is not None:
            stops.append((Fraction(top - bottom), moving, -1, False))
        for row, variable in enumerate(self.basic):
            slope = self.table[row][column] * self.heading(column)
            end = high[variable] if slope > 0 else low[variable]
            if slope and end is not None:
                stops.append(
                    (Fraction(end * self.divisor - self.values[variable], slope), variable, row, slope > 0)
                )
        if not stops:
            return None
        _, _, row, to_high = min(stops)
        if row < 0:
            return replace(self, at_high=_with(self.at_high, column, not self.at_high[column]))
        return self.pivot(row, column, to_high)

    def feasible(self) -> "Basis | None":
        """A feasible basis near this one; None proves that the constraints conflict."""
        basis = self
        while violation := basis._first_violation():
            row, too_high = violation
            wanted = -1 if too_high else 1
            helpful = (c for c in basis.movable if basis.table[row][c] * basis.heading(c) * wanted > 0)
            if (column := next(helpful, None)) is None:
                return None
            basis = basis.pivot(row, column, too_high)
        return basis

    def optimal(self, cost: Mapping[int, int]) -> "Basis | None":
        """From a feasible basis, the one that minimises the cost; None proves that it is unbounded."""
        basis: Basis | None = self
        while basis and (column := basis._first_descent(cost)) is not None:
            basis = basis.release(column)
        return basis

    def near(self, positions: Sequence[float]) -> "Basis":
        """From `Basis.of`, the basis of a rough vertex: a position is 0 at the low end and 1 at the high."""
        ends = zip(positions, self.limits.low, self.limits.high, strict=True)
        is_high = [low is None or (high is not None and place > 0.5) for place, low, high in ends]
        inside = [min(place, 1 - place) for place in positions]
        basis = replace(self, at_high=tuple(is_high[variable] for variable in self.resting))
        for column in sorted(self.resting, key=inside.__getitem__, reverse=True)[: len(self.basic)]:
            rows = [(inside[v], row) for row, v in enumerate(basis.basic) if basis.table[row][column]]
            if rows and min(rows)[0] < inside[column]:
                row = min(rows)[1]
                basis = basis.pivot(row, column, is_high[basis.basic[row]])
        return basis

    def _first_violation(self) -> tuple[int, bool] | None:
        for variable, row in sorted((variable, row) for row, variable in enumerate(self.basic)):
            low, high = self.limits.low[variable], self.limits.high[variable]
            if low is not None and self.values[variable] < low * self.divisor:
                return row, False
            if high is not None and self.values[variable] > high * self.divisor:
                return row, True
        return None

    def _first_descent(self, cost: Mapping[int, int]) -> int | None:
        priced = [
            (cost[variable], self.table[row]) for row, variable in enumerate(self.basic) if variable in cost
        ]
        for column in self.movable:
            slope = cost.get(self.resting[column], 0) * self.divisor
            slope += sum(price * row[column] for price, row in priced)
            if slope * self.heading(column) < 0:
                return column
        return None


def common_denominator(numbers: Iterable[Fraction]) -> int:
    return lcm(*{number.denominator for number in numbers})


def _times(end: Fraction | None, factor: int) -> Fraction | None:
    return None if end is None else end * factor


def _whole(end: Fraction | None, scale: int) -> int | None:
    return None if end is None else end.numerator * (scale // end.denominator)


def _with(items: tuple, index: int, item: object) -> tuple:
    return (*items[:index], item, *items[index + 1 :])
