"""What is known of rates that never settle, from some time on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.records import dataclass

SETTLED = -1  # in place of a tail


class Stays(NamedTuple):
    """The tail with bounds on the mean stays in place of rows that have no floor. It serves only totals."""

    rows: Rows
    doubling: float  # after a time t the stays may be 1 + t / doubling times as long


@dataclass(frozen=True, eq=False)
class Tail:
    """An edge whose `upper` is infinite may have any rate above what its interval or its block gives."""

    whole: Rows  # holds the rates of every process at all those times
    members: tuple[Rows, ...]  # each holds those of at least one process
    is_exact: Bools | None = None  # the states from which `whole` allows no more than the model does
    stays: Stays | None = None
    faded: "Tail | None" = None  # without the edges that die away
    jumps_left: float = 0.0  # the most that those edges' rates add up to

    def changed(self, change: Callable[[Rows], Rows]) -> "Tail":
        """To a chain of one or more copies of the states. Any that it adds after those must be absorbing."""
        whole, members = change(self.whole), tuple(map(change, self.members))
        is_exact = None if self.is_exact is None else np.resize(self.is_exact, whole.size)
        stays = self.stays and self.stays._replace(rows=change(self.stays.rows))
        faded = self.faded and self.faded.changed(change)
        return Tail(whole, members, is_exact, stays, faded, self.jumps_left)

    def without_members(self) -> "Tail":
        return replace(self, members=(), is_exact=None, faded=self.faded and self.faded.without_members())


@dataclass(frozen=True, eq=False)
class Tails:
    distinct: Sequence[Tail]
    which: Ints  # for each case, or SETTLED
    times: Floats  # from which each case's holds

    def take(self, cases: np.ndarray) -> "Tails":
        return replace(self, which=self.which[cases], times=self.times[cases])
