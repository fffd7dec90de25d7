"""How far to go before little is left. It is an estimate: the tail's bounds hold wherever it starts."""

from collections.abc import Callable

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.formulas.intervals import Interval
from icthmc_dsl.model.segments.ranges import edge_ranges
from icthmc_dsl.model.segments.rates import TimedChain
from icthmc_dsl.model.segments.segments import Segments

MOST_JUMPS = 1e6  # on the way to a tail: seconds for each case
_FEW_JUMPS = 1000  # cost less than solving a tail that still matters
_RUNAWAY_JUMPS = 3e4  # a rate that has grown past so many is as good as immediate
_RUNAWAY_GROWTH = 100
_SAMPLES = 16  # in a round: enough to average out a season
_SCATTER = np.arange(_SAMPLES) * (5**0.5 - 1) / 2 % 1  # within their steps, which may be whole cycles
_ROUNDS = 200  # a short season takes a few for each time that it is found
_STEP_FACTOR = 8
_CLOSER = 0.618  # for samples that may have missed a short season: the next ones are closer
_SHARE_OF_UPPER = 1 / 8  # stands in for a lower rate of 0, which a block or a best process may well exceed
_JUST_AFTER = 1e-6  # times the clock: a rate such as 1 / sqrt(time) has no value at the start itself
_MOST_DENSE_STATES = 24
_STILL = 1e-9  # a round that takes away less than this part of what is left makes no progress


def far_enough(
    timed: TimedChain, starts: Segments, is_alive: Bools, discount: Floats, goal: float
) -> tuple[Floats, Bools]:
    """For each instant, a later one by which exp(-goal) is left alive, and whether there is such a one.

    Otherwise it is where time bears on no state that is left, as the tail is then exact. Or it is where
    the decay stops, a formula fails, or the way becomes too costly.
    """
    ends, is_spent, jumps = _way(timed, starts, is_alive, discount, goal)
    is_timed = is_alive & timed.leads_to_change
    if len(long := np.flatnonzero(jumps > _FEW_JUMPS)) and is_timed.any() and (is_timed != is_alive).any():
        sooner, is_empty, _ = _way(timed, starts[long], is_timed, discount[long], goal)
        is_better = is_empty & (sooner < ends[long])
        ends[long[is_better]], is_spent[long[is_better]] = sooner[is_better], False
    return ends, is_spent


