"""A table's log-likelihood and its gradient, at any values of the fitted numbers.

The shares depend on the table alone, and are added up in order, so no result depends on who works on them.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from icthmc_dsl.fitting.numeric import NumericCells
from icthmc_dsl.fitting.refinement import refined
from icthmc_dsl.fitting.share import Numeric, Share
from icthmc_dsl.fitting.workers import Remote
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct
from icthmc_dsl.model.fitting import Posed
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.timeline import NO_ROW

SHARE_SIZE = 100_000  # points x (states + edges): some 10 ms, beside which handing a share over is cheap
_BLOCKS_PER_NUMBER = 10  # with fewer subjects than that, parts of them stand in for the scores' spread


class Evaluation(NamedTuple):
    values: Floats
    log_likelihood: float  # -inf where the values are impossible, or make no model
    gradient: Floats
    spread: Floats  # of the subjects' scores: near the optimum it is close to the information
    impossible_row: int

    @classmethod
    def impossible(cls, values: Floats) -> "Evaluation":
        return cls(values, -np.inf, np.zeros(len(values)), np.zeros((len(values), len(values))), NO_ROW)


class RateSlopes(NamedTuple):
    """Means over the regimes, of sums over the edges. `g` is the gradient of a rate's logarithm."""

    products: Floats  # g g'
    pull: Floats  # g times the way to a plausible rate, for those that are absurd


class Likelihood:
    def __init__(
        self, posed: Posed, start: Floats, workers: Remote, stop: Bools, tick: Callable[[], None]
    ) -> None:
        """Setting `stop` ends the work in this process, and `tick` is called after each evaluation."""
        timeline = posed.problem.timeline
        subjects = np.arange(len(timeline.starts))
        counts = timeline.end_of_readings(subjects, timeline.offsets[1:]) - timeline.offsets[:-1]
        self._workers, self._stop, self._tick = workers, stop, tick
        self._numeric = NumericCells(posed, start)
        self._posed, self._initial, self._counts = posed, _initial(posed.problem), counts
        self._least_blocks = _BLOCKS_PER_NUMBER * len(start)
        self._share_points = max(
            SHARE_SIZE // (len(posed.problem.states) + len(posed.problem.rates.target)), 1
        )
        self._share_out(_divided(counts, self._share_points), counts)

    def _share_out(self, groups: Sequence[Ints], counts: Ints) -> None:
        """Each group of subjects becomes a share, with so many of each subject's first points."""
        used = counts[np.concatenate(groups)]
        block_length = max(
            used.max() if len(used) >= self._least_blocks else used.sum() // self._least_blocks, 1
        )
        timelines = (self._posed.problem.timeline.take(own, counts[own]) for own in groups)
        self._groups = groups
        self._shares = [
            Share.of(self._posed, self._initial, each, self._numeric.coordinates, block_length)
            for each in timelines
        ]
        self._handles = list(map(self._workers.keep, self._shares))
        self._plausible = _plausible_rates(self._shares)
        self._rate_slopes: dict[bytes, RateSlopes] = {}  # the start and the summit are asked for many times

    @property
    def rows(self) -> int:
        return sum(len(each.rows) for each in self._shares)

    @property
    def follows_time(self) -> bool:
        return any(len(each.pieces.point) for each in self._shares)

    @property
    def difference_step(self) -> float:
        """For differences of the gradient, which has fewer digits if it comes from differences itself."""
        return 1e-4 if len(self._numeric.coordinates) else 1e-6

    def sample(self, count: int) -> "Likelihood":
        """Of at most so many shares, spread over the table, and of only the beginning of a long series."""
        counts = self._counts.clip(None, self._share_points)
        if len(self._groups) <= count and (counts == self._counts).all():
            return self
        chosen = distinct(np.linspace(0, len(self._groups) - 1, count).astype(np.int64))
        sample = copy(self)
        sample._share_out([self._groups[k] for k in chosen.tolist()], counts)
        return sample

    def at(self, values: Floats) -> Evaluation:
        logs, gradients, products, blocks, rows = zip(*self._each(_summed, values), strict=True)
        row = next((each for each in rows if each != NO_ROW), NO_ROW)
        with np.errstate(all="ignore"):
            gradient = np.sum(gradients, axis=0)
            spread = np.sum(products, axis=0) - np.outer(gradient, gradient) / (sum(blocks) + 1)
        is_valid = np.isfinite(sum(logs)) and np.isfinite(spread).all()
        self._tick()
        return Evaluation(values, sum(logs) if is_valid else -np.inf, gradient, spread, row)

    def rate_slopes(self, values: Floats) -> RateSlopes:
        if (key := values.tobytes()) not in self._rate_slopes:
            self._rate_slopes[key] = self._new_rate_slopes(values)
        return self._rate_slopes[key]

    def _new_rate_slopes(self, values: Floats) -> RateSlopes:
        tasks = [(values, self._plausible)] * len(self._handles)
        products, pulls, counts = zip(*self._workers.each(_rate_slopes, self._handles, tasks), strict=True)
        return RateSlopes(np.sum(products, axis=0) / sum(counts), np.sum(pulls, axis=0) / sum(counts))

    def refine(self, values: Floats, tolerance: float) -> bool:
        """Follows time more closely from now on, if these values need it. Returns whether they did."""
        has_changed = False
        for k, found in enumerate(self._each(refined, values, tolerance) if self.follows_time else ()):
            if len(found.pieces.point) > len(self._shares[k].pieces.point):
                self._shares[k] = replace(self._shares[k], pieces=found.pieces)
                self._handles[k] = self._workers.keep(self._shares[k])
                self._rate_slopes.clear()
                has_changed = True
        return has_changed

    def closely(self, values: Floats, tolerance: float) -> tuple[float, float]:
        """The log-likelihood with time followed to this tolerance, and about how far off it may be."""
        _, logs, errors = zip(*self._each(refined, values, tolerance), strict=True)
        return sum(logs), sum(errors)

    def _each(self, work: Callable[..., Any], values: Floats, *more: float) -> list[Any]:
        numeric = self._numeric.of_shares(values, self._shares)
        return self._workers.each(work, self._handles, [(values, own, self._stop, *more) for own in numeric])


