"""The least values that members reach: a screen at shared points, then descents from the best of them."""

import numpy as np

from icthmc_dsl.constant_rates.landscape import Landscape
from icthmc_dsl.constant_rates.objective import tasks_of
from icthmc_dsl.constant_rates.parametrisation import MOST_AXES
from icthmc_dsl.constant_rates.polishing import MOST_STEPS, Polisher
from icthmc_dsl.constant_rates.record import Record
from icthmc_dsl.model.arrays import Bools, Floats, Ints

SEARCH_WORK = 1e8  # for each query; a quarter of it at most goes to the screen
MOST_SAMPLES, LEAST_SAMPLES = 256, 6  # between these, the budget decides
MOST_STARTS = 6  # for each task, since the objective need not be convex
MOST_ROUNDS = 60  # of a descent; each makes two plans, which the budget does not count
_PLANNING = 5000  # the work of one plan
_STEPS = np.array([8, 1, 0.3, 0.05])  # multiples of the BFGS step, all tried in one plan
_NEGLIGIBLE = 1e-8  # a gain, as a fraction of the spread that the screen saw
_MOST_ENTRIES = 4_000_000  # of the points that one batch of cases holds: 32 MB
_MOST_FAILURES = 3  # in a row; each restarts the descent with a step 20 times shorter

_End = tuple[int, int, Floats, float]  # of a descent: its rank within its task, the task, a point and a value


