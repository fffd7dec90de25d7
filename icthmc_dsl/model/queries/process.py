"""One process out of the model's set, as a list of what holds when."""

from collections.abc import Sequence
from dataclasses import field
from typing import Literal

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Piece:
    """The rates over a `gap` or at an exact `entry`, or an `action`'s chances. Arrays go by edge."""

    kind: Literal["gap", "entry", "action"]
    start: float
    end: float
    source: Ints
    target: Ints
    memory: Ints  # in an event, a number for what has happened so far; else 0
    rates: Floats
    lower: Floats  # the ends of each rate's range
    upper: Floats
    name: str = field(default="", kw_only=True)  # of the action
    causes: Sequence[str] = field(default=(), kw_only=True)  # for each of the model's own edges


@dataclass(frozen=True, eq=False)
class Weighing:
    """How an imprecise output treats a row of readings."""

    time: float
    is_least: Bools  # for each state, whether it gives them its least likelihood, or else its greatest


Steps = tuple[Piece | Weighing, ...]


@dataclass(frozen=True, eq=False)
class Process:
    """It follows `steps`. With later readings it then forks, according to its state at `fork`."""

    initial: Floats
    steps: Steps
    fork: float
    shuns: Bools  # the states at the fork that go on with `shunning`; in an event, once for each memory
    shunning: Steps  # makes the later readings as unlikely as they can be
    seeking: Steps  # makes them as likely
    is_endless: bool  # the query has an infinite horizon, which the steps leave out
