"""Long-run averages, by policy iteration under a discount that is far below every rate."""

from decimal import Decimal, localcontext

import numpy as np

DISCOUNT = Decimal("1e-150")  # five jumps that each lose 1e15 to one stay far above it
DIGITS, TIE = 420, Decimal("1e-230")  # solving costs the discount's digits, and a gain is of its order
NOTHING = 1e-70  # the discount's own share of a value is below this


def least_average(solver, reward, paid):
    """From each state, once the rates have settled."""
    exact, size = np.vectorize(Decimal, otypes=[object]), solver.size
    paid = np.zeros((size, size)) if paid is None else paid
    with localcontext(prec=DIGITS):
        rows = []
        for x, vertices in enumerate(solver.final_vertices().astype(float)):
            rates = np.zeros((solver.counts[x], size))
            np.add.at(rates.T, solver.targets[x], vertices[: solver.counts[x]].T)
            rates = exact(rates)
            gains = DISCOUNT * (Decimal(reward[x]) + rates @ exact(paid[x]))
            rates[:, x] -= rates.sum(axis=1) + DISCOUNT
            rows.append(np.column_stack([rates, gains]))
        policy, better = None, [0] * size
        while better != policy:
            policy = better
            values = _solve(np.array([row[k] for row, k in zip(rows, policy, strict=True)]))
            drifts = [row @ np.append(values, 1) for row in rows]
            better = [
                each.argmin() if each.min() < -TIE else k for each, k in zip(drifts, policy, strict=True)
            ]
    values = values.astype(float)
    return np.where(abs(values) > NOTHING, values, 0)


def _solve(equations):
    """Each row, times the values and a final 1, is 0. The diagonal dominates."""
    for x in range(len(equations)):
        pivot = equations[x] / equations[x, x]
        equations = equations - np.outer(equations[:, x], pivot)
        equations[x] = pivot
    return -equations[:, -1]
