"""Putting a query's times among the observations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, ranges
from icthmc_dsl.plan.draft import FIRST_CHAIN_SHEET, Draft, crossings
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.tape import NONE, Table


class Leg(NamedTuple):
    """The chain that holds up to one of the query's times, and how its states are renamed there."""

    first_sheet: int
    states: int
    relabel: int = NONE


def plain_leg(draft: Draft) -> Leg:
    return Leg(FIRST_CHAIN_SHEET, len(draft.chain.states))


def place(draft: Draft, portion: Portion, marks: Floats, legs: Sequence[Leg]) -> None:
    """Give each job the stages from the row before its first mark to its last. `marks` is cases x legs.

    The gamble is formed at the last mark, or at the last observation if that comes first.
    """
    evidence, jobs = portion.evidence, portion.jobs
    positions = np.array([draft.position(evidence, times) for times in marks.T]).T
    stages, case, slot = _own_stages(draft, portion, marks, positions, legs)
    among_rows = (positions < evidence.end[:, None]).sum(axis=1)
    is_earlier = slot < (positions[:, -1] - positions[:, 0] + among_rows)[case]
    does_something = (stages["duration"] > 0) | (stages["likelihood"] != NONE) | (stages["relabel"] != NONE)
    for name, chosen in (("earlier", does_something & is_earlier), ("ahead", does_something & ~is_earlier)):
        if chosen.any():
            counts = np.bincount(case[chosen], minlength=len(portion))
            jobs[name], jobs[f"{name}_end"] = draft.add_stages(stages.compress(chosen), counts)
    jobs["past"], jobs["future"] = positions[:, 0], positions[:, -1]
    jobs["width"] = np.array([leg.states for leg in legs])[np.minimum(among_rows, len(legs) - 1)]
    if among_rows.any():
        _split_next_gap(draft, portion, marks[:, -1], positions[:, -1])


def _own_stages(
    draft: Draft, portion: Portion, marks: Floats, positions: Ints, legs: Sequence[Leg]
) -> tuple[Table, Ints, Ints]:
    """A stage for each mark and each row between marks, with its case and its place in that case."""
    row_counts = positions[:, -1] - positions[:, 0]
    counts = row_counts + len(legs)
    case, firsts = np.arange(len(portion)).repeat(counts), counts.cumsum() - counts
    is_mark = np.zeros(len(case), dtype=bool)
    is_mark[firsts[:, None] + positions - positions[:, :1] + np.arange(len(legs))] = True
    step, time = np.empty(len(case), dtype=np.int64), np.empty(len(case))
    step[is_mark], time[is_mark] = positions.ravel(), marks.ravel()
    if has_rows := len(case) > marks.size:
        step[~is_mark] = rows = ranges(positions[:, 0], row_counts)
        time[~is_mark] = draft.step_times[rows]
    before = np.concatenate([time[-1:], time[:-1]])
    before[firsts] = draft.time_at(portion.evidence, positions[:, 0])
    regime = np.where(
        step < portion.evidence.end[case],
        draft.step_regimes[step],
        draft.regime_after(portion.evidence)[case],
    )
    leg = np.array(legs)[(is_mark.cumsum() - is_mark) % len(legs)]
    stages = crossings(leg[:, 0] + regime, time - before)
    stages["relabel"] = np.where(is_mark, leg[:, 2], NONE)
    if has_rows:
        stages["likelihood"][~is_mark] = draft.timeline.row[rows]
        stages["entry"][~is_mark] = np.where(draft.timeline.is_entry[rows], stages["sheet"][~is_mark], NONE)
    return stages, case, np.arange(len(case)) - firsts[case]


def _split_next_gap(draft: Draft, portion: Portion, time: Floats, position: Ints) -> None:
    splits = (position < portion.evidence.end) & (time > draft.time_at(portion.evidence, position))
    later = np.take(draft.trunk, position[splits])
    later["duration"] = draft.step_times[position[splits]] - time[splits]
    portion.jobs["later"], portion.jobs["later_end"] = draft.add_stages(later, splits)
    portion.jobs["future"] += splits
