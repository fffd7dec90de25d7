"""Where formulas jump, kink or have a pole."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import segments as messages
from icthmc_dsl.model.arrays import Bools, Floats, ranges
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import COMPARISONS, Expression, Operation, fold
from icthmc_dsl.model.formulas.intervals import Interval, Regularity
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.model.segments.formulas import Formula
from icthmc_dsl.model.segments.segments import ROUNDING, Fault, Segments, least_sliver

_BOXES_AT_ONCE = 2048  # fewer cost about as much, so few boxes are cut into many parts
_WIDEST_SLIVER = 256  # times the clock's rounding: a formula may magnify that
_WIDEST_UNRESOLVED = 2.0**28  # likewise. A rounding error moves a double root by its square root.
_ZERO = np.zeros(1)


class _Switch(NamedTuple):
    """A formula may not be smooth where `argument` passes one of the levels, or any whole number if None."""

    argument: Expression
    levels: Floats | None


def cut_at_breakpoints(formulas: Collection[Formula], segments: Segments) -> tuple[Segments, Bools]:
    """Parts on which every formula is smooth, and which are *unresolved*: rounding error hides if it is.

    Raises Fault, and ModelError for too many.
    """
    known: set[Hashable] = set()
    for formula in formulas:
        for key, switch in _switches(formula.expression).items():
            if key not in known or formula.frame.values:
                known.add(key)
                segments = _cut_where_affine(replace(formula, expression=switch.argument), switch, segments)
    unresolved = np.zeros(len(segments), dtype=bool)
    for formula in formulas:
        segments, unresolved = _cut_by_search(formula, segments, unresolved)
    return segments, unresolved


def _switches(expression: Expression) -> dict[Hashable, _Switch]:
    """The inner ones first, since between their breakpoints an outer one may be affine."""
    found: dict[Hashable, _Switch] = {}
    Part = tuple[Expression, Hashable]

    def apply(name: Operator, span: Span, operands: Sequence[Part]) -> Part:
        parts, keys = zip(*operands, strict=True)
        key = name, keys
        if isinstance(name, LookupTable):
            for place in (place for place, column in enumerate(name.keys) if not column.is_exact):
                found[key, place] = _Switch(parts[place], name.breakpoints(place))
        elif name in COMPARISONS or name in ("min", "max"):
            found[key] = _Switch(Operation(("-",), parts, span), _ZERO)
        elif name in ("floor", "mod"):
            found[key] = _Switch(parts[0] if name == "floor" else Operation(("/",), parts, span), None)
        elif name in ("abs", "sqrt", "log") or (name == "^" and not _is_natural(parts[1])):
            found[key] = _Switch(parts[0], _ZERO)
        return Operation((name,), parts, span), key

    fold(expression, lambda leaf: (leaf, leaf), apply)
    return found


def _is_natural(exponent: Expression) -> bool:
    return isinstance(exponent, Fraction) and exponent.denominator == 1 and exponent >= 0


def _cut_where_affine(argument: Formula, switch: _Switch, segments: Segments) -> Segments:
    """One interval Newton step finds each root. The search that follows does not rely on it."""
    courses = segments.courses
    series, regularity = argument.enclose(courses, segments.course, segments.box, 2)
    values, slopes, bends = (series[order] for order in range(3))
    is_affine = (regularity == Regularity.SMOOTH) & bends.is_zero & ~slopes.holds_zero
    owner, entry = np.nonzero(is_affine)
    values = values[owner, entry]
    if switch.levels is None:
        firsts = np.ceil(values.low)
        counts = np.floor(values.high) - firsts + 1
    else:
        firsts = switch.levels.searchsorted(values.low, "left")
        counts = switch.levels.searchsorted(values.high, "right") - firsts
    if not counts.any():
        return segments
    if not len(segments) + counts.sum() <= messages.MOST_STEPS:
        raise ModelError(messages.too_many_segments(argument.span, messages.MOST_STEPS))
    counts = counts.astype(np.int64)
    places = ranges(firsts, counts)
    levels = places if switch.levels is None else switch.levels[places]
    nearest = np.clip(0.0, segments.inner_low, segments.inner_high)  # to 0, where floats are densest
    there = argument.enclose(courses, segments.course, Interval.point(nearest), 0)[0][0]
    owner, entry = owner.repeat(counts), entry.repeat(counts)
    way = (Interval.around(levels, levels) - there[owner, entry]) / slopes[owner, entry]
    roots = Interval.point(nearest[owner]) + way
    at = roots.low / 2 + roots.high / 2
    margin = roots.high - roots.low + courses.rounding(segments.course[owner], at)
    margin += least_sliver(segments.low, segments.high)[owner]
    return segments.cut(owner, at, Interval(at - margin, at + margin))[0]


def _cut_by_search(formula: Formula, segments: Segments, unresolved: Bools) -> tuple[Segments, Bools]:
    rough = _rough_runs(formula, segments, unresolved)
    if rough is None:
        return segments, unresolved
    owner, low, high = rough
    rounding = segments.courses.rounding(segments.course[owner], low)
    is_sliver = high - low <= _WIDEST_SLIVER * np.maximum(
        rounding, least_sliver(segments.low, segments.high)[owner]
    )
    wide = ~is_sliver
    ends = np.concatenate([low[wide], high[wide]])
    slivers = Interval(np.append(low[is_sliver], ends), np.append(high[is_sliver], ends))
    owners = np.concatenate([owner[is_sliver], owner[wide], owner[wide]])
    parts, parent = segments.cut(owners, slivers.low / 2 + slivers.high / 2, slivers)
    passed = np.sort(np.tile(owner[wide], 2) + 1j * ends).searchsorted(parent + 1j * parts.centre)
    return parts, unresolved[parent] | (passed % 2 == 1)


def _rough_runs(formula: Formula, segments: Segments, unresolved: Bools) -> tuple[np.ndarray, ...] | None:
    """The segment and the ends of each run of floats over which the formula is not proved smooth."""
    owner = np.flatnonzero(~unresolved & (segments.inner_low < segments.inner_high))
    owner = owner[_is_rough(formula, segments[owner])]
    if not len(owner):
        return None
    boxes, least = segments[owner], least_sliver(segments.low, segments.high)
    finished = []
    while len(boxes):
        count = int(np.clip(_BOXES_AT_ONCE // len(boxes), 4, 64))
        if len(boxes) * count * formula.size > messages.MOST_STEPS:
            raise ModelError(messages.too_many_segments(formula.span, messages.MOST_STEPS))
        parts, parent = boxes.divided(np.full(len(boxes), count))
        is_rough = _is_rough(formula, parts)
        is_stuck = np.bincount(parent[~is_rough], minlength=len(boxes)) == 0
        is_stuck &= boxes.inner_high - boxes.inner_low <= _WIDEST_UNRESOLVED * boxes.rounding
        widths = parts.inner_high - parts.inner_low
        owner = owner[parent]
        is_done = is_stuck[parent] | (widths <= np.maximum(parts.rounding / 8, least[owner]))
        done, goes_on = is_rough & is_done, is_rough & ~is_done
        finished.append((owner[done], parts.inner_low[done], parts.inner_high[done]))
        boxes, owner = parts[goes_on], owner[goes_on]
    owner, low, high = map(np.concatenate, zip(*finished, strict=True))
    if not len(owner):
        return None
    order = np.lexsort((low, owner))
    owner, low, high = owner[order], low[order], high[order]
    is_first = np.append(True, (owner[1:] != owner[:-1]) | (low[1:] > high[:-1] + ROUNDING * np.abs(low[1:])))
    return owner[is_first], low[is_first], high[np.roll(is_first, -1)]


def _is_rough(formula: Formula, boxes: Segments) -> Bools:
    worst = formula.enclose(boxes.courses, boxes.course, boxes.box, 0)[1].max(axis=1)
    if len(undefined := boxes[worst == Regularity.UNDEFINED]):
        raise Fault.first(undefined, undefined.centre, formula.span)
    return worst != Regularity.SMOOTH
