"""From the engine's outcomes back to the user's units."""

from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model.answers import Answers, Status
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.plan.tape import Table

ROUNDING = 2.0**-50


@dataclass(frozen=True, eq=False)
class Scale:
    """The values that the outcomes 0 and 1 stand for."""

    least: Floats
    most: Floats

    def apply(self, outcome: Floats, direction: int) -> Floats:
        """The value of an outcome, rounded down for direction -1 and up for 1."""
        if not self.least.any() and (self.most == 1).all():
            return outcome
        half_range = self.most / 2 - self.least / 2
        offset = outcome * half_range + direction * ROUNDING * half_range
        with np.errstate(over="ignore"):
            value = np.nextafter(2 * (self.least / 2 + offset), direction * np.inf)
        return np.clip(value, self.least, self.most)


@dataclass(frozen=True, eq=False)
class Readout:
    status: Ints
    impossible_row: Ints
    possible: Ints  # the cases that have jobs
    scale: Scale | None

    def answers(self, outcomes: Table, tolerance: float) -> Answers:
        ends = [outcomes[name] for name in ("lower", "lower_inner", "upper_inner", "upper")]
        is_loose = outcomes["is_loose"] > 0
        if self.scale:
            ends = [
                self.scale.apply(end, direction) for end, direction in zip(ends, (-1, 1, -1, 1), strict=True)
            ]
        error = np.maximum(_distance(ends[0], ends[1]), _distance(ends[2], ends[3]))
        if self.scale:
            is_loose |= error > 2 * tolerance * (self.scale.most / 2 - self.scale.least / 2)
        numbers = np.full((3, len(self.status)), np.nan)
        numbers[:, self.possible] = ends[0] + 0.0, ends[3] + 0.0, error
        status = self.status.copy()
        status[self.possible[is_loose]] = Status.LOOSE
        return Answers(numbers[0], numbers[1], numbers[2], status, self.impossible_row)


def _distance(low: Floats, high: Floats) -> Floats:
    """Rounded up. A bound that is proved infinite has none."""
    return np.subtract(high, low, out=np.zeros(len(low)), where=low != high) * (1 + ROUNDING)
