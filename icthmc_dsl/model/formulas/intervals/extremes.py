"""The least value of a formula over boxes, by subdivision, for many values of its other variables at once."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import nonlinear as messages
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.formulas.expression import Expression, Operation, Variable, variables_of
from icthmc_dsl.model.formulas.intervals.interval import Interval
from icthmc_dsl.model.formulas.intervals.taylor import Regularity, enclose
from icthmc_dsl.model.formulas.lookup import Key, LookupTable
from icthmc_dsl.records import dataclass

_ACCURACY = 1e-10  # relative; a few such parts of one formula still make 1e-9
_NEGLIGIBLE = 1e-15  # of the formula's size, so that a least value of 0 has an accuracy too
_BATCH = 8192  # cases: their temporaries stay in the processor's cache
_MOST_BOXES = 100_000  # in one search, so that a hopeless one ends in about a second
_BOXES_PER_CASE = 200  # on top of those: two for each of some 20 halvings, with room for several sides
_MOST_ROUNDS = 60  # for each variable: by then a side is one float wide
_POINT = 1e-12  # an argument's enclosure that is this narrow stands for one number


def least(formula: Expression, ends: dict[str, tuple[Expression, Expression]], span: Span) -> Expression:
    """As a formula in its other variables, and in those of the ends."""
    known = tuple(sorted(variables_of(formula).difference(ends)))
    arguments = (*map(Variable, known), *(pair[side] for side in (0, 1) for pair in ends.values()))
    keys = tuple(Key("", np.zeros(0), is_exact=True) for _ in arguments)
    return Operation((_Least("", keys, np.zeros(0), formula, known, tuple(ends)),), arguments, span)


def least_over(
    formula: Expression, known: Mapping[str, Any], ends: Mapping[str, tuple[float, float]], slack: float
) -> Floats:
    """For each entry of the `known` arrays. NaN where the accuracy is out of reach, and perhaps beyond."""
    columns = [*known.values(), *(pair[side] for side in (0, 1) for pair in ends.values())]
    arguments = np.column_stack(np.broadcast_arrays(*columns)).astype(np.float64)
    table = _Least("", (), np.zeros(0), formula, tuple(known), tuple(ends), slack)
    return table._at(arguments) if len(arguments) else np.zeros(0)


@dataclass(frozen=True, eq=False)
class _Least(LookupTable):
    """A table whose rows are worked out on need. It takes the `known` values, the low ends, the high ends."""

    formula: Expression
    known: tuple[str, ...]
    names: tuple[str, ...]
    slack: float = 0.0  # an absolute error that is allowed too
    _latest: dict[bytes, Floats] = field(default_factory=dict)  # a range may use one end many times

    def extent(self, lows: Sequence[Any], highs: Sequence[Any]) -> tuple[Floats, Floats, Bools]:
        ends = np.stack(np.broadcast_arrays(*lows, *highs), axis=-1).astype(np.float64)
        low, high = np.split(ends.reshape(-1, ends.shape[-1]), 2, axis=1)
        found = np.full(len(low), np.nan)
        with np.errstate(all="ignore"):
            middle = low / 2 + high / 2
            is_point = ((high - low <= _POINT * np.abs(middle)) & np.isfinite(middle)).all(axis=1)
            found[is_point] = self._at(middle[is_point])
        is_wide = ~is_point & (low < high).any(axis=1)
        least, most = (np.where(is_wide, end, found).reshape(ends.shape[:-1]) for end in (-np.inf, np.inf))
        return least, most, np.isnan(least)

    def exactly(self, span: Span, *arguments: Fraction) -> float:
        found = float(self.at(*map(float, arguments)))
        if np.isnan(found):
            raise ModelError(messages.range_out_of_reach(span))
        return found

    def _at(self, arguments: Floats) -> Floats:
        if (key := arguments.tobytes()) not in self._latest:
            firsts, kind = distinct_rows([arguments], len(arguments))
            found = np.full(len(firsts), np.nan)
            waiting = [np.arange(len(firsts))[k : k + _BATCH] for k in range(0, len(firsts), _BATCH)]
            while waiting:
                batch = waiting.pop()
                found[batch] = _Search(self, arguments[firsts[batch]]).run()
                if len(failed := batch[np.isnan(found[batch])]):
                    if len(batch) == 1:
                        break  # it will be refused, so the others need no more time
                    waiting += [part for part in (*np.array_split(failed[1:], 8), failed[:1]) if len(part)]
            self._latest.clear()
            self._latest[key] = found[kind]
        return self._latest[key]


class _Search:
    """A side over which the formula is monotone shrinks to its best end, and else a box is halved."""

    def __init__(self, table: _Least, arguments: Floats) -> None:
        self._table = table
        self._known = {name: arguments[:, k] for k, name in enumerate(table.known)}
        self._whole = Interval(*np.split(arguments[:, len(table.known) :], 2, axis=1))

    def run(self) -> Floats:
        """NaN where the accuracy is out of reach."""
        count, sides = self._whole.low.shape
        case, boxes = np.arange(count), Interval(self._whole.low.copy(), self._whole.high.copy())
        best, floor = np.full((2, count), np.inf)
        size = np.zeros(count)
        budget = _MOST_BOXES + _BOXES_PER_CASE * count
        for _ in range(_MOST_ROUNDS * sides):
            if not len(case) or (budget := budget - len(case)) < 0:
                break
            values, slopes = self._over(case, boxes)
            boxes = Interval(
                np.where((slopes.high <= 0) & (slopes.low < 0), boxes.high, boxes.low),
                np.where(slopes.low >= 0, boxes.low, boxes.high),
            )
            middle = boxes.low / 2 + boxes.high / 2
            there = self._at(case, middle)
            np.minimum.at(best, case, there.high)
            np.fmax.at(size, case, np.where(np.isfinite(there.high), np.abs(there.high), 0))
            falls = slopes * (boxes - Interval.point(middle))
            bound = np.maximum(values.low, (there + Interval(falls.low.T, falls.high.T).total()).low)
            rounding = np.nan_to_num(there.high - there.low, posinf=0)
            allowed = (
                _ACCURACY * np.abs(best[case]) + _NEGLIGIBLE * size[case] + 2 * rounding + self._table.slack
            )
            is_done = bound >= best[case] - allowed
            # What is 0 within that accuracy must not pass for a negative rate.
            bound = np.where(best[case] >= 0, np.maximum(bound, 0), bound)
            np.minimum.at(floor, case[is_done], bound[is_done])
            case, boxes = self._halved(case[~is_done], boxes[~is_done], -falls.low[~is_done])
        floor[case] = np.nan
        return np.where(np.isfinite(floor), floor, np.nan)

    def _halved(self, case: Ints, boxes: Interval, falls: Floats) -> tuple[Ints, Interval]:
        """Across the side that leaves most doubt. Without slopes, that is the longest."""
        whole = self._whole[case]
        share = np.nan_to_num((boxes.high - boxes.low) / (whole.high - whole.low))
        side = np.where(np.isfinite(falls).all(axis=1), falls.argmax(axis=1), share.argmax(axis=1))
        is_cut = side[:, None] == np.arange(share.shape[1])
        middle = boxes.low / 2 + boxes.high / 2
        low = np.vstack([boxes.low, np.where(is_cut, middle, boxes.low)])
        return np.tile(case, 2), Interval(low, np.vstack([np.where(is_cut, middle, boxes.high), boxes.high]))

    def _values(self, case: Ints, boxes: Interval) -> dict[str, Any]:
        known: dict[str, Any] = {name: column[case] for name, column in self._known.items()}
        return known | {name: boxes[:, k] for k, name in enumerate(self._table.names)}

    def _over(self, case: Ints, boxes: Interval) -> tuple[Interval, Interval]:
        values, slopes = self._values(case, boxes), Interval(*np.zeros((2, *boxes.low.shape)))
        for side, name in enumerate(self._table.names):
            series = enclose(self._table.formula, name, boxes[:, side], values, 1).coefficients
            slopes[:, side] = series[1]
        return series[0], slopes

    def _at(self, case: Ints, points: Floats) -> Interval:
        """Where the formula has no value, the search cannot end."""
        box = Interval.point(points)
        series = enclose(self._table.formula, "", box[:, 0], self._values(case, box), 0)
        is_undefined = series.regularity >= Regularity.PARTIAL
        return Interval.where(is_undefined, Interval(-np.inf, np.inf), series.coefficients[0])
