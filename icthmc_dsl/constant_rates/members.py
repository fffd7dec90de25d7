"""A point of the search, as the ordinary chain that it stands for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icthmc_dsl.constant_rates.objective import Objective
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.model.outputs.varying import covariates_of
from icthmc_dsl.model.parameters.copies import Copies
from icthmc_dsl.model.parameters.output_coordinates import values_at
from icthmc_dsl.model.queries.questions import EVIDENCE, Evidence

_MOST_PIVOTS = 50  # only a guard: each pivot improves the ratio, so no vertex recurs


@dataclass(frozen=True, eq=False)
class Course:
    """A lone case's rates: `regime[k]` holds from `times[k]` on, and the last until `end`."""

    rates: Regimes
    times: Floats
    regime: Ints
    end: float

    @classmethod
    def of(cls, rates: Regimes, copies: Copies) -> "Course":
        timeline = copies.problem.timeline
        times = np.append(timeline.starts, timeline.times)
        regime = np.append(timeline.first_regime, timeline.regime)
        if hidden := copies.cases.hidden:
            times, regime = np.append(times, hidden.times), np.append(regime, hidden.regime)
        end = np.inf if copies.problem.segments is None else max(times[-1], copies.cases.horizon[0])
        if rates.curves and rates.curves.count[regime[-1]].any():
            end = min(end, rates.curves.centre[regime[-1]] + rates.curves.radius[regime[-1]])
        return cls(rates, times, regime, float(end))

    def at(self, time: float) -> Rows:
        if not self.times[0] <= time <= self.end:
            raise ValueError(f"the rates are known from {self.times[0]:g} to {self.end:g}, not at {time:g}")
        rates = self.rates
        edges = np.arange(len(rates.target))
        regime = np.full_like(edges, self.regime[self.times.searchsorted(time, side="right") - 1])
        values = rates.known_at(regime, edges, np.full(len(edges), time))
        return Rows(rates.start, rates.target, values, values)


@dataclass(frozen=True, eq=False)
class Member:
    """One chain whose uncertain numbers are constant, and the value that it gives a row of the results."""

    value: float
    rates: Rows  # from the start on, unless they change with the covariates or with time
    course: Course
    initial: Floats
    parameters: dict[str, float]  # those that the rates use
    outputs: dict[str, dict[str, dict[Value, float]]]  # by output, state, and parameter or category

    @property
    def matrix(self) -> Floats:
        """The rate matrix, whose rows add up to 0."""
        return _matrix(self.rates)

    def matrix_at(self, time: float) -> Floats:
        """Raises ValueError for a time that the query did not need."""
        return _matrix(self.course.at(time))

    @property
    def later_rates(self) -> dict[float, Rows]:
        """By the time from which they hold. Raises ValueError if they change smoothly."""
        times, regime, rates = self.course.times, self.course.regime, self.course.rates
        if rates.curves:
            raise ValueError("these rates change smoothly; ask for `matrix_at(time)`")
        return {float(times[k]): rates[regime[k]] for k in np.flatnonzero(np.diff(regime)) + 1}

    @property
    def later_matrices(self) -> dict[float, Floats]:
        return {time: _matrix(rates) for time, rates in self.later_rates.items()}


def _matrix(rates: Rows) -> Floats:
    moves = rates.lower * (rates.source != rates.target)
    matrix = np.diag(0.0 - np.bincount(rates.source, moves, rates.size)).astype(np.float64)
    np.add.at(matrix, (rates.source, rates.target), moves)
    return matrix


def member(objective: Objective, case: int, is_upper: bool, point: Floats, value: float) -> Member:
    coordinates = objective.parametrisation.coordinates(point[None])
    copies = objective.copies(np.array([case]), np.zeros(1, dtype=np.int64))
    box = objective.space.points(coordinates, copies)
    rates = box.restrict(copies.problem).rates
    course = Course.of(rates, copies)
    parameters = {
        name: float(constant + sum(factor * coordinates[0, k] for k, factor in terms.items()))
        for name, (constant, terms) in objective.space.parameters.items()
    }
    if (origin := objective.cases.origin[case]) >= 0:
        initial = 1.0 * (np.arange(rates.size) == origin)
    elif box.initial is not None:
        initial = box.initial[0].clip(0, 1)
    else:
        initial = _best_initial(objective, case, is_upper, point)
    return Member(
        value,
        course.at(course.times[0]),
        course,
        initial,
        parameters,
        _outputs(objective, point, coordinates[0]),
    )


