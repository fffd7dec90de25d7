"""Starting values that are absurd, or impossible, mended."""

from collections.abc import Iterator

import numpy as np

from icthmc_dsl.fitting.climbing import Surface
from icthmc_dsl.fitting.coordinates import Coordinates
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.model.arrays import Floats

SEED = 18
_SPREADS = np.geomspace(0.3, 30, 60)  # of the random tries, from a near miss to a wrong unit
_FAR_OUT = 10.0  # a mean square of standard deviations
_TAMING_STEPS = 3  # one is exact for log-linear rates


def plausible(surface: Surface, start: Evaluation) -> list[Evaluation]:
    """Where to climb from, the most plausible last. Absurd rates lie on plateaus: they need to do better."""
    start = _widened(surface, start)
    values = _tamed(surface, start.values)
    if values is start.values and start.log_likelihood > -np.inf:
        return [start]
    is_in_rates = surface.likelihood.rate_slopes(start.values).products.diagonal() != 0
    is_slope = is_in_rates & np.isinf(surface.ranges.room(start.values)) & (start.values != 0)
    tries = [values, *([_tamed(surface, np.where(is_slope, 0, start.values))] if is_slope.any() else [])]
    best = max(map(surface.likelihood.at, tries), key=lambda point: point.log_likelihood)
    kept = [best] if best.log_likelihood > start.log_likelihood else [start, best]
    return [each for each in kept if each.log_likelihood > -np.inf]


def possible_near(surface: Surface, values: Floats) -> Iterator[Evaluation]:
    random = np.random.default_rng(SEED)
    coordinates = Coordinates(surface.ranges, values, surface.is_held)
    sizes = np.where(coordinates.is_bounded, 1, np.abs(values[coordinates.number]) + 1)
    for spread in _SPREADS:
        near = coordinates.moved(random.normal(0, spread * sizes) * (random.random(len(sizes)) < 0.5))
        if coordinates.allows(near) and (point := surface.likelihood.at(near)).log_likelihood > -np.inf:
            yield point


def _widened(surface: Surface, point: Evaluation) -> Evaluation:
    """If the readings lie many standard deviations from every state, the nearest would take them all."""
    ranges, likelihood = surface.ranges, surface.likelihood
    is_scale = (ranges.low == 0) & np.isinf(ranges.high)
    if not (point.gradient * point.values)[is_scale].sum() > _FAR_OUT * likelihood.rows:
        return point
    is_scale &= likelihood.rate_slopes(point.values).products.diagonal() == 0
    while (
        wider := likelihood.at(point.values * np.where(is_scale, 3, 1))
    ).log_likelihood > point.log_likelihood:
        point = wider
    return point


def _tamed(surface: Surface, values: Floats) -> Floats:
    for _ in range(_TAMING_STEPS):
        products, pull = surface.likelihood.rate_slopes(values)
        if not (pull.any() and np.isfinite(products).all()):
            break
        coordinates = Coordinates(surface.ranges, values, surface.is_held)
        jacobian = coordinates.jacobian(values)
        # Only the factors move, unless there are none: a slope's plausible value is unknown.
        if (coordinates.is_bounded & (pull @ jacobian != 0)).any():
            jacobian = jacobian * coordinates.is_bounded
        step = np.linalg.lstsq(jacobian.T @ products @ jacobian, pull @ jacobian, rcond=1e-12)[0].astype(
            float
        )
        if np.abs(step).max(initial=0) < 1 or not coordinates.allows(moved := coordinates.moved(step)):
            break
        values = moved
    return values
