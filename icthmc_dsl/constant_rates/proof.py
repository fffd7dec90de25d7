"""Guaranteed bounds: best-first branch and bound over boxes of coordinates. Every member lies in some box."""

from dataclasses import fields
from functools import partial
from math import comb

import numpy as np

from icthmc_dsl.constant_rates import boxes
from icthmc_dsl.constant_rates.enclosures import OVERHEAD
from icthmc_dsl.constant_rates.examination import Candidates, Examination
from icthmc_dsl.constant_rates.objective import Objective, tasks_of
from icthmc_dsl.constant_rates.record import Record, completed
from icthmc_dsl.constant_rates.teams import Team
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows, least_of_each
from icthmc_dsl.model.formulas.polynomials import Basis
from icthmc_dsl.plan.tape import NONE
from icthmc_dsl.records import dataclass

# Work is counted in additions of a sweep, which take about a sixth of a nanosecond each.
ROUND_WORK = 1.2e7  # of one round's calls of numpy
ENGINE_WORK = 400  # of one of the engine's units
MOST_FIRST_WORK = 6e10  # of one sweep of all of a team's rows; the order falls until it fits
_EXAMINING = 150  # a box, for each monomial
_ORDERS = (0, 7, 6, 4, 4, 4, 4, 4, 3, 3, 3, 3, 3, 3)  # by the number of variables, and 2 for more
# Of the room: boxes are trimmed against a level this near the value, so that bounds come out close.
_AIM = 1 / 8
_ENOUGH_TRIMMED = 1 / 4  # of a box's weight; with more left it is halved as well
_LEAST_CHOSEN = 4  # of a task's boxes in one round; the rest wait, as a better member may settle them
_MOST_HALVINGS = 4  # in one round, while the boxes cost less than the round itself
_SERIES_PART = 1e-4  # of the tolerance, for the end of each step's series
_SMALLEST_WIDTH = 1e-12  # of a box that is still halved
_COARSEST = 1e-3  # the engine's tolerance for a box follows the gap that is left, up to this


