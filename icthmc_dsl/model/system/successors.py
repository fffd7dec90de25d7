"""One step of the search: all firings out of a batch of states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Ints, distinct, ranges
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.system import exact
from icthmc_dsl.model.system.combinations import Combinations
from icthmc_dsl.model.system.linear import conjuncts
from icthmc_dsl.model.system.lists import RowLists
from icthmc_dsl.model.system.packing import Packing
from icthmc_dsl.model.system.quantities import Quantities
from icthmc_dsl.model.system.system import System

_BATCH_CELLS = 2**20  # a batch's tables stay near the processor's cache


class Firings(NamedTuple):
    sources: Ints  # places in the batch, in order
    codes: NDArray  # as `Combinations` gives them
    targets: Ints  # keys


class Successors:
    def __init__(self, system: System) -> None:
        self.packing = Packing(system.variables)
        self.combinations = Combinations(system)
        self._variables = system.variables
        self._quantities = quantities = Quantities(system.variables, system.span)
        self._transitions = transitions = self.combinations.transitions
        self._guards = RowLists([list(map(quantities.condition, conjuncts(t.guard))) for t in transitions])
        self._rates = RowLists([self._rate_conditions(each.has_rate) for each in transitions])
        self._explored_while = system.explored_while
        if system.explored_while is not None:
            self._goes_on = RowLists([list(map(quantities.condition, conjuncts(system.explored_while)))])

        self._updates = [(each, update) for each in transitions for update in each.updates]
        self._update_counts = np.array([len(each.updates) for each in transitions], dtype=np.int64)
        self._first_updates = self._update_counts.cumsum() - self._update_counts
        places = quantities.linear.places
        layout = [(places[each.variable], *quantities.number(each.value)) for _, each in self._updates]
        self._places, self._rows, self._constants = np.array(layout, dtype=np.int64).reshape(-1, 3).T.copy()
        quantities.close()

        cells = len(system.variables) + quantities.cells + self._guards.cells // 8 + len(self._updates)
        self.batch_size = max(_BATCH_CELLS // (cells + 1), 1)

    def of(self, keys: Ints) -> Firings:
        """Raises ModelError."""
        values = self.packing.unpack(keys)
        table = self._quantities.at(values)
        is_firing = self._firing(values, table)
        states, transitions = np.divmod(is_firing.T.ravel().nonzero()[0], max(len(is_firing), 1))
        steps = self._steps(values, table, states, transitions)
        sources, codes, steps = self.combinations.combine(states, transitions, steps)
        return Firings(sources, codes, keys[sources] + steps)

    def _rate_conditions(self, rate: Expression) -> list[int]:
        """A product is taken apart only if each factor has a value everywhere, or 0 / 0 would pass for 0."""
        parts = list(self._quantities.linear.factors(rate))
        is_total = all(map(self._quantities.linear.test, parts))
        return list(map(self._quantities.condition, parts if is_total or len(parts) == 1 else [rate]))

    def _firing(self, values: Ints, table: Ints) -> Bools:
        """For each transition and state."""
        may_hold, is_unsettled = self._quantities.may_hold(table)
        is_enabled = self._guards.all(may_hold)
        has_rate = self._rates.all(may_hold)
        if self._explored_while is not None:
            goes_on = self._goes_on.all(may_hold)
            if is_unsettled is not None:
                self._settle(
                    goes_on, goes_on & self._goes_on.any(is_unsettled), [self._explored_while], values
                )
            is_enabled &= goes_on
        if is_unsettled is not None:
            guards = [each.guard for each in self._transitions]
            self._settle(is_enabled, is_enabled & self._guards.any(is_unsettled), guards, values)
            is_needed = self.combinations.with_partners(is_enabled & has_rate)
            rates = [each.has_rate for each in self._transitions]
            self._settle(has_rate, is_needed & self._rates.any(is_unsettled), rates, values)
        return self.combinations.with_partners(is_enabled & has_rate)

    def _settle(self, truth: Bools, is_open: Bools, conditions: Sequence[Expression], values: Ints) -> None:
        for row in np.flatnonzero(is_open.any(axis=1)).tolist():
            truth[row, is_open[row]] = exact.holds(conditions[row], self._variables, values[:, is_open[row]])

    def _steps(self, values: Ints, table: Ints, states: Ints, transitions: Ints) -> Ints:
        """What each of these transitions adds to the key of its state."""
        packing, size = self.packing, values.shape[1]
        counts = self._update_counts[transitions]
        updates = ranges(self._first_updates[transitions], counts)
        owners = np.arange(len(states)).repeat(counts)
        columns, places = states[owners], self._places[updates]
        results = table.take(self._rows[updates] * size + columns) + self._constants[updates]
        is_outside = (results < packing.lows[places]) | (results > packing.highs[places])
        if is_outside.any():
            for update in distinct(updates[is_outside]).tolist():
                redone = is_outside & (updates == update)
                transition, written = self._updates[update]
                results[redone] = exact.updated(
                    transition, written, self._variables, values[:, columns[redone]]
                )
        changes = (results - values.take(places * size + columns)) << packing.shifts[places]
        steps = np.zeros(len(states) * packing.width, dtype=np.int64)
        words = owners if packing.width == 1 else owners * packing.width + packing.words[places]
        np.add.at(steps, words, changes)
        return steps.reshape(-1, packing.width)
