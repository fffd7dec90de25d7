"""The means at which the Poisson probability of a reading turns.

The slope of the probability of the counts a..b is the mass at a - 1 less the mass at b.
"""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.outputs.counts import counts_within
from icthmc_dsl.model.outputs.distribution import Ranges
from icthmc_dsl.model.outputs.special import log_poisson

# In the mean's square root. Two turns within one step differ by about its cube, so missing both is harmless.
_STEP = 1e-4
_MOST_MASSES = 10_000_000  # that one search computes: 80 MB


def of_poisson(ranges: Ranges) -> Floats:
    """The geometric mean of the counts in each range."""
    from scipy.special import gammaln

    first, last = counts_within(ranges)
    count = last - first + 1
    ratio = count / (first - 0.5)
    by_integral = (first - 0.5) * np.exp((1 + 1 / ratio) * np.log1p(ratio) - 1)  # where factorials cancel
    peak = np.where(first > 1e4, by_integral, np.exp((gammaln(last + 1) - gammaln(first)) / count))
    return np.where((first < 1) | (count < 1), 0.0, np.where(np.isinf(last), first, peak))


def turns_of_poisson(points: Sequence[float]) -> list[float] | None:
    """For ascending counts with a gap. None if their pieces are too many or too far apart to search."""
    counts = np.array(points)
    firsts, lasts = counts[~np.isin(counts - 1, counts)], counts[~np.isin(counts + 1, counts)]
    least, most = np.sqrt(counts[[0, -1]])
    if (steps := int((most - least) / _STEP) + 2) * len(firsts) > _MOST_MASSES:
        return None
    means = np.linspace(max(least, _STEP), most, steps) ** 2
    rises = _rises(means, firsts, lasts)
    turns = np.flatnonzero(rises[1:] != rises[:-1])
    low, high = means[turns], means[turns + 1]
    for _ in range(30):
        middle = (low + high) / 2
        is_before = _rises(middle, firsts, lasts) == rises[turns]
        low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
    return [counts[0], *low.tolist(), counts[-1]]


def _rises(means: Floats, firsts: Floats, lasts: Floats) -> Bools:
    gain, loss = (log_poisson(counts[:, None], means) for counts in (firsts[firsts > 0] - 1, lasts))
    return np.logaddexp.reduce(gain) > np.logaddexp.reduce(loss)