def _way(
    timed: TimedChain, starts: Segments, is_alive: Bools, discount: Floats, goal: float
) -> tuple[Floats, Bools, Floats]:
    """Its end, whether the goal is met there, and about how many jumps it takes."""
    later = starts.centre + _JUST_AFTER * (np.abs(starts.centre) + 1)
    steady = timed.others_at(Segments.between(starts.courses, starts.course, later, later))
    decay_of = _decay(steady, is_alive)

    def most_decay(chosen: Ints, boxes: Interval) -> Floats:
        found = edge_ranges(timed, steady.take(chosen), starts.courses, starts.course[chosen], boxes)
        return decay_of(found.low.high.clip(0, 1e100), found.high.high.clip(0, 1e100))

    def sample(chosen: Ints, clock: Floats) -> tuple[Floats, Floats, Bools]:
        own = chosen.repeat(clock.shape[1])
        rates = steady.take(own)
        found = edge_ranges(timed, rates, starts.courses, starts.course[own], Interval.point(clock.ravel()))
        upper = found.high.high * is_alive[rates.source]
        lower = np.where(found.low.low > 0, found.low.low, _SHARE_OF_UPPER * upper)
        speed = rates.exits(upper).max(axis=1)
        decay = decay_of(lower.clip(0, 1e100), upper.clip(0, 1e100)) + discount[own]
        return decay.reshape(clock.shape), speed.reshape(clock.shape), found.is_wrong.reshape(clock.shape)

    clock = starts.centre
    active = np.arange(len(starts))
    decay, first_speed, _ = (each[:, 0] for each in sample(active, clock[:, None]))
    step = 1 / np.fmin(np.fmax(np.fmax(decay, first_speed), 1 / (np.abs(clock) + 1) * _SAMPLES), 1e100)
    best = clock + step
    gone, jumps = np.zeros((2, len(starts)))
    for _ in range(_ROUNDS):
        times = clock[active, None] + step[active, None] * np.arange(1, _SAMPLES + 1)
        decay, speed, is_wrong = sample(active, times - step[active, None] * _SCATTER)
        losses, moves = decay * step[active, None], speed * step[active, None]
        lost, made = gone[active, None] + losses.cumsum(axis=1), jumps[active, None] + moves.cumsum(axis=1)
        is_fine = ((losses <= 1.5) & (moves <= np.maximum(made - moves, 2))) | is_wrong
        is_runaway = (made > _RUNAWAY_JUMPS) & (speed > _RUNAWAY_GROWTH * first_speed[active, None])
        stops = (
            is_wrong | (lost >= goal) | (made > MOST_JUMPS) | (is_runaway & (first_speed[active, None] > 0))
        )
        taken = np.logical_and.accumulate(is_fine & (stops.cumsum(axis=1) <= stops), axis=1).sum(axis=1)
        last = np.arange(len(active)), taken - 1
        moved = taken > 0
        is_done = moved & stops[last]
        gains = moved & ((lost[last] > gone[active] + _STILL) | is_wrong[last])
        best[active[gains]] = times[last][gains]
        for total, values in ((clock, times), (gone, lost), (jumps, made)):
            total[active[moved]] = values[last][moved]
        change = np.select([taken == _SAMPLES, taken > 2], [_STEP_FACTOR, 1 / 2], 1 / _STEP_FACTOR)
        if len(idle := np.flatnonzero((taken == _SAMPLES) & ~gains)):
            own = active[idle]
            passed = Interval(clock[own] - _SAMPLES * step[own], clock[own])
            change[idle[most_decay(own, passed) * step[own] > 1]] = _CLOSER
        step[active] *= np.fmin(change, np.where(moved, 1 / losses[last], np.inf))
        if not len(active := active[~is_done & (clock[active] - starts.centre[active] < 2.0**60)]):
            break
    return best, gone >= goal, jumps


def _decay(rates: Regimes, is_alive: Bools) -> Callable[[Floats, Floats], Floats]:
    """One over the longest mean life, if the rates were frozen: at their slowest, or else leading away."""
    from icthmc_dsl.model.chain.graphs import fewest_jumps  # scipy is slow to import

    distance = fewest_jumps(rates.size, rates.source, rates.target, ~is_alive)
    is_staying = is_alive[rates.source] & is_alive[rates.target]
    leads_away = is_staying & (distance[rates.target] >= distance[rates.source])
    place = is_alive.cumsum() - 1
    source, target = place[rates.source[is_staying]], place[rates.target[is_staying]]

    def longest_life(values: Floats) -> Floats:
        exits = rates.exits(values)[:, is_alive]
        diagonal = exits * (1 + 1e-13) + 1e-200  # so that a trap is a long life, and no singular matrix
        return _solved(diagonal, source, target, values[:, is_staying]).max(axis=1, initial=0)

    def decay(lower: Floats, upper: Floats) -> Floats:
        members = [lower, np.where(leads_away, upper, lower)] if leads_away.any() else [lower]
        return np.nan_to_num(1 / np.max([longest_life(member) for member in members], axis=0)).clip(0)

    return decay


def _solved(diagonal: Floats, source: Ints, target: Ints, values: Floats) -> Floats:
    count, size = diagonal.shape
    if size <= _MOST_DENSE_STATES:
        matrices = diagonal[:, :, None] * np.eye(size)
        matrices[:, source, target] -= values
        return np.linalg.solve(matrices, np.ones((count, size, 1)))[..., 0].astype(np.float64)
    from scipy.sparse import csc_array, diags_array
    from scipy.sparse.linalg import spsolve

    firsts = size * np.arange(count)[:, None]
    places = (firsts + source).ravel(), (firsts + target).ravel()
    matrix = diags_array(diagonal.ravel()) - csc_array((values.ravel(), places), (count * size,) * 2)
    return spsolve(matrix.tocsc(), np.ones(count * size)).reshape(count, size)
