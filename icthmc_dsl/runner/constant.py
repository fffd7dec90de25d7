"""Queries under `assume constant rates`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from icthmc_dsl.constant_rates import Objective, narrowed
from icthmc_dsl.data import Observations
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.bounds import combined
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.combination import Node
from icthmc_dsl.model.queries.compound import AnyQuery, Compound
from icthmc_dsl.model.queries.query import Forecast
from icthmc_dsl.model.queries.questions import LIKELIEST, Kind
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.runner.cluster import Cluster
from icthmc_dsl.runner.likeliest import first_round, likeliest
from icthmc_dsl.runner.solver import Engine
from icthmc_dsl.runner.verdicts import with_verdicts


@dataclass(frozen=True, eq=False)
class ConstantRates:
    """One query on one table. The specification need not say `assume constant rates`."""

    specification: Specification
    observations: Observations
    problem: Problem
    query: AnyQuery
    jobs: int | Cluster = 1
    row: int | None = None  # the one case that is asked, if not all

    def of_row(self, cases: Cases, row: int, tol: float) -> Answers:
        """The guaranteed and attained ends of one of the query's cases."""
        return replace(self, row=row)._narrowed(cases.take(np.array([row])), tol)

    def answers(self, cases: Cases, wide: Answers, tol: float) -> Answers:
        """`wide` answers the first round for rates that may vary."""
        found = self._narrowed(first_round(cases), tol, wide)
        if cases.kind is LIKELIEST:
            # A gap matters only if it leaves a comparison open, which `likeliest` sees from the errors.
            settled = wide.status.reshape(len(cases.subject), -1).min(axis=1) if len(wide.status) else None
            return likeliest(cases, found, tol, partial(self._narrowed, tol=tol), settled)
        # Only the engine's own error can hide a verdict: a wide gap leaves the bounds proved.
        judged = with_verdicts(replace(found, error=np.minimum(found.error, wide.error)), cases.threshold)
        return found.with_columns(**judged.columns)

    def combined(
        self,
        node: Node,
        parts: Sequence[Cases],
        wide_parts: Sequence[Answers],
        wide: Answers,
        kind: Kind,
        ranges: Floats,
        tol: float,
    ) -> Answers:
        """A formula's rows. Each part has its own member here, so they hold but are `loose`."""
        own = [
            replace(self, query=query)._narrowed(cases, tol, found)
            for query, cases, found in zip(self.query.parts, parts, wide_parts, strict=True)
        ]
        found = combined(node, own, ranges)
        status = np.where(wide.status == Status.IMPOSSIBLE, wide.status, Status.LOOSE.value)
        with np.errstate(invalid="ignore"):
            return replace(found, error=found.upper - found.lower, status=status)

    def _narrowed(self, cases: Cases, tol: float, wide: Answers | None = None) -> Answers:
        specification = self.specification
        solve = Engine(self.jobs, shows_progress=None)
        objective = Objective(
            specification.chain, self.problem, cases, solve, specification.outputs, self._reread
        )
        return narrowed(objective, wide or solve(self.problem, [cases], tol)[0], tol)

    def _reread(self, coordinates: Floats) -> tuple[Floats, Cases | None]:
        outputs = self.specification.outputs
        *pieces, values = np.split(coordinates, np.cumsum([len(output.uncertain) for output in outputs]))
        parameters = dict(enumerate(values.tolist()))
        precise = {each: each.precise(piece, parameters) for each, piece in zip(outputs, pieces, strict=True)}
        cohort = self.observations.reread(self.specification.with_outputs(precise))
        if isinstance(self.query, Compound) or not isinstance(self.query.asked.question, Forecast):
            return cohort.log_likelihood, None
        cases = self.query.with_outputs(precise).cases(cohort)
        return cohort.log_likelihood, cases if self.row is None else cases.take(np.array([self.row]))
