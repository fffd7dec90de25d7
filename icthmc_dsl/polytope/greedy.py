"""The minimiser for ranges with a bound on their sum."""

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.polytope.system import System


def greedy_vertex(system: System, cost: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fill the cheapest variables first: while it pays and the sum allows, or the sum demands."""
    budget = system.constraints[0]
    most = np.inf if budget.high is None else float(budget.high)
    least = -np.inf if budget.low is None else float(budget.low)
    low = np.array([float(low or 0) for low, _ in system.ranges])
    high = np.array([np.inf if high is None else float(high) for _, high in system.ranges])
    room = np.minimum(high - low, most - low.sum())
    if np.isinf(room).any():
        return low + room  # no vertex: the caller's exact pivots decide
    spend = np.clip(room[cost < 0].sum(), least - low.sum(), most - low.sum())
    order = np.argsort(cost, kind="stable")
    spent_before = np.concatenate([[0], np.cumsum(room[order])[:-1]])
    low[order] += np.clip(spend - spent_before, 0, room[order])
    return low
