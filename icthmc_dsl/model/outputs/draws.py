"""What the families share when they draw readings."""

from __future__ import annotations  # numpy.random is slow to import

from collections.abc import Iterable
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.outputs.distribution import Parameter, with_pieces


def by_row(parameters: Iterable[Parameter], count: int) -> Floats:
    """Rows x parameters."""
    return np.column_stack([np.broadcast_to(parameter, count) for parameter in parameters])


def choose(random: np.random.Generator, weights: Floats) -> Ints:
    """A column for each row, in proportion to its weight."""
    sums = weights.cumsum(axis=1)
    return (sums < (1 - random.random((len(sums), 1))) * sums[:, -1:]).sum(axis=1)


def for_states(item: Any, places: Ints) -> Any:
    """A distribution, or a piece of one, with each array cut down to the entry of each row's state."""
    if isinstance(item, np.ndarray) and item.ndim:
        grid = np.broadcast_to(item, (len(places), item.shape[-1]))
        return grid[np.arange(len(places)), places if item.shape[-1] > 1 else 0]
    return with_pieces(item, lambda piece: for_states(piece, places))
