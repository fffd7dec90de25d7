"""The kinds of query. Each states its own properties, so only the planner has to tell them apart."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Literal

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs.sheet import Sheet
from icthmc_dsl.model.queries.events import Formula
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.records import dataclass

# A small probability or total may be off by this part of itself, or else by this much.
SMALL_PART = 1e-3
SMALLEST_ERROR = 1e-15


class Scale(Enum):
    """What the tolerance is a part of."""

    PROBABILITY = auto()  # 1, and a small bound keeps its leading digits too
    RANGE = auto()  # that of the payoff
    SIZE = auto()  # that of the value, or 1 if that is more


class Reach(Enum):
    """The stretch of time that a question is about."""

    RECORD = auto()  # all of the readings, so the distant past never ceases to matter
    INSTANT = auto()
    TIMES = auto()  # several, before, among or after the readings
    WINDOW = auto()  # one that begins after the readings
    ONWARDS = auto()  # all time from a moment after the readings
    LONG_RUN = auto()  # all time, of which any finite stretch is no part


@dataclass(frozen=True, eq=False)
class Kind:
    name: str  # of the constant below that holds it
    quantity: str  # for a plot's axis
    scale: Scale | None  # None if the answer is no number
    reach: Reach
    if_impossible: float  # the value for a chain that cannot produce the readings

    @property
    def follows_readings(self) -> bool:
        return self.reach in (Reach.WINDOW, Reach.ONWARDS)

    def __reduce__(self) -> str:
        return self.name  # so that a kind is still the same object after pickling


PROBABILITY = Kind("PROBABILITY", "probability", Scale.PROBABILITY, Reach.INSTANT, math.nan)
MEAN = Kind("MEAN", "expected value", Scale.RANGE, Reach.INSTANT, math.nan)
EVIDENCE = Kind("EVIDENCE", "log evidence", Scale.SIZE, Reach.RECORD, -math.inf)
EVENT = Kind("EVENT", "probability", Scale.PROBABILITY, Reach.TIMES, math.nan)
TOTAL = Kind("TOTAL", "expected total", Scale.SIZE, Reach.WINDOW, math.nan)
WAIT = Kind("WAIT", "expected wait", Scale.SIZE, Reach.ONWARDS, math.nan)
QUANTILE = Kind("QUANTILE", "quantile of the wait", Scale.SIZE, Reach.ONWARDS, math.nan)
SHARE = Kind("SHARE", "long-run share of time", Scale.PROBABILITY, Reach.LONG_RUN, math.nan)
AVERAGE = Kind("AVERAGE", "long-run average", Scale.SIZE, Reach.LONG_RUN, math.nan)
LIKELIEST = Kind("LIKELIEST", "likeliest states", None, Reach.INSTANT, math.nan)
PATH = Kind("PATH", "unbeaten paths", None, Reach.INSTANT, math.nan)  # its second time ends the path
TOTAL_UNTIL = Kind("TOTAL_UNTIL", "expected total", Scale.SIZE, Reach.ONWARDS, math.nan)
FORMULA = Kind("FORMULA", "value", Scale.SIZE, Reach.TIMES, math.nan)  # of parts; no solver sees it
TIPPING = Kind("TIPPING", "tipping factor", Scale.SIZE, Reach.TIMES, math.nan)  # nor this

_LONG_RUN = "replace f by its long-run limit"
_GRAPH = "find from the graph where the value is infinite"


class _Question(ABC):
    """What one case asks, apart from its times."""

    @abstractmethod
    def steps(self, times: Floats, discount: float) -> list[str]:
        """For `icm plan`: where the payoff f comes from."""

    @property
    def payoff_range(self) -> tuple[float, float]:
        """The values that are possible, where the scale is RANGE or PROBABILITY."""
        return 0.0, 1.0

    @property
    def greatest_reward(self) -> float:
        """The size of what builds up in a unit of time."""
        return 0.0

    @property
    def is_never_negative(self) -> bool:
        """Whether it adds up amounts of which none is negative. A small bound then keeps its digits."""
        return False

    def may_be_refused(self, times: Floats, discounts: Floats) -> bool:
        """Whether the planner could refuse these cases, so that the linter must try it."""
        return False


@dataclass(frozen=True, eq=False)
class Expectation(_Question):
    """`E(f at t)`, or `P(S at t)` with the indicator of S for a payoff. The time may be infinite."""

    payoff: Floats
    is_probability: bool
    upper_payoff: Floats | None = None  # for a reading whose probability is only known to lie in a range
    reading: tuple[Sheet, int] | None = None  # then the row that holds it, to be weighed under a member

    @classmethod
    def of_set(cls, sets: Bools) -> "Expectation":
        return cls(sets[0].astype(np.float64), is_probability=True)

    @classmethod
    def of_reading(
        cls, least_log: Floats, greatest_log: Floats, reading: tuple[Sheet, int] | None
    ) -> "Expectation":
        """Rounding must neither pass 1, nor turn a possible reading into an impossible one."""
        least, greatest = np.exp(np.minimum([least_log, greatest_log], 0))
        greatest = np.maximum(greatest, np.where(greatest_log > -np.inf, 1e-300, 0))
        return cls(np.minimum(least, greatest), True, greatest if (least < greatest).any() else None, reading)

    @property
    def payoff_range(self) -> tuple[float, float]:
        return (0.0, 1.0) if self.is_probability else (self.payoff.min(), self.payoff.max())

    def steps(self, times: Floats, discount: float) -> list[str]:
        return [_LONG_RUN] if np.isinf(times[0]) else []


@dataclass(frozen=True)
class Evidence(_Question):
    """`log_evidence`."""

    def steps(self, times: Floats, discount: float) -> list[str]:
        return []


@dataclass(frozen=True, eq=False)
class Event(_Question):
    """The probability of a formula. Its visits index the case's times. A window's end may be infinite."""

    formula: Formula
    span: Span
    unit: float = 1.0  # what the tolerance is a part of
    only: Literal["lower", "upper"] | None = None  # the bound that is needed; the other then means nothing

    def steps(self, times: Floats, discount: float) -> list[str]:
        start = "let f be 1 where the event holds, on the chain with a memory"
        return [start, _LONG_RUN] if np.isinf(times).any() else [start]

    def may_be_refused(self, times: Floats, discounts: Floats) -> bool:
        return times.shape[1] > 1


@dataclass(frozen=True, eq=False)
class _Sum(_Question):
    reward: Function

    @property
    def greatest_reward(self) -> float:
        return float(np.abs(self.reward.amounts).max(initial=1))

    @property
    def is_never_negative(self) -> bool:
        return bool(self.reward.amounts.min() >= 0)

    @property
    def _has_both_signs(self) -> bool:
        return not self.is_never_negative and bool(self.reward.amounts.max() > 0)


@dataclass(frozen=True, eq=False)
class Total(_Sum):
    """The case's times are the window's ends."""

    span: Span

    def steps(self, times: Floats, discount: float) -> list[str]:
        if np.isinf(times[1]) and not discount:
            return [_GRAPH, "solve for f, the total over all time from each state"]
        discounted = f", discounted at {discount:.6g}" if discount else ""
        return [f"let f be the total, which builds up from {times[0]:.6g} to {times[1]:.6g}{discounted}"]

    def may_be_refused(self, times: Floats, discounts: Floats) -> bool:
        return bool(self._has_both_signs and (np.isinf(times[:, 1]) & (discounts == 0)).any())


@dataclass(frozen=True, eq=False)
class Wait(_Sum):
    """The total from the case's one time until the chain is in `target`; infinite if it may never be."""

    target: Bools
    span: Span

    @classmethod
    def of_set(cls, span: Span, sets: Bools) -> "Wait":
        return cls(Function(np.ones(sets.shape[1])), sets[0], span)

    def counted(self, source: Ints) -> Function:
        """The reward, with nothing paid in the target. `source` gives that of each edge."""
        states, edges = self.reward.states, self.reward.edges
        return Function(states * ~self.target, None if edges is None else edges * ~self.target[source])

    def steps(self, times: Floats, discount: float) -> list[str]:
        is_time = self.reward.edges is None and (self.reward.states == 1).all()
        return [_GRAPH, f"solve for f, the mean {'wait' if is_time else 'total'} from each state"]

    def may_be_refused(self, times: Floats, discounts: Floats) -> bool:
        return self._has_both_signs


