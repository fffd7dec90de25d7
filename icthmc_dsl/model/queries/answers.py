"""What the engine finds for the cases of one query."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.records import dataclass


class Status(IntEnum):
    OK = 0
    PARTIAL = 1
    IMPOSSIBLE = 2
    LOOSE = 3


@dataclass(frozen=True, eq=False)
class Answers:
    """One entry for each case. The numbers are NaN where the status is IMPOSSIBLE, and for `likeliest`."""

    lower: Floats
    upper: Floats
    error: Floats
    status: Ints
    impossible_row: Ints  # the cohort's first row that no process can produce, else -1
    # What a query adds, by name: `answer`, `estimate`, attained values, or the likeliest `members`.
    columns: Mapping[str, NDArray] = field(default_factory=dict)
    search: Any = None  # under constant rates, the `Attained` that knows the members behind its columns

    def with_columns(self, **columns: NDArray) -> "Answers":
        return replace(self, columns={**self.columns, **columns})

    def take(self, cases: Ints) -> "Answers":
        """Without what a query adds."""
        return Answers(*(each[cases] for each in self._arrays))

    @classmethod
    def join(cls, some: Sequence["Answers"]) -> "Answers":
        """One after the other, without what a query adds."""
        arrays: list[Any] = list(map(np.concatenate, zip(*(each._arrays for each in some), strict=True)))
        return cls(*arrays)

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return self.lower, self.upper, self.error, self.status, self.impossible_row
