"""Taking the plan's leaps: each replaces a job's payoff and way ahead by what they come to."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from icthmc_dsl.engine.residual.gaps import Crossing, Gap, reachable_gaps, through
from icthmc_dsl.engine.residual.path import Outrun, lower_flow
from icthmc_dsl.engine.residual.patience import Patience, TooSlow
from icthmc_dsl.engine.residual.relay import relayed_flows
from icthmc_dsl.engine.residual.scale import largest_change, rough_flow, within_scale
from icthmc_dsl.engine.residual.truncation import truncate
from icthmc_dsl.engine.residual.uniformisation import lower_flows
from icthmc_dsl.engine.search.accuracy import SMALL_PART, SMALLEST_ERROR
from icthmc_dsl.horizon import Enclosure
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.plan.leaps import LEAST_GAIN, seconds_for_passes
from icthmc_dsl.plan.tape import PAYOFF, PAYOFF_ENDS, Leap, Table, Tape

LEAP_PART = 0.5  # of the error allowed; the rest is for the job that takes the result as its payoff
TRIES = 3  # each aims at the error that the last one's answer allows
# A lower probability may be far below the guess at central rates, and its digits then need a second try.
# Aiming at this part of the error costs about a fifth of one.
LOWER_AIM = 1 / 16
LEAST_ERROR = 1e-11  # of the largest change; below it the fit's rounding makes the pieces short
FLOOR_PART = 0.02  # of the smallest error allowed, so that a scale alone can show an answer to be below that
RELATIVE_ERROR = SMALL_PART / 10  # against a scale, which is mostly a few times the answer
TRUNCATION_PART = 0.02  # of the error, for the chance of being lost; the width pays for that four times
PASSES_TO_TRUNCATE = 50  # on the whole chain; a quicker leap would not repay the search
COARSENESS = 0.1  # enough for 1e-6 on polling systems and clusters with margins of 10%
FINEST, COARSEST = 1e-3, 2.0  # for finer windows the steps' higher order wins; coarser ones save nothing


def take(tape: Tape, leap: Leap, control: Table) -> list[Floats] | None:
    """The new payoff's four ends, or None if the job has to take its steps."""
    flows = None
    with suppress(TooSlow), np.errstate(all="ignore"):  # a guess may overflow, and then fails its proof
        flows = _Way(tape, leap, control).flows()
    if not flows:
        return None
    lower, upper = flows[0], flows[1].negated() if len(flows) > 1 else flows[0]
    # The job cannot be in any other state, so those get the trivial bounds.
    found = np.repeat([[0.0], [1.0], [0.0], [1.0]], len(leap.wanted), axis=1)
    found[:, leap.wanted] = np.clip([*lower, *upper], 0, 1)
    return list(found)


def with_results(tape: Tape, results: dict[int, list[Floats]]) -> Tape:
    """The tape in which these jobs have new payoffs, and no way ahead."""
    jobs, values, payoffs = tape.jobs.copy(), [tape.values], tape.payoffs.tolist()
    first = len(tape.values)
    for job, ends in sorted(results.items()):
        width = len(ends[0])
        jobs["payoff"][job] = len(payoffs)
        jobs["ahead_end"][job] = jobs["ahead"][job]
        payoffs.append((width, *range(first, first + len(ends) * width, width)))
        values += ends
        first += len(ends) * width
    return replace(tape, jobs=jobs, values=np.concatenate(values), payoffs=np.array(payoffs, PAYOFF))


