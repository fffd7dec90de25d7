"""Rate sets, laid end to end in the engine's tables."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import KEPT_CHAINS, SMALL_CHAIN, Regimes
from icthmc_dsl.plan.segments import CurvedFamily, CurveTable, constant_courses
from icthmc_dsl.plan.tape import (
    BLOCK,
    COURSE,
    CURVE,
    HULL,
    NONE,
    PAIR,
    RATE_SET,
    SEGMENT,
    RateSets,
    Segments,
    Table,
)
from icthmc_dsl.polytope import Polytope

_NO_SEGMENTS = Segments(
    np.zeros(0, SEGMENT), np.zeros(0, COURSE), np.zeros(0, HULL), np.zeros(0, CURVE), np.zeros((0, 1))
)


def lay_out(families: Sequence[Regimes]) -> RateSets:
    """One rate set for each regime of each family, in order. The enclosures of stiff segments follow.

    A small chain's layout is kept between runs, so nothing may write to it.
    """
    is_small = all(len(each) * (each.size + len(each.target)) <= SMALL_CHAIN for each in families)
    return _kept_layout(tuple(families)) if is_small else _new_layout(families)


def _new_layout(families: Sequence[Regimes]) -> RateSets:
    layout = _Layout(families)
    for regimes in families:
        layout.add(regimes)
    return layout.finished()


_kept_layout = lru_cache(KEPT_CHAINS)(_new_layout)


class _Layout:
    def __init__(self, families: Sequence[Regimes]) -> None:
        self._families = families
        self._curves = CurveTable(families) if any(regimes.curves for regimes in families) else None
        self._rate_sets: list[Table] = []
        self._enclosures: list[Table] = []
        self._starts: list[Ints] = []
        self._blocks: list[Table] = []
        self._polytopes: list[Polytope] = []
        self._pairs = [np.zeros((0, 2, 2))]
        self._segments = [_NO_SEGMENTS.segments]
        self._hulls = [_NO_SEGMENTS.hulls]
        self._courses: list[Table] = []
        self._row_count = self._edge_count = self._block_count = 0
        self._has_choices = False

    def add(self, regimes: Regimes) -> None:
        count, edges = regimes.lower.shape
        rate_sets = np.zeros(count, RATE_SET)
        first = sum(map(len, self._rate_sets))
        rate_sets["number"] = np.arange(first, first + count)
        rate_sets["first_row"] = np.arange(
            self._row_count, self._row_count + count * regimes.size, regimes.size
        )
        rate_sets["rows"] = regimes.size
        rate_sets["degree"] = (regimes.start[1:] - regimes.start[:-1]).max()
        rate_sets["segment"] = NONE
        rate_sets["speed"] = regimes.exits(regimes.upper).max(axis=1)
        if self._curves and regimes.curves:
            self._add_curves(rate_sets, CurvedFamily(regimes, regimes.curves, self._curves))
        else:
            first_block = self._block_count
            self._add_blocks(rate_sets, regimes, regimes.upper > regimes.lower)
            self._has_choices |= self._block_count > first_block
            if self._curves:
                self._courses.append(constant_courses(count * edges))
        self._rate_sets.append(rate_sets)
        self._starts.append(
            (self._edge_count + edges * np.arange(count)[:, None] + regimes.start[:-1]).ravel()
        )
        self._row_count += count * regimes.size
        self._edge_count += count * edges

    def _add_curves(self, rate_sets: Table, family: CurvedFamily) -> None:
        plain = rate_sets.copy()
        rate_sets["speed"] = speeds = np.maximum(rate_sets["speed"], family.speeds())
        moves = self._add_blocks(rate_sets, family.enclosure, family.intervals(), family.hull_moves())
        self._has_choices |= bool(moves.any())
        segments = family.segments(speeds, sum(map(len, self._hulls)))
        chosen = family.with_curves
        rate_sets["segment"][chosen] = sum(map(len, self._segments)) + np.arange(len(chosen))
        is_stiff = 2 * segments["radius"] * speeds[chosen] > segments["most_jumps"]
        if is_stiff.any():
            enclosure = family.enclosure
            self._add_blocks(plain, enclosure, family.is_curved | (enclosure.upper > enclosure.lower))
            first = sum(map(len, self._families)) + sum(map(len, self._enclosures))
            segments["enclosure"][is_stiff] = first + np.arange(np.count_nonzero(is_stiff))
            plain["number"][chosen] = segments["enclosure"]
            self._enclosures.append(plain[chosen[is_stiff]])
        self._segments.append(segments)
        self._hulls.append(family.hulls(self._edge_count, moves))
        self._courses.append(family.courses())

    def _add_blocks(
        self, rate_sets: Table, regimes: Regimes, intervals: Bools, more: Ints | int = 0
    ) -> Floats:
        """The regimes' uncertain parts. Return how many moves each row has, with `more` at each edge."""
        rate_sets["first_block"] = rate_sets["last_block"] = self._block_count
        if isinstance(more, int) and not np.count_nonzero(intervals) and not any(regimes.blocks):
            return np.zeros(0)
        moves = intervals.astype(np.float64)
        polytope = np.full(moves.shape, NONE, np.int32)
        for regime, blocks in enumerate(regimes.blocks if any(regimes.blocks) else ()):
            for block in blocks:
                first = block.edges[0]
                moves[regime, first : first + len(block.edges)] = 0
                moves[regime, first] = max(block.polytope.vertex_size[0], 1)
                polytope[regime, first] = len(self._polytopes)
                self._polytopes.append(block.polytope)
        if regimes.tied is not None:
            self._add_pairs(regimes, regimes.tied * np.roll(intervals, 1, axis=1), moves, polytope)
        places = moves.ravel().nonzero()[0]
        which, edge = np.divmod(places, moves.shape[1])
        row_moves = regimes.exits(moves + more)
        table = np.zeros(len(edge), BLOCK)
        table["row"] = row = regimes.source[edge]
        table["edge"] = self._edge_count + places
        table["target"] = regimes.target[edge]
        table["polytope"] = own = polytope.take(places)
        table["first_vertex"] = NONE
        is_interval = own == NONE
        table["lower"] = np.where(is_interval, regimes.lower.take(places), 0.0)
        table["upper"] = np.where(is_interval, regimes.upper.take(places), 1.0)
        table["share"] = 1 / row_moves[which, row]
        counts = np.bincount(which, minlength=len(regimes))
        rate_sets["last_block"] = ends = self._block_count + counts.cumsum()
        rate_sets["first_block"] = ends - counts
        self._blocks.append(table)
        self._block_count += len(table)
        return row_moves

    def _add_pairs(self, regimes: Regimes, tied: np.ndarray, moves: Floats, polytope: np.ndarray) -> None:
        """An interval and its follower make one block."""
        which, edge = np.nonzero(tied)
        moves[which, edge] = 0
        polytope[which, edge - 1] = PAIR
        leader, follower = (
            np.column_stack([regimes.lower[which, own], regimes.upper[which, own]])
            for own in (edge - 1, edge)
        )
        follower = np.where(tied[which, edge, None] > 0, follower, follower[:, ::-1])
        self._pairs.append(np.stack([leader, follower], axis=2))

    def finished(self) -> RateSets:
        segments = _NO_SEGMENTS
        if self._curves:
            segments = Segments(
                join(self._segments),
                join(self._courses),
                join(self._hulls),
                self._curves.curves,
                self._curves.coefficients,
            )
        targets = [each.target.astype(np.uint32)[None].repeat(len(each), axis=0) for each in self._families]
        return RateSets(
            rate_sets=join(self._rate_sets + self._enclosures),
            start=np.concatenate([*self._starts, [self._edge_count]]),
            target=np.concatenate(targets, axis=None),
            lower=np.concatenate([regimes.lower for regimes in self._families], axis=None),
            blocks=join([np.zeros(0, BLOCK), *self._blocks]),
            polytopes=self._polytopes,
            pairs=np.concatenate(self._pairs),
            segments=segments,
            has_choices=self._has_choices,
            most_rows=max(each.size for each in self._families),
        )


def join(tables: Sequence[Table]) -> Table:
    """Concatenate records as bytes: numpy would compare their types field by field, which is slow."""
    filled = [table for table in tables if len(table)] or tables[:1]
    if len(filled) == 1:
        return filled[0]
    return np.concatenate([table.view(np.uint8) for table in filled]).view(tables[0].dtype)
