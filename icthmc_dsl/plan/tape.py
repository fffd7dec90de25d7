"""The plan: flat tables that the engine runs without knowing the model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.polytope import Polytope

Table = NDArray[np.void]


def record(ints: str = "", floats: str = "") -> np.dtype:
    fields = [(name, np.int64) for name in ints.split()] + [(name, np.float64) for name in floats.split()]
    return np.dtype((np.record, fields), align=True)


# A number too small for a float is kept as a float times LEVEL ** level.
LEVEL = 2.0**256
LOG_LEVEL = 256 * float(np.log(2))

# A sheet is one set of rows: a chain, a variant of it, or the initial set. `speed` bounds its exit
# rates and `degree` the length of its rows.
SHEET = record("first_row rows first_block last_block degree epoch", "speed")

# A block is an uncertain part of a row: the edges from `edge` on that a polytope covers, or, where
# `polytope` is NONE, one edge in [lower, upper]. `share` is each move's part of the row's allowance.
BLOCK = record("row edge polytope corner first_corner", "lower upper share")

# A stage takes a message back over one row of data. In order, and each unless it is NONE: weigh by
# `likelihood`, jump along the sheet `entry`, cross `duration` along `sheet`. `box` encloses the
# distribution of the state at the stage's later end.
STAGE = record("likelihood entry sheet box", "duration")

LIKELIHOOD = record(floats="factor level")
NONE = -1

# A job's subject has the stages `first:end`. The query's time falls between `past` and `future`, and
# the job's own stages bridge the two. From late to early the recursion runs over
#   future:end, `later`   the observations after the query's time, or else
#   `ahead`               the way from the last observation to the query's time;
#   `earlier`, first:past the observations up to it.
# `fresh` starts a run of jobs that share work. `jumps` and `gaps` measure what the errors add up over.
JOB = record(
    "kind fresh first past future end ahead ahead_end later later_end earlier earlier_end "
    "payoff origin is_probability is_partial",
    "jumps gaps",
)
EXPECTATION, EVIDENCE, BOXES = range(3)
INITIAL_SET, ANY_STATE, UNKNOWN_PAST = -1, -2, -3  # origins other than a state
INITIAL_SHEET = 0

# The true lower bound lies in [lower, lower_inner], and the true upper in [upper_inner, upper].
OUTCOME = record("is_loose", "lower lower_inner upper_inner upper")


@dataclass(frozen=True, eq=False)
class Sheets:
    sheets: Table
    start: Ints
    target: NDArray[np.uint32]
    lower: Floats
    blocks: Table
    polytopes: Sequence[Polytope]


@dataclass(frozen=True, eq=False)
class Tape:
    states: int
    sheets: Sheets
    stages: Table
    likelihoods: Table  # rows x states, each row divided by its largest entry
    log_scales: Floats  # the logs of those entries
    boxes: Floats  # boxes x states x 2; the upper end is positive just where the state is possible
    payoffs: Floats  # end to end, each within [0, 1]
    jobs: Table
    tolerance: float
