"""The recursions over the steps (docs/method.md, "Unbeaten paths"). All records advance together.

Arrays are steps x sources x targets, or steps x targets, and hold logs.
"""

from functools import reduce

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, owners
from icthmc_dsl.model.queries.paths import NO_NEED
from icthmc_dsl.records import dataclass


class Lockstep:
    """Steps in order of their place in their record, the longest record first, so that a round is a slice."""

    def __init__(self, offsets: Ints) -> None:
        record = owners(offsets)
        depth = np.arange(len(record)) - offsets[record]
        self.order = np.lexsort((-np.diff(offsets)[record], depth))
        self.place = self.order.argsort()
        widths = np.bincount(depth).tolist()
        firsts = np.cumsum([0, *widths]).tolist()
        self.first = slice(0, widths[0])
        # The steps of each later round, after those that lead to them.
        self.rounds = [
            (slice(before, before + width), slice(first, first + width))
            for before, first, width in zip(firsts, firsts[1:], widths[1:], strict=False)
        ]


def best_futures(weight: Floats, lockstep: Lockstep, need: Floats | None = None) -> Floats:
    """Viterbi's recursion, backwards: the greatest sum of the later steps, each meeting its `need`."""
    best = np.zeros(weight.shape[:2])
    for before, now in reversed(lockstep.rounds):
        later = best[now, None]
        sums = weight[now] + later
        if need is not None:
            sums[later < need[now]] = -np.inf
        sums.max(axis=2, out=best[before])
    return best


def is_forced(weight: Floats, lockstep: Lockstep) -> Bools:
    """For each step, whether all possible paths agree up to its end."""
    leads_on = (weight > -np.inf) & (best_futures(weight, lockstep) > -np.inf)[:, None]
    reached = leads_on[:, 0].copy()
    forced = reached.sum(axis=1) == 1
    for before, now in lockstep.rounds:
        reached[now] = (leads_on[now] & reached[before, :, None]).any(axis=1)
        forced[now] = forced[before] & (reached[now].sum(axis=1) == 1)
    return forced


@dataclass(frozen=True, eq=False)
class Trellis:
    """Its nodes are the states, and then, if some step may have no chance, the states after such a step."""

    weight: Floats
    need: Floats
    best: Floats
    is_taken: Bools  # by some unbeaten path

    @classmethod
    def of(cls, weight: Floats, need: Floats, may_vanish: Bools, lockstep: Lockstep) -> "Trellis":
        if may_vanish.any():
            # Some process gives no chance to any path with such a start, so none of them beats another.
            never, free = np.full(weight.shape, -np.inf), np.full(need.shape, NO_NEED)
            sure, unsure = np.where(may_vanish, never, weight), np.where(may_vanish, weight, never)
            weight = np.block([[sure, unsure], [never, weight]])
            need = np.block([[need, need], [free, free]])
        best = best_futures(weight, lockstep, need)
        owed = np.where(weight > -np.inf, need, np.inf)  # the least over the ways to the step
        owed[lockstep.first, 1:] = np.inf
        for before, now in lockstep.rounds:
            np.maximum(owed[now], owed[before].min(axis=1)[:, :, None] - weight[now], out=owed[now])
        return cls(weight, need, best, owed <= best[:, None])

    def visited(self, size: int) -> Bools:
        return np.asarray(self.is_taken.reshape(len(self.best), -1, size).any(axis=1))

    def contested(self, size: int) -> Bools:
        """The steps that are taken where they can be beaten."""
        return np.asarray(self.is_taken[:, :size].reshape(len(self.best), size, -1, size).any(axis=2))


def beaten_by_detours(lower: Floats, upper: Floats, lockstep: Lockstep) -> Bools:
    """The steps that a rival beats in every Markov chain, where two paths share a future once they meet.

    No possible step may have a lower weight of 0.
    """
    count, size, _ = lower.shape
    same = np.arange(size)
    lead = np.zeros((count, size, size))  # rivals x states: a lead that holds whatever follows the state
    is_beaten = np.zeros(lower.shape, dtype=bool)
    for before, now in [*reversed(lockstep.rounds), (None, lockstep.first)]:
        # Sources x targets: the best reply from the source to a path that goes on through the target.
        reply = reduce(np.maximum, (lower[now, :, y, None] + lead[now, None, y] for y in range(size)))
        is_beaten[now] = reply > upper[now]
        if before is not None:
            cost = np.where(is_beaten[now], -np.inf, upper[now])
            with np.errstate(invalid="ignore"):  # NaN where neither can go on, which fmin passes over
                least = reduce(np.fmin, (reply[:, :, x, None] - cost[:, None, :, x] for x in range(size)))
            lead[before] = np.fmin(least, -NO_NEED)
            lead[before, same, same] = 0
    return is_beaten
