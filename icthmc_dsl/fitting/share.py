"""Some subjects, with all that their likelihood needs. It can be sent to another machine."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from icthmc_dsl.engine.likelihood.passes import run_passes
from icthmc_dsl.engine.likelihood.tables import (
    ENTRY,
    LINES,
    NONE,
    Flow,
    Gaps,
    Labels,
    Steps,
    Transitions,
    Values,
)
from icthmc_dsl.fitting.gaps import tabled
from icthmc_dsl.fitting.labelling import Labelling, at_positions, only
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.products import with_sink
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.fitting import Posed
from icthmc_dsl.model.parameters.numbers import Numbers
from icthmc_dsl.model.timeline.timeline import NO_ROW, Timeline
from icthmc_dsl.records import dataclass

_GAUSS = 0.5 + np.array([-1, 1]) * 3**0.5 / 6


class Pieces(NamedTuple):
    """Of the gaps in which rates follow time, in order. Their ends are fractions of a point's gap."""

    point: Ints
    low: Floats
    high: Floats

    def halved(self, which: Bools) -> "Pieces":
        at, middle = np.flatnonzero(which), ((self.low + self.high) / 2)[which]
        low, high = np.insert(self.low, at + 1, middle), np.insert(self.high, at, middle)
        return Pieces(self.point.repeat(1 + which), low, high)


class Numeric(NamedTuple):
    """The log-likelihoods that have no formula, and their derivatives by the `numeric_coordinates`."""

    values: Floats
    slopes: Floats


class Passed(NamedTuple):
    log_likelihoods: Floats  # of each subject
    scores: Floats  # blocks of steps x fitted numbers
    impossible_row: int  # the table's first that the values rule out, or NO_ROW


class _Lowered(NamedTuple):
    steps: Steps
    point: Ints  # of each step
    gaps: Gaps
    labels: Labels
    labelling: Labelling
    blank: Values
    chance_count: int  # the first labels are rates and chances


