"""The hidden chain."""

from collections.abc import Sequence
from dataclasses import dataclass

from icthmc_dsl.model.arrays import Bools
from icthmc_dsl.model.rows import Rows


@dataclass(frozen=True, eq=False)
class Chain:
    states: Sequence[str]
    rates: Rows
    initial: Rows | None  # one row; None allows every distribution
    exact: Bools  # the states whose entry times are exact
