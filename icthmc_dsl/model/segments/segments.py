"""Stretches of a clock along which the covariates only grow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import EPSILON, Floats, Ints, ranges
from icthmc_dsl.model.formulas.intervals import Interval
from icthmc_dsl.records import dataclass

ROUNDING = 16 * EPSILON  # of a time that has been through a few operations


@dataclass(frozen=True, eq=False)
class Courses:
    """The distinct ways in which the rates' covariates go on. Subjects of different ages share one.

    The first of the `growing` covariates is the clock. The others' `values` are those at its 0.
    """

    values: Mapping[str, Floats]
    growing: tuple[str, ...]
    magnitude: Floats  # of the numbers that are added to the clock, and so round it

    @property
    def clock(self) -> str:
        return self.growing[0]

    def at(self, course: Ints, clock: Floats) -> dict[str, Floats]:
        values = {name: column[course] for name, column in self.values.items()}
        for name in self.growing[1:]:
            values[name] = tidy_sum(values[name], clock)
        return values | {self.clock: clock}

    def rounding(self, course: Ints, clock: Floats) -> Floats:
        """How far apart two readings of the clock may be and still stand for one time."""
        return ROUNDING * (np.abs(clock) + self.magnitude[course])


def least_sliver(low: Floats, high: Floats) -> Floats:
    """Within a stretch: a breakpoint at 0 has no rounding to go by. Intervals keep no digits below 1e-290."""
    return np.maximum((high - low) * 2.0**-260, 1e-290)


def tidy_sum(a: Floats, b: Floats) -> Floats:
    """The float nearest to the decimal that was meant, so that 66.2 - 2004 equals 63.2 - 2001."""
    total = a + b
    size = np.maximum(np.maximum(np.abs(a), np.abs(b)), 1e-300)
    unit = 10.0 ** np.clip(12 - np.floor(np.log10(size)), 0, 22)
    decimals = np.round(total * unit) / unit
    return np.where((np.abs(decimals - total) <= 2 * EPSILON * size) & (a != 0) & (b != 0), decimals, total)


@dataclass(frozen=True, eq=False)
class Segments:
    """Each runs from `low` to `high` on its course's clock; an instant has equal ends.

    Formulas are enclosed between the inner ends. What lies outside those is a *sliver*: the few floats
    among which a breakpoint lies. It has no length, as times enter as floats.
    """

    courses: Courses
    course: Ints
    low: Floats
    inner_low: Floats
    inner_high: Floats
    high: Floats

    @classmethod
    def between(cls, courses: Courses, course: Ints, low: Floats, high: Floats) -> "Segments":
        """Either end may be a breakpoint."""
        least = least_sliver(low, high)
        inner_low = low + courses.rounding(course, low) + least
        inner_high = high - courses.rounding(course, high) - least
        is_instant = inner_low >= inner_high
        inner_low[is_instant] = inner_high[is_instant] = (low / 2 + high / 2)[is_instant]
        return cls(courses, course, low, inner_low, inner_high, high)

    @classmethod
    def join(cls, parts: Sequence["Segments"]) -> "Segments":
        return cls(parts[0].courses, *map(np.concatenate, zip(*(p._columns for p in parts), strict=True)))

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.course, self.low, self.inner_low, self.inner_high, self.high

    def __len__(self) -> int:
        return len(self.course)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Segments":
        return Segments(self.courses, *(column[chosen] for column in self._columns))

    @property
    def order(self) -> Ints:
        """By course, and then by time."""
        return np.lexsort((self.low, self.course))

    @property
    def box(self) -> Interval:
        return Interval(self.inner_low, self.inner_high)

    @property
    def centre(self) -> Floats:
        return self.inner_low / 2 + self.inner_high / 2

    @property
    def radius(self) -> Floats:
        return np.maximum(self.high - self.centre, self.centre - self.low) * (1 + ROUNDING)

    @property
    def values(self) -> dict[str, Floats]:
        """Of the covariates, at each centre."""
        return self.courses.at(self.course, self.centre)

    @property
    def rounding(self) -> Floats:
        return self.courses.rounding(self.course, np.maximum(np.abs(self.low), np.abs(self.high)))

    def cut(self, owner: Ints, at: Floats, slivers: Interval | None = None) -> tuple["Segments", Ints]:
        """Cut segment `owner[k]` at `at[k]`. Returns the parts in order, and the segment of each.

        Slivers that meet become one.
        """
        if not len(owner):
            return self, np.arange(len(self))
        slivers = slivers or Interval.point(at)
        own = np.arange(len(self))
        parent = np.concatenate([own, owner, own])
        at = np.concatenate([self.low, at.clip(self.low[owner], self.high[owner]), self.high])
        before = np.concatenate([self.low, slivers.low.clip(self.low[owner], None), self.inner_high])
        after = np.concatenate([self.inner_low, slivers.high, self.high])
        order = np.lexsort((before, parent))
        parent, at, before = parent[order], at[order], before[order]
        reach = np.maximum.accumulate(parent + 1j * after[order]).imag
        is_gap = (parent[1:] == parent[:-1]) & (reach[:-1] < before[1:])
        gaps = np.flatnonzero(is_gap)
        low, inner_low, inner_high, parent = at[gaps], reach[gaps], before[gaps + 1], parent[gaps]
        is_first = np.diff(parent, prepend=-1) > 0
        low = np.where(is_first, self.low[parent], low)
        high = np.where(np.roll(is_first, -1), self.high[parent], np.roll(low, -1))
        parts = Segments(self.courses, self.course[parent], low, inner_low, inner_high, high)
        if len(swallowed := np.flatnonzero(np.bincount(parent, minlength=len(self)) == 0)):
            instants = replace(self, inner_low=self.centre, inner_high=self.centre)[swallowed]
            parent = np.append(parent, swallowed)
            order = np.argsort(parent, kind="stable")
            return Segments.join([parts, instants])[order], parent[order]
        return parts, parent

    def divided(self, counts: Ints) -> tuple["Segments", Ints]:
        """Each in so many equal parts."""
        owner = np.arange(len(self)).repeat(counts - 1)
        place = ranges(np.ones_like(counts), counts - 1)
        return self.cut_at_shares(owner, place / counts[owner])

    def cut_at_shares(self, owner: Ints, shares: Floats) -> tuple["Segments", Ints]:
        return self.cut(owner, self.inner_low[owner] + shares * (self.inner_high - self.inner_low)[owner])


class Fault(Exception):
    """The rates make no sense at `clock`, and may make none from `since` on."""

    def __init__(self, course: int, since: float, clock: float, span: Span | None = None) -> None:
        super().__init__()
        self.course = course
        self.since = since
        self.clock = clock
        self.span = span  # of the formula to blame, if floats cannot hit the very instant

    @classmethod
    def first(cls, wrong: Segments, clock: Floats, span: Span | None = None) -> "Fault":
        first = np.lexsort((clock, wrong.course))[0]
        return cls(int(wrong.course[first]), float(wrong.inner_low[first]), float(clock[first]), span)
