"""A formula of queries: its parts are answered ever more closely, until the rows meet the tolerance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import comparisons as messages
from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.bounds import combined
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.combination import gathered, used_cases
from icthmc_dsl.model.queries.compound import Compound, Unrolled
from icthmc_dsl.model.queries.questions import QUANTILE, Scale
from icthmc_dsl.runner.constant import ConstantRates
from icthmc_dsl.runner.estimates import with_estimate
from icthmc_dsl.runner.findings import Findings, Run
from icthmc_dsl.runner.notes.fast_rates import fast_rate_notes
from icthmc_dsl.runner.quantiles import tolerance_for
from icthmc_dsl.runner.solver import closer_tolerances
from icthmc_dsl.runner.verdicts import with_verdicts

# Each round divides the parts' tolerance by this. It is the same for all rows, so that a row's digits do
# not depend on which subjects are run together.
_TIGHTENING = 30

PartSolver = Callable[[Sequence[Cases], float], list[Answers]]
_Solve = Callable[[Mapping[int, Ints], float], list[Answers]]  # for some cases of the parts at some places


def answer_compound(run: Run, query: Compound) -> Findings:
    specification, observations, tol = run.specification, run.observations, run.tol
    unrolled = query.unrolled(observations.cohort)
    rows = unrolled.rows
    problem, posed = run.pose(unrolled.parts, tol)
    first = run.solve(problem, posed, tol)
    parts, found = answered(unrolled, partial(_bounds, run), tol, first)
    estimates = run.estimates(problem)
    notes = [*query.notes(observations.cohort), *estimates.notes]
    notes += fast_rate_notes(observations, problem, unrolled.parts, first)
    error = found.error
    if specification.has_constant_rates:
        constant = ConstantRates(specification, observations, problem, run.solve.workers)
        with run.finishing():
            found = constant.combined(unrolled.node, posed, parts, found, rows.kind, unrolled.ranges, tol)
    else:
        notes += own_process_notes(query, unrolled, parts)
    found = with_verdicts(found, rows.threshold, doubt=error)
    if run.is_estimated and all(map(estimates.covers, posed)):
        found = with_estimate(found, answered(unrolled, partial(_at_estimates, run), tol)[1])
    return Findings([rows], [found], unrolled.parts, notes, [])


def _bounds(run: Run, parts: Sequence[Cases], tol: float) -> list[Answers]:
    return run.solve(*run.pose(parts, tol), tol)


def _at_estimates(run: Run, parts: Sequence[Cases], tol: float) -> list[Answers]:
    problem, posed = run.pose(parts, tol)
    return run.estimates(problem).solved(run.solve, problem, posed, tol)


def answered(
    unrolled: Unrolled, solve: PartSolver, tol: float, first: list[Answers] | None = None
) -> tuple[list[Answers], Answers]:
    """The parts and the rows. `first` has the parts' answers to `tol`, if they are known."""

    def again(used: Mapping[int, Ints], closer: float) -> list[Answers]:
        return solve([unrolled.parts[place].take(rows) for place, rows in used.items()], closer)

    return tightened(unrolled, first or solve(unrolled.parts, tol), again, tol)


def tightened(
    unrolled: Unrolled, parts: list[Answers], solve: _Solve, tol: float
) -> tuple[list[Answers], Answers]:
    """The parts, which were answered to `tol`, and the rows."""
    found = combined(unrolled.node, parts, unrolled.ranges)
    for closer in closer_tolerances(tol, _TIGHTENING):
        short = np.flatnonzero(_falls_short(found, unrolled, tol) & (found.status != Status.LOOSE))
        if not len(short):
            break
        used = dict(used_cases(unrolled.node, short))
        again = solve(used, closer)
        parts = parts.copy()
        for (place, cases), answers in zip(used.items(), again, strict=True):
            parts[place] = _improved(parts[place], cases, answers)
        found = combined(unrolled.node, parts, unrolled.ranges)
    status = np.where(_falls_short(found, unrolled, tol), Status.LOOSE.value, found.status)
    return parts, replace(found, status=status)


def _falls_short(found: Answers, unrolled: Unrolled, tol: float) -> Bools:
    """One error serves both bounds, so a total's tolerance is that of the smaller."""
    scale = unrolled.ranges[:, 1] - unrolled.ranges[:, 0]
    if unrolled.rows.kind.scale is Scale.SIZE:
        scale = np.maximum(np.minimum(np.abs(found.lower), np.abs(found.upper)), 1)
    if unrolled.rows.kind is QUANTILE:  # each bound of a mean is as close, for its size, as its terms
        return np.isinf(found.error)
    return (found.error > tolerance_for(unrolled.parts, tol) * scale) | np.isinf(found.error)


def _improved(old: Answers, cases: Ints, new: Answers) -> Answers:
    """Statuses stay: to miss a closer tolerance than the user's is no fault."""
    numbers = np.array([old.lower, old.upper, old.error])
    is_better = new.error < old.error[cases]
    numbers[:, cases[is_better]] = np.array([new.lower, new.upper, new.error])[:, is_better]
    return replace(old, lower=numbers[0], upper=numbers[1], error=numbers[2])


def own_process_notes(query: Compound, unrolled: Unrolled, parts: Sequence[Answers]) -> list[Diagnostic]:
    """One, if some row joins several cases that have a width. A subtotal goes by its query's name."""
    with np.errstate(invalid="ignore"):  # an unbounded part has no width to compare with its error
        are_wide = [(each.upper > each.lower + 2 * each.error).astype(np.int64) for each in parts]
    joins_several = (gathered(unrolled.node, are_wide, np.add, 0) > 1).any()
    return [messages.own_processes(query.span, query.parts[0].name)] if joins_several else []
