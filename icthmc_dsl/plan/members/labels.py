"""A problem with a label in place of each number.

The planner only rearranges rates when it builds chains on the model's, so it does the same to labels.
"""

from dataclasses import field, replace

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.numbers import KNOWN, Formulas, Numbers
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass

ZERO, ONE = 0, 1  # these label themselves, as the planner writes them into its chains


@dataclass(eq=False)
class Labels:
    """What each label stands for: a number within a range, which may be a formula of the coordinates."""

    count: int = 2
    formulas: list[tuple[int, Formulas]] = field(default_factory=list)  # each with its first label
    _ranges: list[Floats] = field(default_factory=lambda: [np.array([[0.0, 0.0], [1.0, 1.0]])])
    _uses: list[Ints] = field(default_factory=lambda: [np.zeros((2, 0), dtype=np.int64)])

    @property
    def ranges(self) -> Floats:
        return np.concatenate(self._ranges)

    @property
    def uses(self) -> Ints:
        """2 x the pairs of a label and a coordinate that it depends on."""
        return np.hstack(self._uses)

    def new(self, ranges: Floats) -> Ints:
        self._ranges.append(ranges)
        self.count += len(ranges)
        return np.arange(self.count - len(ranges), self.count)

    def of_ranges(self, low: Floats, high: Floats) -> Ints:
        labels = np.where(low == 1, ONE, ZERO)
        is_new = (low != labels) | (high != labels)
        if is_new.any():
            pairs, which = np.unique(
                np.column_stack([low[is_new], high[is_new]]), axis=0, return_inverse=True
            )
            labels[is_new] = self.new(pairs)[which.ravel()]
        return labels

    def of_table(self, numbers: Numbers | None, low: Floats, high: Floats) -> Ints:
        if numbers is None:
            return self.of_ranges(low, high)
        is_formula = (numbers.number != KNOWN) & ((low != 0) | (high != 0))
        labels = self.of_ranges(np.where(is_formula, 0, low), np.where(is_formula, 0, high))
        first = self.count
        ranges = np.zeros((sum(each.size for each in numbers.formulas), 2))
        ranges[numbers.number[is_formula]] = np.column_stack([low[is_formula], high[is_formula]])
        labels[is_formula] = first + numbers.number[is_formula]
        number, coordinate = numbers.uses
        self._uses.append(np.array([first + number, coordinate]))
        for each in numbers.formulas:
            self.formulas.append((first, each))
            first += each.size
        self.new(ranges)
        return labels


def labelled(problem: Problem, numbers: MemberNumbers, labels: Labels) -> Problem:
    rates = problem.rates
    actions = []
    for action, own in zip(problem.actions, numbers.actions, strict=True):
        chances = labels.of_table(own, action.lower, action.upper).astype(np.float64)
        actions.append(Rows(action.start, action.target, chances, chances))
    return replace(
        problem,
        rates=_regimes(rates, labels.of_table(numbers.rates, rates.lower, rates.upper)),
        initial=_initial(problem, numbers.initial, labels),
        actions=tuple(actions),
        lower_log_likelihood=None,
    )


def _initial(problem: Problem, numbers: Numbers, labels: Labels) -> Regimes:
    size = len(problem.states)
    anything = Rows(np.array([0, size]), np.arange(size), np.zeros(size), np.ones(size))
    sets = problem.initial or Regimes.of(anything)
    own = replace(numbers, number=numbers.number[:, sets.target])
    return _regimes(sets, labels.of_table(own, sets.lower, sets.upper))


def _regimes(edges: Regimes, labels: Ints) -> Regimes:
    values = labels.astype(np.float64)
    return Regimes(edges.start, edges.target, values, values, [()] * len(values))
