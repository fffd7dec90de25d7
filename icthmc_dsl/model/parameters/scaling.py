"""Known rates times uncertain factors, with its own factor for each copy of a subject."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, distinct_rows
from icthmc_dsl.model.chain.curves import Curves
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Block, Rows
from icthmc_dsl.model.chain.tails import SETTLED, Tail, Tails
from icthmc_dsl.model.parameters.copies import Copies
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.timeline import Changes
from icthmc_dsl.polytope import Hull

_ROUNDING = 2.0**-50  # of a reciprocal and a product, with room to spare


def scaled(known: Regimes, least: Floats, most: Floats | None = None) -> Regimes:
    """Each rate between two multiples of itself, or at just one. The factors broadcast to regimes x edges."""
    ends = [least] if most is None else [least * (1 - _ROUNDING), most * (1 + _ROUNDING)]
    factors = np.stack([np.broadcast_to(each, known.lower.shape) for each in ends], axis=-1)
    return replace(
        known,
        lower=known.lower * factors[..., 0],
        upper=known.upper * factors[..., -1],
        blocks=[()] * len(known),
        curves=known.curves and _scaled_curves(known.curves, factors),
    )


def _scaled_curves(curves: Curves, factors: Floats) -> Curves:
    is_curved = curves.count > 0
    vertices = factors.shape[-1]
    original = curves.first[is_curved].repeat(vertices)
    factor = factors[is_curved].ravel()
    coefficients = curves.coefficients[original] * factor[:, None]
    rounding = _ROUNDING * np.abs(coefficients).sum(axis=1)
    remainder = curves.remainder[original] * factor * (1 + _ROUNDING) + rounding
    return curves.holding(vertices * is_curved, coefficients, remainder)


def copied(problem: Problem, parts: Sequence[Cases], boxes: Sequence[Ints]) -> tuple[Copies, list[Cases]]:
    """One problem for the cases of all the parts, each of which is asked in a box."""
    subject = np.concatenate([each.subject for each in parts])
    until = np.concatenate([each.until for each in parts])
    seen = problem.timeline.position(subject, until) - problem.timeline.offsets[subject]
    together = replace(parts[0], subject=subject, hidden=_joined(parts))  # all that copying reads
    copies = Copies.of(problem, together, np.concatenate(boxes), seen)
    cuts = np.cumsum([len(each.subject) for each in parts])[:-1]
    hidden = copies.cases.hidden
    return copies, [
        replace(each, subject=copies.cases.subject[own], hidden=each.hidden and hidden and hidden.take(own))
        for each, own in zip(parts, np.split(np.arange(len(subject)), cuts), strict=True)
    ]


def _joined(parts: Sequence[Cases]) -> Changes | None:
    if not (some := [each.hidden for each in parts if each.hidden]):
        return None
    return Changes.of(
        np.concatenate([each.hidden.counts if each.hidden else 0 * each.subject for each in parts]),
        np.concatenate([each.times[each.places] for each in some]),
        np.concatenate([each.regime[each.places] for each in some]),
        np.concatenate([each.action[each.places] for each in some]),
    )


def widened_tails(tails: Tails, factors: Floats) -> Tails:
    """They enclose each case's rates, divided or multiplied by up to its factor.

    The factors are rounded up to powers of 2, so that cases share their tails, and scaling is exact.
    """
    powers = 2.0 ** np.ceil(np.log2(factors * (1 + _ROUNDING)))
    own = np.flatnonzero(tails.which != SETTLED)
    if not len(own):
        return tails
    firsts, alike = distinct_rows([tails.which[own], powers[own]], len(own))
    which = tails.which.copy()
    which[own] = alike
    distinct = [_widened(tails.distinct[tails.which[case]], powers[case]) for case in own[firsts]]
    return Tails(distinct, which, tails.times)


def _widened(tail: Tail, factor: float) -> Tail:
    def change(rows: Rows) -> Rows:
        """Of the blocks, only the floors under unbounded rates say more than the intervals do."""
        floors = tuple(
            Block(block.edges, Hull(tuple(tuple(x / factor for x in point) for point in hull.points)))
            for block in rows.blocks
            if isinstance(hull := block.polytope, Hull)
            and np.isin(rows.upper[list(block.edges)], (0, np.inf)).all()
        )
        return replace(rows, lower=rows.lower / factor, upper=rows.upper * factor, blocks=floors)

    return replace(tail.without_members().changed(change), jumps_left=tail.jumps_left * factor)
