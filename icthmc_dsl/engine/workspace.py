"""The memory that one thread's kernels work in."""

import numpy as np

from icthmc_dsl.engine.compilation.lanes import WIDTH
from icthmc_dsl.engine.flow.gains import POLYNOMIALS, TILE
from icthmc_dsl.engine.flow.moments import MOMENTS
from icthmc_dsl.engine.jobs import run_jobs
from icthmc_dsl.engine.search.checkpoints import slots_for
from icthmc_dsl.engine.squaring.chords import VECTORS
from icthmc_dsl.engine.squaring.powers import MATRICES
from icthmc_dsl.engine.tables import (
    CHECKPOINT,
    ENTRY,
    NOTE,
    PACE,
    SLOT,
    Message,
    Messages,
    Operator,
    Program,
    Scratch,
)
from icthmc_dsl.engine.vertices import VertexTables
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.effort import MOST_STATES_TO_SQUARE
from icthmc_dsl.plan.tape import RateSets, Table, Tape

FEWEST_TERMS = 14  # enough for a step of about one jump, at the default tolerance
MOST_TERMS = 128  # a longer series would save few terms per jump, and waste more at a switch
TERM_ENTRIES = 4_000_000  # 128 MB of terms: a larger chain takes shorter steps, with fewer terms


class Workspace:
    def __init__(self, tape: Tape, outcomes: Table, control: Table) -> None:
        rate_sets, segments = tape.rate_sets, tape.rate_sets.segments
        self._tables = tables = VertexTables(rate_sets, control)
        self._operator = Operator(
            rate_sets.rate_sets.copy(),
            rate_sets.start,
            rate_sets.target,
            rate_sets.lower.copy(),
            tables.blocks,
            tables.vertices,
            tables.moves,
            tables.weights,
            tables.costs,
            control,
            segments.segments,
            segments.courses.copy(),
            segments.hulls,
            segments.curves,
            segments.coefficients,
        )
        self._program = Program._make(
            outcomes if name == "outcomes" else getattr(tape, name) for name in Program._fields
        )
        states = max(tape.states, rate_sets.most_rows)
        self._scratch = _scratch(tape, states)
        pairs = np.empty((4, 2, states), ENTRY)
        traced = tape.jobs["is_in_trace"].nonzero()[0]
        slots = slots_for(int((tape.jobs["end"] - tape.jobs["first"])[traced].max()) if len(traced) else 0)
        kept, checkpoints = np.empty((2, slots, tape.states), ENTRY), np.zeros((2, slots), CHECKPOINT)
        self._messages = Messages(pairs[0, 0], pairs[1], pairs[2], pairs[3], kept, checkpoints)

    @property
    def rates(self) -> Floats:
        return self._operator.rate

    @property
    def courses(self) -> Table:
        return self._operator.courses

    def message(self, phase: int) -> Message:
        """While there is an observer, the later observations are swept in `later` alone."""
        messages = self._messages
        return (*messages.payoff, *messages.later, messages.current)[phase]

    def run(self, first: int, end: int) -> None:
        run_jobs(self._operator, self._program, self._scratch, self._messages, first, end)
        if self._tables.failure:
            raise self._tables.failure


def _scratch(tape: Tape, states: int) -> Scratch:
    rate_sets = tape.rate_sets
    terms = min(max(TERM_ENTRIES // states, FEWEST_TERMS), MOST_TERMS)
    dense = min(states, MOST_STATES_TO_SQUARE)
    moves = len(rate_sets.blocks) + sum(polytope.vertex_size[0] for polytope in rate_sets.polytopes)
    slots, coefficients = _most_slots(rate_sets), rate_sets.segments.coefficients.shape[1]
    curved_states = states if slots else 0
    return Scratch(
        pace=np.empty(1, PACE),
        flow=np.empty(len(rate_sets.target)),
        stay=np.empty(states),
        totals=np.empty((states, WIDTH)),
        terms=np.empty((terms, states, WIDTH)),
        sums=np.empty(states * 3 * (terms + WIDTH)),
        running=np.empty((TILE, WIDTH)),
        polynomials=np.empty((POLYNOMIALS, terms + WIDTH + coefficients)),
        moments=np.empty((MOMENTS, states, WIDTH)),
        matrices=np.empty((MATRICES, dense, dense)),
        vectors=np.empty((VECTORS, dense)),
        notes=np.empty(moves, NOTE),
        spare=np.empty(states + dense, ENTRY),
        slots=np.empty(slots, SLOT),
        shifted=np.empty((slots, coefficients)),
        factors=np.empty((slots, coefficients, WIDTH)),
        sizes=np.empty((curved_states, terms)),
        negated=np.empty(curved_states, ENTRY),
    )


def _most_slots(rate_sets: RateSets) -> int:
    """The edges and states of the largest rate set, if any has curves."""
    if not len(rate_sets.segments.segments):
        return 0
    first, rows = rate_sets.rate_sets["first_row"], rate_sets.rate_sets["rows"]
    return int((rate_sets.start[first + rows] - rate_sets.start[first] + rows).max())
