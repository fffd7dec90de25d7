"""Bounds along a loop variable, which is usually time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.actions import labelled_actions, mark_actions
from icthmc_dsl.report.plots.panels import Panel, at_shared_places
from icthmc_dsl.report.plots.states import draw_members

_MOST_POINTS = 600  # beyond this, neighbours are pooled
_MOST_STROKES = 20_000  # of a cohort; further rows would only overdraw these
_POOLS = 250  # each is then a few pixels wide


def horizontal_axis(
    axes: Axes, arms: Sequence[Panel], cohort: Cohort, actions: Sequence[str]
) -> list[Floats]:
    """Labels it, and marks what the arms share. Returns the places of each arm's rows."""
    panel = arms[0]
    calendar = cohort.calendar
    subjects = panel.subjects
    x = np.concatenate([arm.x for arm in arms])
    is_time = all(arm.axis_is_time for arm in arms)
    seen = cohort.times[cohort.offsets[subjects[0]] : cohort.offsets[subjects[0] + 1]]
    if panel.cases.is_of_cohort:  # its rows stand for everyone
        seen = seen[:0]
    everyone = np.arange(len(cohort.subjects)) if panel.cases.is_of_cohort else subjects
    taken, names = labelled_actions(arms, cohort, everyone, actions)
    name = (f"time ({calendar.unit}s)" if calendar else "time") if is_time else panel.variable or ""
    if is_time and calendar and len(np.unique(calendar.origins[everyone])) == 1:
        days = dates.date2num(calendar.dates(np.r_[x, seen, taken], subjects[0]))
        if np.isfinite(days).all():
            x, seen, taken = np.split(days, [len(x), len(x) + len(seen)])
            name = "date"
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    if is_time and (lead := panel.lead):
        name += f" t; the values are for t {'+' if lead > 0 else '-'} {abs(lead):.6g}"
    axes.set_xlabel(style.literal(name))
    if is_time and len(subjects) == 1:
        _observations(axes, seen, x)
    if is_time:
        mark_actions(axes, taken, names, x)
    return np.split(x, np.cumsum([len(arm.rows) for arm in arms])[:-1])


def draw_bands(axes: Axes, panel: Panel, cohort: Cohort, actions: Sequence[str]) -> None:
    (x,) = horizontal_axis(axes, [panel], cohort, actions)
    subjects = panel.subjects
    limits = style.value_limits(panel)
    if panel.states:
        draw_members(axes, panel, x)
        return
    draw = _cohort if len(subjects) > 1 else _long_series if len(x) > _MOST_POINTS else _series
    draw(axes, panel, x, limits)
    if panel.axis_is_time and len(subjects) == 1:
        limits = limits[0] - 0.04 * (limits[1] - limits[0]) * (panel["lower"] != -np.inf).all(), limits[1]
    style.mark_attained(axes, panel, x, is_upright=True)
    style.mark_extremes(axes, panel, x, is_upright=True)
    axes.set(ylabel=panel.quantity, ylim=limits)
    axes.grid(axis="y", color="#e6e6e6")


def _series(axes: Axes, panel: Panel, x: Floats, limits: tuple[float, float]) -> None:
    """Only the marked points are computed, so the band between them is faint."""
    order = np.argsort(x, kind="stable")
    x, kinds = x[order], panel.kind[order]
    lower, upper = (panel[end][order].clip(*limits) for end in ("lower", "upper"))
    between = np.maximum(kinds[:-1], kinds[1:])
    for kind in np.unique(kinds):
        colour = style.COLOURS[kind]
        here = kinds == kind
        spans = np.flatnonzero(between == kind)
        for run in np.split(spans, np.flatnonzero(np.diff(spans) > 1) + 1) if len(spans) else ():
            part = slice(run[0], run[-1] + 2)
            axes.fill_between(x[part], lower[part], upper[part], color=colour, alpha=0.2, lw=0)
            axes.plot(x[part], lower[part], x[part], upper[part], color=colour, alpha=0.5, lw=0.6)
        is_sparse = len(x) <= style.MOST_MARKERS
        if is_sparse:
            axes.vlines(x[here], lower[here], upper[here], color=colour, lw=1.1)
        ends = np.tile(x[here], 2), np.r_[panel["lower"][order][here], panel["upper"][order][here]]
        size = 3 if is_sparse else 1.2
        label = style.label_of(kind)
        axes.plot(*ends, style.MARKERS[kind], color=colour, ms=size, label=label)
    if np.isfinite(panel.estimate).any():
        axes.plot(x, panel.estimate[order], color=style.INK, lw=1, label="estimate")
    style.mark_confidence(axes, panel, x[order.argsort()], is_upright=True)


