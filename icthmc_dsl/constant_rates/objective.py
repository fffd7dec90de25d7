"""One query's rows as functions of the coordinates.

A task is one end of one row: task `2 * row + 1` minimises the negated query.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.constant_rates.enclosures import OVERHEAD, Enclosures
from icthmc_dsl.constant_rates.engine_part import EnginePart
from icthmc_dsl.constant_rates.formula import combined
from icthmc_dsl.constant_rates.starts import Starts
from icthmc_dsl.constant_rates.teams import Team, teams_of
from icthmc_dsl.constant_rates.usage import incidence
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes, Polynomials
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.space import ParameterSpace
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.combination import Leaf, Node, Part, select
from icthmc_dsl.model.queries.questions import QUANTILE, SMALL_PART, SMALLEST_ERROR, Reach, Scale
from icthmc_dsl.plan.members import make_member_plan
from icthmc_dsl.records import dataclass

MOST_VARIABLES = 40  # beyond this the second order alone has over 860 monomials
MOST_SWEEP_WORK = 3e9  # of one row, at the first order: about half a second
_POINT_ACCURACY = 1e-13
_TIGHT = 1e-7  # relative: a wider value at a point has a number in it that the coordinates do not fix
_NEGLIGIBLE = 1e-6  # a smaller value counts as this large, unless its digits are promised
_SLOPE_RADIUS = 2.0**-40  # the first order's coefficients are the slopes times this
_SWEEP_COST = 1 / 400  # of an addition in a sweep, in the engine's units of work


def tasks_of(rows: Ints) -> Ints:
    """Both ends of each row."""
    return (2 * rows[:, None] + np.arange(2)).ravel()


@dataclass(frozen=True, eq=False)
class Accuracy:
    """What a gap is measured against."""

    scale: Scale | None
    ranges: Floats  # rows x 2, unless the scale is the value's size
    keeps_digits: bool
    tol: float

    def scales(self, tasks: Ints, values: Floats) -> Floats:
        if self.scale is Scale.SIZE:
            return np.maximum(1, np.where(np.isfinite(values), np.abs(values), 0))
        return np.ptp(self.ranges, axis=1)[tasks // 2]

    def enough(self, tasks: Ints, values: Floats) -> Floats:
        enough = self.tol * self.scales(tasks, values)
        if self.keeps_digits:
            return np.minimum(enough, np.maximum(SMALL_PART * np.abs(values), SMALLEST_ERROR))
        return enough


@dataclass(frozen=True, eq=False)
class Objective:
    node: Node
    parts: Sequence[EnginePart]
    wide_parts: Sequence[Answers]  # for rates that may vary
    numbers: MemberNumbers
    size: int
    threads: int

    @property
    def space(self) -> ParameterSpace:
        return self.numbers.space

    @cached_property
    def enclosures(self) -> Enclosures:
        is_sure = [each.status == Status.OK for each in self.wide_parts]
        plan = make_member_plan(
            self.parts[0].problem, self.numbers, [each.cases for each in self.parts], is_sure
        )
        return Enclosures(plan, self.node, self._leaves, self.size, self.threads)

    @cached_property
    def starts(self) -> Starts:
        return Starts.of(self.node, self.parts[0].problem, self.parts[0].cases, self.numbers, self.size)

    @property
    def keeps_digits(self) -> bool:
        return isinstance(self.node, Part) and self.parts[0].keeps_digits

    @cached_property
    def _leaves(self) -> list[Leaf]:
        return select(self.node, np.arange(self.size))[1]

    def _summed(self, of_parts: Sequence[NDArray]) -> Floats:
        sums = [np.bincount(x.owner, of_parts[x.place][x.case], self.size) for x in self._leaves]
        return np.sum(sums, axis=0)

    @cached_property
    def engine_work(self) -> Floats:
        return self._summed([each.work for each in self.parts])

    @cached_property
    def readings(self) -> Floats:
        """The most that one of each row's cases uses."""
        most = np.zeros(self.size)
        for leaf in self._leaves:
            np.maximum.at(most, leaf.owner, self.parts[leaf.place].rows[leaf.case])
        return most

    @cached_property
    def jumps(self) -> Floats:
        return self._summed([each.jumps for each in self.parts])

    @cached_property
    def _may_be_swept(self) -> Bools:
        has_quantile = any(each.cases.kind is QUANTILE for each in self.parts)  # no sweep gives one
        if has_quantile or not self.space.is_narrowed.all() or self.enclosures.is_too_long:
            return np.zeros(self.size, dtype=bool)
        # A sweep gives any value to a state whose total is infinite, so no process may reach one.
        is_infinite = [
            (np.isinf(wide.lower) | np.isinf(wide.upper)) & (part.cases.kind.reach is not Reach.RECORD)
            for part, wide in zip(self.parts, self.wide_parts, strict=True)
        ]
        is_finite = (self._summed(is_infinite) == 0) & self.enclosures.is_bounded
        work = self.enclosures.work * OVERHEAD * np.maximum(self.starts.counts, 1)
        return is_finite & (self.starts.counts > 0) & (work <= MOST_SWEEP_WORK)

    @cached_property
    def _used(self) -> dict[int, Ints]:
        """The coordinates of each row that is swept."""
        if not self._may_be_swept.any():
            return {}
        labels = self.enclosures.plan.labels
        used = self.enclosures.labels @ incidence(
            labels.uses[0], labels.uses[1], (labels.count, self.space.size)
        )
        rows = np.flatnonzero(self._may_be_swept & (np.diff(used.indptr) <= MOST_VARIABLES))
        return {row: used.indices[used.indptr[row] : used.indptr[row + 1]] for row in rows.tolist()}

    def _teams(self, used: dict[int, Ints]) -> list[Team]:
        sets = [frozenset(each.tolist()) for each in used.values()]
        teams = teams_of(np.array(list(used), dtype=np.int64), sets, self.space.couplings)
        return [each for each in teams if len(each.coordinates) <= MOST_VARIABLES]

    @cached_property
    def teams(self) -> list[Team]:
        """Of the rows that are swept."""
        return self._teams(self._used)

    @cached_property
    def proving_teams(self) -> list[Team]:
        """A pooled coordinate is no variable in a row that meets several of the unknowns behind it."""
        if not (self.teams and self.space.is_pooled.any()):
            return self.teams
        plan, reads = self.enclosures.plan, self.enclosures.labels
        label, coordinate = plan.labels.uses[:, self.space.is_pooled[plan.labels.uses[1]]]
        variant = np.zeros(plan.labels.count, dtype=np.int64)
        variant[plan.rate_labels] = self.numbers.rate_variant
        kinds, kind = np.unique([coordinate, variant[label]], axis=1, return_inverse=True)
        met = reads @ incidence(label, kind.ravel(), (plan.labels.count, kinds.shape[1]))
        used = {}
        for row in np.flatnonzero(self.is_swept).tolist():
            counts = np.bincount(
                kinds[0, met.indices[met.indptr[row] : met.indptr[row + 1]]], minlength=self.space.size
            )
            used[row] = self._used[row][counts[self._used[row]] < 2]
        # A host's further coordinates might be among those left out, so no team is joined to another.
        sets = {frozenset(each.tolist()) for each in used.values()}
        return [
            team
            for own in sorted(sets, key=sorted)
            for team in self._teams({row: each for row, each in used.items() if own == set(each.tolist())})
        ]

    @cached_property
    def _team_of_row(self) -> Ints:
        team = np.full(self.size, -1)
        for number, each in enumerate(self.teams):
            team[each.rows] = number
        return team

    @property
    def is_swept(self) -> Bools:
        return self._team_of_row >= 0

    @cached_property
    def work(self) -> Floats:
        """Of one value of each row."""
        if not self.teams:
            return self.engine_work
        swept = self.enclosures.work * self.starts.counts * OVERHEAD * _SWEEP_COST
        return np.where(self.is_swept, swept, self.engine_work)

    def are_members(self, count: int, locate: Callable[[Ints], Floats]) -> Bools:
        """For points that meet the couplings: an initial set with formulas has a constraint of its own."""
        is_member = np.ones(count, dtype=bool)
        if (initial := self.space.initial) and initial.formulas:
            every = np.arange(count)
            points = locate(every)
            for line in range(len(initial.lower)):
                is_member &= initial.at(points, every, np.full(count, line))[1]
        return is_member

    def values(self, task: Ints, point: Ints, coordinates: Floats) -> Floats:
        """What each task's point reaches or undercuts: inf if it is no member, or cannot produce the rows."""
        pairs, pair = np.unique(point * self.size + task // 2, return_inverse=True)
        point, row = np.divmod(pairs, self.size)
        values, is_tight, _ = self._swept(row, point, coordinates, 0)
        if len(left := np.flatnonzero(~is_tight)):
            values[left] = np.minimum(values[left], self._by_engine(row[left], point[left], coordinates))
        return values[pair, task % 2]

    def slopes(self, task: Ints, coordinates: Floats) -> Floats:
        """Tasks x coordinates, exactly. A task's are NaN if no sweep gives them."""
        _, is_tight, slopes = self._swept(task // 2, np.arange(len(task)), coordinates, 1)
        return np.where(is_tight[:, None], slopes[np.arange(len(task)), task % 2], np.nan)

    def _swept(self, row: Ints, point: Ints, coordinates: Floats, order: int) -> tuple[Floats, Bools, Floats]:
        """Both tasks' values from their best starts, whether those are sharp, and at order 1 their slopes."""
        values = np.full((len(row), 2), np.inf)
        is_tight = np.zeros(len(row), dtype=bool)
        slopes = np.zeros((len(row), 2, self.space.size * order))
        least = SMALLEST_ERROR / 10 / _TIGHT if self.keeps_digits else _NEGLIGIBLE
        for number in np.unique(self._team_of_row[row][self.is_swept[row]]).tolist():
            team = self.teams[number]
            own = np.flatnonzero(self._team_of_row[row] == number)
            pair, origin = self.starts.of_rows(row[own])
            pair = own[pair]
            boxes = team.boxes(coordinates[point[pair, None], team.coordinates], _SLOPE_RADIUS * order)
            basis = Basis.of(len(team.coordinates), order)
            fractions = self.enclosures.of(row[pair], origin, boxes, basis, _POINT_ACCURACY)
            found = fractions.quotients()
            low, high = found.range()
            is_sharp = np.isfinite(high - low) & (high - low <= _TIGHT * np.maximum(np.abs(high), least))
            is_tight[own] = True
            is_tight[pair[~is_sharp & (fractions.denominator.range()[1] > 0)]] = False
            for side, ends in enumerate((high, -low)):
                ranked = np.lexsort((-ends, pair))  # of the values for one place, the last is kept
                values[pair[ranked], side] = ends[ranked]
                if order:
                    signed = found.coefficients[ranked, 0, 1:] * ((1 - 2 * side) / _SLOPE_RADIUS)
                    slopes[pair[ranked, None], side, team.coordinates] = signed
        values[~self.are_members(len(coordinates), coordinates.__getitem__)[point]] = np.inf
        return values, is_tight & np.isfinite(values).all(axis=1), slopes

    def _by_engine(self, row: Ints, point: Ints, coordinates: Floats) -> Floats:
        node, leaves = select(self.node, row)
        found = [self.parts[x.place].at_points(x.case, point[x.owner], coordinates) for x in leaves]
        if isinstance(node, Part):
            return found[0]
        low, high = _range_of(node, [np.sort(each * [1, -1]) for each in found])
        return np.column_stack([high, -low])

    def over_boxes(self, task: Ints, boxes: Boxes, tol: float) -> Floats:
        """What no member in each task's box undercuts, from the bounds for rates that may vary there."""
        node, leaves = select(self.node, task // 2)
        found = [self.parts[x.place].over_boxes(x.case, x.owner, boxes, tol) for x in leaves]
        if isinstance(node, Part):
            return found[0][np.arange(len(task)), task % 2]
        low, high = _range_of(node, [each * [1, -1] for each in found])
        return np.where(task % 2, -high, low)


def _range_of(node: Node, parts: Sequence[Floats]) -> tuple[Floats, Floats]:
    return combined(node, [Polynomials.between(Basis.of(0, 0), *each.T) for each in parts]).range()
