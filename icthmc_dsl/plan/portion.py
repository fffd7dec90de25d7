"""Some of a query's cases, with the jobs and scales that lowering fills in."""

from collections.abc import Iterator

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, groups
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.plan.readout import plain_scales
from icthmc_dsl.plan.tape import Table
from icthmc_dsl.plan.windows import Windows
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Portion:
    case: Ints
    windows: Windows
    times: Floats
    discount: Floats
    jobs: Table
    scales: Table

    @classmethod
    def of(cls, cases: Cases, windows: Windows, jobs: Table) -> "Portion":
        return cls(np.arange(len(jobs)), windows, cases.times, cases.discount, jobs, plain_scales(len(jobs)))

    @property
    def begin(self) -> Floats:
        return self.times[:, 0]

    @property
    def end(self) -> Floats:
        return self.times[:, -1]

    def __len__(self) -> int:
        return len(self.case)

    def where(self, chosen: Bools) -> "Portion":
        return self if chosen.all() else self._take(np.flatnonzero(chosen))

    def split(self, *keys: np.ndarray) -> Iterator["Portion"]:
        """The cases that agree in all keys, each an array with a line for each case."""
        table = np.column_stack(keys)
        if (table == table[:1]).all():
            yield from [self] * (len(self) > 0)
            return
        yield from map(self._take, groups(*table.T))

    def _take(self, places: Ints) -> "Portion":
        tables = np.take(self.jobs, places), np.take(self.scales, places)
        return Portion(
            self.case[places], self.windows[places], self.times[places], self.discount[places], *tables
        )