@dataclass(frozen=True, eq=False)
class _Leaves:
    task: Ints
    origin: Ints
    bound: Floats
    ends: Floats
    depth: Ints

    def __getitem__(self, chosen: Bools | Ints) -> "_Leaves":
        return _Leaves(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def __add__(self, other: "_Leaves") -> "_Leaves":
        return _Leaves(
            *(np.concatenate([getattr(self, x.name), getattr(other, x.name)]) for x in fields(self))
        )


class Tree:
    """The open boxes of a team's tasks. Those that have met their goal leave only their bound behind."""

    def __init__(
        self, objective: Objective, record: Record, team: Team, others: Floats, weights: Floats | None = None
    ) -> None:
        """`others` is a member. With `weights` for halving, the engine bounds the boxes instead."""
        self._objective = objective
        self._record = record
        self._team = team
        self._others = others
        self._weights = weights
        self._accuracy = _SERIES_PART * record.accuracy.tol
        self._tasks = tasks_of(team.rows)
        self._settled = np.full(len(record.bounds), np.inf)
        task, origin = self._tasks, np.full(len(self._tasks), NONE)
        self._cost = objective.engine_work * ENGINE_WORK
        if weights is None:
            place, origin = objective.starts.of_rows(task // 2)
            task = task[place]
            work = objective.enclosures.work + _EXAMINING
            self._basis = _basis(len(team.coordinates), work[task // 2].sum() / 2)
            self._cost = work * (self._basis.size + OVERHEAD)
        self._leaves = _Leaves(task, origin, record.bounds[task], boxes.whole(team, len(task)), 0 * task)
        self._leaves = self._leaves[boxes.tighten(team, self._leaves.ends)]

    @property
    def open_work(self) -> float:
        """Of bounding each open box once."""
        self._settle()
        return float(self._cost[self._leaves.task // 2].sum())

    def grow(self, budget: float, most_rounds: int) -> float:
        """Returns the work done."""
        spent = 0.0
        for _ in range(most_rounds):
            self._settle()
            chosen = self._most_pressing()
            costs = ROUND_WORK + np.cumsum(self._cost[self._leaves.task[chosen] // 2])
            if not len(chosen := chosen[spent + costs <= budget]):
                break
            spent += costs[len(chosen) - 1]
            leaves = self._leaves[chosen]
            if self._weights is None:
                leaves, weights, is_halved = self._swept(leaves)
            else:
                leaves.bound[:] = self._by_engine(leaves)
                weights = self._weights * np.diff(leaves.ends, axis=1)[:, 0] ** 2
                is_halved = np.ones(len(chosen), dtype=bool)
            is_halved &= ~self._record.is_met(leaves.task, leaves.bound)
            rest = self._leaves[np.delete(np.arange(len(self._leaves.task)), chosen)]
            self._leaves = rest + leaves[~is_halved] + self._halved(leaves[is_halved], weights[is_halved])
        self._settle()
        self._report()
        return spent

    def ask_engine(self, budget: float) -> None:
        """A polynomial says nothing beside members that cannot produce the rows, but the engine may."""
        if self._weights is not None:
            return
        leaves, chosen = self._leaves, self._most_pressing()
        costs = np.cumsum(self._objective.engine_work[leaves.task[chosen] // 2] * ENGINE_WORK)
        chosen = chosen[costs <= budget]
        # A task's bound cannot rise above that of a box which the engine has seen, or will not see.
        ceilings, unseen = self._settled.copy(), leaves[np.delete(np.arange(len(leaves.task)), chosen)]
        np.minimum.at(ceilings, unseen.task, unseen.bound)
        size = _LEAST_CHOSEN
        while len(chosen := chosen[leaves.bound[chosen] < ceilings[leaves.task[chosen]]]):
            some, chosen, size = chosen[:size], chosen[size:], 4 * size
            leaves.bound[some] = self._by_engine(leaves[some])
            np.minimum.at(ceilings, leaves.task[some], leaves.bound[some])
        self._report()

    def _report(self) -> None:
        bounds = self._settled.copy()
        np.minimum.at(bounds, self._leaves.task, self._leaves.bound)
        # Where a bound is infinite no member is known, so nothing new is claimed.
        tasks = self._tasks[bounds[self._tasks] < np.inf]
        self._record.bounds[tasks] = np.maximum(self._record.bounds[tasks], bounds[tasks])

    def _settle(self) -> None:
        leaves = self._leaves
        # Another tree may have proved more.
        np.maximum(leaves.bound, self._record.bounds[leaves.task], out=leaves.bound)
        is_done = self._record.is_met(leaves.task, leaves.bound)
        np.minimum.at(self._settled, leaves.task[is_done], leaves.bound[is_done])
        self._leaves = leaves[~is_done]

    def _gaps(self, leaves: _Leaves) -> Floats:
        values = self._record.values[leaves.task]
        return (values - leaves.bound) / np.maximum(self._record.accuracy.scales(leaves.task, values), 1e-300)

    def _most_pressing(self) -> Ints:
        """The worse half of each task's boxes, widest gaps first."""
        task, gaps = self._leaves.task, self._gaps(self._leaves)
        order = np.lexsort((self._leaves.depth, -gaps, task))
        _, first, counts = np.unique(task[order], return_index=True, return_counts=True)
        rank = np.arange(len(order)) - first.repeat(counts)
        least = max(_LEAST_CHOSEN, 4 * ROUND_WORK / max(self._cost[task[order[first]] // 2].sum(), 1))
        chosen = order[rank < np.maximum(counts // 2, least).repeat(counts)]
        return chosen[np.argsort(-gaps[chosen], kind="stable")]

    def _by_engine(self, leaves: _Leaves) -> Floats:
        tol = max(min(self._gaps(leaves).min() / 50, _COARSEST), self._record.accuracy.tol / 4)
        found = self._objective.over_boxes(leaves.task, boxes.centred(self._team, leaves.ends), tol)
        return np.maximum(leaves.bound, found)

    def _swept(self, leaves: _Leaves) -> tuple[_Leaves, Floats, Bools]:
        """The leaves with new bounds and trimmed boxes, their weights, and which of them to halve."""
        team, record, task = self._team, self._record, leaves.task
        # Both ends of a row begin with the same box.
        first, same = distinct_rows([task // 2, leaves.origin, leaves.ends.reshape(len(task), -1)], len(task))
        own = boxes.centred(team, leaves.ends[first])
        fractions = self._objective.enclosures.of(
            task[first] // 2, leaves.origin[first], own, self._basis, self._accuracy
        )
        examination = Examination(
            team, boxes.centred(team, leaves.ends), fractions.take(same), np.where(task % 2, -1.0, 1.0)
        )
        self._offer(leaves, examination.best_members())
        level = self._levels(task)
        finding = examination.against(level)
        bound = np.maximum(leaves.bound, finding.bound)
        is_trimmed = ~record.is_met(task, bound) & (finding.share < 1).any(axis=1)
        np.minimum.at(self._settled, task[is_trimmed], np.maximum(level, bound)[is_trimmed])
        ends = boxes.near_ends(leaves.ends, finding.side, finding.share)
        weights = finding.weights * finding.share**2
        is_halved = weights.sum(axis=1) >= _ENOUGH_TRIMMED * finding.weights.sum(axis=1)
        return _Leaves(task, leaves.origin, bound, ends, leaves.depth + 1), weights, is_halved

    def _offer(self, leaves: _Leaves, found: Candidates) -> None:
        """A box's remainder is in its candidate's value, so each task's most promising is evaluated alone."""
        record, task = self._record, leaves.task
        locate = partial(completed, found.coordinates, self._team.coordinates, self._others)
        is_member = self._objective.are_members(len(task), locate)
        record.offer(task, np.where(is_member, found.value, np.inf), locate)
        if self._cost[task // 2].sum() < ROUND_WORK:
            return
        best = least_of_each(task, np.where(is_member, found.estimate, np.inf))
        best = best[is_member[best] & (found.estimate[best] < self._levels(task[best]))]
        if len(best):
            point = self._team.boxes(found.coordinates[best], 0.0)
            basis = Basis.of(self._basis.variables, 0)
            own = self._objective.enclosures.of(
                task[best] // 2, leaves.origin[best], point, basis, self._accuracy
            )
            low, high = own.quotients().range()
            record.offer(
                task[best], np.where(task[best] % 2, -low, high), lambda places: locate(best[places])
            )

    def _levels(self, task: Ints) -> Floats:
        """Until a task has a member, no part of a box can be set aside: its level is out of reach."""
        record = self._record
        with np.errstate(invalid="ignore"):
            levels = record.values[task] - _AIM * record.room(task)
        return np.where(np.isfinite(levels), levels, 1e100)

    def _halved(self, leaves: _Leaves, weights: Floats) -> _Leaves:
        widths = np.diff(leaves.ends, axis=1)[:, 0]
        weights = weights * (widths > _SMALLEST_WIDTH)
        is_whole = weights.sum(axis=1) == 0
        np.minimum.at(self._settled, leaves.task[is_whole], leaves.bound[is_whole])
        leaves, weights = leaves[~is_whole], weights[~is_whole]
        for _ in range(_MOST_HALVINGS if len(weights) else 0):
            ends, weights = boxes.halves(leaves.ends, weights)
            both = leaves + leaves
            is_feasible = boxes.tighten(self._team, ends)
            leaves = _Leaves(both.task, both.origin, both.bound, ends, both.depth)[is_feasible]
            weights = weights[is_feasible]
            if 2 * self._cost[leaves.task // 2].sum() > ROUND_WORK:
                break
        return leaves


def _basis(variables: int, work: float) -> Basis:
    order = _ORDERS[variables] if variables < len(_ORDERS) else 2
    while order > 1 and work * comb(variables + order, order) > MOST_FIRST_WORK:
        order -= 1
    return Basis.of(variables, order)
