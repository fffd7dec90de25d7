"""Sorts a column's rows by what they hold, so that an output answers each kind over whole arrays."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.outputs.distribution import Ranges, Seen
from icthmc_dsl.model.outputs.readings import Among, Between, Column, Reading, Value

# What a row holds of one component. A set is marked by its code, which is not negative.
_MISSING, POINT, RANGE = -1, -2, -3


def values_of(reading: Reading) -> list[Value]:
    """Sorted, so that rounding does not depend on the order of a set. An empty range has none."""
    return sorted(reading.values, key=repr) if isinstance(reading, Among) else []


def with_plain_points(column: Column) -> Column:
    """`{2}` and `[2, 2]` are the point 2."""
    if not column.readings:
        return column
    points = np.array([*map(_point, column.readings), np.nan])[column.codes]
    return Column(np.where(np.isnan(column.numbers), points, column.numbers), column.codes, column.readings)


def _point(reading: Reading) -> float:
    match list(reading.values) if isinstance(reading, Among) else reading:
        case [float(point)]:
            return point
        case Between(low, high, True, True) if low == high:
            return low
    return np.nan


def alike_rows(columns: Sequence[Column]) -> Iterator[tuple[list[int], Ints]]:
    """Groups the rows that hold anything by what they hold of each component."""
    kinds = np.array(list(map(_kinds, columns)))
    order = np.lexsort(kinds)
    kinds = kinds.take(order, axis=1)
    changes = (kinds[:, 1:] != kinds[:, :-1]).any(axis=0).nonzero()[0] + 1
    for first, end in pairwise([0, *changes.tolist(), len(order)]):
        if first < end and set(held := kinds[:, first].tolist()) != {_MISSING}:
            yield held, order[first:end]


def _kinds(column: Column) -> Ints:
    by_code = [RANGE if _is_range(reading) else code for code, reading in enumerate(column.readings)]
    return np.where(np.isnan(column.numbers), np.array([*by_code, _MISSING])[column.codes], POINT)


def _is_range(reading: Reading) -> bool:
    return isinstance(reading, Between) and reading.low < reading.high


def seen_of(kind: int, column: Column) -> Seen:
    if kind == RANGE:
        return ranges_of(column.readings, column.codes)
    return column.numbers[:, None] if kind == POINT else None


def ranges_of(readings: Sequence[Reading], codes: Ints) -> Ranges:
    every = Ranges.of([each if isinstance(each, Between) else Between(0, 0) for each in readings])
    return Ranges(*(field[codes] for field in vars(every).values()))
