"""The hidden state of every subject at given times, jump by jump or, for stiff chains, gap by gap."""

import sys
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.outputs.draws import choose
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.model.timeline.timeline import Timeline
from icthmc_dsl.records import dataclass

# Of one subject and of all, so that fast rates end in a message rather than in a hang.
MOST_JUMPS, MOST_JUMPS_IN_ALL = 200_000, 200_000_000
_MOST_MATRIX_ENTRIES = 400_000  # a gap keeps over `_FINEST` such sets of matrices, 130 MB at this size
_FINEST = 40  # a gap is halved until a jump has a chance of 2^-this


@dataclass(frozen=True, eq=False)
class Paths:
    states: Ints  # subjects x times
    entries: list[tuple[Ints, Floats, Ints]]  # some subjects, when each entered an exact state, and which
    final: Bools  # the exact states in which follow-up ends, and a subject therefore stays


def draw_paths(member: Problem, final: Bools, times: Floats, taken: Schedule, random: Generator) -> Paths:
    """`member` is precise, and starts at the first time. Raises ValueError for too many jumps.

    Every subject takes the same actions. The state at one of their times is the one before them.
    """
    assert member.initial is not None
    size = len(member.states)
    exits = _exits(member.rates.stopped(final))
    is_stiff = exits.max() * (times[-1] - times[0]) > 500 + 20 * len(np.unique(np.diff(times)))
    is_disturbed = any(any(exact_moves(member.actions[k], member.exact)) for k in set(taken.action.tolist()))
    is_steady = not (len(member.timeline.times) or member.rates.curves)
    goes_by_gaps = is_stiff and exits.size * size <= _MOST_MATRIX_ENTRIES and is_steady and not is_disturbed
    final = member.exact if goes_by_gaps else final  # that way finds the time of one entry only
    states = np.full((len(member.timeline.starts), len(times)), -1)
    states[:, 0] = state = _starts(member.initial, member.timeline.initial, random)
    inside = np.flatnonzero(member.exact[state])
    entries = [(inside, np.full(len(inside), times[0]), state[inside])]
    member = member.with_rates(member.rates.stopped(final))
    for begin, end in pairwise(np.union1d(times[[0, -1]], taken.times[taken.times < times[-1]])):
        for action in taken.action[slice(*taken.times.searchsorted([begin, end]))].tolist():
            state = np.where(final[state], state, _after_action(member.actions[action], state, random))
        first, last = times.searchsorted([begin, end], side="right")
        stops = np.union1d([begin, end], times[first:last])
        part = Paths(np.full((len(state), len(stops)), -1), entries, final)
        part.states[:, 0] = state
        (_by_gaps if goes_by_gaps else _by_jumps)(part, member, stops, random)
        states[:, first:last] = part.states[:, 1 : 1 + last - first]
        state = part.states[:, -1]
    return Paths(states, entries, final)


def exact_moves(action: Rows, exact: Bools) -> tuple[bool, bool]:
    """Whether an action may lead into an exact state, and whether out of one."""
    is_move = action.source != action.target
    return bool(exact[action.target[is_move]].any()), bool(exact[action.source[is_move]].any())


def _after_action(action: Rows, state: Ints, random: Generator) -> Ints:
    return action.target[_drawn_edges(np.r_[0, np.cumsum(action.lower)], action.start, state, random)]


def _drawn_edges(cumulative: Floats, starts: Ints, row: Ints, random: Generator) -> Ints:
    """One from each of these rows. `cumulative` adds up the chances of the edges, row after row."""
    edge = cumulative.searchsorted(cumulative[starts[row]] + random.random(len(row)), side="right") - 1
    return np.minimum(edge, starts[row + 1] - 1)


def _starts(initial: Regimes, which: Ints, random: Generator) -> Ints:
    below = initial.lower.cumsum(axis=1)
    below /= below[:, -1:]
    draws = random.random(len(which))
    if len(initial) == 1:
        return initial.target[below[0].searchsorted(draws, side="right")]
    return initial.target[(below[which] <= draws[:, None]).sum(axis=1)]


def _exits(rates: Regimes) -> Floats:
    return rates.exits(rates.upper)