def _divided(sizes: Ints, share_size: int) -> list[Ints]:
    ends = sizes.cumsum()
    count = max(round(ends[-1] / share_size), 1)
    cuts = distinct(np.append(ends.searchsorted(np.arange(count) * ends[-1] / count), len(sizes)))
    return [np.arange(first, end) for first, end in pairwise(cuts)]


def _initial(problem: Problem) -> Floats:
    """Sets x states. Where a first row allows several states, they are equally likely."""
    chances = np.ones((1, len(problem.states)))
    if sets := problem.initial:
        chances = np.zeros((len(sets), len(problem.states)))
        chances[:, sets.target] = sets.lower / 2 + sets.upper / 2
    return chances / chances.sum(axis=1, keepdims=True)


def _plausible_rates(shares: Sequence[Share]) -> tuple[float, float]:
    """From one jump in a hundred subjects' follow-up, to a few in each gap between readings."""
    time = sum(each.timeline.duration.sum() for each in shares) or 1.0
    subjects = sum(len(each.timeline.starts) for each in shares)
    return 0.01 * subjects / time, 3 * max(sum(len(each.rows) for each in shares), subjects) / time


def _summed(
    share: Share, values: Floats, numeric: Numeric | None, stop: Bools
) -> tuple[float, Floats, Floats, int, int]:
    logs, scores, row = share.passed(values, numeric, stop)
    with np.errstate(all="ignore"):
        return float(logs.sum()), scores.sum(axis=0), scores.T @ scores, len(scores), row


def _rate_slopes(share: Share, values: Floats, plausible: tuple[float, float]) -> tuple[Floats, Floats, int]:
    table = share.values(values)
    counts = np.bincount(share.rate_labels.ravel())  # the rates' labels come first
    rates, start = table.value[: len(counts)], table.start[: len(counts) + 1]
    is_positive = (rates > 1e-300) & (rates < np.inf)
    rates, weights = np.where(is_positive, rates, 1.0), np.sqrt(counts * is_positive)
    slopes = table.slope[: start[-1]] * (weights / rates).repeat(np.diff(start))
    weighted = sparse.csc_array((slopes, table.coordinate[: start[-1]], start), (len(values), len(counts)))
    low, high = plausible
    way = np.where((rates < low) | (rates > high), np.log(np.sqrt(low * high)) - np.log(rates), 0)
    return (weighted @ weighted.T).toarray(), weighted @ (weights * way), len(share.rate_labels)
