"""What every family of distributions answers."""

from __future__ import annotations  # numpy.random is slow to import

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.formula import Formula, NoFormula, Point, Read, Stretch
from icthmc_dsl.model.outputs.readings import Between, Value
from icthmc_dsl.records import dataclass

# One number for all the states that share a distribution, or an array with one for each.
# With covariates it is rows x states.
Parameter = float | Floats

# Stands for a logarithm below a float's range, since -inf means "ruled out". Sums of it stay finite.
LEAST_LOG = -1e290


def possible(log: Parameter, where: Any) -> Floats:
    """Finite where the reading is possible, whatever has underflowed, and -inf elsewhere."""
    return np.where(where, np.fmax(log, LEAST_LOG), -np.inf)


@dataclass(frozen=True)
class Rule:
    requirement: str  # completes "sd must be ..."
    test: Callable[[Parameter], object]  # entry by entry
    takes_label: bool = False  # whether text may stand in place of the number

    def holds(self, value: Parameter | str) -> bool:
        if isinstance(value, str):
            return self.takes_label
        return bool(np.all(np.isfinite(value) & np.asarray(self.test(value))))


class Fault(NamedTuple):
    """A test of parameters: `name` must be `requirement`."""

    name: str
    requirement: str
    value: Parameter
    holds: Any  # entry by entry

    def first(self) -> tuple[int, float] | None:
        """The row and the value of the first entry that fails."""
        value, holds = np.atleast_2d(*np.broadcast_arrays(self.value, self.holds))
        wrong = np.argwhere(~holds)
        return (int(wrong[0, 0]), float(value[tuple(wrong[0])])) if len(wrong) else None


@dataclass(frozen=True, eq=False)
class Ranges:
    """Ranges of positive length, as arrays of shape (ranges, 1)."""

    low: Floats
    high: Floats
    includes_low: Bools
    includes_high: Bools

    @classmethod
    def of(cls, readings: Sequence[Between]) -> Ranges:
        table = np.array([(r.low, r.high, r.includes_low, r.includes_high) for r in readings], dtype=float)
        low, high, includes_low, includes_high = table.T[:, :, None]
        return cls(low, high, includes_low > 0, includes_high > 0)

    def contain(self, value: Parameter) -> Bools:
        above = np.where(self.includes_low, value >= self.low, value > self.low)
        return above & np.where(self.includes_high, value <= self.high, value < self.high)


Seen = Floats | Ranges | None  # of one component of a vector: points, ranges or nothing


class Distribution(ABC):
    """Readings arrive with shape (readings, 1), so they broadcast against parameters over states."""

    has_masses = False
    has_density = False
    takes_any_number = True  # or only its labels

    @property
    def labels(self) -> frozenset[Value]:
        """The values that the model spells out."""
        return frozenset()

    def faults(self) -> Iterator[Fault]:
        """The tests that involve several parameters."""
        return iter(())

    def log_joint(self, seen: Sequence[Seen]) -> Parameter:
        """For the families of vectors."""
        raise NotImplementedError

    def log_mass(self, points: Floats) -> Parameter:
        return -np.inf

    def log_density(self, points: Floats) -> Parameter:
        return -np.inf

    def log_mass_of_label(self, label: str) -> Parameter:
        return -np.inf

    @abstractmethod
    def log_probability(self, ranges: Ranges) -> Parameter: ...

    def log_formula(self, read: Read) -> Formula:
        """The log-likelihood, of a distribution whose parameters are `Formula`s. Raises NoFormula.

        By default that of a density. The end of a support, where it may be a limit, is left out.
        """
        if isinstance(read, Stretch):
            return fm.log(self._chance_formula(read))
        if isinstance(read, Between) and read.low < read.high:
            ends = (Formula.of(end) if np.isfinite(end) else None for end in (read.low, read.high))
            return self.log_formula(Stretch(*ends))
        if isinstance(read, Point) and not read.is_mass:
            return self._density_formula(read.value)
        return fm.IMPOSSIBLE

    def _density_formula(self, x: Formula) -> Formula:
        raise NoFormula

    def _tail_formulas(self, x: Formula) -> tuple[Formula, Formula]:
        """The chances below and above."""
        raise NoFormula

    def _chance_formula(self, read: Stretch) -> Formula:
        if read.low is None:
            return Formula.of(1) if read.high is None else self._tail_formulas(read.high)[0]
        above = self._tail_formulas(read.low)[1]
        return above if read.high is None else above - self._tail_formulas(read.high)[1]

    def sample(self, random: np.random.Generator, count: int) -> NDArray:
        """A reading for each of `count` rows, where an array parameter has an entry for each row.

        Floats, or objects if there are labels. A vector has a column for each component.
        """
        raise NotImplementedError


def with_pieces(item: Any, change: Callable[[Any], Any]) -> Any:
    """A distribution, or a tuple or a dict within one, with each piece changed. Anything else stays."""
    if isinstance(item, tuple):
        return tuple(map(change, item))
    if isinstance(item, dict):
        return {label: change(piece) for label, piece in item.items()}
    if isinstance(item, Distribution):
        whole: Any = item
        return replace(whole, **{field.name: change(getattr(item, field.name)) for field in fields(whole)})
    return item
