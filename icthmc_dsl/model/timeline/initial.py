"""Each subject's initial set: the chain's own, the one for its covariates, or what its first row says."""

from collections.abc import Sequence
from dataclasses import field
from fractions import Fraction
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, number_rows
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.minimisers import regimes_for_cvxpy
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Block, Rows
from icthmc_dsl.model.formulas.loops import TIME
from icthmc_dsl.model.parameters.joint import Joint, layout
from icthmc_dsl.model.parameters.joint.centre import Centre
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.clock import with_clock
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.polytope import Constrained
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class InitialSets:
    size: int  # the number of states
    sets: Regimes | None  # of one row each; None allows every distribution
    of_subject: Ints
    rule: Joint | None = None  # as the chain has it
    covariates: dict[str, Floats] = field(default_factory=dict)  # the values that each set stands for

    @classmethod
    def of(cls, chain: Chain, cohort: Cohort, further: Sequence[Cases] = ()) -> "InitialSets":
        """Each `further` case is one more subject, with the values of its `with`. Raises ModelError."""
        size = len(chain.states)
        covariates: dict[str, Floats] = {}
        if chain.initial_rule and chain.initial and not cohort.is_excerpt:
            columns = with_clock(cohort, chain).covariates
            firsts = {name: columns[name][len(cohort.times) :] for name in chain.initial_rule.covariates}
            values = firsts | {TIME: cohort.starts}
            values = {name: _with_further(name, column, further) for name, column in values.items()}
            sets, of_subject, covariates = layout.initial_sets(chain.initial_rule, chain.initial, values)
        elif cohort.observed_starts is not None:
            examples, of_subject = number_rows(cohort.observed_starts)
            sets = _any_distributions(cohort.observed_starts[examples])
        else:
            return cls(
                size,
                Regimes.of(chain.initial) if chain.initial else None,
                np.zeros(len(cohort.subjects), np.int64),
            )
        sets = regimes_for_cvxpy(sets) if chain.minimiser == "cvxpy" else sets
        return cls(size, sets, of_subject, chain.initial_rule, covariates)

    def row(self, subject: int) -> Rows | None:
        return self.sets[int(self.of_subject[subject])] if self.sets else None

    @cached_property
    def supports(self) -> Bools:
        """Sets x states: those in which a subject may start."""
        return self._by_state(self.sets.upper) > 0 if self.sets else np.ones((1, self.size), dtype=bool)

    @cached_property
    def centres(self) -> tuple[Floats, Bools]:
        """Sets x states: the estimates, and central values for the rest. Then whether there is any rest."""
        if self.rule and self.sets:
            centre = Centre.of(self.rule.at(self.covariates))
            unknowns = layout.initial_unknowns(self.rule, self.sets.target)
            weights = self._by_state(centre.values.reshape(len(self.sets), -1)[:, unknowns])
            is_open = centre.is_open.reshape(len(self.sets), -1)[:, unknowns].any(axis=1)
        else:
            weights = self.supports.astype(np.float64)
            is_open = weights.sum(axis=1) > 1
        return weights / weights.sum(axis=1, keepdims=True), np.asarray(is_open)

    def _by_state(self, values: Floats) -> Floats:
        assert self.sets is not None
        spread = np.zeros((len(values), self.size))
        spread[:, self.sets.target] = values
        return spread


def _with_further(name: str, column: Floats, further: Sequence[Cases]) -> Floats:
    more = (each.replaced.values.get(name, column[each.subject]) for each in further if each.replaced)
    return np.concatenate([column, *more])


def _any_distributions(supports: Bools) -> Regimes:
    states = np.flatnonzero(supports.any(axis=0))
    upper = supports[:, states].astype(np.float64)
    is_point = upper.sum(axis=1) == 1

    def simplex(ends: Floats) -> Block:
        ranges = [(Fraction(0), Fraction(end)) for end in ends.tolist()]
        return Block(tuple(range(len(states))), Constrained.distributions(ranges))

    blocks = [() if point else (simplex(ends),) for ends, point in zip(upper, is_point, strict=True)]
    return Regimes(np.array([0, len(states)]), states, upper * is_point[:, None], upper, blocks)
