"""A job's way ahead, on the states that it can reach."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.engine.residual.relay import within_range
from icthmc_dsl.engine.residual.scale import largest_change
from icthmc_dsl.engine.residual.truncation import Truncation
from icthmc_dsl.horizon import Enclosure
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.graphs import reached_from
from icthmc_dsl.plan.tape import NONE, Leap, Tape

Crossing = Callable[[Intervals, Sequence[Enclosure], float], list[Enclosure]]


class Gap(NamedTuple):
    """A stage, on the states that can be reached in it. `later` says where each finds its value."""

    chain: Intervals
    states: Ints
    origins: Ints  # in which it can begin
    later: Ints
    duration: float
    truncation: Truncation | None = None

    @property
    def crossed(self) -> Intervals:
        return self.truncation.chain if self.truncation else self.chain


def reachable_gaps(tape: Tape, leap: Leap) -> list[Gap]:
    job = tape.jobs[leap.job]
    gaps = []
    origins = np.flatnonzero(leap.wanted)
    for stage, regime in zip(tape.stages[job["ahead"] : job["ahead_end"]], leap.regimes, strict=True):
        whole = Intervals.of(regime)
        rows = whole.rows
        is_used = (rows.upper > 0) & (rows.source != rows.target) & (stage["duration"] > 0)
        is_reached = reached_from(rows, is_used, origins)
        states = np.flatnonzero(is_reached)
        later = states if stage["relabel"] == NONE else tape.relabellings[stage["relabel"] + states]
        chain = whole.within(is_reached, is_used)
        gaps.append(Gap(chain, states, origins, later, float(stage["duration"])))
        origins = later
    return gaps


def through(gaps: Sequence[Gap], payoffs: Sequence[Enclosure], cross: Crossing) -> list[Enclosure]:
    """The payoffs' lower flows in the first gap's origins."""
    states = np.arange(len(payoffs[0].low))
    for gap in reversed(gaps):
        payoffs = _at(payoffs, states.searchsorted(gap.later))
        states = gap.states
        if len(gap.chain.tied) and any(each.low.min() < each.high.max() for each in payoffs):
            payoffs = list(map(within_range, _flows(gap, payoffs, cross), payoffs))
            states = gap.states[gap.truncation.kept] if gap.truncation else gap.states
    return _at(payoffs, states.searchsorted(gaps[0].origins))


def _flows(gap: Gap, payoffs: Sequence[Enclosure], cross: Crossing) -> list[Enclosure]:
    """Under a truncation they are for the kept states, and hold only in the origins."""
    if not gap.truncation:
        return cross(gap.chain, payoffs, gap.duration)
    chain, kept, lost = gap.truncation
    own = _at(payoffs, kept)
    # In a cut state each chain's flow is near the same payoff. The factor is for rounding.
    slack = 1.01 * lost * (_change(gap.chain, payoffs, gap.duration) + _change(chain, own, gap.duration))
    return [
        Enclosure(np.nextafter(flow.low - slack, -np.inf), np.nextafter(flow.high + slack, np.inf))
        for flow in cross(chain, own, gap.duration)
    ]


def _change(chain: Intervals, payoffs: Sequence[Enclosure], duration: float) -> float:
    return max(largest_change(chain, end, duration) for each in payoffs for end in each)


def _at(payoffs: Sequence[Enclosure], places: Ints) -> list[Enclosure]:
    return [Enclosure(each.low[places], each.high[places]) for each in payoffs]
