"""The point estimates around which a tipping point's rates drift."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import tipping as messages
from icthmc_dsl.diagnostics.catalogue import width
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.parameters.pinning import Pins
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Anchor:
    """Initial sets and outputs without estimates keep their ranges, as actions do."""

    problem: Problem  # its likelihoods are still those of the stated outputs
    outputs: Mapping[Output, Output]  # the estimated member of each imprecise one, or none at all

    @classmethod
    def of(cls, specification: Specification, problem: Problem, rows: Cases) -> "Anchor":
        """Raises ModelError if a rate has no estimate, or the estimates do not fit the model."""
        chain = specification.chain
        query = rows.name
        pins = Pins(chain, problem.rates, problem.covariates, problem.own_starts, problem.segments)
        if pins.conflict:
            raise ModelError(messages.estimates_conflict(width.estimates_conflict(pins.conflict), query))
        if problem.rates.is_uncertain.any():
            if not pins.estimates_fix_rates:
                span, ends = pins.open_rate()
                raise ModelError(messages.no_estimate(span or rows.span, query, ends))
            problem = pins.box(initial=False).restrict(problem)
        return cls(replace(problem, initial=_initial(problem, pins)), _outputs(specification, pins, query))


def _initial(problem: Problem, pins: Pins) -> Regimes | None:
    sets = problem.initial
    if sets is None or not sets.is_uncertain.any():
        return sets
    if pins.starts:
        centres, is_open = pins.starts.centres
    else:
        centres, is_open = pins.initial[None], np.array([not pins.estimates_fix_initial])
    if is_open.all():
        return sets
    lower, upper = (
        np.where(is_open[:, None], end, centres[:, sets.target]) for end in (sets.lower, sets.upper)
    )
    blocks = [each if is_kept else () for each, is_kept in zip(sets.blocks, is_open, strict=True)]
    return replace(sets, lower=lower, upper=upper, blocks=blocks)


def _outputs(specification: Specification, pins: Pins, query: str) -> dict[Output, Output]:
    imprecise = [each for each in specification.outputs if each.is_imprecise]
    if not any(each.has_estimates or not all(map(pins.is_open, each.parameters)) for each in imprecise):
        return {}
    for output in imprecise:
        if not output.is_estimated or any(map(pins.is_open, output.parameters)):
            span = specification.output_spans[output.components[0]]
            raise ModelError(messages.no_output_estimate(span, query))
    return pins.members(imprecise)
