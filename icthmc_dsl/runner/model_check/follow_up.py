"""Who is followed from when to when, and which rows are visits."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.data.cohort.likelihood import has_reading
from icthmc_dsl.data.cohort.lines import RowReadings
from icthmc_dsl.model.arrays import Bools, Floats, Ints, after_last, owners
from icthmc_dsl.model.chain.actions import moved_states
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.covariates import Timing
from icthmc_dsl.model.outputs.readings import Among
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass

CENSORED = -1
GRID = 60  # steps over all follow-up: a curve then looks smooth
_MOST_SUBJECTS = 20_000  # beyond these, sampling error is thinner than a line
_MOST_PROBABILITIES = 30_000_000  # subjects x grid x states: 240 MB
_FEW_SUBJECTS = 20  # with fewer, one visit from each would say too little
# Gaps after one state differ from those after others if by this in their logarithm, and by 3 standard errors.
# A factor of 3 moves a share by about 0.04, so less than this would not show.
_UNEQUAL_GAPS = 0.25


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Arrays are for the cohort's subjects or rows, although only `subjects` are followed."""

    cohort: Cohort
    subjects: Ints
    is_sample: bool
    final: Bools  # the absorbing states that the table shows for certain
    exact: Bools
    origins: Floats  # time 0 of the figure
    begins: Floats
    ends: Floats
    outcomes: Ints  # the final state at the end, or CENSORED
    is_baseline: Bools  # the rows at which follow-up begins: every forecast starts from what they read
    is_visit: Bools  # the later readings within follow-up, but for exact entries: the state chose their times
    # Whether forecasts use all earlier visits. That shows a misfit less plainly, but is fair even where
    # readings decide the next visit or a treatment.
    is_sequential: bool

    @classmethod
    def of(cls, specification: Specification, cohort: Cohort, readings: Sequence[RowReadings]) -> "FollowUp":
        chain = specification.chain
        subject, firsts = owners(cohort.offsets), cohort.offsets[:-1]
        allows = cohort.log_likelihood > -np.inf
        final = _final_states(chain, allows, readings)
        is_final = ~allows[:, ~final].any(axis=1)
        # A table that lists those who died before any visit, or that has no second visits, follows everyone
        # from the start. In any other, a subject may be there only by having lived until its first row.
        is_from_start = (is_final | cohort.is_entry)[firsts] & (cohort.times[firsts] > cohort.starts)
        begins = cohort.starts if is_from_start.any() or len(firsts) == len(subject) else cohort.times[firsts]
        first_final = np.minimum.reduceat(np.where(is_final, np.arange(len(subject)), len(subject)), firsts)
        has_ended = first_final < len(subject)
        tells = cohort.is_reading & ~(allows[:, final & ~chain.exact].any(axis=1) & ~is_final)
        after = np.where(has_ended, first_final + 1, after_last(tells, firsts, cohort.offsets[1:]))
        ends = np.where(after > firsts, cohort.times[after - 1], begins)
        outcomes = np.where(has_ended, allows[after - 1].argmax(axis=1), CENSORED)
        followed = np.flatnonzero(ends > begins)
        most = min(_MOST_SUBJECTS, max(1, _MOST_PROBABILITIES // (GRID * len(final))))
        subjects = np.sort(np.random.default_rng(0).permutation(followed)[:most])
        is_within = np.isin(subject, subjects) & (cohort.times <= ends[subject])
        is_later = cohort.times > begins[subject]
        is_baseline = np.isin(np.arange(len(subject)), firsts) & ~is_later
        is_visit = is_within & is_later & tells & ~cohort.is_entry
        reacts = _may_react(specification, cohort) or _visits_follow_readings(cohort, is_baseline | is_visit)
        return cls(
            cohort=cohort,
            subjects=subjects,
            is_sample=len(subjects) < len(followed),
            final=final,
            exact=chain.exact,
            origins=cohort.starts if specification.start is None else np.zeros(len(firsts)),
            begins=begins,
            ends=ends,
            outcomes=outcomes,
            is_baseline=is_baseline,
            is_visit=is_visit,
            is_sequential=len(subjects) < _FEW_SUBJECTS or reacts,
        )

    @property
    def entries(self) -> Floats:
        """When each of the `subjects` comes to be at risk, in the figure's time."""
        return (self.begins - self.origins)[self.subjects]

    @property
    def exits(self) -> Floats:
        return (self.ends - self.origins)[self.subjects]

    @property
    def grid(self) -> Floats:
        return np.linspace(self.entries.min(), self.exits.max(), GRID + 1)

    def notes(self, states: Sequence[str]) -> list[str]:
        count = len(self.subjects)
        who = f"A random {count:,} subjects" if self.is_sample else f"{count:,} subject{'s' * (count > 1)}"
        notes = [
            f"{who}. Each visit is forecast from all those before it."
            if self.is_sequential
            else f"{who}, each forecast from the start of its follow-up."
        ]
        if self.final.any():
            notes.append(f"Shares and means leave out those in {listed(states, self.final)}.")
        if (self.final & ~self.exact).any():
            notes.append(f"Curves count {listed(states, self.final & ~self.exact)} when first recorded.")
        return notes


def listed(states: Sequence[str], chosen: Bools) -> str:
    names = [f"“{states[state]}”" for state in np.flatnonzero(chosen)[:4].tolist()]
    return " or ".join(names) if len(names) < 4 else "a final state"


def _final_states(chain: Chain, allows: Bools, readings: Sequence[RowReadings]) -> Bools:
    """An absorbing state that some reading confuses with a living one is hidden like any other."""
    rates = chain.rates
    is_move = rates.source != rates.target
    can_leave = ~chain.is_absorbing
    for action in chain.actions.values():
        can_leave |= moved_states(action)
    is_plain = np.zeros(len(allows), dtype=bool)  # the row has a reading that is not censored
    for columns, _, row in readings:
        for column in columns.values():
            is_set = [not isinstance(each, Among) or len(each.values) > 1 for each in column.readings]
            is_plain[row[has_reading(column) & ~np.array([*is_set, False])[column.codes]]] = True
    final = ~can_leave & np.isin(np.arange(rates.size), rates.target[is_move])
    while True:
        is_confused = allows[is_plain & allows[:, ~final].any(axis=1)].any(axis=0) & final & ~chain.exact
        if not is_confused.any():
            return final
        final = final & ~is_confused


def _may_react(specification: Specification, cohort: Cohort) -> bool:
    """Whether treatment may follow the readings, and so tell of the state."""
    subject = owners(cohort.offsets)
    for name in specification.chain.rate_covariates:
        covariate = specification.covariates.get(name)
        if covariate and covariate.timing not in (Timing.PLANNED, Timing.GROWS):
            at_rows, at_first = np.split(cohort.covariates[name], [len(subject)])
            if (at_rows != at_first[subject]).any():
                return True
    return cohort.actions is not None and not specification.decisions


def _visits_follow_readings(cohort: Cohort, is_visit: Bools) -> bool:
    """Whether those who seem to be in some state come back sooner, or later, than the others."""
    rows = np.flatnonzero(is_visit)
    gaps = np.diff(cohort.times[rows])
    is_gap = (np.diff(cohort.subjects_of(rows)) == 0) & (gaps > 0)
    if not is_gap.any():
        return False
    logs, seeming = np.log(gaps[is_gap]), cohort.log_likelihood[rows[:-1][is_gap]].argmax(axis=1)
    own = np.bincount(seeming)
    others = len(logs) - own
    sizes = own * others / len(logs)  # one over the variance of a difference of means, in units of a gap's
    excess = np.abs(np.bincount(seeming, logs - logs.mean()))  # that difference, times `sizes`
    return bool(
        ((sizes > 0) & (excess > np.maximum(_UNEQUAL_GAPS * sizes, 3 * logs.std() * sizes**0.5))).any()
    )
