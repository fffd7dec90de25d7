"""Leaving out the states that no process is likely to reach in a gap."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.engine.residual.patience import Patience, TooSlow
from icthmc_dsl.engine.residual.scale import within_scale
from icthmc_dsl.horizon import Enclosure
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.rows import Rows

MOST_KEPT = 0.5  # of the states; more would not repay the search
PATHS = 1e3  # about how many times likelier it is to leave at all than by the likeliest path
FLOOR_PART = 0.01  # of the chance allowed, for the least value of a scale


class Truncation(NamedTuple):
    """The likely states, and their neighbours, which are cut off from their own edges."""

    chain: Intervals
    kept: Ints
    lost: float  # at least the chance of reaching such a neighbour, from any origin


def truncate(
    whole: Intervals, origins: Ints, duration: float, chance: float, patience: Patience
) -> Truncation | None:
    """None unless few states are enough to lose at most this chance."""
    rows = whole.rows
    rarity = _rarity(rows, origins, duration)
    ranked = np.sort(rarity)
    count = np.count_nonzero(rarity <= max(np.log(PATHS / chance), 0))
    while count < MOST_KEPT * rows.size:
        is_likely = rarity <= ranked[count - 1]
        edges = is_likely[rows.source]
        is_kept = is_likely.copy()
        is_kept[rows.target[edges]] = True
        kept = np.flatnonzero(is_kept)
        chain = whole.within(is_kept, edges)
        is_cut = (~is_likely & (rows.upper_exit > 0))[kept]
        chances = _chances_of_reaching(chain, is_cut, duration, FLOOR_PART * chance, patience)
        lost = float(chances[kept.searchsorted(origins)].max())
        if lost <= chance:
            return Truncation(_returning(chain, is_cut, rarity[kept]), kept, lost)
        count *= 2
    return None


def _returning(chain: Intervals, is_cut: Bools, rarity: Floats) -> Intervals:
    """Cut states go straight back. If they absorbed, their neighbours' best rates would go on switching.

    Each goes to the likeliest state that leads to it, so that a band stays a band, on which ILU(0) is exact.
    """
    rows = chain.rows
    inward = np.flatnonzero(is_cut[rows.target])
    inward = inward[np.lexsort((rarity[rows.source[inward]], rows.target[inward]))]
    back = rows.source[inward[rows.target[inward].searchsorted(np.flatnonzero(is_cut))]]
    places, rate = rows.start[:-1][is_cut], rows.upper_exit.max()
    start = rows.start + np.append(0, is_cut.cumsum())
    lower, upper = (np.insert(end, places, rate) for end in (rows.lower, rows.upper))
    returning = Rows(start, np.insert(rows.target, places, back), lower, upper)
    return Intervals(returning, np.insert(chain.tied, places, 0))


def _rarity(rows: Rows, origins: Ints, duration: float) -> Floats:
    """Minus the log of the chance of the likeliest path to each state, before an exponential time."""
    lengths = np.log((rows.upper_exit[rows.source] + 1 / duration) / rows.upper)
    graph = csr_array((lengths, rows.target, rows.start), (rows.size, rows.size), copy=True)
    return dijkstra(graph, indices=origins, min_only=True)


def _chances_of_reaching(
    chain: Intervals, is_cut: Bools, duration: float, floor: float, patience: Patience
) -> Floats:
    """At most, from each state."""
    payoff = is_cut.astype(np.float64)
    with suppress(TooSlow):  # no scale was found
        return within_scale(chain, Enclosure(payoff, payoff), duration, floor, patience).high
    return np.ones(len(is_cut))
