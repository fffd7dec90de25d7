"""A model with values for its fitted numbers, and the nearby ones that give the delta method its slopes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.fitting.numbers import deviations_at, ends_of, inward_axes
from icthmc_dsl.model.fitting.unfitted import Unfitted
from icthmc_dsl.records import dataclass

if TYPE_CHECKING:
    from icthmc_dsl.model.specification import Specification

# In standard deviations. A central difference is then off by about 1e-4 of the slope for each unit of
# curvature, and the solver's error, divided by it, is still far below that.
STEP = 0.02
_MOST_OF_ROOM = 0.1  # of the way to the end of a range, near which a query may bend sharply
_NEARLY_ALL = 1 - 1e-9  # of that way, so that rounding cannot carry a limit past the end
_ROUNDING = 1e-12  # a part of a variance that is left over by rounding alone


@dataclass(frozen=True, eq=False)
class Fitted:
    unfitted: Unfitted
    values: Floats
    covariance: Floats
    level: float

    def bounded(self) -> Specification:
        """The model whose bounds a run proves."""
        return replace(self.unfitted.drifting(self.values, self.covariance, self.level), fitted=self)

    @cached_property
    def axes(self) -> Floats:
        """Axes x numbers: independent moves of one standard deviation, as Cholesky's method finds them.

        The numbers nearest the ends of their ranges come first, so that they cramp the fewest axes.
        """
        axes = list(inward_axes(self.unfitted.numbers, self.values, self.covariance).values())
        left = self.covariance - sum(np.outer(axis, axis) for axis in axes)
        variances = self.covariance.diagonal()
        varying = np.flatnonzero(variances > 0)
        rooms = self._rooms.min(axis=0)[varying] / np.sqrt(variances[varying])
        for k in varying[np.argsort(rooms, kind="stable")]:
            if left[k, k] > _ROUNDING * variances[k]:
                axes.append(left[k] / np.sqrt(left[k, k]))
                left -= np.outer(axes[-1], axes[-1])
            left[k] = left[:, k] = 0
        return np.array(axes).reshape(len(axes), len(self.values))

    @cached_property
    def steps(self) -> Floats:
        """Axes x 2: how far to go back and forth. From an edge, it is all the way to the limit."""
        moves = np.stack([-self.axes, self.axes], axis=1)
        rooms = np.where(moves < 0, *self._rooms)
        reach = np.divide(rooms, np.abs(moves), out=np.full(moves.shape, np.inf), where=moves != 0)
        steps = np.minimum(STEP, _MOST_OF_ROOM * reach.min(axis=2))
        edges = self.edge_count
        steps[:edges] = np.minimum(deviations_at(self.level), _NEARLY_ALL * reach[:edges].min(axis=2)) * [
            0,
            1,
        ]
        return steps

    @property
    def edge_count(self) -> int:
        """So many first axes lead from an edge to a profile limit. A slope says too little of that way."""
        return len(inward_axes(self.unfitted.numbers, self.values, self.covariance))

    @cached_property
    def members(self) -> list[Specification]:
        """The fitted chain, and then those a step back and a step forth along each axis."""
        moves = (self.steps * [-1, 1])[:, :, None] * self.axes[:, None]
        points = [self.values, *(self.values + moves.reshape(-1, len(self.values)))]
        return list(map(self.unfitted.at, points))

    @property
    def _rooms(self) -> Floats:
        """2 x numbers: the distances to the ends of the ranges."""
        low, high = ends_of(self.unfitted.numbers)
        return np.array([self.values - low, high - self.values])
