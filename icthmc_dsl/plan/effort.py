"""Rough forecasts of how long a tape takes. The constants are measured (docs/performance.md, "Forecasts")."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, ranges
from icthmc_dsl.model.chain.effort import (
    MOST_STATES_TO_SQUARE,
    SECONDS_PER_EDGE_AND_JUMP,
    fastest_edge,
    seconds_for_a_pass,
)
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.plan.leaps import PRECISE_PART, SECONDS_PER_CUBED_STATE
from icthmc_dsl.plan.tape import BOXES, EXPECTATION, NONE, Equations, Leap, Table, Tape

BRIEF_SECONDS = 0.02  # so short a run needs neither progress nor Ctrl-C, and so no threads
SWEEPS_PER_BOUND = 4  # of a search for a root
GAPS_PER_SWEEP = 10  # after which boxes have mostly ended it
JUMPS_PER_GAP = 2  # what its first and last terms cost
FEWEST_SQUARED_JUMPS = 100  # are stepped before squaring begins
JUMPS_TO_LEVEL, JUMPS_TO_LEVEL_IF_SMALL = 1000, 50  # of a long run's flow
SECONDS_PER_RUN = 2e-3
SECONDS_PER_JOB = 5e-6
SECONDS_PER_EDGE = 1.5e-7  # of every rate set, to lay it out
SECONDS_PER_POLYTOPE = 5e-4
SECONDS_PER_SYSTEM = 4e-3  # of equations, or for a limit that is followed on its own
SECONDS_PER_EDGE_SOLVED = 5e-7
POLICIES = 4  # that uncertain rates have solved for, in place of one
MANY_MOVES = 16  # a polytope with more may call a solver, which is counted as a second
MOST_JUMPS = 1e100  # so that their sums are finite
HOUR = 3600


class Forecast(NamedTuple):
    seconds: float  # on one core, with the model built and the kernels loaded
    without_leaps: float  # if every leap is given up
    squared_gaps: int


def is_brief(tape: Tape, problem: Problem) -> bool:
    """Every run asks, so this is far cheaper than a forecast, and errs towards False."""
    rate_sets = tape.rate_sets
    copies = max(rate_sets.most_rows / tape.states, 1)  # an event has one for each memory
    size = (len(problem.rates.target) + 4 * tape.states) * copies
    size *= rate_sets.segments.coefficients.shape[1]  # a term of the series has a product for each
    sweeps = 2 * (SWEEPS_PER_BOUND if len(problem.timeline.times) else 1)
    seconds = float(tape.jobs["jumps"].sum()) * size * sweeps * SECONDS_PER_EDGE_AND_JUMP
    return seconds < BRIEF_SECONDS and not (tape.limits or tape.leaps or _calls_a_solver(tape))


def _calls_a_solver(tape: Tape) -> bool:
    return any(polytope.vertex_size[0] > MANY_MOVES for polytope in tape.rate_sets.polytopes)


def forecast(tape: Tape, equations: Sequence[Equations]) -> Forecast:
    sides = 1 if tape.is_precise else 2
    per_jump = sides * _seconds_per_jump(tape)
    jumps = _jumps(tape)
    rate_set = tape.stages["rate_set"]
    rows = tape.rate_sets.rate_sets["rows"][rate_set].astype(np.float64)
    squaring = FEWEST_SQUARED_JUMPS * per_jump[rate_set]
    squaring += sides * rows**3 * np.log2(2 + jumps) * SECONDS_PER_CUBED_STATE
    squaring[(rows > MOST_STATES_TO_SQUARE) | (tape.rate_sets.rate_sets["segment"][rate_set] != NONE)] = (
        np.inf
    )
    stepping = (jumps + JUMPS_PER_GAP) * per_jump[rate_set]
    gaps = np.minimum(stepping, squaring)
    rest = SECONDS_PER_RUN + SECONDS_PER_JOB * len(tape.jobs) + sum(map(_solving, equations))
    rest += SECONDS_PER_POLYTOPE * len(tape.rate_sets.polytopes) + _calls_a_solver(tape)
    rest += SECONDS_PER_EDGE * len(tape.rate_sets.target)
    for limit in tape.limits:
        flow = per_jump[limit.rate_set] * (JUMPS_TO_LEVEL_IF_SMALL if limit.is_level else JUMPS_TO_LEVEL)
        rest += flow + SECONDS_PER_SYSTEM * (not limit.is_level)
    without_leaps = rest + _sweeping(tape.jobs, gaps, tape.states) + sum(leap.patience for leap in tape.leaps)
    gaps[_leapt(tape)] = stepping[_leapt(tape)] = 0
    leaping = sum(map(_leaping, tape.leaps))
    seconds = rest + _sweeping(tape.jobs, gaps, tape.states) + leaping
    return Forecast(float(seconds), float(without_leaps), int(np.count_nonzero(squaring < stepping)))


def _jumps(tape: Tape) -> Floats:
    with np.errstate(over="ignore"):
        jumps = tape.rate_sets.rate_sets["speed"][tape.stages["rate_set"]] * tape.stages["duration"]
    return np.minimum(jumps, MOST_JUMPS)


def _leapt(tape: Tape) -> Ints:
    """The stages that leaps cross."""
    jobs = tape.jobs[[leap.job for leap in tape.leaps]]
    return ranges(jobs["ahead"], jobs["ahead_end"] - jobs["ahead"])


def _seconds_per_jump(tape: Tape) -> Floats:
    """For each rate set."""
    sets, start = tape.rate_sets.rate_sets, tape.rate_sets.start
    size = sets["rows"] + start[sets["first_row"] + sets["rows"]] - start[sets["first_row"]]
    products = np.where(sets["segment"] == NONE, 1, tape.rate_sets.segments.coefficients.shape[1])
    part = np.where(sets["first_block"] < sets["last_block"], 1, PRECISE_PART)
    return size * products * part * SECONDS_PER_EDGE_AND_JUMP


def _sweeping(jobs: Table, gaps: Floats, states: int) -> float:
    """From the seconds for each stage."""
    totals = np.append(0, gaps.cumsum())

    def over(first: str, end: str) -> Floats:
        return totals[jobs[end]] - totals[jobs[first]]

    carries_on = jobs["fresh"] == 0
    ahead, later = over("ahead", "ahead_end"), over("future", "end")
    is_one_gap = jobs["ahead_end"] - jobs["ahead"] == 1
    goes_further = carries_on & is_one_gap & (jobs["payoff"] == np.roll(jobs["payoff"], 1))
    ahead = np.abs(ahead - goes_further * np.roll(ahead, 1))
    later = np.abs(later - carries_on * np.roll(later, 1)) + over("later", "later_end")
    past = over("first", "past") + over("earlier", "earlier_end")
    count = jobs["past"] - jobs["first"] + jobs["earlier_end"] - jobs["earlier"]
    is_boxed = np.isin(jobs["first"], jobs["first"][jobs["kind"] == BOXES])
    searching = (
        SWEEPS_PER_BOUND * past * np.where(is_boxed, GAPS_PER_SWEEP / np.maximum(count, GAPS_PER_SWEEP), 1)
    )
    whole = over("first", "end")
    others = np.where(jobs["is_in_trace"] & carries_on, searching / SWEEPS_PER_BOUND, whole)
    others = np.where(jobs["kind"] == BOXES, states * whole, others)
    return float(np.where(jobs["kind"] == EXPECTATION, ahead + later + searching, others).sum())


def _leaping(leap: Leap) -> float:
    rates = leap.regimes[0]
    if len(leap.regimes) > 1:
        return leap.seconds
    from icthmc_dsl.model.chain.graphs import fewest_jumps  # scipy is slow to import

    is_used = rates.upper[0] > 0
    reached = fewest_jumps(rates.size, rates.target[is_used], rates.source[is_used], leap.wanted)
    return leap.seconds * float(np.isfinite(reached).mean())  # it leaves out the other states


def _solving(equations: Equations) -> float:
    size = (equations.states + equations.edges) * max(equations.batch, 1)
    policies = 1 if equations.is_precise or equations.batch else POLICIES
    return SECONDS_PER_SYSTEM + policies * size * SECONDS_PER_EDGE_SOLVED


def stepped_jumps(tape: Tape) -> float:
    """In the longest pass, less those that leaps spare it."""
    jumps = _jumps(tape)
    jumps[_leapt(tape)] = 0
    totals, jobs = np.append(0, jumps.cumsum()), tape.jobs
    spans = [
        ("first", "past"),
        ("future", "end"),
        *((own, f"{own}_end") for own in ("earlier", "ahead", "later")),
    ]
    return float(np.max(sum(totals[jobs[end]] - totals[jobs[first]] for first, end in spans), initial=0))


def warnings(tape: Tape, problem: Problem) -> tuple[str, ...]:
    """A sentence if one pass alone would take hours, which needs a chain too large for squaring."""
    regimes = problem.rates
    if not len(tape.jobs) or regimes.size <= MOST_STATES_TO_SQUARE:
        return ()
    jumps = stepped_jumps(tape)
    hours = seconds_for_a_pass(regimes, jumps) / HOUR
    if hours < 1:
        return ()
    edge = fastest_edge(regimes)
    source, target = problem.states[edge.source], problem.states[edge.target]
    return (
        f"this run may take about {hours:.2g} hours: the rate {source} -> {target} is up to "
        f"{edge.rate:.4g}, which makes about {jumps:.2g} jumps on {tape.states:,} states. "
        "Shorten the horizon, or merge the states that this rate joins.",
    )
