"""Each query's value under the point estimates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import width as messages
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.actions import is_imprecise
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.parameters.pinning import Pins, has_estimates
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.segments.segments import Segments
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.initial import InitialSets
from icthmc_dsl.model.timeline.problem import Narrowing, Problem, Solver

Rereader = Callable[[Specification], Cohort]


def estimates_outputs(specification: Specification) -> bool:
    """Whether there are imprecise outputs, and estimates that may settle them all."""
    outputs = [output for output in specification.outputs if output.is_imprecise]
    if not (outputs and all(output.is_estimated for output in outputs)):
        return False
    return has_estimates(specification.chain) or any(output.has_estimates for output in outputs)


class Estimates:
    """What a model's estimates settle at some values of the covariates. Without any, nothing is computed."""

    def __init__(
        self,
        specification: Specification,
        rates: Regimes,
        covariates: Mapping[str, Floats],
        starts: InitialSets | None = None,
        segments: Segments | None = None,
        reread: Rereader | None = None,
    ) -> None:
        """`reread` gives the problem's rows under other outputs. `solved` needs it if one is imprecise."""
        self._specification = specification
        self._reread = reread
        self._members: dict[Output, Output] = {}
        self.pins: Pins | None = None
        self.notes: list[Diagnostic] = []
        self._has_imprecise_actions = any(map(is_imprecise, specification.chain.actions.values()))
        if not (has_estimates(specification.chain) or estimates_outputs(specification)):
            return
        pins = Pins(specification.chain, rates, covariates, starts, segments)
        if pins.conflict:
            self.notes.append(messages.estimates_conflict(pins.conflict))
        if pins.conflict and segments is None:
            return
        outputs = specification.outputs
        if pins.estimates_fix_rates and all(
            output.is_estimated and not any(map(pins.is_open, output.parameters)) for output in outputs
        ):
            self.pins, self._members = pins, pins.members(outputs)

    @classmethod
    def of(
        cls, specification: Specification, problem: Problem, reread: Rereader | None = None
    ) -> "Estimates":
        return cls(
            specification, problem.rates, problem.covariates, problem.own_starts, problem.segments, reread
        )

    @cached_property
    def _log_likelihood(self) -> Floats:
        assert self._reread is not None
        return self._reread(self._specification.with_outputs(self._members)).log_likelihood

    def _pinned(self, problem: Problem) -> Problem:
        assert self.pins is not None
        if self._members:
            problem = replace(problem, log_likelihood=self._log_likelihood, lower_log_likelihood=None)
        return self.pins.box().restrict(problem)

    def covers(self, cases: Cases) -> bool:
        """Whether they get an `estimate` column."""
        if self.pins is None or cases.kind.scale is None:
            return False
        return bool(self.pins.starts or self.pins.estimates_fix_initial or (cases.origin >= 0).all())

    def added(self, cases: Cases, bounds: Answers, solve: Callable[[Narrowing], Answers]) -> Answers:
        """The bounds, with the estimate if the query has one."""
        return with_estimate(bounds, self._enclosed(cases, solve)) if self.covers(cases) else bounds

    def solved(self, solve: Solver, problem: Problem, parts: Sequence[Cases], tol: float) -> list[Answers]:
        """What `solve` gives at the estimates, at which new readings are drawn too."""

        def at_estimates(cases: Cases, pinned: Narrowing) -> Answers:
            forecast = cases.with_outputs(self._members) if self._members else cases
            return solve(pinned(problem), [forecast], tol)[0]

        return [self._enclosed(each, partial(at_estimates, each)) for each in parts]

    def _enclosed(self, cases: Cases, solve: Callable[[Narrowing], Answers]) -> Answers:
        """Bounds on the estimates. A case that has none is LOOSE."""
        count = len(cases.subject)
        none = np.full(count, -1)
        if self.pins is None or self.notes:  # another batch may not reach the times of a conflict
            blank = np.full(count, np.nan)
            return Answers(blank, blank, blank, np.full(count, Status.LOOSE.value), none)
        found = solve(self._pinned)
        is_impossible = found.status == Status.IMPOSSIBLE
        numbers = np.array([found.lower, found.upper, found.error])
        numbers[:, is_impossible] = np.array([[cases.kind.if_impossible]] * 2 + [[0.0]])
        has_none = (found.status == Status.LOOSE) | np.isnan(numbers[0])
        if self._has_imprecise_actions or cases.tails or self._members:  # some rows may keep a range
            with np.errstate(invalid="ignore"):
                has_none |= found.upper - found.lower > 2 * found.error
        if starts := self.pins.starts:
            has_none |= starts.centres[1][starts.of_subject[cases.subject]] & (cases.origin < 0)
        lower, upper, error = numbers
        return Answers(lower, upper, error, np.where(has_none, Status.LOOSE.value, Status.OK.value), none)


def with_estimate(bounds: Answers, enclosed: Answers) -> Answers:
    """The middle of what encloses each estimate, or NaN."""
    with np.errstate(invalid="ignore"):
        values = np.where(enclosed.status == Status.LOOSE, np.nan, enclosed.lower / 2 + enclosed.upper / 2)
    # The true value lies within the bounds, so this only takes off some of the tolerance.
    return bounds.with_columns(estimate=values.clip(bounds.lower, bounds.upper))
