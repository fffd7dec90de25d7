"""A map from a unit cube into the members, so that the search meets no constraint but the cube's faces."""

from fractions import Fraction

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.space import Coupling

MOST_AXES = 96  # for free coordinates, and again for constrained ones; beyond it, neighbours move together
MOST_VERTICES = 48  # of a coupling; each is an axis, and two such couplings fit in MOST_AXES
_SURELY_FOUND = 4  # vertices; random directions may miss some of a coupling that has more
_DIRECTIONS = 2000  # in which vertices are sought, over all couplings
_WIDE = 10  # a range whose ends differ by this factor is searched on a logarithmic scale
_MOST_VERTEX_AXES = 6  # up to here all the cube's vertices are tried: 64, a quarter of the most samples


class Parametrisation:
    """The axes are free coordinates, and then the weights of each coupling's vertices.

    A polished point goes on with a shift for each of the `constrained` coordinates.
    """

    def __init__(self, numbers: MemberNumbers) -> None:
        self._space = space = numbers.space
        edge, coordinate, factor = space.influence
        is_free = np.zeros(space.size, dtype=bool)
        is_free[coordinate[factor != 0]] = True
        for each in (numbers.initial, numbers.likelihoods, *numbers.actions, *filter(None, numbers.payoffs)):
            is_free[each.uses[1]] = True
        is_free[[coordinate for coupling in space.couplings for coordinate in coupling.coordinates]] = False
        upwards = np.sign(space.regimes.target - space.regimes.source)[edge] * factor
        rises = np.bincount(coordinate, upwards, space.size) > 0
        self._free = np.flatnonzero(is_free)
        self._axis = _pooled(rises[self._free])
        self._rises = np.bincount(self._axis, rises[self._free]) > 0
        tries = min(max(_DIRECTIONS // max(len(space.couplings), 1), 4), 8 * MOST_VERTICES)
        self._vertices = [_vertices(coupling, tries) for coupling in space.couplings]
        counts = np.array([len(each) for each in self._vertices], dtype=np.int64)
        firsts = (np.cumsum(counts) - counts) * (counts.sum() <= MOST_AXES) + len(self._rises)
        self._weights = [slice(first, first + count) for first, count in zip(firsts, counts, strict=True)]
        self.size = int((firsts + counts).max(initial=len(self._rises)))
        self.free_axes = len(self._rises)
        self.constrained = [coordinate for coupling in space.couplings for coordinate in coupling.coordinates]
        self.may_lack_vertices = bool((counts > _SURELY_FOUND).any() or counts.sum() > MOST_AXES)
        self.is_pooled = len(self._free) > MOST_AXES or bool(counts.sum() > MOST_AXES)

    def coordinates(self, points: Floats) -> Floats:
        coordinates = np.zeros((len(points), self._space.size))
        coordinates[:, self._free] = points[:, self._axis]
        wide = self._free[self._space.ratio[self._free] >= _WIDE]
        logs = np.log(self._space.ratio[wide])
        coordinates[:, wide] = np.expm1(coordinates[:, wide] * logs) / np.expm1(logs)
        couplings = self._space.couplings
        for coupling, vertices, axes in zip(couplings, self._vertices, self._weights, strict=True):
            weights = points[:, axes] + ~points[:, axes].any(axis=1, keepdims=True)
            coordinates[:, coupling.coordinates] = weights @ vertices / weights.sum(axis=1, keepdims=True)
        if points.shape[1] > self.size:
            coordinates[:, self.constrained] += points[:, self.size :]
        return coordinates

    def pulled_back(self, points: Floats, slopes: Floats) -> Floats:
        """Slopes along the axes, from those along the coordinates."""
        result = np.zeros(points.shape)
        free = slopes[:, self._free]
        is_wide = self._space.ratio[self._free] >= _WIDE
        logs = np.log(self._space.ratio[self._free[is_wide]])
        free[:, is_wide] *= logs * np.exp(points[:, self._axis[is_wide]] * logs) / np.expm1(logs)
        np.add.at(result.T, self._axis, free.T)
        for coupling, vertices, axes in zip(
            self._space.couplings, self._vertices, self._weights, strict=True
        ):
            weights = points[:, axes] + ~points[:, axes].any(axis=1, keepdims=True)
            total = weights.sum(axis=1, keepdims=True)
            rises = slopes[:, coupling.coordinates] @ vertices.T
            result[:, axes] += (rises - (weights * rises).sum(axis=1, keepdims=True) / total) / total
        if points.shape[1] > self.size:
            result[:, self.size :] = slopes[:, self.constrained]
        return result

    def inwards(self, points: Floats) -> Floats:
        """For each axis, the sign of a small step that stays in the cube."""
        places = points.copy()
        if points.shape[1] > self.size:
            places[:, self.size :] = self.coordinates(points)[:, self.constrained]
        return np.where(places > 0.5, -1.0, 1.0)

    def samples(self, count: int) -> Floats:
        """The centre, some vertices of the cube, and seeded points inside and on the faces."""
        random = np.random.default_rng(0)
        free = len(self._rises)
        points = random.uniform(-0.15, 1.15, (count, self.size)).clip(0, 1)
        points[3::4] **= 4  # a range that starts at 0 has no logarithmic scale
        extreme = min(count // 2, 2 ** min(self.size, _MOST_VERTEX_AXES))
        points[:extreme] = points[:extreme].round()
        if self.size <= _MOST_VERTEX_AXES and extreme == 2**self.size:
            points[:extreme] = np.arange(extreme)[:, None] >> np.arange(self.size) & 1
        else:
            points[:4, :free] = np.array([self._rises, ~self._rises, np.zeros(free), np.ones(free)])[:count]
        for axes in self._weights:
            vertices = axes.stop - axes.start
            chosen = random.permutation(max(extreme, vertices))[:extreme] % vertices
            points[:extreme, axes] = np.eye(vertices)[chosen]
            points[extreme:, axes] **= 3
        points[-1] = 0.5
        return np.unique(points, axis=0) if self.size else points[:1]


def _pooled(rises: np.ndarray) -> Ints:
    """Rates towards later states are never pooled with those towards earlier ones."""
    if len(rises) <= MOST_AXES:
        return np.arange(len(rises))
    pool = np.arange(len(rises))
    for side in (rises, ~rises):
        pool[side] = np.arange(side.sum()) * (MOST_AXES // 8) // max(side.sum(), 1)
    return np.unique(2 * pool + rises, return_inverse=True)[1]


def _vertices(coupling: Coupling, tries: int) -> Floats:
    """Those that are extreme in seeded directions, as coordinates. They are found in exact arithmetic."""
    random = np.random.default_rng(0)
    basis = coupling.region.vertex
    widths = [high - low or Fraction(1) for low, high in coupling.ends]
    scales = [max(widths) // width for width in widths]
    found: list[list[float]] = []
    for _ in range(min(tries, 8 * 2 ** min(len(widths), 8))):
        prices = (1000 * random.standard_normal(len(widths)) ** 3).astype(int).tolist()
        cost = {k: price * scale for k, (price, scale) in enumerate(zip(prices, scales, strict=True))}
        basis = basis.optimal(cost) or basis
        values = (Fraction(basis.values[k], basis.divisor * basis.limits.scale) for k in cost)
        vertex = [float((x - e[0]) / w) for x, e, w in zip(values, coupling.ends, widths, strict=True)]
        if vertex not in found:
            found.append(vertex)
        if len(found) == MOST_VERTICES:
            break
    return np.array(found)