class _Way:
    """The lower flows of a job's payoff and of its negation. A precise job needs only the first."""

    def __init__(self, tape: Tape, leap: Leap, control: Table) -> None:
        self._tolerance = tape.tolerance
        self._job = job = tape.jobs[leap.job]
        self._patience = Patience(leap.patience, control)
        self._gaps = gaps = reachable_gaps(tape, leap)
        self._count = max(sum(gap.duration > 0 for gap in gaps), 1)
        payoff = tape.payoffs[job["payoff"]]
        ends = [tape.values[payoff[name] :][: payoff["width"]] for name in PAYOFF_ENDS]
        self._has_choices = any(gap.chain.has_choices for gap in gaps)
        self._payoffs = [Enclosure(*ends[:2])]
        if self._has_choices or not np.array_equal(ends[:2], ends[2:]):
            self._payoffs.append(Enclosure(*ends[2:]).negated())
        self._change = largest_change(gaps[-1].chain, ends[0][gaps[-1].later], gaps[-1].duration)
        self._truncated_for = np.inf
        self._error = self._allowed(job["unit"])
        if job["keeps_digits"] or job["unit"] < 1:
            (rough,) = through(gaps, self._payoffs[:1], self._each(rough_flow))
            self._error = self._allowed(self._size(rough, 0) / 2)

    def flows(self) -> list[Enclosure] | None:
        """In the wanted states, if they can be made as narrow as the job needs."""
        if not self._needs_scale(self._error):
            self._truncate(self._error)
        if not self._prefers_uniformisation():
            with suppress(Outrun):
                return self._by_residual(has_rival=self._has_choices)
        if flows := self._by_uniformisation():
            return flows
        # The switches that it failed on prolong a guess too, which must then have time to spare.
        seconds = sum(gap.crossed.forecast(gap.duration).residual for gap in self._moving_gaps())
        return self._by_residual(has_rival=False) if LEAST_GAIN * seconds < self._patience.seconds else None

    def _moving_gaps(self) -> list[Gap]:
        return [gap for gap in self._gaps if len(gap.chain.tied)]

    def _prefers_uniformisation(self) -> bool:
        return all(gap.crossed.forecast(gap.duration).prefers_uniformisation for gap in self._moving_gaps())

    def _by_uniformisation(self) -> list[Enclosure] | None:
        error = self._error
        coarseness = np.clip(COARSENESS * self._tolerance / 1e-6, COARSENESS, COARSEST)
        coarseness = coarseness if self._has_choices else np.inf
        for _ in range(TRIES + 1):  # one may only learn the answer's size
            self._truncate(error)
            method = lower_flows if self._needs_scale(error) else relayed_flows
            cross = partial(method, error=error / self._count, coarseness=coarseness, patience=self._patience)
            flows = through(self._gaps, self._payoffs, cross)
            allowed = np.array([self._allowed(self._size(each, side)) for side, each in enumerate(flows)])
            if (excess := np.max([_width(each) for each in flows] / allowed)) <= 1:
                return flows
            if error > 2 * allowed.min():
                error = allowed.min()
            elif not FINEST <= (coarseness := coarseness / excess / 2) < np.inf:
                break
        return None

    def _by_residual(self, has_rival: bool) -> list[Enclosure] | None:
        flows = []
        for side in range(len(self._payoffs)):
            if not (found := self._side_by_residual(side, has_rival)):
                return None
            flows.append(found)
        return flows

    def _side_by_residual(self, side: int, has_rival: bool) -> Enclosure | None:
        def flow(cross: Callable[..., Enclosure], **options: float | None) -> Enclosure:
            return through(self._gaps, [self._payoffs[side]], self._each(cross, **options))[0]

        def allowed(found: Enclosure) -> float:
            return self._allowed(self._size(found, side))

        error = self._error
        if side == 0 and self._has_choices and self._job["keeps_digits"] and self._job["unit"] >= 1:
            error = max(LOWER_AIM * error, min(error, LEAST_ERROR * self._change))
        floor = None
        for _ in range(TRIES):
            if floor is None and self._needs_scale(error):
                self._restore()
                floor = FLOOR_PART * self._allowed(0.0)
                error = RELATIVE_ERROR
                if _width(found := flow(within_scale, floor=floor)) <= allowed(found):
                    return found
            if floor is None:
                self._truncate(error)
            share = (1 - 4 * TRUNCATION_PART) * error / self._count
            found = flow(lower_flow, error=share, floor=floor, has_rival=has_rival)
            if _width(found) <= allowed(found):
                return found
            if floor is None:
                error = min(allowed(found), _width(found) / 2)
            elif (error := error * allowed(found) / _width(found) / 4) < LEAST_ERROR:
                break
        return None

    def _truncate(self, error: float) -> None:
        """One that was made for at most twice this error is kept."""
        if self._truncated_for <= 2 * error or not self._change > 0:
            return
        self._restore()
        self._truncated_for = error
        chance = TRUNCATION_PART * error / self._count / self._change
        for place, gap in enumerate(self._gaps):
            if len(gap.chain.tied) and _is_worth_truncating(gap):
                origins = gap.states.searchsorted(gap.origins)
                truncation = truncate(gap.chain, origins, gap.duration, chance, self._patience)
                self._gaps[place] = gap._replace(truncation=truncation)

    def _restore(self) -> None:
        self._gaps = [gap._replace(truncation=None) for gap in self._gaps]
        self._truncated_for = np.inf

    def _each(self, cross: Callable[..., Enclosure], **options: float | None) -> Crossing:
        """From a method that takes one payoff at a time."""
        return lambda chain, payoffs, duration: [
            cross(chain, each, duration, patience=self._patience, **options) for each in payoffs
        ]

    def _needs_scale(self, error: float) -> bool:
        return error < LEAST_ERROR * self._change

    def _size(self, found: Enclosure, side: int) -> float:
        """The least that the answer can have, as it is a mixture of these values."""
        low, high = found.negated() if side else found
        return max(low.min() - self._job["zero"], self._job["zero"] - high.max(), 0.0)

    def _allowed(self, size: float) -> float:
        """The leap's part of `accuracy.allowed_error`, which only kernels can call."""
        job = self._job
        error = self._tolerance * max(job["unit"], size)
        if job["keeps_digits"]:
            error = min(error, max(SMALL_PART * size, SMALLEST_ERROR * job["unit"]))
        return LEAP_PART * min(error, 1.0)


def _is_worth_truncating(gap: Gap) -> bool:
    seconds = gap.chain.forecast(gap.duration).seconds
    return bool(seconds > seconds_for_passes(gap.chain.size, PASSES_TO_TRUNCATE))


def _width(found: Enclosure) -> float:
    return (found.high - found.low).max()
