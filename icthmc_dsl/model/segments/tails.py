"""The rates' ranges over all later time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Block, Rows, blocks_on
from icthmc_dsl.model.chain.tails import Stays, Tail
from icthmc_dsl.model.formulas.intervals import Interval
from icthmc_dsl.model.segments.floors import floors
from icthmc_dsl.model.segments.ranges import edge_ranges
from icthmc_dsl.model.segments.rates import TimedChain
from icthmc_dsl.model.segments.segments import Fault, Segments
from icthmc_dsl.model.segments.vanishing import Vanishing
from icthmc_dsl.polytope import Hull

_PROBES = 2.0 ** np.arange(-6, 40)  # times the clock, past the start of a tail
_FEW_TAILS = 4  # each costs milliseconds to solve
_GRAIN = 4  # bits: many tails that weigh next to nothing are widened to powers of 16, and so shared
_FINE_GRAIN = 1  # for stays, which must remain well short of their doubling time


def check_later_times(timed: TimedChain, starts: Segments) -> None:
    """An endless query needs them all, but only a sample can be tried. Raises Fault."""
    starts = starts[starts.order]
    starts = starts[np.diff(starts.course, prepend=-1) != 0]
    own = np.arange(len(starts)).repeat(len(_PROBES))
    clock = (starts.low[:, None] + (np.abs(starts.low[:, None]) + 1) * _PROBES).ravel()
    steady = timed.others_at(starts).take(own)
    is_wrong = edge_ranges(timed, steady, starts.courses, starts.course[own], Interval.point(clock)).is_wrong
    if is_wrong.any():
        raise Fault.first(starts[own[is_wrong]], clock[is_wrong])


class _Ends(NamedTuple):
    """Starts x edges: the range of each edge's low end, and of its high end."""

    low_least: Floats
    low_most: Floats
    high_least: Floats
    high_most: Floats

    def widened(self, chosen: Bools) -> "_Ends":
        directions = False, True, False, True
        return _Ends(*(np.where(chosen, _rounded(e, up), e) for e, up in zip(self, directions, strict=True)))


def tails_from(
    timed: TimedChain, starts: Segments, is_spent: Bools, needs_stays: bool
) -> tuple[list[Tail], Ints]:
    """The distinct tails, and which each instant starts. Where `is_spent`, next to nothing is left."""
    steady = timed.others_at(starts)
    blocks = [blocks_on(~timed.is_linked, each) for each in steady.blocks]
    polytopes: dict[tuple[int, ...], int] = {}
    kind = np.array(
        [polytopes.setdefault(tuple(id(b.polytope) for b in own), len(polytopes)) for own in blocks]
    )
    is_lone = np.ones(steady.lower.shape, dtype=bool)
    for start, own in enumerate(blocks if any(blocks) else ()):
        is_lone[start, [edge for block in own for edge in block.edges]] = False
    ends = _ends(timed, steady, starts, is_lone)
    found = list(floors(timed, starts, ((ends.low_least == 0) & (ends.high_most > 0)).any(axis=0)))
    vanishing = Vanishing(timed, steady, starts)
    jumps_left = _jumps_left(vanishing, ends, is_spent)
    exits, doubling = _exits(vanishing, steady, ends, starts, needs_stays)

    def distinct() -> tuple[Ints, Ints]:
        points = (f.points.reshape(len(starts), -1) for f in found)
        return distinct_rows([kind, is_spent, jumps_left, exits, doubling, *ends, *points], len(starts))

    if len(distinct()[0]) > _FEW_TAILS:
        ends = ends.widened(is_spent[:, None] & is_lone)
        jumps_left = _rounded(jumps_left, True)
        exits, doubling = (_rounded(each, False, _FINE_GRAIN) for each in (exits, doubling))
        found = [
            f._replace(points=np.where(is_spent[:, None, None], _rounded(f.points, False), f.points))
            for f in found
        ]

    def over_edges(start: int, is_kept: Bools) -> Tail:
        hulls = [
            (f.edges, f.points[start]) for f in found if f.points[start].any() and is_kept[f.edges].all()
        ]

        def rows(lower: Floats, upper: Floats) -> Rows:
            lower, upper = (np.where(is_kept, end[start], 0.0) for end in (lower, upper))
            return _above(Rows(steady.start, steady.target, lower, upper, blocks[start]), hulls)

        # Members narrow the inner bounds, which matters if much is left or if an edge may stay shut.
        may_shut = ((ends.low_most[start] == 0) & (ends.high_most[start] > 0)).any()
        members = (
            (rows(ends.low_least, ends.low_most), rows(ends.high_least, ends.high_most))
            if may_shut or not is_spent[start]
            else ()
        )
        is_exact = None if is_spent[start] else ~timed.leads_to_change  # a spent tail may have been widened
        return Tail(rows(ends.low_least, ends.high_most), members, is_exact)

    def tail(start: int) -> Tail:
        fades = jumps_left[start] < np.inf
        own = over_edges(start, np.ones_like(fades))
        if exits[start].any():
            own = replace(own, stays=Stays(_with_exits(own.whole, exits[start]), doubling[start]))
        if fades.any():
            own = replace(own, faded=over_edges(start, ~fades), jumps_left=jumps_left[start, fades].sum())
        return own

    firsts, which = distinct()
    return list(map(tail, firsts.tolist())), which


