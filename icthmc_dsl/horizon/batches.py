"""Many regimes of one small chain at once (docs/method.md, "Many regimes").

Every rate is an interval that is 0 at both ends or at neither, so all processes have the same graph.
No regime's arithmetic depends on another's, so neither do the last bits of its bounds.
"""

from collections.abc import Callable

import numpy as np

from icthmc_dsl.horizon.policy import Policy
from icthmc_dsl.horizon.totals import Enclosure
from icthmc_dsl.horizon.values import Values
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.queries.functions import Function

MOST_ROUNDS = 20  # a policy usually settles in three; one that does not fails its proof
MARGIN = 2e-13  # of a row's size: several times the rounding in an elimination of 40 states
TIED = 1e-15  # of the values at an edge's ends: a few roundings


class Batch:
    """The regimes side by side, as one chain. Arrays are regimes x states, and NaN where a proof fails."""

    def __init__(self, regimes: Regimes, paid: Function) -> None:
        count, edges = regimes.lower.shape
        copies = np.arange(count)[:, None]
        self._shape = count, regimes.size
        self._rows = Rows(
            np.append(edges * copies + regimes.start[:-1], count * edges),
            (regimes.size * copies + regimes.target).ravel(),
            regimes.lower.ravel(),
            regimes.upper.ravel(),
        )
        self._policy = Policy(self._rows)
        self._cost = np.tile(paid.states, count)
        self._amounts = np.tile(np.zeros(edges) if paid.edges is None else paid.edges, count)
        self._cell = self._rows.source * regimes.size + np.tile(regimes.target, count)

    def least_total(self, moving: Bools) -> Enclosure:
        """What is paid until the chain leaves `moving`, as it must."""

        def totals(shift: Floats | float) -> Floats:
            return self._solver(moving)(self._payments() + shift)

        sizes = self._sizes(self._optimise(lambda: totals(0.0))) + np.abs(self._amounts)
        margin = MARGIN * (self._policy.row_sums(sizes) + np.abs(self._cost)).reshape(self._shape)
        low = self._optimise(lambda: totals(-margin))
        high = totals(margin)
        holds = (self._least_drift(low) >= 0) & (self._most_drift(high) <= 0)
        is_proved = holds[:, moving].all(axis=1, keepdims=True)
        return Enclosure(np.where(is_proved, low, np.nan), np.where(is_proved, high, np.nan))

    def least_average(self, recurrent: Bools) -> Enclosure:
        """For a chain with one closed class."""
        reference = int(recurrent.argmax())
        others = recurrent & (np.arange(len(recurrent)) != reference)

        def relative_values() -> Floats:
            solve, payments = self._solver(others), self._payments()
            totals, waits = solve(payments), solve(np.ones(self._shape))
            paid, waited = (self._ahead(each)[:, reference] for each in (totals, waits))
            return totals - ((payments[:, reference] + paid) / (1 + waited))[:, None] * waits

        values = self._optimise(relative_values)
        low = self._least_drift(values)[:, recurrent].min(axis=1, keepdims=True)
        high = self._most_drift(values)[:, recurrent].max(axis=1, keepdims=True)
        return Enclosure(np.broadcast_to(low, self._shape), np.broadcast_to(high, self._shape))

    def _optimise(self, evaluate: Callable[[], Floats]) -> Floats:
        """A regime that has settled gets the same values in each further round."""
        for _ in range(MOST_ROUNDS):
            values = evaluate()
            changes = values.take(self._rows.target) - values.take(self._rows.source) + self._amounts
            if not self._policy.improve(changes, TIED * self._sizes(values)):
                break
        return values

    def _sizes(self, values: Floats) -> Floats:
        return np.abs(values.take(self._rows.target)) + np.abs(values.take(self._rows.source))

    def _payments(self) -> Floats:
        return (self._cost + self._policy.row_sums(self._amounts)).reshape(self._shape)

    def _ahead(self, values: Floats) -> Floats:
        return self._policy.row_sums(values.take(self._rows.target)).reshape(self._shape)

    def _solver(self, moving: Bools) -> Callable[[Floats], Floats]:
        """Elimination with no subtractions, as in `linear.elimination`, under the chosen rates."""
        count, size = self._shape
        cells = np.bincount(self._cell, self._policy.rate, count * size * size)
        table = cells.astype(np.float64, copy=False).reshape(count, size, size)
        exits = np.ones(self._shape)
        shares = {}
        later = moving.copy()
        for state in np.flatnonzero(moving).tolist():
            later[state] = False
            table[:, state, state] = 0
            exits[:, state] = table[:, state].sum(axis=1)
            sources = np.flatnonzero(later)
            share = table[:, sources, state] / exits[:, state, None]
            table[:, sources] += share[:, :, None] * table[:, state, None]
            table[:, sources, state] = 0
            shares[state] = sources, share

        def solve(payments: Floats) -> Floats:
            right = payments.copy()
            for state, (sources, share) in shares.items():
                right[:, sources] += share * right[:, state, None]
            values = np.zeros(self._shape)
            for state in reversed(shares):
                ahead = (table[:, state] * values).sum(axis=1)
                values[:, state] = (right[:, state] + ahead) / exits[:, state]
            return values

        return solve

    def _least_drift(self, values: Floats) -> Floats:
        changes = self._changes(values, -1)
        return self._policy.cheapest(changes).drift(self._cost, changes, -1).reshape(self._shape)

    def _most_drift(self, values: Floats) -> Floats:
        return self._policy.drift(self._cost, self._changes(values, 1), 1).reshape(self._shape)

    def _changes(self, values: Floats, sign: int) -> Floats:
        exact = Values(values.size, self._rows.source, self._rows.target)
        exact.set(values.ravel(), np.zeros(values.size))
        return exact.rounded_differences(sign, self._amounts)