@dataclass(frozen=True, eq=False)
class Share:
    timeline: Timeline  # its rows, regimes and initial sets count within the share
    rows: Ints  # the table's
    exact: Bools
    rates: Regimes
    initial: Floats  # sets x states
    actions: tuple[Rows, ...]
    log_likelihood: Floats
    rate_numbers: Numbers
    initial_numbers: Numbers
    action_numbers: tuple[Numbers, ...]
    likelihood_numbers: Numbers
    is_numeric: Bools  # rows x states
    numeric_coordinates: Ints
    pieces: Pieces
    block_length: int  # in points

    @classmethod
    def of(
        cls, posed: Posed, initial: Floats, timeline: Timeline, numeric_coordinates: Ints, block_length: int
    ) -> "Share":
        problem = posed.problem
        rows = timeline.row[timeline.row != NO_ROW]
        regimes, regime = np.unique(np.append(timeline.first_regime, timeline.regime), return_inverse=True)
        sets, own_set = np.unique(timeline.initial, return_inverse=True)
        timeline = replace(
            timeline,
            initial=own_set,
            first_regime=regime[: len(own_set)],
            regime=regime[len(own_set) :],
            row=np.where(timeline.row == NO_ROW, NO_ROW, (timeline.row != NO_ROW).cumsum() - 1),
        )
        rates = problem.rates.take(regimes)
        follows = rates.curves.count.sum(axis=1) > 0 if rates.curves else np.zeros(len(rates), bool)
        smooth = np.flatnonzero(follows[timeline.regime_before] & (timeline.duration > 0))
        logs = problem.log_likelihood[rows]
        return cls(
            timeline,
            rows,
            problem.exact,
            rates,
            initial[sets],
            tuple(problem.actions),
            logs,
            only(posed.rates, posed.rates.number[regimes]),
            only(posed.initial, posed.initial.number[sets % len(posed.initial.number)]),
            tuple(posed.actions),
            only(posed.log_likelihoods, posed.log_likelihoods.number[rows]),
            np.zeros(logs.shape, bool) if posed.is_numeric is None else posed.is_numeric[rows],
            numeric_coordinates,
            Pieces(smooth, np.zeros(len(smooth)), np.ones(len(smooth))),
            block_length,
        )

    def passed(
        self, numbers: Floats, numeric: Numeric | None, stop: Bools, has_scores: bool = True
    ) -> Passed:
        steps, point, gaps, labels, _, _, chance_count = self._lowered
        values = self.values(numbers, numeric)
        logs = np.full(len(steps.initial), -np.inf)
        scores = np.zeros(((steps.block.max(initial=0) + 1) * has_scores, len(numbers)))
        if not ((values.value < np.inf).all() and (values.value[:chance_count] >= 0).all()):
            return Passed(logs, scores, NO_ROW)
        failures = np.full(len(logs), NONE)
        messages = np.empty((np.diff(steps.offsets).max() + 2, LINES, len(self.exact) + 1))
        table = Transitions.of(gaps, labels)
        run_passes(steps, labels, values, Flow.of(labels), table, messages, stop, logs, failures, scores)
        if not len(failed := failures[failures != NONE]):
            return Passed(logs, scores, NO_ROW)
        later = self.timeline.row[point[failed[0]] :]
        return Passed(logs, scores, int(self.rows[later[later != NO_ROW][0]]))

    def values(self, numbers: Floats, numeric: Numeric | None = None) -> Values:
        values = self._lowered.labelling.filled(self._lowered.blank, numbers)
        if numeric:  # their labels come last
            values.value[len(values.value) - numeric.values.size :] = numeric.values
            values.slope[len(values.slope) - numeric.slopes.size :] = numeric.slopes.ravel()
        return values

    @property
    def rate_labels(self) -> Ints:
        """A line for each regime, and then two for each piece."""
        return self._lowered.labels.rates

    def integrals(self, numbers: Floats) -> Floats:
        """Pieces x edges: of the rates, by Gauss's rule."""
        point, low, high = self.pieces
        rates = self.values(numbers).value[self.rate_labels[len(self.rates) :]]
        return (rates[::2] + rates[1::2]) * ((high - low) * self.timeline.duration[point] / 2)[:, None]

    @cached_property
    def _lowered(self) -> _Lowered:
        labelling, rates = Labelling(), self.rates
        rate_labels = labelling.of_table(*self._rates_at_nodes())
        initial = labelling.of_table(self.initial_numbers, self.initial)
        chances = [
            labelling.of_table(numbers, action.upper).ravel()
            for numbers, action in zip(self.action_numbers, self.actions, strict=True)
        ]
        chance_count = labelling.count
        likelihoods = labelling.of_table(self.likelihood_numbers, self.log_likelihood)
        count = int(self.is_numeric.sum())
        coordinates = np.tile(self.numeric_coordinates, (count, 1))
        likelihoods[self.is_numeric] = labelling.new(np.zeros(count), coordinates)
        parts = [rates[0], *self.actions]
        labels = Labels(
            source=np.concatenate([each.source for each in parts]),
            target=np.concatenate([each.target for each in parts]),
            sunk=with_sink(rates[0], self.exact).target,
            action_start=np.cumsum([len(each.target) for each in parts]),
            chances=np.concatenate([np.full(len(rates.target), NONE), *chances]),
            rates=rate_labels,
            initial=initial,
            log_likelihoods=likelihoods,
        )
        # numba compiles anew for each layout.
        labels = Labels(*(np.array(each, dtype=np.int64, order="C") for each in labels))
        return _Lowered(*self._steps(), labels, labelling, labelling.blank(), chance_count)

    def _rates_at_nodes(self) -> tuple[Numbers, Floats]:
        timeline, rates, (point, low, high) = self.timeline, self.rates, self.pieces
        if not (rates.curves and len(point)):
            return self.rate_numbers, rates.lower / 2 + rates.upper / 2
        fraction = (low[:, None] + (high - low)[:, None] * _GAUSS).ravel()
        point = point.repeat(2)
        times = timeline.time_before(timeline.subject[point], point) + fraction * timeline.duration[point]
        regime = np.append(np.arange(len(rates)), timeline.regime_before[point])
        times = np.append(rates.curves.centre, times)
        radius = rates.curves.radius[regime]
        position = (times - rates.curves.centre[regime]) / np.where(radius > 0, radius, 1)
        numbers = at_positions(self.rate_numbers, regime, position)
        known = rates.lower[regime] / 2 + rates.upper[regime] / 2
        line, edge = np.nonzero((numbers.number < 0) & (radius > 0)[:, None])
        known[line, edge] = rates.known_at(regime[line], edge, times[line])
        return numbers, known

    def _steps(self) -> tuple[Steps, Ints, Gaps]:
        timeline, pieces = self.timeline, self.pieces
        halves = 2 * np.bincount(pieces.point, minlength=len(timeline.times))
        ends = np.maximum(halves, 1).cumsum()
        point = np.arange(len(ends)).repeat(np.maximum(halves, 1))
        duration, regime = timeline.duration[point], timeline.regime_before[point]
        other = regime.copy()
        is_half = halves[point] > 0
        node = np.arange(2 * len(pieces.point))
        duration[is_half] *= ((pieces.high - pieces.low) / 2).repeat(2)
        regime[is_half] = len(self.rates) + node
        other[is_half] = len(self.rates) + (node ^ 1)
        jump, row = np.full((2, len(point)), NONE)
        jump[ends - 1] = np.where(timeline.is_entry, ENTRY, timeline.action)
        row[ends - 1] = timeline.row
        place = np.arange(len(ends)) - timeline.offsets[timeline.subject]
        block = (place % self.block_length == 0).cumsum() - 1
        offsets = np.append(0, ends)[timeline.offsets]
        gap, gaps = tabled(regime, duration, ~is_half, self.log_likelihood > -np.inf, len(self.rates.target))
        steps = Steps(offsets, timeline.initial.copy(), duration, regime, other, jump, row, block[point], gap)
        return steps, point, gaps