def _cohort(axes: Axes, panel: Panel, x: Floats, limits: tuple[float, float]) -> None:
    lower, upper = panel["lower"].clip(*limits), panel["upper"].clip(*limits)
    some = np.random.default_rng(0).permutation(len(x))[:_MOST_STROKES]
    alpha = float(np.clip(10 / np.sqrt(len(some)), 0.04, 0.4))
    for kind in np.unique(panel.kind):
        here = some[panel.kind[some] == kind]
        colour = style.COLOURS[kind]
        axes.vlines(x[here], lower[here], upper[here], color=colour, lw=0.7, alpha=alpha, rasterized=True)
        ends = np.tile(x[here], 2), np.r_[lower[here], upper[here]]
        axes.plot(*ends, ".", color=colour, ms=2.5, mew=0, alpha=2 * alpha, rasterized=True)
        axes.plot([], [], style.MARKERS[kind], color=colour, ms=3, label=style.label_of(kind))
    shared = at_shared_places(panel, x)
    if not len(shared):
        style.remark(axes, "no mean: the subjects' times differ", "right")
        return
    part, x = replace(panel, rows=panel.rows[shared]), x[shared]
    middle, low, high = _means(axes, part, x, np.unique(x), limits)
    line = ".-" if len(middle) <= style.MOST_MARKERS else "-"
    axes.fill_between(middle, low, high, color=style.INK, alpha=0.3, lw=0, zorder=3)
    axes.plot(middle, low, line, color=style.INK, lw=0.9, ms=4, zorder=4, label="cohort's mean bounds")
    axes.plot(middle, high, line, color=style.INK, lw=0.9, ms=4, zorder=4)


def _long_series(axes: Axes, panel: Panel, x: Floats, limits: tuple[float, float]) -> None:
    """Rows are pooled by their extremes as well as their means, so that no spike is lost."""
    for kind in np.unique(panel.kind):
        here = np.flatnonzero(panel.kind == kind)
        colour = style.COLOURS[kind]
        part = replace(panel, rows=panel.rows[here])
        edges = np.linspace(x.min(), x.max(), _POOLS + 1)[:-1]
        middle, low, high = _means(axes, part, x[here], edges, limits)
        order = np.argsort(x[here], kind="stable")
        starts = np.unique(edges.searchsorted(x[here][order], side="right"), return_index=True)[1]
        least = np.fmin.reduceat(part["lower"][order], starts).clip(*limits)
        most = np.fmax.reduceat(part["upper"][order], starts).clip(*limits)
        label = f"{style.label_of(kind)}: {{}} of nearby rows".format
        axes.fill_between(middle, least, most, color=colour, alpha=0.18, lw=0.5, label=label("extremes"))
        axes.fill_between(middle, low, high, color=colour, alpha=0.85, lw=0.8, label=label("means"))


def _means(
    axes: Axes, panel: Panel, x: Floats, edges: Floats, limits: tuple[float, float]
) -> tuple[Floats, Floats, Floats]:
    """Each pool's mean place and bounds. Also draws the mean estimate."""
    middle, lower, upper, estimate = mean_bounds(panel, x, edges, limits)
    if np.isfinite(estimate).any():
        axes.plot(middle, estimate, "--", color=style.INK, lw=1, zorder=4, label="mean estimate")
    return middle, lower, upper


def mean_bounds(
    panel: Panel, x: Floats, edges: Floats, limits: tuple[float, float]
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each pool's mean place, bounds and estimate."""
    pools = np.unique(edges.searchsorted(x, side="right"), return_inverse=True)[1]

    def mean(values: Floats) -> Floats:
        is_known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return np.bincount(pools, np.where(is_known, values, 0)) / np.bincount(pools, is_known)

    return (
        mean(x),
        mean(panel["lower"]).clip(*limits),
        mean(panel["upper"]).clip(*limits),
        mean(panel.estimate),
    )


def _observations(axes: Axes, seen: Floats, x: Floats) -> None:
    """Those far outside the series would squeeze it."""
    seen = style.thinned(seen[(seen >= x.min() - np.ptp(x)) & (seen <= x.max() + np.ptp(x))])
    if len(seen):
        frame = axes.get_xaxis_transform()
        heights = np.full(len(seen), 0.018)
        axes.plot(seen, heights, "|", color=style.INK, ms=6, mew=1.3, transform=frame, label="observation")
