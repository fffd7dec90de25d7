"""The panels of a run, on a page of their own or in the user's axes."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from icthmc_dsl.data import Observations
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.report.columns import Columns
from icthmc_dsl.report.plots import page, style
from icthmc_dsl.report.plots.bands import draw_arms, draw_bands
from icthmc_dsl.report.plots.horizontal import Horizontal, with_unit
from icthmc_dsl.report.plots.intervals import draw_named, draw_ranked
from icthmc_dsl.report.plots.lanes import Lane, draw_lanes, height_of, lanes_of
from icthmc_dsl.report.plots.panels import Panel, at_shared_places, overlaid, panels_of
from icthmc_dsl.report.plots.states import MOST_LABELS, draw_members, draw_members_by_row, shown_states
from icthmc_dsl.report.plots.tipping import OpeningPanel, draw_opening, opening_panels, share_scale

_MOST_PANELS = 24  # a figure grows with each, and must stay readable
_MOST_STACKED = 3  # panels in one column of a page
_CURVE, _INTERVAL, _STATE = 1.6, 0.3, 0.2  # inches of height
_MARGINS, _LEGEND_LINE = 0.72, 0.15  # inches: a panel's title and axis, and a line of a legend
_LEGEND_DROP = 0.33  # inches: it clears the axis's label


class _Frame(NamedTuple):
    """All that goes into one axes."""

    arms: list[Panel]
    limits: tuple[float, float]
    horizontal: Horizontal | None  # for a curve
    lanes: list[Lane]

    @property
    def is_forest(self) -> bool:
        return bool(self.arms[0].names and not self.arms[0].states)

    @property
    def height(self) -> float:
        if self.arms[0].states:
            own = _STATE * np.clip(len(shown_states(self.arms[0])), 4, MOST_LABELS)
        else:
            own = _INTERVAL * sum(len(arm.names) for arm in self.arms) or _CURVE
        return float(own + height_of(self.lanes))


def draw(
    queries: Sequence[tuple[Cases, Columns]],
    seen: Observations,
    subject: str | None,
    ax: Axes | Sequence[Axes] | None = None,
    has_lanes: bool = True,
) -> Figure:
    """Raises ValueError for an unknown subject, or if `ax` has not one axes for each panel."""
    frames = _frames(_panels(queries, seen, subject), seen, has_lanes)
    if ax is not None:
        return _fill_in(ax, frames, seen.unit)
    figure = page.new_figure(style.COLUMN, 1)
    if len(frames) > _MOST_PANELS:
        figure.suptitle(f"The first {_MOST_PANELS} of {len(frames):,} panels", fontsize=style.LARGE)
    if frames:
        _lay_out(figure, frames[:_MOST_PANELS], seen.unit)
    else:
        figure.text(0.5, 0.5, "There are no results to draw.", ha="center")
    page.set_fonts(figure)
    return figure


def _panels(queries: Sequence[tuple[Cases, Columns]], seen: Observations, subject: str | None) -> list[Panel]:
    cohort = seen.cohort
    if subject is not None and subject not in cohort.subjects:
        raise ValueError(f"no subject is called `{subject}`; ids are text, such as {cohort.subjects[0]!r}")
    found: list[Panel] = []
    for cases, columns in queries:
        is_wanted = cases.subject >= 0 if subject is None else cases.subject == cohort.subjects.index(subject)
        if is_wanted.any() and (subject is None or not cases.is_of_cohort):
            shown = cases, columns, cohort, np.flatnonzero(is_wanted)
            found += opening_panels(*shown) or panels_of(*shown)
    return found


def _frames(panels: list[Panel], seen: Observations, has_lanes: bool) -> list[_Frame]:
    """A path that lies under a curve needs no panel of its own."""

    def scale_of(panel: Panel) -> Hashable:
        own = panel.cases.arms.common or panel.cases.name, panel.quantity
        return bool(panel.names), panel.is_probability or own

    paths = [each for each in panels if each.is_path and each.variable and len(each.subjects) == 1]
    scales: dict[Hashable, list[Panel]] = {}
    for panel in panels:
        scales.setdefault(scale_of(panel), []).append(panel)
    limits = {key: style.value_limits(*own) for key, own in scales.items()}
    frames = []
    for arms in overlaid(panels):
        horizontal = Horizontal.of(arms, seen) if arms[0].variable else None
        lanes = lanes_of(arms, horizontal, seen, paths) if horizontal and has_lanes else []
        frames.append(_Frame(arms, limits[scale_of(arms[0])], horizontal, lanes))
    below = [lane.path for frame in frames for lane in frame.lanes]
    return [frame for frame in frames if frame.arms[0] not in below]


def _lay_out(figure: Figure, frames: list[_Frame], unit: str | None) -> None:
    across = 1 if len(frames) <= _MOST_STACKED else 2
    sorts = ([frame for frame in frames if frame.is_forest == wanted] for wanted in (False, True))
    lines = [own[k : k + across] for own in sorts for k in range(0, len(own), across)]
    heights = [max(frame.height for frame in line) for line in lines]
    grid = figure.add_gridspec(len(lines), across, height_ratios=heights, wspace=0.06)
    legend_lines = np.zeros(len(lines))
    for row, line in enumerate(lines):
        for column, frame in enumerate(line):
            axes = figure.add_subplot(grid[row, column])
            if keys := _draw_frame(axes, frame, unit):
                legend_lines[row] = max(legend_lines[row], _legend_below(axes, keys, style.COLUMN - 0.8))
            if frame.is_forest:  # as tall as its neighbour, but not stretched
                bottom, top = axes.get_ylim()
                axes.set_ylim(top + (bottom - top) * heights[row] / frame.height, top)
    _align_openings(figure.axes, [frame for line in lines for frame in line])
    height = sum(heights) + _MARGINS * len(lines) + _LEGEND_LINE * (legend_lines.sum() + 2)
    figure.set_size_inches(style.COLUMN if across == 1 else style.PAGE, height)
    page.add_legend(figure, page.keys_of(figure.axes))


def _align_openings(drawn: Sequence[Axes], frames: Sequence[_Frame]) -> None:
    pairs = zip(drawn, frames, strict=True)
    share_scale([axes for axes, frame in pairs if isinstance(frame.arms[0], OpeningPanel)])


def _legend_below(axes: Axes, keys: list[tuple[Any, str]], width: float) -> float:
    """Within that many inches. Returns its height in lines."""
    handles, names = zip(*keys, strict=True)
    look = page.legend_look(names, width) | {"handlelength": 3}
    # Long names spread to the left, where the scale leaves room.
    side, anchor = ("center", 0.5) if look["ncols"] > 1 else ("right", 1)
    below = axes.transAxes + ScaledTranslation(0, -_LEGEND_DROP, axes.figure.dpi_scale_trans)
    axes.legend(handles, names, loc=f"upper {side}", bbox_to_anchor=(anchor, 0), bbox_transform=below, **look)  # type: ignore[call-overload]
    return float(0.5 + np.ceil(len(names) / look["ncols"]))


def _fill_in(ax: Any, frames: list[_Frame], unit: str | None) -> Figure:
    given = page.given_axes(
        ax, [frame.arms[0].title for frame in frames], ", or name a query and a `subject`"
    )
    for axes, frame in zip(given, frames, strict=True):
        keys = _draw_frame(axes, frame, unit)
        keys += [(handle, label) for label, handle in page.keys_of([axes]).items()]
        if keys and (frame.lanes or frame.is_forest):  # which leave no room inside
            _legend_below(axes, keys, axes.bbox.width / axes.figure.dpi)
        elif keys:
            axes.legend(*zip(*keys, strict=True), fontsize=style.SMALL, edgecolor="none", handlelength=3)
    _align_openings(given, frames)
    return page.figure_of(given)


def _draw_frame(axes: Axes, frame: _Frame, unit: str | None) -> list[tuple[Any, str]]:
    """Returns the key and the name of each arm, if there are several."""
    arms, limits, horizontal, lanes = frame
    panel = arms[0]
    if isinstance(panel, OpeningPanel):
        draw_opening(axes, panel, unit)
        return []
    quantity = with_unit(panel.quantity, unit if panel.is_duration else None)
    notes = style.notes(arms)
    keys: list[tuple[Any, str]] = []
    if horizontal:
        horizontal.draw(axes)
        places = [horizontal.places(arm.x) for arm in arms]
        if panel.states:
            draw_members(axes, panel, places[0])
        elif len(arms) > 1:
            keys += draw_arms(axes, arms, places, limits)
        else:
            draw_bands(axes, panel, places[0], limits)
            if len(panel.subjects) > 1 and not len(at_shared_places(panel, panel.x)):
                notes.append("no mean: their times differ")
    elif panel.states:
        draw_members_by_row(axes, panel)
    elif panel.names:
        draw_named(axes, arms, limits)
        axes.set_xlabel(quantity)
    else:
        draw_ranked(axes, panel, limits)
    if not panel.states and not panel.names:
        axes.set(ylabel=quantity, ylim=limits)
        axes.locator_params(axis="y", nbins=5, steps=[1, 2, 2.5, 5, 10])
        axes.grid(axis="y", color=style.GRID, lw=0.6)
    style.tidy(axes)
    style.heading(axes, panel.title, ", ".join(notes))
    if lanes:
        draw_lanes(axes, lanes, height_of(lanes) / frame.height)
    return keys
