"""A figure that is ready for print, however it is saved."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from icthmc_dsl.report.plots import style

_PRINT_DPI = 300  # what journals ask of an image
_LETTERS_PER_INCH, _KEY_LETTERS = 19, 7  # in a legend, and the room that a key and its gaps take


class Plot(Figure):
    """A notebook shows it even though pyplot has never heard of it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """With TrueType fonts embedded: publishers refuse matplotlib's usual Type 3."""
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "icm"}):
            super().savefig(*arguments, **{"dpi": _PRINT_DPI, **options})

    def _repr_png_(self) -> bytes:
        return rendered(self, "png", dpi=150)


def new_figure(width: float, height: float) -> Plot:
    return Plot(figsize=(width, height), layout=ConstrainedLayoutEngine(w_pad=0.05, h_pad=0.05))


def given_axes(ax: Any, titles: Sequence[str], otherwise: str = "") -> list[Axes]:
    """The user's own, one for each panel. Raises TypeError or ValueError."""
    given = np.ravel(np.array(ax, dtype=object)).tolist()
    if not all(isinstance(axes, Axes) for axes in given):
        raise TypeError("`ax` must be a matplotlib Axes, or a sequence of them")
    if len(given) != len(titles) or not titles:
        raise ValueError(
            f"there are {len(titles):,} panels ({'; '.join(titles[:3])}{'; ...' * (len(titles) > 3)}) "
            f"and {len(given):,} axes; pass one axes for each{otherwise}"
        )
    return given


def figure_of(given: Sequence[Axes]) -> Figure:
    for axes in given:
        set_fonts(axes)
    figure = given[0].get_figure(root=True)
    assert isinstance(figure, Figure)
    return figure


def rendered(figure: Figure, ending: str, dpi: int = _PRINT_DPI) -> bytes:
    """The same results give the same bytes."""
    file = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(ending)
    figure.savefig(file, format=ending, dpi=dpi, metadata=undated)
    return file.getvalue()


def keys_of(panels: Iterable[Axes]) -> dict[str, Artist]:
    """The first entry under each label, also from the lanes."""
    found: dict[str, Artist] = {}
    for axes in panels:
        for own in (axes, *(lane for lane in axes.child_axes if isinstance(lane, Axes))):
            for handle, label in zip(*own.get_legend_handles_labels(), strict=True):
                found.setdefault(label, handle)
    return found


def legend_look(labels: Sequence[str], width: float) -> dict[str, Any]:
    """With as many columns as fit that many inches."""
    room = width * _LETTERS_PER_INCH
    fits_a_line = sum(len(label) + _KEY_LETTERS for label in labels) <= room
    columns = len(labels) if fits_a_line else int(room // (max(map(len, labels)) + _KEY_LETTERS))
    spacing = {"columnspacing": 1.2, "handletextpad": 0.5, "borderaxespad": 0.2}
    return {"ncols": max(columns, 1), "fontsize": style.SMALL, "frameon": False, **spacing}


def add_legend(figure: Figure, keys: dict[str, Artist]) -> None:
    if keys:
        look = legend_look(list(keys), figure.get_figwidth())
        figure.legend(keys.values(), keys, loc="outside lower center", **look)


def set_fonts(drawn: Artist) -> None:
    """Text in a script that its font lacks, such as Chinese, also gets an installed font that has it."""
    texts = [text for text in drawn.findobj(Text) if not text.get_text().isascii()]
    fonts: dict[frozenset[str], str | None] = {}
    for text in texts:
        usual = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        lacking = frozenset(c for c in text.get_text() if c != "\n" and not usual.get_char_index(ord(c)))
        if lacking and lacking not in fonts:
            fonts[lacking] = _family_with(lacking)
        if family := fonts.get(lacking):
            text.set(fontfamily=[*text.get_fontfamily(), family], fontweight="normal")  # it may have no bold


def _family_with(letters: frozenset[str]) -> str | None:
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda each: each.name):
        font = font_manager.get_font(entry.fname)
        # Last Resort has a placeholder for every letter.
        if "Last Resort" not in entry.name and all(font.get_char_index(ord(c)) for c in letters):
            return entry.name
    return None
