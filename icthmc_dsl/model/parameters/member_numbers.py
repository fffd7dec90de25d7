"""All that fixes one member of a model, as formulas of the coordinates."""

from collections.abc import Sequence

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.parameters.numbers import Numbers
from icthmc_dsl.model.parameters.output_coordinates import OutputCoordinates
from icthmc_dsl.model.parameters.space import ParameterSpace
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class MemberNumbers:
    space: ParameterSpace  # its size and couplings cover the coordinates of all the numbers
    rates: Numbers  # regimes x edges
    initial: Numbers  # initial sets x states; one line if the problem has no sets
    actions: Sequence[Numbers]  # over each action's edges
    action_names: Sequence[str]
    likelihoods: Numbers  # cohort rows x states, divided by the greatest that each may be
    payoffs: Sequence[Numbers | None]  # for each query's cases, if they forecast: questions x states
    outputs: OutputCoordinates  # its `members` are the precise outputs at a point
    # Regimes x edges. A pooled coordinate stands for one unknown under each variant of its edge.
    rate_variant: Ints
