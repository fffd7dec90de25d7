"""Policy iteration with a proof (docs/method.md, "Infinite horizons")."""

import numpy as np
from scipy.sparse import csr_array

from icthmc_dsl.horizon.linear import Factoriser, Iterative, elimination
from icthmc_dsl.horizon.policy import Policy
from icthmc_dsl.horizon.structure import jumps_to
from icthmc_dsl.horizon.values import Values
from icthmc_dsl.model.arrays import Floats, Ints, least_of_each
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.records import dataclass

STAYS = -1
MOST_ROUNDS = 2000  # only a guard against cycling: the proof does not need the best policy
REFINEMENTS = 3  # one solve for each of a value's two floats, and one to see that it has settled
MOST_ITERATIVE_REFINEMENTS = 16  # four digits each: twice what two floats hold
ROUGH_ROUNDS = 8  # with one iterative solve each; a policy usually settles in five
TIED = 1e-12  # a saving below this part of a row's size is left to the margins
SETTLED = 1e-6  # a last refinement above this part of the largest value shows that the solver diverges


@dataclass(frozen=True, eq=False)
class ShortestPath:
    """A stochastic shortest path: the least total of `cost`, plus `stay` of the node where the process ends.

    A node is a state, or an end component in which moving is free. `stay` is infinite where the
    process cannot end.
    """

    rows: Rows
    cost: Floats
    node: Ints
    stay: Floats
    amounts: Floats | float = 0.0  # paid at each jump along an edge


