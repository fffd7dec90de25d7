"""What a function pays: while the chain is in a state, and when it jumps."""

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Function:
    states: Floats  # for each state, an amount per unit of time
    edges: Floats | None = None  # for each edge of the chain's `rates`, an amount at each jump along it

    @classmethod
    def of_set(cls, states: Bools) -> "Function":
        return cls(states.astype(np.float64))

    @classmethod
    def of_arrow(cls, rates: Rows, sources: Bools, targets: Bools) -> "Function":
        return cls(np.zeros(rates.size), (sources[rates.source] & targets[rates.target]).astype(np.float64))

    def times(self, factor: float) -> "Function":
        return Function(factor * self.states, None if self.edges is None else factor * self.edges)

    @property
    def amounts(self) -> Floats:
        """Those of both kinds."""
        return self.states if self.edges is None else np.append(self.states, self.edges)
