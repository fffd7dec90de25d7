"""Rates so fast, for the horizon, that a run will be slow."""

from collections.abc import Iterator, Sequence

from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.model.chain import effort
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.magnitudes import horizon, named
from icthmc_dsl.model.queries.questions import LIKELIEST, PATH, QUANTILE
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import Problem

SLOW_PASS = 120  # seconds; each bound takes several passes
_OF_RUNNER = (LIKELIEST, PATH, QUANTILE)  # the planner does not take these


def slow(chain: Chain, problem: Problem, cohort: Cohort, cases: Sequence[Cases]) -> Iterator[Diagnostic]:
    regimes = problem.rates
    if not chain.joint or not len(regimes.target):
        return
    edge = effort.fastest_edge(regimes)
    speed = float(regimes.upper[:, regimes.source == edge.source].sum(axis=1).max())
    jumps = speed * max((horizon(each, cohort) for each in cases), default=0.0)
    if effort.seconds_for_a_pass(regimes, jumps) < SLOW_PASS:
        return
    jumps = min(jumps, _stepped_jumps(problem, cohort, cases, speed))
    if (seconds := effort.seconds_for_a_pass(regimes, jumps)) >= SLOW_PASS:
        yield warnings.slow_run(*named(chain, edge), edge.rate, jumps, regimes.size, seconds)


def _stepped_jumps(problem: Problem, cohort: Cohort, cases: Sequence[Cases], speed: float) -> float:
    """Only the planner knows where it will leap. Asking it has a cost, so few models get here."""
    from icthmc_dsl.plan import make_plan
    from icthmc_dsl.plan.effort import stepped_jumps

    compared = [speed * horizon(each, cohort) for each in cases if each.kind in _OF_RUNNER]
    try:
        plan = make_plan(problem, [each for each in cases if each.kind not in _OF_RUNNER], 1e-6, is_dry=True)
    except ModelError:  # another rule reports it, and nothing runs
        return 0.0
    return max([stepped_jumps(plan.tape), *compared])
