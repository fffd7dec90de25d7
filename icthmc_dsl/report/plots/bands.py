"""Bounds along a loop variable, which is usually time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.course import OUTER, Course, draw_course, key_in_grey
from icthmc_dsl.report.plots.panels import Kind, Panel, at_shared_places

_MOST_POINTS = 600  # beyond this, neighbours are pooled
_MOST_STROKES = 20_000  # of a cohort; further rows would only overdraw these
_POOLS = 250  # each is then a third of a millimetre wide

Limits = tuple[float, float]


def draw_bands(axes: Axes, panel: Panel, x: Floats, limits: Limits) -> None:
    draw = _cohort if len(panel.subjects) > 1 else _long_series if len(x) > _MOST_POINTS else _series
    draw(axes, panel, x, limits)
    style.mark_extremes(axes, panel, x, is_upright=True)


def draw_arms(
    axes: Axes, arms: Sequence[Panel], places: Sequence[Floats], limits: Limits
) -> list[tuple[tuple[Artist, Artist], str]]:
    """Each has its own colour and dashes, so either tells it apart. Returns their keys and names."""
    keys: list[tuple[tuple[Artist, Artist], str]] = []
    for arm, x, (colour, dashes) in zip(arms, places, style.ARMS, strict=False):
        is_mean = len(arm.subjects) > 1
        course = _cohort_mean(arm, x) if is_mean else Course.of_rows(arm, x)
        draw_course(axes, course, limits, colour, dashes, key=None)
        key_in_grey(axes, course, "mean {}" if is_mean else "{}")
        style.mark_extremes(axes, arm, x, is_upright=True)
        key = Patch(color=colour, alpha=OUTER, lw=0), Line2D([], [], color=colour, ls=dashes, lw=1.4)
        keys.append((key, style.literal(arm.arm, 44)))
    return keys


def _series(axes: Axes, panel: Panel, x: Floats, limits: Limits) -> None:
    """Where forecasts follow other rows, they get a colour and dashes of their own."""
    course = Course.of_rows(panel, x)
    is_forecast = panel.kind[np.argsort(x, kind="stable")] == Kind.FORECAST
    first = int(is_forecast.argmax())
    if first < 2 or not is_forecast[first:].all():
        draw_course(axes, course, limits)
        return
    draw_course(axes, course.only(~is_forecast), limits)
    colour, dashes = style.ARMS[1]
    draw_course(axes, course.only(np.arange(len(x)) >= first - 1), limits, colour, dashes, key=None)
    axes.fill_between([], [], facecolor=(colour, OUTER), edgecolor=colour, lw=1, ls=dashes, label="forecast")


def _cohort_mean(panel: Panel, x: Floats) -> Course:
    shared = at_shared_places(panel, x)
    return Course.of_means(replace(panel, rows=panel.rows[shared]), x[shared], np.unique(x[shared]))


def _cohort(axes: Axes, panel: Panel, x: Floats, limits: Limits) -> None:
    some = np.random.default_rng(0).permutation(len(x))[:_MOST_STROKES]
    ends = panel.bounds[:, some].clip(*limits)
    alpha = float(np.clip(6 / np.sqrt(len(some)), 0.04, 0.4))
    axes.vlines(x[some], *ends, color=style.FAINT, lw=0.6, alpha=alpha, rasterized=True, zorder=0.9)
    dots = np.tile(x[some], 2), ends.ravel()
    axes.plot(*dots, ".", color=style.FAINT, ms=2, mew=0, alpha=alpha, rasterized=True, zorder=0.9)
    axes.plot([], [], "|", color=style.FAINT, ms=6, mew=0.6, label="one subject's bounds")
    if len(at_shared_places(panel, x)):
        draw_course(axes, _cohort_mean(panel, x), limits, key="mean {}")


def _long_series(axes: Axes, panel: Panel, x: Floats, limits: Limits) -> None:
    """Rows are pooled by their extremes as well as their means, so that no spike is lost."""
    edges = np.linspace(x.min(), x.max(), _POOLS + 1)[:-1]
    means = Course.of_means(panel, x, edges)
    rows = Course.of_rows(panel, x)
    starts = np.unique(edges.searchsorted(rows.x, side="right"), return_index=True)[1]
    least = np.fmin.reduceat(rows.bounds[0], starts).clip(*limits)
    most = np.fmax.reduceat(rows.bounds[1], starts).clip(*limits)
    axes.fill_between(means.x, least, most, color=style.FAINT, alpha=OUTER, lw=0, label="local extremes")
    if not np.isnan(rows.confidence).all():
        widest = np.fmin.reduceat(rows.confidence[0], starts), np.fmax.reduceat(rows.confidence[1], starts)
        means = means._replace(confidence=np.array(widest))
    draw_course(axes, means, limits, key="{}, pooled")
