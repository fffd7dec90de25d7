"""A density's masses by adaptive Clenshaw-Curtis quadrature. They are not proved, so only a fit uses them."""

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs.discrete import adds_up_to_one
from icthmc_dsl.model.outputs.integrals import Integrand, first_boxes, split
from icthmc_dsl.model.outputs.logarithmic import evaluate_widely

_DEGREE = 16  # every other node gives a rule of half that, and their gap is taken for the error
_INSET = 1e-13  # of the outer nodes, which must see a kink near an end, and not a pole or a jump on it
_LOG_TARGET = np.log(1e-11)
_MOST_ROUNDS = 30
_MOST_SPLIT = 500  # boxes in one round, beside one for each panel


def _weights(degree: int) -> Floats:
    """On [0, 1], for the nodes (1 - cos(k pi / degree)) / 2."""
    orders = np.arange(degree + 1)
    moments = np.zeros(degree + 1)
    moments[::2] = 1 / (1 - orders[::2] ** 2)
    return np.linalg.solve(np.cos(np.outer(orders, orders) * np.pi / degree), moments).astype(np.float64)


_NODES = ((1 - np.cos(np.arange(_DEGREE + 1) * np.pi / _DEGREE)) / 2).clip(_INSET, 1 - _INSET)
_FINE, _COARSE = _weights(_DEGREE), _weights(_DEGREE // 2)


def log_masses(integrand: Integrand, cuts: Floats) -> Floats | None:
    """Of the panels between cuts that span the support. None unless they settle and add up to 1."""
    low, high, panel = first_boxes(cuts)
    settled = np.full(len(cuts) - 1, -np.inf)
    for _ in range(_MOST_ROUNDS):
        masses, errors = _by_rule(integrand, low, high)
        whole = settled.copy()
        np.logaddexp.at(whole, panel, masses)
        is_open = errors > whole[panel] + _LOG_TARGET
        if not (whole < np.inf).all() or is_open.sum() > _MOST_SPLIT + len(cuts):
            return None
        if not is_open.any():
            return whole if adds_up_to_one(np.exp(whole)) else None  # else the nodes missed a peak
        np.logaddexp.at(settled, panel[~is_open], masses[~is_open])
        low, high, parents = split(low[is_open], high[is_open])
        panel = panel[is_open][parents]
    return None


def _by_rule(integrand: Integrand, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The logarithms of each box's mass and of its error. An endless box is integrated over 1 / y."""
    low, high = low[:, None], high[:, None]
    near, is_endless = np.where(np.isinf(low), high, low), np.isinf(high - low)
    points = np.where(is_endless, near / _NODES, low + (high - low) * _NODES)
    _, sign, log = evaluate_widely(integrand.formula, {**integrand.constants, integrand.variable: points})
    log = log + np.log(sign) + np.log(np.where(is_endless, np.abs(near) / _NODES**2, high - low))
    top = np.nan_to_num(log.max(axis=1), nan=np.nan, neginf=0)
    values = np.exp(log - top[:, None])
    fine = values @ _FINE
    return top + np.log(fine), top + np.log(np.abs(fine - values[:, ::2] @ _COARSE))
