"""Adaptive integration in log space, of many panels at once, with a bounded amount of work."""

from collections.abc import Callable
from functools import cache

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints

LogFunction = Callable[[Floats], Floats]

_MOST_HALVINGS = 60
_MOST_PIECES = 2048  # of one panel at one depth
_MOST_OPEN = 50_000  # beyond two for each panel


def landmarks(low: float, high: float) -> Floats:
    """Cuts at every scale around 0 and the ends, so that no feature is small beside its panel."""
    powers = 2.0 ** np.r_[-1000:-64:8, -64:64, 64:1001:8]
    centres = [centre for centre in (0.0, low, high) if np.isfinite(centre)]
    cuts = np.concatenate([centre + np.r_[-powers, 0, powers] for centre in centres])
    return np.unique(cuts[(cuts >= low) & (cuts <= high)])


def log_integrals(function: LogFunction, cuts: Floats) -> tuple[Floats, Floats]:
    """For each panel between two cuts, the logarithms of the integral and of its estimated error."""
    count = len(cuts) - 1
    low, high, owner = cuts[:-1], cuts[1:], np.arange(count)
    done, errors, coarse = np.full(count, -np.inf), np.full(count, -np.inf), _by_rule(function, low, high)
    for depth in range(_MOST_HALVINGS + 1):
        middle = low + (high - low) / 2
        left, right = _by_rule(function, low, middle), _by_rule(function, middle, high)
        fine = np.logaddexp(left, right)
        error = np.fmax(np.maximum(fine, coarse) + np.log(-np.expm1(-np.abs(fine - coarse))), -np.inf)
        total = _added(done, owner, fine)[owner]
        # Neither the nodes nor the logarithms are exact, which limits what halving can gain.
        noise = 1e-15 * (np.abs(total) + np.abs(middle) / np.diff(cuts)[owner])
        is_open = (error > total + np.log(1e-13 + noise)) & (np.bincount(owner)[owner] < _MOST_PIECES)
        is_open &= depth < _MOST_HALVINGS and is_open.sum() < _MOST_OPEN + 2 * count
        done = _added(done, owner[~is_open], fine[~is_open])
        errors = _added(errors, owner[~is_open], error[~is_open])
        if not is_open.any():
            break
        halves = ((low, middle), (middle, high), (left, right), (owner, owner))
        low, high, coarse, owner = (np.r_[a[is_open], b[is_open]] for a, b in halves)
    return done, errors


def _added(totals: Floats, places: Ints, logs: Floats) -> Floats:
    totals = totals.copy()
    np.logaddexp.at(totals, places, logs)
    return totals


def _by_rule(function: LogFunction, low: Floats, high: Floats) -> Floats:
    nodes, weights = _lobatto()
    # Just inside the ends, so that a jump at a cut lends no mass to its other side.
    inside = np.nextafter(low, high)[:, None], np.nextafter(high, low)[:, None]
    logs = function(np.clip(low[:, None] + (high - low)[:, None] * nodes, *inside))
    logs = np.where(logs < np.inf, logs, -np.inf)  # a pole or a gap at one node has no mass
    top = logs.max(axis=1)
    return np.fmax(top + np.log(np.exp(logs - top[:, None]) @ weights) + np.log(high - low), -np.inf)


@cache
def _lobatto(order: int = 9) -> tuple[Floats, Floats]:
    """On [0, 1]. With nodes at the ends, no kink can hide just inside a panel."""
    legendre = np.polynomial.Legendre.basis(order - 1)
    nodes = np.r_[-1, legendre.deriv().roots().real, 1]  # numpy 2.5 types them as complex
    return (nodes + 1) / 2, 1 / (order * (order - 1) * legendre(nodes) ** 2)
