"""Bounds over all time for rates of which only the ranges are known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from icthmc_dsl.horizon.structure import end_components, jumps_to
from icthmc_dsl.horizon.totals import Enclosure, least_total
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.rows import Block, Rows
from icthmc_dsl.model.chain.tails import Stays, Tail
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.polytope import Hull

_ROUNDING = 2.0**-49  # of a few operations


class Decided(NamedTuple):
    """Finite rates, with a decision that takes no time before each state that has an edge without limit."""

    rows: Rows
    state: Ints  # that each of its states stands for; the decisions come last
    entrance: Ints  # for each of the original states: its decision, or else itself
    edge: Ints  # that each of its edges stands for; -1 for a decision not to jump

    @classmethod
    def of(cls, rows: Rows) -> "Decided":
        is_free = rows.upper == np.inf
        deciding = np.unique(rows.source[is_free])
        entrance = np.arange(rows.size)
        entrance[deciding] = rows.size + np.arange(len(deciding))
        # Any positive rate will do for a free edge, since the decision stands for all that are faster.
        upper = np.where(is_free, np.maximum(rows.lower, 1.0), rows.upper)
        for block in rows.blocks if len(deciding) else ():
            upper[list(block.edges)] = block.polytope.enclosure[1]
        targets = [entrance[rows.target]]
        edges = [np.arange(len(upper))]
        blocks = list(rows.blocks)
        ends = [len(upper)]
        for state in deciding.tolist():
            own = slice(*rows.start[state : state + 2])
            targets.append(np.append(state, entrance[rows.target[own][is_free[own]]]))
            edges.append(np.append(-1, own.start + np.flatnonzero(is_free[own])))
            ends.append(ends[-1] + len(targets[-1]))
            choices = Hull(tuple(map(tuple, np.eye(len(targets[-1])).tolist())))
            blocks.append(Block(tuple(range(*ends[-2:])), choices))
        added = ends[-1] - ends[0]
        lower, upper = np.append(rows.lower, np.zeros(added)), np.append(upper, np.ones(added))
        start = np.concatenate([rows.start[:-1], ends])
        finite = Rows(start, np.concatenate(targets), lower, upper, tuple(blocks))
        return cls(finite, np.append(np.arange(rows.size), deciding), entrance, np.concatenate(edges))

    def costs(self, paid: Function) -> tuple[Floats, Floats | None]:
        """For each of its states, and for each of its edges."""
        of_states = np.append(paid.states, np.zeros(len(self.state) - len(paid.states)))
        return of_states, None if paid.edges is None else np.append(paid.edges, 0.0)[self.edge]


Extremes = tuple[Enclosure, Enclosure]  # of the least value and of the greatest


def over_tail(tail: Tail, extremes: Callable[[Decided], Extremes], per_jump: float = 0.0) -> Extremes:
    """The ranges allow more than the model does, so only their outer bounds are of use, unless `is_exact`.

    The least value is at most the greatest within any ranges that hold a process, and the other way round.
    No jump pays or costs more than `per_jump`.
    """

    def ends(rows: Rows) -> Floats:
        least, most = extremes(decided := Decided.of(rows))
        return np.array([*least, *most])[:, decided.entrance]

    lows, least_highs, most_lows, highs = np.stack(list(map(ends, (tail.whole, *tail.members))), axis=1)
    least_high, most_low = highs.min(axis=0), lows.max(axis=0)
    if tail.is_exact is not None:
        least_high = np.where(tail.is_exact, least_highs[0], least_high)
        most_low = np.where(tail.is_exact, most_lows[0], most_low)
    found = Enclosure(lows[0], least_high), Enclosure(most_low, highs[0])
    if not tail.faded:
        return found
    return _near(over_tail(tail.faded, extremes), tail.jumps_left, per_jump, found)


def _near(faded: Extremes, jumps: float, per_jump: float, known: Extremes) -> Extremes:
    """A process parts from its twin without the fading edges with a chance below `jumps`, and below 1."""
    with np.errstate(invalid="ignore"):
        values = np.array([*faded, *known])
        slack = np.nan_to_num(
            (np.ptp(values) + per_jump) * jumps + _ROUNDING * np.abs(values).max(), nan=np.inf, posinf=np.inf
        )
        least, most = (
            Enclosure(
                np.where(each.low == np.inf, np.inf, each.low - slack), np.fmin(each.high + slack, np.inf)
            )
            for each in faded
        )
    return known[0].intersection(least), known[1].intersection(most)


def within_stays(known: Extremes, stays: Stays, cost: Floats, ending: Bools | None) -> Extremes:
    """Totals are at most the greatest cost times the mean time until no more can come."""
    decided = Decided.of(stays.rows)
    may_cost = np.isfinite(jumps_to(stays.rows, cost > 0)) if ending is None else ~ending
    costs = decided.costs(Function(np.where(may_cost, -1.0, 0.0)))
    waits = -least_total(decided.rows, end_components(decided.rows), *costs).low[decided.entrance]
    # Past the share 1 of `doubling`, the stays could lengthen faster than the wait goes by.
    spare = 1 - _ROUNDING - waits.max(initial=0, where=waits < np.inf) / stays.doubling
    if spare <= 0 or cost.max() <= 0:
        return known
    limit = Enclosure(np.full(len(cost), -np.inf), waits * cost.max() / spare)
    return known[0].intersection(limit), known[1].intersection(limit)
