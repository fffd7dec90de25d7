"""Separate answers: each an interval, with its name and numbers if there are few."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.panels import Panel

_MOST_RANKED = 3000  # more than a panel has pixels across


def draw_named(axes: Axes, arms: Sequence[Panel]) -> None:
    limits = style.value_limits(*arms)
    count = 0
    for arm in arms:
        _intervals(axes, arm, count + np.arange(len(arm.rows), dtype=np.float64), limits)
        count += len(arm.rows)
    axes.set(xlabel=arms[0].quantity, xlim=limits, ylim=(count - 0.4, -0.6))
    axes.set_yticks(range(count), [style.literal(name, 36) for arm in arms for name in arm.names])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(axis="x", color="#e6e6e6")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)


def _intervals(axes: Axes, panel: Panel, places: Floats, limits: tuple[float, float]) -> None:
    lower, upper = panel["lower"].clip(*limits), panel["upper"].clip(*limits)
    for kind in np.unique(panel.kind):
        here = panel.kind == kind
        colour = style.COLOURS[kind]
        axes.hlines(places[here], lower[here], upper[here], color=colour, lw=3)
        ends = np.r_[panel["lower"][here], panel["upper"][here]], np.tile(places[here], 2)
        axes.plot(*ends, style.MARKERS[kind], color=colour, ms=4.5, label=style.label_of(kind))
    if np.isfinite(panel.estimate).any():
        axes.plot(panel.estimate, places, "|", color=style.INK, ms=11, label="estimate")
    style.mark_confidence(axes, panel, places, is_upright=False)
    style.mark_attained(axes, panel, places, is_upright=False)
    style.mark_extremes(axes, panel, places, is_upright=False)
    for place, text in zip(places.tolist(), _captions(panel), strict=True):
        frame = axes.get_yaxis_transform()
        axes.text(1.03, place, style.literal(text, 50), transform=frame, fontsize=8, va="center")


def draw_ranked(axes: Axes, panel: Panel) -> None:
    """Many intervals, ordered by their bounds. Of very many, evenly spaced ranks stand for the rest."""
    limits = style.value_limits(panel)
    count = len(panel.rows)
    lower, upper = panel["lower"].clip(*limits), panel["upper"].clip(*limits)
    order = np.argsort(lower + upper, kind="stable")
    ranks = np.argsort(order).astype(np.float64) + 1
    shown = order[np.unique(np.linspace(0, count - 1, _MOST_RANKED).astype(int))]
    width = float(np.clip(160 / count, 0.5, 3))
    for kind in np.unique(panel.kind):
        here = shown[panel.kind[shown] == kind]
        colour = style.COLOURS[kind]
        axes.vlines(ranks[here], lower[here], upper[here], color=colour, lw=width, alpha=0.6)
        ends = np.tile(ranks[here], 2), np.r_[panel["lower"][here], panel["upper"][here]]
        axes.plot(*ends, style.MARKERS[kind], color=colour, ms=width + 0.5, mew=0)
        axes.plot([], [], style.MARKERS[kind], color=colour, ms=4, label=style.label_of(kind))
    if np.isfinite(panel.estimate).any():
        axes.plot(ranks[shown], panel.estimate[shown], ".", color=style.INK, ms=2, label="estimate")
    style.mark_attained(axes, panel, ranks, is_upright=True)
    style.mark_extremes(axes, panel, ranks, is_upright=True)
    what = "subjects" if len(panel.subjects) == count else "rows"
    axes.set(xlabel=f"{what}, in order of their bounds", ylabel=panel.quantity, ylim=limits)
    axes.grid(axis="y", color="#e6e6e6")


def _captions(panel: Panel) -> list[str]:
    answers = panel["answer"] if "answer" in panel.columns else [None] * len(panel.rows)
    rows = zip(panel["lower"], panel["upper"], answers, panel["status"], strict=True)
    return [
        "  ".join(filter(None, [_outwards(lower, upper), answer, status * (status != "ok")]))
        for lower, upper, answer, status in rows
    ]


def _outwards(lower: float, upper: float) -> str:
    if np.isnan(lower):
        return ""
    low = Context(4, ROUND_FLOOR).create_decimal_from_float(lower)
    high = Context(4, ROUND_CEILING).create_decimal_from_float(upper)
    return f"[{float(low):.6g}, {float(high):.6g}]"
