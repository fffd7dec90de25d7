"""Formulas on segments, as Taylor polynomials with proved remainders."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from math import comb

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.diagnostics.catalogue import segments as messages
from icthmc_dsl.model.arrays import EPSILON, Bools, Floats, Ints, ranges
from icthmc_dsl.model.formulas.expression import NoValue
from icthmc_dsl.model.formulas.intervals import Interval, Regularity
from icthmc_dsl.model.segments.breakpoints import cut_at_breakpoints
from icthmc_dsl.model.segments.formulas import Formula
from icthmc_dsl.model.segments.multiples import multiples
from icthmc_dsl.model.segments.poles import check_poles
from icthmc_dsl.model.segments.segments import ROUNDING, Fault, Segments
from icthmc_dsl.records import dataclass

DEGREE = 12  # a wave then takes about four segments; a higher degree costs the square of itself
NEGLIGIBLE = 1e-20  # jumps: far below the 1e-15 that is promised of small probabilities
_SHORTEST = 64  # times the clock's rounding: on less, a time cannot tell where on a curve it is
_MOST_PARTS = 32  # at once, since a narrow feature makes the whole of a long segment look hard
_UNEVEN_JUMPS = 64  # past so many, steps and remainders should suit the rate's low values too
_SHRINKING = 0.7 ** np.arange(1, _MOST_PARTS)  # the parts beside a singularity that this degree can fit
_SINGULAR = 1e30  # how much larger than at the centre a derivative gets beside a singularity


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Each array is segments x entries. The variable is (clock - centre) / radius."""

    coefficients: Floats  # with one more axis, from the constant term up
    remainder: Floats
    least: Floats  # this and the next enclose the formula
    most: Floats
    is_flat: Bools  # it is constant, with no remainder and an exact sign

    def __getitem__(self, chosen: np.ndarray | tuple) -> "Polynomials":
        return Polynomials(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def times(self, ratio: float) -> "Polynomials":
        """For a ratio in (0, 1], which may be rounded."""
        if ratio == 1:
            return self
        lost = (ROUNDING * (np.abs(self.coefficients).sum(axis=-1) + self.remainder)) * ~self.is_flat
        ends = Interval(self.least, self.most) * Interval.around(ratio, ratio)
        coefficients = ratio * self.coefficients
        least, most = (np.where(self.is_flat, coefficients[..., 0], end) for end in (ends.low, ends.high))
        return Polynomials(coefficients, ratio * (self.remainder + lost), least, most, self.is_flat)

    @classmethod
    def join(cls, parts: Sequence["Polynomials"], axis: int = 0) -> "Polynomials":
        return cls(
            *(np.concatenate([getattr(part, field.name) for part in parts], axis) for field in fields(cls))
        )


def fit(
    formulas: Collection[Formula], segments: Segments, accuracy: float
) -> tuple[Segments, dict[Formula, Polynomials]]:
    """Cut the segments until each remainder is at most `accuracy` of its formula. They come back in order.

    Raises Fault, and ModelError for too many.
    """
    kinds = multiples(formulas)
    with np.errstate(all="ignore"):
        segments, fitted = _fit(list(dict.fromkeys(kind.of for kind in kinds.values())), segments, accuracy)
        return segments, {
            formula: fitted[kind.of].times(float(kind.ratio)) for formula, kind in kinds.items()
        }


def _fit(
    formulas: Collection[Formula], segments: Segments, accuracy: float
) -> tuple[Segments, dict[Formula, Polynomials]]:
    pending, unresolved = cut_at_breakpoints(formulas, segments)
    kept: list[Segments] = []
    found: dict[Formula, list[Polynomials]] = {formula: [] for formula in formulas}
    while True:
        attempts = [Expansion(formula, pending, unresolved) for formula in formulas]
        demands = np.array([each.parts_needed(accuracy) for each in attempts])
        needed = demands.max(axis=0)
        is_good = needed == 1
        kept.append(pending[is_good])
        for each in attempts:
            found[each.formula].append(each.polynomials[is_good])
        if is_good.all():
            break
        hardest = attempts[demands.sum(axis=1).argmax()].formula
        _check_count(hardest, sum(map(len, kept[1:])), needed[~is_good], is_early=len(kept) < 3)
        is_singular = np.any([each.is_singular for each in attempts], axis=0)
        pending, parent = split(pending[~is_good], needed[~is_good], is_singular[~is_good])
        unresolved = unresolved[~is_good][parent]
    whole = Segments.join(kept)
    order = whole.order
    fitted = {formula: Polynomials.join(parts)[order] for formula, parts in found.items()}
    whole = whole[order]
    for formula, polynomials in fitted.items():
        check_poles(formula, whole[np.flatnonzero(~polynomials.is_flat.all(axis=1))])
    return whole, fitted


def expand(formula: Formula, segments: Segments) -> Polynomials:
    """On the segments as they are: always proved, and close where they were fitted to its parts."""
    with np.errstate(all="ignore"):
        return Expansion(formula, segments).polynomials


def _check_count(formula: Formula, count: int, needed: Floats, is_early: bool) -> None:
    """Once the first cuts have set narrow features apart, a typical part tells what all will need."""
    expected = np.minimum(needed, _MOST_PARTS).sum()
    if not is_early:
        expected = max(expected, np.median(needed) * len(needed))
    most = min(messages.MOST_SEGMENTS, messages.MOST_CURVES // formula.size)
    if count + expected > most:
        raise ModelError(messages.too_many_segments(formula.span, most))


def split(segments: Segments, needed: Floats, is_singular: Bools) -> tuple[Segments, Ints]:
    """Into equal parts, or ones that shrink towards a singularity at one end."""
    at_low, at_high = segments.low < segments.inner_low, segments.inner_high < segments.high
    shrinks = is_singular & (at_low != at_high)
    cuts = np.where(shrinks, _MOST_PARTS, np.minimum(needed, _MOST_PARTS)).astype(np.int64) - 1
    owner, place = np.arange(len(segments)).repeat(cuts), ranges(np.zeros_like(cuts), cuts)
    widths = segments.inner_high - segments.inner_low
    shrinking = np.maximum(_SHRINKING[place], (_SHORTEST / 2 * segments.rounding / widths)[owner])
    shrinking = np.where(at_low[owner], shrinking, 1 - shrinking)
    return segments.cut_at_shares(owner, np.where(shrinks[owner], shrinking, (place + 1) / (cuts[owner] + 1)))


class Expansion:
    """One formula about each segment's centre."""

    def __init__(self, formula: Formula, segments: Segments, unresolved: Bools | bool = True) -> None:
        self.formula = formula
        self._segments = segments
        self._width = (segments.high - segments.low)[:, None]
        first_two, regularity = formula.enclose(segments.courses, segments.course, segments.box, 1)
        values = first_two[0]
        self._is_smooth = regularity == Regularity.SMOOTH
        is_instant = (segments.inner_low == segments.inner_high)[:, None]
        is_flat = is_instant | (self._is_smooth & first_two[1].is_zero)
        coefficients = np.zeros((*is_flat.shape, DEGREE + 1))
        self._rounding, self._truncation, self._next_term = np.zeros((3, *is_flat.shape))
        if len(curved := np.flatnonzero(~is_flat.all(axis=1))):
            is_flat[curved] |= self._take_series(curved, coefficients)
        remainder = (self._rounding + self._truncation) * (1 + ROUNDING)
        half_range = (values.high / 2 - values.low / 2) + ROUNDING * abs(values).high
        slivers = np.maximum(segments.inner_low - segments.low, segments.high - segments.inner_high)
        is_short = self._width <= np.maximum(_SHORTEST * segments.rounding, 8 * slivers)[:, None]
        is_negligible = half_range * self._width <= NEGLIGIBLE
        is_hopeless = np.reshape(unresolved, (-1, 1))
        self._is_final = is_flat | is_short | np.where(self._is_smooth, is_negligible, is_hopeless)
        by_range = ~is_flat & (is_short | ~(remainder < half_range))
        coefficients[by_range | is_flat] = 0.0
        coefficients[by_range, 0] = (values.low / 2 + values.high / 2)[by_range]
        remainder = np.where(by_range, half_range, remainder)
        if len(wrong := segments[(self._is_final & ~is_flat & ~np.isfinite(remainder)).any(axis=1)]):
            raise Fault.first(wrong, wrong.centre, formula.span)
        spread = (np.abs(coefficients[..., 1:]).sum(axis=-1) + remainder) * (1 + ROUNDING)
        ends = values.meet(Interval.point(coefficients[..., 0]) + Interval(-spread, spread))
        ends = Interval.where(by_range, values, ends)
        coefficients[is_flat, 0] = ends.low[is_flat] = ends.high[is_flat] = self._exactly(is_flat)
        remainder[is_flat] = 0.0
        self.polynomials = Polynomials(coefficients, remainder, ends.low, ends.high, is_flat)

    def _take_series(self, curved: Ints, coefficients: Floats) -> Bools:
        """Lagrange's form. Returns where the formula cancels to 0, as `abs(x) - x` does."""
        own = self._segments[curved]
        count = len(own)
        boxes = Interval(np.append(own.centre, own.inner_low), np.append(own.centre, own.inner_high))
        series, regularity = self.formula.enclose(
            own.courses, np.tile(own.course, 2), boxes, DEGREE + 1, np.tile(own.radius, 2)
        )
        terms = series[: DEGREE + 1, :count]
        is_wrong = (regularity[:count] == Regularity.UNDEFINED) | (abs(terms[0]).low > limits.FASTEST_RATE)
        if len(wrong := own[is_wrong.any(axis=1)]):
            raise Fault.first(wrong, wrong.centre, self.formula.span)
        middle = terms.low / 2 + terms.high / 2
        coefficients[curved] = np.moveaxis(middle, 0, -1)
        self._rounding[curved] = np.maximum(terms.high - middle, middle - terms.low).sum(axis=0)
        self._truncation[curved] = abs(series[-1, count:]).high
        self._next_term[curved] = abs(series[-2:, :count]).high.max(axis=0)
        cancels = self._is_smooth[curved] & terms.holds_zero.all(axis=0)
        cancels &= (self._truncation[curved] <= self._rounding[curved]) & (terms.low[0] < 0)
        if cancels.any():
            chosen = np.zeros(self._is_smooth.shape, dtype=bool)
            chosen[curved] = cancels
            cancels[cancels] = self._exactly(chosen) == 0
        return cancels

    def _exactly(self, chosen: Bools) -> Floats:
        segment, entry = np.nonzero(chosen)
        own = self._segments[segment]
        try:
            return self.formula.evaluate(own.courses, own.course, own.centre, entry)
        except NoValue as mistake:
            wrong = own[mistake.place : mistake.place + 1]
            raise Fault.first(wrong, wrong.centre, self.formula.span) from None

    @property
    def is_singular(self) -> Bools:
        return (self._is_smooth & ~self._is_final & (self._truncation > _SINGULAR * self._next_term)).any(
            axis=1
        )

    def parts_needed(self, accuracy: float) -> Floats:
        """For each segment: 1 if it will do, and else a guess."""
        found = self.polynomials
        size = np.abs(found.coefficients[..., 0])
        size = np.where(self._truncation < size, np.abs(found.coefficients).sum(axis=-1), size)
        # Errors add up over the jumps, so a segment with many must be closer.
        allowed = np.maximum(accuracy * size / np.maximum(size * self._width, 1), EPSILON * size)
        is_close = self._is_smooth & (self._truncation <= np.fmax(allowed, self._rounding))
        is_close &= np.isfinite(found.remainder) & np.isfinite(self._truncation)
        least, most = abs(Interval(found.least, found.most)).low, np.maximum(found.most, -found.least)
        is_uneven = (most * self._width > _UNEVEN_JUMPS) & (most > 4 * least)
        guess = (np.minimum(self._next_term, self._truncation) / allowed) ** (1 / (DEGREE + 1))
        guess = np.where(np.isnan(guess), 2, np.ceil(1.1 * guess)).clip(2, messages.MOST_SEGMENTS)
        return np.where(self._is_final | (is_close & ~is_uneven), 1, np.where(is_close, 2, guess)).max(axis=1)


def first_below(coefficients: Floats, floor: Floats) -> Floats:
    """For each polynomial, an early point of [-1, 1] at which it is below its floor, or NaN if there is none.

    A polynomial lies between its Bernstein coefficients, which close in on it as the range is halved.
    """
    sizes = np.abs(coefficients).sum(axis=1)
    floor = floor - ROUNDING * sizes * (sizes > np.abs(coefficients[:, 0]))
    found = np.full(len(floor), np.inf)
    owner = np.flatnonzero(2 * coefficients[:, 0].clip(0) - sizes < floor)
    points = coefficients[owner] @ _TO_BERNSTEIN
    start = np.full(len(owner), -1.0)
    for width in 2.0 ** -np.arange(-1, 40):
        is_open = (points.min(axis=1) < floor[owner]) & (start < found[owner])
        owner, points, start = owner[is_open], points[is_open], start[is_open]
        if not len(owner):
            break
        for end, place in ((0, start), (-1, start + width)):
            is_below = points[:, end] < floor[owner]
            np.minimum.at(found, owner[is_below], place[is_below])
        is_open = np.isinf(found[owner])
        owner, points, start = np.tile(owner[is_open], 2), points[is_open], start[is_open]
        points = np.vstack([points @ _LEFT_HALF, points @ _LEFT_HALF[::-1, ::-1]])
        start = np.append(start, start + width / 2)
    return np.where(np.isinf(found), np.nan, found)


_ORDERS = range(DEGREE + 1)
_LEFT_HALF = np.array([[comb(k, j) / 2**k for k in _ORDERS] for j in _ORDERS])
_TO_BERNSTEIN = np.array(
    [
        [
            sum((-1) ** (j - i) * comb(j, i) * comb(DEGREE - j, k - i) for i in range(k + 1) if i <= j)
            / comb(DEGREE, k)
            for k in _ORDERS
        ]
        for j in _ORDERS
    ]
)
