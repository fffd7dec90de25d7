"""The check of a model against its table, at the width of a journal's page."""

import textwrap

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from icthmc_dsl.report.model_check import ModelCheck, Prevalence, Survival
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.figure import Plot

_MOST_PANELS = 12  # of prevalence; more would not fit a page
_MOST_STEPS = 2000  # of a curve: finer ones would not print
_MODEL = style.COLOURS[0]


def model_check(check: ModelCheck) -> Figure:
    # Of many values, the commonest.
    order = np.argsort([-each.observed.mean() if each.is_share else -np.inf for each in check.prevalences])
    shown = [check.prevalences[place] for place in np.sort(order[:_MOST_PANELS]).tolist()]
    panels: list[Prevalence | Survival] = [*shown, *check.survivals]
    notes = list(check.notes)
    if len(shown) < len(check.prevalences):
        notes.append(f"{len(check.prevalences) - len(shown):,} rarer values are left out.")
    across = min(len(panels), 2 if len(panels) == 4 else 3) or 1
    down = -(-len(panels) // across)
    width = 3.5 if across == 1 else 5.5 if across == 2 else 7
    figure = Plot(figsize=(width, 1 + 1.9 * down), layout=ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.05))
    if not panels:
        figure.text(0.5, 0.5, "No subject is followed over time.", ha="center")
        return figure
    caption = textwrap.fill(style.literal(" ".join(notes), 400), int(16 * width))
    figure.suptitle(caption, x=0.015, ha="left", fontsize=8, color="#555555")
    by_label: dict[str, Artist] = {}
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1, sharex=figure.axes[0] if place else None)
        if isinstance(panel, Prevalence):
            _draw_prevalence(axes, panel)
        else:
            _draw_survival(axes, panel)
        axes.set_title(style.literal(panel.title, 30), loc="left", fontsize=10, fontweight="bold")
        if place >= len(panels) - across:
            axes.set_xlabel(check.time_label)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        style.tidy(axes)
        handles, labels = axes.get_legend_handles_labels()
        by_label |= dict(zip(labels, handles, strict=True))
    for axes, panel in zip(figure.axes, panels, strict=True):  # once the shared ticks are settled
        if isinstance(panel, Survival) and not panel.is_incidence:
            _count_at_risk(axes, panel)
    count = 2 if across == 1 else 3
    figure.legend(
        by_label.values(), by_label, loc="outside lower center", ncols=count, frameon=False, fontsize=8
    )
    return figure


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
        axes.set_ylim(0, min(1, 1.1 * max(ends.max(), panel.observed.max())))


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
    axes.set_ylim(0, None if panel.is_incidence else 1.02)


def _count_at_risk(axes: Axes, panel: Survival) -> None:
    ticks = np.asarray(axes.get_xticks())
    ticks = ticks[(ticks >= panel.times[0]) & (ticks <= panel.times[-1])]
    frame = axes.get_xaxis_transform()
    small = {"transform": frame, "fontsize": 7, "color": "#555555", "in_layout": False}
    for tick in ticks.tolist():
        count = f"{panel.at_risk[panel.times.searchsorted(tick)]:,.0f}"
        axes.text(tick, 0.03, count, ha="left" if tick == panel.times[0] else "center", **small)  # type: ignore[arg-type]
    axes.text(panel.times[0], 0.12, "at risk", **small)  # type: ignore[arg-type]
