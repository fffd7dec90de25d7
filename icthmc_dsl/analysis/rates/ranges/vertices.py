"""Parameters that constraints join, by the vertices of their set."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import nonlinear as messages
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.model.parameters.joint import Component
from icthmc_dsl.polytope import Constrained

Vertices = Mapping[str, tuple[Fraction, ...]]  # each parameter's value at each vertex

_MOST_BASES = 2000  # visited in search of the vertices: about a second
_FLAT = 1e-12  # a set that is this thin, relative to its extent, lies in a plane


def vertices(component: Component, unknowns: Sequence[int], span: Span) -> list[tuple[Fraction, ...]]:
    """Points whose hull is the set of these unknowns. Raises ModelError."""
    forms = [component.forms[unknown] for unknown in unknowns]
    polytope = Constrained(*component.restricted(forms, component.part_of[forms[0].terms[0][0]]))
    found = [polytope.first_vertex()]
    seen = {found[0].key}
    for vertex in found:
        for move in range(len(vertex.moves)):
            if (other := polytope.follow(vertex, move)).key not in seen:
                seen.add(other.key)
                found.append(other)
        if len(found) > _MOST_BASES:
            raise ModelError(messages.too_many_vertices(span))
    return sorted({tuple(meant_by(float(value)) for value in vertex.point) for vertex in found})


def simplices(points: Sequence[tuple[Fraction, ...]]) -> list[list[tuple[Fraction, ...]]]:
    """They fill the hull of the points."""
    table = np.array(points, dtype=np.float64)
    table = (table - table.mean(axis=0)) / np.ptp(table, axis=0)
    placed, sizes, _ = np.linalg.svd(table, full_matrices=False)
    placed = placed[:, sizes > _FLAT]
    if placed.shape[1] == 1:
        return [[points[int(placed.argmin())], points[int(placed.argmax())]]]
    if len(points) == placed.shape[1] + 1:
        return [list(points)]
    from scipy.spatial import Delaunay  # slow to import

    return [[points[k] for k in simplex] for simplex in Delaunay(placed).simplices]
