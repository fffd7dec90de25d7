"""The least and the greatest likelihood of a point or a range, over a box of a family's parameters.

Along any one parameter the likelihood rises and then falls, so the least lies at a vertex. With two
parameters it has no peak inside the box, so the greatest lies on an edge. docs/method.md gives the
reasons, and the exceptions: both of `VonMises`, and the `df` of `StudentT`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs import peaks
from icthmc_dsl.model.outputs.circular import VonMises, arcs
from icthmc_dsl.model.outputs.continuous import Exponential, Gamma, LogNormal, StudentT, Uniform, Weibull
from icthmc_dsl.model.outputs.counts import Bernoulli, Binomial, NegativeBinomial, Poisson, counts_within
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter, Ranges
from icthmc_dsl.model.outputs.normal import Normal
from icthmc_dsl.records import dataclass

Ask = Callable[[Distribution], Parameter]

_GOLDEN = (5**0.5 - 1) / 2
_SECTIONS = 60  # leave 3e-13 of the range, and at a peak the value is off by about the square of that
_CELLS = 32  # of a grid over `df`; each round then narrows the open cells about fourfold or more
_ROUNDS = 10
_GAP = 1e-11  # in the logarithm, below the least tolerance

# Their best value does not depend on the parameters that come after them.
_PLACES = {
    (Normal, "mean"),
    (LogNormal, "meanlog"),
    (StudentT, "loc"),
    (VonMises, "mean"),
    (Uniform, "low"),
}


@dataclass(frozen=True, eq=False)
class Members:
    """Those that differ from `member` only in the parameters of `ends`."""

    member: Any
    ends: Mapping[str, tuple[Any, Any]]

    def nearest(self, name: str, value: Parameter) -> "Members":
        """With one parameter fixed, as near to the value as it may be. NaN stands for any value."""
        low, high = self.ends[name]
        member = replace(self.member, **{name: np.fmin(np.fmax(value, low), high)})
        return Members(member, {other: pair for other, pair in self.ends.items() if other != name})

    def faces(self, name: str) -> list["Members"]:
        return [self.nearest(name, end) for end in self.ends[name]]

    def vertices(self) -> Iterator[Distribution]:
        if not self.ends:
            yield self.member
            return
        for face in self.faces(next(iter(self.ends))):
            yield from face.vertices()


def least(box: Members, ask: Ask, seen: Floats | Ranges) -> Parameter:
    if "df" in box.ends:
        return -_over_df(box, lambda rest: [-ask(vertex) for vertex in rest.vertices()], is_least=True)
    if isinstance(box.member, VonMises) and "mean" in box.ends:
        box = box.nearest("mean", _nearest_angle(_middle_angle(seen) + np.pi, *box.ends["mean"]))
    values = list(map(ask, box.vertices()))
    if "kappa" in box.ends and isinstance(seen, Ranges):  # an arc may hold the mode and its opposite
        values.append(-_by_sections(box, "kappa", lambda member: -ask(member)))
    return reduce(np.minimum, values)


def greatest(box: Members, ask: Ask, seen: Floats | Ranges) -> Parameter:
    if not box.ends:
        return ask(box.member)
    name, *others = box.ends
    if name == "df":
        return _over_df(box, lambda rest: [greatest(rest, ask, seen)], is_least=False)
    if others and (type(box.member), name) not in _PLACES:
        return reduce(
            np.maximum, (greatest(face, ask, seen) for each in box.ends for face in box.faces(each))
        )
    peak = _peak(box, name, seen)
    if others:
        assert peak is not None
        return greatest(box.nearest(name, peak), ask, seen)
    inner = _by_sections(box, name, ask) if peak is None else ask(box.nearest(name, peak).member)
    return reduce(np.maximum, map(ask, box.vertices()), inner)


def _peak(box: Members, name: str, seen: Floats | Ranges) -> Parameter | None:
    """The best value of one parameter, if a formula gives it."""
    low, high = (seen.low, seen.high) if isinstance(seen, Ranges) else (seen, seen)
    match box.member, name:
        case (Normal(), "mean") | (StudentT(), "loc"):
            return low / 2 + high / 2
        case LogNormal(), "meanlog":
            return np.log(np.maximum(low, 0)) / 2 + np.log(np.maximum(high, 0)) / 2
        case VonMises(), "mean":
            return _nearest_angle(_middle_angle(seen), *box.ends[name])
        case Uniform(), _:
            return low if name == "low" else high
        case Bernoulli(), _:
            return 0.0  # it is linear, so an end is best
    if not isinstance(seen, Ranges):
        return _peak_at_points(box.member, name, seen)
    if isinstance(box.member, Poisson):
        return peaks.of_poisson(seen)
    is_tail = np.isinf(low) | np.isinf(high)
    if isinstance(box.member, Binomial | NegativeBinomial):
        is_tail |= counts_within(seen)[0] == 0
    return 0.0 if is_tail.all() and name != "kappa" else None  # a tail is monotone, so an end is best


def _peak_at_points(member: Any, name: str, x: Floats) -> Parameter | None:
    match member, name:
        case Normal(), "sd":
            return np.abs(x - member.mean)
        case LogNormal(), "sdlog":
            return np.abs(np.log(x) - member.meanlog)
        case StudentT(), "scale":
            return np.abs(x - member.loc)
        case Exponential(), "rate":
            return 1 / x
        case Gamma(), "rate":
            return member.shape / x
        case (Weibull(), "scale") | (Poisson(), "mean"):
            return x
        case Binomial(), "p":
            return x / member.n
        case NegativeBinomial(), "p":
            return member.size / (member.size + x)
    return None


def _middle_angle(seen: Floats | Ranges) -> Floats:
    return np.add(*arcs(seen)) / 2 if isinstance(seen, Ranges) else seen


def _nearest_angle(angle: Floats, low: Parameter, high: Parameter) -> Floats:
    beyond = np.mod(angle - low, 2 * np.pi)
    return np.where(beyond - (high - low) < 2 * np.pi - beyond, low + beyond, low)


def _by_sections(box: Members, name: str, ask: Ask) -> Floats:
    """The peak along one parameter, by golden sections of its logarithm."""
    shift = np.where(box.ends[name][0] > 0, 0.0, 1.0)  # for a range that starts at 0
    low, high = (np.log(end + shift) for end in box.ends[name])

    def at(place: Floats) -> Parameter:
        return ask(box.nearest(name, np.where(shift, np.expm1(place), np.exp(place))).member)

    # The best place so far lies the golden share of the way from `far` to `near`.
    far, near = low, high
    rises = at(high) > at(low)  # shows the way off a stretch where the likelihood underflows
    best = at(far + _GOLDEN * (near - far))
    for _ in range(_SECTIONS):
        tried = near + _GOLDEN * (far - near)
        value = at(tried)
        is_better = np.where(value == best, (far > near) == rises, value > best)
        far, near = np.where(is_better, far, near), np.where(is_better, far + _GOLDEN * (near - far), tried)
        best = np.maximum(best, value)
    return np.asarray(best)


def _over_df(box: Members, values: Callable[[Members], list[Parameter]], is_least: bool) -> Floats:
    """An upper bound on the greatest of `values`, which are negated if `is_least`.

    Student's t mixes normals by an exponential family in `df`. So a log-likelihood is convex once that
    family's cumulant is added, whose second derivative is below 1 / df^2. A grid then bounds each cell.
    """
    low, high = box.ends["df"]
    wider = Members(box.member, {**box.ends, "df": (0.0, np.inf)})
    best: Parameter = -np.inf
    for _ in range(_ROUNDS):
        ratio = (high / low) ** (1 / _CELLS)
        on_grid = [values(wider.nearest("df", low * ratio**k)) for k in range(-1, _CELLS + 2)]
        grid = np.array([np.broadcast_arrays(*each, ratio)[:-1] for each in on_grid])
        best = np.maximum(best, grid[1:-1].max(axis=(0, 1)))
        bounds = (_by_secants(grid, ratio) if is_least else _by_chords(grid[1:-1], ratio)).max(axis=1)
        is_open = bounds > best
        result = np.fmax(best, bounds.max(axis=0))
        if not (result - best > _GAP * np.maximum(1, np.abs(best))).any():
            break
        first, end = is_open.argmax(axis=0), _CELLS - is_open[::-1].argmax(axis=0)
        low, high = low * ratio**first, low * ratio**end
    return result


def _by_chords(grid: Floats, ratio: Floats) -> Floats:
    """The top of the parabola over each cell's chord."""
    bulge = (ratio - 1) ** 2 / 2
    excess = np.maximum(bulge - np.abs(np.diff(grid, axis=0)), 0)
    return np.maximum(grid[:-1], grid[1:]) + np.where(excess > 0, excess**2 / (4 * bulge), 0)


def _by_secants(grid: Floats, ratio: Floats) -> Floats:
    """Each neighbour's secant, carried across the cell with the most that it can bend."""
    before, left, right, after = grid[:-3], grid[1:-2], grid[2:-1], grid[3:]
    bend = (ratio - 1) ** 2 * ratio * (ratio + 1) / 2
    from_left = left + np.maximum((left - before) * ratio + bend, 0)
    return np.minimum(from_left, right + np.maximum((right - after) / ratio + bend, 0))
