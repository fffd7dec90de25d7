"""A total as a probability: that of ending in `paid`, on a chain that ends at the rate of discount."""

from functools import cached_property

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.chain.followers import with_followers
from icthmc_dsl.model.chain.products import on_ledger_edges, sparing, with_ledger
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.plan.builder import Leg, TapeBuilder
from icthmc_dsl.records import dataclass

UNNOTICED = 1e-13  # a discount over the whole window that the margins cover
UNDISCOUNTED = 1e-17  # a discount over the whole window that is below rounding
PAID = np.array([1.0, 0.0])  # the payoff of the two states that a ledger adds


def ending_rates(length: Floats, discount: Floats | float) -> Floats:
    """Windows of like length share a rate, and so a chain, whichever other cases are run with them."""
    return np.where(np.isinf(length), discount, np.maximum(discount, UNNOTICED / _rounded_up(length)))


def discounted_lengths(length: Floats, discount: float) -> Floats:
    is_undiscounted = not discount or discount * length.max() < UNDISCOUNTED
    return length if is_undiscounted else -np.expm1(-discount * length) / discount


def preferred_sign(reward: Function) -> float:
    """Jumps that only lose are counted as gains, which need no shift."""
    edges = reward.edges
    return -1.0 if edges is not None and edges.min(initial=0) < 0 == edges.max(initial=0) else 1.0


def _rounded_up(values: Floats | float) -> Floats:
    return np.ldexp(1.0, np.maximum(-(-np.frexp(values)[1] // 16) * 16, -800))


@dataclass(frozen=True, eq=False)
class Ledger:
    """Counts `reward`. The chain stays in the `ending` states once it is there."""

    builder: TapeBuilder
    reward: Function
    span: Span
    ending: Bools | None = None

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        """Per unit of time. With amounts on jumps it leaves room for the shifts of `_paying_on_jumps`."""
        states, edges = self.reward.states, self.reward.edges
        if edges is None:
            return states.min(), states.max()
        with np.errstate(over="ignore"):
            gains = self._rates.exits(self._rates.upper * np.maximum(edges, 0)).max()
            shift = 2 * self._rates.exits(self._ceilings[None]).max()
        if not gains + shift < limits.LARGEST_TOTAL:
            raise ModelError(limits.total_too_large(self.span))
        least = states.min(initial=0) - shift if shift else states.min()
        return least, states.max() + gains

    def scale(self, width: float) -> float:
        """At least `width`. One that depends on the rates is rounded, as `ending_rates` are."""
        return (width if self.reward.edges is None else float(_rounded_up(width))) or 1.0

    def rate(self, length: Floats, discount: float) -> float:
        """At which a reward of `scale` is paid. Payments on jumps end the chain on top of the discount."""
        return float(ending_rates(length[:1], discount if self.reward.edges is None else 0.0)[0])

    def leg(self, least: float, scale: float, rate: float, discount: float) -> Leg:
        """The chance of `paid` is `rate / scale` times the discounted total of the reward above `least`."""
        builder, reward = self.builder, self.reward

        def rates() -> Regimes:
            if reward.edges is None:
                return with_ledger(self._rates, (reward.states - least) / scale, rate)
            return self._paying_on_jumps(reward.edges, least, rate / scale, discount)

        ending = np.zeros(len(reward.states), dtype=bool) if self.ending is None else self.ending
        key = "ledger", reward.amounts.tobytes(), least, scale, rate, discount, ending.tobytes()
        stays = np.append(ending, np.ones(len(PAID), dtype=bool))
        first_rate_set = builder.add_family(key, rates)
        first_action = builder.add_actions(("ledger", stays.tobytes()), lambda action: sparing(action, stays))
        return Leg(first_rate_set, len(stays), first_action=first_action)

    @cached_property
    def _rates(self) -> Regimes:
        rates = self.builder.problem.rates
        return rates if self.ending is None else rates.stopped(self.ending)

    @cached_property
    def _ceilings(self) -> Floats:
        """Twice what each edge can lose in a unit of time, so that the difference keeps its digits."""
        assert self.reward.edges is not None
        return 2 * self._rates.upper.max(axis=0) * np.maximum(-self.reward.edges, 0)

    def _paying_on_jumps(self, amounts: Floats, least: float, part: float, discount: float) -> Regimes:
        """No rate can be negative, so an edge that loses borrows its ceiling from its state."""
        rates = self._rates
        paying = self.reward.states - least - rates.exits(self._ceilings[None])[0]
        ledger = with_ledger(rates, paying, part, unpaid=discount)
        factor, offset = (
            on_ledger_edges(ledger[0], part * each)
            for each in (amounts * rates.upper.any(axis=0), self._ceilings)
        )
        return with_followers(ledger, factor, offset, rates.size)
