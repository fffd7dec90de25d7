"""How far a polynomial path can be from the lower flow. It uses nothing of how the path was found."""

from typing import NamedTuple

import numpy as np

from icthmc_dsl.engine.compilation.jit import entry_point
from icthmc_dsl.engine.compilation.lanes import WIDTH, lanes, load, smaller, store
from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.model.arrays import Floats, Ints

DEGREE = 8  # a higher one allows longer pieces, but its Bernstein points magnify noise
POINTS = DEGREE + 1
ROUNDING = 2.0**-52
UNDERFLOW = 1e-290
FARTHEST = 2.0  # from 0, for a point; payoffs are within 1, and the test keeps NaN out of the maxima


class Errors(NamedTuple):
    """The flow from the start lies between the path's end less `above` and that end plus `below`.

    Both are in units of the scale, and leave out its `growth`.
    """

    above: float
    below: float
    defect: float  # the part of `above` that is due to the frozen rates not being the best
    past_switch: float  # a guess at the part of the piece over which that defect arises


def growth(chain: Intervals, scale: Floats, duration: float) -> float:
    """At least the factor by which a multiple of the positive `scale` can grow under any rates."""
    rows, changes = chain.rows, chain.changes(scale)
    rises = np.maximum(rows.lower * changes, rows.upper * changes)
    rises += (np.diff(rows.start)[rows.source] + 12) * ROUNDING * rows.upper * np.abs(changes)
    rate = ((np.bincount(rows.source, rises, rows.size) + UNDERFLOW) / scale).max()
    return float(np.exp(np.maximum(rate, 0) * duration) * (1 + 1e-9))


def path_errors(
    chain: Intervals, scale: Floats, rate: Floats, start: Floats, points: Floats, length: float
) -> Errors:
    """`points` is states x POINTS. The chain must allow `rate`."""
    if not -FARTHEST < points.min() <= points.max() < FARTHEST:
        return Errors(np.inf, np.inf, 0.0, 0.0)
    worst = np.zeros((3, POINTS))
    rows, sums = chain.rows, np.zeros((3, POINTS))
    points = np.ascontiguousarray(points)  # as `load` needs
    _residuals(
        rows.start, rows.target, rows.lower, rows.upper, chain.tied, scale, rate, points, length, worst, sums
    )
    above, below, defect = (
        worst.sum(axis=1) / POINTS
    ).tolist()  # each Bernstein polynomial has this integral
    jump = (points[:, 0] - start) / scale
    above += max(jump.max(), 0.0)
    below += max(-jump.min(), 0.0)
    margin = 1 + (POINTS + 6) * ROUNDING
    # Past a switch, the loss rises about linearly to its value at the last point.
    past_switch = min(2 * defect / (worst[2, -1] + UNDERFLOW) - 1 / POINTS, 1.0)
    return Errors(above * margin, below * margin, defect, past_switch)


@entry_point
def _residuals(
    start: Ints,
    target: Ints,
    lower: Floats,
    upper: Floats,
    tied: Ints,
    scale: Floats,
    rate: Floats,
    points: Floats,
    length: float,
    worst: Floats,
    sums: Floats,
) -> None:
    """At each point, the greatest over the states of each of the three `Errors`."""
    least, frozen, size = sums[0], sums[1], sums[2]
    nothing = lanes(0.0, 0.0, 0.0, 0.0)
    for state in range(len(start) - 1):
        for group in range(0, POINTS, WIDTH):
            k = min(group, POINTS - WIDTH)  # the last group overlaps the one before
            own = load(points, POINTS * state + k)
            least_sum = frozen_sum = size_sum = nothing
            lowered = raised = nothing  # an interval's part of the row, at either end
            for edge in range(start[state], start[state + 1]):
                low, high = lower[edge], upper[edge]
                first, second = (high, low) if tied[edge] < 0 else (low, high)
                change = load(points, POINTS * target[edge] + k) - own
                lowered = lowered + first * change
                raised = raised + second * change
                frozen_sum = frozen_sum + rate[edge] * change
                size_sum = size_sum - high * smaller(change, nothing - change)
                if edge + 1 == start[state + 1] or not tied[edge + 1]:
                    least_sum = least_sum + smaller(lowered, raised)
                    lowered = raised = nothing
            store(least, k, least_sum)
            store(frozen, k, frozen_sum)
            store(size, k, size_sum)
        # Beyond the sum's own: the products, the slope, and the rates and times that entered as floats.
        rounding = (start[state + 1] - start[state] + 12) * ROUNDING
        weight = 1 / scale[state]
        for k in range(POINTS):
            before = k * (points[state, k] - points[state, max(k - 1, 0)])
            after = (DEGREE - k) * (points[state, min(k + 1, DEGREE)] - points[state, k])
            margin = rounding * (length * size[k] + abs(before) + abs(after)) + UNDERFLOW
            worst[0, k] = max(worst[0, k], (before + after - length * least[k] + margin) * weight)
            worst[1, k] = max(worst[1, k], (length * frozen[k] - (before + after) + margin) * weight)
            worst[2, k] = max(worst[2, k], length * (frozen[k] - least[k]) * weight)
