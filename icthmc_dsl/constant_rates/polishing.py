"""A last, slower descent under the constraints themselves, where a parametrisation may lack some vertices."""

import numpy as np

from icthmc_dsl.constant_rates.landscape import Landscape
from icthmc_dsl.model.arrays import Floats

MOST_STEPS = 40  # of SLSQP; the search charges its budget for all of them beforehand
_SLACK = 1e-12  # by which rounding may miss a constraint whose largest factor is 1


class Polisher:
    """Its variables are the parametrisation's free axes, and then the constrained coordinates."""

    def __init__(self, landscape: Landscape) -> None:
        self._landscape = landscape
        self._free = landscape.parametrisation.free_axes
        self._coordinates = landscape.parametrisation.constrained
        self.size = self._free + len(self._coordinates)
        place = {coordinate: k for k, coordinate in enumerate(self._coordinates, self._free)}
        rows, ends = [], []
        for coupling in landscape.objective.space.couplings:
            for terms, (low, high) in coupling.constraints():
                row = np.zeros(self.size)
                row[[place[coordinate] for coordinate in terms]] = list(terms.values())
                if unit := np.abs(row).max():
                    sides = (low, -np.inf), (high, np.inf)
                    rows.append(row / unit)
                    ends.append([none if end is None else float(end) / unit for end, none in sides])
        self._rows, self._ends = np.reshape(rows, (-1, self.size)), np.reshape(ends, (-1, 2))

    def improved(self, task: int, point: Floats, value: float, spread: float) -> tuple[Floats, float]:
        """The point, with shifts, and its value; as they were, unless a better member turns up."""
        from scipy.optimize import LinearConstraint, minimize  # scipy is slow to import

        start = np.append(
            point[: self._free],
            self._landscape.parametrisation.coordinates(point[None])[0, self._coordinates],
        )

        def points(places: Floats) -> Floats:
            result = np.tile(point, (len(places), 1))
            result[:, : self._free] = places[:, : self._free]
            result[:, self._landscape.parametrisation.size :] = (places - start)[:, self._free :]
            return result

        def values(places: Floats) -> Floats:
            return self._landscape.values(np.full(len(places), task), points(places))

        axes = np.append(np.arange(self._free), np.arange(self._landscape.parametrisation.size, len(point)))

        def with_slope(place: Floats) -> tuple[float, Floats]:
            if not np.isfinite(found := values(place := place.clip(0, 1)[None])).all():
                return 1.0, np.zeros(self.size)
            slopes = self._landscape.slopes(np.array([task]), points(place), found, axes)
            return (found[0] - value) / spread, slopes[0] / spread

        is_equal = self._ends[:, 0] == self._ends[:, 1]
        limits = [LinearConstraint(self._rows[k], *self._ends[k].T) for k in (is_equal, ~is_equal) if k.any()]
        options = {"maxiter": MOST_STEPS, "ftol": 1e-9}
        bounds = [(0, 1)] * self.size
        best = minimize(
            with_slope, start, method="SLSQP", jac=True, bounds=bounds, constraints=limits, options=options
        )
        place = best.x.clip(0, 1)
        sums = self._rows @ place
        is_member = (np.abs(sums - sums.clip(*self._ends.T)) <= _SLACK).all()
        if is_member and (reached := values(place[None])[0]) < value:
            return points(place[None])[0], reached
        return point, value