def _jumps_left(vanishing: Vanishing, ends: _Ends, is_spent: Bools) -> Floats:
    """Starts x edges. Finite for the edges that die away, where that matters."""
    may_fade = (ends.low_least == 0) & (ends.high_most > 0) & ~is_spent[:, None]
    return np.where(may_fade, vanishing.jumps_left() if may_fade.any() else np.inf, np.inf)


def _exits(
    vanishing: Vanishing, steady: Regimes, ends: _Ends, starts: Segments, is_needed: bool
) -> tuple[Floats, Floats]:
    """For the states whose exits have no floor, rates that bound their stays. Also `Stays.doubling`."""
    may_stall = (steady.exits(ends.low_least) == 0) & (steady.exits(ends.low_most) > 0) & is_needed
    seasonal = may_stall * (vanishing.seasonal_exits() if may_stall.any() else 0.0)
    may_stall &= seasonal == 0
    slowing = np.where(may_stall, vanishing.slowing_exits() if may_stall.any() else 0.0, 0.0)
    return (seasonal + slowing).clip(0, limits.FASTEST_RATE), np.where(
        slowing.any(axis=1), starts.low, np.inf
    )


def _with_exits(whole: Rows, exits: Floats) -> Rows:
    """Each state that has one of `exits` is left at least so fast, along any of its edges."""
    is_freed = (exits[whole.source] > 0) & (whole.upper > 0)
    upper = np.where(is_freed, np.inf, whole.upper)
    box = Rows(
        whole.start, whole.target, whole.lower, upper, blocks_on(exits[whole.source] == 0, whole.blocks)
    )
    freed = np.flatnonzero(is_freed)
    rows = np.split(freed, np.flatnonzero(np.diff(whole.source[freed])) + 1)
    return _above(box, [(edges, np.diag(exits[whole.source[edges]])) for edges in rows])


def _ends(timed: TimedChain, steady: Regimes, starts: Segments, is_lone: Bools) -> _Ends:
    """A block is the same set in each member, and so its edges keep their whole range."""
    boxes = Interval(starts.low, np.full(len(starts), np.inf))
    low, high, _ = edge_ranges(timed, steady, starts.courses, starts.course, boxes)
    whole = Interval(low.low, high.high)
    low, high = (_within_limit(Interval.where(is_lone, end, whole)) for end in (low, high))
    return _Ends(low.low, low.high, high.low, high.high)


def _within_limit(rates: Interval) -> Interval:
    most = limits.FASTEST_RATE
    return Interval(np.minimum(rates.low, most), np.where(rates.high > most, np.inf, rates.high))


def _above(box: Rows, hulls: list[tuple[Ints, Floats]]) -> Rows:
    """With some edges anywhere above a hull of points, in place of their intervals."""
    lower, upper, blocks = box.lower.copy(), box.upper.copy(), list(box.blocks)
    for edges, points in hulls:
        points = points.clip(0, limits.FASTEST_RATE)
        lower[edges] = points.min(axis=0)
        if len(edges) > 1 and not lower[edges].all():
            upper[edges] = np.where(upper[edges] > 0, np.inf, 0.0)
            blocks.append(
                Block(tuple(edges.tolist()), Hull(tuple(dict.fromkeys(map(tuple, points.tolist())))))
            )
    return Rows(box.start, box.target, lower, upper, tuple(sorted(blocks, key=lambda block: block.edges)))


def _rounded(rates: Floats, upwards: bool, grain: int = _GRAIN) -> Floats:
    exponent = np.frexp(rates)[1].astype(np.int64)
    power = -(-exponent // grain) if upwards else (exponent - 1) // grain
    return np.where((rates > 0) & (rates < np.inf), np.ldexp(1.0, power * grain), rates)
