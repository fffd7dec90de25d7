"""Brackets for the places where many rising functions reach 0, all searched at once.

Only proved signs move the end of a bracket. The values merely choose where to look next, by the secant
method on the logarithm of the place, with bisection behind it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints

TIMES_THE_TOLERANCE = 100  # the relative width to which a searched number is bracketed

_MOST_ROUNDS = 100  # bisection alone narrows the range of doubles to 1e-8 in under 50
_ASIDE = 0.4  # of the precision. A sign cannot be proved at the root itself, so we aim to either side of it
_GALLOP = 4  # how fast steps grow while nothing is known ahead
_SLACK = 0.05  # of a stretch where no sign is proved: how near to it the ends are brought


class Signs(NamedTuple):
    """What is known at some places. Neither flag is set where the bounds do not decide."""

    is_before: Bools  # proved: the root is here or later
    is_after: Bools  # proved: the root is here or earlier
    excess: Floats  # a guide, negative before the root, and best if linear in the place's logarithm; or nan


Probe = Callable[[Ints, Floats], Signs]  # some of the searches, and a place for each


def bracket(
    probe: Probe,
    low: Floats,
    high: Floats,
    guess: Floats,
    precision: float,
    *,
    slope: Floats | float = np.nan,
    least: Floats | float = 1e-300,
    most: Floats | float = 1e300,
) -> tuple[Floats, Floats]:
    """Narrows each [low, high], which may begin at 0 or end at inf, until high <= low * (1 + precision).

    The first step from the guess is Newton's, by the `slope` of the excess in the place's logarithm, or
    else changes that logarithm by 1. No place outside [least, most] is probed. A bracket stays wider
    if its root lies out there, or if signs cannot be proved near it.
    """
    with np.errstate(all="ignore"):
        search = _Search(low, high, np.log1p(precision), slope, least, most)
        aims = np.log(guess)
    rows = np.arange(len(low))
    for _ in range(_MOST_ROUNDS):
        with np.errstate(all="ignore"):
            rows = rows[search.is_open(rows)]
            places = search.places(rows, aims[rows])
        if not len(rows):
            break
        signs = probe(rows, places)
        with np.errstate(all="ignore"):
            aims[rows] = search.learn(rows, places, signs)
    return search.low, search.high


class _Search:
    """`low`, `high`, `least` and `most` are places. All else is in their logarithms."""

    def __init__(
        self,
        low: Floats,
        high: Floats,
        width: float,
        slope: Floats | float,
        least: Floats | float,
        most: Floats | float,
    ) -> None:
        def each(value: Floats | float) -> Floats:
            return np.full(len(low), value, dtype=np.float64)

        self.low, self.high = each(low), each(high)
        self.least, self.most = each(least), each(most)
        self.width = width
        self.stride = each(1.0)
        self.slope = each(slope)
        self.latest = each(np.nan)
        self.excess = np.full((2, len(low)), np.nan)  # at the last two places
        self.secant = each(np.nan)  # the slope between them
        self.steps = np.full((2, len(low)), np.inf)  # the sizes of the last two
        self.first_doubt, self.last_doubt = each(np.inf), each(-np.inf)  # where no sign was proved

    def _ends(self, rows: Ints) -> tuple[Floats, Floats]:
        return np.log(self.low[rows]), np.log(self.high[rows])

    def _gaps(self, rows: Ints) -> tuple[Floats, Floats]:
        """What is left to search on each side of the doubts."""
        below = self.first_doubt[rows] - np.log(np.maximum(self.low[rows], self.least[rows]))
        above = np.log(np.minimum(self.high[rows], self.most[rows])) - self.last_doubt[rows]
        return below, above

    def is_open(self, rows: Ints) -> Bools:
        low, high = self._ends(rows)
        in_reach = (self.low[rows] < self.most[rows]) & (self.high[rows] > self.least[rows])
        doubted = self.last_doubt[rows] - self.first_doubt[rows]
        is_stuck = (doubted >= 0) & (np.maximum(*self._gaps(rows)) <= _SLACK * (doubted + self.width))
        return (high - low > self.width) & in_reach & ~is_stuck

    def places(self, rows: Ints, aims: Floats) -> Floats:
        low, high = self._ends(rows)
        aside = _ASIDE * self.width
        aims = np.where(np.isnan(aims), 0.0, aims)
        aims = aims + np.where(aims - low >= high - aims, -aside, aside)  # towards the further end
        aims = np.clip(aims, low + aside, high - aside)
        doubted = self.last_doubt[rows] - self.first_doubt[rows]
        below, above = self._gaps(rows)
        step = np.minimum(np.maximum(aside, _GALLOP**2 * doubted), np.maximum(below, above) / 2)
        beside = np.where(below >= above, self.first_doubt[rows] - step, self.last_doubt[rows] + step)
        return np.clip(np.exp(np.where(doubted >= 0, beside, aims)), self.least[rows], self.most[rows])

    def learn(self, rows: Ints, places: Floats, signs: Signs) -> Floats:
        """Returns the next estimate of each root."""
        here = np.log(places)
        self.low[rows] = np.where(signs.is_before, places, self.low[rows])
        self.high[rows] = np.where(signs.is_after, places, self.high[rows])
        self._note_doubts(rows, here, ~(signs.is_before | signs.is_after))
        secant = (signs.excess - self.excess[1, rows]) / (here - self.latest[rows])
        slope = np.where(np.isnan(self.latest[rows]), self.slope[rows], secant)
        step = -signs.excess / slope
        # A third point bends the line (inverse quadratic interpolation), if that changes the step by little.
        bend = (1 / slope - 1 / self.secant[rows]) / (signs.excess - self.excess[0, rows])
        correction = bend * signs.excess * self.excess[1, rows]
        step += np.where(np.abs(correction) < np.abs(step) / 2, correction, 0)
        self.latest[rows] = here
        self.secant[rows] = secant
        self.excess[:, rows] = self.excess[1, rows], signs.excess
        return self._next(rows, here, np.where(slope > 0, here + step, np.nan))

    def _note_doubts(self, rows: Ints, here: Floats, is_doubted: Bools) -> None:
        first = np.where(is_doubted, np.minimum(self.first_doubt[rows], here), self.first_doubt[rows])
        last = np.where(is_doubted, np.maximum(self.last_doubt[rows], here), self.last_doubt[rows])
        low, high = self._ends(rows)
        stands = (low < first) & (last < high)  # a proof beyond a doubt settles it
        self.first_doubt[rows] = np.where(stands, first, np.inf)
        self.last_doubt[rows] = np.where(stands, last, -np.inf)

    def _next(self, rows: Ints, here: Floats, secant: Floats) -> Floats:
        low, high = self._ends(rows)
        stride = self.stride[rows]
        is_closed = np.isfinite(high - low)
        size = np.abs(secant - here)
        is_inside = (low - self.width < secant) & (secant < high + self.width)
        # As in Brent's method, a secant is trusted only while its steps shrink.
        is_trusted = is_inside & (size < self.steps[0, rows] / 2) & (is_closed | (size < _GALLOP * stride))
        galloped = np.where(np.isinf(high), here + stride, here - stride)
        aims = np.where(is_trusted, secant, np.where(is_closed, (low + high) / 2, galloped))
        self.stride[rows] = np.where(is_trusted, stride, _GALLOP * stride)
        self.steps[:, rows] = self.steps[1, rows], np.abs(aims - here)
        return aims
