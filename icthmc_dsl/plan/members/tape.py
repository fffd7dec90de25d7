"""The tables that the polynomial sweep runs. They are the tape's, with labels for numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.plan.members.labels import Labels
from icthmc_dsl.plan.tape import Table, record
from icthmc_dsl.records import dataclass

# A rate set. Where a total builds up, `reward` is the place of its amounts for the states, and `amount` of
# those for the edges; else they are NONE. Rates that follow time are polynomials in (time - centre) / radius.
MEMBER_RATE_SET = record("first_row rows reward amount", "discount centre radius")

# The first stage and the end of each run of stages that a job passes through.
RUNS = (
    ("first", "past"),
    ("earlier", "earlier_end"),
    ("ahead", "ahead_end"),
    ("later", "later_end"),
    ("future", "end"),
)


class MemberTape(NamedTuple):
    states: int
    jobs: Table  # a job's `payoff` is a row of `payoffs`
    stages: Table
    rate_sets: Table
    start: Ints
    target: Ints
    label: Ints  # of each edge
    amounts: Floats
    relabellings: Ints
    likelihoods: Floats  # rows x states: the greatest, over the row's scale; 0 just where it is impossible
    likelihood_labels: Ints  # of the factors that those are multiplied by
    payoffs: Table  # PAYOFF, whose four ends all give the place of its labels
    payoff_labels: Ints


@dataclass(frozen=True, eq=False)
class Ending:
    """A payoff that is the solution of a linear system, as its chain's rates hold for ever."""

    first_label: int  # the states' follow each other
    chain: Rows  # with labels for rates
    function: Function
    discount: float
    is_average: (
        bool  # else it is the function's total, to which a closed class adds nothing unless discounted
    )
    state_labels: (
        Ints  # of uncertain amounts in the states, which stand in for an average's function; or none
    )


@dataclass(frozen=True, eq=False)
class MemberPlan:
    tape: MemberTape
    labels: Labels
    endings: Sequence[Ending]
    job_of_case: Sequence[Ints]  # for each part
    log_scales: Floats  # for each job, the sum of its rows'
    time_degree: int
    rate_labels: Ints  # regimes x edges

    @cached_property
    def ranges(self) -> Floats:
        return self.labels.ranges
