"""From a point of the coordinates to its `Member`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icthmc_dsl.constant_rates.chances import chances_at
from icthmc_dsl.constant_rates.engine_part import EnginePart
from icthmc_dsl.constant_rates.members import Course, Member
from icthmc_dsl.constant_rates.objective import Objective
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.model.outputs.varying import covariates_of
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.queries.combination import select
from icthmc_dsl.model.queries.questions import EVIDENCE, Evidence
from icthmc_dsl.model.timeline.problem import Problem

_MOST_PIVOTS = 50  # only a guard: each pivot improves the ratio, so no vertex recurs


def member(objective: Objective, row: int, is_upper: bool, point: Floats, value: float) -> Member:
    """For a formula of queries, its rates are those that the first part meets."""
    leaf = select(objective.node, np.array([row]))[1][0]
    part, case = objective.parts[leaf.place], int(leaf.case[0])
    copies = part.copies(np.array([case]), np.zeros(1, dtype=np.int64))
    box = objective.space.points(point[None], copies)
    rates = box.restrict(copies.problem).rates
    course = Course.of(rates, copies)
    parameters = {
        name: float(constant + sum(factor * point[k] for k, factor in terms.items()))
        for name, (constant, terms) in objective.space.parameters.items()
    }
    if (origin := part.cases.origin[case]) >= 0:
        initial = 1.0 * (np.arange(rates.size) == origin)
    elif box.initial is not None:
        initial = box.initial[0].clip(0, 1)
    else:
        initial = _best_initial(part, case, is_upper, point)
    outputs = _outputs(objective.numbers.outputs.members(point), part.problem.states)
    actions = _actions(objective.numbers, part.problem, point)
    return Member(value, course.at(course.times[0]), course, initial, parameters, outputs, actions)


def _actions(
    numbers: MemberNumbers, problem: Problem, point: Floats
) -> dict[str, dict[str, dict[str, float]]]:
    """Actions past the named ones are those that `with` makes, which are precise."""
    result: dict[str, dict[str, dict[str, float]]] = {}
    for name, action, own in zip(numbers.action_names, problem.actions, numbers.actions, strict=False):
        (chances,) = chances_at(action, own, point[None])
        for edge in np.flatnonzero(np.isin(action.source, action.source[action.lower < action.upper])):
            outcomes = result.setdefault(name, {}).setdefault(problem.states[action.source[edge]], {})
            outcomes[problem.states[action.target[edge]]] = float(chances[edge])
    return result


def _outputs(
    members: Mapping[Output, Output], names: Sequence[str]
) -> dict[str, dict[str, dict[Value, float]]]:
    """Where an interval's ends follow covariates, the fraction of the way from one to the other stands in."""
    result: dict[str, dict[str, dict[Value, float]]] = {}
    for output, precise in members.items():
        states = result[", ".join(output.components)] = {}
        for whole, part in zip(output.parts, precise.parts, strict=True):
            values = dict(zip(whole.ends, part.coordinates, strict=True))
            if values and not covariates_of(part.distribution):
                whole_set: Any = whole.distribution
                values = whole_set.values_in(part.at({}))
            for place, state in enumerate(part.states.tolist() if values else ()):
                states[names[state]] = {n: float(np.ravel(v)[place % np.size(v)]) for n, v in values.items()}
    return result


def _initial_set(part: EnginePart, case: int) -> Rows | None:
    problem = part.problem
    return problem.initial[problem.timeline.initial[part.cases.subject[case]]] if problem.initial else None


def _best_initial(part: EnginePart, case: int, is_upper: bool, point: Floats) -> Floats:
    rows = _initial_set(part, case)
    if rows and (rows.lower == rows.upper).all():
        return np.bincount(rows.target, rows.lower, len(part.problem.states)).astype(np.float64)
    values, weights = _by_start(part, case, is_upper, point)
    if part.is_evidence:
        return _vertex(rows, -weights if is_upper else weights)
    best = _vertex(rows, -weights)
    for _ in range(_MOST_PIVOTS):  # the value is a ratio of linear forms, so this ends at its least
        level = best @ (weights * values) / (best @ weights)
        cost = weights * (values - level)
        if (vertex := _vertex(rows, cost)) @ cost >= -1e-13 * (vertex @ weights) * np.abs(values).max():
            break
        best = vertex
    return best


def _by_start(part: EnginePart, case: int, is_upper: bool, point: Floats) -> tuple[Floats, Floats]:
    """From each state: the value to be minimised, and how likely the rows are, up to a factor."""
    size = len(part.problem.states)
    rows = _initial_set(part, case)
    states = rows.target[rows.upper > 0] if rows else np.arange(size)
    one = part.cases.take(np.array([case]))
    asked = replace(one, kind=EVIDENCE, questions=(Evidence(),), times=np.zeros((1, 0)))
    evidence = replace(part, cases=asked)
    each = (
        np.arange(len(states)),
        np.tile(point, (len(states), 1)),
        1.0 * (states[:, None] == np.arange(size)),
    )
    values = np.zeros(size)
    logs = np.full(size, -np.inf)
    values[states] = part.at_points(np.full(len(states), case), *each)[:, int(is_upper)]
    logs[states] = evidence.at_points(np.zeros(len(states), dtype=np.int64), *each)[:, 0]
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
