"""The processes that keep clear of some states. Only they have a finite total."""

from fractions import Fraction

import numpy as np

from icthmc_dsl.model.arrays import Bools, resized
from icthmc_dsl.model.chain.curves import CONSTANT, Curves
from icthmc_dsl.model.chain.followers import narrowed_to
from icthmc_dsl.model.chain.reachability import avoiding, can_jump_to
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Block, Rows
from icthmc_dsl.model.timeline.signs import Step, unavoidable
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.tape import INITIAL_SET, NONE, UNKNOWN_PAST, Table
from icthmc_dsl.polytope import Constrained


class _MovingFace(Exception):
    """Only some points of a hull that follows time keep clear, and its curves do not tell which."""


def keep_clear(builder: TapeBuilder, portion: Portion, doomed: Bools) -> bool | None:
    """Restrict a portion's one job to the processes that cannot produce its data and then be in `doomed`.

    Return whether any of those can produce the data, or None if that cannot be told.
    """
    job = portion.jobs[0]
    stages = np.concatenate(
        [builder.trunk[job["first"] : job["end"]], builder.stages_between(job["ahead"], job["ahead_end"])]
    )
    first = len(stages)
    while first > 0 and doomed.any():
        first -= 1
        if (row := stages["likelihood"][first]) != NONE:
            # An imprecise output keeps clear by giving the reading no chance in a doomed state.
            assured = builder.problem.least_log_likelihood[row] > -np.inf
            if (doomed & builder.allows(row) & ~assured).any():
                stages["likelihood"][first] = builder.add_likelihood(row, doomed & ~assured)
            doomed = doomed & assured
        try:
            doomed = _restrict(builder, stages[first], doomed)
        except _MovingFace:
            return None
    # An action may free every state while some of the way ahead is still to come.
    first = min(first, int(job["end"] - job["first"]))
    past = int(job["first"]) + first
    possible = builder.possible_before(job, past)
    if (possible & doomed).any():
        if job["origin"] == UNKNOWN_PAST:
            return None
        possible = _restrict_start(builder, job, possible & ~doomed, doomed)
    if not possible_after(builder, stages[first:], possible).any():
        return False
    earlier, ahead = np.split(stages[first:], [job["end"] - past])
    (job["earlier"],), (job["earlier_end"],) = builder.add_stages(earlier, np.array([len(earlier)]))
    (job["ahead"],), (job["ahead_end"],) = builder.add_stages(ahead, np.array([len(ahead)]))
    job["past"] = past
    return True


def _restrict(builder: TapeBuilder, stage: np.void, doomed: Bools) -> Bools:
    """Give a stage the rates that keep clear, and return the states from which none do."""
    if stage["entry"] != NONE:
        stage["entry"], doomed = _rate_set_avoiding(builder, int(stage["entry"]), doomed)
    if stage["duration"] > 0:
        doomed = unavoidable(builder.rate_set_rows(stage["rate_set"]), doomed)
        stage["rate_set"], _ = _rate_set_avoiding(builder, int(stage["rate_set"]), doomed)
    return doomed


def _rate_set_avoiding(builder: TapeBuilder, rate_set: int, states: Bools) -> tuple[int, Bools]:
    rows = builder.rate_set_rows(rate_set)
    clear, is_forced = avoiding(rows, resized(states, rows.size)[rows.target])
    whole = builder.rate_set_regime(rate_set)
    curves = whole.curves
    if curves and any(_is_curved_face(block, curves, rows, clear) for block in clear.blocks):
        raise _MovingFace
    regimes = narrowed_to(whole, clear)
    key = rate_set, states.tobytes()
    return builder.add_family(key, lambda: regimes, builder.regime_of_rate_set[rate_set]), is_forced[
        : len(states)
    ]


def _is_curved_face(block: Block, curves: Curves, rows: Rows, clear: Rows) -> bool:
    edges = list(block.edges)
    return bool(
        curves.first[0, edges[0]] != CONSTANT and ((rows.upper > 0) & (clear.upper == 0))[edges].any()
    )


def _restrict_start(builder: TapeBuilder, job: np.void, clear: Bools, doomed: Bools) -> Bools:
    """The states that the restricted job can start in."""
    if not clear.any():
        return clear
    initial = builder.problem.initial
    which = int(job["initial_rate_set"])
    rows = initial[which] if initial else _any_distribution(np.flatnonzero(clear))
    rows, _ = avoiding(rows, doomed[rows.target])
    job["origin"] = INITIAL_SET
    job["initial_rate_set"] = builder.add_family(
        ("initial", which, doomed.tobytes()), lambda: Regimes.of(rows)
    )
    return can_jump_to(rows, np.ones(1, dtype=bool), len(doomed))


def _any_distribution(states: np.ndarray) -> Rows:
    polytope = Constrained.distributions([(Fraction(0), Fraction(1))] * len(states))
    lower, upper = map(np.array, polytope.enclosure)
    return Rows(
        np.array([0, len(states)]), states, lower, upper, (Block(tuple(range(len(states))), polytope),)
    )


def possible_after(builder: TapeBuilder, stages: Table, possible: Bools) -> Bools:
    anything = np.ones(len(possible), dtype=bool)
    for stage in stages:
        gap = builder.rate_set_rows(stage["rate_set"]) if stage["duration"] > 0 else None
        entry = builder.rate_set_rows(stage["entry"]) if stage["entry"] != NONE else None
        allows = builder.allows(stage["likelihood"]) if stage["likelihood"] != NONE else anything
        possible = Step(gap, entry, allows, allows).possible_after(possible)
    return possible
