"""The times that the queries need, and how the covariates go on through each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, distinct_rows, time_keys
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.covariates import Timing
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.segments.segments import Courses, Segments, tidy_sum
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.hiding import hidden_changes, with_first_values
from icthmc_dsl.records import dataclass


class Turns(NamedTuple):
    """The times from which some subjects, or cases, have new covariates. Each has one at least, in order."""

    owner: Ints
    subject: Ints
    times: Floats
    values: Mapping[str, Floats]  # of one that grows, at time 0


def with_offsets(cohort: Cohort, growing: Sequence[str]) -> Cohort:
    """With the covariates that grow taken back to time 0, where they are like any that is measured."""
    offsets = {name: tidy_sum(cohort.covariates[name], -cohort.covariate_times) for name in growing}
    declared = {name: replace(cohort.declared[name], timing=Timing.MEASURED) for name in growing}
    return replace(
        cohort, covariates={**cohort.covariates, **offsets}, declared={**cohort.declared, **declared}
    )


def shared_turns(chain: Chain, cohort: Cohort) -> Turns:
    subjects = np.arange(len(cohort.starts))
    rows = cohort.changing_rows(chain.rate_covariates)
    at = rows.searchsorted(cohort.offsets[:-1])
    places = np.insert(rows, at, len(cohort.times) + subjects)
    owner = np.insert(cohort.subjects_of(rows), at, subjects)
    values = {name: cohort.covariates[name][places] for name in chain.rate_covariates}
    return Turns(owner, owner, np.insert(cohort.times[rows], at, cohort.starts), values)


def turns_ahead(chain: Chain, cohort: Cohort, cases: Cases, growing: Sequence[str]) -> Turns:
    """Those of each case from its condition on."""
    if replaced := cases.replaced:
        offsets = {n: tidy_sum(v, -replaced.since) for n, v in replaced.values.items() if n in growing}
        cases = replace(cases, replaced=replace(replaced, values={**replaced.values, **offsets}))
    every = np.arange(len(cases.subject))
    turns = with_first_values(hidden_changes(chain, cohort, cases, follows_time=True), cohort, cases, every)
    owner = every.repeat(turns.counts)
    return Turns(owner, cases.subject[owner], turns.times, turns.covariates)


@dataclass(frozen=True, eq=False)
class Stretches:
    """From `begin` to `end` the owner is on one course, whose clock reads the time plus `shift`."""

    owner: Ints
    subject: Ints
    begin: Floats
    end: Floats
    course: Ints
    shift: Floats

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Stretches":
        return Stretches(*(column[chosen] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence["Stretches"]) -> "Stretches":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def lasts(self) -> "Stretches":
        """One for each owner."""
        return self[np.diff(self.owner, append=-1) != 0]

    def before(self, ends: Floats) -> "Stretches":
        """What is left of them up to a time for each owner."""
        end = np.minimum(self.end, ends[self.owner])
        return replace(self, end=end)[self.begin < end]

    def spans(self, courses: Courses) -> Segments:
        """The parts of each clock that they cover."""
        low, high = self.begin + self.shift, self.end + self.shift
        order = np.lexsort((low, self.course))
        course, low = self.course[order], low[order]
        reach = np.maximum.accumulate(time_keys(course, high[order]))
        is_first = np.append(True, time_keys(course, low)[1:] > reach[:-1])[: len(self)]
        return Segments.between(courses, course[is_first], low[is_first], reach.imag[np.roll(is_first, -1)])


def stretches_of(turns: Sequence[Turns], growing: tuple[str, ...]) -> tuple[Courses, list[Stretches]]:
    """Each owner's last goes on for ever."""
    values = {name: np.concatenate([each.values[name] for each in turns]) for name in turns[0].values}
    sizes = np.max([np.abs(values[name]) for name in growing], axis=0)
    shift = values[growing[0]]
    values |= {name: tidy_sum(values[name], -shift) for name in growing}
    firsts, course = distinct_rows(list(values.values()), len(shift))
    magnitude = np.zeros(len(firsts))
    np.maximum.at(magnitude, course, sizes)
    courses = Courses({name: column[firsts] for name, column in values.items()}, growing, magnitude)
    cuts = np.cumsum([len(each.owner) for each in turns])[:-1]
    stretches = []
    for each, own, shifts in zip(turns, np.split(course, cuts), np.split(shift, cuts), strict=True):
        ends = np.where(np.diff(each.owner, append=-1) != 0, np.inf, np.roll(each.times, -1))
        stretches.append(Stretches(each.owner, each.subject, each.times, ends, own, shifts))
    return courses, stretches
