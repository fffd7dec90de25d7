"""An explanation on one page: the two readings, the ranking, and the extreme processes."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from icthmc_dsl.model.queries.process import Process
from icthmc_dsl.report.explanation import Explanation, Range
from icthmc_dsl.report.explanation.schedule import Edge, edge_name, schedule, state_names
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.figure import Plot

_MOST_ROWS = 12  # as many as the text lists
_PLACES = {"at its low end": "#A6CEE8", "in between": "#999999", "at its high end": style.WARNING}

_Bar = tuple[str, Range, str, str]  # label, range, colour and caption


def draw_explanation(found: Explanation) -> Figure:
    bars = {"Varying and constant rates": _readings(found), "If one thing were known": _ranking(found)}
    bars = {title: rows for title, rows in bars.items() if rows}
    processes = {title: process for title, process in found.titled_processes() if process}
    edges = {title: own for title, process in processes.items() if (own := _edges(process))}
    heights = [0.8 + 0.22 * len(rows) for rows in bars.values()]
    heights += [1.15 + 0.3 * min(len(rows), _MOST_ROWS) for rows in edges.values()]
    figure = Plot(figsize=(8, sum(heights) + 0.7), layout=ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.08))
    figure.suptitle(style.literal(found.title, 90), fontsize=11, fontweight="bold")
    panels = iter(figure.subplots(len(heights), squeeze=False, height_ratios=np.array(heights) - 0.6)[:, 0])
    for title, rows in bars.items():
        _draw_bars(next(panels), title, rows, found)
    for title, shown in edges.items():
        _draw_process(next(panels), title, processes[title], shown, found)
    if edges:
        keys = [Patch(color=colour, label=f"rate {name}") for name, colour in _PLACES.items()]
        figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure


def _readings(found: Explanation) -> list[_Bar]:
    return [
        ("rates may vary", found.bounds, style.COLOURS[4], found.bounds.text(3)),
        ("constant, proved", found.proved, style.COLOURS[1], found.proved.text(3)),
        ("constant, found", found.attained, style.COLOURS[2], found.attained.text(3, outwards=False)),
    ]


def _ranking(found: Explanation) -> list[_Bar]:
    def caption(bounds: Range) -> str:
        has_meaning = np.isfinite([shrinkage := found.shrinkage(bounds), found.bounds.width]).all()
        return f"{shrinkage:.0%} narrower" if has_meaning else bounds.text(3)

    return [
        (each.name, each.bounds, style.COLOURS[0], caption(each.bounds)) for each in found.pinned[:_MOST_ROWS]
    ]


def _draw_bars(axes: Axes, title: str, bars: Sequence[_Bar], found: Explanation) -> None:
    ends = np.array([found.bounds, found.attained, *(each.bounds for each in found.pinned)])
    finite = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.array([0.0, 1.0])
    margin = 0.05 * (np.ptp(finite) or 1.0)
    limits = finite.min() - margin, finite.max() + margin
    axes.axvspan(*np.clip(found.bounds, *limits), color="#f0f0f0", lw=0)
    for place, (_, bounds, colour, caption) in enumerate(bars):
        axes.plot(
            np.clip(bounds, *limits), [place] * 2, "|-", color=colour, lw=4, ms=8, solid_capstyle="butt"
        )
        axes.text(1.02, place, caption, transform=axes.get_yaxis_transform(), fontsize=8, va="center")
    if found.estimate is not None and np.isfinite(found.estimate):
        axes.axvline(found.estimate, color=style.INK, lw=1, ls=":")
        title += " (dotted: the estimate)"
    axes.set_xlim(limits)
    _finish(axes, title, [bar[0] for bar in bars])


def _edges(process: Process) -> list[Edge]:
    courses = (process.steps, process.shunning, process.seeking)
    return sorted({edge for steps in courses for edge in schedule(steps)})


def _draw_process(
    axes: Axes, title: str, process: Process, edges: Sequence[Edge], found: Explanation
) -> None:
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
    axes.set_xlabel(fill(style.literal("; ".join(notes), 240), 95), fontsize=8)
    axes.margins(x=0)
    part = f" (the first {len(shown)} of {len(edges):,} rates)" * (len(edges) > len(shown))
    _finish(axes, style.literal(title, 80) + part, [edge_name(edge, found.states) for edge in shown])


def _finish(axes: Axes, title: str, labels: Sequence[str]) -> None:
    axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
    axes.set_yticks(range(len(labels)), [style.literal(label, 40) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.tick_params(axis="y", length=0)
