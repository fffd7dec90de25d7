"""The least and greatest density of a normal vector, over a box of its means, sds and correlations.

They minimise or maximise the deviance `u' inv(R) u + 2 sum(log sd) + log det R`, where `u` is the residuals
over the sds and `R` the correlations. docs/method.md has the proofs.
"""

from collections.abc import Callable
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.outputs.formula import LOG_TWO_PI

_BATCH = 1024  # cases: with four components, an array over their corners has some 30 MB
_GAP = 1e-10  # in a deviance, below the least tolerance
_ROUNDING = 1e-13  # relative, in a deviance
# By the number of uncertain correlations. Each quarters the gap along one; with several, open boxes multiply.
_HALVINGS = {1: 16, 2: 3, 3: 3}
_MOST_SWEEPS = 2000  # each gains a factor of a correlation squared, so this serves up to 0.99
_SETTLED = 1e-12  # a sweep's move, in standard deviations


class Box(NamedTuple):
    """Each is 2 ends x cases x components, and the last has components twice."""

    residual: Floats
    sd: Floats
    correlation: Floats

    def take(self, cases: Ints | slice) -> "Box":
        return Box(*(each[:, cases] for each in self))


def log_density(box: Box, is_least: bool) -> Floats:
    """An outer bound for each case. Every matrix in the box must be positive definite."""
    _, count, size = box.residual.shape
    batches = (box.take(slice(first, first + _BATCH)) for first in range(0, count, _BATCH))
    search = _least_negated_deviance if is_least else _least_deviance
    least = np.concatenate([_by_halving(each, search) for each in batches])
    least -= _ROUNDING * (size + np.abs(least))
    return -((-least if is_least else least) + size * LOG_TWO_PI) / 2


def corners(correlation: Floats) -> Floats:
    """Of a box of symmetric matrices, along a new first axis in place of that of the two ends."""
    low, high = correlation
    found = low[None]
    for i, j in open_pairs(correlation):
        raised = found.copy()
        raised[..., i, j] = raised[..., j, i] = high[..., i, j]
        found = np.concatenate([found, raised])
    return found


def open_pairs(correlation: Floats) -> list[tuple[int, int]]:
    low, high = correlation
    return [(i, j) for i, j in combinations(range(low.shape[-1]), 2) if (low < high)[..., i, j].any()]


def _by_halving(box: Box, search: Callable[[Box], tuple[Floats, Floats]]) -> Floats:
    """`search` gives a lower bound, and a value that is reached. They meet as the correlations narrow."""
    count, size = box.residual.shape[1:]
    case = np.arange(count)
    best, floor = np.full((2, count), np.inf)
    rounds = _HALVINGS.get(len(open_pairs(box.correlation)), 0)
    for left in range(rounds, -1, -1):
        bound, reached = search(box)
        np.minimum.at(best, case, reached)
        widths = np.diff(np.arctanh(np.triu(box.correlation, 1)), axis=0)[0].reshape(len(case), -1)
        is_open = (bound < best[case] - _GAP) & widths.any(axis=1) & (left > 0)
        np.minimum.at(floor, case[~is_open], bound[~is_open])
        if not is_open.any():
            break
        twice = np.flatnonzero(is_open).repeat(2)
        case, box = case[twice], box.take(twice)
        i, j = np.divmod(widths[twice].argmax(axis=1), size)
        own = np.arange(len(twice))
        middle = box.correlation[:, own, i, j].mean(axis=0)
        box.correlation[own % 2, own, i, j] = box.correlation[own % 2, own, j, i] = middle
    return floor


def _least_negated_deviance(box: Box) -> tuple[Floats, Floats]:
    """With a tangent in place of `log det R`, the deviance is greatest at a corner."""
    count, size = box.residual.shape[1:]
    matrices = corners(box.correlation)
    touched = np.concatenate([matrices, box.correlation.mean(axis=0, keepdims=True)])
    inverses = np.linalg.inv(touched).reshape(len(touched), count, -1).transpose(1, 2, 0)
    log_dets = np.linalg.slogdet(touched)[1].T
    ends, component = np.array(list(product((0, 1), repeat=size))), np.arange(size)
    residuals, sds = (each.transpose(1, 0, 2)[:, ends, component] for each in (box.residual, box.sd))
    rest = np.full((count, len(matrices)), -np.inf)
    for sd in sds.transpose(1, 0, 2):
        u = residuals / sd[:, None]
        squares = (u[..., None] * u[..., None, :]).reshape(count, len(ends), -1) @ inverses[..., :-1]
        rest = np.maximum(rest, squares.max(axis=1) + 2 * np.log(sd).sum(axis=1, keepdims=True))
    traces = matrices.reshape(len(matrices), count, -1).transpose(1, 0, 2) @ inverses
    bounds = (rest[..., None] + traces).max(axis=1) - size + log_dets
    at_corners = (rest + log_dets[:, :-1]).max(axis=1)
    return -bounds.min(axis=1), -at_corners


def _least_deviance(box: Box) -> tuple[Floats, Floats]:
    """`u' inv(R) u >= 2 z'u - z'Rz` for any `z`, which parts the components."""
    matrices = corners(box.correlation)
    chosen = box.correlation.mean(axis=0)
    bound, reached = np.full(len(chosen), -np.inf), np.full(len(chosen), np.inf)
    log_dets = np.linalg.slogdet(matrices)[1]
    for _ in range(2 if len(matrices) > 1 else 1):  # in the middle, and then at the corner that it points to
        inverse = np.linalg.inv(chosen)
        u, sd = _best_residuals(box, inverse)
        z = np.vecdot(inverse, u[:, None])  # for which the inequality is tight
        own = np.vecdot(z, u) + 2 * np.log(sd).sum(axis=1) + np.linalg.slogdet(chosen)[1]
        reached = np.minimum(reached, own)
        pull = (z * box.residual).min(axis=0)
        sd = pull.clip(*box.sd)
        by_corner = log_dets - np.einsum("ci,vcij,cj->vc", z, matrices, z)
        bound = np.maximum(bound, 2 * (pull / sd + np.log(sd)).sum(axis=1) + by_corner.min(axis=0))
        chosen = matrices[by_corner.argmin(axis=0), np.arange(len(chosen))]
    return bound, reached


def _best_residuals(box: Box, inverse: Floats) -> tuple[Floats, Floats]:
    """The best `u` and sds for these correlations, one component at a time. The problem is convex in `u`."""
    nearest = np.clip(0, *box.residual)
    ratios = box.residual[:, None] / box.sd
    low, high, kink = ratios.min(axis=(0, 1)), ratios.max(axis=(0, 1)), nearest / box.sd[0]
    u = kink.copy()
    left = np.arange(len(u))
    for _ in range(_MOST_SWEEPS):
        before, own = u[left], u[left]
        for i in range(u.shape[1]):
            line, own_kink = inverse[left, i], kink[left, i]
            free = own[:, i] - np.vecdot(line, own) / line[:, i]
            # Nearer to 0 than the kink, a smaller `u` has its price in a wider sd.
            priced = free / 2 + np.sign(own_kink) * np.sqrt(free * free / 4 + 1 / line[:, i])
            best = own_kink.clip(np.minimum(free, priced), np.maximum(free, priced))
            own[:, i] = np.where(own_kink == 0, free, best).clip(low[left, i], high[left, i])
        u[left] = own
        if not len(left := left[(np.abs(own - before) > _SETTLED * (1 + np.abs(own))).any(axis=1)]):
            break
    return u, np.fmax(box.sd[0], nearest / u)
