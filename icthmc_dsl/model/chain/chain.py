"""The hidden chain."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import get_args

import numpy as np

from icthmc_dsl.diagnostics.catalogue.wording import arrow
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.minimisers import Minimiser, regimes_for_cvxpy, rows_for_cvxpy
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.parameters.joint import UNTIED, Joint, Role, layout
from icthmc_dsl.model.system import StateSpace
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Chain:
    states: Sequence[str]
    rates: Rows  # with `rate_covariates` it gives only the edges that may exist, and `regimes` their rates
    initial: Rows | None  # one row; None allows every distribution
    exact: Bools  # the states whose entry times are exact
    joint: Joint | None = None  # what `rates` and `initial` are projections of; analysis always gives it
    minimiser: Minimiser = "cheapest"
    # For each state, the distributions that an action may lead to. One that is left alone leads to itself.
    actions: Mapping[str, Rows] = field(default_factory=dict)
    # The clauses on the initial distribution, if it follows covariates. `joint` then has none of them, and
    # `initial` gives only the states that may have some probability.
    initial_rule: Joint | None = None
    is_initial_observed: bool = False  # `initial` is then None
    space: StateSpace | None = None  # if variables describe the states
    sets: Mapping[str, Ints] = field(default_factory=dict)  # the named ones
    functions: Mapping[str, Floats] = field(default_factory=dict)  # those that came with matrices
    # The constants that some `with` replaces, as declared. Formulas hold them as they hold covariates.
    constants: Mapping[str, float] = field(default_factory=dict)

    @property
    def state_words(self) -> Sequence[str]:
        """What a table's cells may call states, short of spelling out a system's variables."""
        return list(self.sets) if self.space else self.states

    @property
    def is_absorbing(self) -> Bools:
        """The states that no jump leaves."""
        rates = self.rates
        return np.bincount(rates.source[rates.source != rates.target], minlength=rates.size) == 0

    @cached_property
    def edge_firing(self) -> Ints:
        """For each edge of `rates`, its firing in `space`, or -1.

        Several edges may join the same two states, and one may lead from a state to itself.
        """
        if not (self.space and self.joint):
            return np.full(len(self.rates.target), -1)
        firings = np.full(self.joint.size, -1)
        for clause in self.joint.clauses:
            if clause.firings is not None:
                firings[clause.subjects[:, 0]] = clause.firings
        return firings[self.joint.edges]

    @cached_property
    def edge_transition(self) -> Ints:
        """For each edge of `rates`, its place in `transition_names`, or -1."""
        return self.space.transitions[self.edge_firing] if self.space else self.edge_firing

    def edge_cause(self, edge: int) -> str:
        """The transition or the `+=` line that tells the edge from those beside it, if any."""
        return self.joint.cause(self.joint.edges[edge]) if self.joint else ""

    def edge_name(self, edge: int) -> str:
        return arrow(
            self.states[self.rates.source[edge]], self.states[self.rates.target[edge]], self.edge_cause(edge)
        )

    @property
    def transition_names(self) -> Sequence[str]:
        """With their indices, as in `fail[2]`. Several may be equal."""
        return self.space.names if self.space else ()

    @property
    def has_wide_transitions(self) -> bool:
        """Whether one has a range of its own in each of several states."""
        clauses = self.joint.clauses if self.joint else ()
        intervals = (each for each in clauses if each.role is Role.BOUNDS and each.is_wide)
        return any(each.firings is not None and each.size > 1 for each in intervals)

    @property
    def ties_transitions(self) -> bool:
        return any(each.tie != UNTIED for each in (self.joint.clauses if self.joint else ()))

    @property
    def starts_by_subject(self) -> bool:
        return self.is_initial_observed or self.initial_rule is not None

    def with_minimiser(self, minimiser: Minimiser) -> "Chain":
        """The sets stay the same, and so do the bounds."""
        if minimiser not in get_args(Minimiser):
            raise ValueError(f'the minimiser must be "cheapest" or "cvxpy", not {minimiser!r}')
        if minimiser == "cheapest":
            return self
        # Under covariates `rates` only names the edges, and `regimes` rewrites their sets.
        rates = self.rates if self.rate_covariates else rows_for_cvxpy(self.rates)
        initial = self.initial if self.initial_rule else self.initial and rows_for_cvxpy(self.initial)
        actions = {name: rows_for_cvxpy(action) for name, action in self.actions.items()}
        return replace(self, rates=rates, initial=initial, actions=actions, minimiser=minimiser)

    @property
    def rate_covariates(self) -> tuple[str, ...]:
        return self.joint.covariates if self.joint else ()

    @property
    def initial_covariates(self) -> tuple[str, ...]:
        return self.initial_rule.covariates if self.initial_rule else ()

    @property
    def may_be_uncertain_elsewhere(self) -> bool:
        """Whether rates that are precise under some covariates might not be so under others."""
        clauses = self.joint.clauses if self.joint and self.rate_covariates else ()
        return any(clause.role != Role.BOUNDS or len(clause.forms) > 1 for clause in clauses)

    def regimes(self, covariates: Mapping[str, Floats]) -> tuple[Regimes, Ints, dict[str, Floats]]:
        """The rates at each distinct value of the covariates, which each entry has, and those values.

        Raises ModelError.
        """
        if self.joint and self.rate_covariates:
            regimes, regime, values = layout.regimes(self.joint, self.rates, covariates)
        else:
            regimes = Regimes.of(self.rates)
            regime = np.zeros(len(next(iter(covariates.values()), ())), np.int64)
            values = {}
        return regimes_for_cvxpy(regimes) if self.minimiser == "cvxpy" else regimes, regime, values
