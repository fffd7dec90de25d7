"""One curve: the estimate as a line, within its confidence interval, within its bounds."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.panels import Panel

_FEW = 4  # points, which get dots: a reader must not take the lines between so few for the curve
OUTER, INNER = 0.16, 0.3  # opacities that stay apart in grey, also where two arms cross


class Course(NamedTuple):
    """In order of `x`. A pair holds the lower and the upper values, and NaN is a gap."""

    x: Floats
    bounds: Floats
    confidence: Floats
    attained: Floats
    estimate: Floats

    @classmethod
    def of_rows(cls, panel: Panel, x: Floats) -> "Course":
        order = np.argsort(x, kind="stable")
        parts = (x, panel.bounds, panel.confidence, panel.attained, panel.estimate)
        return cls(*(part[..., order] for part in parts))

    @classmethod
    def of_means(cls, panel: Panel, x: Floats, edges: Floats) -> "Course":
        """Over the rows from each edge to the next. A mean of confidence limits is no such limit."""
        pools = np.unique(edges.searchsorted(x, side="right"), return_inverse=True)[1]

        def mean(values: Floats) -> Floats:
            is_known = ~np.isnan(values)
            with np.errstate(invalid="ignore"):
                return np.bincount(pools, np.where(is_known, values, 0)) / np.bincount(pools, is_known)

        bounds = np.array([mean(end) for end in panel.bounds])
        none = np.full_like(bounds, np.nan)
        return cls(mean(x), bounds, none, none, mean(panel.estimate))

    def only(self, kept: Bools) -> "Course":
        return Course(self.x, *(np.where(kept, part, np.nan) for part in self[1:]))


def draw_course(
    axes: Axes,
    course: Course,
    limits: tuple[float, float],
    colour: str = style.MAIN,
    dashes: Any = "-",
    key: str | None = "{}",
) -> None:
    """`key` words the entries of the legend, if there are to be any."""

    def label(name: str) -> str | None:
        return key and key.format(name)

    x = course.x
    span = limits[1] - limits[0]
    # An infinite bound's band must reach the top, where its edge must not show.
    bounds, confidence = (pair.clip(limits[0], limits[1] + span) for pair in course[1:3])
    has_estimate = np.isfinite(course.estimate).any()
    edge: dict[str, Any] = {"color": colour, "ls": dashes, "lw": 0.5 if has_estimate else 1.0}
    if len(x) <= _FEW:
        edge |= {"marker": "o", "ms": 2}
    axes.fill_between(x, *bounds, facecolor=(colour, OUTER), lw=0)
    axes.plot(x, np.where(np.isfinite(course.bounds), bounds, np.nan).T, label="_bound", **edge)
    is_known = np.pad(~np.isnan(bounds[0]), 1)
    if (is_alone := is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]).any():  # a band needs two rows
        axes.plot(np.tile(x[is_alone], (2, 1)), bounds[:, is_alone], "_-", color=colour, lw=1, ms=4)
    if has_estimate:
        axes.plot(x, course.estimate, color=colour, ls=dashes, lw=1.4, zorder=3, label=label("estimate"))
    if not np.isnan(confidence).all():
        axes.fill_between(x, *confidence, facecolor=(colour, INNER), lw=0)
        if key:
            _key_band(axes, colour, OUTER + INNER, 0, label("confidence interval"))
    if style.stands_apart(course.attained, course.bounds, limits):
        axes.plot(x, course.attained.T, color=style.INK, ls=":", lw=0.8, label="attained")
    if key:
        _key_band(axes, colour, OUTER, edge["lw"], label("bounds"), dashes)


def key_in_grey(axes: Axes, course: Course, key: str) -> None:
    """Entries of the legend that stand for every arm."""
    if np.isfinite(course.estimate).any():
        axes.plot([], [], color=style.INK, lw=1.4, label=key.format("estimate"))
    if not np.isnan(course.confidence).all():
        _key_band(axes, style.FAINT, OUTER + INNER, 0, "confidence interval")
    _key_band(axes, style.FAINT, OUTER, 0.5, key.format("bounds"))


def _key_band(
    axes: Axes, colour: str, opacity: float, edge: float, label: str | None, dashes: Any = "-"
) -> None:
    axes.fill_between([], [], facecolor=(colour, opacity), edgecolor=colour, lw=edge, ls=dashes, label=label)
