"""Rates, horizons and totals so large that the engine's sums and products of them would overflow."""

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import covariates, limits
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.effort import Edge, fastest_edge
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.cohort import Cohort


def check_rates(chain: Chain, regimes: Regimes) -> None:
    if regimes.upper.max(initial=0) > limits.FASTEST_RATE:
        edge = fastest_edge(regimes)
        raise ModelError(limits.rate_too_large(*named(chain, edge), edge.rate))


def named(chain: Chain, edge: Edge) -> tuple[Span, str]:
    """Where the edge is stated, and how."""
    name = f"{chain.states[edge.source]} -> {chain.states[edge.target]}"
    joint = chain.joint
    if joint and (is_edge := (joint.source == edge.source) & (joint.target == edge.target)).any():
        if len(beside := np.flatnonzero(is_edge[joint.edges])) > 1:
            return joint.span(joint.edges[beside[chain.rates.upper[beside].argmax()]]), name
        return joint.span(int(is_edge.argmax())), name
    return Span("<matrices>"), name


def longest_horizon(chain: Chain) -> float:
    """Rates that follow covariates count as the fastest allowed."""
    rates = np.minimum(chain.rates.upper, limits.FASTEST_RATE)
    speed = limits.FASTEST_RATE if chain.rate_covariates else np.bincount(chain.rates.source, rates, 1).max()
    return limits.MOST_JUMPS / max(float(speed), 1.0)


def horizon(cases: Cases, cohort: Cohort) -> float:
    """The longest stretch of time that one row of the results depends on."""
    last = cohort.starts.astype(np.float64)
    if len(cohort.times):
        has_rows = np.diff(cohort.offsets) > 0
        last[has_rows] = cohort.times[cohort.offsets[1:][has_rows] - 1]
    asked = cases.times.max(axis=1, initial=-np.inf, where=np.isfinite(cases.times))
    ends = np.maximum(asked, np.minimum(cases.until, last[cases.subject]))
    if cohort.actions or cases.actions:
        ends = np.maximum(ends, np.minimum(_last_actions(cases, cohort), cases.horizon))
    with np.errstate(over="ignore"):
        return float((ends - cohort.starts[cases.subject]).max(initial=0))


def _last_actions(cases: Cases, cohort: Cohort) -> Floats:
    of_subjects = np.full(len(cohort.subjects), -np.inf)
    if cohort.actions and np.isposinf(cases.horizon).any():  # other queries end at their own times
        np.maximum.at(of_subjects, cohort.actions.owner, cohort.actions.times)
    latest = of_subjects[cases.subject]
    if cases.actions:
        np.maximum.at(latest, cases.actions.owner, cases.actions.times)
    return latest


def check_cases(cases: Cases, cohort: Cohort, longest: float, question: Span) -> None:
    if (length := horizon(cases, cohort)) > longest:
        raise ModelError(limits.horizon_too_long(cases.span, length, longest))
    if taken := cohort.actions:
        first, end = (taken.position(cases.subject, times) for times in (cases.until, cases.horizon))
        if (count := int(np.maximum(end - first, 0).sum())) > covariates.MOST_CHANGES:
            raise ModelError(covariates.too_many_changes(cases.span, count))
    if cases.kind.follows_readings and (cohort.actions or cases.actions):
        # An endless total is counted up to the last action, and solved for from there.
        counted = np.minimum(_last_actions(cases, cohort), cases.horizon) - cases.times[:, 0]
        if counted.max(initial=0) > limits.LARGEST_TOTAL:
            raise ModelError(limits.total_too_large(question))
    if reward := max((each.greatest_reward for each in cases.questions), default=0):
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            lengths = np.minimum(cases.times[:, -1] - cases.times[:, 0], 1 / np.abs(cases.discount))
        if reward * float(lengths.max(initial=1, where=np.isfinite(lengths))) > limits.LARGEST_TOTAL:
            raise ModelError(limits.total_too_large(question))
