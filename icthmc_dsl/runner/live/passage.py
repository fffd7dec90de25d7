"""The rates on the way to a monitor's new rows."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import pose
from icthmc_dsl.model.timeline.timeline import NO_ROW


class Leg(NamedTuple):
    """Rates that hold up to a row, or up to a change between rows."""

    end: float
    rates: Rows
    ends_at_row: bool = True


def legs_of(chain: Chain, rows: Cohort) -> deque[Leg]:
    """From the start to the last of the rows, which all count as readings. Raises ModelError."""
    times = rows.times.tolist()
    if not any(rows.declared[name].grows for name in chain.rate_covariates):
        # The rates after the last row are made too, to find their mistakes now.
        regimes, regime, _ = chain.regimes(rows.covariates)
        before = [regime[-1], *regime[:-2]]
        return deque(Leg(time, regimes[number]) for time, number in zip(times, before, strict=True))
    problem, _ = pose(chain, replace(rows, is_excerpt=True), [])
    timeline = problem.timeline
    points = zip(timeline.times.tolist(), timeline.regime_before, timeline.row.tolist(), strict=True)
    return deque(Leg(time, problem.rates[number], row != NO_ROW) for time, number, row in points)
