"""Lanes under a curve, on its time axis: a subject's readings, the actions taken, and the path."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from icthmc_dsl.data import Observations
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.report.plots import style
from icthmc_dsl.report.plots.actions import labelled_actions
from icthmc_dsl.report.plots.horizontal import Horizontal
from icthmc_dsl.report.plots.panels import Kind, Panel
from icthmc_dsl.report.plots.states import draw_path, shown_states

_MOST_OUTPUTS = 6  # more lanes would dwarf the curve
_MOST_LEVELS = 8  # named values in a lane
_LETTER = 0.03  # of the axis: the width of one, in small print
_MOST_VECTOR = 5000  # marks; more are drawn as an image, to keep the file small
_NAME, _LEVEL, _NUMBERS = 0.17, 0.115, 0.42  # inches: for a lane's name, a named value, and a scale


class Lane(NamedTuple):
    name: str
    height: float  # in inches, without its name
    draw: Callable[[Axes], None]
    path: Panel | None = None  # if it shows one


def height_of(lanes: Sequence[Lane]) -> float:
    return sum(_NAME + lane.height for lane in lanes)


def lanes_of(
    arms: Sequence[Panel], horizontal: Horizontal, seen: Observations, paths: Sequence[Panel]
) -> list[Lane]:
    if not horizontal.is_time:
        return []
    times = np.concatenate([arm.x for arm in arms])
    lanes = []
    uses_readings = any((arm.kind != Kind.WITHOUT_DATA).any() for arm in arms)
    is_personal = uses_readings and len(horizontal.subjects) == 1
    if is_personal:
        lanes += _readings(seen, horizontal, times)
    taken, names = labelled_actions(arms, seen.cohort, horizontal.subjects, list(seen.chain.actions))
    if len(inside := np.flatnonzero((taken >= times.min()) & (taken <= times.max()))):
        lanes.append(_named("actions", horizontal.places(taken[inside]), [names[k] for k in inside], "^"))
    if is_personal and not arms[0].is_path:
        for path in paths:
            if np.array_equal(path.subjects, horizontal.subjects):
                draw = partial(draw_path, panel=path, x=horizontal.places(path.x))
                height = _LEVEL * min(len(shown_states(path)), _MOST_LEVELS)
                lanes.append(Lane(", ".join([path.title, *style.notes([path])]), height, draw, path))
    return lanes


def draw_lanes(axes: Axes, lanes: Sequence[Lane], share: float) -> None:
    """In that share of the axes' height, at the foot. The curve's scale moves up to make room."""
    low, high = axes.get_ylim()
    ticks = np.asarray(axes.get_yticks())
    axes.set_yticks(ticks[(ticks >= min(low, high)) & (ticks <= max(low, high))])
    axes.set_ylim(high - (high - low) / (1 - share), high)
    axes.spines["left"].set_bounds(low, high)
    axes.yaxis.label.set_y((1 + share) / 2)
    inch = share / height_of(lanes)
    top = share
    for lane in lanes:
        top -= (_NAME + lane.height) * inch
        inset = axes.inset_axes((0, top, 1, lane.height * inch), sharex=axes, label=lane.name)
        lane.draw(inset)
        style.tidy(inset)
        inset.set_title(style.literal(lane.name, 50), loc="left", fontsize=style.SMALL, pad=2, y=1)
        inset.xaxis.set_visible(False)
        inset.spines["bottom"].set_visible(False)
        inset.set_facecolor("#f6f6f6")


def _readings(seen: Observations, horizontal: Horizontal, shown: Floats) -> list[Lane]:
    """Those far outside the curve would squeeze it."""
    lanes = []
    recorded = seen.recorded.of_subject(int(horizontal.subjects[0])) if seen.recorded else {}
    for name, (times, values) in recorded.items():
        near = np.flatnonzero((times >= shown.min() - np.ptp(shown)) & (times <= shown.max() + np.ptp(shown)))
        if not len(near):
            continue
        x, own = horizontal.places(times[near]), [values[row] for row in near.tolist()]
        lanes.append(_of_readings(name, x, own, float(np.ptp(horizontal.places(np.r_[shown, times[near]])))))
    if len(lanes) > _MOST_OUTPUTS:
        last = lanes[_MOST_OUTPUTS - 1]
        lanes[_MOST_OUTPUTS - 1 :] = [last._replace(name=f"{last.name} (of {len(lanes)} outputs)")]
    return lanes


def _of_readings(name: str, x: Floats, values: Sequence[float | str], span: float) -> Lane:
    """Numbers are written out if they fit along the `span` of the axis, and else get a scale."""
    if not any(isinstance(value, float) for value in values):
        return _named(name, x, list(map(str, values)), "o")
    if len(x) <= _MOST_LEVELS:
        texts = [style.literal(each, 12) if isinstance(each, str) else f"{each:.4g}" for each in values]
        if (np.diff(np.sort(x)) > _LETTER * span * (max(map(len, texts)) + 1)).all():
            return Lane(name, 2 * _LEVEL, partial(_draw_written, x=x, texts=texts))
    return Lane(name, _NUMBERS, partial(_draw_numbers, x=x, values=values))


def _draw_written(axes: Axes, x: Floats, texts: Sequence[str]) -> None:
    axes.plot(x, np.full(len(x), 0.2), "o", color=style.INK, ms=3, mew=0)
    axes.set(ylim=(0, 1), yticks=[])
    low, high = axes.get_xlim()
    for place, text in zip(x.tolist(), texts, strict=True):
        side = ("left", "center", "right")[int(np.searchsorted([0.06, 0.94], (place - low) / (high - low)))]
        axes.text(place, 0.45, text, fontsize=style.SMALL, ha=side, in_layout=False)


def _dot(count: int) -> float:
    """The size in points at which that many dots just stay apart."""
    return float(np.clip(25 / np.sqrt(count), 0.8, 3.5))


def _draw_numbers(axes: Axes, x: Floats, values: Sequence[float | str]) -> None:
    """A reading that is no point, such as `<5`, is a cross under the scale."""
    y = np.array([value if isinstance(value, float) else np.nan for value in values])
    axes.plot(x, y, "o", color=style.INK, ms=_dot(len(x)), mew=0, rasterized=len(x) > _MOST_VECTOR)
    axes.margins(y=0.2)
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], min_n_ticks=2))
    if len(others := style.thinned(x[np.isnan(y)])):
        look: dict[str, Any] = {"color": style.INK, "ms": 3, "mew": 0.7, "clip_on": False}
        foot = axes.get_xaxis_transform()
        axes.plot(others, np.zeros(len(others)), "x", transform=foot, label="censored reading", **look)


def _named(name: str, x: Floats, values: Sequence[str], marker: str) -> Lane:
    """A level for each value. Of too many, the rarer share the last."""
    distinct, first, codes, counts = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True
    )
    kept = np.argsort(-counts, kind="stable")[: _MOST_LEVELS - (len(distinct) > _MOST_LEVELS)]
    kept = kept[np.argsort(first[kept])]
    level = np.full(len(distinct), len(kept))
    level[kept] = np.arange(len(kept))
    labels = distinct[kept].tolist() + ["other"] * (len(kept) < len(distinct))
    draw = partial(_draw_levels, x=x, levels=level[codes], labels=labels, marker=marker)
    return Lane(name, _LEVEL * len(labels), draw)


def _draw_levels(axes: Axes, x: Floats, levels: Ints, labels: Sequence[str], marker: str) -> None:
    size = _dot(len(x)) + (marker == "^")
    axes.plot(x, levels, marker, color=style.INK, ms=size, mew=0, rasterized=len(x) > _MOST_VECTOR)
    axes.set_yticks(range(len(labels)), [style.literal(label, 20) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
