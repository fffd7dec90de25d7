"""When to give a leap up."""

from dataclasses import dataclass

from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.plan.leaps import seconds_for_passes, seconds_for_terms
from icthmc_dsl.plan.tape import Table


class TooSlow(Exception):
    """Another method would have been quicker."""


@dataclass
class Patience:
    """Seconds that are counted from the work, and not by a clock, so that a run repeats exactly."""

    seconds: float
    control: Table

    def spend(self, rows: Rows, passes: int) -> None:
        self._spend(float(seconds_for_passes(rows.size + len(rows.target), passes)))

    def spend_terms(self, rows: Rows, terms: float) -> None:
        self._spend(float(seconds_for_terms(rows.size + len(rows.target), terms)))

    def _spend(self, seconds: float) -> None:
        if self.control["stop"]:
            raise KeyboardInterrupt  # the caller is already unwinding
        self.seconds -= seconds
        if self.seconds < 0:
            raise TooSlow
