"""The curves of the rates that parameters, hulls or constraints link."""

import sys
from dataclasses import replace
from functools import lru_cache

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import segments as messages
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Block
from icthmc_dsl.model.parameters.moving.fans import ROUNDING
from icthmc_dsl.model.parameters.moving.shapes import Shape, Shapes
from icthmc_dsl.model.segments.outlines import Outlines
from icthmc_dsl.model.segments.polynomials import DEGREE, Polynomials
from icthmc_dsl.model.segments.segments import Segments
from icthmc_dsl.polytope import Hull

_REMEMBERED_PATTERNS = 1024  # bounds their memory


def with_hulls(rates: Regimes, shapes: Shapes, segments: Segments) -> Regimes:
    """`rates` has the sets at each segment's centre, which stay where no vertex moves. It has a `curves`."""
    assert rates.curves is not None
    outlines = Outlines(shapes, segments)
    lower, upper, blocks = rates.lower.copy(), rates.upper.copy(), list(rates.blocks)
    first, count = rates.curves.first.copy(), rates.curves.count.copy()
    coefficients, remainders = [rates.curves.coefficients], [rates.curves.remainder]
    total = len(rates.curves.remainder)
    for group in shapes.groups:
        edges = shapes.joint.edge_of[group.unknowns]
        for shape, places in outlines.of(group):
            if total + len(places) * len(edges) * len(shape.points) > messages.MOST_CURVES:
                most = messages.MOST_CURVES // (len(edges) * len(shape.points))
                raise ModelError(messages.too_many_segments(shapes.joint.span(group.unknowns[0]), most))
            with np.errstate(all="ignore"):
                found, moves = _vertices(outlines, shape, places)
            found, places = found[moves], places[moves]
            size = len(places), len(edges), len(shape.points)
            own = np.ix_(places, edges)
            lower[own] = found.least.reshape(size).min(axis=2)
            upper[own] = found.most.reshape(size).max(axis=2)
            first[own] = total + size[2] * np.arange(size[0] * size[1]).reshape(size[:2])
            count[own] = size[2]
            coefficients.append(found.coefficients.reshape(-1, DEGREE + 1))
            remainders.append(found.remainder.ravel())
            total += found.remainder.size
            if len(edges) > 1:
                _set_blocks(blocks, places, tuple(edges.tolist()), found.most.reshape(size) > 0)
    curves = replace(
        rates.curves,
        coefficients=np.vstack(coefficients),
        remainder=np.concatenate(remainders),
        first=first,
        count=count,
    )
    return replace(rates, lower=lower, upper=upper, blocks=blocks, curves=curves)


def _vertices(outlines: Outlines, shape: Shape, places: Ints) -> tuple[Polynomials, Bools]:
    """An entry for each edge and point, whose ends are 0 just where it is. Also whether any of them moves."""
    sums = [rate for column in zip(*shape.points, strict=True) for rate in column]
    distinct = {rate: k for k, rate in enumerate(dict.fromkeys(sums))}
    found, sizes = outlines.polynomials(list(distinct), places)
    moves = np.asarray(~found.is_flat.all(axis=1))
    is_zero = sizes + found.remainder == 0
    may_cancel = ~is_zero & moves[:, None]
    may_cancel &= np.abs(found.coefficients).sum(axis=2) <= found.remainder + ROUNDING * sizes
    for rate, entry in distinct.items():
        if len(doubtful := np.flatnonzero(may_cancel[:, entry])):
            is_zero[doubtful, entry] = outlines.exactly(rate, places[doubtful]) <= 0
    entries = np.array([distinct[rate] for rate in sums])
    found, is_positive = found[:, entries], ~is_zero[:, entries]
    doubt = _doubts(outlines, shape, places).repeat(len(shape.points), axis=1)
    least, most = (np.maximum(end, sys.float_info.min) for end in (found.least - doubt, found.most + doubt))
    remainder, least, most = (array * is_positive for array in (found.remainder + doubt, least, most))
    return Polynomials(
        found.coefficients * is_positive[..., None], remainder, least, most, found.is_flat
    ), moves


def _doubts(outlines: Outlines, shape: Shape, places: Ints) -> Floats:
    """For each segment and edge: how far the ends that were chosen for it may fall short of its true ones."""
    doubts = np.zeros((len(places), len(shape.leads)))
    for edge, leads in enumerate(shape.leads):
        if leads:
            found, allowed = outlines.guards(leads, places)
            doubts[:, edge] = (-found.least).clip(0, allowed + found.remainder).sum(axis=1)
    return doubts


def _set_blocks(
    blocks: list[tuple[Block, ...]], places: Ints, edges: tuple[int, ...], is_positive: Bools
) -> None:
    for place, signs in zip(places.tolist(), is_positive, strict=True):
        kept = [block for block in blocks[place] if block.edges[0] not in edges]
        if signs.shape[1] > 1:
            kept.append(Block(edges, _pattern(signs.T.tobytes(), len(edges))))
        blocks[place] = tuple(sorted(kept, key=lambda block: block.edges))


@lru_cache(_REMEMBERED_PATTERNS)
def _pattern(signs: bytes, edges: int) -> Hull:
    """Regimes that share it are known to allow the same jumps."""
    points = np.frombuffer(signs, dtype=bool).reshape(-1, edges).astype(np.float64)
    return Hull(tuple(dict.fromkeys(map(tuple, points.tolist()))))
