"""The bounds of a query as they open with the factor on its rates, up to and past the tipping point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.queries.arms import Arms
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import PROBABILITY, QUANTILE, WAIT
from icthmc_dsl.model.queries.tipping import OPENINGS, Opening
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.report.columns import Columns
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.course import OUTER
from icthmc_dsl.report.plots.horizontal import with_unit
from icthmc_dsl.report.plots.panels import Panel, caption, kinds_of

_MOST_ROWS = 4  # with a panel each; more are drawn as their factors alone
_STEPS = 15  # along the axis: enough for a smooth band, and each is a run of the solver
_STEPS_BEFORE = 10  # so the tipping point is one of them, two thirds of the way along
_LEAST_REACH, _USUAL_REACH = 1.001, 4.0  # of the axis: for a factor next to 1, and where none is known
_LOGARITHMIC = 10  # an axis that reaches this factor has that scale


@dataclass(frozen=True, eq=False)
class OpeningPanel(Panel):
    """Of one row."""


def opening_panels(cases: Cases, columns: Columns, cohort: Cohort, rows: Ints) -> list[Panel]:
    """None, unless these are a few tipping points."""
    if OPENINGS not in columns or len(rows) > _MOST_ROWS or np.isnan(columns["lower"][rows]).any():
        return []
    keys = ["subject"] * (len(cohort.subjects) > 1 and not cases.is_of_cohort) + list(cases.labels)
    titles = [": ".join(filter(None, [cases.name, caption(columns, keys, row)])) for row in rows]
    common = cases.kind.quantity, replace(cases, arms=Arms()), columns, kinds_of(cases, cohort)
    return [OpeningPanel(title, *common, rows[[k]], None) for k, title in enumerate(titles)]


def draw_opening(axes: Axes, panel: Panel, unit: str | None) -> None:
    low, high, answer = float(panel["lower"][0]), float(panel["upper"][0]), panel["answer"][0]
    tips = answer != "undecided" and math.isfinite(high)
    reach = max(low ** (_STEPS / _STEPS_BEFORE), _LEAST_REACH) if tips else low
    reach = reach if 1 < reach < math.inf else _USUAL_REACH
    opening = panel[OPENINGS][0](int(panel.rows[0]), np.geomspace(1, reach, _STEPS + 1)[1:])
    _draw_band(axes, opening)
    if tips:
        axes.axvline(low, color=style.INK, lw=0.6, ls=(0, (4, 2)))
        axes.plot(low, opening.threshold, "o", color=style.INK, ms=4, label="tipping point")
    if reach >= _LOGARITHMIC:
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    else:
        axes.locator_params(axis="x", nbins=6)
        axes.ticklabel_format(axis="x", useOffset=False)
    quantity = with_unit(opening.kind.quantity, unit if opening.kind in (WAIT, QUANTILE) else None)
    axes.set(xlim=(1, reach), xlabel="k: each rate x may lie in [x / k, x k]", ylabel=quantity)
    style.tidy(axes)
    style.heading(axes, panel.title, _finding(low, high, answer))


def share_scale(openings: Sequence[Axes]) -> None:
    """Among those of probabilities. Their range is known only once they are drawn."""
    alike = [axes for axes in openings if axes.get_ylabel() == PROBABILITY.quantity]
    ends = [end for axes in alike for end in axes.get_ylim()]
    for axes in alike:
        axes.set_ylim(min(ends), max(ends))


def _draw_band(axes: Axes, opening: Opening) -> None:
    """An infinite bound runs off the panel."""
    values = np.r_[opening.lower, opening.upper, opening.threshold]
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    room = 0.06 * (np.ptp(finite) or 1)
    limits = finite.min() - room, finite.max() + room
    ends = np.clip([opening.lower, opening.upper], limits[0] - room, limits[1] + room)
    axes.fill_between(opening.factors, ends[0], ends[1], color=style.MAIN, alpha=OUTER, lw=0, label="bounds")
    axes.plot(opening.factors, ends.T, color=style.MAIN, lw=1)
    if math.isfinite(opening.threshold):
        axes.axhline(opening.threshold, color=style.WARNING, lw=1, ls=":", label="threshold")
    axes.set_ylim(limits)
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 2.5, 5, 10])
    axes.grid(axis="y", color=style.GRID, lw=0.6)


def _finding(low: float, high: float, answer: str) -> str:
    """The factor is rounded down, so that the sentence is proved."""
    if answer == "undecided":
        return "undecided at the estimates"
    if math.isinf(low):
        return f"the verdict “{answer}” stands for every k"
    shown = math.floor(low * 1000) / 1000
    return f"the verdict “{answer}” stands up to k = {shown:.10g}" + " at least" * (high > 1.001 * low)
