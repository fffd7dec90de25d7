"""From a point to the nearest maximum, by scipy's trust regions.

The curvature is the spread of the subjects' scores, which costs nothing, corrected by the latest steps.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from icthmc_dsl.fitting.coordinates import Coordinates, Ranges
from icthmc_dsl.fitting.likelihood import Evaluation, Likelihood
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.records import dataclass

CLOSE = 1e-7  # twice the log-likelihood left to gain: a Newton step from there leaves nothing to speak of
ROUGH = 1e-3  # enough to compare two maxima
_ROUNDING = 1e-13  # of a log-likelihood, relative
_STEPS_PER_ROUND = 30  # before the coordinates are scaled anew
_MOST_ROUNDS = 12
_WIDEST_STEP = 8.0  # a longer one may land on a plateau, where no gradient leads back
_REMEMBERED = 8  # steps; older ones tell of the curvature somewhere else
_SETTLED = 1.0  # after a smaller gain the curvature has hardly changed, so all that was learnt of it is kept
_DAMPING = 0.2  # Powell's: the least part of its curvature that a direction keeps in one step
_ACROSS_KINKS = 3.0  # standard errors each way: of n readings, about 3 sqrt(n) lie within
_HUGE = 1e100  # the trust region's own arithmetic squares its numbers


@dataclass(frozen=True, eq=False)
class Surface:
    """The log-likelihood over the numbers that are not held."""

    likelihood: Likelihood
    ranges: Ranges
    is_held: Bools

    def holding(self, number: int) -> "Surface":
        return Surface(self.likelihood, self.ranges, self.is_held | (np.arange(len(self.is_held)) == number))

    def around(self, point: Evaluation) -> "Chart":
        coordinates = Coordinates(self.ranges, point.values, self.is_held)
        products = self.likelihood.rate_slopes(point.values).products
        return Chart(
            self.likelihood,
            point,
            coordinates,
            coordinates.units(products, point.spread / self.likelihood.rows),
        )


@dataclass(frozen=True, eq=False)
class Chart:
    """Well-scaled steps from a point."""

    likelihood: Likelihood
    origin: Evaluation
    coordinates: Coordinates
    units: Floats

    @property
    def size(self) -> int:
        return len(self.units)

    def at(self, step: Floats) -> Evaluation:
        if not step.any():
            return self.origin
        values = self.coordinates.moved(self.units @ step)
        if np.isfinite(values).all() and self.coordinates.allows(values):
            return self.likelihood.at(values)
        return Evaluation.impossible(values)

    def jacobian(self, point: Evaluation) -> Floats:
        return self.coordinates.jacobian(point.values) @ self.units

    def gradient(self, point: Evaluation) -> Floats:
        return point.gradient @ self.jacobian(point)

    def information(self, step: Floats, point: Evaluation) -> Floats:
        """Observed, by differences of the gradient."""
        if self.coordinates.moves_kink.any():
            return self._information_across_kinks(step, point)
        columns = self._differences(step, point, np.eye(self.size))
        return (columns + columns.T) / 2

    def _information_across_kinks(self, step: Floats, point: Evaluation) -> Floats:
        """The curvature is infinite at each reading's kink and lacking between them, so it is averaged."""
        is_kinked = self.coordinates.moves_kink
        moves = np.linalg.inv(self.units).T  # each changes one coordinate alone
        lengths = np.linalg.norm(moves, axis=1)
        moves = moves / lengths[:, None]
        columns = np.zeros((self.size, self.size))
        columns[~is_kinked] = self._differences(step, point, moves[~is_kinked])
        guess = self.guessed_information(point)
        for k in np.flatnonzero(is_kinked):
            reach = _ACROSS_KINKS / np.sqrt(max(moves[k] @ guess @ moves[k], _ACROSS_KINKS**2))
            ends = [(end, self.at(step + end * moves[k])) for end in (-reach, reach)]
            (low, back), (high, forth) = (e if e[1].log_likelihood > -np.inf else (0.0, point) for e in ends)
            columns[k] = (self.gradient(back) - self.gradient(forth)) / (high - low or 1)
        own = columns @ moves.T * np.outer(lengths, lengths)
        own = np.where(is_kinked[:, None] & ~is_kinked, own.T, own)  # the short step is the more exact
        return self.units.T @ (own + own.T) @ self.units / 2

    def _differences(self, step: Floats, point: Evaluation, moves: Floats) -> Floats:
        columns = np.zeros(moves.shape)
        gradient = self.gradient(point)
        for column, move in zip(columns, moves, strict=True):
            for length in self.likelihood.difference_step * np.array([1, -1]):
                if (near := self.at(step + length * move)).log_likelihood > -np.inf:
                    column[:] = (gradient - self.gradient(near)) / length
                    break
        return columns

    def guessed_information(self, point: Evaluation) -> Floats:
        """Towards an edge the scores vanish, and the bend of the coordinate itself is what is left."""
        jacobian = self.coordinates.jacobian(point.values)
        spread = jacobian.T @ point.spread @ jacobian
        bend = (np.abs(point.gradient @ jacobian) - spread.diagonal()).clip(0) * self.coordinates.is_bounded
        return self.units.T @ (spread + np.diag(bend)) @ self.units


