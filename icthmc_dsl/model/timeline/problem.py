"""What the solver takes: rates, initial sets and likelihoods, and a timeline that says which apply when."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.magnitudes import check_rates
from icthmc_dsl.model.timeline.actions import actions_ahead, with_actions
from icthmc_dsl.model.timeline.ageing import refuse_frozen_ages
from icthmc_dsl.model.timeline.clock import growing_covariates, with_clock
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.hiding import HiddenChanges, hidden_changes, with_first_values
from icthmc_dsl.model.timeline.initial import InitialSets
from icthmc_dsl.model.timeline.replacing import starting_anew, with_changed_actions, with_own_subjects
from icthmc_dsl.model.timeline.timeline import Changes, Timeline
from icthmc_dsl.records import dataclass

if TYPE_CHECKING:
    from icthmc_dsl.model.segments.segments import Segments


@dataclass(frozen=True, eq=False)
class Problem:
    states: Sequence[str]
    exact: Bools  # the states into which every entry is recorded
    rates: Regimes
    initial: Regimes | None  # sets of one row each; None allows every distribution
    log_likelihood: Floats  # rows x states
    lower_log_likelihood: Floats | None  # these and `is_excerpt` are as in a cohort
    timeline: Timeline
    covariates: Mapping[str, Floats]  # the values that each regime stands for
    segments: "Segments | None" = None  # and its segment, if the rates follow time: those are at its centre
    actions: Sequence[Rows] = ()  # as a chain has them
    own_starts: InitialSets | None = None  # where `initial` came from, if each subject has its own
    is_excerpt: bool = False
    # Other values of the covariates might have uncertain rates. All must then take the same way through
    # the engine, or a result's last digits would depend on which subjects are run together.
    may_be_uncertain_elsewhere: bool = False

    @property
    def least_log_likelihood(self) -> Floats:
        return self.log_likelihood if self.lower_log_likelihood is None else self.lower_log_likelihood

    def with_rates(self, rates: Regimes) -> "Problem":
        return replace(self, rates=rates, may_be_uncertain_elsewhere=False)

    def starting_from(self, distributions: Floats) -> "Problem":
        """One for all subjects, or one for each."""
        count = len(distributions)
        states = np.flatnonzero(distributions.any(axis=0))
        weights = distributions[:, states]
        initial = Regimes(np.array([0, len(states)]), states, weights, weights, [()] * count)
        which = np.arange(len(self.timeline.starts)) % count
        return replace(self, initial=initial, timeline=replace(self.timeline, initial=which))


Narrowing = Callable[[Problem], Problem]  # to some of the processes that it allows


class Solver(Protocol):
    def __call__(self, problem: Problem, cases: Sequence[Cases], tolerance: float) -> list[Answers]:
        """Bounds for each query's cases, over all processes that the problem allows."""


def pose(
    chain: Chain, cohort: Cohort, cases: Sequence[Cases], tol: float = 1e-6, *, checks_ages: bool = True
) -> tuple[Problem, list[Cases]]:
    """The problem, and the cases with the changes of rate that their conditions hide. Raises ModelError.

    Rates that follow time are close enough for `tol`, and are given only over the times that the cases need.
    A case whose `with` changes its initial set gets a subject that the cohort does not have.
    """
    cohort = with_clock(cohort, chain)
    for each in cases if checks_ages else ():
        refuse_frozen_ages(cohort, chain.rate_covariates, each.subject, each.horizon, each.name)
    anew = [starting_anew(chain, each) for each in cases]
    further = [each.take(rows) for each, rows in zip(cases, anew, strict=True) if len(rows)]
    initial = InitialSets.of(chain, cohort, further)
    segments = None
    if growing_covariates(chain, cohort):
        from icthmc_dsl.model.segments.following import follow  # most models need not load it

        rates, segments, timeline, posed = follow(chain, cohort, cases, tol)
        timeline = replace(timeline, initial=initial.of_subject)
        covariates = segments.values
    else:
        rates, covariates, timeline, posed = _in_steps(chain, cohort, cases, initial.of_subject)
    if cohort.actions:
        timeline = with_actions(timeline, cohort.actions)
    if chain.actions:
        posed = [
            replace(c, hidden=actions_ahead(timeline, c.hidden, c.subject, c.until, c.horizon, c.actions))
            for c in posed
        ]
    actions, posed = with_changed_actions(chain, posed)
    timeline, posed = with_own_subjects(timeline, posed, anew)
    problem = Problem(
        states=chain.states,
        exact=chain.exact,
        rates=rates,
        initial=initial.sets,
        log_likelihood=cohort.log_likelihood,
        lower_log_likelihood=cohort.lower_log_likelihood,
        timeline=timeline,
        covariates=covariates,
        segments=segments,
        actions=actions,
        own_starts=initial if chain.starts_by_subject else None,
        is_excerpt=cohort.is_excerpt,
        may_be_uncertain_elsewhere=chain.may_be_uncertain_elsewhere,
    )
    return problem, posed


def _in_steps(
    chain: Chain, cohort: Cohort, cases: Sequence[Cases], initial: Ints
) -> tuple[Regimes, dict[str, Floats], Timeline, list[Cases]]:
    """For rates that change only at the table's rows."""
    own = len(cohort.times) + len(cohort.subjects)
    rates = Regimes.of(chain.rates)
    regime = np.zeros(own, dtype=np.int64)
    posed = list(cases)
    covariates: dict[str, Floats] = {}
    if chain.rate_covariates:
        hidden = [_changes_ahead(chain, cohort, each) for each in cases]
        values = {
            name: np.concatenate([cohort.covariates[name], *(each.covariates[name] for each in hidden)])
            for name in chain.rate_covariates
        }
        rates, regime, covariates = chain.regimes(values)
        regime, *later = np.split(regime, np.cumsum([own, *(len(each.times) for each in hidden)])[:-1])
        posed = [
            replace(each, hidden=Changes.of(found.counts, found.times, regimes))
            if len(regimes)
            else replace(each, hidden=None)
            for each, found, regimes in zip(cases, hidden, later, strict=True)
        ]
    check_rates(chain, rates)
    return rates, covariates, Timeline.of(cohort, regime, initial), posed


def _changes_ahead(chain: Chain, cohort: Cohort, cases: Cases) -> HiddenChanges:
    hidden = hidden_changes(chain, cohort, cases)
    if not cases.replaced or cases.replaced.values.keys().isdisjoint(chain.rate_covariates):
        return hidden
    return with_first_values(hidden, cohort, cases, np.flatnonzero(cases.horizon > cases.replaced.since))
