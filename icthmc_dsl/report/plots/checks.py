"""The check of a model against its table, at the width of a journal's page."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from icthmc_dsl.report.model_check import ModelCheck, Prevalence, Survival
from icthmc_dsl.report.plots import page, style

_MOST_PANELS = 12  # of prevalence; more would not fit a page
_MOST_STEPS = 2000  # of a curve: finer ones would not print
_SHARES = (0, 1.02)  # one scale for all, with room for a line at 1
_MODEL = style.MAIN


def model_check(check: ModelCheck, ax: Axes | Sequence[Axes] | None = None) -> Figure:
    # Of many values, the commonest.
    order = np.argsort([-each.observed.mean() if each.is_share else -np.inf for each in check.prevalences])
    shown = [check.prevalences[place] for place in np.sort(order[:_MOST_PANELS]).tolist()]
    panels: list[Prevalence | Survival] = [*shown, *check.survivals]
    if ax is not None:
        given = page.given_axes(ax, [panel.title for panel in panels])
        _draw_panels(given, panels)
        for axes in given:
            axes.set_xlabel(check.time_label)
            axes.legend(fontsize=style.SMALL, edgecolor="none")
        return page.figure_of(given)
    notes = list(check.notes)
    if len(shown) < len(check.prevalences):
        notes.append(f"{len(check.prevalences) - len(shown):,} rarer values are left out.")
    across = min(len(panels), 2 if len(panels) == 4 else 3) or 1
    down = -(-len(panels) // across)
    width = style.COLUMN if across == 1 else style.PAGE
    figure = page.new_figure(width, 0.9 + 1.8 * down)
    if not panels:
        figure.text(0.5, 0.5, "No subject is followed over time.", ha="center")
        return figure
    caption = textwrap.fill(style.literal(" ".join(notes), 400), int(16 * width))
    figure.suptitle(caption, x=0.015, ha="left", fontsize=style.SMALL, color=style.FAINT)
    for place in range(len(panels)):
        figure.add_subplot(down, across, place + 1, sharex=figure.axes[0] if place else None)
    for axes in figure.axes[-across:]:
        axes.set_xlabel(check.time_label)
    _draw_panels(figure.axes, panels)
    page.add_legend(figure, page.keys_of(figure.axes))
    page.set_fonts(figure)
    return figure


def _draw_panels(given: Sequence[Axes], panels: Sequence[Prevalence | Survival]) -> None:
    for axes, panel in zip(given, panels, strict=True):
        if isinstance(panel, Prevalence):
            _draw_prevalence(axes, panel)
        else:
            _draw_survival(axes, panel)
        style.heading(axes, panel.title)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        style.tidy(axes)
    for axes, panel in zip(given, panels, strict=True):  # once the shared ticks are settled
        if isinstance(panel, Survival) and not panel.is_incidence:
            _count_at_risk(axes, panel)


def _draw_prevalence(axes: Axes, panel: Prevalence) -> None:
    ends = np.array([panel.expected - panel.margin, panel.expected + panel.margin])
    ends = ends.clip(0, 1) if panel.is_share else ends
    shade = {"color": _MODEL, "alpha": 0.2, "label": "95% range under the model"}
    if len(panel.times) > 1:
        axes.fill_between(panel.times, *ends, lw=0, **shade)  # type: ignore[arg-type]
        axes.plot(panel.times, panel.expected, "--", color=_MODEL, lw=1.5, label="expected")
    else:
        axes.vlines(panel.times, *ends, lw=10, **shade)  # type: ignore[arg-type]
        axes.plot(panel.times, panel.expected, "_", color=_MODEL, ms=10, label="expected")
    axes.plot(panel.times, panel.observed, "o", color=style.INK, ms=3.5, label="observed", clip_on=False)
    axes.set_ylabel("share" if panel.is_share else "mean")
    if panel.is_share:
        axes.set_ylim(_SHARES)


def _draw_survival(axes: Axes, panel: Survival) -> None:
    cells = np.ceil((panel.times - panel.times[0]) / np.ptp(panel.times) * _MOST_STEPS)
    kept = np.flatnonzero(np.diff(cells, append=np.inf))
    times = panel.times[kept]
    name = "Aalen-Johansen" if panel.is_incidence else "Kaplan-Meier"
    limits = panel.lower[kept], panel.upper[kept]
    axes.fill_between(times, *limits, step="post", color=style.INK, alpha=0.15, lw=0, label="95% limits")
    axes.step(times, panel.observed[kept], where="post", color=style.INK, lw=1, label=name)
    axes.plot(times, panel.expected[kept], "--", color=_MODEL, lw=1.5, label="expected")
    axes.set_ylabel("cumulative incidence" if panel.is_incidence else "survival")
    axes.set_ylim(_SHARES)


def _count_at_risk(axes: Axes, panel: Survival) -> None:
    ticks = np.asarray(axes.get_xticks())
    ticks = ticks[(ticks >= panel.times[0]) & (ticks <= panel.times[-1])]
    frame = axes.get_xaxis_transform()
    small = {"transform": frame, "fontsize": style.SMALL, "color": style.FAINT, "in_layout": False}
    for tick in ticks.tolist():
        count = f"{panel.at_risk[panel.times.searchsorted(tick)]:,.0f}"
        axes.text(tick, 0.03, count, ha="left" if tick == panel.times[0] else "center", **small)  # type: ignore[arg-type]
    axes.text(panel.times[0], 0.12, "at risk", **small)  # type: ignore[arg-type]