Ending = Callable[[Evaluation, float], bool]  # from a point, and twice the gain that seems to be left


class Climb(NamedTuple):
    point: Evaluation
    has_arrived: bool


def enough(point: Evaluation, tolerance: float) -> float:
    return max(tolerance, _ROUNDING * abs(point.log_likelihood))


def climb(
    surface: Surface,
    point: Evaluation,
    tolerance: float = CLOSE,
    rounds: int = _MOST_ROUNDS,
    is_exact: bool = False,
    is_over: Ending = lambda *_: False,
) -> Climb:
    """`is_exact` takes the observed information at each step. It ends early once it `is_over`."""
    for _ in range(rounds if point.log_likelihood > -np.inf else 0):
        chart = surface.around(point)
        if not chart.size:
            return Climb(point, True)
        found = _Round(chart, tolerance, is_exact, is_over).run()
        if found.has_arrived or found.point.log_likelihood <= point.log_likelihood + enough(point, ROUGH):
            return found
        point = found.point
    return Climb(point, False)


class _Visit(NamedTuple):
    step: Floats
    point: Evaluation
    gradient: Floats  # of the cost, which is minus the log-likelihood
    curvature: Floats


class _Round:
    def __init__(self, chart: Chart, tolerance: float, is_exact: bool, is_over: Ending) -> None:
        self._chart, self._tolerance, self._is_exact, self._is_over = chart, tolerance, is_exact, is_over
        self._secants: deque[tuple[Floats, Floats]] = deque(maxlen=_REMEMBERED)
        self._visits: dict[bytes, _Visit] = {}
        self._best: _Visit | None = None

    def run(self) -> Climb:
        origin = np.zeros(self._chart.size)
        if self._visit(origin).point.log_likelihood == -np.inf:
            return Climb(self._chart.origin, False)
        if not self._has_arrived():
            with np.errstate(all="ignore"):
                minimize(
                    lambda step: -self._visit(step).point.log_likelihood,
                    origin,
                    jac=lambda step: self._visit(step).gradient,
                    hess=lambda step: self._visit(step).curvature,
                    method="trust-exact",
                    callback=self._check,
                    options={"gtol": 0, "maxiter": _STEPS_PER_ROUND, "max_trust_radius": _WIDEST_STEP},
                )
        assert self._best is not None
        return Climb(self._best.point, self._has_arrived())

    def _check(self, _: Any) -> None:
        if self._has_arrived():
            raise StopIteration

    def _has_arrived(self) -> bool:
        assert self._best is not None
        _, point, gradient, curvature = self._best
        sizes, axes = np.linalg.eigh(curvature)
        if self._is_exact and sizes[0] < -ROUGH:
            return False
        left = ((gradient @ axes) ** 2 / np.abs(sizes).clip(CLOSE)).sum()
        return left < enough(point, self._tolerance) or self._is_over(point, left)

    def _visit(self, step: Floats) -> _Visit:
        if (key := step.tobytes()) not in self._visits:
            visit = self._visits[key] = self._new_visit(step.copy())
            if self._best is None or visit.point.log_likelihood > self._best.point.log_likelihood:
                self._best = visit
        return self._visits[key]

    def _new_visit(self, step: Floats) -> _Visit:
        chart = self._chart
        point = chart.at(step)
        if point.log_likelihood > -np.inf:
            gradient = -chart.gradient(point)
            if self._best is None or point.log_likelihood > self._best.point.log_likelihood:
                curvature = (
                    chart.information(step, point) if self._is_exact else self._guess(step, point, gradient)
                )
                if np.abs(curvature).max() < _HUGE and np.abs(gradient).max() < _HUGE:
                    return _Visit(step, point, gradient, curvature)
        return _Visit(step, point._replace(log_likelihood=-np.inf), np.ones(len(step)), np.eye(len(step)))

    def _guess(self, step: Floats, point: Evaluation, gradient: Floats) -> Floats:
        if self._best is not None and point.log_likelihood < self._best.point.log_likelihood + _SETTLED:
            return _corrected(
                self._best.curvature, step - self._best.step, gradient - self._best.gradient, _DAMPING
            )
        curvature = self._chart.guessed_information(point)
        curvature += np.diag(CLOSE + _ROUNDING * curvature.diagonal())
        if self._best is not None:
            move, change = step - self._best.step, gradient - self._best.gradient
            if move @ change > 0:
                self._secants.append((move, change))
                curvature *= min(float(move @ change / (move @ curvature @ move)), 1.0)
            else:  # the surface bends the wrong way, so a longer step is in order
                self._secants.append((move, curvature @ move / 4))
        for move, change in self._secants:
            curvature = _corrected(curvature, move, change)
        return curvature


def _corrected(curvature: Floats, move: Floats, change: Floats, least: float = 0.0) -> Floats:
    """As in BFGS, so that it gives this change of the gradient."""
    expected = curvature @ move
    bend, expected_bend = move @ change, move @ expected
    if bend < least * expected_bend:
        change = expected + (1 - least) * expected_bend / (expected_bend - bend) * (change - expected)
    return (
        curvature
        + change[:, None] * (change / (move @ change))
        - expected[:, None] * (expected / expected_bend)
    )
