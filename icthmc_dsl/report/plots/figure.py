"""The panels of a run, laid out on one page."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.report.columns import Columns
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.arms import draw_arms
from icthmc_dsl.report.plots.bands import draw_bands
from icthmc_dsl.report.plots.intervals import draw_named, draw_ranked
from icthmc_dsl.report.plots.panels import Panel, overlaid, panels_of
from icthmc_dsl.report.plots.states import draw_members_by_row

_MOST_PANELS = 24  # a figure grows with each, and must stay readable


class Plot(Figure):
    """A figure that a notebook shows even though pyplot has never heard of it."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png", dpi=100)


def draw(
    queries: Sequence[tuple[Cases, Columns]], cohort: Cohort, actions: Sequence[str], subject: str | None
) -> Figure:
    """`actions` has their names. Raises ValueError for an unknown subject."""
    if subject is not None and subject not in cohort.subjects:
        raise ValueError(f"no subject is called `{subject}`; ids are text, such as {cohort.subjects[0]!r}")
    arms: list[Panel] = []
    for cases, columns in queries:
        is_wanted = cases.subject >= 0 if subject is None else cases.subject == cohort.subjects.index(subject)
        if is_wanted.any() and (subject is None or not cases.is_of_cohort):
            arms += panels_of(cases, columns, cohort, np.flatnonzero(is_wanted))
    panels = overlaid(arms)
    figure = Plot(figsize=(7, 1), layout=ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.08))
    if len(panels) > _MOST_PANELS:
        figure.suptitle(f"The first {_MOST_PANELS} of {len(panels):,} panels", fontsize=10)
    if panels:
        _lay_out(figure, panels[:_MOST_PANELS], cohort, actions)
    else:
        figure.text(0.5, 0.5, "There are no results to draw.", ha="center")
    return figure


def rendered(figure: Figure, ending: str, dpi: int = 150) -> bytes:
    """The same results give the same bytes."""
    file = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(ending)
    with rc_context({"svg.hashsalt": "icm", "pdf.fonttype": 42}):
        figure.savefig(file, format=ending, dpi=dpi, metadata=undated)
    return file.getvalue()


def _height(arms: Sequence[Panel]) -> float:
    names = sum(len(arm.names) for arm in arms)
    legend = 0.3 + 0.1 * len(arms) if len(arms) > 1 else 0
    return 1.25 + 0.2 * names if names and not arms[0].states else 2.7 + legend


def _lay_out(figure: Figure, panels: list[list[Panel]], cohort: Cohort, actions: Sequence[str]) -> None:
    """Each panel has a subfigure, so that long labels beside one do not narrow the others."""
    panels = sorted(panels, key=lambda arms: bool(arms[0].names))
    across = 1 if len(panels) <= 3 else 2
    lines = [panels[k : k + across] for k in range(0, len(panels), across)]
    heights = [max(map(_height, line)) for line in lines]
    figure.set_size_inches(7 if across == 1 else 10, sum(heights) + 0.4)
    cells = figure.subfigures(len(lines), across, squeeze=False, height_ratios=heights)
    by_label: dict[str, Artist] = {}
    for cell, arms in zip(cells.flat, panels, strict=False):
        axes = cell.subplots()
        panel = arms[0]
        if panel.variable and len(arms) > 1:
            draw_arms(axes, arms, cohort, actions)
        elif panel.variable:
            draw_bands(axes, panel, cohort, actions)
        elif panel.states:
            draw_members_by_row(axes, panel)
        elif panel.names:
            draw_named(axes, arms)
        else:
            draw_ranked(axes, panel)
        style.finish(axes, arms)
        handles, labels = axes.get_legend_handles_labels()
        by_label |= dict(zip(labels, handles, strict=True))
    count = 5 if across == 2 else 3
    figure.legend(
        by_label.values(), by_label, loc="outside lower center", ncols=count, frameon=False, fontsize=8
    )