def _by_jumps(paths: Paths, member: Problem, times: Floats, random: Generator) -> None:
    """By thinning: jumps are proposed at each regime's greatest rates, and a curve keeps its share."""
    rates, exits = member.rates, _exits(member.rates)
    regime, edge = np.nonzero(rates.upper)
    row = regime * rates.size + rates.source[edge]
    cumulative = np.r_[0, np.cumsum(rates.upper[regime, edge] / exits.ravel()[row])]
    starts = row.searchsorted(np.arange(exits.size + 1))
    who, state = np.arange(len(paths.states)), paths.states[:, 0]
    clock = np.full(len(who), times[0])
    timeline = member.timeline
    total = 0
    for _ in range(MOST_JUMPS):
        waits = random.standard_exponential(len(who))
        clock, own = _proposals(timeline, exits, who, state, clock, waits, times[-1])
        goes_on = clock <= times[-1]
        who, own, state, clock = who[goes_on], own[goes_on], state[goes_on], clock[goes_on]
        if not len(who):
            return _fill_forwards(paths.states)
        if (total := total + len(who)) > MOST_JUMPS_IN_ALL:
            break
        chosen = edge[_drawn_edges(cumulative, starts, own * rates.size + state, random)]
        jumps = np.ones(len(who), dtype=bool)
        if rates.curves:
            jumps = random.random(len(who)) * rates.upper[own, chosen] < rates.known_at(own, chosen, clock)
        state = np.where(jumps, rates.target[chosen], state)
        paths.states[who, np.maximum(times.searchsorted(clock), 1)] = state
        if (enters := member.exact[state] & jumps).any():
            paths.entries.append((who[enters], clock[enters], state[enters]))
    raise ValueError(
        f"with rates up to {exits.max():.3g}, the paths pass the limit of {MOST_JUMPS:,} jumps each or"
        f" {MOST_JUMPS_IN_ALL:,} in all; shorten the times, or use fewer states or values of the covariates"
    )


def _proposals(
    timeline: Timeline, exits: Floats, who: Ints, state: Ints, clock: Floats, waits: Floats, end: float
) -> tuple[Floats, Ints]:
    """When each subject's exit rate has added up to its wait, or else a time past `end`; and the regime."""
    clock, waits = clock.copy(), waits.copy()
    position = timeline.position(who, clock)
    changes = np.append(timeline.times, np.inf)
    left = np.arange(len(who))
    while len(left):
        place, own = position[left], who[left]
        rate = exits[timeline.regime_at(own, place), state[left]]
        change = np.where(place < timeline.offsets[own + 1], changes[place], np.inf)
        with np.errstate(divide="ignore"):
            proposed = clock[left] + waits[left] / rate
        passes = (change < proposed) & (change < end)
        on = left[passes]
        waits[on] = np.maximum(waits[on] - rate[passes] * (change[passes] - clock[on]), sys.float_info.min)
        clock[left] = np.where(passes, change, proposed)
        position[on] += 1
        left = on
    return clock, timeline.regime_at(who, position)


def _fill_forwards(states: Ints) -> None:
    latest = np.maximum.accumulate((states >= 0) * np.arange(states.shape[1]), axis=1)
    states[:] = np.take_along_axis(states, latest, axis=1)


def _by_gaps(paths: Paths, member: Problem, times: Floats, random: Generator) -> None:
    states = paths.states
    regime = member.timeline.first_regime
    gaps, kinds = np.unique(np.diff(times), return_inverse=True)
    matrices = [_transition_matrices(member.rates, gap)[0] for gap in gaps]
    for visit, kind in enumerate(kinds):
        states[:, visit + 1] = choose(random, matrices[kind][regime, states[:, visit]])
    who, step = np.nonzero(member.exact[states[:, 1:]] & ~member.exact[states[:, :-1]])
    for kind in np.unique(kinds[step]):
        some, at = who[kinds[step] == kind], step[kinds[step] == kind]
        ends = states[some, at], states[some, at + 1]
        fraction = _entry_fraction(
            _transition_matrices(member.rates, gaps[kind]), regime[some], *ends, random
        )
        paths.entries.append((some, np.minimum(times[at] + fraction * gaps[kind], times[at + 1]), ends[1]))


def _transition_matrices(rates: Regimes, gap: float) -> list[Floats]:
    """Each regime's transition matrix over the gap, its half, its quarter and so on.

    Squaring subtracts nothing, so slow rates keep their digits beside fast ones.
    """
    exits = _exits(rates)
    halvings = _FINEST + max(0, int(np.ceil(np.log2(exits.max()) + np.log2(gap))))
    step = np.ldexp(gap, -halvings)
    states = np.arange(rates.size)
    matrix = np.zeros((len(exits), rates.size, rates.size))
    np.add.at(matrix.T, (rates.target, rates.source), rates.lower.T * step)
    matrix[:, states, states] = 1 - exits * step
    matrices = [matrix]
    for _ in range(halvings):
        square = matrices[-1] @ matrices[-1]
        matrices.append(square / square.sum(axis=2, keepdims=True))
    return matrices[::-1]


def _entry_fraction(
    matrices: list[Floats], regime: Ints, before: Ints, entered: Ints, random: Generator
) -> Floats:
    """How far into the gap each entry came. The state in the middle tells which half holds it."""
    fraction = np.zeros(len(before))
    for depth, half in enumerate(matrices[1:], start=1):
        middle = choose(random, half[regime, before] * half[regime, :, entered])
        is_later = middle != entered
        before = np.where(is_later, middle, before)
        fraction += is_later * 0.5**depth
    return fraction + 0.5 ** len(matrices)
