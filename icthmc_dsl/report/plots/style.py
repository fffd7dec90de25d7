"""Colours, text and the marks that all panels share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.report.plots.panels import Kind, Panel

# From Okabe and Ito's palette for colour-blind readers. The markers tell kinds apart in grey too.
MOST_MARKERS = 80  # more of full size would overlap across a panel
COLOURS = ("#0072B2", "#009E73", "#E69F00", "#CC79A7", "#555555")
MARKERS = "osD^o"
# The first two differ most in grey.
ARMS = (
    ("#0072B2", "-", "o"),
    ("#E69F00", "--", "s"),
    ("#009E73", "-.", "^"),
    ("#CC79A7", ":", "D"),
    ("#000000", (0, (7, 2)), "v"),
    ("#56B4E9", (0, (4, 1, 1, 1, 1, 1)), "P"),
)
WARNING = "#D55E00"
INK = "#222222"


def literal(text: str, width: int = 70) -> str:
    """Text that matplotlib will not take for a formula, cut to fit."""
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def label_of(kind: int) -> str:
    return Kind(kind).name.lower().replace("_", " ")


def value_limits(*arms: Panel) -> tuple[float, float]:
    """Probabilities that span much of [0, 1] get all of it. Infinite bounds get room to run off."""
    values = np.concatenate([np.r_[arm["lower"], arm["upper"], arm.thresholds] for arm in arms])
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    if arms[0].quantity == "probability":
        low, high = (0.0, 1.0) if low <= 0.5 < high or high == 0 else (low * (low > 0.5), high)
    span = max(high - low, 1e-3 * abs(high)) or 1.0
    below, above = (0.25 if (values == end).any() else 0.06 for end in (-np.inf, np.inf))
    return low - below * span, high + above * span


def mark_confidence(axes: Axes, panel: Panel, places: Floats, is_upright: bool) -> None:
    """A bar through each estimate."""
    if np.isfinite(panel.confidence).any():
        draw = axes.vlines if is_upright else axes.hlines
        draw(places, *panel.confidence, color=INK, lw=1.1, zorder=3)
        axes.plot([], [], "|" if is_upright else "_", color=INK, ms=9, mew=1.1, label="confidence interval")


def mark_attained(axes: Axes, panel: Panel, places: Floats, is_upright: bool, size: float = 5) -> None:
    if np.isfinite(values := panel.attained.ravel()).any():
        points = (np.tile(places, 2), values)[:: 1 if is_upright else -1]
        size = size if len(places) <= MOST_MARKERS else 1.5
        axes.plot(
            *points, "x", color=INK, ms=size, mew=size / 5, label="attained", rasterized=len(places) > 600
        )


def mark_extremes(axes: Axes, panel: Panel, places: Floats, is_upright: bool) -> None:
    """An arrowhead at the edge for an infinite bound, and a cross there for a row without bounds.

    A verdict's threshold is marked too.
    """
    frame = axes.get_xaxis_transform() if is_upright else axes.get_yaxis_transform()
    for chosen, edge, marker, colour, label in (
        (panel["upper"] == np.inf, 1.0, "^" if is_upright else ">", INK, "infinite"),
        (panel["lower"] == -np.inf, 0.0, "v" if is_upright else "<", INK, "minus infinity"),
        (panel["status"] == "impossible", 1.0, "x", WARNING, "impossible: no bounds"),
    ):
        if len(at := thinned(places[chosen])):
            point = (at, np.full(len(at), edge))[:: 1 if is_upright else -1]
            axes.plot(*point, marker, color=colour, ms=5, transform=frame, clip_on=False, label=label)
    _mark_thresholds(axes, panel, places, is_upright)


def _mark_thresholds(axes: Axes, panel: Panel, places: Floats, is_upright: bool) -> None:
    if not np.isfinite(values := panel.thresholds).any():
        return
    if (values == values[0]).all():
        (axes.axhline if is_upright else axes.axvline)(
            values[0], color=WARNING, lw=1, ls=":", label="threshold"
        )
    else:
        point = (places, values)[:: 1 if is_upright else -1]
        axes.plot(*point, "_" if is_upright else "|", color=WARNING, ms=9, label="threshold")


def thinned(places: Floats, most: int = 1500) -> Floats:
    """Without the marks that would print on top of others."""
    if len(places) <= most:
        return places
    cells = np.rint((places - places.min()) / (np.ptp(places) or 1) * most)
    return places[np.unique(cells, return_index=True)[1]]


def remark(axes: Axes, text: str, side: str) -> None:
    """Small print above the panel: under the title on the left, or level with it on the right."""
    corner, rise = ((0, 1), 5) if side == "left" else ((1, 1), 17)
    place = {"xycoords": "axes fraction", "xytext": (0, rise), "textcoords": "offset points"}
    axes.annotate(text, corner, fontsize=8, color="#555555", ha=side, **place)  # type: ignore[arg-type]


def finish(axes: Axes, arms: Sequence[Panel]) -> None:
    axes.set_title(literal(arms[0].title), loc="left", fontsize=10, fontweight="bold", pad=17)
    remark(axes, literal(", ".join(_notes(arms)), 120), "left")
    tidy(axes)


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_fontsize(9)
        axis.get_offset_text().set_fontsize(8)


def _notes(arms: Sequence[Panel]) -> list[str]:
    panel = arms[0]
    kinds = np.unique(np.concatenate([arm.kind for arm in arms]))
    notes = [" and ".join(label_of(kind) for kind in kinds if kind != Kind.BOUNDS)]
    if len(panel.subjects) > 1 and not panel.cases.is_of_cohort:
        notes.append(f"{len(panel.subjects):,} subjects")
    for column in ("status",) if panel.states else ("status", "answer"):
        cells = [cell for arm in arms if column in arm.columns for cell in arm[column].tolist()]
        for word in ("impossible", "partial", "loose", "yes", "no", "undecided"):
            notes.append(f"{count:,} {word}" if (count := cells.count(word)) else "")
    return list(filter(None, notes))
