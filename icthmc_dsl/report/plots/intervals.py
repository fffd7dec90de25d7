"""Separate answers: each an interval, with its name and numbers if there are few."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.course import INNER, OUTER
from icthmc_dsl.report.plots.panels import Panel
from icthmc_dsl.report.rounding import rounded_text

_MOST_RANKED = 1000  # as many as a column has dots across in print
_DIGITS = 3  # of a caption; more are added while the ends would look alike
_MOST_DIGITS = 5
# On white, to hide a threshold's line.
_CAPTION: dict[str, Any] = {
    "fontsize": style.SMALL,
    "in_layout": False,
    "bbox": {"fc": "w", "lw": 0, "pad": 0},
}
_LETTERS = 50  # across a column, for an interval's name and its caption


def draw_named(axes: Axes, arms: Sequence[Panel], limits: tuple[float, float]) -> None:
    """A forest plot. The text is above each interval, which leaves it the column's whole width."""
    count = 0
    for arm in arms:
        places = count + np.arange(len(arm.rows), dtype=np.float64)
        _intervals(axes, arm, places, limits)
        count += len(arm.rows)
    axes.set(xlim=limits, ylim=(count - 0.65, -0.7), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.spines["left"].set_visible(False)


def _intervals(axes: Axes, panel: Panel, places: Floats, limits: tuple[float, float]) -> None:
    lower, upper = panel.bounds.clip(*limits)
    axes.hlines(places, *limits, color=style.GRID, lw=0.6, zorder=0)
    outer: dict[str, Any] = {"facecolor": style.tint(style.MAIN, OUTER), "edgecolor": style.MAIN, "lw": 0.8}
    axes.barh(places, upper - lower, 0.3, lower, **outer)
    axes.fill_between([], [], label="bounds", **outer)
    if not np.isnan(panel.confidence).all():
        low, high = panel.confidence.clip(*limits)
        inner = style.tint(style.MAIN, OUTER + INNER)
        axes.barh(places, high - low, 0.22, low, facecolor=inner)
        axes.fill_between([], [], facecolor=inner, lw=0, label="confidence interval")
    if np.isfinite(panel.estimate).any():
        axes.plot(panel.estimate, places, "o", color=style.MAIN, ms=3.5, mew=0, label="estimate")
    if np.isfinite(panel.attained).any():
        axes.plot(panel.attained.ravel(), np.tile(places, 2), "x", color=style.INK, ms=3.5, label="attained")
    style.mark_extremes(axes, panel, places, is_upright=False)
    frame = axes.get_yaxis_transform()
    for place, name, caption in zip(places.tolist(), panel.names, _captions(panel), strict=True):
        caption = style.literal(caption, _LETTERS)
        for x, side, text in (
            (0, "left", style.literal(name, max(_LETTERS - len(caption), 12))),
            (1, "right", caption),
        ):
            axes.text(x, place - 0.28, text, transform=frame, ha=side, **_CAPTION)


def draw_ranked(axes: Axes, panel: Panel, limits: tuple[float, float]) -> None:
    """Many intervals, ordered by their bounds. Of very many, evenly spaced ranks stand for the rest."""
    count = len(panel.rows)
    bounds = panel.bounds.clip(*limits)
    order = np.argsort(bounds.sum(axis=0), kind="stable")
    ranks = np.argsort(order).astype(np.float64) + 1
    shown = order[np.unique(np.linspace(0, count - 1, _MOST_RANKED).astype(int))]
    x = ranks[shown]
    width = float(np.clip(140 / count, 0.3, 3))
    pale, dark = style.tint(style.MAIN, 0.35), style.tint(style.MAIN, 0.65)
    axes.vlines(x, *bounds[:, shown], color=pale, lw=width)
    axes.plot(np.tile(x, 2), bounds[:, shown].ravel(), "_", color=style.MAIN, ms=max(width, 1), mew=0.7)
    axes.fill_between([], [], facecolor=pale, edgecolor=style.MAIN, lw=0.5, label="bounds")
    if not np.isnan(panel.confidence).all():
        axes.vlines(x, *panel.confidence[:, shown], color=dark, lw=width, label="confidence interval")
    if np.isfinite(panel.estimate).any():
        axes.plot(x, panel.estimate[shown], ".", color=style.INK, ms=2, mew=0, label="estimate")
    if style.stands_apart(panel.attained, panel.bounds, limits):
        values = panel.attained[:, shown].ravel()
        axes.plot(np.tile(x, 2), values, "x", color=style.INK, ms=1.5, mew=0.3, label="attained")
    style.mark_extremes(axes, panel, ranks, is_upright=True)
    what = "subjects" if len(panel.subjects) == count else "rows"
    axes.set(xlabel=f"{what}, in order of their bounds", ylim=limits)


def _captions(panel: Panel) -> list[str]:
    answers = panel["answer"] if "answer" in panel.columns else [None] * len(panel.rows)
    rows = zip(panel["lower"], panel["upper"], panel.estimate, answers, panel["status"], strict=True)
    return [
        "  ".join(filter(None, [_numbers(lower, upper, estimate), answer, status * (status != "ok")]))
        for lower, upper, estimate, answer, status in rows
    ]


def _numbers(lower: float, upper: float, estimate: float) -> str:
    if np.isnan(lower):
        return ""
    digits = _DIGITS
    while digits < _MOST_DIGITS and lower < upper < lower + abs(lower) * 10.0 ** (1 - digits):
        digits += 1
    ends = rounded_text(lower, digits, "lower"), rounded_text(upper, digits, "upper")
    return f"{rounded_text(estimate, digits, 'estimate')} [{', '.join(ends)}]".strip().replace("inf", "∞")
