"""Which jobs cross their way ahead in a leap (docs/method.md, "Leaps"). It solves nothing."""

from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, distinct_rows, ranges
from icthmc_dsl.model.chain.effort import MOST_STATES_TO_SQUARE, SECONDS_PER_EDGE_AND_JUMP
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.tape import EXPECTATION, INITIAL_SET, NONE, Leap, Table

FEWEST_STATES = 100  # on fewer, squaring takes milliseconds
LEAST_SECONDS = 0.05  # of steps; a leap has to load scipy and kernels of its own
LEAST_GAIN = 1.5  # a leap may need a second try
PATIENCE = 3  # times the forecast for steps, which switches and small answers prolong too
SWITCHING = 2  # what switches multiply the windows by: 1 on a queue, and over 100 on some large systems
SWITCHING_RISK = 4  # so uniformisation, which does not mind them, is taken if it is at most this much slower
MOST_JUMPS_PER_TOLERANCE = 1e15  # each jump adds a rounding to the residual
FIRST_JUMPS = 16  # in the first window, where the payoff is still rough
GROWTH = 8  # from one window to the next
# Measured on queues, grids and clusters of 500 to 150,000 states.
PASSES_PER_WINDOW = 100
SECONDS_PER_PASS = 4e-5
SECONDS_PER_EDGE_AND_PASS = 5e-9
SECONDS_PER_EDGE_AND_TERM = 1e-9  # of uniformisation, for both bounds
TERMS_PER_JUMP = 1.4  # since each window's series has a tail
TERMS_PER_ROOT = 40  # more of them for each root of the jumps, where switches keep the windows short
SECONDS_PER_CUBED_STATE = 1e-9  # in one squaring
PRECISE_PART = 1 / 6  # of the time for steps, where they have no switches to rule out


def seconds_for_passes(size: Floats | int, passes: Floats | int) -> Floats:
    """`size` counts states and edges."""
    return np.multiply(passes, SECONDS_PER_PASS + SECONDS_PER_EDGE_AND_PASS * size)


def seconds_for_terms(size: Floats | int, terms: Floats | float) -> Floats:
    """Of a series of uniformisation."""
    return SECONDS_PER_PASS + np.multiply(terms, SECONDS_PER_EDGE_AND_TERM * size)


class Forecast(NamedTuple):
    """The seconds that each method takes."""

    residual: Floats
    uniformisation: Floats
    has_choices: Bools | bool

    @property
    def prefers_uniformisation(self) -> Bools:
        return self.uniformisation < np.where(self.has_choices, SWITCHING_RISK, 1) * self.residual

    @property
    def seconds(self) -> Floats:
        return np.where(self.prefers_uniformisation, self.uniformisation, self.residual)


def forecast(size: Floats | int, jumps: Floats, has_choices: Bools | bool) -> Forecast:
    windows = (jumps > 0) + np.log1p(jumps / FIRST_JUMPS) / np.log(GROWTH)
    windows = windows * np.where(has_choices, 2 * SWITCHING, 1)  # for both bounds
    terms = TERMS_PER_JUMP * jumps + TERMS_PER_ROOT * np.sqrt(jumps) * has_choices
    by_residual = seconds_for_passes(size, PASSES_PER_WINDOW * windows)
    return Forecast(by_residual, seconds_for_terms(size, terms), has_choices)


def choose(builder: TapeBuilder, jobs: Table, stages: Table, rate_sets: Table) -> list[Leap]:
    states = len(builder.problem.states)
    if states < FEWEST_STATES or not _is_worth(np.zeros(()), _most_stepping(builder, stages, rate_sets)):
        return []
    has_way = (jobs["kind"] == EXPECTATION) & (jobs["ahead"] < jobs["ahead_end"]) & (jobs["width"] == states)
    if not len(chosen := np.flatnonzero(has_way)):
        return []
    own = jobs[chosen]
    counts = own["ahead_end"] - own["ahead"]
    firsts = counts.cumsum() - counts
    way = stages[ranges(own["ahead"], counts)]
    sets = rate_sets[way["rate_set"]]
    is_plain = (sets["segment"] == NONE) & (way["entry"] == NONE) & (way["likelihood"] == NONE)
    with np.errstate(over="ignore"):
        jumps = sets["speed"] * way["duration"]
    is_plain &= (way["sink"] == NONE) & (jumps <= MOST_JUMPS_PER_TOLERANCE * builder.tolerance)
    by_steps, by_leap = _seconds(builder, sets, jumps * is_plain)
    stepping, leaping = (np.add.reduceat(each, firsts) for each in (by_steps, by_leap.seconds))
    is_uniformised = np.logical_and.reduceat(by_leap.prefers_uniformisation | (jumps == 0), firsts)
    # A subject's forecasts of one payoff carry on from each other, so their steps cost only the longest's.
    alone = np.where(counts > 1, chosen, NONE)
    _, run = distinct_rows([own["first"], own["payoff"], alone], len(own))
    longest = np.zeros(len(own))
    np.maximum.at(longest, run, stepping)
    share = longest[run] / np.bincount(run)[run]
    is_worth = np.logical_and.reduceat(is_plain, firsts) & _is_worth(leaping, share)
    leaps = []
    for place in np.flatnonzero(is_worth):
        numbers = way["rate_set"][firsts[place] :][: counts[place]].tolist()
        regimes = [builder.rate_set_regime(number) for number in numbers]
        if not any(each.blocks[0] for each in regimes):
            wanted = _wanted(builder, own[place])
            patience = PATIENCE * share[place]
            leaps.append(
                Leap(
                    int(chosen[place]), regimes, wanted, leaping[place], patience, bool(is_uniformised[place])
                )
            )
    return leaps


def _is_worth(leaping: Floats, stepping: Floats) -> Bools:
    return stepping > np.maximum(LEAST_GAIN * leaping, LEAST_SECONDS)


def _most_stepping(builder: TapeBuilder, stages: Table, rate_sets: Table) -> Floats:
    """At least any job's seconds by steps. It spares a quick run the forecast for each job."""
    size = int(rate_sets["rows"].max()) * _size_per_state(builder)
    with np.errstate(over="ignore", invalid="ignore"):
        jumps = np.nansum(rate_sets["speed"][stages["rate_set"]] * stages["duration"])
        return 2 * jumps * size * SECONDS_PER_EDGE_AND_JUMP  # for both bounds


def _size_per_state(builder: TapeBuilder) -> float:
    rates = builder.problem.rates
    return 1 + len(rates.target) / rates.size


def _seconds(builder: TapeBuilder, rate_sets: Table, jumps: Floats) -> tuple[Floats, Forecast]:
    """For each gap, by steps and by a leap."""
    states = rate_sets["rows"].astype(np.float64)
    size = states * _size_per_state(builder)
    has_choices = rate_sets["first_block"] < rate_sets["last_block"]
    stepping = jumps * size * SECONDS_PER_EDGE_AND_JUMP * np.where(has_choices, 1, PRECISE_PART)
    squaring = states**3 * np.log2(2 + jumps) * SECONDS_PER_CUBED_STATE
    stepping = np.where(states <= MOST_STATES_TO_SQUARE, np.minimum(stepping, squaring), stepping)
    return (1 + has_choices) * stepping, forecast(size, jumps, has_choices)


def _wanted(builder: TapeBuilder, job: np.void) -> Bools:
    if job["origin"] == INITIAL_SET or (job["origin"] >= 0 and job["first"] == job["end"]):
        return builder.possible_before(job, job["end"])
    return np.ones(job["width"], dtype=bool)
