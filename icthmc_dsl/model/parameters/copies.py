"""Many pairs of a case and a box in one problem: a subject is repeated for each box that it meets."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.timeline import Changes
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Copies:
    problem: Problem  # its subjects are the copies, and no two boxes have a regime in common
    cases: Cases
    box_of_subject: Ints
    box_of_regime: Ints
    original_regime: Ints

    def meets(self, regimes: Bools) -> Bools:
        """For each copy, whether it or one of its cases is ever in one of these regimes."""
        timeline = self.problem.timeline
        meets = regimes[timeline.first_regime]
        meets[timeline.subject[regimes[timeline.regime]]] = True
        if hidden := self.cases.hidden:
            meets[self.cases.subject[hidden.case[regimes[hidden.regime[hidden.places]]]]] = True
        return meets

    @classmethod
    def of(cls, problem: Problem, cases: Cases, box: Ints, seen: Ints) -> "Copies":
        """Case `k` is asked in `box[k]`, and needs the first `seen[k]` points of its subject."""
        keys = box * len(problem.timeline.starts) + cases.subject
        _, first, copy = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.zeros(len(first), dtype=np.int64)
        np.maximum.at(counts, copy, seen)
        timeline = problem.timeline.take(cases.subject[first], counts)
        width = len(problem.rates)
        offset = box[first] * width
        pairs = [offset + timeline.first_regime, offset.repeat(counts) + timeline.regime]
        if hidden := cases.hidden:
            pairs.append(offset[copy].repeat(hidden.counts) + hidden.regime[hidden.places])
        keys, regime = np.unique(np.concatenate(pairs), return_inverse=True)
        at_start, at_points, at_hidden = np.split(regime, np.cumsum([len(first), counts.sum()]))
        if hidden:
            hidden = Changes.of(
                hidden.counts, hidden.times[hidden.places], at_hidden, hidden.action[hidden.places]
            )
        box_of_regime, original = np.divmod(keys, width)
        problem = replace(
            problem,
            rates=problem.rates.take(original),
            covariates={name: values[original] for name, values in problem.covariates.items()},
            segments=problem.segments and problem.segments[original],
            timeline=replace(timeline, first_regime=at_start, regime=at_points),
        )
        cases = replace(cases, subject=copy, hidden=hidden if len(at_hidden) else None)
        return cls(problem, cases, box[first], box_of_regime, original)
