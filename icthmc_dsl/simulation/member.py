"""The ordinary chain that a simulation draws from."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.actions import centre
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.parameters.pinning import Pins
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.model.timeline.schedule import Schedule


def central_member(
    model: Specification, covariates: Mapping[str, Floats], starts: Floats, visits: Floats
) -> tuple[Problem, dict[Output, Output]]:
    """The point estimates, and central values for the rest. Covariates are those at the first visit."""
    chain = model.chain
    cohort = _followed(model, covariates, starts, visits)
    if chain.is_initial_observed:  # a study enrols nobody to whom nothing can happen
        leaving = chain.rates.source[chain.rates.source != chain.rates.target]
        can_leave = np.bincount(leaving, minlength=len(chain.states)) > 0
        cohort = replace(cohort, observed_starts=np.tile(can_leave | ~can_leave.any(), (len(starts), 1)))
    problem, _ = pose(chain, cohort, [])
    pins = Pins(chain, problem.rates, problem.covariates, problem.own_starts, problem.segments)
    member = replace(pins.box().restrict(problem), actions=tuple(map(centre, problem.actions)))
    rates = member.rates
    edges = np.flatnonzero(rates.upper.any(axis=0) & (rates.source != rates.target))
    # As written, so that a seed's paths do not depend on how rows split into blocks.
    edges = edges[np.lexsort((pins.unknowns[edges], rates.source[edges]))]
    start = rates.source[edges].searchsorted(np.arange(rates.size + 1))
    curves = rates.curves and rates.curves.on_edges(edges)
    ends = rates.lower[:, edges], rates.upper[:, edges]
    return member.with_rates(Regimes(start, rates.target[edges], *ends, rates.blocks, curves)), pins.members(
        model.outputs
    )


def _followed(
    model: Specification, covariates: Mapping[str, Floats], starts: Floats, visits: Floats
) -> Cohort:
    """Rows that read nothing, at the first and the last visit, get the rates posed up to there."""
    count = len(starts)
    times = np.unique(visits[[0, -1]])
    columns = {}
    for name, column in covariates.items():
        at_rows = column[:, None] + (times - times[0]) * model.covariates[name].grows
        columns[name] = np.append(at_rows, column)
    never = np.zeros(count * len(times), dtype=bool)
    return Cohort(
        subjects=tuple(map(str, range(1, count + 1))),
        offsets=len(times) * np.arange(count + 1),
        starts=starts,
        times=np.tile(times, count),
        log_likelihood=np.zeros((len(never), 0)),
        is_reading=never,
        is_entry=never,
        covariates=columns,
        declared=model.covariates,
        first_table_times=np.full(count, visits[0]),
    )


def used_actions(model: Specification, taken: Schedule) -> dict[str, Rows]:
    return dict(pair for place, pair in enumerate(model.chain.actions.items()) if place in taken.action)
