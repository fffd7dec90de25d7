"""A query's bounds when each row's rates may drift from their estimates by a factor of its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.parameters.anchoring import Anchor
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.scaling import copied, scaled, widened_tails
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.bounds import combined
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.combination import Node, Part, select
from icthmc_dsl.model.queries.compound import Unrolled
from icthmc_dsl.model.queries.questions import PROBABILITY, Expectation
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass
from icthmc_dsl.runner.constant import ConstantRates
from icthmc_dsl.runner.findings import Run

_MOST_ENTRIES = 4_000_000  # of the rates that are laid out at once: 32 MB for each table of them
# Rates that follow time are cut into segments once, so these must serve the closest look as well.
_CLOSER_SEGMENTS = 100


class Drifted(NamedTuple):
    answers: Answers
    reached: Floats  # 2 x rows: the true lower bound is at most the first, and the upper at least the second
    parts: list[Answers]


@dataclass(frozen=True, eq=False)
class Drift:
    run: Run  # whose outputs are at their estimates
    stated: Problem
    problem: Problem  # at the estimates
    formula: Unrolled  # with its parts posed

    @classmethod
    def of(cls, run: Run, formula: Unrolled) -> "Drift":
        """Raises ModelError."""
        stated, parts = run.pose(formula.parts, run.tol / _CLOSER_SEGMENTS)
        anchor = Anchor.of(run.specification, stated, formula.rows)
        problem = anchor.problem
        if anchor.outputs:
            specification = run.specification.with_outputs(anchor.outputs)
            cohort = run.observations.reread(specification)
            observations = replace(run.observations, cohort=cohort)
            run = replace(run, specification=specification, observations=observations)
            problem = replace(problem, log_likelihood=cohort.log_likelihood, lower_log_likelihood=None)
            parts = [each.with_outputs(anchor.outputs) for each in parts]
        run = replace(run, solve=replace(run.solve, shows_progress=None))
        return cls(run, stated, problem, formula._replace(parts=parts))

    def at_estimates(self, rows: Ints, tol: float, problem: Problem | None = None) -> Drifted:
        own = self.formula.take(rows)
        return self._solved(problem or self.problem, own.node, own.parts, rows, tol)

    def is_certain(self, rows: Ints) -> Bools:
        """For a probability at one time: whether no path ends outside its set, as after a death.

        The engine proves a 0 exactly, and a 1 only to the tolerance, so it is asked about the other states.
        """
        cases = self.formula.parts[0].take(rows)
        asked = [
            each for each in cases.questions if isinstance(each, Expectation) and each.upper_payoff is None
        ]
        if (
            not isinstance(self.formula.node, Part)
            or cases.kind is not PROBABILITY
            or len(asked) < len(cases.questions)
        ):
            return np.zeros(len(rows), dtype=bool)
        others = tuple(Expectation(1 - each.payoff, is_probability=True) for each in asked)
        return self.run.solve(self.problem, [replace(cases, questions=others)], self.run.tol)[0].upper == 0

    def at(self, rows: Ints, factors: Floats, tol: float, are_constant: bool) -> Drifted:
        """Rows may repeat. The answers of the parts are left out."""
        batch = np.cumsum(self._entries[rows]) // _MOST_ENTRIES
        some = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(batch)) + 1)
        found = [self._batch(rows[own], factors[own], tol, are_constant) for own in some]
        answers = Answers.join([each.answers for each in found])
        return Drifted(answers, np.hstack([each.reached for each in found]), [])

    @cached_property
    def _entries(self) -> Floats:
        """For each row, at most how many rates its copies take."""
        timeline, rates = self.problem.timeline, self.problem.rates
        count = len(self.formula.ranges)
        regimes = np.zeros(count)
        for leaf in select(self.formula.node, np.arange(count))[1]:
            cases = self.formula.parts[leaf.place]
            met = 1 + np.diff(timeline.offsets)[cases.subject] + (cases.hidden.counts if cases.hidden else 0)
            regimes += np.bincount(leaf.owner, met[leaf.case], count)
        return np.minimum(regimes, len(rates)) * len(rates.target) + regimes * rates.size

    def _batch(self, rows: Ints, factors: Floats, tol: float, are_constant: bool) -> Drifted:
        node, leaves = select(self.formula.node, rows)
        parts = [self.formula.parts[leaf.place].take(leaf.case) for leaf in leaves]
        parts = [
            replace(each, tails=each.tails and widened_tails(each.tails, factors[leaf.owner]))
            for each, leaf in zip(parts, leaves, strict=True)
        ]
        copies, parts = copied(self.problem, parts, [leaf.owner for leaf in leaves])
        known, reach = copies.problem.rates, factors[copies.box_of_regime]
        problem = copies.problem.with_rates(scaled(known, 1 / reach[:, None], reach[:, None]))
        wide = self._solved(problem, node, parts, rows, tol)
        if not are_constant:
            return wide
        constant = ConstantRates(
            self.run.specification, self.run.observations, problem, self.run.solve.workers
        )
        numbers = self._numbers(known, problem.rates, reach, parts)
        kind, ranges = self.formula.rows.kind, self.formula.ranges[rows]
        found = constant.combined(node, parts, wide.parts, wide.answers, kind, ranges, tol, numbers)
        attained = np.array([found.columns["attained_lower"], found.columns["attained_upper"]])
        # Equal ones stand for the middle of one value's enclosure, which need not be attained.
        return Drifted(found, np.where(attained[0] == attained[1], _inner(found), attained), wide.parts)

    def _solved(self, problem: Problem, node: Node, parts: list[Cases], rows: Ints, tol: float) -> Drifted:
        answers = self.run.solve(problem, parts, tol)
        found = answers[0] if isinstance(node, Part) else combined(node, answers, self.formula.ranges[rows])
        return Drifted(found, _inner(found), answers)

    def _numbers(
        self, known: Regimes, whole: Regimes, reach: Floats, parts: Sequence[Cases]
    ) -> MemberNumbers:
        # The proof loads numba and scipy, and most models never need it.
        from icthmc_dsl.constant_rates.factors import with_factors
        from icthmc_dsl.model.parameters.likelihood_numbers import payoff_numbers

        numbers = self._other_numbers
        numbers = replace(
            numbers, payoffs=[payoff_numbers(each.questions, numbers.outputs) for each in parts]
        )
        return with_factors(
            numbers, known, whole, reach, self.run.specification.chain, self.formula.rows.span
        )

    @cached_property
    def _other_numbers(self) -> MemberNumbers:
        """What stays uncertain at the estimates has the coordinates that the model gives it."""
        from icthmc_dsl.constant_rates.starts import needs_coordinates
        from icthmc_dsl.runner.numbers import member_numbers

        run, sets = self.run, self.problem.initial
        with_initial = needs_coordinates(self.formula.node, self.problem)
        numbers = member_numbers(run.specification, run.observations, self.stated, [], with_initial)
        if sets is self.stated.initial:
            return numbers
        space = numbers.space.with_untied_initial(self.problem, with_initial)
        return replace(numbers, space=space, initial=space.initial_numbers)


def _inner(found: Answers) -> Floats:
    """The bounds less their error. NaN where both are infinite."""
    with np.errstate(invalid="ignore"):
        inner = np.array([found.lower + found.error, found.upper - found.error])
    return np.where(found.error > 0, np.nextafter(inner, [[np.inf], [-np.inf]]), inner)
