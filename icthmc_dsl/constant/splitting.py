"""Guaranteed bounds: best-first branch and bound over boxes of shares.

Every constant member lies in some box, and the paper's bounds for that box's intervals hold for it.
"""

from collections.abc import Callable

import numpy as np

from icthmc_dsl.constant.space import Space
from icthmc_dsl.constant.study import Study, distinct
from icthmc_dsl.model.arrays import Bools, Floats, Ints

SPLITTING_WORK = 1e7  # for each query
MOST_BOXES = 20_000  # for each case
MOST_SPLIT = 16  # shares
_LEAST_BOXES = 8  # for each share: with fewer, splitting gains next to nothing
_MOST_ROUNDS = 80
_SLACK = 1e-12  # covers rounding in the test of a constraint
_COARSEST = 1e-3


def split(study: Study, bounds: Floats, reached: Floats, enough: Floats, tol: float) -> Floats:
    """Cases x 2 lower bounds, as a search has them. A task is done once it is within `enough`."""
    bounds, goal = bounds.ravel().copy(), (reached - enough).ravel()
    tasks, boxes = np.flatnonzero(bounds < goal), _Boxes(study.space)
    if not len(tasks) or not len(boxes.shares):
        return bounds.reshape(-1, 2)
    work = study.work.repeat(2)
    budget = min(SPLITTING_WORK, MOST_BOXES * work[tasks].sum() / 2)
    if budget < _LEAST_BOXES * len(boxes.shares) * work[tasks].sum() / 2:
        return bounds.reshape(-1, 2)
    weights = _weights(study, boxes, np.unique(tasks // 2))
    task, bound, ends = tasks, bounds[tasks], boxes.whole(len(tasks))
    settled, scale = np.full(len(bounds), np.inf), (enough / tol).ravel()
    for _ in range(_MOST_ROUNDS):
        chosen = _most_pressing(task, bound, goal, scale)
        chosen = chosen[np.cumsum(2 * work[task[chosen]]) <= budget]
        if not len(chosen):
            break
        halves = boxes.halves(ends[chosen], weights[task[chosen] // 2])
        is_feasible = boxes.tighten(halves)
        parent, halves = np.tile(chosen, 2)[is_feasible], halves[is_feasible]
        gap = ((goal[task[chosen]] - bound[chosen]) / scale[task[chosen]]).min()
        found = study.over_boxes(
            task[parent] // 2, *boxes.numbered(halves), np.clip(gap / 50, tol / 4, max(_COARSEST, tol))
        )
        budget -= 2 * work[task[chosen]].sum()
        found = np.maximum(found[np.arange(len(parent)), task[parent] % 2], bound[parent])
        task, bound, ends = (
            np.concatenate([np.delete(old, chosen, axis=0), new])
            for old, new in ((task, task[parent]), (bound, found), (ends, halves))
        )
        is_open = bound < goal[task]
        np.minimum.at(settled, task[~is_open], bound[~is_open])
        task, bound, ends = task[is_open], bound[is_open], ends[is_open]
    np.minimum.at(settled, task, bound)
    is_empty = np.isposinf(settled) & np.isposinf(goal)  # no member is known, so claim nothing new
    bounds[tasks] = np.where(is_empty, bounds, settled)[tasks]
    return bounds.reshape(-1, 2)


def _most_pressing(task: Ints, bound: Floats, goal: Floats, scale: Floats) -> Ints:
    """The worst third of each task's boxes, widest gaps first."""
    order = np.lexsort((bound, task))
    _, first, counts = np.unique(task[order], return_index=True, return_counts=True)
    chosen = order[np.arange(len(order)) - first.repeat(counts) < np.maximum(counts // 3, 4).repeat(counts)]
    return chosen[np.argsort((bound[chosen] - goal[task[chosen]]) / scale[task[chosen]], kind="stable")]


def _weights(study: Study, boxes: "_Boxes", cases: Ints) -> Floats:
    """How wide each case's bounds are when just one share is free, and the others are at their middles."""
    count = len(boxes.shares)
    probes = 0.5 + np.eye(count)[:, None] * np.array([-0.5, 0.5])[:, None]
    box = np.arange(count).repeat(len(cases))
    found = study.over_boxes(np.tile(cases, count), box, lambda k: boxes.spread(probes[k]), _COARSEST / 10)
    weights = np.ones((len(study.work), count))
    with np.errstate(invalid="ignore"):
        widths = -found.sum(axis=1).reshape(count, -1).T
    is_known = np.isfinite(widths).all(axis=1) & (widths > 0).any(axis=1)
    weights[cases[is_known]] = widths[is_known]
    return np.maximum(weights, 1e-9 * weights.max(axis=1, keepdims=True))


class _Boxes:
    """Boxes are arrays of boxes x 2 x the shares that are split. The other shares stay whole."""

    def __init__(self, space: Space) -> None:
        self._size = space.size
        reach = np.bincount(space.rates.share.ravel(), np.abs(space.rates.factor).ravel(), space.size)
        reach[space.is_pooled] = 0
        self.shares = np.argsort(-reach, kind="stable")[: min(MOST_SPLIT, np.count_nonzero(reach))]
        self._limits: list[tuple[Floats, float]] = []  # factors times shares are at most the number
        place = {share: k for k, share in enumerate(self.shares.tolist())}
        for cell in (cell for cell in space.cells if place.keys() & cell.shares):
            for constraint in cell.region.system.constraints:
                base = sum(factor * cell.ends[k][0] for k, factor in constraint.terms)
                terms = {cell.shares[k]: c * (cell.ends[k][1] - cell.ends[k][0]) for k, c in constraint.terms}
                for sign, end in ((1, constraint.high), (-1, constraint.low)):
                    if end is not None:
                        rest = sum(min(sign * c, 0) for share, c in terms.items() if share not in place)
                        factors = np.array([float(sign * terms.get(share, 0)) for share in place])
                        self._limits.append((factors, float(sign * (end - base) - rest)))

    def whole(self, count: int) -> Floats:
        return np.zeros((count, 2, len(self.shares))) + np.array([[0.0], [1.0]])

    def halves(self, ends: Floats, weights: Floats) -> Floats:
        rows, axis = np.arange(len(ends)), ((ends[:, 1] - ends[:, 0]) * weights).argmax(axis=1)
        halves = np.stack([ends, ends])
        halves[0, rows, 1, axis] = halves[1, rows, 0, axis] = ends[rows, :, axis].mean(axis=1)
        return halves.reshape(-1, *ends.shape[1:])

    def tighten(self, ends: Floats) -> Bools:
        """Shrinks the boxes to what each constraint leaves. Returns which may still hold a member."""
        is_feasible = np.ones(len(ends), dtype=bool)
        for factors, most in self._limits:
            least = np.minimum(factors * ends[:, 0], factors * ends[:, 1]).sum(axis=1)
            room = most - least + _SLACK * (abs(most) + np.abs(factors).sum())
            is_feasible &= room >= 0
            room, up, down = np.maximum(room, 0)[:, None], factors > 0, factors < 0
            ends[:, 1, up] = np.minimum(ends[:, 1, up], ends[:, 0, up] + room / factors[up])
            ends[:, 0, down] = np.maximum(ends[:, 0, down], ends[:, 1, down] + room / factors[down])
        return is_feasible

    def numbered(self, ends: Floats) -> tuple[Ints, Callable[[Ints], Floats]]:
        firsts, box = distinct(ends.reshape(len(ends), 2 * len(self.shares)))
        return box, lambda boxes: self.spread(ends[firsts[boxes]])

    def spread(self, ends: Floats) -> Floats:
        """2 x boxes x all shares."""
        full = np.zeros((2, len(ends), self._size))
        full[1] = 1
        full[:, :, self.shares] = ends.transpose(1, 0, 2)
        return full
