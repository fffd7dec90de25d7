"""Which cases of an infinite horizon are solved together, when covariates give each its own rates."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from icthmc_dsl.horizon import Enclosure, end_components
from icthmc_dsl.horizon.batches import Batch
from icthmc_dsl.horizon.structure import TRANSIENT
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.tape import Equations
from icthmc_dsl.records import dataclass

MOST_STATES = 40  # a dense elimination takes their cube
MOST_CELLS = 2_000_000  # of one batch's dense tables: 16 MB
NARROW = 0.05  # of the tolerance, as a relative width; a wider total is left to the careful methods


@dataclass(frozen=True, eq=False)
class Group:
    """Cases whose final rates have one graph, which no process can change."""

    builder: TapeBuilder
    portion: Portion
    numbers: Ints  # of their distinct regimes
    which: Ints  # of those, for each case
    rates: Regimes

    @cached_property
    def classes(self) -> Ints:
        """A label for each closed class; TRANSIENT elsewhere."""
        return end_components(self.rates[0])

    @property
    def has_one_class(self) -> bool:
        return bool(np.ptp(self.classes[self.classes != TRANSIENT]) == 0)

    def totals(self, paid: Function, moving: Bools) -> Floats:
        """As `_extremes`, of `Batch.least_total`. A regime's are NaN unless they are narrow."""
        ends = self._extremes(paid, lambda batch: batch.least_total(moving))
        allowed = NARROW * min(self.builder.tolerance, 1e-6) * np.abs(ends[::2])
        return _where_narrow(ends, allowed)

    def averages(self, paid: Function, allowed_width: Callable[[Floats], Floats]) -> Floats:
        ends = self._extremes(paid, lambda batch: batch.least_average(self.classes != TRANSIENT))
        return _where_narrow(ends, allowed_width(np.abs(np.clip(0, ends[::2], ends[1::2]))))

    def _extremes(self, paid: Function, least: Callable[[Batch], Enclosure]) -> Floats:
        """The four PAYOFF_ENDS x regimes x states."""
        rates = self.rates

        def solve() -> Floats:
            with np.errstate(all="ignore"):
                lower = least(Batch(rates, paid))
                return np.array([*lower, *least(Batch(rates, paid.times(-1))).negated()])

        stand_in = np.zeros((4, len(rates), rates.size))
        return self.builder.solved(Equations.of(rates[0], batch=len(rates)), solve, stand_in)

    def solved(self, ends: Floats) -> tuple[Portion, Floats, Ints]:
        """The cases whose regimes have ends, those ends, and which of them each case has."""
        has_ends = np.isfinite(ends).min(axis=(0, 2))
        is_kept = has_ends[self.which]
        return self.portion.where(is_kept), ends[:, has_ends], (has_ends.cumsum() - 1)[self.which[is_kept]]


def _where_narrow(ends: Floats, allowed: Floats) -> Floats:
    return np.where((ends[1::2] - ends[::2] <= allowed).all(axis=(0, 2), keepdims=True), ends, np.nan)


def batched(
    builder: TapeBuilder,
    portion: Portion,
    together: Callable[[Group], Iterator[Portion]],
    apart: Callable[[Portion], Iterator[Portion]],
    is_suited: Bools | bool = True,
    stopping: Bools | None = None,
) -> Iterator[Portion]:
    """`apart` gets the cases that `together` does not yield. The chain stays in the `stopping` states.

    A case's way depends on that case alone, so results do not depend on how a cohort is split.
    """
    is_done = np.zeros(portion.case.max() + 1, dtype=bool)
    for group in _groups(builder, portion, is_suited, stopping):
        for part in together(group):
            is_done[part.case] = True
            yield part
    if len(rest := portion.where(~is_done[portion.case])):
        yield from apart(rest)


def _groups(
    builder: TapeBuilder, portion: Portion, is_suited: Bools | bool, stopping: Bools | None
) -> Iterator[Group]:
    rates = builder.problem.rates
    if not builder.problem.covariates or rates.size > MOST_STATES:
        return
    is_plain = ((rates.lower > 0) == (rates.upper > 0)).all(axis=1)
    is_plain &= np.array([not blocks for blocks in rates.blocks])
    if rates.curves:
        is_plain &= ~rates.curves.count.any(axis=1)
    windows = portion.windows
    chosen = portion.where(is_suited & (windows.ending >= 0) & is_plain[windows.final_regime])
    if not len(chosen):
        return
    regime = chosen.windows.final_regime
    for part in chosen.split(rates.alike[regime], regime // (MOST_CELLS // rates.size**2)):
        numbers, which = np.unique(part.windows.final_regime, return_inverse=True)
        own = rates.take(numbers)
        yield Group(builder, part, numbers, which, own if stopping is None else own.stopped(stopping))
