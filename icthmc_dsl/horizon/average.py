"""The least long-run average, guessed by policy iteration and then proved (docs/method.md, "Averages")."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array

from icthmc_dsl.horizon import poisson
from icthmc_dsl.horizon.decimals import TooMuchWork
from icthmc_dsl.horizon.iteration import MOST_ROUNDS
from icthmc_dsl.horizon.linear import Factoriser
from icthmc_dsl.horizon.policy import Policy
from icthmc_dsl.horizon.structure import TRANSIENT, Parts, jumps_to
from icthmc_dsl.horizon.totals import Enclosure, least_final
from icthmc_dsl.horizon.values import Values
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.graphs import closed_classes
from icthmc_dsl.model.chain.reachability import avoiding
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.records import dataclass

MARGINS = (1e-13, 1e-10, 1e-7)  # relative shifts of the costs, for averages far below their rows' rounding
TIED = 1e-14  # a saving below this part of a row's size may be rounding
PATIENCE = 40  # rounds in which the bounds do not close in, after which a method is given up

AllowedWidth = Callable[[Floats], Floats]


def least_average(
    rows: Rows,
    components: Ints,
    cost: Floats,
    amounts: Floats | None,
    allowed_width: AllowedWidth,
    preconditioner: Factoriser | None = None,
) -> Enclosure:
    """From each state, of a `cost` per unit of time and `amounts` at the jumps along each edge."""
    is_passing = components == TRANSIENT
    parts = Parts.of(components)
    leaving = (parts.label[rows.source] != parts.label[rows.target]) | is_passing[rows.source]
    problem = _Tours(
        avoiding(rows, leaving)[0] if leaving.any() else rows,
        parts,
        np.where(is_passing, 0.0, cost),
        np.zeros(len(leaving)) if amounts is None else amounts,
        allowed_width,
    )
    low, high = (end[parts.label] for end in _within_components(problem, preconditioner))
    if np.ptp(components[~is_passing]) == 0:
        return Enclosure(*(np.full(rows.size, end[~is_passing][0]) for end in (low, high)))
    ends = [least_final(rows, components, each, preconditioner) for each in (low, high)]
    is_zero = np.isinf(jumps_to(rows, (low != 0) | (high != 0)))
    return Enclosure(np.where(is_zero, 0.0, ends[0].low), np.where(is_zero, 0.0, ends[1].high))


@dataclass(frozen=True, eq=False)
class _Tours:
    """Rates that keep to the parts. Within a part, some process gets from any state to any other."""

    rows: Rows
    parts: Parts
    cost: Floats
    amounts: Floats
    allowed_width: AllowedWidth

    def is_narrow(self, ends: Enclosure) -> bool:
        nearest_zero = np.abs(np.clip(0, ends.low, ends.high))
        return bool((ends.high - ends.low <= self.allowed_width(nearest_zero)).all())


def _within_components(problem: _Tours, preconditioner: Factoriser | None) -> Enclosure:
    """For each part."""
    best = Enclosure(np.full(problem.parts.count, -np.inf), np.full(problem.parts.count, np.inf))
    with np.errstate(all="ignore"), suppress(TooMuchWork):
        for method in poisson.methods(problem.parts, preconditioner):
            for proved in _Iteration(problem, method).proofs():
                best = Enclosure(np.fmax(best.low, proved.low), np.fmin(best.high, proved.high))
                if problem.is_narrow(best):
                    return best
    return best


def enclose(problem: _Tours, policy: Policy, is_recurrent: Bools, values: Values) -> Enclosure:
    """The proof, which holds for any values at all. The policy must never leave `is_recurrent`.

    An end is NaN if the values are not finite.
    """
    below = values.rounded_differences(-1, problem.amounts)
    best = policy.cheapest(below)
    least = best.drift(problem.cost, below, -1)
    if problem.rows.blocks:
        shortfall = best.shortfall(below)
        least = np.where(shortfall == 0, least, np.nextafter(least - shortfall, -np.inf))
    most = policy.drift(problem.cost, values.rounded_differences(1, problem.amounts), 1)
    return Enclosure(problem.parts.min(least), problem.parts.max(np.where(is_recurrent, most, -np.inf)))


class _Iteration:
    def __init__(self, problem: _Tours, method: poisson.Poisson) -> None:
        self._problem = problem
        self._method = method
        rows = problem.rows
        self._values = Values(rows.size, rows.source, rows.target)
        self._policy = Policy(rows)
        self._has_one_graph = bool(((rows.lower > 0) == (rows.upper > 0)).all())
        self._is_recurrent = np.ones(rows.size, dtype=bool)
        self._is_factorised = False
        # Exact zeros need values of exactly zero, which a solver does not give.
        self._zeros = Values(rows.size, rows.source, rows.target)
        self._keep_one_class(-problem.cost)

    def proofs(self) -> Iterator[Enclosure]:
        """Enclosures for each part, until this method can do no more."""
        yield self._proof(self._zeros)
        yield from self._optimise(0.0)
        for margin in MARGINS:
            if not np.isfinite(self._values.leading).all():
                return
            yield from self._optimise(-margin)
            yield from self._optimise(margin)

    def _proof(self, values: Values) -> Enclosure:
        return enclose(self._problem, self._policy, self._is_recurrent, values)

    def _optimise(self, margin: float) -> Iterator[Enclosure]:
        """Each round refines the values once and then improves the rates, so early solves are rough.

        With a margin, each row's drift is level but for that part of the row's size. So a rare state
        with a large cost hides its own rounding, at a price in proportion to its share of the time.
        """
        problem, values, policy = self._problem, self._values, self._policy
        cost = problem.cost + margin * np.abs(problem.cost)
        amounts = problem.amounts + margin * values.weights(problem.amounts)
        narrowest, idle_rounds = np.inf, 0
        for _ in range(MOST_ROUNDS):
            self._refine(cost + policy.row_sums(amounts))
            changes = values.differences + amounts
            drift = cost + policy.row_sums(changes)
            most = problem.parts.max(np.where(self._is_recurrent, drift, -np.inf))
            has_gained = False
            if margin <= 0:  # the upper end needs no better rates than the lower end's
                has_gained = self._improve(changes, drift - cost)
            least = problem.parts.min(cost + policy.row_sums(changes))
            guess = Enclosure(least, most)
            if not np.isfinite(width := (guess.high - guess.low).max()):
                return
            idle_rounds = 0 if width < 0.99 * narrowest else idle_rounds + 1
            is_done = idle_rounds > PATIENCE or not (has_gained or width < narrowest / 2)
            narrowest = min(narrowest, width)
            if margin or is_done or problem.is_narrow(guess):
                yield self._proof(values)
            if is_done:
                yield self._proof(self._zeros)
                return

    def _refine(self, cost: Floats) -> None:
        rows, rates = self._problem.rows, self._policy.rate
        if not self._is_factorised:
            moves = rates * self._values.moves
            jumps = csr_array((moves, rows.target, rows.start), (rows.size, rows.size), copy=True)
            jumps.sum_duplicates()
            jumps.eliminate_zeros()
            self._method.set_rates(jumps, self._is_recurrent)
            self._is_factorised = True
        self._method.refine(self._values, cost, rates)

    def _improve(self, changes: Floats, before: Floats) -> bool:
        """Return whether some row saves more than rounding could."""
        policy, weights = self._policy, self._values.weights(self._problem.amounts)
        if not policy.improve(changes, TIED * weights):
            return False
        self._is_factorised = False
        sizes = policy.row_sums(weights) + np.abs(self._problem.cost)
        savings = before - policy.row_sums(changes)
        self._keep_one_class(savings)
        return bool((savings > TIED * sizes).any())

    def _keep_one_class(self, savings: Floats) -> None:
        """Where rates of zero leave a part with several closed classes, lead all its states to one.

        A class with a row that has just saved something is better than the old class, so it is preferred.
        """
        if self._has_one_graph:
            return
        rows, parts = self._problem.rows, self._problem.parts
        is_used = self._policy.rate > 0
        label, is_closed = closed_classes(rows.size, rows.source[is_used], rows.target[is_used])
        chosen = parts.argmax(np.where(is_closed, np.nan_to_num(savings), -np.inf))
        self._is_recurrent = label == label[chosen][parts.label]
        is_led = parts.max(is_closed & ~self._is_recurrent)[parts.label] & ~self._is_recurrent
        if is_led.any():
            distance = jumps_to(rows, ~is_led)
            is_closer = distance[rows.target] < distance[rows.source]
            no_noise = np.zeros(len(is_closer))
            # Detours are slowed first, since they could make the wait too long to solve for.
            self._policy.improve(np.where(is_led[rows.source] & ~is_closer, 1.0, 0.0), no_noise)
            self._policy.improve(np.where(is_closer, -1.0, 0.0), no_noise)