@dataclass(frozen=True, eq=False)
class Quantile(_Question):
    """Of the wait from the case's one time until the chain is in `target`. The runner asks it as events."""

    target: Bools
    span: Span

    @classmethod
    def of_set(cls, span: Span, sets: Bools) -> "Quantile":
        return cls(sets[0], span)

    @property
    def is_never_negative(self) -> bool:
        return True

    def steps(self, times: Floats, discount: float) -> list[str]:
        return []


@dataclass(frozen=True, eq=False)
class Average(_Question):
    """The long-run amount per unit of time. The case's one time is infinite."""

    function: Function
    is_share: bool = False

    @classmethod
    def of_set(cls, sets: Bools) -> "Average":
        return cls(Function(sets[0].astype(np.float64)), is_share=True)

    @property
    def greatest_reward(self) -> float:
        return float(np.abs(self.function.amounts).max(initial=1))

    @property
    def is_never_negative(self) -> bool:
        return bool(self.function.amounts.min() >= 0)

    def steps(self, times: Floats, discount: float) -> list[str]:
        return ["solve for the average in each end component", "let f be the average from each state"]


@dataclass(frozen=True, eq=False)
class Likeliest(_Question):
    """The states that no other beats at the case's one time. The runner asks it as expectations."""

    states: Sequence[str]

    def steps(self, times: Floats, discount: float) -> list[str]:
        return []


Question = Expectation | Evidence | Event | Total | Wait | Quantile | Average | Likeliest