def search(landscape: Landscape, record: Record, rows: Ints) -> bool:
    """Offers members for both ends of the rows. Returns whether the budget cut it short."""
    parametrisation, work = landscape.parametrisation, landscape.objective.work
    axes = parametrisation.size
    affordable = SEARCH_WORK / work[rows].sum()
    samples = parametrisation.samples(int(np.clip(affordable / 4, LEAST_SAMPLES, MOST_SAMPLES)))
    starts = int(np.clip(affordable / (20 * (axes + len(_STEPS))), 1, MOST_STARTS))
    size = max(_MOST_ENTRIES // ((len(samples) + 2 * starts * (axes + 4)) * (axes + 1)), 1)
    is_cut = False
    ends: list[_End] = []
    for some in np.split(rows, range(size, len(rows), size)):
        budget = (affordable - len(samples)) * work[some].sum()
        descent = _Descent(landscape, *_screen(landscape, some, samples, starts), budget)
        is_cut |= descent.run()
        order = np.lexsort((descent.value, descent.task))
        task, point, value = descent.task[order], descent.point[order], descent.value[order]
        record.offer(task, value, landscape.locator(point))
        if parametrisation.may_lack_vertices:
            ranks = np.arange(len(task)) - task.searchsorted(task)
            ends += zip(ranks.tolist(), task, point, value, strict=True)
    if parametrisation.may_lack_vertices:
        is_cut |= _polish(landscape, record, sorted(ends, key=lambda end: end[0]))
    return is_cut


def _polish(landscape: Landscape, record: Record, ends: list[_End]) -> bool:
    """Goes on from each task's best ends first. Returns whether the budget left a task out."""
    constrained = len(landscape.parametrisation.constrained)
    size = landscape.parametrisation.free_axes + constrained
    budget = SEARCH_WORK
    if size > MOST_AXES:
        return True
    polisher = Polisher(landscape)
    for rank, task, point, value in (end for end in ends if np.isfinite(end[3])):
        if (budget := budget - MOST_STEPS * (size * landscape.objective.work[task // 2] + _PLANNING)) < 0:
            return rank == 0
        spread = abs(value + record.values[task ^ 1])
        spread = max(spread if spread < np.inf else 1, 1e-6 * abs(value), 1e-300)
        point, value = polisher.improved(task, np.pad(point, (0, constrained)), value, spread)
        record.offer(np.array([task]), np.array([value]), landscape.locator(point[None]))
    return False


def _screen(
    landscape: Landscape, cases: Ints, samples: Floats, starts: int
) -> tuple[Ints, Floats, Floats, Floats]:
    """The tasks, points, values and spreads of the starts. Each start rules out its near neighbours."""
    tasks = tasks_of(cases)
    values = landscape.values(np.tile(tasks, len(samples)), samples.repeat(len(tasks), axis=0))
    values = values.reshape(len(samples), -1).T
    is_finite = np.isfinite(values)
    most = values.max(axis=1, where=is_finite, initial=-np.inf)
    spread = most - values.min(axis=1, where=is_finite, initial=np.inf)
    is_near = np.abs(samples[:, None] - samples).max(axis=2, initial=0) < 0.3
    left = values.copy()
    rows, picks = [], []
    for start in range(starts):
        best = left.argmin(axis=1)
        rows.append(np.flatnonzero((left.min(axis=1) < np.inf) | (start == 0)))
        picks.append(best[rows[-1]])
        left[is_near[best]] = np.inf
    row, pick = np.concatenate(rows), np.concatenate(picks)
    return tasks[row], samples[pick], values[row, pick], spread[row]


class _Descent:
    """Projected BFGS on the unit cube, for all starts at once."""

    def __init__(
        self, landscape: Landscape, task: Ints, point: Floats, value: Floats, spread: Floats, budget: float
    ) -> None:
        self._landscape = landscape
        self._budget = budget
        self.task, self.point, self.value = task, point, value
        self._negligible = _NEGLIGIBLE * np.maximum(spread, 0)
        self._axes = point.shape[1]
        self._slope, self._move = np.zeros((2, len(task), self._axes))
        self._curvature = np.zeros((len(task), self._axes, self._axes))
        self._failures = np.zeros(len(task), dtype=np.int64)

    def run(self) -> bool:
        """Returns whether it was cut short."""
        live = np.flatnonzero(np.isfinite(self.value) & (self._axes > 0))
        for _ in range(MOST_ROUNDS):
            if not len(live) or self._budget <= 0:
                break
            self._learn(live[self._failures[live] == 0])
            live = self._advance(live)
        return len(live) > 0

    def _values(self, runs: Ints, moves: Floats) -> Floats:
        """`moves` is runs x trials x axes, and leads to points in the cube."""
        task = self.task[runs].repeat(moves.shape[1])
        self._budget -= self._landscape.objective.work[task // 2].sum()
        return self._landscape.values(task, moves.reshape(len(task), self._axes)).reshape(moves.shape[:2])

    def _learn(self, runs: Ints) -> None:
        task = self.task[runs]
        self._budget -= self._landscape.slope_work[task // 2].sum()
        slope = self._landscape.slopes(task, self.point[runs], self.value[runs], np.arange(self._axes))
        slope /= np.maximum(
            self._negligible[runs, None] / _NEGLIGIBLE, 1e-12 * np.abs(self.value[runs, None]) + 1e-300
        )
        move, change = self._move[runs], slope - self._slope[runs]
        curvature = self._curvature[runs]
        image = np.einsum("rij,rj->ri", curvature, move)
        bend, old_bend = (move * change).sum(axis=1), (move * image).sum(axis=1)
        least_bend = 1e-6 * np.linalg.norm(move, axis=1) * np.linalg.norm(change, axis=1)
        is_convex = (bend > least_bend) & (old_bend > 0)
        for vector, weight in ((change, bend), (image, -old_bend)):
            vector = vector[is_convex]
            curvature[is_convex] += vector[:, :, None] * vector[:, None] / weight[is_convex, None, None]
        self._slope[runs], self._curvature[runs] = slope, curvature
        self._restart(runs[~is_convex], 1)

    def _restart(self, runs: Ints, reach: Floats | float) -> None:
        steepest = np.abs(self._slope[runs] * self._is_free(runs)).max(axis=1) + 1e-100
        self._curvature[runs] = (steepest / reach)[:, None, None] * np.eye(self._axes)

    def _is_free(self, runs: Ints) -> Bools:
        point, slope = self.point[runs], self._slope[runs]
        return np.where(slope > 0, point > 0, point < 1)

    def _advance(self, runs: Ints) -> Ints:
        """One line search. Returns the runs that may gain more."""
        runs = runs[np.abs(self._slope[runs] * self._is_free(runs)).max(axis=1) > 1e-5]
        is_free = self._is_free(runs)
        point, curvature = self.point[runs], self._curvature[runs]
        ridge = 1e-10 * np.abs(curvature).max(axis=(1, 2), initial=0)[:, None] + ~is_free
        reduced = curvature * (is_free[:, None] & is_free[:, :, None]) + ridge[:, None] * np.eye(self._axes)
        direction = np.linalg.solve(reduced, -(self._slope[runs] * is_free)[..., None])[..., 0]
        trials = (point[:, None] + _STEPS[:, None] * direction[:, None]).clip(0, 1)
        values = self._values(runs, trials)
        best = np.arange(len(runs)), values.argmin(axis=1)
        gain = self.value[runs] - values[best]
        won = runs[gain > 0]
        self._move[won] = (trials[best] - point)[gain > 0]
        self.point[won], self.value[won] = trials[best][gain > 0], values[best][gain > 0]
        self._failures[runs] = np.where(gain > self._negligible[runs], 0, self._failures[runs] + 1)
        stuck = runs[self._failures[runs] > 0]
        self._restart(stuck, 20.0 ** -self._failures[stuck])
        return runs[(self._failures[runs] < _MOST_FAILURES) & np.isfinite(self.value[runs])]
