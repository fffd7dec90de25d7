"""Each row's verdict at the estimates, and what bounds prove about it."""

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.bounds import combined
from icthmc_dsl.model.queries.cases import Cases, Threshold
from icthmc_dsl.model.queries.combination import Node, Part, Sum
from icthmc_dsl.model.queries.compound import Unrolled
from icthmc_dsl.model.queries.questions import Scale
from icthmc_dsl.records import dataclass
from icthmc_dsl.runner.bracketing import Signs
from icthmc_dsl.runner.tipping.drift import Drifted
from icthmc_dsl.runner.verdicts import with_verdicts


@dataclass(frozen=True, eq=False)
class Verdicts:
    threshold: Threshold
    answer: NDArray
    possible: Floats  # 2 x rows: the values lie between these, whatever the rates

    @classmethod
    def of(cls, formula: Unrolled, answer: NDArray) -> "Verdicts":
        assert formula.rows.threshold is not None
        parts = list(map(_possible, formula.parts))
        everything = np.tile([-np.inf, np.inf], (len(answer), 1))
        is_own = formula.rows.kind.scale is not Scale.SIZE
        whole = combined(formula.node, parts, formula.ranges if is_own else everything)
        return cls(formula.rows.threshold, answer, np.array([whole.lower, whole.upper]))

    @property
    def is_decided(self) -> Bools:
        return (self.answer == "yes") | (self.answer == "no")

    @property
    def is_below(self) -> Bools:
        """Whether the verdict stands while the upper bound keeps below the threshold."""
        return (self.answer == "yes") == self.threshold.operator.startswith("<")

    def never_tips(self, formula: Unrolled) -> Bools:
        """The threshold is out of reach, or at an end that only the graph of the jumps can decide.

        Whether a value is at its least or its greatest depends on which paths are possible, and a factor
        changes none. It may, though, make the wait infinite under rates that fade away.
        """
        rows = np.arange(len(self.answer))
        is_safe = self._stands(rows, np.where(self.is_below, self.possible[1], self.possible[0]))
        if not _is_average(formula.node):
            return is_safe
        values = self.threshold.values
        is_at_end = (values == self.possible).any(axis=0)
        return is_safe | (is_at_end & (np.isfinite(values) | (formula.parts[0].tails is None)))

    def signs(self, rows: Ints, found: Drifted) -> Signs:
        is_below = self.is_below[rows]
        outer = np.where(is_below, found.answers.upper, found.answers.lower)
        inner = np.where(is_below, found.reached[1], found.reached[0])
        is_tipped = ~self._stands(rows, inner) & ~np.isnan(inner)
        guide = np.where(found.answers.status == Status.LOOSE, inner, outer)
        with np.errstate(all="ignore"):
            excess = self._straight(rows, guide) - self._straight(rows, self.threshold.values[rows])
        excess = np.where(np.isfinite(excess), np.where(is_below, excess, -excess), np.nan)
        return Signs(self._stands(rows, outer), is_tipped, excess)

    def _stands(self, rows: Ints, values: Floats) -> Bools:
        answer = with_verdicts(_exactly(values, values), self.threshold.take(rows)).columns["answer"]
        return (answer == self.answer[rows]) & ~np.isnan(values)

    def _straight(self, rows: Ints, values: Floats) -> Floats:
        """Log odds, or logarithms, on which scale a value is nearly linear in the factor's logarithm."""
        low, high = self.possible[:, rows]
        from_low = np.where(np.isfinite(low), np.log(values - low), 0)
        from_high = np.where(np.isfinite(high), np.log(high - values), 0)
        return np.where(np.isfinite(low) | np.isfinite(high), from_low - from_high, values)


def _is_average(node: Node) -> bool:
    return isinstance(node, Part) or (isinstance(node, Sum) and _is_average(node.operand))


def _possible(cases: Cases) -> Answers:
    if cases.kind.scale is not Scale.SIZE:
        return _exactly(*cases.payoff_ranges.T)
    is_never_negative = np.array([each.is_never_negative for each in cases.questions], dtype=bool)
    lower = np.where(is_never_negative[cases.question], 0.0, -np.inf)
    return _exactly(lower, np.full(len(lower), np.inf))


def _exactly(lower: Floats, upper: Floats) -> Answers:
    count = len(lower)
    return Answers(lower, upper, np.zeros(count), np.full(count, Status.OK.value), np.full(count, -1))
