"""A `lookup` table as an operator of formulas: a step function of its arguments."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import lookups as messages
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Bools, Floats, Ints, ranges, time_keys
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Key:
    """A column that an argument is matched with."""

    header: str
    entries: Floats  # for each row
    is_exact: bool = False  # as a label is; otherwise the greatest entry not above the argument counts
    labels: tuple[str, ...] = ()  # what the entries stand for, unless they are plain numbers

    def text(self, value: float) -> str:
        return self.labels[int(value)] if self.labels else number(value)


@dataclass(frozen=True, eq=False)
class _Level:
    """The rows form a tree, with a level for each key. Its nodes are in order of parent, then entry."""

    argument: int
    parent: Ints
    entry: Floats
    places: Any  # both together, for searching


@dataclass(frozen=True, eq=False)
class LookupTable:
    """No two rows have the same entries. Labels are matched first, and then the numbers in order."""

    name: str
    keys: tuple[Key, ...]  # one for each argument
    values: Floats

    def breakpoints(self, argument: int) -> Floats:
        """In order, the values of an argument at which the result may step. It is the new one there."""
        return np.unique(self.keys[argument].entries)

    def at(self, *arguments: Any) -> Floats:
        """NaN where the table has no row."""
        return self.extent(arguments, arguments)[0]

    def exactly(self, span: Span, *arguments: Fraction) -> float:
        """Raises ModelError where the table has no row."""
        node = np.zeros(1, dtype=np.int64)
        for level in self._tree[0]:
            key, wanted = self.keys[level.argument], np.array([float(arguments[level.argument])])
            found, _, is_missing = self._children(level, node, wanted, wanted)
            if is_missing[0]:
                entries = list(map(key.text, level.entry[level.parent == node[0]]))
                asked = [each.text(float(value)) for each, value in zip(self.keys, arguments, strict=True)]
                describe = messages.no_such_label if key.is_exact else messages.below_first_entry
                raise ModelError(describe(span, self.name, asked, key.header, entries))
            node = found
        return float(self._tree[1][node[0]])

    def extent(self, lows: Sequence[Any], highs: Sequence[Any]) -> tuple[Floats, Floats, Bools]:
        """Over each box: the least and greatest value (NaN if it has none), and whether part has none."""
        shape = np.broadcast(*lows, *highs).shape
        lows, highs = ([np.broadcast_to(end, shape).ravel() for end in ends] for ends in (lows, highs))
        count = len(lows[0])
        box, node = np.arange(count), np.zeros(count, dtype=np.int64)
        is_partial = np.zeros(count, dtype=bool)
        levels, values = self._tree
        for level in levels:
            low, high = lows[level.argument][box], highs[level.argument][box]
            first, end, is_missing = self._children(level, node, low, high)
            is_partial[box[is_missing]] = True
            box, node = box.repeat(end - first), ranges(first, end - first)
        least, most = np.full((2, count), np.nan)
        np.fmin.at(least, box, values[node])
        np.fmax.at(most, box, values[node])
        return least.reshape(shape), most.reshape(shape), is_partial.reshape(shape)

    def _children(self, level: _Level, node: Ints, low: Floats, high: Floats) -> tuple[Ints, Ints, Bools]:
        """The first and the end of those that a range meets, and whether some of it meets none."""
        is_number = low <= high
        lowest, highest = (time_keys(node, np.where(is_number, each, -np.inf)) for each in (low, high))
        end = level.places.searchsorted(highest, "right")
        if self.keys[level.argument].is_exact:
            first = level.places.searchsorted(lowest)
            return first, end, (first == end) | (low != high)
        first, eldest = level.places.searchsorted(lowest, "right") - 1, level.parent.searchsorted(node)
        return np.maximum(first, eldest), end, first < eldest

    @cached_property
    def _tree(self) -> tuple[list[_Level], Floats]:
        """The levels, and the value at each node of the last."""
        node = np.zeros(len(self.values), dtype=np.int64)
        levels = []
        for argument in sorted(range(len(self.keys)), key=lambda k: not self.keys[k].is_exact):
            places, node = np.unique(time_keys(node, self.keys[argument].entries), return_inverse=True)
            levels.append(_Level(argument, places.real.astype(np.int64), places.imag, places))
        return levels, self.values[np.argsort(node)]
