"""Which steps take their transition chances from a table, because that is less work than their own series."""

import numpy as np

from icthmc_dsl.engine.likelihood.tables import MOST_TABLED_TERMS, NONE, Gaps, slot_count
from icthmc_dsl.model.arrays import Bools, Floats, Ints

_MOST_FLOATS = 2**22  # in each of a share's two tables
_SERIES_WORK = (
    5  # a step sums its series twice and goes back once, through edges that no vector unit can follow
)


def tabled(
    regime: Ints, duration: Floats, is_steady: Bools, is_possible: Bools, edges: int
) -> tuple[Ints, Gaps]:
    """Each step's gap, or NONE. `is_possible` is rows x states."""
    states = is_possible.shape[1]
    steps = np.flatnonzero(is_steady & (duration > 0))
    pairs, gap = np.unique(regime[steps] + 1j * duration[steps], return_inverse=True)
    _, own = np.unique(pairs.real, return_inverse=True)
    step_count, gap_count = np.bincount(own[gap]), np.bincount(own)
    # The work of one term. A step needs the chances between the states that two rows allow.
    allowed = is_possible.sum() / max(len(is_possible), 1)
    needed = np.minimum(step_count * allowed**2, gap_count * states**2)
    by_table = (edges + 1) * (needed + 2 * states * (states + edges))
    is_chosen = by_table < _SERIES_WORK * step_count * (2 * states + edges)
    matrices = _MOST_FLOATS // (states**2 * slot_count(edges))
    is_chosen &= is_chosen.cumsum() * (MOST_TABLED_TERMS + states) <= matrices
    is_kept = is_chosen[own] & (is_chosen[own].cumsum() <= matrices)
    of_step = np.full(len(regime), NONE)
    of_step[steps] = np.where(is_kept, is_kept.cumsum() - 1, NONE)[gap]
    gaps_regime, lengths = (is_chosen.cumsum() - 1)[own[is_kept]], pairs.imag[is_kept]
    longest = np.zeros(is_chosen.sum())
    np.maximum.at(longest, gaps_regime, lengths)
    return of_step, Gaps(gaps_regime, lengths, longest)
