"""What the kernels read and write. A *label* is a place among the `Values`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.engine.compilation.lanes import WIDTH
from icthmc_dsl.model.arrays import Bools, Floats, Ints

NONE = -1
ENTRY = -2
LINES = 4  # of a step's message: its logs, those as chances, and the logs after the gap and after the jump
# A step whose two regimes differ has the rates `OWN_SHARE * regime + (1 - OWN_SHARE) * other`. Two such
# halves, with the rates at Gauss's two points, make a commutator-free Magnus step of the fourth order.
OWN_SHARE = 0.5 + 3**-0.5
MOST_JUMPS = 32.0  # expected in one series: its sum then stays far from overflow
MOST_TERMS = 400  # by which 32^k / k! has underflowed
MOST_WORK = 3e8  # multiplications for one gap, or about a second. Rates that need more get no likelihood.
MOST_TABLED_JUMPS = 8.0  # few gaps expect more, and each would lengthen its whole regime's polynomials
MOST_TABLED_TERMS = 48  # by which 8^k / k! is below 1e-17
_SPARE_FLOATS = 2**22  # holds the messages or the squares of any gap within MOST_WORK


class Steps(NamedTuple):
    """Each crosses a gap, perhaps jumps, and perhaps reads a row. Every exact entry is recorded."""

    offsets: Ints  # subject `s` owns `offsets[s]:offsets[s + 1]`
    initial: Ints  # for each subject; the others are for each step
    duration: Floats
    regime: Ints
    other: Ints
    jump: Ints  # NONE, ENTRY or an action
    row: Ints  # or NONE
    block: Ints  # the line of the scores that it adds to
    gap: Ints  # among the `Gaps`, or NONE


class Labels(NamedTuple):
    source: Ints  # of the chain's edges, and then those of each action
    target: Ints
    sunk: Ints  # the targets of the chain's edges within a gap, where an entry goes to one more state
    action_start: Ints
    chances: Ints  # for the actions' edges, at their places in `source`
    rates: Ints  # regimes x edges
    initial: Ints  # sets x states
    log_likelihoods: Ints  # rows x states


class Values(NamedTuple):
    """Label `k` has the derivatives `slope[start[k]:start[k + 1]]`, by the numbers in `coordinate`."""

    value: Floats
    start: Ints
    coordinate: Ints
    slope: Floats


class Gaps(NamedTuple):
    """The distinct pairs of a regime and a duration whose transition chances are kept."""

    regime: Ints  # counted among these gaps' own
    duration: Floats
    longest: Floats  # for each regime


def slot_count(edges: int) -> int:
    """A slope for each edge and the chance itself, in whole lanes."""
    return (edges // WIDTH + 1) * WIDTH


class Transitions(NamedTuple):
    """The `Gaps`, and what one evaluation has found of them. The last slot holds the chance."""

    regime: Ints
    duration: Floats
    longest: Floats
    fastest: Floats  # each regime's greatest exit rate; negative until its terms are known
    terms: Floats  # regimes x states x states x terms x slots
    is_known: Bools  # gaps x states x states
    chances: Floats  # that x slots

    @classmethod
    def of(cls, gaps: Gaps, labels: Labels) -> "Transitions":
        regimes, states, slots = len(gaps.longest), labels.initial.shape[1], slot_count(len(labels.sunk))
        return cls(
            *gaps,
            np.full(regimes, -1.0),
            np.empty((regimes, states, states, MOST_TABLED_TERMS + states, slots)),
            np.zeros((len(gaps.regime), states, states), dtype=bool),
            np.empty((len(gaps.regime), states, states, slots)),
        )


class Flow(NamedTuple):
    """For one gap. The last state is the sink."""

    source: NDArray[np.uint64]  # unsigned, or numba would test each for counting from the end
    target: NDArray[np.uint64]
    regimes: Ints  # the two that its rates are from
    rate: Floats
    slope: Floats  # of the log-likelihood, by each rate; the further slots mean nothing
    stay: Floats  # the greatest exit rate, less each state's
    is_wanted: Bools  # the states whose chances after the gap matter
    terms: Floats
    vectors: Floats
    spare: Floats

    @classmethod
    def of(cls, labels: Labels) -> "Flow":
        edges, size = len(labels.sunk), labels.initial.shape[1] + 1
        return cls(
            labels.source[:edges].astype(np.uint64),
            labels.sunk.astype(np.uint64),
            np.full(2, NONE),
            np.zeros(edges),
            np.zeros(slot_count(edges)),
            np.zeros(size),
            np.ones(size, dtype=bool),
            np.empty((MOST_TERMS, size)),
            np.empty((5, size)),
            np.empty((_SPARE_FLOATS // size, size)),
        )
