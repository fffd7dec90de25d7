"""What was seen of one output, or of the state."""

from collections.abc import Mapping

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.records import dataclass

Value = float | str


@dataclass(frozen=True)
class Among:
    """One of these values: numbers, category labels or state names. A single one is a point."""

    values: frozenset[Value]


@dataclass(frozen=True)
class Between:
    """A number in a range, whose ends may be infinite."""

    low: float
    high: float
    includes_low: bool = True
    includes_high: bool = True


Reading = Among | Between
Recoding = Mapping[Value, Reading | None]  # a table's codes; None is a missing reading


@dataclass(frozen=True, eq=False)
class Column:
    """One quantity's readings, row by row.

    A row holds the point `numbers[row]` unless that is NaN, else `readings[codes[row]]`
    unless the code is -1, else nothing.
    """

    numbers: Floats
    codes: Ints
    readings: tuple[Reading, ...]
