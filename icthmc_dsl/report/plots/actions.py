"""The actions that a panel's rows take."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.report.plots.panels import Panel


def labelled_actions(
    arms: Sequence[Panel], cohort: Cohort, subjects: Ints, names: Sequence[str]
) -> tuple[Floats, list[str]]:
    """The time and the name of each. One that only some arms take says which."""
    takers: dict[tuple[float, int], list[str]] = {}
    for arm in arms:
        taken = _shared_actions(arm, cohort, subjects)
        for key in dict.fromkeys(zip(taken.times.tolist(), taken.action.tolist(), strict=True)):
            takers.setdefault(key, []).append(arm.arm.partition(": ")[0])
    labels = [
        names[action] + f" ({', '.join(own)})" * (len(own) < len(arms)) for (_, action), own in takers.items()
    ]
    return np.array([time for time, _ in takers], dtype=np.float64), labels


def _shared_actions(panel: Panel, cohort: Cohort, subjects: Ints) -> Schedule:
    """Those that every row of the panel takes: its subjects', and its condition's."""
    schedules = ((cohort.actions, subjects), (panel.cases.actions, panel.rows))
    return Schedule.merged([_shared(each.take(owners), len(owners)) for each, owners in schedules if each])


def _shared(taken: Schedule, owners: int) -> Schedule:
    once = np.unique(np.column_stack([taken.times, taken.action, taken.owner]), axis=0)
    pairs, counts = np.unique(once[:, :2], axis=0, return_counts=True)
    times, action = pairs[counts == owners].T
    return Schedule(np.zeros(len(times), dtype=np.int64), times, action.astype(np.int64))
