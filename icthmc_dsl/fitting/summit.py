"""The shape of the likelihood where a climb ended."""

from functools import cached_property

import numpy as np

from icthmc_dsl.fitting.climbing import CLOSE, ROUGH, Chart, Surface, climb, enough
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.records import dataclass

_FLAT = 1e-3  # information for a unit step: a rate is then known to a factor of e^30 at best
_NEARLY = 100 * CLOSE  # the climb only guessed the curvature
_AT_A_KINK = 0.5  # the slope never vanishes there: one reading in n leaves a seeming gain of about 1 / n
_TRIED = 0.25  # of a Newton step, to see whether that gain is real
_EXACT_CLIMBS = 2
_INVOLVED = 0.05  # of the number that moves most


@dataclass(frozen=True, eq=False)
class Summit:
    surface: Surface
    chart: Chart
    axes: Floats  # of the observed information, as columns
    sizes: Floats
    noise: Floats  # below which a size cannot be told from 0

    @classmethod
    def near(cls, surface: Surface, point: Evaluation) -> "Summit":
        summit = cls._at(surface, climb(surface, point).point)
        for _ in range(_EXACT_CLIMBS):
            if summit.is_reached:
                break
            summit = cls._at(surface, climb(surface, summit.point, rounds=1, is_exact=True).point)
        return summit

    @classmethod
    def _at(cls, surface: Surface, point: Evaluation) -> "Summit":
        chart = surface.around(point)
        information = chart.information(np.zeros(chart.size), point)
        sizes, axes = np.linalg.eigh(information)
        differencing = 10 * surface.likelihood.difference_step * np.abs(information.diagonal()) @ axes**2
        # A ridge that bends has a curvature as large as the gradient that is left.
        return cls(
            surface, chart, axes, sizes, _FLAT + differencing + 3 * np.linalg.norm(chart.gradient(point))
        )

    @property
    def point(self) -> Evaluation:
        return self.chart.origin

    @property
    def is_flat(self) -> Bools:
        """For each axis."""
        return self.sizes < self.noise

    @cached_property
    def _gradient(self) -> Floats:
        return self.chart.gradient(self.point) @ self.axes

    @property
    def is_reached(self) -> bool:
        gains = self._gradient**2 / self.sizes.clip(_FLAT)
        is_level = gains[self.is_flat].sum() < ROUGH and (self.sizes > -self.noise).all()
        left = gains[~self.is_flat].sum()
        if is_level and left < _AT_A_KINK * self.chart.coordinates.moves_kink.sum():
            return bool(
                self.chart.at(_TRIED * self._newton_step).log_likelihood < self.point.log_likelihood + ROUGH
            )
        return bool(is_level and left < 100 * enough(self.point, _NEARLY))

    @property
    def _newton_step(self) -> Floats:
        return self.axes @ np.where(self.is_flat, 0, self._gradient / self.sizes.clip(_FLAT))

    @cached_property
    def covariance(self) -> Floats:
        """On the plain scale. Along a flat axis it is merely very large."""
        root = (
            self.chart.jacobian(self.point) @ self.axes / np.sqrt(np.where(self.is_flat, _FLAT, self.sizes))
        )
        return root @ root.T

    @property
    def deviations(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    @property
    def deviations_alone(self) -> Floats:
        """If the other coordinates were known."""
        coordinates = self.chart.coordinates
        information = (np.linalg.solve(self.chart.units.T, self.axes) ** 2) @ self.sizes.clip(_FLAT)
        return np.linalg.norm(coordinates.jacobian(self.point.values) / np.sqrt(information), axis=1)

    def polished(self) -> Evaluation:
        """After one Newton step."""
        after = self.chart.at(self._newton_step)
        return after if after.log_likelihood > self.point.log_likelihood - enough(after, 0) else self.point

    def unidentified(self) -> list[int]:
        """The numbers that move along the flat axes."""
        return self._moving(self.axes[:, self.is_flat])

    def unsettled(self) -> list[int]:
        """Those that the likelihood still pulls at."""
        return (
            self._moving(self.axes @ (self._gradient / self.sizes.clip(_FLAT))[:, None])
            or self.unidentified()
        )

    def _moving(self, directions: Floats) -> list[int]:
        units = self.chart.units
        moves = np.linalg.norm(units @ directions, axis=1) * np.linalg.norm(np.linalg.inv(units), axis=0)
        return self.chart.coordinates.number[moves > _INVOLVED * moves.max(initial=0)].tolist()
