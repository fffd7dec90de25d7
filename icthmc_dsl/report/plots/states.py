"""The answers of `likeliest`: the states that no other beats."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.panels import Panel

MOST_LABELS = 8  # that fit up the axis
_STUB = 0.02  # of the axis, so that the last row has a bar too


def shown_states(panel: Panel) -> Ints:
    """Of many, those that some row lists."""
    members = panel["members"]
    return np.flatnonzero(members.any(axis=0) | (members.shape[1] <= MOST_LABELS))


def draw_path(axes: Axes, panel: Panel, x: Floats) -> None:
    """A bar along each state while it is listed, and a paler one while others are too."""
    order = np.argsort(x, kind="stable")
    x, members = x[order], panel["members"][order]
    edges = np.append(x, x[-1] + np.ptp(x) * _STUB)  # a bar never begins before the action that caused it
    is_alone = members.sum(axis=1) == 1
    for chosen, strength, label in ((is_alone, 1, "likeliest state"), (~is_alone, 0.4, "one of several")):
        listed = members[:, shown_states(panel)] & chosen[:, None]
        level, turns = np.nonzero(np.diff(listed.T, axis=1, prepend=False, append=False))
        if len(level):
            colour = style.tint(style.MAIN, strength)
            axes.hlines(level[::2], edges[turns[::2]], edges[turns[1::2]], color=colour, lw=5, label=label)
    _name_states(axes, panel)


def draw_members(axes: Axes, panel: Panel, x: Floats) -> None:
    """In a cohort the marks are faint, so that common answers stand out."""
    if panel.variable and len(panel.subjects) == 1:
        draw_path(axes, panel, x)
    else:
        alpha = max(0.05, len(panel.subjects) ** -0.5) if panel.variable else 1.0
        row, level = np.nonzero(panel["members"][:, shown_states(panel)])
        look: dict[str, Any] = {"color": style.MAIN, "ms": 4 if len(x) <= 40 else 2.5, "mew": 0}
        axes.plot(x[row], level, "s", alpha=alpha, rasterized=len(row) > 5000, **look)
        axes.plot([], [], "s", label="possibly likeliest", **look)
        _name_states(axes, panel)
    axes.set_ylabel(panel.quantity)
    style.mark_extremes(axes, panel, x, is_upright=True)


def _name_states(axes: Axes, panel: Panel) -> None:
    shown = shown_states(panel)
    ticks = np.arange(0, len(shown), -(-len(shown) // MOST_LABELS) or 1)
    axes.set_yticks(ticks, [style.literal(panel.states[state], 20) for state in shown[ticks].tolist()])
    axes.set_ylim(max(len(shown), 1) - 0.5, -0.5)


def draw_members_by_row(axes: Axes, panel: Panel) -> None:
    places = np.arange(len(panel.rows), dtype=np.float64) + 1
    draw_members(axes, panel, places)
    axes.set_xlim(0.5, len(places) + 0.5)
    if panel.names:
        slant: dict[str, Any] = {"rotation": 90} if len(places) > 3 else {}
        axes.set_xticks(places, [style.literal(name, 20) for name in panel.names], **slant)
    else:
        axes.set_xlabel("subjects" if len(panel.subjects) == len(places) else "rows")
