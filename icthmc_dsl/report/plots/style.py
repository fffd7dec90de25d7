"""Sizes, colours and text, for print at the width of a journal's column."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.report.plots.panels import Kind, Panel
from icthmc_dsl.report.table import plain

COLUMN, PAGE = 3.35, 7.0  # inches: 85 mm, and two such columns with their gutter
LARGE, SMALL = 8, 7  # points; journals ask for at least 7 in print
# From Okabe and Ito's palette for colour-blind readers.
COLOURS = ("#0072B2", "#009E73", "#E69F00", "#CC79A7", "#555555")
MAIN = COLOURS[0]
# The first two differ most in grey, and the dashes tell all apart.
ARMS = (
    (MAIN, "-"),
    ("#E69F00", (0, (4, 1.5))),
    ("#009E73", (0, (1, 1))),
    ("#CC79A7", (0, (5, 1.2, 1, 1.2))),
    ("#000000", (0, (9, 2))),
    ("#56B4E9", (0, (4, 1, 1, 1, 1, 1))),
)
WARNING = "#D55E00"
INK = "#222222"
FAINT = "#555555"
GRID = "#e9e9e9"
_HAIR = 0.005  # of an axis: about the width of a line
_MOST_MARKS = 1500  # along an axis, which has fewer dots than that in print
_TITLE_LETTERS, _NOTE_LETTERS = 42, 54  # across a column


def literal(text: str, width: int = 70) -> str:
    """Text that matplotlib will not take for a formula, cut to fit. Names often differ at the end."""
    text = plain(text)
    if len(text) > width:
        text = text[: width // 2] + "…" + text[-((width - 1) // 2) :]
    return text.replace("$", r"\$")


def tint(colour: str, strength: float) -> tuple[float, float, float]:
    """Mixed with white. Unlike a transparent colour, it looks the same in a legend."""
    red, green, blue = 1 - strength * (1 - np.array(to_rgb(colour)))
    return red, green, blue


def value_limits(*arms: Panel) -> tuple[float, float]:
    """Probabilities that span much of [0, 1] get all of it. Infinite bounds get room to run off."""
    values = np.concatenate([np.r_[a["lower"], a["upper"], a.thresholds, *a.confidence] for a in arms])
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    if arms[0].is_probability:
        low, high = (0.0, 1.0) if low <= 0.5 < high or high == 0 else (low * (low > 0.5), high)
    elif arms[0].is_duration and not arms[0].names:
        low = 0.0
    span = max(high - low, 1e-3 * abs(high)) or 1.0
    below, above = (0.25 if (values == end).any() else 0.04 for end in (-np.inf, np.inf))
    return low - below * span, high + above * span


def stands_apart(attained: Floats, bounds: Floats, limits: tuple[float, float]) -> bool:
    """Whether some attained value would print clear of its bound."""
    with np.errstate(invalid="ignore"):
        return bool((np.abs(attained - bounds) > _HAIR * (limits[1] - limits[0])).any())


def mark_extremes(axes: Axes, panel: Panel, places: Floats, is_upright: bool) -> None:
    """An arrowhead at the edge for an infinite bound, and a cross there for a row without bounds.

    A verdict's threshold is marked too.
    """
    frame = axes.get_xaxis_transform() if is_upright else axes.get_yaxis_transform()
    for chosen, edge, marker, colour, label in (
        (panel["upper"] == np.inf, 1.0, "^" if is_upright else ">", INK, "infinite"),
        (panel["lower"] == -np.inf, 0.0, "v" if is_upright else "<", INK, "minus infinity"),
        (panel["status"] == "impossible", 1.0, "x", WARNING, "impossible readings"),
    ):
        if len(at := thinned(places[chosen])):
            point = (at, np.full(len(at), edge))[:: 1 if is_upright else -1]
            axes.plot(*point, marker, color=colour, ms=3.5, transform=frame, clip_on=False, label=label)
    _mark_thresholds(axes, panel, places, is_upright)


def _mark_thresholds(axes: Axes, panel: Panel, places: Floats, is_upright: bool) -> None:
    if not np.isfinite(values := panel.thresholds).any():
        return
    if (values == values[0]).all():
        draw = axes.axhline if is_upright else axes.axvline
        draw(values[0], color=WARNING, lw=1, ls=":", label="threshold")
    else:
        point = (places, values)[:: 1 if is_upright else -1]
        axes.plot(*point, "_" if is_upright else "|", color=WARNING, ms=7, label="threshold")


def thinned(places: Floats) -> Floats:
    """Without the marks that would print on top of others."""
    if len(places) <= _MOST_MARKS:
        return places
    cells = np.rint((places - places.min()) / (np.ptp(places) or 1) * _MOST_MARKS)
    return places[np.unique(cells, return_index=True)[1]]


def heading(axes: Axes, title: str, note: str = "") -> None:
    """A title, with small print under it."""
    note = fill(literal(note, 3 * _NOTE_LETTERS), _NOTE_LETTERS)
    rise = 4 + 1.25 * SMALL * len(note.splitlines())
    title = fill(literal(title, 2 * _TITLE_LETTERS), _TITLE_LETTERS)
    axes.set_title(title, loc="left", fontsize=LARGE, fontweight="bold", pad=rise)
    if note:
        axes.annotate(note, (0, 1), (0, 4), "axes fraction", "offset points", fontsize=SMALL, color=FAINT)


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_linewidth(0.6)
    axes.tick_params(labelsize=SMALL, width=0.6, pad=2)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_fontsize(LARGE)
        axis.get_offset_text().set_fontsize(SMALL)


def notes(arms: Sequence[Panel]) -> list[str]:
    """What a reader must know of the rows, and cannot see."""
    panel = arms[0]
    kinds = np.unique(np.concatenate([arm.kind for arm in arms])).tolist()
    if Kind.SMOOTHED in kinds and Kind.FILTERED in kinds:  # at the last reading they are the same
        kinds.remove(Kind.FILTERED)
    found = []
    if panel.variable and not panel.is_path:
        found.append(" and ".join(Kind(kind).name.lower() for kind in kinds if kind <= Kind.FORECAST))
    if len(panel.subjects) > 1 and not panel.cases.is_of_cohort:
        found.append(f"{len(panel.subjects):,} subjects")
    if not panel.names or panel.states:  # else each interval has its own
        for column in ("status",) if panel.states else ("status", "answer"):
            cells = [cell for arm in arms if column in arm.columns for cell in arm[column].tolist()]
            for word in ("impossible", "partial", "loose", "yes", "no", "undecided"):
                found.append(f"{count:,} {word}" if (count := cells.count(word)) else "")
    return list(filter(None, found))
