"""The plan: flat tables that the engine runs without knowing the model."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.polytope import Polytope
from icthmc_dsl.records import dataclass

Table = NDArray[np.void]


def record(ints: str = "", floats: str = "") -> np.dtype:
    fields = [(name, np.int64) for name in ints.split()] + [(name, np.float64) for name in floats.split()]
    return np.dtype((np.record, fields), align=True)


# A number too small for a float is kept as a float times LEVEL ** level.
LEVEL = 2.0**256
LOG_LEVEL = 256 * float(np.log(2))

# A rate set is one set of rows: a chain, a variant of it, or the initial set. `speed` bounds its exit
# rates and `degree` the length of its rows. `segment` is NONE unless some of its rates follow time.
RATE_SET = record("number first_row rows first_block last_block degree epoch segment", "speed")

# A segment's curves are polynomials in s = (time - centre) / radius, which may be off by `rounding`.
# `roughness` is their errors' part of the speed. A gap of over `most_jumps` is crossed under `enclosure`:
# a rate set on the same edges, whose blocks are constant. It is NONE if no gap can be so long.
SEGMENT = record("first_hull last_hull enclosure", "centre radius rounding longest_step roughness most_jumps")
CURVE = record("degree", "remainder magnitude")  # the magnitude bounds it, so is 0 only if it is exactly 0

# An edge's course is on curve `first + vertex` of its `count`, unless `first` is CONSTANT. `lower` and
# `upper` enclose them all. The ends of an interval are a BLOCK as well, and the vertices of a HULL are not.
# The engine sets `vertex`, and `surcharge`: an error that it adds to the curve's own for one step.
COURSE = record("first count vertex", "lower upper surcharge")
HULL = record("row first_edge last_edge", "share")

# A block is an uncertain part of a row: the edges from `edge` on that a polytope covers, or, where
# `polytope` is NONE, one edge to `target`. A PAIR is two edges that move in step, between the two vertices
# in `RateSets.pairs`. `share` is each move's part of the row's allowance.
PAIR = -2
BLOCK = record("row edge target polytope vertex first_vertex", "lower upper share")

# A stage takes a message back over one row of data, or one of a query's times. In order, and each
# unless it is NONE: rename the states by the map at `relabel`, weigh by `likelihood`, jump along the
# rate set `entry`, cross `duration` along `rate_set`. `box` encloses the distribution of the state at the
# stage's later end. A rate set may have several copies of the model's states, one for each memory. Its
# last state may be a `sink`, worth 0, that takes the jumps which a record of exact entries excludes.
# `entry` holds the rates of an exact entry, or the chances of an action. `time` is that of the later end.
STAGE = record("relabel likelihood entry rate_set sink box", "duration time")

# Where a payoff's `width` values start: an enclosure for the lower bound, and one for the upper.
PAYOFF_ENDS = ("lower_low", "lower_high", "upper_low", "upper_high")
PAYOFF = record("width " + " ".join(PAYOFF_ENDS))

LIKELIHOOD = record(floats="factor level")
NONE = -1

# A job's subject has the stages `first:end`. The query's time falls between `past` and `future`, and
# the job's own stages bridge the two. From late to early the recursion runs over
#   future:end, `later`   the observations after the query's time, or else
#   `ahead`               the way from the last observation to the query's time;
#   `earlier`, first:past the observations up to it.
# The gamble has `width` states. `fresh` starts a run of jobs that share work. Errors add up over `jumps`
# and `gaps`. They are measured against `unit` or the distance from `zero`. If the job `keeps_digits`, they
# are also a small part of that distance. The last `boxed` stages of `earlier` are shared with other jobs, and
# have boxes of the gamble's width: one for each memory, in a row. A job for the evidence `is_in_trace` if its
# whole run is for the evidence of one subject, from one origin.
JOB = record(
    "kind fresh first past future end ahead ahead_end later later_end earlier earlier_end "
    "payoff width origin initial_rate_set initial_box skipped keeps_digits is_partial boxed is_in_trace",
    "jumps gaps unit zero",
)
EXPECTATION, EVIDENCE, BOXES, FLOW, TRACE, LEVELLING = range(6)
MOST_COUNTED_JUMPS = 1e9  # in one gap; stiffer gaps are crossed by squaring
LOWER, UPPER = 1, 2  # bits of `skipped`
INITIAL_SET, ANY_STATE, UNKNOWN_PAST = -1, -2, -3  # origins other than a state

# The true lower bound lies in [lower, lower_inner], and the true upper in [upper_inner, upper].
OUTCOME = record("is_loose", "lower lower_inner upper_inner upper")


@dataclass(frozen=True, eq=False)
class Segments:
    """What rates that follow time add to the rate sets. With none, every table is empty."""

    segments: Table
    courses: Table  # for each edge
    hulls: Table
    curves: Table
    coefficients: Floats  # for each curve, from the constant term up


@dataclass(frozen=True, eq=False)
class RateSets:
    rate_sets: Table
    start: Ints
    target: NDArray[np.uint32]
    lower: Floats
    blocks: Table
    polytopes: Sequence[Polytope]
    pairs: Floats  # in the order of their blocks: pairs x vertices x edges
    segments: Segments
    has_choices: bool
    most_rows: int  # in one rate set


@dataclass(frozen=True, eq=False)
class Limit:
    """Before any job runs, the payoff `result` becomes the long run of `payoff` along a rate set."""

    payoff: int
    result: int
    rate_set: int
    rows: Rows
    is_probability: bool
    is_level: bool  # the chain is small, and its graph shows that all states have the same limit


@dataclass(frozen=True)
class Equations:
    """The size of an infinite horizon that the planner solves for."""

    states: int
    edges: int
    is_precise: bool
    batch: int  # how many regimes are solved together; 0 for one on its own

    @classmethod
    def of(cls, rows: Rows, batch: int = 0) -> "Equations":
        return cls(rows.size, len(rows.target), rows.is_precise, batch)


@dataclass(frozen=True, eq=False)
class Leap:
    """Before any job runs, this one's way ahead is tried in a leap. The job is right without."""

    job: int
    regimes: Sequence[Regimes]  # one for each stage ahead
    wanted: Bools  # the states in which that way can begin
    seconds: float
    patience: float  # the seconds after which it is given up
    prefers_uniformisation: bool  # as forecast; the engine asks again, of the states that it keeps


