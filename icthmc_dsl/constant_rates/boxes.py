"""Boxes of a team's coordinates, as boxes x 2 x coordinates: halving them, and trimming them."""

import numpy as np

from icthmc_dsl.constant_rates.teams import Team
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.formulas.polynomials import Boxes

SLACK = 1e-14  # covers rounding in a constraint, whose factors add up to 1 in size
_ROUNDING = 2.0**-51


def whole(team: Team, count: int) -> Floats:
    return np.zeros((count, 2, len(team.coordinates))) + np.array([[0.0], [1.0]])


def centred(team: Team, ends: Floats) -> Boxes:
    centre = ends.mean(axis=1)
    return team.boxes(centre, np.maximum(ends[:, 1] - centre, centre - ends[:, 0]))


def halves(ends: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Cut across the heaviest coordinate: all first halves and then the second ones, with their weights."""
    rows, axis = np.arange(len(ends)), weights.argmax(axis=1)
    both = np.stack([ends, ends])
    both[0, rows, 1, axis] = both[1, rows, 0, axis] = ends[rows, :, axis].mean(axis=1)
    weights = weights.copy()
    weights[rows, axis] /= 4  # most of a weight is in the second power or above
    return both.reshape(-1, *ends.shape[1:]), np.tile(weights, (2, 1))


def near_ends(ends: Floats, side: Floats, share: Floats) -> Floats:
    """Just this share of each range, at its low or high side."""
    kept = (ends[:, 1] - ends[:, 0]) * share * (1 + 1e-12) + _ROUNDING * ends[:, 1]
    low = np.where(side > 0, np.maximum(ends[:, 0], ends[:, 1] - kept), ends[:, 0])
    high = np.where(side > 0, ends[:, 1], np.minimum(ends[:, 1], ends[:, 0] + kept))
    return np.stack([low, high], axis=1)


def tighten(team: Team, ends: Floats) -> Bools:
    """Shrinks the boxes to what each constraint leaves. Returns which may still hold a member."""
    is_feasible = np.ones(len(ends), dtype=bool)
    for factors, most in zip(*team.constraints, strict=True):
        room = most - np.minimum(factors * ends[:, 0], factors * ends[:, 1]).sum(axis=1) + SLACK
        is_feasible &= room >= 0
        room = np.maximum(room, 0)[:, None]
        up, down = factors > 0, factors < 0
        ends[:, 1, up] = np.minimum(ends[:, 1, up], ends[:, 0, up] + room / factors[up])
        ends[:, 0, down] = np.maximum(ends[:, 0, down], ends[:, 1, down] + room / factors[down])
    return is_feasible
