"""Naming the rates that are so fast that they leave rows `loose`."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import accuracy as messages
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.effort import Edge
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.magnitudes import horizon, named
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import Problem

TOO_MANY_JUMPS = 1e9  # rate times horizon; past it, the rate times a rounding error passes the tolerance
SAFE_JUMPS = 1e6  # well short of that, so that the cap which is advised also serves longer queries
MOST_EDGES = 20  # a looped statement may make millions


def fast_rate_notes(
    observations: Observations, problem: Problem, queries: Iterable[Cases], found: Iterable[Answers]
) -> Iterator[Diagnostic]:
    """One for each statement with such a rate, the fastest first. None unless some row is loose."""
    loose = [
        cases.take(rows)
        for cases, answers in zip(queries, found, strict=True)
        if len(rows := (answers.status == Status.LOOSE.value).nonzero()[0])
    ]
    if not loose:
        return
    chain, cohort = observations.chain, observations.cohort
    regimes = problem.rates
    upper = regimes.upper.max(axis=0, initial=0)
    if not upper.any() or not (length := max(_time_spanned(cases, cohort, upper) for cases in loose)):
        return
    cap = 10.0 ** math.floor(math.log10(SAFE_JUMPS) - math.log10(length))
    seen = set()
    for index in np.argsort(-upper, kind="stable")[:MOST_EDGES]:
        edge = Edge(int(regimes.source[index]), int(regimes.target[index]), float(upper[index]))
        if edge.rate * length <= TOO_MANY_JUMPS:
            return
        span, name = named(chain, edge)
        if span not in seen:
            seen.add(span)
            can_be_capped = regimes.lower[:, index].max() < cap
            yield messages.rate_too_fast(span, name, edge.rate, length, cap if can_be_capped else None)


def _time_spanned(cases: Cases, cohort: Cohort, rates: Floats) -> float:
    """An endless query counts as lasting at least the mean wait for a typical rate."""
    length = horizon(cases, cohort)
    if np.isposinf(cases.horizon).any():
        return max(length, 1 / float(np.quantile(rates[rates > 0], 0.5, method="lower")))
    return length
