"""Rates so fast, for the horizon, that a run will be slow."""

from collections.abc import Iterator, Sequence

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.model import effort
from icthmc_dsl.model.cases import Cases
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.regimes import Regimes

SLOW_PASS = 120  # seconds; each bound takes several passes


def slow(chain: Chain, regimes: Regimes, cohort: Cohort, cases: Sequence[Cases]) -> Iterator[Diagnostic]:
    if not chain.joint or not len(regimes.target):
        return
    edge = effort.fastest_edge(regimes)
    speed = float(regimes.upper[:, regimes.source == edge.source].sum(axis=1).max())
    jumps = speed * max((_horizon(each, cohort) for each in cases), default=0.0)
    if (seconds := effort.seconds_for_a_pass(regimes, jumps)) >= SLOW_PASS:
        unknown = np.flatnonzero((chain.joint.source == edge.source) & (chain.joint.target == edge.target))[0]
        name = f"{chain.states[edge.source]} -> {chain.states[edge.target]}"
        yield warnings.slow_run(chain.joint.span(int(unknown)), name, edge.rate, jumps, regimes.size, seconds)


def _horizon(cases: Cases, cohort: Cohort) -> float:
    """The longest stretch of time that one row of the results depends on."""
    last, has_rows = cohort.starts.astype(np.float64), np.diff(cohort.offsets) > 0
    last[has_rows] = cohort.times[cohort.offsets[1:][has_rows] - 1]
    asked = cases.moments.max(axis=1, initial=-np.inf, where=np.isfinite(cases.moments))
    ends = np.maximum(asked, np.minimum(cases.until, last[cases.subject]))
    with np.errstate(over="ignore"):
        return float((ends - cohort.starts[cases.subject]).max(initial=0))
