"""Bounds along a loop variable, which is usually time."""

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.calendar import Calendar
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.panels import Kind, Panel

_MOST_POINTS = 600  # beyond this, neighbours are pooled
_MOST_MARKERS = 80
_BINS, _COHORT_BINS = 300, 20


def draw_bands(axes: Axes, panel: Panel, cohort: Cohort, calendar: Calendar | None) -> None:
    subjects, limits, x = panel.subjects, style.value_limits(panel), panel.x
    is_time = panel.axis_is_time
    seen = cohort.times[cohort.offsets[subjects[0]] : cohort.offsets[subjects[0] + 1]]
    name = (f"time ({calendar.unit}s)" if calendar else "time") if is_time else panel.variable or ""
    if is_time and calendar and len(np.unique(calendar.origins[subjects])) == 1:
        days = dates.date2num(calendar.dates(np.r_[x, seen], subjects[0]))
        if np.isfinite(days).all():
            x, seen, name = days[: len(x)], days[len(x) :], "date"
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    lower, upper = panel["lower"].clip(*limits), panel["upper"].clip(*limits)
    if len(subjects) == 1 and len(x) <= _MOST_POINTS:
        _series(axes, panel, x, lower, upper)
    else:
        _pooled(axes, panel, x, limits)
    if is_time and len(subjects) == 1:
        _observations(axes, seen, x)
    if is_time and (lead := panel.lead):
        name += f" (each value is for {abs(lead):.6g} {'later' if lead > 0 else 'earlier'})"
    style.mark_extremes(axes, panel, x, is_upright=True)
    axes.set(xlabel=style.literal(name), ylabel=panel.quantity, ylim=limits)
    axes.grid(axis="y", color="#e6e6e6")


def _series(axes: Axes, panel: Panel, x: Floats, lower: Floats, upper: Floats) -> None:
    """Only the marked points are computed, so the band between them is faint."""
    order = np.argsort(x, kind="stable")
    x, lower, upper, kinds = x[order], lower[order], upper[order], panel.kind[order]
    between = np.maximum(kinds[:-1], kinds[1:])
    for kind in np.unique(kinds):
        colour, here, spans = style.COLOURS[kind], kinds == kind, np.flatnonzero(between == kind)
        for run in np.split(spans, np.flatnonzero(np.diff(spans) > 1) + 1) if len(spans) else ():
            part = slice(run[0], run[-1] + 2)
            axes.fill_between(x[part], lower[part], upper[part], color=colour, alpha=0.2, lw=0)
            axes.plot(x[part], lower[part], x[part], upper[part], color=colour, alpha=0.5, lw=0.6)
        is_sparse = len(x) <= _MOST_MARKERS
        if is_sparse:
            axes.vlines(x[here], lower[here], upper[here], color=colour, lw=1.1)
        ends = np.tile(x[here], 2), np.r_[lower[here], upper[here]]
        size, label = 3 if is_sparse else 1.2, style.label_of(kind)
        axes.plot(*ends, style.MARKERS[kind], color=colour, ms=size, label=label)
    if np.isfinite(panel.estimate).any():
        axes.plot(x, panel.estimate[order], color=style.INK, lw=1, label="estimate")


def _pooled(axes: Axes, panel: Panel, x: Floats, limits: tuple[float, float]) -> None:
    """The means of the bounds enclose the mean of the values, and the extremes enclose every one."""
    has_bounds, is_cohort = ~np.isnan(panel["lower"]), len(panel.subjects) > 1
    if not has_bounds.any():
        return
    x, lower, upper = x[has_bounds], panel["lower"][has_bounds], panel["upper"][has_bounds]
    count, distinct = _COHORT_BINS if is_cohort else _BINS, np.unique(x)
    is_shared = len(distinct) <= 3 * count
    edges = distinct if is_shared else np.linspace(x.min(), x.max(), count + 1)[:-1]
    _, bins, sizes = np.unique(edges.searchsorted(x, side="right"), return_inverse=True, return_counts=True)
    middle, low, high, estimate = (
        np.bincount(bins, values) / sizes for values in (x, lower, upper, panel.estimate[has_bounds])
    )
    colour = style.COLOURS[np.bincount(panel.kind, minlength=len(Kind)).argmax()]
    if is_cohort:
        faint = {
            "color": colour,
            "alpha": float(np.clip(12 / np.sqrt(len(x)), 0.04, 0.4)),
            "rasterized": True,
        }
        some = np.random.default_rng(0).permutation(len(x))[:20_000]
        label = "one subject's bounds" + " (a sample)" * (len(some) < len(x))
        ends = lower[some].clip(*limits), upper[some].clip(*limits)
        axes.vlines(x[some], *ends, lw=0.7, capstyle="round", **faint)  # type: ignore[arg-type]
        axes.plot([], [], "|", color="#999999", ms=9, label=label)
    else:
        least, most = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
        np.minimum.at(least, bins, lower)
        np.maximum.at(most, bins, upper)
        ends, label = (least.clip(*limits), most.clip(*limits)), "extremes of nearby rows"
        axes.fill_between(middle, *ends, step="mid", color=colour, alpha=0.2, lw=0, label=label)
    low, high, ink = low.clip(*limits), high.clip(*limits), style.INK if is_cohort else colour
    axes.fill_between(middle, low, high, color=ink, alpha=0.3 if is_cohort else 0.8, lw=0, zorder=3)
    label = "mean bounds of the subjects seen then" if is_cohort else "mean bounds of nearby rows"
    axes.plot(middle, low, middle, high, color=ink, lw=0.9, marker="." if is_cohort else "", ms=4, zorder=4)
    axes.plot([], [], color=ink, lw=0.9, label=label)
    if np.isfinite(estimate).any():
        axes.plot(middle, estimate, "--", color=style.INK, lw=1, zorder=4, label="mean estimate")


def _observations(axes: Axes, seen: Floats, x: Floats) -> None:
    """Those far outside the series would squeeze it."""
    seen = style.thinned(seen[(seen >= x.min() - np.ptp(x)) & (seen <= x.max() + np.ptp(x))])
    if len(seen):
        frame, heights = axes.get_xaxis_transform(), np.full(len(seen), 0.018)
        axes.plot(seen, heights, "|", color=style.INK, ms=6, mew=1.3, transform=frame, label="observation")
