"""From the engine's outcomes back to the user's units."""

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.plan.tape import Table, record
from icthmc_dsl.records import dataclass

ROUNDING = 2.0**-50  # four roundings of a float
LEDGER_ERROR = 3e-13  # covers the discount that a ledger adds
ENDS = ("lower", "lower_inner", "upper_inner", "upper")

# An outcome p stands for `sign * (least + 2 * half_range * p)`, which cannot pass `most`. Those two
# terms are right to `least_rounding` and `rounding`. An error is measured against `unit`, or against the
# value if that is larger and `is_relative` is 1. An end that is not NaN replaces the outcome's.
SCALE = record(floats="sign least half_range most least_rounding rounding unit is_relative " + " ".join(ENDS))
_PLAIN = np.array([1, 0, 0.5, np.inf, 0, 0, np.inf, 0, *[np.nan] * len(ENDS)]).view(SCALE)


def plain_scales(count: int) -> Table:
    """For outcomes that are the answers as they stand."""
    return _PLAIN.repeat(count)


def set_range(scales: Table, least: Floats, most: Floats) -> None:
    scales["least"] = least
    scales["half_range"] = most / 2 - least / 2
    scales["most"] = most
    with np.errstate(over="ignore"):
        scales["unit"] = most - least
    scales["rounding"] = ROUNDING


def set_total(jobs: Table, scales: Table, least: Floats, factor: Floats | float, most: Floats) -> None:
    """For `least + factor * p`, to be found within the tolerance times the larger of 1 and itself.

    One that cannot be negative keeps its leading digits too.
    """
    scales["least"] = least
    scales["half_range"] = factor / 2
    scales["most"] = most
    scales["least_rounding"] = 4 * ROUNDING
    scales["rounding"] = LEDGER_ERROR
    scales["unit"] = 1
    scales["is_relative"] = 1
    is_constant = np.equal(factor, 0)
    divisor = np.where(is_constant, 1.0, factor)
    jobs["unit"] = np.where(is_constant, np.inf, 1 / divisor)
    jobs["zero"] = np.where(is_constant, 0.0, -least / divisor)
    jobs["keeps_digits"] = (least >= 0) & (factor > 0)


@dataclass(frozen=True, eq=False)
class Readout:
    status: Ints
    impossible_row: Ints
    possible: Ints  # the cases that have jobs
    scales: Table

    def answers(self, outcomes: Table, tolerance: float) -> Answers:
        ends = np.array([outcomes[name] for name in ENDS])
        is_loose = outcomes["is_loose"] > 0
        if is_scaled := np.count_nonzero(self.scales["rounding"]):
            ends = _scaled(self.scales, ends)
        below, above = ends[::2], ends[1::2]
        errors = np.subtract(above, below, out=np.zeros(below.shape), where=above != below)
        if is_scaled:
            values = np.where(self.scales["is_relative"] > 0, np.minimum(np.abs(below), np.abs(above)), 0)
            is_loose |= (
                np.isinf(errors) | (errors > tolerance * np.maximum(self.scales["unit"], values))
            ).any(axis=0)
        lower, upper, error = np.full((3, len(self.status)), np.nan)
        lower[self.possible], upper[self.possible] = ends[0] + 0.0, ends[3] + 0.0
        error[self.possible] = np.maximum(errors[0], errors[1]) * (1 + ROUNDING)
        status = self.status.copy()
        status[self.possible[is_loose]] = Status.LOOSE.value
        return Answers(lower, upper, error, status, self.impossible_row)


def _scaled(scales: Table, outcomes: Floats) -> Floats:
    """The four ends, each rounded away from the true bound that it encloses."""
    direction = np.array([[-1], [1], [-1], [1]])
    least, most = (
        scales[end] + direction * scales["least_rounding"] * np.abs(scales[end]) for end in ("least", "most")
    )
    with np.errstate(over="ignore"):
        rise = outcomes * scales["half_range"] * (1 + direction * scales["rounding"])
        ends = np.clip(np.nextafter(2 * (least / 2 + rise), direction * np.inf), least, most)
    settled = np.array([scales[name] for name in ENDS])
    ends = np.where(np.isnan(settled), np.where(rise == 0, least, ends), settled)
    return np.where(scales["sign"] < 0, -ends[::-1], ends)
