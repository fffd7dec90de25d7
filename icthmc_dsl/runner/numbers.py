"""Gathers the uncertain numbers of a chain and of its outputs in one space."""

from collections.abc import Sequence

from icthmc_dsl.data import Observations
from icthmc_dsl.model.parameters.coordinates.algebra import table
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.space import ParameterSpace
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import Problem


def member_numbers(
    specification: Specification,
    observations: Observations,
    problem: Problem,
    cases: Sequence[Cases],
    with_initial: bool,
) -> MemberNumbers:
    """`with_initial` gives the initial set coordinates even if nothing ties it."""
    space = ParameterSpace.of(specification.chain, problem, with_initial)
    return MemberNumbers(
        space=space,
        rates=space.rate_numbers,
        initial=space.initial_numbers,
        actions=space.action_numbers,
        likelihoods=table(problem.log_likelihood.shape, []),
        payoffs=[None] * len(cases),
        rate_variant=space.rates.variant,
    )
