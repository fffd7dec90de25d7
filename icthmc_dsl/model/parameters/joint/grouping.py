"""Groups of things, found over whole arrays."""

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Ints


def connect(size: int, one: Ints, other: Ints) -> Ints:
    """For each node, the least that a path of the links `one[k]`, `other[k]` reaches."""
    label = np.arange(size)
    while ((first := label[one]) != (second := label[other])).any():
        np.minimum.at(label, np.maximum(first, second), np.minimum(first, second))
        while ((above := label[label]) != label).any():
            label = above
    return label


def ranks(group: Ints) -> Ints:
    """How many earlier entries are in the same group."""
    order = np.argsort(group, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return rank


def first_alike(group: Ints, *columns: NDArray) -> tuple[Ints, Ints]:
    """The groups that occur, and for each the first whose entries have the same columns in the same order."""
    order = np.argsort(group, kind="stable")
    groups, starts = np.unique(group[order], return_index=True)
    table = np.empty((len(group), len(columns)))
    for place, column in enumerate(columns):
        table[:, place] = column[order]
    text = table.data.cast("B") if len(group) else b""
    cuts = np.append(starts, len(group)) * 8 * len(columns)
    seen: dict[bytes, int] = {}
    spans = zip(groups.tolist(), cuts.tolist(), cuts[1:].tolist(), strict=False)
    return groups, np.array([seen.setdefault(bytes(text[a:b]), g) for g, a, b in spans], dtype=np.int64)


class ByLabel:
    """The values that go with each label, in their order."""

    def __init__(self, labels: Ints, values: Ints) -> None:
        order = np.argsort(labels, kind="stable")
        self.labels, self.values = labels[order], values[order]

    def __getitem__(self, label: int) -> list[int]:
        return self.values[self.labels.searchsorted(label) : self.labels.searchsorted(label + 1)].tolist()
