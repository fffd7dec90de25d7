"""The centre of rates that follow time: each estimate's own formula, and else the middle of the ends."""

import sys
from dataclasses import replace
from functools import cached_property

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import EPSILON, Bools, Floats
from icthmc_dsl.model.chain.curves import Curves
from icthmc_dsl.model.parameters.box import Box
from icthmc_dsl.model.parameters.joint import Role, layout
from icthmc_dsl.model.parameters.joint.centre import Centre
from icthmc_dsl.model.segments.members import MovingRates
from icthmc_dsl.model.segments.sums import TOUCHING, Values


class MovingCentre:
    """`values` has the centre of the steady joint set's unknowns, under each value of its covariates."""

    def __init__(self, rates: MovingRates, values: Floats) -> None:
        self._rates = rates
        self._regime = np.arange(len(rates.regimes))
        values = np.nan_to_num(values[rates.steady_regime])  # the moving rates have none
        self._steady = values[:, rates.unknowns]
        weights = np.concatenate([np.zeros(0), *(np.full(size, 1 / size) for _, size in rates.hulls)])
        parameters = values[:, : len(rates.joint.parameters)]
        self._inputs = rates.inputs(parameters, self._steady, np.tile(weights, (len(values), 1)))
        sums = (*rates.ends, rates.estimates)
        low, high, stated = (each.at(rates.segment(self._regime), self._inputs) for each in sums)
        has_estimate = rates.of_statements(clause for clause in rates.clauses if clause.estimate)
        is_outside = has_estimate & (_exceeds(low, stated) | _exceeds(stated, high)).any(axis=0)
        wide = [c for c in rates.clauses if len(c.forms) > 1 or c.role is Role.HULL]
        is_wide = rates.of_statements(wide)
        is_stated = np.broadcast_to(has_estimate & ~is_outside, low.sizes.shape)
        self._values = stated.where(is_stated, low.towards(high, np.full(low.sizes.shape, 0.5)))
        self.is_open = bool((is_wide & ~has_estimate).any())  # whether the estimates leave a rate uncertain
        self.open_span = next((c.span for c in wide if not c.estimate), None)
        # An estimate that was passed over, since it leaves its interval.
        self.outside = next((rates.joint.span(u) for u in rates.unknowns[rates.edges[is_outside]]), None)

    @cached_property
    def broken(self) -> Span | None:
        """A constraint that those values do not always meet."""
        found = self._rates.broken(self._regime, self._inputs, self._values)
        return next((span for span, is_broken in found if is_broken.any()), None)

    @cached_property
    def box(self) -> Box:
        steady = Box(np.ones(self._steady.shape[1], dtype=bool), self._steady, self._steady, None)
        box = self._rates.filled(steady, self._regime, [self._values])
        return self._inside(box) if self.broken else box

    def _inside(self, box: Box) -> Box:
        """With the rates that such constraints bind at the mean of their vertices, which meets them."""
        rates, whole = self._rates, self._rates.regimes
        lower, upper = box.lower.copy(), box.upper.copy()
        is_curved = np.zeros(lower.shape, dtype=bool)
        means = None
        if whole.curves:
            is_curved = rates.is_bound & (whole.curves.count > 0)
            means = _means(whole.curves, is_curved)
            middle, sizes = means.coefficients[:, 0], np.abs(means.coefficients).sum(axis=1)
            spread = sizes - np.abs(middle) + means.remainder + TOUCHING * sizes
            upper[is_curved] = np.minimum(middle + spread, whole.upper[is_curved])
            least = np.maximum(middle - spread, whole.lower[is_curved]).clip(min=sys.float_info.min)
            lower[is_curved] = np.minimum(least, upper[is_curved])
        is_flat = rates.is_bound & ~is_curved
        if len(flat := np.flatnonzero(is_flat.any(axis=1))):
            joint = layout.without_initial(rates.joint).at(rates.segments[flat].values)
            values = np.zeros(lower.shape)
            values[flat] = Centre.of(joint).values.reshape(len(flat), -1)[:, rates.unknowns]
            lower[is_flat] = upper[is_flat] = values[is_flat]
        curves = box.curves.overlaid(rates.is_bound, means) if box.curves else means
        return replace(box, lower=lower, upper=upper, curves=curves)


def _exceeds(first: Values, second: Values) -> Bools:
    """Whether each of the first is ever above the second."""
    room = Values(
        second.coefficients - first.coefficients,
        first.remainder + second.remainder,
        second.least - first.most,
        second.most - first.least,
        first.sizes + second.sizes,
    )
    return room.dips(TOUCHING * room.sizes)


def _means(curves: Curves, chosen: Bools) -> Curves:
    """One curve for each chosen pair of a regime and an edge, and none for the others."""
    first, count = curves.first[chosen], curves.count[chosen]
    coefficients, remainder = np.zeros((len(first), curves.coefficients.shape[1])), np.zeros(len(first))
    for vertex in range(count.max(initial=0)):
        own = vertex < count
        terms = curves.coefficients[first[own] + vertex]
        coefficients[own] += terms / count[own, None]
        rounding = 2 * EPSILON * np.abs(terms).sum(axis=1)
        remainder[own] += curves.remainder[first[own] + vertex] / count[own] + rounding
    return curves.holding(1 * chosen, coefficients, remainder)
