"""Categories whose probabilities lie in intervals and add up to 1."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from icthmc_dsl.model.arrays import EPSILON, Floats, number_rows
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.discrete import SUM_SLACK, Categorical
from icthmc_dsl.model.outputs.distribution import Distribution, Fault, Parameter, Ranges
from icthmc_dsl.model.outputs.formula import Formula
from icthmc_dsl.model.outputs.imprecise import Ends, Imprecise, order_fault
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.model.outputs.varying import is_same
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class CredalCategorical(Imprecise):
    """The ends are arrays of fractions, so that a zero is exact. With covariates they are floats."""

    intervals: Ends

    has_masses = True
    takes_any_number = False

    @property
    def labels(self) -> frozenset[Value]:
        return frozenset(self.intervals)

    @property
    def ends(self) -> Ends:
        return self.intervals

    def faults(self) -> Iterator[Fault]:
        yield from (order_fault(_floats(low), _floats(high)) for low, high in self.intervals.values())
        least, most = map(_floats, self._totals)
        yield Fault("the sum of the probabilities' lower ends", "at most 1", least, least - 1 <= SUM_SLACK)
        yield Fault("the sum of the probabilities' upper ends", "at least 1", most, 1 - most <= SUM_SLACK)

    def member(self, coordinates: Sequence[Parameter], are_coupled: bool = False) -> Distribution:
        """Each label in turn is placed in the range that the earlier ones leave it."""
        ends = [(_floats(low), _floats(high)) for low, high in self.intervals.values()]
        if are_coupled and self.sums:
            pairs = zip(self.intervals, ends, coordinates, strict=True)
            return Categorical({label: low + share * (high - low) for label, (low, high), share in pairs})
        chosen: list[Floats] = []
        for place, ((low, high), coordinate) in enumerate(zip(ends, coordinates, strict=True), 1):
            later = ([end[side] for end in ends[place:]] for side in (1, 0))
            least, most = (np.clip(self._minus(1.0, sum(chosen + rest)), low, high) for rest in later)
            chosen.append(least + coordinate * (most - least))
        return Categorical(dict(zip(self.intervals, chosen, strict=True)))

    def member_formula(self, coordinates: Sequence[Formula], are_coupled: Sequence[bool]) -> Distribution:
        ends = list(self.intervals.values())
        chosen: list[Any] = []
        for place, ((low, high), share) in enumerate(zip(ends, coordinates, strict=True), 1):
            if not all(are_coupled) and fm.between(low, high, share) is not low:
                rests = (1 - fm.total([*chosen, *(end[side] for end in ends[place:])]) for side in (1, 0))
                low, high = [fm.call("min", fm.call("max", rest, low), high) for rest in rests]
            chosen.append(fm.between(low, high, share))
        return Categorical(
            dict(zip(self.intervals, chosen if all(are_coupled) else fm.rescaled(chosen), strict=True))
        )

    @property
    def sums(self) -> list[list[Value]]:
        if not _is_exact(next(iter(self.intervals.values()))[0]):
            return []
        least, most = self._totals
        return [list(self.intervals)] if np.all((least <= 1) & (most >= 1)) else []

    @property
    def is_open(self) -> bool:
        """The sum settles a lone interval."""
        return sum(not is_same(*pair) for pair in self.intervals.values()) > 1

    def log_mean(self, logs: Sequence[Parameter]) -> Floats:
        """The extreme mean of a value for each label: the best labels in turn take what they can."""
        lows, highs = ([_floats(end) for end in side] for side in zip(*self.intervals.values(), strict=True))
        values, low, high = np.split(np.array(np.broadcast_arrays(*logs, *lows, *highs)), 3)
        order = np.argsort(values if self.is_least else -values, axis=0)
        values, low, high = (np.take_along_axis(each, order, axis=0) for each in (values, low, high))
        taken = low.sum(axis=0) + np.cumsum(high - low, axis=0) - (high - low)
        weights = low + np.clip(self._minus(1.0, taken), 0, high - low)
        terms = np.where(weights > 0, np.log(weights) + values, -np.inf)
        return np.logaddexp.reduce(terms, axis=0) - np.log(weights.sum(axis=0))

    def log_mass(self, points: Floats) -> Parameter:
        return self._log_chance([points == (np.nan if isinstance(x, str) else x) for x in self.intervals])

    def log_probability(self, ranges: Ranges) -> Parameter:
        return self._log_chance([ranges.contain(np.nan if isinstance(x, str) else x) for x in self.intervals])

    def log_of_set(self, values: Sequence[Value], is_mass: Any) -> Parameter:
        return self._log_chance([np.array([[label in values]]) for label in self.intervals])

    def log_mass_of_label(self, label: str) -> Parameter:
        return self.log_of_set([label], True)

    def _log_chance(self, inside: Sequence[Any]) -> Floats:
        """`inside` says for each label which rows' readings hold it."""
        chosen = np.hstack(inside)
        if not _is_exact(next(iter(self.intervals.values()))[0]):
            return np.log(self._chance(chosen))
        firsts, places = number_rows(chosen)  # fractions are slow, so equal rows are worked out once
        return np.log(self._chance(chosen[firsts]))[places]

    def _chance(self, chosen: Any) -> Floats:
        """A label set gets its own ends, unless the other labels leave it less or cannot take the rest."""
        least, most = self._totals
        scales = (np.maximum(least, 1), np.minimum(most, 1))
        side = 0 if self.is_least else 1
        pairs = list(zip(chosen.T[:, :, None], self.intervals.values(), strict=True))
        own = _floats(sum(np.where(rows, ends[side], 0) for rows, ends in pairs)) / _floats(scales[side])
        others = sum(np.where(rows, 0, ends[1 - side]) for rows, ends in pairs)
        left = self._minus(scales[1 - side], others) / _floats(scales[1 - side])
        return np.clip(np.maximum(own, left) if self.is_least else np.minimum(own, left), 0, 1)

    @cached_property
    def _totals(self) -> tuple[Any, Any]:
        lows, highs = zip(*self.intervals.values(), strict=True)
        return sum(lows), sum(highs)

    def _minus(self, whole: Any, part: Any) -> Floats:
        """In floats, what is left within the rounding of the sum is nothing."""
        rest = _floats(whole - part)
        return rest if _is_exact(part) else np.where(np.abs(rest) <= len(self.intervals) * EPSILON, 0, rest)


def _is_exact(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _floats(value: Any) -> Floats:
    return np.asarray(value, dtype=np.float64)
