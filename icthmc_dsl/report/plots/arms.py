"""Several arms or groups along one axis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.bands import horizontal_axis, mean_bounds
from icthmc_dsl.report.plots.panels import Panel, at_shared_places

_MARKS = 12  # on each line of a long series
_LEGEND_DROP = 0.4  # inches: it clears the axis's label
_LEGEND_WIDTH, _KEY_WIDTH = 70, 10  # in letters: of the narrowest panel, and of a key with its spaces


def draw_arms(axes: Axes, arms: Sequence[Panel], cohort: Cohort, actions: Sequence[str]) -> None:
    """Each arm has its own colour, dashes and marker, so any one of those tells it apart."""
    limits = style.value_limits(*arms)
    handles = []
    places = horizontal_axis(axes, arms, cohort, actions)
    for arm, x, (colour, dashes, marker) in zip(arms, places, style.ARMS, strict=False):
        at, lower, upper, estimate = _course(arm, x, limits)
        axes.fill_between(at, lower, upper, color=colour, alpha=0.15, lw=0)
        every = 1 if len(at) <= style.MOST_MARKERS else len(at) // _MARKS
        line, _ = axes.plot(
            at, lower, at, upper, color=colour, ls=dashes, lw=1.1, marker=marker, ms=3, markevery=every
        )
        handles.append((Patch(color=colour, alpha=0.15, lw=0), line))
        if np.isfinite(estimate).any():
            axes.plot(at, estimate, color=style.INK, ls=dashes, lw=0.7)
            axes.plot([], [], color=style.INK, lw=0.7, label="estimate")
        if len(arm.subjects) == 1:
            style.mark_attained(axes, arm, x, is_upright=True, size=2.5)
            style.mark_confidence(axes, arm, x, is_upright=True)
        style.mark_extremes(axes, arm, x, is_upright=True)
    names = [style.literal(arm.arm, 50) for arm in arms]
    below = axes.transAxes + ScaledTranslation(0, -_LEGEND_DROP, axes.figure.dpi_scale_trans)
    axes.legend(
        handles,
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=max(_LEGEND_WIDTH // (max(map(len, names)) + _KEY_WIDTH), 1),
        fontsize=8,
        handlelength=3.5,
        frameon=False,
    )
    prefix = "cohort's mean " * (len(arms[0].subjects) > 1)
    axes.set(ylabel=prefix + arms[0].quantity, ylim=limits)
    axes.grid(axis="y", color="#e6e6e6")


def _course(arm: Panel, x: Floats, limits: tuple[float, float]) -> tuple[Floats, Floats, Floats, Floats]:
    """The places in order, with the bounds and the estimate at each. For several subjects, their means."""
    if len(arm.subjects) > 1:
        shared = at_shared_places(arm, x)
        return mean_bounds(replace(arm, rows=arm.rows[shared]), x[shared], np.unique(x[shared]), limits)
    order = np.argsort(x, kind="stable")
    return x[order], arm["lower"][order].clip(*limits), arm["upper"][order].clip(*limits), arm.estimate[order]
