"""An explanation on one page: the two readings, the ranking, and the extreme processes."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.transforms import blended_transform_factory

from icthmc_dsl.model.queries.process import Process
from icthmc_dsl.report.explanation import Explanation, Range
from icthmc_dsl.report.explanation.schedule import Edge, edge_name, schedule, state_names
from icthmc_dsl.report.plots import page, style
from icthmc_dsl.report.rounding import rounded_text

_MOST_ROWS = 12  # as many as the text lists
_PLACES = {"rate low": "#CFE5F3", "in between": "#AAAAAA", "rate high": "#A84A00"}  # apart in grey too

_Bar = tuple[str, Range, str, str]  # label, range, colour and caption


def draw_explanation(found: Explanation, ax: Axes | Sequence[Axes] | None = None) -> Figure:
    bars = {"Varying and constant rates": _readings(found), "If one thing were known": _ranking(found)}
    bars = {title: rows for title, rows in bars.items() if rows}
    processes = {title: process for title, process in found.titled_processes() if process}
    edges = {title: own for title, process in processes.items() if (own := _edges(process))}
    keys: dict[str, Artist] = {name: Patch(color=colour) for name, colour in _PLACES.items()} if edges else {}
    if ax is None:
        heights = [0.5 + 0.27 * len(rows) for rows in bars.values()]
        heights += [0.9 + 0.27 * min(len(rows), _MOST_ROWS) for rows in edges.values()]
        figure = page.new_figure(style.COLUMN, sum(heights) + 0.6)
        figure.suptitle(fill(style.literal(found.title, 120), 44), fontsize=style.LARGE, fontweight="bold")
        figure.subplots(len(heights), height_ratios=np.array(heights) - 0.45)
        page.add_legend(figure, keys)
        page.set_fonts(figure)
    given = figure.axes if ax is None else page.given_axes(ax, [*bars, *edges])
    titles = [_draw_bars(axes, *each, found) for axes, each in zip(given, bars.items(), strict=False)]
    for axes, (title, shown) in zip(given[len(bars) :], edges.items(), strict=True):
        titles.append(_draw_process(axes, title, processes[title], shown, found))
    look: dict[str, Any] = {"fontsize": style.SMALL, "fontweight": "bold", "textcoords": "offset points"}
    for axes, title in zip(given, titles, strict=True):
        # On our page from its edge, since the names and captions leave the axes too narrow for a title.
        across = axes.figure.transSubfigure if ax is None else axes.transAxes
        frame = blended_transform_factory(across, axes.transAxes)
        axes.annotate(fill(title, 52), (0.02, 1), (0, 4), frame, annotation_clip=False, **look)
    if keys and ax is not None:
        given[-1].legend(keys.values(), keys, fontsize=style.SMALL, frameon=False, loc=(1.02, 0))
    return page.figure_of(given)


def _readings(found: Explanation) -> list[_Bar]:
    return [
        ("rates may vary", found.bounds, style.COLOURS[4], _ends(found.bounds)),
        ("constant, proved", found.proved, style.COLOURS[1], _ends(found.proved)),
        ("constant, found", found.attained, style.COLOURS[2], _ends(found.attained, "estimate", "estimate")),
    ]


def _ends(ends: Range, low: str = "lower", high: str = "upper") -> str:
    """Rounded as those columns of a table are."""
    if np.isnan(ends.lower):
        return "impossible"
    return f"[{rounded_text(ends.lower, 3, low)}, {rounded_text(ends.upper, 3, high)}]"


def _ranking(found: Explanation) -> list[_Bar]:
    def caption(bounds: Range) -> str:
        has_meaning = np.isfinite([shrinkage := found.shrinkage(bounds), found.bounds.width]).all()
        return f"{shrinkage:.0%} narrower" if has_meaning else _ends(bounds)

    return [
        (each.name, each.bounds, style.COLOURS[0], caption(each.bounds)) for each in found.pinned[:_MOST_ROWS]
    ]


def _draw_bars(axes: Axes, title: str, bars: Sequence[_Bar], found: Explanation) -> str:
    """Returns the title in full, as `_draw_process` does."""
    ends = np.array([found.bounds, found.attained, *(each.bounds for each in found.pinned)])
    finite = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.array([0.0, 1.0])
    margin = 0.05 * (np.ptp(finite) or 1.0)
    limits = finite.min() - margin, finite.max() + margin
    axes.axvspan(*np.clip(found.bounds, *limits), color="#f0f0f0", lw=0)
    for place, (_, bounds, colour, caption) in enumerate(bars):
        axes.plot(
            np.clip(bounds, *limits), [place] * 2, "|-", color=colour, lw=3, ms=6, solid_capstyle="butt"
        )
        axes.text(
            1.02, place, caption, transform=axes.get_yaxis_transform(), fontsize=style.SMALL, va="center"
        )
    if found.estimate is not None and np.isfinite(found.estimate):
        axes.axvline(found.estimate, color=style.INK, lw=1, ls=":")
        title += " (dotted: the estimate)"
    axes.set_xlim(limits)
    _finish(axes, [bar[0] for bar in bars])
    return title


def _edges(process: Process) -> list[Edge]:
    courses = (process.steps, process.shunning, process.seeking)
    return sorted({edge for steps in courses for edge in schedule(steps)})


def _draw_process(axes: Axes, title: str, process: Process, edges: Sequence[Edge], found: Explanation) -> str:
    shown = edges[:_MOST_ROWS]
    low, between, high = _PLACES.values()
    lanes = (process.steps, -0.4, 0.8), (process.shunning, -0.4, 0.37), (process.seeking, 0.03, 0.37)
    for steps, offset, height in lanes:
        for edge, spells in schedule(steps).items():
            if edge in shown:
                colours = [{0.0: low, 1.0: high}.get(spell.position, between) for spell in spells]
                spans = [(spell.start, spell.end - spell.start) for spell in spells]
                axes.broken_barh(spans, (shown.index(edge) + offset, height), facecolors=colours, lw=0)
    notes = ["time since the start" if found.is_dated else "time"]
    if schedule(process.shunning):
        axes.axvline(process.fork, color=style.INK, lw=1.2)
        states = state_names(process.shuns, found.states, 3) or "none"
        notes.append(f"upper lanes: if the state at the line is {states}; lower lanes: otherwise")
    notes += ["the infinite horizon is not shown"] * process.is_endless
    axes.set_xlabel(fill(style.literal("; ".join(notes), 240), 36))
    axes.margins(x=0)
    part = f" (the first {len(shown)} of {len(edges):,} rates)" * (len(edges) > len(shown))
    _finish(axes, [edge_name(edge, found.states) for edge in shown])
    return style.literal(title, 104) + part


def _finish(axes: Axes, labels: Sequence[str]) -> None:
    style.tidy(axes)
    axes.set_yticks(range(len(labels)), [fill(style.literal(label, 44), 22) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.spines["left"].set_visible(False)
    axes.xaxis.label.set_fontsize(style.SMALL)
    axes.locator_params(axis="x", nbins=3)
    axes.tick_params(axis="y", length=0)
