"""Lower flows between two chains that count their jumps. Unlike a guess, they do not mind switches.

The outer one knows how many jumps of a window are left, which no process does. The inner one knows only how
many it has made, so it is a process. Both come nearer to the flow as the windows shorten.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from icthmc_dsl.engine.compilation.jit import entry_point
from icthmc_dsl.engine.compilation.lanes import WIDTH, lanes, load, smaller, store
from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.engine.residual.patience import Patience
from icthmc_dsl.engine.residual.proof import ROUNDING
from icthmc_dsl.horizon import Enclosure
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.plan.leaps import FIRST_JUMPS

STAY = 1 / 16  # the least chance that a jump goes nowhere; it keeps the rounding relative to each value
SHORTEST_WINDOW = 1 / 64  # in jumps; all are multiples of it, so that they add up exactly
LONGEST_WINDOW = 512  # the chance of no jump in it must be a float
TAIL_PART = 0.05  # of the error allowed, for the jumps that are left out
FAR_TAIL = 1e-100  # above all that `_poisson` does not list, and above underflow
ONE_JUMP = np.array([0.0, 1.0])


def lower_flows(
    chain: Intervals,
    payoffs: Sequence[Enclosure],
    duration: float,
    error: float,
    coarseness: float,
    patience: Patience,
) -> list[Enclosure]:
    """Of one or two payoffs, each of one sign. Switches widen them about in proportion to `coarseness`."""
    rows = chain.rows
    total = float(np.ceil(rows.upper_exit.max() * duration / (1 - STAY)))
    patience.spend_terms(rows, total)  # in advance, so that a hopeless gap is not begun
    ends = [chain.rates(np.full(len(chain.tied), is_raised)) for is_raised in (False, True)]
    chances = np.column_stack(ends) * (duration / total)
    # Unsigned indices spare each access a test for a negative one.
    start, place = rows.start.astype(np.uint32), (WIDTH * rows.target).astype(np.uint32)
    is_last = np.append(chain.tied[1:] == 0, True)
    first, second = payoffs[0], payoffs[-1]
    values = np.column_stack([first.low, second.low, first.high, second.high])
    scratch = np.empty((2, *values.shape))

    def after(weights: Floats) -> Floats:
        result = np.empty_like(values)
        _window(start, place, chances, is_last, weights, values, scratch[0], scratch[1], result)
        return result

    # A jump rounds a row's terms, whose sizes add up to at most 2 / STAY times the result.
    edges = np.diff(rows.start)[:, None]
    per_jump = (edges.max() + 12) * ROUNDING * 2 / STAY
    of_rows = per_jump * (edges > 0)
    windows = list(_windows(total, coarseness))
    rounding = 0.0
    left_out = 0.0
    for mean in windows:
        jumped = after(ONE_JUMP)
        stride = (np.abs(jumped - values) + of_rows * np.abs(jumped)).max()  # no later jump moves further
        weights, excess = _poisson(mean, TAIL_PART * error / len(windows) / stride)
        patience.spend_terms(rows, len(ONE_JUMP) + len(weights) - mean)
        values = after(weights)
        rounding += len(weights) * per_jump + (4 * mean + 400) * ROUNDING  # the last is the weights' own
        left_out += 2 * (excess * stride + FAR_TAIL)  # doubled for its own rounding
    margin = np.expm1(rounding) * (np.abs(values) + left_out) + left_out
    low, high = (values - margin)[:, :2], (values + margin)[:, 2:]
    return [Enclosure(low[:, lane], high[:, lane]) for lane in range(len(payoffs))]


def _windows(total: float, coarseness: float) -> Iterator[float]:
    """Their mean jumps. They lengthen as the values grow smooth."""
    done = 0.0
    while done < total:
        mean = SHORTEST_WINDOW * np.ceil(coarseness * (done + FIRST_JUMPS) / SHORTEST_WINDOW)
        mean = float(min(mean, LONGEST_WINDOW, total - done))
        done += mean
        yield mean


def _poisson(mean: float, allowed: float) -> tuple[Floats, float]:
    """The chance of each count, with the tail added to the last; and the mean of the jumps beyond that."""
    chances = np.cumprod(np.append(np.exp(-mean), mean / np.arange(1, 2 * mean + 200)))
    tails = chances[::-1].cumsum()[::-1]
    excesses = tails[:0:-1].cumsum()[::-1]
    last = np.count_nonzero(excesses[:-1] > allowed)
    return np.append(chances[:last], tails[last]), float(excesses[last])


@entry_point
def _window(
    start: Ints,
    place: Ints,
    chances: Floats,
    is_last: Bools,
    weights: Floats,
    payoff: Floats,
    now: Floats,
    after: Floats,
    result: Floats,
) -> None:
    """Two outer lanes sum the weighted powers of a jump. Two inner ones follow Horner's rule."""
    last = len(weights) - 1
    outer = lanes(1.0, 1.0, 0.0, 0.0)
    inner = lanes(0.0, 0.0, 1.0, 1.0)
    nothing = lanes(0.0, 0.0, 0.0, 0.0)
    for own in range(0, now.size, WIDTH):
        store(now, own, (outer + weights[last] * inner) * load(payoff, own))
        store(result, own, weights[0] * load(payoff, own))
    for count in range(1, last + 1):
        weight = weights[count]
        ending = weights[last - count] * inner
        for state in range(len(start) - 1):
            own = WIDTH * state
            value = load(now, own)
            least = lowered = raised = nothing
            for edge in range(start[state], start[state + 1]):
                change = load(now, place[edge]) - value
                lowered = lowered + chances[edge, 0] * change
                raised = raised + chances[edge, 1] * change
                if is_last[edge]:  # of those that move in step
                    least = least + smaller(lowered, raised)
                    lowered = raised = nothing
            value = value + least
            store(after, own, value + ending * load(payoff, own))
            store(result, own, load(result, own) + weight * value)
        now, after = after, now
    for own in range(0, now.size, WIDTH):
        store(result, own, outer * load(result, own) + inner * load(now, own))