class Iteration:
    def __init__(self, problem: ShortestPath, solver: Factoriser = elimination) -> None:
        self._problem = problem
        self._solver = solver
        rows, node = problem.rows, problem.node
        self._from, self._to = node[rows.source], node[rows.target]
        self._values = Values(len(problem.stay), self._from, self._to)
        self._leaves = self._values.moves
        self._is_accurate = True
        # Each node is left through one of its states. At first that is on a shortest way to an end.
        self._exit = np.full(len(problem.stay), STAYS)
        distance = jumps_to(rows, np.isfinite(problem.stay[node]))
        passing = np.isinf(problem.stay)
        self._exit[passing] = least_of_each(node, distance)[passing]
        self._policy = Policy(rows)
        is_closer = distance[rows.target] < distance[rows.source]
        self._policy.improve(np.where(is_closer, -1.0, 0.0), 0 * rows.upper)
        # Where a rate may be zero, a rough guess could choose rates that never end.
        if isinstance(solver, Iterative) and ((rows.lower > 0) == (rows.upper > 0)).all():
            self._optimise_roughly()
        self._optimise(0.0, 0 * rows.upper)

    def bounds(self, margin: float) -> tuple[Floats, Floats] | None:
        """Solve with all costs a little lower and a little higher, and check that those enclose the truth."""
        if not self._is_accurate:
            return None
        weights = self._values.weights(self._problem.amounts)
        if not self._optimise(-margin, weights):
            return None
        low = self._values.rounded(-1)
        self._evaluate(margin, weights)
        node = self._problem.node
        return (low[node], self._values.rounded(1)[node]) if self._is_above() else None

    def _optimise_roughly(self) -> None:
        nothing = np.zeros(len(self._from))
        for _ in range(ROUGH_ROUNDS):
            self._evaluate(0.0, nothing, is_rough=True)
            weights = self._values.weights(self._problem.amounts)
            if not self._policy.improve(self._changes(), TIED * weights):
                return

    def _optimise(self, margin: float, weights: Floats) -> bool:
        """Return whether the values are proved to be low enough, which takes a margin."""
        for _ in range(MOST_ROUNDS):
            self._evaluate(margin, weights)
            if not (self._is_accurate and np.isfinite(self._values.leading).all()):
                self._is_accurate = False  # improving on noise would never end
                return False
            if margin and self._is_below():
                return True
            sizes = self._values.weights(self._problem.amounts)
            noise = 1e-15 * sizes  # a few roundings
            cost = self._changes() + margin * weights
            before = self._policy.row_sums(cost)
            self._policy.improve(cost, noise)
            # Tied rates would flip for ever, on errors that are far too small to fail the check.
            least_gain = (abs(margin) or TIED) / 4 * self._row_sizes(sizes)
            is_gain = before - self._policy.row_sums(cost) > least_gain
            if not (self._choose_exits(cost, noise, margin) or is_gain.any()):
                break
        return False

    def _changes(self) -> Floats:
        return self._values.differences + self._problem.amounts

    def _row_sizes(self, weights: Floats) -> Floats:
        return self._policy.row_sums(weights) + np.abs(self._problem.cost)

    def _choose_exits(self, cost: Floats, noise: Floats, margin: float) -> bool:
        """Let each end component stay, or leave through its best state. Return whether any changed."""
        node = self._problem.node
        stay = _shifted(self._problem.stay, margin)
        leaving = self._policy.row_sums(self._leaves)
        gain = np.where(leaving > 0, self._policy.row_sums(cost + 2 * noise) / leaving, np.inf)
        best = least_of_each(node, gain)
        stay_gain = (stay - self._values.leading) - self._values.trailing
        must_change = (self._exit != STAYS) & (leaving[self._exit] == 0)
        changes = (np.minimum(gain[best], stay_gain) < 0) | must_change
        stays = np.isfinite(stay) & (stay_gain <= gain[best])
        exits = np.where(changes, np.where(stays, STAYS, best), self._exit)
        has_changed = bool((exits != self._exit).any())
        self._exit = exits
        return has_changed

    def _evaluate(self, margin: float, weights: Floats, is_rough: bool = False) -> None:
        """Find the values of the current choices."""
        values = self._values
        stays, moving = self._exit == STAYS, np.flatnonzero(self._exit != STAYS)
        leading = np.where(stays, _shifted(self._problem.stay, margin), values.leading)
        if (leading != values.leading).any() or values.trailing[stays].any():
            values.set(leading, np.where(stays, 0.0, values.trailing))
        if not len(moving):
            return
        rates = self._policy.rate * self._leaves * (self._exit[self._from] == self._problem.rows.source)
        jumps = csr_array((rates, (self._from, self._to)), (len(stays), len(stays)))[moving]
        jumps.eliminate_zeros()
        cost = _shifted(self._problem.cost, margin) + self._policy.row_sums(
            self._problem.amounts + margin * weights
        )
        self._solve(jumps, moving, cost, None if is_rough else (abs(margin) or TIED) / 8)

    def _solve(self, jumps: csr_array, moving: Ints, cost: Floats, accuracy: float | None) -> None:
        """Residuals for refining are taken from differences. With no `accuracy`, solve just once."""
        solve = self._solver(jumps[:, moving], jumps @ (self._exit == STAYS).astype(np.float64))
        is_iterative = isinstance(self._solver, Iterative)
        refinement = np.zeros(len(self._exit))
        for _ in range(MOST_ITERATIVE_REFINEMENTS if is_iterative else REFINEMENTS):
            residual = cost + self._policy.row_sums(self._values.differences)
            if is_iterative and accuracy:
                # The rounding of large rows would hide what is left to do in small ones.
                row_sizes = self._row_sizes(self._values.weights(self._problem.amounts))
                residual[np.abs(residual) <= accuracy * row_sizes] = 0
            refinement[moving] = solve(residual[self._exit[moving]])
            if not refinement.any():
                break
            self._values.add(refinement)
            if not (accuracy and np.isfinite(refinement).all()):
                break
        self._is_accurate = np.abs(refinement).max() <= SETTLED * np.abs(self._values.leading).max() + 1e-30

    def _is_below(self) -> bool:
        """No rates make the values fall faster than they cost, and no node is worth more than staying."""
        differences = self._values.rounded_differences(-1, self._problem.amounts)
        best = self._policy.cheapest(differences)
        is_within = (self._problem.stay - self._values.leading) >= self._values.trailing
        drift = best.drift(self._problem.cost, differences, -1)
        return bool((drift >= best.shortfall(differences)).all() and is_within.all())

    def _is_above(self) -> bool:
        """Under the chosen rates they fall at least that fast."""
        drift = self._policy.drift(
            self._problem.cost, self._values.rounded_differences(1, self._problem.amounts), 1
        )
        leaves = self._policy.row_sums(self._leaves) > 0
        return bool(((drift <= 0) & leaves)[self._exit[self._exit != STAYS]].all())


def _shifted(values: Floats, margin: float) -> Floats:
    return values * (1 + margin * np.sign(values))
