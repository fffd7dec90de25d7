"""Linear rates that follow time, at points and over boxes of the coordinates."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.parameters.coordinates.forms import Forms, Influence, joined
from icthmc_dsl.model.parameters.coordinates.statements import Statement
from icthmc_dsl.model.parameters.joint import Role
from icthmc_dsl.model.segments.members import MovingRates
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Moving:
    """The rates, and the forms of what they depend on in each regime."""

    rates: MovingRates
    parameters: Forms
    weights: Forms
    shares: Forms  # of each moving edge

    @classmethod
    def of(cls, rates: MovingRates, parameters: Forms, statements: Sequence[Statement]) -> "Moving":
        """The statements are those of `rates.clauses`."""
        count = len(rates.regimes)
        hulls = [each.weights for each in statements if each.clause.role is Role.HULL]
        shares = Forms.fixed(np.zeros((count, len(rates.edges))))
        for each in (each for each in statements if each.clause.role is not Role.HULL):
            rows = np.flatnonzero(each.columns[:, 0] >= 0)
            places = rates.edges.searchsorted(each.columns[rows, 0])
            shares.coordinate[:, places] = each.weights.coordinate[:, rows]
            shares.factor[:, places] = each.weights.factor[:, rows]
        return cls(rates, parameters.take(np.zeros(count, np.int64)), _side_by_side(hulls, count), shares)

    def inputs(
        self, low: Floats, high: Floats, box: Ints, regime: Ints, rates: Sequence[Floats]
    ) -> list[Floats]:
        """Their least and greatest values."""
        ends = [forms.enclosure(low, high, box, regime) for forms in (self.parameters, self.weights)]
        return [self.rates.inputs(p, r, w.clip(min=0)) for p, w, r in zip(*ends, rates, strict=True)]

    def influence(self, coordinates: int) -> Influence:
        """By the values in the middle of each segment."""
        edges, (low, high) = self.rates.edges, self.rates.ends
        regimes = np.arange(len(self.rates.steady_regime))
        segment = self.rates.segment(regimes)
        rates = np.zeros((len(regimes), len(self.rates.regimes.target)))
        middle = np.full((1, coordinates), 0.5)
        inputs = self.inputs(middle, middle, np.zeros_like(regimes), regimes, [rates] * 2)[0]
        below, above = (end.at(segment, inputs).coefficients[..., 0] for end in (low, high))
        parts = [self.shares.influence(edges, above - below)]
        sizes = np.abs(high.polynomials.coefficients[segment, :, 0])
        first_weight = self.parameters.constant.shape[1] + rates.shape[1]
        for forms, first in ((self.parameters, 0), (self.weights, first_weight)):
            own = (high.inputs >= first) & (high.inputs < first + forms.constant.shape[1])
            entry = high.inputs[own] - first
            terms = Forms(forms.constant[:, entry], forms.coordinate[:, entry], forms.factor[:, entry])
            parts.append(terms.influence(edges[high.owner[own]], sizes[:, own]))
        return joined(parts)


def _side_by_side(tables: Sequence[Forms], count: int) -> Forms:
    tables = [Forms.fixed(np.zeros((count, 0))), *tables]
    width = max(each.factor.shape[2] for each in tables)

    def padded(terms: np.ndarray) -> np.ndarray:
        return np.pad(terms, ((0, 0), (0, 0), (0, width - terms.shape[2])))

    return Forms(
        np.hstack([each.constant for each in tables]),
        np.hstack([padded(each.coordinate) for each in tables]),
        np.hstack([padded(each.factor) for each in tables]),
    )
