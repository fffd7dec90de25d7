"""Coordinates for sets of distributions that no parameter bears on: initial sets, and actions."""

from collections.abc import Hashable, Sequence
from fractions import Fraction

import numpy as np

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.parameters.coordinates.allocation import Coordinates, Form
from icthmc_dsl.model.parameters.coordinates.forms import Forms
from icthmc_dsl.polytope import Constrained

# The probability that takes up the rest has a term for each of the others, and pads their forms to match.
MOST_OUTCOMES = 256


def is_small(sets: Regimes) -> bool:
    return all(len(block.edges) <= MOST_OUTCOMES for blocks in sets.blocks for block in blocks)


def distribution_forms(sets: Regimes, columns: Ints, width: int, coordinates: Coordinates) -> Forms:
    """Sets x `width`, with each edge in its column. Sets that have the same block share its coordinates."""
    constant = np.zeros((len(sets), width))
    constant[:, columns] = sets.lower
    placed: dict[Hashable, Sequence[Form]] = {}
    lines: list[int] = []
    edges: list[int] = []
    forms: list[Form] = []
    for line, blocks in enumerate(sets.blocks):
        for block in blocks:
            programme = block.polytope.as_programme
            assert isinstance(programme, Constrained)
            key = block.edges, programme.region.system, programme.coordinates
            forms += placed.get(key) or placed.setdefault(key, coordinates.place(*key[1:]))
            edges += block.edges
            lines += [line] * len(block.edges)
    return Forms.fixed(constant).overlaid(np.array(lines, dtype=np.int64), columns[edges], forms)


def any_distribution(size: int, coordinates: Coordinates) -> Forms:
    return Forms.line(coordinates.distribution([(Fraction(0), Fraction(1))] * size))
