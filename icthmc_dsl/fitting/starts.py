"""Where climbs begin: at the model's own values, at mended ones, and at random ones."""

import numpy as np

from icthmc_dsl.fitting.climbing import ROUGH, Surface, climb
from icthmc_dsl.fitting.coordinates import Coordinates
from icthmc_dsl.fitting.likelihood import Evaluation
from icthmc_dsl.model.arrays import Floats

_SEED = 18
_MENDING_TRIES = 100
_TAMING_STEPS = 3  # one is exact for log-linear rates
_RESTARTS = 3  # after the last new maximum
_MOST_RESTARTS = 20
_SAMPLED_SHARES = 2  # some 15,000 rows have the same local maxima as a million
_TIE = 10 * ROUGH


def possible(surface: Surface, point: Evaluation) -> Evaluation:
    """The point, or if it is impossible, perhaps one that is not."""
    if point.log_likelihood > -np.inf:
        return point
    random = np.random.default_rng(_SEED)
    coordinates = Coordinates(surface.ranges, point.values, surface.is_held)
    own = point.values[coordinates.number]
    # Slopes at 0 mend rates that overflow, or are negative.
    tries = [np.where(coordinates.is_bounded, 0, -own)]
    sizes = np.where(coordinates.is_bounded, 1, np.abs(own) + 1)
    for width in np.geomspace(0.3, 30, _MENDING_TRIES):
        tries.append(random.normal(0, width * sizes) * (random.random(len(own)) < 0.5))
    for values in (point.values, *map(coordinates.moved, tries)):
        if coordinates.allows(values):
            for each in (_tamed(surface, values), values):
                if (found := surface.likelihood.at(each)).log_likelihood > -np.inf:
                    return found
    return point


def first_climb(surface: Surface, start: Evaluation) -> Evaluation:
    """Absurd rates lie on plateaus, so it is from plausible ones; from both, if the absurd do better."""
    starts = [start]
    if (values := _tamed(surface, start.values)) is not start.values:
        tamed = surface.likelihood.at(values)
        starts = [tamed] if tamed.log_likelihood > start.log_likelihood else [start, tamed]
    return max((climb(surface, each).point for each in starts), key=lambda point: point.log_likelihood)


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
        step: Floats = np.linalg.lstsq(jacobian.T @ products @ jacobian, pull @ jacobian, rcond=1e-12)[0]
        if np.abs(step).max(initial=0) < 1 or not coordinates.allows(moved := coordinates.moved(step)):
            break
        values = moved
    return values


def restarted(surface: Surface, start: Evaluation, first: Evaluation) -> Evaluation:
    """The best maximum that random starts find. Of equals, such as relabellings, the nearest the start."""
    small = Surface(surface.likelihood.sample(_SAMPLED_SHARES), surface.ranges, surface.is_held)
    is_whole = small.likelihood is surface.likelihood
    maxima = [first if is_whole else climb(small, small.likelihood.at(first.values), ROUGH).point]
    random = np.random.default_rng(_SEED)
    charts = [small.around(maxima[0]), small.around(start)]

    def is_known(point: Evaluation) -> bool:
        return any(_is_below(point, each) for each in maxima)

    left = _RESTARTS
    for count in range(_MOST_RESTARTS):
        if not left:
            break
        left -= 1
        chart = charts[count % 2]
        point, has_arrived = climb(
            small, chart.at(random.normal(size=chart.size)), ROUGH, rounds=2, is_known=is_known
        )
        if has_arrived and not is_known(point):
            if point.log_likelihood > max(each.log_likelihood for each in maxima) - _TIE:
                left = 2 * _RESTARTS
            maxima.append(point)
    top = max(each.log_likelihood for each in maxima)
    ties = [each for each in maxima if each.log_likelihood > top - _TIE]
    sizes = np.ptp([each.values for each in (start, *ties)], axis=0) + np.abs(start.values) + 1e-300
    best = min(ties, key=lambda point: np.abs((point.values - start.values) / sizes).sum())
    if best is maxima[0]:
        return first
    found = climb(surface, surface.likelihood.at(best.values)).point
    return found if found.log_likelihood > first.log_likelihood - _TIE else first


def _is_below(point: Evaluation, maximum: Evaluation) -> bool:
    """Whether it is on that maximum's slope: a few deviations off, and as far down as that implies."""
    way = point.values - maximum.values
    distance = way @ maximum.spread @ way
    drop = maximum.log_likelihood - point.log_likelihood
    return bool(distance < 4 * len(way) and distance / 8 - _TIE < drop < 2 * distance + _TIE)
