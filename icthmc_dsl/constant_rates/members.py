"""A point of the search, as the ordinary chain that it stands for."""

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.model.parameters.copies import Copies
from icthmc_dsl.model.timeline.timeline import NO_ROW
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Course:
    """A lone case's rates: `regime[k]` holds from `times[k]` on, and the last until `end`."""

    rates: Regimes
    times: Floats
    regime: Ints
    end: float

    @classmethod
    def of(cls, rates: Regimes, copies: Copies) -> "Course":
        timeline = copies.problem.timeline
        times = np.append(timeline.starts, timeline.times)
        regime = np.append(timeline.first_regime, timeline.regime)
        if hidden := copies.cases.hidden:
            times, regime = np.append(times, hidden.times), np.append(regime, hidden.regime)
        # Rates that follow time are laid out only as far as the case needs, whatever is done later.
        last_reading = timeline.times.max(initial=timeline.starts[0], where=timeline.row != NO_ROW)
        end = np.inf if copies.problem.segments is None else max(last_reading, copies.cases.horizon[0])
        if rates.curves and rates.curves.count[regime[-1]].any():
            end = min(end, rates.curves.centre[regime[-1]] + rates.curves.radius[regime[-1]])
        return cls(rates, times, regime, float(end))

    def at(self, time: float) -> Rows:
        if not self.times[0] <= time <= self.end:
            raise ValueError(f"the rates are known from {self.times[0]:g} to {self.end:g}, not at {time:g}")
        rates = self.rates
        edges = np.arange(len(rates.target))
        regime = np.full_like(edges, self.regime[self.times.searchsorted(time, side="right") - 1])
        values = rates.known_at(regime, edges, np.full(len(edges), time))
        return Rows(rates.start, rates.target, values, values)


@dataclass(frozen=True, eq=False)
class Member:
    """One chain whose uncertain numbers are constant, and the value that it gives a row of the results."""

    value: float
    rates: Rows  # from the start on, unless they change with the covariates or with time
    course: Course
    initial: Floats
    parameters: dict[str, float]  # those that the rates use
    outputs: dict[str, dict[str, dict[Value, float]]]  # by output, state, and parameter or category
    actions: dict[str, dict[str, dict[str, float]]]  # imprecise chances, by action, state and outcome

    @property
    def matrix(self) -> Floats:
        """The rate matrix, whose rows add up to 0."""
        return _matrix(self.rates)

    def matrix_at(self, time: float) -> Floats:
        """Raises ValueError for a time that the query did not need."""
        return _matrix(self.course.at(time))

    @property
    def later_rates(self) -> dict[float, Rows]:
        """By the time from which they hold. Raises ValueError if they change smoothly."""
        times, regime, rates = self.course.times, self.course.regime, self.course.rates
        if rates.curves:
            raise ValueError("these rates change smoothly; ask for `matrix_at(time)`")
        return {float(times[k]): rates[regime[k]] for k in np.flatnonzero(np.diff(regime)) + 1}

    @property
    def later_matrices(self) -> dict[float, Floats]:
        return {time: _matrix(rates) for time, rates in self.later_rates.items()}


def _matrix(rates: Rows) -> Floats:
    moves = rates.lower * (rates.source != rates.target)
    matrix = np.diag(0.0 - np.bincount(rates.source, moves, rates.size)).astype(np.float64)
    np.add.at(matrix, (rates.source, rates.target), moves)
    return matrix
