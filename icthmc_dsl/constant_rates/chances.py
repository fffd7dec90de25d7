"""The chances of imprecise actions at points of the coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.actions import centre
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes
from icthmc_dsl.model.parameters.expansion import expand
from icthmc_dsl.model.parameters.numbers import KNOWN, Numbers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.timeline import NO_ACTION, Changes


def chances_at(action: Rows, numbers: Numbers, points: Floats) -> Floats:
    """Points x edges. An action that is too large to have coordinates stays at its centre."""
    chances = np.tile(centre(action).lower, (len(points), 1))
    if numbers.formulas:
        used = np.unique(numbers.uses[1])
        shape = len(points), len(used)
        boxes = Boxes(np.broadcast_to(used, shape), points[:, used], np.zeros(shape))
        columns = []
        for formulas in numbers.formulas:
            point, entry = np.divmod(np.arange(len(points) * formulas.size), formulas.size)
            found = expand(formulas, entry, boxes, point, Basis.of(len(used), 0))
            columns.append(found.coefficients.reshape(len(points), formulas.size))
        is_formula = numbers.number != KNOWN
        chances[:, is_formula] = np.hstack(columns)[:, numbers.number[is_formula]]
    return chances.clip(action.lower, action.upper)


def with_chances(
    problem: Problem, cases: Cases, numbers: Sequence[Numbers], points: Floats, point_of_subject: Ints
) -> tuple[Problem, Cases]:
    """Each subject takes its own point's actions. Else the engine would choose the chances anew each time."""
    tables = [chances_at(*each, points) for each in zip(problem.actions, numbers, strict=True)]
    _, firsts, kind = np.unique(np.hstack(tables), axis=0, return_index=True, return_inverse=True)
    actions = tuple(
        Rows(action.start, action.target, chances[first], chances[first])
        for first in firsts
        for action, chances in zip(problem.actions, tables, strict=True)
    )
    shift = len(tables) * kind.ravel()[point_of_subject]

    def own(action: Ints, subject: Ints) -> Ints:
        return np.where(action == NO_ACTION, NO_ACTION, action + shift[subject])

    if hidden := cases.hidden:
        taken = own(hidden.action[hidden.places], cases.subject[hidden.case])
        changes = Changes.of(hidden.counts, hidden.times[hidden.places], hidden.regime[hidden.places], taken)
        cases = replace(cases, hidden=changes)
    timeline = replace(problem.timeline, action=own(problem.timeline.action, problem.timeline.subject))
    return replace(problem, actions=actions, timeline=timeline), cases
