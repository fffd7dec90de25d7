"""The readings as they were given, for a plot to show."""

from collections.abc import Mapping

import numpy as np

from icthmc_dsl.data.cohort.likelihood import has_reading, taken
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.outputs.readings import Among, Column, Reading, Value
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Recorded:
    """Subject `s` owns the lines `offsets[s]:offsets[s + 1]`. Their arrays are as in `Lines`."""

    offsets: Ints
    times: Floats
    source: Ints
    in_table: Mapping[str, Column]
    observed: Mapping[str, Column]

    def of_subject(self, subject: int) -> dict[str, tuple[Floats, list[Value]]]:
        """Each quantity's times and values. A set or a range is text."""
        lines = slice(*self.offsets[subject : subject + 2])
        times, source = self.times[lines], self.source[lines]
        found: dict[str, tuple[Floats, list[Value]]] = {}
        for columns, rows in ((self.in_table, source), (self.observed, ~source)):
            for name, column in columns.items():
                own = taken(column, rows[rows >= 0])
                is_read = has_reading(own)
                cells = zip(own.numbers[is_read].tolist(), own.codes[is_read].tolist(), strict=True)
                values = [_shown(own.readings[code]) if np.isnan(x) else x for x, code in cells]
                earlier_times, earlier = found.get(name, (times[:0], []))
                found[name] = np.r_[earlier_times, times[rows >= 0][is_read]], earlier + values
        return found


def _shown(reading: Reading) -> Value:
    if isinstance(reading, Among):
        if len(reading.values) == 1:
            return next(iter(reading.values))
        return " or ".join(sorted(each if isinstance(each, str) else f"{each:g}" for each in reading.values))
    if reading.low == -np.inf:
        return f"{'≤' if reading.includes_high else '<'}{reading.high:g}"
    if reading.high == np.inf:
        return f"{'≥' if reading.includes_low else '>'}{reading.low:g}"
    return f"{reading.low:g} to {reading.high:g}"
