"""The best point of a linear function on a box with constraints, by the dual simplex method.

It only guides: any multipliers that are not negative give a valid bound, and each point is checked.
"""

import math

from icthmc_dsl.engine.compilation.jit import entry_point, kernel
from icthmc_dsl.model.arrays import Floats, Ints

_SLACK = 1e-13  # for rows whose factors add up to 1 in size


@entry_point
def solve_programmes(costs: Floats, tableaux: Floats, basic: Ints, values: Floats, reduced: Floats) -> None:
    """Each tableau is [A, I, b], for A d + slack = b. The variables' `values` and `reduced` costs come out.

    The slacks' reduced costs are the multipliers.
    """
    count, rows = costs.shape[1], tableaux.shape[1]
    for k in range(len(costs)):
        tableau, value, cost = tableaux[k], values[k], reduced[k]
        for column in range(count):
            cost[column] = costs[k, column]
            value[column] = -1.0 if cost[column] > 0 else 1.0
        for row in range(rows):
            basic[row] = count + row
        for _ in range(4 * (count + rows)):  # a guard against cycling
            row, excess = _most_broken(tableau, basic, value, count)
            if excess == 0 or not _pivot(tableau, basic, value, cost, count, row, excess):
                break


@kernel
def _most_broken(tableau: Floats, basic: Ints, value: Floats, count: int) -> tuple[int, float]:
    """Works out the basic variables. Returns the row of the one furthest out of range, and by how much."""
    for row in range(len(tableau)):
        total = tableau[row, -1]
        for column in range(len(value)):
            if column != basic[row] and tableau[row, column] != 0:
                total -= tableau[row, column] * value[column]
        value[basic[row]] = total
    worst, excess = 0, 0.0
    for row in range(len(tableau)):
        own = value[basic[row]]
        beyond = own - (min(max(own, -1.0), 1.0) if basic[row] < count else max(own, 0.0))
        if abs(beyond) > max(abs(excess), _SLACK):
            worst, excess = row, beyond
    return worst, excess


@kernel
def _pivot(
    tableau: Floats, basic: Ints, value: Floats, cost: Floats, count: int, row: int, excess: float
) -> bool:
    entering, least = -1, math.inf
    for column in range(len(value)):
        direction = -1.0 if column < count and value[column] > 0 else 1.0
        gain = tableau[row, column] * direction * (1.0 if excess > 0 else -1.0)
        if column != basic[row] and gain > _SLACK and abs(cost[column]) < least * gain:
            entering, least = column, abs(cost[column]) / gain
    if entering < 0:
        return False
    leaving = basic[row]
    value[leaving] = 0.0 if leaving >= count else 1.0 if excess > 0 else -1.0
    basic[row] = entering
    pivot = tableau[row, entering]
    for column in range(tableau.shape[1]):
        tableau[row, column] /= pivot
    for other in range(len(tableau)):
        factor = tableau[other, entering]
        if other != row and factor != 0:
            for column in range(tableau.shape[1]):
                tableau[other, column] -= factor * tableau[row, column]
    factor = cost[entering]
    for column in range(len(cost)):
        cost[column] -= factor * tableau[row, column]
    return True
