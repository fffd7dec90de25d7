"""The tables that the kernels read and write."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.plan.tape import Table, record

Message = Table  # an ENTRY for each state

EPSILON = 2.0**-53  # the relative error of one operation
TINY = 2.0**-960  # what a number that underflows is rounded out to: LARGEST_SIZE, four levels down
UNDERFLOW = 2.0**-1022  # covers what a product loses below the smallest float


class _Entry(np.record):  # type: ignore[misc]
    @property
    def size(self) -> Any:
        """Plain Python would find numpy's own `size` before the field."""
        return self["size"]


# One state's part of a message, times LEVEL ** level. `low` is at most the lower expectation, and
# `high` at least the expectation under the rates chosen for `low`. `size` is the scale of their
# errors: at least half of either. The level is -inf just where all three are exactly zero.
ENTRY = np.dtype((_Entry, record(floats="low high size level")))
LOW, HIGH, SIZE, SLOPE = range(4)  # the lanes of a term; the last is its degree times its size

# A vertex's point and each of its moves are runs of weights, whose offsets count from a block's edge.
VERTEX = record("first_weight last_weight first_move last_move insists_on_cvxpy")
MOVE = record("first_weight last_weight leads_to is_feasible")
WEIGHT = record("offset", "value")
AT_LOWER, AT_UPPER = range(2)  # the vertices of every interval
FIRST_VERTEX, BEST_VERTEX = -1, -2  # requests to Python, other than to follow a move

# A step may add a relative error of `per_jump`, and of `per_step` if it is corrected or squared. Below
# `floor` errors are absolute: it is a part of the largest entry, or a plain number if `floor_is_fixed`.
# A sweep that `is_guessing` proves nothing. `probes` counts those of the run's last search.
# `slack` grows from 1 when a job runs out of patience. A probability is assumed to be at least `expected`
# until that fails. The `future` messages are for the stages `future:end`, and
# `payoff` for the job `payoff_job`. `stop` and `done` are shared with Python, and so are `phase`,
# `stage` and `covered` while there is an `observer`. The last two integers count steps, for the tests.
CONTROL = record(
    "stop done epoch server future end payoff_job floor_is_fixed is_guessing probes observer phase stage "
    "corrected_steps squaring_steps",
    "per_jump per_step floor slack expected covered",
)


class Phase(IntEnum):
    """Which message is being swept."""

    LOWER_PAYOFF, UPPER_PAYOFF, LEAST, MOST, PAST = range(5)


class Event(IntEnum):
    CROSSING, JUMP, WEIGHING, BRANCH, ORIGIN = range(5)


# How a gap is going. `step` and `corrected_step` are the times to try next, `loss` is the series' relative
# margin, and `cap` bounds the next correction. `stepped` counts the jumps covered without squaring, as do
# `next_squaring` and `squaring_cost`. `reviewed` is what remained at the last look at progress. `time` is
# that of the gap's later end.
PACE = record(
    "has_curves never_negative short_steps most_short_steps squarings crawls cuts whole_steps",
    "time duration remaining carry loss tie_loss longest_step step corrected_step cap "
    "stepped next_squaring squaring_cost reviewed",
)

# What a corrected step notes about a move, and a squaring step about its gain.
NOTE = record("block move is_taken", "level bend margin")

# An entry of a step's matrix along curves: its column, how many coefficients it has, and what `low` pays for
# its error, as it stands and between the levels of its two states.
SLOT = record("column length", "charge scaled_charge")

# A message that was kept after `row` of a subject's rows, during the run `epoch`. `low` and `high` enclose
# the log of its worth at the start.
CHECKPOINT = record("epoch row", "low high")


class Operator(NamedTuple):
    """The lower transition rate operators of the plan's rate sets, with the rates now chosen."""

    rate_sets: Table
    start: Ints
    target: NDArray[np.uint32]
    rate: Floats
    blocks: Table
    vertices: Table
    moves: Table
    weights: Table
    costs: Floats  # passed to Python with BEST_VERTEX
    control: Table
    segments: Table  # this and the rest are as in `Segments`
    courses: Table
    hulls: Table
    curves: Table
    coefficients: Floats


class Scratch(NamedTuple):
    pace: Table
    flow: Floats  # for each edge
    stay: Floats  # for each state, like the next
    totals: Floats  # of the terms
    terms: Floats  # degree x states x lanes
    sums: Floats  # states x 3 x degree: running sums of the terms
    running: Floats  # the sums so far, for one tile of states
    polynomials: Floats
    moments: Floats  # order x states x lanes
    matrices: Floats  # for squaring, like the next
    vectors: Floats
    notes: Table
    spare: Message
    slots: Table  # this and the rest are for rates that follow time
    shifted: Floats  # slots x coefficients
    factors: Floats  # the same in lanes, between levels
    sizes: Floats  # states x degree
    negated: Message


class Program(NamedTuple):
    stages: Table
    relabellings: Ints
    likelihoods: Table
    least_likelihoods: Table
    log_scales: Floats
    box_ends: Floats
    payoffs: Table
    values: Floats
    jobs: Table
    outcomes: Table
    states: int
    tolerance: float
    is_precise: bool


class Messages(NamedTuple):
    """All but `current` are pairs: the lower flow of a function, and of its negation."""

    current: Message
    future: Table  # the later observations, at a row of data
    later: Table  # the same, at the query's time
    payoff: Table
    kept: Table  # slots x states: the evidence's messages at its checkpoints
    checkpoints: Table  # for each slot
