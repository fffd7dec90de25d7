"""Queries under `assume constant rates`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.combination import Node, Part
from icthmc_dsl.model.queries.questions import LIKELIEST, QUANTILE, Event, Kind, Scale
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass
from icthmc_dsl.runner.cluster import Cluster
from icthmc_dsl.runner.likeliest import first_round, likeliest
from icthmc_dsl.runner.quantiles import quantiles, tolerance_for
from icthmc_dsl.runner.solver import LEAST_TOLERANCE, Engine
from icthmc_dsl.runner.verdicts import with_verdicts

if TYPE_CHECKING:
    from icthmc_dsl.model.parameters.member_numbers import MemberNumbers


@dataclass(frozen=True, eq=False)
class ConstantRates:
    """Queries on one table. The specification need not say `assume constant rates`."""

    specification: Specification
    observations: Observations
    problem: Problem
    jobs: int | Cluster = 1

    def answers(self, cases: Cases, wide: Answers, tol: float) -> Answers:
        """`wide` answers the first round for rates that may vary."""
        if cases.kind is QUANTILE:
            found = quantiles(self.problem, cases, tol, partial(self._narrowed, tol=tol), wide)
            return with_verdicts(found, cases.threshold, doubt=0.0)
        found = self._narrowed(first_round(cases), tol, wide)
        if cases.kind is LIKELIEST:
            # A gap matters only if it leaves a comparison open, which `likeliest` sees from the errors.
            settled = wide.status.reshape(len(cases.subject), -1).min(axis=1) if len(wide.status) else None
            return likeliest(cases, found, tol, partial(self._narrowed, tol=tol), settled)
        return with_verdicts(found, cases.threshold, doubt=wide.error)

    def combined(
        self,
        node: Node,
        parts: Sequence[Cases],
        wide_parts: Sequence[Answers],
        wide: Answers,
        kind: Kind,
        ranges: Floats,
        tol: float,
        numbers: "MemberNumbers | None" = None,
    ) -> Answers:
        """A formula's rows, whose parts share one member: by default one of the specification's."""
        # The proof loads numba and scipy, and most models never need it.
        from icthmc_dsl.constant_rates.engine_part import EnginePart
        from icthmc_dsl.constant_rates.objective import Accuracy, Objective
        from icthmc_dsl.constant_rates.ranges import narrowed
        from icthmc_dsl.constant_rates.starts import needs_coordinates
        from icthmc_dsl.runner.numbers import member_numbers

        with_initial = needs_coordinates(node, self.problem)
        numbers = numbers or member_numbers(
            self.specification, self.observations, self.problem, parts, with_initial
        )
        is_imprecise = any(output.is_imprecise for output in self.specification.outputs)
        reread = partial(self._reread, numbers) if is_imprecise else None
        by_engine = [EnginePart(numbers.space, self.problem, cases, self._solve, reread) for cases in parts]
        threads = self.jobs if isinstance(self.jobs, int) else 1
        objective = Objective(node, by_engine, wide_parts, numbers, len(wide.lower), threads)
        keeps_digits = kind.scale is Scale.PROBABILITY or objective.keeps_digits
        accuracy = Accuracy(kind.scale, ranges, keeps_digits, tolerance_for(parts, tol))
        return narrowed(objective, wide, accuracy)

    def _solve(self, problem: Problem, cases: Sequence[Cases], tolerance: float) -> list[Answers]:
        """A `Solver` whose quantiles are as close as any other answer, since the proof counts on that."""
        closer = max(tolerance / tolerance_for(cases, 1.0), min(tolerance, LEAST_TOLERANCE))
        return Engine(self.jobs, shows_progress=None)(problem, cases, closer)

    def _narrowed(self, cases: Cases, tol: float, wide: Answers | None = None) -> Answers:
        wide = wide or Engine(self.jobs, shows_progress=None)(self.problem, [cases], tol)[0]
        units = np.array([each.unit if isinstance(each, Event) else 1.0 for each in cases.questions])
        ranges = cases.payoff_ranges * units[cases.question, None]
        return self.combined(Part(0), [cases], [wide], wide, cases.kind, ranges, tol)

    def _reread(self, numbers: "MemberNumbers", point: Floats) -> tuple[Floats, Mapping[Output, Output]]:
        precise = numbers.outputs.members(point)
        return self.observations.reread(self.specification.with_outputs(precise)).log_likelihood, precise
