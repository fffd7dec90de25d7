"""A tape under construction. It starts with the stages of the observations, which all queries share."""

from bisect import bisect_right
from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.products import at_entries, with_sink
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.timeline.possibility import Possibility
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.timeline import NO_ACTION
from icthmc_dsl.plan.tape import NONE, STAGE, Equations, Limit, Table

if TYPE_CHECKING:
    from icthmc_dsl.horizon.linear import Factoriser

Solution = TypeVar("Solution")

_NO_ROW = Rows(np.zeros(2, dtype=np.int64), np.zeros(0, dtype=np.int64), np.zeros(0), np.zeros(0))
_NO_STAGE = np.full(STAGE.itemsize // 8, NONE).view(STAGE)


class Leg(NamedTuple):
    """The chain that holds up to one of a query's times, and how its states are renamed there."""

    first_rate_set: int  # that of the first regime
    states: int
    relabel: int = NONE
    first_with_sink: int = NONE  # the same rate sets for the gaps before a reading, if entries are exact
    first_action: int = NONE  # the rate sets of the problem's actions follow each other
    first_at_entries: int = NONE  # those for the jump at an exact entry


class _Pile:
    """Arrays that will lie end to end."""

    def __init__(self, empty: np.ndarray) -> None:
        self._parts = [empty]
        self._count = 0

    def add(self, part: np.ndarray) -> int:
        self._parts.append(part)
        self._count += len(part)
        return self._count - len(part)

    def joined(self) -> np.ndarray:
        return np.concatenate(self._parts)


class TapeBuilder:
    def __init__(
        self, problem: Problem, tolerance: float, preconditioner: "Factoriser | None", is_dry: bool = False
    ) -> None:
        self.problem = problem
        self.tolerance = tolerance
        self.preconditioner = preconditioner
        self._is_dry = is_dry
        self.equations: list[Equations] = []
        self.possibility = Possibility.of(problem)
        self.families: list[Regimes] = []
        self.regime_of_rate_set: list[int] = []  # for an action's, the number of the action
        self._first_rate_sets: list[int] = []
        self._known_families: dict[Hashable, int] = {}
        # These come first, so that an initial set's number is that of its rate set.
        self.add_family("initial", lambda: problem.initial or Regimes.of(_NO_ROW))
        self.plain = self.add_leg("plain", lambda rates: rates)
        self.trunk = self._trunk() if len(problem.timeline.times) else _NO_STAGE[:0]
        self.stages = [self.trunk]
        self.stage_count = len(self.trunk)
        self.payoffs: list[tuple[int, ...]] = []
        self.values = _Pile(np.zeros(0))
        self.relabellings = _Pile(np.zeros(0, dtype=np.int64))
        self.more_likelihoods: list[tuple[int, Floats]] = []  # a row of the problem's, and its new greatest
        self.limits: list[Limit] = []
        self.has_uncertain_payoff = False

    def _trunk(self) -> Table:
        timeline = self.problem.timeline
        stages = crossings(self.plain.first_rate_set + timeline.regime_before, timeline.duration)
        if self.plain.first_with_sink != NONE:
            legs = np.array([self.plain])
            add_entries(stages, legs, timeline.regime_before, timeline.is_recorded, timeline.is_entry)
        add_taken(stages, self.plain.first_action, timeline.action)
        stages["time"] = timeline.times
        stages["likelihood"] = timeline.row
        stages["box"] = self.possibility.support
        return stages

    def solved(self, equations: Equations, solve: Callable[[], Solution], stand_in: Solution) -> Solution:
        """The one way to an infinite horizon's values. A dry plan only notes what it would solve."""
        self.equations.append(equations)
        return stand_in if self._is_dry else solve()

    def possible_before(self, job: np.void, position: int) -> Bools:
        """The states that are possible at the stage just before a position, or at the job's start."""
        if position > job["first"]:
            return self.possibility.supports[self.possibility.support[position - 1]]
        if job["origin"] >= 0:
            return np.arange(len(self.problem.states)) == job["origin"]
        return self.possibility.supports[job["initial_box"]]

    def add_family(self, key: Hashable, build: Callable[[], Regimes], first_regime: int = 0) -> int:
        """The first rate set of some regimes, which are built only if their key is new."""
        if key not in self._known_families:
            self._known_families[key] = len(self.regime_of_rate_set)
            self._first_rate_sets.append(len(self.regime_of_rate_set))
            self.families.append(build())
            self.regime_of_rate_set += range(first_regime, first_regime + len(self.families[-1]))
        return self._known_families[key]

    def add_leg(self, key: Hashable, built_on: Callable[[Regimes], Regimes]) -> Leg:
        """For a chain that is built on the model's, and may have to cross the gaps between readings."""
        problem = self.problem
        first = self.add_family(key, lambda: built_on(problem.rates))
        rates = self.families[self._first_rate_sets.index(first)]
        leg = Leg(first, rates.size, first_action=self.add_actions(key, built_on))
        if not problem.exact.any():
            return leg
        entering = at_entries(rates, problem.exact)
        return leg._replace(
            first_with_sink=self.add_family(("sink", key), lambda: with_sink(rates, problem.exact)),
            first_at_entries=first
            if entering is rates
            else self.add_family(("entry", key), lambda: entering),
        )

    def add_actions(self, key: Hashable, built_on: Callable[[Regimes], Regimes]) -> int:
        firsts = [
            self.add_family(("action", number, key), partial(built_on, Regimes.of(action)), number)
            for number, action in enumerate(self.problem.actions)
        ]
        return firsts[0] if firsts else NONE

    def rate_set_rows(self, rate_set: int) -> Rows:
        family, regime = self._place_of(rate_set)
        return family[regime]

    def rate_set_regime(self, rate_set: int) -> Regimes:
        family, regime = self._place_of(rate_set)
        return family if len(family) == 1 else family.take(np.array([regime]))

    def _place_of(self, rate_set: int) -> tuple[Regimes, int]:
        family = bisect_right(self._first_rate_sets, rate_set) - 1
        return self.families[family], rate_set - self._first_rate_sets[family]

    def add_stages(self, stages: Table, counts: Ints | Bools) -> tuple[Ints, Ints]:
        """Append `counts[i]` stages for case i, and return where each case's begin and end."""
        counts = counts.astype(np.int64)
        ends = self.stage_count + counts.cumsum()
        self.stages.append(stages)
        self.stage_count += len(stages)
        return ends - counts, ends

    def stages_between(self, first: int, end: int) -> Table:
        """Some that were added together."""
        begin = self.stage_count
        for stages in reversed(self.stages):
            begin -= len(stages)
            if begin <= first:
                break
        return stages[first - begin : end - begin] if end > first else self.trunk[:0]

    def add_likelihood(self, row: int, ruled_out: Bools) -> int:
        self.more_likelihoods.append((row, np.where(ruled_out, -np.inf, self.problem.log_likelihood[row])))
        return len(self.problem.log_likelihood) + len(self.more_likelihoods) - 1

    def allows(self, likelihood: int) -> Bools:
        extra = likelihood - len(self.problem.log_likelihood)
        return (
            self.more_likelihoods[extra][1] if extra >= 0 else self.problem.log_likelihood[likelihood]
        ) > -np.inf

    def add_payoff(self, *ends: Floats) -> int:
        """The four PAYOFF_ENDS, of which some may be one array."""
        places = {key: self.values.add(end) for key, end in {id(end): end for end in ends}.items()}
        self.payoffs.append((len(ends[0]), *(places[id(end)] for end in ends)))
        return len(self.payoffs) - 1

    def add_payoffs(self, ends: Floats) -> Ints:
        """From the four PAYOFF_ENDS x payoffs x states."""
        _, count, width = ends.shape
        places = self.values.add(ends.ravel()) + width * np.arange(4 * count).reshape(4, count)
        self.payoffs += zip([width] * count, *places.tolist(), strict=True)
        return np.arange(len(self.payoffs) - count, len(self.payoffs))

    def add_limits(self, payoff: int, regimes: Ints, is_probability: bool, is_level: bool) -> Ints:
        rates = self.problem.rates
        results = self.add_payoffs(np.zeros((4, len(regimes), rates.size)))
        self.limits += [
            Limit(payoff, result, self.plain.first_rate_set + regime, rates[regime], is_probability, is_level)
            for result, regime in zip(results.tolist(), regimes.tolist(), strict=True)
        ]
        return results


def crossings(rate_set: Ints, duration: Floats) -> Table:
    """Stages that only cross a gap."""
    stages = _NO_STAGE.repeat(len(duration))
    stages["rate_set"], stages["duration"] = rate_set, duration
    return stages


def add_entries(stages: Table, legs: Ints, regime: Ints, is_recorded: Bools, is_entry: Bools) -> None:
    """The exact entries that end the gaps, or their lack. `legs` has a `Leg` for each, or one for all."""
    first_rate_set, states, _, first_with_sink, _, first_at_entries = legs.T
    stages["entry"] = np.where(is_entry, first_at_entries + regime, NONE)
    stages["rate_set"] = np.where(is_recorded, first_with_sink, first_rate_set) + regime
    stages["sink"] = np.where(is_recorded, states, NONE)


def add_taken(stages: Table, first_action: Ints | int, action: Ints) -> None:
    """The actions that end the gaps."""
    stages["entry"] = np.where(action == NO_ACTION, stages["entry"], first_action + action)
