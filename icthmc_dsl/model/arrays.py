"""The array types that the stages hand to each other, and a few idioms on them."""

from collections.abc import Sequence
from typing import Literal
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

EPSILON = 2.0**-52  # from 1 to the next float

_COUNTS: WeakValueDictionary[int, Ints] = WeakValueDictionary()


def counting(size: int) -> Ints:
    """`np.arange(size)`, but read-only, so that the hundreds that a large model holds can share memory."""
    length = 2 ** int(size).bit_length()
    if (numbers := _COUNTS.get(length)) is None:
        numbers = _COUNTS[length] = np.arange(length)
        numbers.flags.writeable = False
    return numbers[:size]


def number_rows(rows: Bools) -> tuple[Ints, Ints]:
    """Where each distinct row first occurs, and which of those each row is."""
    if rows.all():
        return np.zeros(min(len(rows), 1), dtype=np.int64), np.zeros(len(rows), dtype=np.int64)
    packed = np.packbits(rows, axis=1)
    keys = np.zeros((len(rows), -(-max(packed.shape[1], 1) // 8) * 8), dtype=np.uint8)
    keys[:, : packed.shape[1]] = packed
    whole = keys.view(np.uint64 if keys.shape[1] == 8 else f"V{keys.shape[1]}")[:, 0]
    _, first, number = np.unique(whole, return_index=True, return_inverse=True)
    return first, number


def distinct_rows(columns: Sequence[NDArray], count: int) -> tuple[Ints, Ints]:
    """As `number_rows`, for a table of numbers that is given in parts of one or more columns."""
    table = np.column_stack([np.zeros(count), *columns]) + 0.0  # which makes -0 into 0
    table = np.ascontiguousarray(table[:, (table != table[:1]).any(axis=0)])
    if not table.shape[1]:
        return np.zeros(min(count, 1), dtype=np.int64), np.zeros(count, dtype=np.int64)
    keys = table if table.shape[1] == 1 else table.view(f"V{8 * table.shape[1]}")
    _, first, number = np.unique(keys[:, 0], return_index=True, return_inverse=True)
    return first, number


def groups(*keys: NDArray) -> list[Ints]:
    """The places at which all the keys are equal."""
    order = np.lexsort(keys)
    ordered = np.array(keys)[:, order]
    return np.split(order, np.flatnonzero((ordered[:, 1:] != ordered[:, :-1]).any(axis=0)) + 1)


def least_of_each(group: Ints, values: Floats) -> Ints:
    """For each group, the place of its least value."""
    order = np.lexsort((values, group))
    return order[np.unique(group[order], return_index=True)[1]]


def ranges(firsts: Ints, counts: Ints) -> Ints:
    """`firsts[i] : firsts[i] + counts[i]`, one after the other."""
    return (firsts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum())


def time_keys(subjects: Ints, times: Floats) -> NDArray[np.complex128]:
    """Complex numbers sort by subject and then by time, so one search serves every subject."""
    keys = np.empty(len(subjects), dtype=np.complex128)
    keys.real, keys.imag = subjects, times  # 1j * inf would have no real part
    return keys


def distinct(values: Ints) -> Ints:
    """In order. `np.unique` hashes, which on millions of keys is many times slower than sorting."""
    ordered = np.sort(values, axis=None)
    is_first = np.ones(len(ordered), dtype=bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]


def search_within(
    offsets: Ints, times: Floats, subjects: Ints, wanted: Floats, side: Literal["left", "right"] = "right"
) -> Ints:
    """Where each wanted time falls among its subject's `times`, as `np.searchsorted` counts."""
    if len(offsets) == 2:  # a monitor cannot afford a pass over its rows
        return times.searchsorted(wanted, side)
    return time_keys(owners(offsets), times).searchsorted(time_keys(subjects, wanted), side)


def owners(offsets: Ints) -> Ints:
    """For each item, the `k` whose `offsets[k]:offsets[k + 1]` holds it."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def after_last(is_marked: Bools, firsts: Ints, ends: Ints) -> Ints:
    """The place after the last marked item in each `firsts:ends`, else `firsts`."""
    if is_marked[ends[ends > firsts] - 1].all():  # as in `search_within`
        return ends
    after_mark = np.maximum.accumulate(is_marked * np.arange(1, len(is_marked) + 1))
    return np.maximum(np.append(0, after_mark)[ends], firsts)


def resized(states: Bools, size: int) -> Bools:
    """The same set in a chain that has more states after these, or fewer."""
    return (
        np.append(states, np.zeros(size - len(states), dtype=bool)) if size > len(states) else states[:size]
    )
