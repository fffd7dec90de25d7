"""Where a row's sweeps start.

One query is a ratio of two linear forms in the initial distribution, so it is extreme at a vertex. Where any
distribution on some states is allowed, each of them is tried alone, and the set needs no coordinates.
"""

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.numbers import KNOWN
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.combination import Node, Part
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.plan.tape import NONE
from icthmc_dsl.records import dataclass

MOST_STARTS = 64  # each has a tree of boxes of its own
MOST_INITIAL_COORDINATES = 16  # more would crowd out the rates'; the engine then optimises over the set


def needs_coordinates(node: Node, problem: Problem) -> bool:
    """Whether the initial sets do."""
    sets = problem.initial
    uncertain = len(problem.states) if sets is None else (sets.lower < sets.upper).sum(axis=1).max(initial=0)
    if not isinstance(node, Part):
        return bool(uncertain <= MOST_STARTS)
    return bool(uncertain <= MOST_INITIAL_COORDINATES and not _is_free(problem).all())


def _is_free(problem: Problem) -> Bools:
    """For each initial set, whether it is precise, or allows all distributions on some states."""
    if (sets := problem.initial) is None:
        return np.ones(1, dtype=bool)
    return (sets.lower == sets.upper).all(axis=1) | np.isin(sets.upper, (0, 1)).all(axis=1)


@dataclass(frozen=True, eq=False)
class Starts:
    states: Bools  # initial sets x the states that are tried; a last column stands for the set's own numbers
    of_row: Ints  # the set

    @classmethod
    def of(cls, node: Node, problem: Problem, cases: Cases, numbers: MemberNumbers, size: int) -> "Starts":
        sets, count = problem.initial, len(problem.states)
        is_left = (numbers.initial.number == KNOWN).copy()
        if sets is not None:
            is_uncertain = np.zeros(is_left.shape, dtype=bool)
            is_uncertain[:, sets.target] = sets.lower < sets.upper
            is_left &= is_uncertain
        # The last set is for `| from s`.
        states = np.zeros((len(is_left) + 1, count + 1), dtype=bool)
        states[:, count] = np.append(~is_left.any(axis=1), True)
        if not isinstance(node, Part):
            return cls(states, np.full(size, -1))
        is_tried = _is_free(problem) & (is_left.sum(axis=1) <= MOST_STARTS)
        states[:-1, :count] = is_left & is_tried[:, None]
        return cls(states, np.where(cases.origin >= 0, -1, problem.timeline.initial[cases.subject]))

    @property
    def counts(self) -> Ints:
        """0 for a row whose initial set no sweep can cover."""
        return self.states.sum(axis=1)[self.of_row]

    def of_rows(self, rows: Ints) -> tuple[Ints, Ints]:
        """Places among the rows, and for each a state or NONE."""
        place, state = np.nonzero(self.states[self.of_row[rows]])
        return place, np.where(state == self.states.shape[1] - 1, NONE, state)
