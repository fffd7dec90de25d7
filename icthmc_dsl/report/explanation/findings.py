"""An explanation as data."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from math import isnan, nan
from typing import Any, NamedTuple

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.process import Process

_DIGITS = 5  # enough to tell apart the bounds under different pins


class Range(NamedTuple):
    """Both ends are NaN if the observations are impossible."""

    lower: float
    upper: float

    @classmethod
    def of(cls, row: Answers) -> "Range":
        return cls(float(row.lower[0]), float(row.upper[0]))

    @property
    def width(self) -> float:
        return 0.0 if self.lower == self.upper else self.upper - self.lower

    def text(self, outwards: bool = True) -> str:
        if isnan(self.lower):
            return "impossible"
        modes = (ROUND_FLOOR, ROUND_CEILING) if outwards else (None, None)
        ends = (
            Context(_DIGITS, mode).create_decimal_from_float(x) for mode, x in zip(modes, self, strict=True)
        )
        return "[" + ", ".join(f"{float(end):.{_DIGITS}g}" for end in ends) + "]"


class Pinned(NamedTuple):
    name: str
    value: str
    bounds: Range


class ExplainedPart(NamedTuple):
    name: str
    bounds: Range
    # Behind the whole row's "lower" and "upper" bound; empty if the model is too large.
    processes: Mapping[str, Process | None]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Where one result's width comes from. Print it, or call `plot`."""

    title: str
    among: int  # the number of rows of which this is the widest
    states: Sequence[str]
    bounds: Range  # when rates may vary
    status: str
    estimate: float | None
    pinned: Sequence[Pinned]  # narrowest first
    attained: Range  # by constant rates
    proved: Range  # for constant rates
    caveats: Sequence[str]  # on the search
    parameters: Mapping[str, Mapping[str, float]]  # where a formula attains its "lower" and "upper" value
    parts: Sequence[ExplainedPart]  # none if the row sums up several subjects
    time_text: Callable[[float], str]
    is_dated: bool
    warnings: Sequence[Diagnostic]  # about the readings

    @property
    def is_precise(self) -> bool:
        return not self.pinned

    @property
    def processes(self) -> Mapping[str, Process | None]:
        """Those of a row that has one part."""
        return self.parts[0].processes if len(self.parts) == 1 else {}

    def titled_processes(self) -> Iterator[tuple[str, Process | None]]:
        for side in ("lower", "upper"):
            for part in (each for each in self.parts if each.processes):
                which = f", in {part.name}" * (len(self.parts) > 1)
                yield f"The process behind the {side} bound{which}", part.processes[side]

    def shrinkage(self, narrower: Range) -> float:
        """The share of the width that goes. NaN where that has no meaning."""
        return max(1 - narrower.width / self.bounds.width, 0.0) if self.bounds.width else nan

    def when(self, time: float) -> str:
        if not self.is_dated:
            return f"{time:.6g}"
        # A switch of rates is found to a few digits, so its microseconds would only be noise.
        return re.sub(r"(?<=:\d\d)\.\d+", "", self.time_text(time))

    def plot(self, ax: Any = None) -> Any:
        """A matplotlib figure. `ax` is the axes to draw into, one for each panel."""
        from icthmc_dsl.report.plots.explanation import draw_explanation

        return draw_explanation(self, ax)

    def __repr__(self) -> str:
        from icthmc_dsl.report.explanation.text import explanation_text

        return "\n\n".join([explanation_text(self), *map(str, self.warnings)])
