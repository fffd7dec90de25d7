"""Where a process can stay for ever, and what it can be sure to reach."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.graphs import fewest_jumps, graph
from icthmc_dsl.model.chain.reachability import avoiding, must_reach
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.records import dataclass

TRANSIENT = -1


@dataclass(frozen=True, eq=False)
class Parts:
    """The end components, and every other state as a part of its own."""

    label: Ints  # of each state, from 0
    _order: Ints  # the states, part by part
    _firsts: Ints  # in that order

    @classmethod
    def of(cls, components: Ints) -> "Parts":
        distinct = np.where(components == TRANSIENT, -1 - np.arange(len(components)), components)
        _, label, sizes = np.unique(distinct, return_inverse=True, return_counts=True)
        return cls(label, np.argsort(label, kind="stable"), sizes.cumsum() - sizes)

    @property
    def count(self) -> int:
        return len(self._firsts)

    def min(self, values: Floats) -> Floats:
        return np.minimum.reduceat(values[self._order], self._firsts)

    def max(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values[self._order], self._firsts)

    def argmax(self, values: np.ndarray) -> Ints:
        """A state of each part."""
        return self.max(np.where(values == self.max(values)[self.label], np.arange(len(values)), 0))


def end_components(rows: Rows, within: Bools | None = None) -> Ints:
    """A label for each maximal end component, a set that some process tours for ever; TRANSIENT elsewhere."""
    outside = np.zeros(rows.size, dtype=bool) if within is None else ~within
    while True:
        outside = must_reach(rows, outside)
        rows, _ = avoiding(rows, outside[rows.target] | outside[rows.source])
        _, label = connected_components(graph(*_usable(rows)), connection="strong")
        leaving = (label[rows.source] != label[rows.target]) & (rows.upper > 0)
        if not leaving.any():
            return np.where(outside, TRANSIENT, label)
        rows, forced_out = avoiding(rows, leaving)
        outside = outside | forced_out


def jumps_to(rows: Rows, targets: Bools) -> Floats:
    """The fewest jumps from each state to the targets; infinite where no process gets there."""
    return fewest_jumps(*_usable(rows), targets)


def may_miss(rows: Rows, targets: Bools) -> tuple[Bools, Rows]:
    """The states from which every process may miss the targets, and the rates that keep clear of them."""
    lost = np.zeros(rows.size, dtype=bool)
    while (cut_off := np.isinf(jumps_to(rows, targets)) & ~lost).any():
        lost = must_reach(rows, lost | cut_off)
        rows, _ = avoiding(rows, lost[rows.target] | lost[rows.source])
    return lost, rows


def _usable(rows: Rows) -> tuple[int, Ints, Ints]:
    usable = rows.upper > 0
    return rows.size, rows.source[usable], rows.target[usable]
