"""What the kernels read and write. A *label* is a place among the `Values`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints

NONE = -1
ENTRY = -2
# A step whose two regimes differ has the rates `OWN_SHARE * regime + (1 - OWN_SHARE) * other`. Two such
# halves, with the rates at Gauss's two points, make a commutator-free Magnus step of the fourth order.
OWN_SHARE = 0.5 + 3**-0.5
MOST_JUMPS = 32.0  # expected in one series: its sum then stays far from overflow
MOST_TERMS = 400  # by which 32^k / k! has underflowed
MOST_WORK = 3e8  # multiplications for one gap, or about a second. Rates that need more get no likelihood.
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


class Flow(NamedTuple):
    """For one gap. The last state is the sink."""

    source: NDArray[np.uint64]  # unsigned, or numba would test each for counting from the end
    target: NDArray[np.uint64]
    rate: Floats
    slope: Floats  # of the log-likelihood, by each rate
    stay: Floats  # the greatest exit rate, less each state's
    is_wanted: Bools  # the states that the next row may allow
    terms: Floats
    vectors: Floats
    spare: Floats

    @classmethod
    def of(cls, labels: Labels) -> "Flow":
        edges, size = len(labels.sunk), labels.initial.shape[1] + 1
        return cls(
            labels.source[:edges].astype(np.uint64),
            labels.sunk.astype(np.uint64),
            np.zeros(edges),
            np.zeros(edges),
            np.zeros(size),
            np.ones(size, dtype=bool),
            np.empty((MOST_TERMS, size)),
            np.empty((5, size)),
            np.empty((_SPARE_FLOATS // size, size)),
        )
