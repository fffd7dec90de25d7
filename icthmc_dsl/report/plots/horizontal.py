"""The horizontal axis of a curve: its label, and where a time lies on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from icthmc_dsl.data import Observations
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.dates.calendar import Calendar
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.panels import Panel


@dataclass(frozen=True, eq=False)
class Horizontal:
    label: str
    is_time: bool
    subjects: Ints  # all whom the rows stand for
    calendar: Calendar | None  # if it shows dates

    @classmethod
    def of(cls, arms: Sequence[Panel], seen: Observations) -> "Horizontal":
        panel = arms[0]
        subjects = np.arange(len(seen.cohort.subjects)) if panel.cases.is_of_cohort else panel.subjects
        if not all(arm.axis_is_time for arm in arms):
            name = with_unit(panel.variable or "", seen.unit if panel.axis_is_duration else None)
            return cls(name, False, subjects, None)
        calendar = seen.calendar
        if calendar:
            times = np.concatenate([arm.x for arm in arms])
            if np.ptp(calendar.origins[subjects]) or np.isnat(calendar.dates(times, subjects[0])).any():
                calendar = None
        label = "date" if calendar else with_unit("time", seen.unit)
        if lead := panel.lead:
            label += f" t; values for t {'+' if lead > 0 else '-'} {abs(lead):.6g}"
        return cls(label, True, subjects, calendar)

    def places(self, times: Floats) -> Floats:
        return dates.date2num(self.calendar.dates(times, self.subjects[0])) if self.calendar else times

    def draw(self, axes: Axes) -> None:
        axes.set_xlabel(style.literal(self.label))
        axes.margins(x=0.02)
        if self.calendar:
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit}s)" if unit else name
