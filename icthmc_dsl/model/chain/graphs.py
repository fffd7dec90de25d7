"""The edges that may exist, as a graph. Import it on need, as scipy is slow to load."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.rows import Rows


def graph(size: int, source: Ints, target: Ints) -> csr_array:
    ends = (source.astype(np.int32), target.astype(np.int32))  # scipy's searches would make such a copy
    return csr_array((np.ones(len(source)), ends), (size, size))


def fewest_jumps(size: int, source: Ints, target: Ints, goals: Bools) -> Floats:
    """From each state to the goals; infinite where no path leads there."""
    if not goals.any():
        return np.full(size, np.inf)
    return dijkstra(
        graph(size, target, source), indices=np.flatnonzero(goals), unweighted=True, min_only=True
    )


def reached_from(rows: Rows, is_used: Bools, origins: Ints) -> Bools:
    """Along the marked edges. One more state leads to all the origins, and the search starts there."""
    size = rows.size
    target = np.concatenate([rows.target, origins], dtype=np.int32)
    target[: len(is_used)][~is_used] = size  # which is reached already
    start = np.append(rows.start, len(target)).astype(np.int32)
    edges = csr_array((np.ones(len(target)), target, start), (size + 1, size + 1))
    is_reached = np.zeros(size + 1, dtype=bool)
    is_reached[breadth_first_order(edges, size, return_predecessors=False)] = True
    return is_reached[:size]


def closed_classes(size: int, source: Ints, target: Ints) -> tuple[Ints, Bools]:
    """A label for each state's communicating class, and whether no edge leaves that."""
    _, label = connected_components(graph(size, source, target), connection="strong")
    return label, ~np.isin(label, label[source[label[source] != label[target]]])
