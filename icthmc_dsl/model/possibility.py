"""The paper's three cases: whether every process, only some, or none can produce the observations."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import pairwise

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints, number_rows
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.signs import Signs, Step
from icthmc_dsl.model.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Possibility:
    supports: Bools  # the distinct sets of possible states
    support: Ints  # which of them holds after each step
    possible_count: Ints  # for each track, how many of its first rows some process can produce
    certain_count: Ints  # and how many every process can

    @classmethod
    def of(cls, chain: Chain, cohort: Cohort, timeline: Timeline) -> "Possibility":
        signs = Signs(chain)
        steps, judge = _steps(signs, cohort, timeline), cache(partial(_judge, signs))
        offsets = timeline.offsets.tolist()
        support, possible, certain = [], [], []
        for first, end in pairwise(offsets):
            sets, possible_count, certain_count = judge(tuple(steps[first:end]))
            support += sets
            possible.append(possible_count)
            certain.append(certain_count)
        return cls(
            np.array(signs.sets), np.array(support, dtype=np.int64), np.array(possible), np.array(certain)
        )


def _steps(signs: Signs, cohort: Cohort, timeline: Timeline) -> list[int]:
    """The number of each step of the timeline."""
    if not len(timeline.row):
        return []
    allows, assures = cohort.log_likelihood > -np.inf, cohort.least_log_likelihood > -np.inf
    patterns = allows if cohort.lower_log_likelihood is None else np.hstack([allows, assures])
    pattern = number_rows(patterns)[1][timeline.row]
    regime = pattern * len(timeline.regimes) + timeline.regimes.alike[timeline.regime]
    kinds = (regime * 2 + (timeline.duration > 0)) * 2 + timeline.is_entry
    _, firsts, kind = np.unique(kinds, return_index=True, return_inverse=True)

    def number(at: int) -> int:
        rates, row = timeline.regimes[timeline.regime[at]], timeline.row[at]
        return signs.step(
            Step(rates, allows[row], assures[row], timeline.duration[at] > 0, timeline.is_entry[at])
        )

    return np.array(list(map(number, firsts.tolist())), dtype=np.int64)[kind].tolist()


def _judge(signs: Signs, steps: tuple[int, ...]) -> tuple[list[int], int, int]:
    current, forward = signs.initial, signs.possible_after
    sets = [current := forward(current, step) for step in steps]
    possible = sets.index(signs.nothing) if current == signs.nothing else len(steps)
    if _is_certain(signs, steps[:possible]):
        return sets, possible, possible
    certain = bisect_left(range(possible), True, key=lambda n: not _is_certain(signs, steps[: n + 1]))
    return sets, possible, certain


def _is_certain(signs: Signs, steps: tuple[int, ...]) -> bool:
    return signs.must_start_in(reduce(signs.certain_before, reversed(steps), signs.everything))
