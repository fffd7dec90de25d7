"""Log-likelihoods that have no formula, such as a Gamma's tail. Their derivatives come from differences."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.fitting.share import Numeric, Share
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.fitting import Posed

_STEP = 1e-5  # relative: a central difference then keeps ten digits
_PROBE = 1e-3  # moves any number that plays a part by more than rounding


class NumericCells:
    def __init__(self, posed: Posed, start: Floats) -> None:
        self._table = posed.numeric
        self._cells = np.flatnonzero([] if posed.is_numeric is None else posed.is_numeric)
        self._states = len(posed.problem.states)
        self.coordinates = np.zeros(0, dtype=np.int64)  # those that they depend on
        if len(self._cells):
            # Away from the start, where a factor of 0 may hide another number.
            probe = start + _PROBE * np.where(start == 0, 1, 0)
            slopes = self._slopes(probe, np.arange(len(start)), self._at(probe))
            self.coordinates = np.flatnonzero(slopes.any(axis=0))

    def of_shares(self, values: Floats, shares: Sequence[Share]) -> list[Numeric | None]:
        if not len(self._cells):
            return [None] * len(shares)
        middle = self._at(values)
        slopes = self._slopes(values, self.coordinates, middle)
        cells = (
            (each.rows[:, None] * self._states + np.arange(self._states))[each.is_numeric] for each in shares
        )
        return [Numeric(middle[own], slopes[own]) for own in map(self._cells.searchsorted, cells)]

    def _at(self, values: Floats) -> Floats:
        assert self._table is not None
        try:
            return self._table(values).ravel()[self._cells]
        except ModelError:
            return np.full(len(self._cells), np.nan)

    def _slopes(self, values: Floats, coordinates: np.ndarray, middle: Floats) -> Floats:
        """One-sided where the other side makes no model."""
        slopes = np.zeros((len(middle), len(coordinates)))
        for column, coordinate in enumerate(coordinates):
            step = _STEP * max(abs(values[coordinate]), _PROBE)
            move = step * (np.arange(len(values)) == coordinate)
            with np.errstate(invalid="ignore"):
                sides = np.array([self._at(values + move) - middle, middle - self._at(values - move)])
            is_known = np.isfinite(sides)
            slopes[:, column] = np.where(is_known, sides, 0).sum(axis=0) / is_known.sum(axis=0).clip(1) / step
        return slopes
