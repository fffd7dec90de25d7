"""Finds what is stated twice among the entries that several statements gave."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray


def repeats(groups: Sequence[NDArray]) -> Iterator[tuple[int, int, int]]:
    """For each group that repeats a key: the group, the group that had the key first, and the key."""
    keys = np.concatenate(groups) if groups else np.arange(0)
    order = np.argsort(keys, kind="stable")
    places = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    ends = np.cumsum([len(group) for group in groups])
    later, earlier = (np.searchsorted(ends, order[places + shift], side="right") for shift in (1, 0))
    for group, example in zip(*np.unique(later, return_index=True), strict=True):
        yield int(group), int(earlier[example]), int(keys[order[places[example]]])
