"""Enclosures of a formula's integrals over many panels at once, by adaptive subdivision, in logarithms.

A smooth box is integrated by its Taylor series, with the last coefficient enclosed over the whole box.
Any other is bounded by the formula's range, or else by its asymptotic form towards an end.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.formulas.intervals import Interval, Regularity, Series, enclose
from icthmc_dsl.model.formulas.intervals.asymptotic import integrate_towards
from icthmc_dsl.model.outputs.distribution import LEAST_LOG, possible
from icthmc_dsl.records import dataclass

_FARTHEST = 1e300  # no box ends beyond this, or nearer to 0 than its reciprocal, unless a panel does

_ORDER = 10  # even, so that the remainder's weight has one sign
_TARGET = 1e-10  # well within what is promised, so that a wide sum of panels keeps the promise
_ACCURACY = 1e-7  # what is promised; a wider enclosure gives no value
_MOST_UNEVEN = 1e-6  # what drawing evenly within a box may misplace; a million draws would not show it
_LOG_NEGLIGIBLE = np.log(1e-12)  # a negative mass that rounded constants explain
_SLIVER = 1e-12  # a gap in the formula's domain, relative to its place, that they explain
_END_SLIVER = 2.0**-48  # relative to its place; wider than the rounding of `floor(10 * y)`
# These bound the work, to about a second for one panel.
_MOST_ROUNDS = 80
_MOST_BOXES = 150_000
_BOXES_FOR_A_PANEL = 200  # on top of _MOST_BOXES
_SHARE_OF_A_ROUND = 1 / 100  # of all those, split at once; the worst go first
_MOST_STRETCHES = 24  # in one round
_CHUNK = 2048  # boxes whose series fit in the processor's cache
_MOST_PARTS = 21  # a box spans at most 20 steps of its decimal grid


class Boxes(NamedTuple):
    """The last five fields are logarithms of masses."""

    low: Floats
    high: Floats
    panel: Ints
    regularity: Ints
    least: Floats  # of the formula's positive part
    most: Floats  # it includes what may be negative, so a box stays open until its sign is settled
    deficit: Floats  # what is certainly negative
    noise: Floats  # the part of the error that is due to rounding, which splitting would not lessen
    unevenness: Floats  # what would have to move to make the formula flat

    def take(self, index: Bools | Ints) -> "Boxes":
        return Boxes._make(field[index] for field in self)

    @property
    def middle(self) -> Floats:
        return self.low / 2 + self.high / 2

    @property
    def error(self) -> Floats:
        return _log_gap(self.least, self.most)

    @property
    def is_negative(self) -> Bools:
        return self.deficit > _LOG_NEGLIGIBLE

    @property
    def is_undefined(self) -> Bools:
        return (self.regularity == Regularity.UNDEFINED) & (
            self.high - self.low > _SLIVER * np.abs(self.middle)
        )

    def by_panel(self, count: int) -> tuple[Floats, Floats]:
        """The least and the most that each panel holds."""
        least, most = np.full((2, count), -np.inf)
        np.logaddexp.at(least, self.panel, self.least)
        np.logaddexp.at(most, self.panel, self.most)
        return least, most


class Enclosure(NamedTuple):
    """The logarithms of the least and the most that each panel holds, and the finest boxes."""

    least: Floats
    most: Floats
    boxes: Boxes


def log_middle(least: Floats, most: Floats) -> Floats:
    """The logarithm of an enclosed mass, or NaN if the enclosure is wider than promised."""
    middle = possible(np.logaddexp(least, most) - np.log(2), most > -np.inf)
    return np.where(_is_within(least, most, _ACCURACY), middle, np.nan)


def _tolerance(log: Floats, relative: float) -> Floats:
    """A logarithm beyond a million in size has lost that many digits of its mass to rounding."""
    return relative + np.where(np.isfinite(log), min(1e-13, relative * 1e-4) * np.abs(log), 0)


def _is_within(least: Floats, most: Floats, relative: float) -> Bools:
    return (most < LEAST_LOG) | (most - least <= _tolerance(least, relative))


@dataclass(frozen=True, eq=False)
class Integrand:
    formula: Expression
    variable: str
    constants: Mapping[str, float]

    def enclose(self, cuts: Floats) -> Enclosure:
        """Of the panels between the cuts.

        Every round's bounds hold, and where the formula cancels an earlier round's may be the better.
        """
        least, most = np.full(len(cuts) - 1, -np.inf), np.full(len(cuts) - 1, np.inf)
        with np.errstate(all="ignore"):
            for boxes in self._rounds(cuts, np.inf):
                low, high = boxes.by_panel(len(least))
                least = np.maximum(least, low)
                most = np.minimum(most, high)
        return Enclosure(least, most, boxes)

    def table(self, low: float, high: float) -> Boxes:
        """Boxes with accurate masses, within each of which the formula is nearly flat."""
        narrowest = np.inf
        with np.errstate(all="ignore"):
            for boxes in self._rounds(np.array([low, high]), _MOST_UNEVEN):
                least, most = boxes.by_panel(1)
                if (width := max((most - least)[0], _ACCURACY)) <= narrowest:
                    narrowest = width
                    best = boxes
        return best

    def _rounds(self, cuts: Floats, most_uneven: float) -> Iterator[Boxes]:
        """Ever finer boxes that cover the panels. It stops at a negative or undefined stretch."""
        boxes = self._boxes(*first_boxes(cuts), cuts)
        is_whole = np.zeros(len(boxes.low), dtype=bool)  # too narrow to split
        budget = _MOST_BOXES + _BOXES_FOR_A_PANEL * len(cuts)
        for _ in range(_MOST_ROUNDS):
            yield boxes
            excess = np.where(is_whole, 0, _excess(boxes, len(cuts) - 1))
            if not (excess > 0).any():
                excess = np.where(is_whole, 0, boxes.unevenness - np.log(most_uneven))
            worst = np.flatnonzero(excess > 0)
            worst = worst[np.argsort(-excess[worst], kind="stable")[: int(_SHARE_OF_A_ROUND * budget)]]
            if not len(worst) or len(excess) > budget or (boxes.is_negative | boxes.is_undefined).any():
                return
            low, high, parents = split(boxes.low[worst], boxes.high[worst], boxes.most[worst] == np.inf)
            kept = np.delete(np.arange(len(excess)), worst)
            boxes = _joined([boxes.take(kept), self._boxes(low, high, boxes.panel[worst][parents], cuts)])
            is_whole = np.r_[is_whole[kept], np.bincount(parents)[parents] == 1]

    def _boxes(self, low: Floats, high: Floats, panel: Ints, cuts: Floats) -> Boxes:
        chunks = (slice(first, first + _CHUNK) for first in range(0, len(low), _CHUNK))
        boxes = _joined([self._past_ends(self._by_series(low[c], high[c], panel[c])) for c in chunks])
        at_low, at_high = low == cuts[panel], high == cuts[panel + 1]
        is_unbounded = boxes.most == np.inf
        is_rough = boxes.regularity != Regularity.SMOOTH
        is_stuck = (is_rough | _is_noise(boxes)) & ~_is_within(boxes.least, boxes.most, _TARGET)
        tries = np.c_[
            is_stuck & (at_low | is_unbounded & is_rough), is_stuck & (at_high | is_unbounded & is_rough)
        ]
        tries[np.isinf(low)] = [True, False]
        tries[np.isinf(high)] = [False, True]
        found = np.argwhere(tries)
        is_inner = ~np.c_[at_low, at_high][tries]
        for box, side in found[np.argsort(is_inner, kind="stable")[:_MOST_STRETCHES]]:
            self._tighten(boxes, box, *((low[box], high[box]) if side else (high[box], low[box])))
        return boxes

    def _past_ends(self, boxes: Boxes) -> Boxes:
        """A box may be smooth but for a jump at an end, as under `floor`, so its ends are bounded apart."""
        sliver = _END_SLIVER * np.maximum(np.abs(boxes.low), np.abs(boxes.high))
        share = 4 * sliver / (boxes.high - boxes.low)  # twice the two slivers', for their rounding
        rough = np.flatnonzero((boxes.regularity == Regularity.ROUGH) & (boxes.most < np.inf) & (share < 1))
        if len(rough):
            inner = self._by_series((boxes.low + sliver)[rough], (boxes.high - sliver)[rough], rough)
            in_slivers = boxes.most[rough] + np.log(share[rough])
            boxes.least[rough] = np.maximum(boxes.least[rough], inner.least)
            boxes.most[rough] = np.minimum(boxes.most[rough], np.logaddexp(inner.most, in_slivers))
            boxes.noise[rough] = np.where(in_slivers < inner.least + np.log(_TARGET), in_slivers, -np.inf)
            boxes.unevenness[rough] = np.logaddexp(inner.unevenness, in_slivers)
        return boxes

    def _by_series(self, low: Floats, high: Floats, panel: Ints) -> Boxes:
        is_finite = np.isfinite(low) & np.isfinite(high)
        start, end = np.where(is_finite, low, 0), np.where(is_finite, high, 1)
        middle = np.clip(start / 2 + end / 2, start, end)
        step = np.maximum(middle - start, end - middle)
        # A box is widened by a float, to hold the decimal number that its end may stand for.
        both = Interval(np.r_[middle, np.nextafter(start, -np.inf)], np.r_[middle, np.nextafter(end, np.inf)])
        series = enclose(self.formula, self.variable, both, self.constants, _ORDER, np.r_[step, step])
        centre, over = (_part(series, half) for half in (slice(len(low)), slice(len(low), None)))

        by_range = _by_range(over, Interval.point(end) - Interval.point(start))
        by_taylor, noise = _by_taylor(centre, over, (middle - start) / step, (end - middle) / step, step)
        is_smooth = is_finite & over.is_smooth & centre.is_smooth
        has_values = is_finite & (over.regularity < Regularity.PARTIAL)
        least = np.maximum(by_range.least, np.where(is_smooth, by_taylor.least, -np.inf))
        most = np.minimum(by_range.most, np.where(is_smooth, by_taylor.most, np.inf))
        deficit = np.maximum(by_range.deficit, np.where(is_smooth, by_taylor.deficit, -np.inf))
        special_cases = [~is_finite, over.regularity == Regularity.UNDEFINED]
        return Boxes(
            low,
            high,
            panel,
            regularity=np.where(is_finite, over.regularity, Regularity.ROUGH),
            least=np.where(has_values, least, -np.inf),
            most=np.select(special_cases, [np.inf, -np.inf], most),
            deficit=np.where(has_values, deficit, -np.inf),
            noise=np.where(is_smooth & (noise < np.inf), noise, -np.inf),
            unevenness=np.select(special_cases, [np.inf, -np.inf], _log_gap(by_range.least, by_range.most)),
        )

    def _tighten(self, boxes: Boxes, box: int, start: float, limit: float) -> None:
        stretch = integrate_towards(self.formula, self.variable, self.constants, float(start), float(limit))
        if stretch is None:
            return
        least = _log_positive(stretch.factor, stretch.log_integral).low
        most = _log_positive(abs(stretch.factor), stretch.log_integral).high
        if _log_gap(least, most) < _log_gap(boxes.least[box], boxes.most[box]):
            boxes.least[box] = least
            boxes.most[box] = most
            boxes.noise[box] = -np.inf
            boxes.unevenness[box] = min(boxes.unevenness[box], most)


def _part(series: Series, boxes: slice) -> Series:
    return Series(series.terms[:, boxes], series.scale[boxes], series.regularity[boxes])


def _joined(parts: list[Boxes]) -> Boxes:
    return Boxes(*map(np.concatenate, zip(*parts, strict=True)))


def _log_gap(least: Floats, most: Floats) -> Floats:
    return np.fmax(most + np.log(-np.expm1(least - most)), -np.inf)


def _log_positive(value: Interval, log_unit: Interval) -> Interval:
    """The logarithm of the positive part of value * exp(log_unit). Both ends are -inf if there is none."""
    log = value.log() + log_unit
    return Interval(log.low, np.where(value.high > 0, log.high, -np.inf))


class _Masses(NamedTuple):
    """As in `Boxes`."""

    least: Floats
    most: Floats
    deficit: Floats


def _by_range(over: Series, width: Interval) -> _Masses:
    values = over.terms[0]
    log_unit = over.scale + width.log()
    positive, negative = _log_positive(values, log_unit), _log_positive(-values, log_unit)
    return _Masses(positive.low, np.logaddexp(positive.high, negative.high), negative.low)


def _by_taylor(
    centre: Series, over: Series, left: Floats, right: Floats, step: Floats
) -> tuple[_Masses, Floats]:
    """A box reaches `left` and `right` steps from its centre. Also the log of what rounding leaves open."""
    reference = Interval.point(np.where(over.scale.high < np.inf, over.scale.high, 0))
    log_unit = reference + Interval.point(step).log()
    terms = centre.terms * (centre.scale - reference).exp()
    terms[-1] = over.terms[-1] * (over.scale - reference).exp()
    integral = (terms * _weights(left, right)).total()
    # Within the box the series strays from its first term by no more than the sum of the others.
    dip = (abs(terms[1:]).total() - terms[0]) * Interval.of(2)
    most_negative = np.where(over.terms.low[0] < 0, np.maximum(dip.high, 0), 0)
    positive = _log_positive(integral + Interval(0.0, most_negative), log_unit)
    noise = np.log(terms.high[0] - terms.low[0]) + log_unit.high
    return _Masses(positive.low, positive.high, _log_positive(-integral, log_unit).low), noise


def _weights(left: Floats, right: Floats) -> Interval:
    """The integral of x^k from -left to right, for each order k. Neither is above 1."""
    powers = np.arange(1, _ORDER + 2)[:, None]
    weights = (right**powers - (-left) ** powers) / powers
    slack = 2.0**-49  # the two ends are each rounded twice, and raising them magnifies that k-fold
    return Interval(weights - slack, weights + slack)


def _is_noise(boxes: Boxes) -> Bools:
    return boxes.error <= boxes.noise + np.log(8)  # the other terms are rounded too


def _excess(boxes: Boxes, panels: int) -> Floats:
    """The log of each box's error over its share of what its panel allows, or 0 if splitting is no use."""
    least, most = boxes.by_panel(panels)
    allowed = least + np.log(_tolerance(least, _TARGET) / np.bincount(boxes.panel, minlength=panels))
    is_open = ~_is_within(least, most, _TARGET)[boxes.panel] & ~_is_noise(boxes)
    return np.where(is_open, boxes.error - allowed[boxes.panel], 0)


