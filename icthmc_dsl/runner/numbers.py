"""Gathers the uncertain numbers of a chain and of its outputs in one space."""

from collections.abc import Sequence

from icthmc_dsl.data import Observations
from icthmc_dsl.model.parameters.likelihood_numbers import likelihood_numbers, payoff_numbers
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.output_coordinates import OutputCoordinates, parameters_of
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
    chain, outputs = specification.chain, specification.outputs
    of_chain = ParameterSpace.of(chain, problem, with_initial, parameters_of(outputs, chain).values())
    coordinates = OutputCoordinates.of(outputs, chain, of_chain)
    space = coordinates.space
    return MemberNumbers(
        space=space,
        rates=space.rates.numbers,
        initial=space.initial_numbers,
        actions=space.action_numbers,
        action_names=tuple(chain.actions),
        likelihoods=likelihood_numbers(observations.sheet(specification), coordinates),
        payoffs=[payoff_numbers(each.questions, coordinates) for each in cases],
        outputs=coordinates,
        rate_variant=space.rates.variant,
    )