@dataclass(frozen=True, eq=False)
class Tape:
    states: int
    rate_sets: RateSets
    stages: Table
    relabellings: Ints
    likelihoods: Table  # rows x states, each row divided by its largest entry
    least_likelihoods: Table  # the same table unless outputs are imprecise
    log_scales: Floats  # the logs of those entries
    boxes: Floats  # boxes x states x 2; the upper end is positive just where the state is possible
    payoffs: Table
    values: Floats  # of the payoffs, each within [0, 1]
    limits: Sequence[Limit]
    leaps: Sequence[Leap]
    jobs: Table
    tolerance: float
    is_precise: bool  # nothing is uncertain, so the lower and the upper flow are one

    @property
    def box_ends(self) -> Floats:
        """The boxes end to end, in the same memory."""
        return self.boxes.reshape(-1, 2)

    @property
    def box_jobs(self) -> int:
        """How many there are. They come first, and must end before any other starts."""
        return int(np.count_nonzero(self.jobs["kind"] == BOXES))

    def ranges(self, first: int, end: int, count: int) -> list[tuple[int, int]]:
        """About `count` even ranges of the jobs, cut only where a fresh run starts."""
        starts = np.append(first + np.flatnonzero(self.jobs["fresh"][first:end]), end)
        cuts = np.unique(starts[np.searchsorted(starts, np.linspace(first, end, count + 1))])
        return list(pairwise(cuts.tolist()))
