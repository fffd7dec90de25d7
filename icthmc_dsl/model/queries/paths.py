"""`likeliest(path at t)`: the rows that a path covers, and the paths that no other beats."""

from collections.abc import Iterator, Sequence

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import paths as messages
from icthmc_dsl.model.arrays import Floats, Ints, distinct_rows
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass

MOST_STEPS = 20_000_000  # rows times pairs of states: each has several floats in memory
MOST_LISTED = 1_000_000  # states in the list of one subject's paths: a few seconds' work
FEWEST_LISTED = 10  # paths that are listed however long they are
NO_NEED = -1e300  # below every log weight but that of an impossible path

Path = tuple[str, ...]


def path_ends(times: Floats, until: Floats, subjects: Ints, cohort: Cohort, size: int, span: Span) -> Floats:
    """The time of the last row on each case's path. Raises ModelError.

    The rows that a condition hides are left out, unless the query asks about one of them.
    """
    is_row = cohort.search_rows(subjects, times) > cohort.search_rows(subjects, times, "left")
    for case in np.flatnonzero(~is_row)[:1]:
        subject = subjects[case]
        raise ModelError(
            messages.no_row(span, cohort.time_text(times[case], subject), cohort.subjects[subject])
        )
    examples, condition = distinct_rows([subjects, until], len(times))
    looks_ahead = np.bincount(condition, times > until) > 0
    ends = cohort.search_rows(subjects, np.where(looks_ahead[condition], np.inf, until))
    check_size(int((ends - cohort.offsets[subjects])[examples].sum()), size, span)
    return cohort.times[ends - 1]


def check_size(rows: int, states: int, span: Span) -> None:
    if rows * states**2 > MOST_STEPS:
        raise ModelError(messages.too_many_steps(span, rows, states, MOST_STEPS))


@dataclass(frozen=True, eq=False)
class Unbeaten:
    """Paths through a trellis, whose node `i` stands for state `i % len(states)`. All start in node 0.

    A path is unbeaten if, at each step, the log weights of its later steps add up to the step's `need`.
    """

    states: Sequence[str]
    weight: Floats  # steps x nodes x nodes
    need: Floats  # likewise
    best: Floats  # steps x nodes: the greatest sum of later steps that meet their own needs
    steps: Ints  # those of these paths, in order of time

    def __iter__(self) -> Iterator[Path]:
        """Depth first. `best` tells which steps lead on to a whole path, so no search is wasted."""
        steps = self.steps.tolist()
        path: list[str] = []
        stack = self._ways_on(steps, 0, 0, NO_NEED)
        while stack:
            depth, node, owed = stack.pop()
            path[depth:] = [self.states[node % len(self.states)]]
            if len(path) == len(steps):
                yield tuple(path)
            else:
                stack += self._ways_on(steps, depth + 1, node, owed)

    def _ways_on(self, steps: list[int], depth: int, node: int, owed: float) -> list[tuple[int, int, float]]:
        step = steps[depth]
        needs = np.maximum(owed - self.weight[step, node], self.need[step, node])
        nodes = np.flatnonzero(needs <= self.best[step]).tolist()
        nodes.sort(key=lambda each: -(each % len(self.states)))
        return [(depth, each, needs[each]) for each in nodes]

    def listed(self) -> list[Path]:
        most = max(MOST_LISTED // len(self.steps), FEWEST_LISTED)
        paths: list[Path] = []
        for path in self:
            if len(paths) == most:
                raise ValueError(
                    f"over {most:,} paths are unbeaten, which is too many to list; `iter_paths()` gives them "
                    "one at a time, and `answer` has the states that they visit"
                )
            paths.append(path)
        return paths
