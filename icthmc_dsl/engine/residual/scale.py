"""How large a flow is in each state, from its value at an exponential time of the same mean."""

import numpy as np

from icthmc_dsl.engine.residual.arnoldi import Resolvent
from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.engine.residual.patience import Patience, TooSlow
from icthmc_dsl.engine.residual.proof import ROUNDING, growth
from icthmc_dsl.horizon import Enclosure
from icthmc_dsl.model.arrays import Floats

MOST_ROUNDS = 30  # each gains four digits, or improves the rates
SLACK = 0.25  # of each value, for its residual; it adds as much to the exponent of the growth
ACCURACY = 1e-3  # of a round's largest residual
MOST_GROWTH = 100  # a good scale has about e
ROUGH_ACCURACY = 1e-9  # of the largest change; a smaller answer is all but ready for a scale


def largest_change(chain: Intervals, values: Floats, duration: float) -> float:
    """Of values within 1. It is far below that in a ledger."""
    flows = chain.changes(values)
    flows *= chain.rows.upper
    drifts = np.bincount(chain.rows.source, np.abs(flows, out=flows), 1)
    return min(duration * float(drifts.max()), 1.0)


def rough_flow(chain: Intervals, payoff: Enclosure, duration: float, patience: Patience) -> Enclosure:
    """Only a guess at the order of magnitude, which both ends hold."""
    rate = (chain.rows.lower + chain.rows.upper) / 2
    resolvent = Resolvent(chain.rows, rate, duration)
    accuracy = ROUGH_ACCURACY * largest_change(chain, payoff.low, duration)
    values = payoff.low + np.nan_to_num(resolvent(duration * chain.slope(rate, payoff.low), accuracy))
    patience.spend(chain.rows, resolvent.passes)
    return Enclosure(values, values)


def within_scale(
    chain: Intervals, payoff: Enclosure, duration: float, floor: float, patience: Patience
) -> Enclosure:
    """The flow as enclosed by a scale alone, which is enough for a negligible answer."""
    sizes = np.maximum(np.abs(payoff).max(axis=0), floor)
    scale, factor = find_scale(chain, sizes, duration, patience)
    bound = scale * ((sizes / scale).max() * factor * (1 + 16 * ROUNDING))
    return Enclosure(-bound * (payoff.low.min() < 0), bound * (payoff.high.max() > 0))


def find_scale(chain: Intervals, sizes: Floats, duration: float, patience: Patience) -> tuple[Floats, float]:
    """About the greatest expectation of the positive `sizes`, and its proved `growth`."""
    rows = chain.rows
    scale = sizes
    for _ in range(MOST_ROUNDS):
        rate = np.where(chain.changes(scale) > 0, rows.upper, rows.lower)
        residual = sizes - scale + duration * chain.slope(rate, scale)
        # What is left of the large values' residuals would drown the small ones.
        residual[np.abs(residual) <= SLACK * scale] = 0
        if not residual.any():
            break
        resolvent = Resolvent(rows, rate, duration)
        scale = scale + resolvent(residual, ACCURACY * np.abs(residual).max())
        scale = np.fmax(scale, sizes.min())
        patience.spend(rows, resolvent.passes)
    if not (factor := growth(chain, scale, duration)) < MOST_GROWTH:
        raise TooSlow
    return scale, factor