def first_boxes(cuts: Floats) -> tuple[Floats, Floats, Ints]:
    """Their ends, and the panel of each. None holds both signs, and none runs from 0 to infinity."""
    ends = np.union1d(cuts, np.clip([-1.0, 0.0, 1.0], cuts[0], cuts[-1]))
    return ends[:-1], ends[1:], cuts.searchsorted(ends[:-1], "right") - 1


def split(low: Floats, high: Floats, is_unbounded: Bools | bool = False) -> tuple[Floats, Floats, Ints]:
    """The parts' ends, and the box of each. Cuts are round numbers, as kinks and poles tend to be."""
    is_mirrored = (low < 0)[:, None]
    near = np.minimum(np.abs(low), np.abs(high))[:, None]
    far = np.maximum(np.abs(low), np.abs(high))[:, None]
    places = np.arange(_MOST_PARTS)

    digits = 1 - np.ceil(np.log10((far - near) / 2))
    up, down = 10.0 ** np.maximum(digits, 0), 10.0 ** np.maximum(-digits, 0)
    even = (np.floor(near * up / down) + 1 + places) * down / up

    # Towards 0 and infinity the strides lengthen, so that _FARTHEST is 25 rounds away.
    first, last = np.log10(near), np.log10(far)
    first = np.where(near > 0, first, np.minimum(last - 3, 1.25 * last))
    last = np.where(far < np.inf, last, np.maximum(first + 3, 1.25 * first))
    geometric = 10.0 ** np.round(first + (last - first) * places / places[-1])
    geometric = np.clip(geometric, 1 / _FARTHEST, _FARTHEST)

    inner = np.where(far > 20 * near, geometric, np.where(np.isfinite(even), even, near / 2 + far / 2))
    for box in np.flatnonzero(is_unbounded & (far[:, 0] < 2 * near[:, 0]))[:_MOST_STRETCHES]:
        inner[box, -1] = Fraction(near[box, 0]).limit_denominator(1000)  # a pole may be at 1 / 3
    ends = np.hstack([near, np.clip(inner, near, far), far])
    ends = np.sort(np.where(is_mirrored, -ends, ends), axis=1) + 0.0
    parents, columns = np.nonzero(ends[:, :-1] < ends[:, 1:])
    return ends[parents, columns], ends[parents, columns + 1], parents