def _outputs(
    objective: Objective, point: Floats, coordinates: Floats
) -> dict[str, dict[str, dict[Value, float]]]:
    """Where an interval's ends follow covariates, the fraction of the way from one to the other stands in."""
    result: dict[str, dict[str, dict[Value, float]]] = {}
    first = objective.parametrisation.first_output
    parameters = dict(enumerate(values_at(objective.output_parameters, coordinates).tolist()))
    for output in (output for output in objective.outputs if output.is_imprecise):
        states = result[", ".join(output.components)] = {}
        precise = output.precise(point[first : (first := first + len(output.uncertain))], parameters)
        for whole, part in zip(output.parts, precise.parts, strict=True):
            values = dict(zip(whole.ends, part.coordinates, strict=True))
            if values and not covariates_of(part.distribution):
                whole_set: Any = whole.distribution
                values = whole_set.values_in(part.at({}))
            for place, state in enumerate(part.states.tolist() if values else ()):
                states[objective.chain.states[state]] = {
                    n: float(np.ravel(v)[place % np.size(v)]) for n, v in values.items()
                }
    return result


def _initial_set(objective: Objective, case: int) -> Rows | None:
    problem = objective.problem
    return (
        problem.initial[problem.timeline.initial[objective.cases.subject[case]]] if problem.initial else None
    )


def _best_initial(objective: Objective, case: int, is_upper: bool, point: Floats) -> Floats:
    rows = _initial_set(objective, case)
    if rows and (rows.lower == rows.upper).all():
        return np.bincount(rows.target, rows.lower, len(objective.chain.states)).astype(np.float64)
    values, weights = _by_start(objective, case, is_upper, point)
    if objective.is_evidence:
        return _vertex(rows, -weights if is_upper else weights)
    best = _vertex(rows, -weights)
    for _ in range(_MOST_PIVOTS):  # the value is a ratio of linear forms, so this ends at its least
        level = best @ (weights * values) / (best @ weights)
        cost = weights * (values - level)
        if (vertex := _vertex(rows, cost)) @ cost >= -1e-13 * (vertex @ weights) * np.abs(values).max():
            break
        best = vertex
    return best


def _by_start(objective: Objective, case: int, is_upper: bool, point: Floats) -> tuple[Floats, Floats]:
    """From each state: the value to be minimised, and how likely the rows are, up to a factor."""
    size = len(objective.chain.states)
    rows = _initial_set(objective, case)
    states = rows.target[rows.upper > 0] if rows else np.arange(size)
    one = objective.cases.take(np.array([case]))
    asked = replace(one, kind=EVIDENCE, questions=(Evidence(),), times=np.zeros((1, 0)))
    evidence = replace(objective, cases=asked, reread=lambda where: (objective.reread(where)[0], None))
    points = np.tile(point, (len(states), 1))
    starts = 1.0 * (states[:, None] == np.arange(size))
    values = np.zeros(size)
    logs = np.full(size, -np.inf)
    values[states] = objective.at_points(np.full(len(states), case), points, starts)[:, int(is_upper)]
    logs[states] = evidence.at_points(np.zeros(len(states), dtype=np.int64), points, starts)[:, 0]
    is_possible = logs > -np.inf
    weights = np.exp(np.maximum(logs - logs.max(), -600)) if is_possible.any() else np.zeros(size)
    return np.where(is_possible, values, 0).clip(-1e100, 1e100), weights * is_possible


def _vertex(rows: Rows | None, cost: Floats) -> Floats:
    if rows is None:
        return 1.0 * (np.arange(len(cost)) == cost.argmin())
    point = rows.lower.copy()
    for block in rows.blocks:
        edges = list(block.edges)
        own = cost[rows.target[edges]]
        point[edges] = block.polytope.best_vertex((own / (np.abs(own).max() or 1)).tolist()).point
    return np.bincount(rows.target, point, len(cost)).astype(np.float64)
