"""What each step of a path needs of its future, to hold off the paths that part from it there."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.queries.paths import NO_NEED
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.runner.paths.steps import Steps
from icthmc_dsl.runner.paths.transitions import ROUNDING, Bounds, Transitions
from icthmc_dsl.runner.paths.trellis import Lockstep, Trellis, beaten_by_detours, best_futures, is_forced

_MOST_ENTRIES = 4_000_000  # steps times rivals that are screened at once


class Contest:
    """Its arrays are in the order of `lockstep`."""

    def __init__(self, problem: Problem, steps: Steps, transitions: Transitions) -> None:
        self.lockstep = Lockstep(steps.offsets)
        self._transitions = transitions
        self._size = len(problem.states)
        order = self.lockstep.order
        self._record = steps.record[order]
        nothing = np.zeros((1, self._size))  # which NO_ROW finds
        least = np.vstack([problem.least_log_likelihood, nothing])[steps.row]
        most = np.vstack([problem.log_likelihood, nothing])[steps.row]
        sources = np.roll(most > -np.inf, 1, axis=0)
        sources[steps.offsets[:-1]] = np.arange(self._size) == 0
        chances = transitions.chances(sources[:, :, None] & (most > -np.inf)[:, None])
        self._chances = Bounds(*(each[order] for each in vars(chances).values()))
        self._weights = _weights(self._chances, least[order], most[order])
        # No weight is positive, so a sum's rounding is at most its length in roundings of its own size.
        self._rounding = 4 * ROUNDING * (np.diff(steps.offsets)[self._record, None, None] + 1)

    def settled(self, slack: float, is_markov: bool) -> tuple[Trellis, Bools]:
        """The paths that are not proved beaten, and the states on a path that none beats by over `slack`."""
        weights, size = self._weights, self._size
        future = best_futures(weights.lower, self.lockstep)
        lead = (weights.lower + future[:, None]).max(axis=2, keepdims=True)
        need = self._need(lead, weights.upper, self._rounding)
        if is_markov:
            need[self._beaten_by_detours()] = np.inf
        outer = self._trellis(weights.lower, weights.upper, need)
        if ((visited := outer.visited(size)).sum(axis=1) <= 1).all():
            return outer, visited
        inner_future = best_futures(weights.inner_lower, self.lockstep)
        inner_need = need.copy()
        step, source, target, rival = self._open(outer.contested(size), need + slack, inner_future)
        if len(step):
            ours, theirs = (step, source, target), (step, source, rival)
            chances = self._chances
            scale = chances.upper[theirs] - chances.upper[ours]
            ratio, inner_ratio = self._transitions.least_ratios(
                self.lockstep.order[step], source, rival, target, scale
            )
            # The rival's reading and future, at the ratio of the chances, against the target's reading.
            reading = weights.lower[theirs] - chances.lower[theirs]
            own = weights.upper[ours] - chances.upper[ours]
            terms = np.array([ratio, reading, future[step, rival], -own])
            cancelled = np.abs(chances.lower[theirs]) + np.abs(chances.upper[ours])
            margin = self._rounding[step, 0, 0] * (np.abs(terms).sum(axis=0) + cancelled)
            with np.errstate(invalid="ignore"):  # NaN where a lower bound is lost, and so proves nothing
                np.fmax.at(need, ours, terms.sum(axis=0) - margin)
                inner = inner_ratio + reading + inner_future[step, rival] - own - slack
            np.maximum.at(inner_need, ours, np.nan_to_num(inner, nan=np.inf))
            outer = self._trellis(weights.lower, weights.upper, need)
        proved = self._trellis(weights.inner_lower, weights.inner_upper, inner_need).visited(size)
        if is_markov:  # the same rates in every gap may beat still more
            proved[self._in_records_with(weights.inner_lower < weights.inner_upper)] = False
        return outer, proved

    def _in_records_with(self, is_marked: Bools) -> Bools:
        return np.isin(self._record, self._record[is_marked.any(axis=(1, 2))])

    def _beaten_by_detours(self) -> Bools:
        lower, upper = self._weights.lower, self._weights.upper
        is_beaten = beaten_by_detours(
            lower * (1 + self._rounding), upper * (1 - self._rounding), self.lockstep
        )
        is_beaten[self._in_records_with(self._may_vanish(lower, upper))] = False
        return is_beaten

    @staticmethod
    def _need(lead: Floats, upper: Floats, rounding: Floats) -> Floats:
        """As if the chances of the two steps that part could vary on their own."""
        with np.errstate(invalid="ignore"):
            return np.fmax(lead - upper - rounding * (np.abs(lead) + np.abs(upper)), NO_NEED)

    def _trellis(self, lower: Floats, upper: Floats, need: Floats) -> Trellis:
        return Trellis.of(upper, need, self._may_vanish(lower, upper), self.lockstep)

    def _may_vanish(self, lower: Floats, upper: Floats) -> Bools:
        may_vanish = (lower == -np.inf) & (upper > -np.inf)
        if may_vanish.any():  # a process that rules out what all paths share cannot produce the readings
            may_vanish[is_forced(self._weights.upper, self.lockstep)] = False
        return may_vanish

    def _open(self, is_contested: Bools, need: Floats, future: Floats) -> Ints:
        """The step, source, target and rival wherever the least ratio of two chances could raise a need."""
        weights, chances = self._weights, self._chances
        places = np.array(np.nonzero(is_contested))
        found = []
        for step, source, target in np.array_split(places, 1 + places.size * self._size // _MOST_ENTRIES, 1):
            row, ours = (step, source), (step, source, target)
            with np.errstate(invalid="ignore"):
                # The least ratio is at most that under a process with the rival's least chance, or with the
                # target's greatest. Either gains one's range over the ratio of these two extremes.
                gain = np.fmin(
                    (chances.upper[ours] - chances.lower[ours])[:, None],
                    chances.upper[row] - chances.inner_lower[row],
                )
                most = weights.inner_lower[row] + future[step] - weights.inner_upper[ours][:, None] + gain
            most[np.arange(len(step)), target] = -np.inf
            which, rival = np.nonzero(most > need[ours][:, None])
            found.append([step[which], source[which], target[which], rival])
        return np.hstack(found)


def _weights(chances: Bounds, least: Floats, most: Floats) -> Bounds:
    """Chances times likelihoods. Each step's are scaled alike, so that the greatest is 1."""
    least, most = least[:, None], most[:, None]
    weights = Bounds(
        _rounded(chances.lower, least, -1),
        chances.inner_lower + least,
        chances.inner_upper + most,
        _rounded(chances.upper, most, 1),
    )
    scale = np.maximum(weights.upper.max(axis=(1, 2), keepdims=True), NO_NEED)
    return replace(weights, **{name: each - scale for name, each in vars(weights).items()})


def _rounded(chance: Floats, likelihood: Floats, direction: int) -> Floats:
    return sum(
        (each * (1 + direction * ROUNDING * np.sign(each)) for each in (chance, likelihood)), np.zeros(1)
    )
