"""Families of states and their names, held as arrays so that a million cost no Python objects."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.records import dataclass


def indexed_name(family: str, indices: Sequence[int]) -> str:
    return f"{family}[{', '.join(map(str, indices))}]"


@dataclass(frozen=True, eq=False)
class StateFamily:
    """State `states[k]` has the indices `indices[k]`. The states ascend."""

    name: str
    indices: Ints
    states: Ints

    def name_at(self, place: int) -> str:
        return indexed_name(self.name, self.indices[place].tolist())

    def find(self, indices: Ints) -> Ints:
        """The state for each row of indices, or -1."""
        if not len(self.states):
            return np.full(len(indices), -1)
        keys, order = self._sorted
        places = order[np.minimum(np.searchsorted(keys, self._keys(indices)), len(keys) - 1)]
        return np.where((self.indices[places] == indices).all(axis=1), self.states[places], -1)

    @cached_property
    def _sorted(self) -> tuple[NDArray, Ints]:
        keys = self._keys(self.indices)
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    @cached_property
    def _strides(self) -> NDArray:
        widths = (np.ptp(self.indices, axis=0) + 1).tolist()
        strides = [math.prod(widths[axis + 1 :]) for axis in range(len(widths))]
        return np.array(strides, dtype=np.int64 if math.prod(widths) < 2**62 else object)

    def _keys(self, indices: Ints) -> NDArray:
        return (indices - self.indices[0]) @ self._strides


@dataclass(frozen=True, eq=False)
class StateNames(Sequence[str]):
    """State `x` is `owners[owner[x]]`, or a member of it. A name is spelt only when it is asked for."""

    owners: tuple[str | StateFamily, ...]
    owner: Ints

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, state: Any) -> Any:
        if isinstance(state, slice):
            return [self[each] for each in range(len(self))[state]]
        owner = self.owners[self.owner[state]]
        return (
            owner if isinstance(owner, str) else owner.name_at(owner.states.searchsorted(state % len(self)))
        )
