"""One row of a query's results, with just the cases that it uses."""

from dataclasses import replace
from functools import partial

import numpy as np

from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.combination import Part
from icthmc_dsl.model.queries.compound import AnyQuery, Compound, Unrolled
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.records import dataclass
from icthmc_dsl.runner.compound import PartSolver, answered
from icthmc_dsl.runner.solver import Engine


def unrolled(query: AnyQuery, cohort: Cohort) -> Unrolled:
    """A plain query is a formula of one part. Raises ModelError."""
    if isinstance(query, Compound):
        return query.unrolled(cohort)
    cases = query.cases(cohort)
    return Unrolled(cases, [cases], Part(0), cases.payoff_ranges)


@dataclass(frozen=True, eq=False)
class Posed:
    """Some rows, ready for the solver."""

    problem: Problem
    formula: Unrolled
    tol: float

    @classmethod
    def of(cls, chain: Chain, cohort: Cohort, formula: Unrolled, tol: float) -> "Posed":
        """Raises ModelError."""
        problem, parts = pose(chain, cohort, formula.parts, tol)
        return cls(problem, formula._replace(parts=parts), tol)

    @classmethod
    def alone(cls, chain: Chain, cohort: Cohort, formula: Unrolled, tol: float) -> "Posed":
        """If the rows use one subject, the problem has no other."""
        parts = [
            replace(each, subject=np.zeros_like(each.subject)) if is_of_one_subject(formula) else each
            for each in formula.parts
        ]
        # Whether a covariate grows was judged on the whole cohort. One subject may keep step by chance.
        problem, parts = pose(chain, own_cohort(cohort, formula), parts, tol, checks_ages=False)
        return cls(problem, formula._replace(parts=parts), tol)

    def answers(self) -> tuple[list[Answers], Answers]:
        """Those of the parts, and of the rows."""
        return self.joined(partial(Engine(), self.problem))

    def joined(self, solve: PartSolver) -> tuple[list[Answers], Answers]:
        """The same, for another way to answer the parts."""
        parts = solve(self.formula.parts, self.tol)
        if isinstance(self.formula.node, Part):
            return parts, parts[0]
        return answered(self.formula, solve, self.tol, parts)


def is_of_one_subject(formula: Unrolled) -> bool:
    return not np.ptp(np.concatenate([each.subject for each in formula.parts]))


def own_cohort(cohort: Cohort, formula: Unrolled) -> Cohort:
    return cohort.only(int(formula.parts[0].subject[0])) if is_of_one_subject(formula) else cohort
