"""What the steps of a run are given, and what they hand back."""

from collections.abc import Callable, Iterable, Sequence

from icthmc_dsl.data import Observations
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.records import dataclass
from icthmc_dsl.report import Progress
from icthmc_dsl.runner.estimates import Estimates
from icthmc_dsl.runner.solver import Engine


@dataclass(frozen=True, eq=False)
class Run:
    specification: Specification
    observations: Observations
    tol: float
    solve: Engine
    is_estimated: bool

    def pose(self, cases: Sequence[Cases], tol: float) -> tuple[Problem, list[Cases]]:
        return pose(self.specification.chain, self.observations.cohort, cases, tol)

    def finishing(self) -> Progress:
        """The phase after the first bounds."""
        phase = "searching over constant rates" if self.specification.has_constant_rates else "finishing"
        return Progress(bool(self.solve.shows_progress), phase)

    def estimates(self, problem: Problem) -> Estimates:
        return Estimates.of(self.specification, problem, self.observations.reread)


@dataclass(frozen=True, eq=False)
class Findings:
    cases: list[Cases]  # the rows of each query
    answers: list[Answers]
    parts: list[Cases]  # what was asked for them, before it was posed
    known: list[Diagnostic]
    pending: list[Callable[[], Iterable[Diagnostic]]]  # notes that take the engine, so only on demand

    @classmethod
    def joined(cls, some: Sequence["Findings"], order: Sequence[str]) -> "Findings":
        """`order` has the names of all their queries."""
        rows = {c.name: (c, a) for each in some for c, a in zip(each.cases, each.answers, strict=True)}
        return cls(
            [rows[name][0] for name in order],
            [rows[name][1] for name in order],
            [part for each in some for part in each.parts],
            list(dict.fromkeys(note for each in some for note in each.known)),
            [find for each in some for find in each.pending],
        )

    def notes(self) -> list[Diagnostic]:
        return [*self.known, *(note for find in self.pending for note in find())]
