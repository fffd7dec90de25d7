"""A gap shared between two methods: uniformisation while the best rates keep switching, then a guess."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.engine.residual.path import Outrun, lower_flow
from icthmc_dsl.engine.residual.patience import Patience
from icthmc_dsl.engine.residual.uniformisation import lower_flows
from icthmc_dsl.horizon import Enclosure

GROWTH = 4  # from one uniformised stretch to the next, so that few guesses are wasted
GUESS_PART = 0.3  # of the error, for the guess at each end of an enclosure


def relayed_flows(
    chain: Intervals,
    payoffs: Sequence[Enclosure],
    duration: float,
    error: float,
    coarseness: float,
    patience: Patience,
) -> list[Enclosure]:
    """As `lower_flows`."""

    def guessed(values: Enclosure) -> Enclosure:
        """The ends are followed apart, since they are far from each other in states that hardly matter."""
        low, high = (
            lower_flow(chain, Enclosure(end, end), left, GUESS_PART * error, None, patience, has_rival=True)
            for end in values
        )
        return Enclosure(low.low, high.high)

    expected = chain.forecast(duration)
    stretch = duration * float(expected.residual / expected.uniformisation) / 2
    left = duration
    while not chain.forecast(left).prefers_uniformisation and stretch < left / 2:
        flows = lower_flows(chain, payoffs, stretch, error, coarseness, patience)
        payoffs = list(map(within_range, flows, payoffs))
        left -= stretch
        stretch *= GROWTH
        with suppress(Outrun):
            return list(map(guessed, payoffs))
    return lower_flows(chain, payoffs, left, error, coarseness, patience)


def within_range(flow: Enclosure, payoff: Enclosure) -> Enclosure:
    """So a flow keeps its payoff's sign, and an exact 0 or 1 stays exact."""
    return Enclosure(*np.clip(flow, payoff.low.min(), payoff.high.max()))
