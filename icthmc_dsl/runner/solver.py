"""The one way from a problem to its bounds: plan it, and run the plan."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import TYPE_CHECKING

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import QUANTILE
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass
from icthmc_dsl.report import Progress
from icthmc_dsl.runner.cluster import Cluster
from icthmc_dsl.runner.quantiles import quantiles

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LEAST_TOLERANCE = 1e-10  # each jump costs about 1e-13 in rounding


def closer_tolerances(tol: float, factor: float) -> Iterator[float]:
    """Each is that factor below the last, down to the least."""
    while tol > LEAST_TOLERANCE:
        yield (tol := max(tol / factor, LEAST_TOLERANCE))


def preconditioner(jumps: "csr_array", leak: Floats) -> Callable[[Floats], Floats]:
    """The engine's, for the planner. Only a plan for a large chain has to load it."""
    from icthmc_dsl.engine import incomplete_lu

    return incomplete_lu(jumps, leak)


@dataclass(frozen=True)
class Engine:
    """A `Solver`."""

    workers: int | Cluster = 1
    shows_progress: bool | None = True  # None for inner loops, which do not even warn

    def __call__(self, problem: Problem, cases: Sequence[Cases], tolerance: float) -> list[Answers]:
        planned = iter(self._planned(problem, [c for c in cases if c.kind is not QUANTILE], tolerance))
        return [self._searched(problem, c, tolerance) if c.kind is QUANTILE else next(planned) for c in cases]

    def _searched(self, problem: Problem, cases: Cases, tolerance: float) -> Answers:
        """Only the first round warns, or says that the kernels are being compiled."""
        engines = chain([self], repeat(replace(self, shows_progress=None)))
        with Progress(bool(self.shows_progress), "searching for the quantiles"):
            return quantiles(problem, cases, tolerance, lambda c: next(engines)(problem, [c], tolerance)[0])

    def _planned(self, problem: Problem, cases: Sequence[Cases], tolerance: float) -> list[Answers]:
        if not cases:
            return []
        # numba is slow to import, and a model with mistakes never needs it.
        from icthmc_dsl.engine import execute
        from icthmc_dsl.plan import make_plan

        if self.shows_progress is None:
            return execute(make_plan(problem, cases, tolerance, preconditioner), jobs=self.workers)
        with Progress(self.shows_progress, "planning, and solving for any infinite horizon") as shown:
            plan = make_plan(problem, cases, tolerance, preconditioner)
            shown.phase = "computing the bounds"
            for sentence in plan.warnings:
                shown.warn(sentence)
            return execute(plan, jobs=self.workers, progress=shown.advance, on_compile=shown.compiling)
