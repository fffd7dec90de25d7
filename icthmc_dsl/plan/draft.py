"""A tape under construction. It starts with the stages of the observations, which all queries share."""

from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.possibility import Possibility
from icthmc_dsl.model.regimes import Regimes
from icthmc_dsl.model.rows import Rows
from icthmc_dsl.model.timeline import Timeline
from icthmc_dsl.plan.tape import INITIAL_SHEET, NONE, STAGE, Table

FIRST_CHAIN_SHEET = INITIAL_SHEET + 1
_NO_ROW = Rows(np.zeros(2, dtype=np.int64), np.zeros(0, dtype=np.int64), np.zeros(0), np.zeros(0))


@dataclass(frozen=True, eq=False)
class Evidence:
    """The observations that each case uses: the stages `first:end` of a track."""

    subject: Ints
    track: Ints
    first: Ints
    end: Ints

    def __getitem__(self, cases: np.ndarray) -> "Evidence":
        return Evidence(self.subject[cases], self.track[cases], self.first[cases], self.end[cases])


class Draft:
    def __init__(self, chain: Chain, cohort: Cohort) -> None:
        self.chain, self.cohort = chain, cohort
        self.timeline = timeline = Timeline.of(chain, cohort)
        self.possibility = Possibility.of(chain, cohort, timeline)
        self.families = [Regimes.of(chain.initial or _NO_ROW), timeline.regimes]
        self.trunk = crossings(FIRST_CHAIN_SHEET + timeline.regime, timeline.duration)
        self.trunk["likelihood"], self.trunk["box"] = timeline.row, self.possibility.support
        self.trunk["entry"] = np.where(timeline.is_entry, self.trunk["sheet"], NONE)
        self.stages, self.stage_count = [self.trunk], len(self.trunk)
        self.payoffs: list[Floats] = []
        self._payoff_count = 0
        self._row_keys = _keys(
            np.repeat(np.arange(len(cohort.subjects)), np.diff(cohort.offsets)), cohort.times
        )
        self._step_times = np.append(cohort.times[timeline.row], 0.0)

    def evidence(self, subject: Ints, until: Floats) -> Evidence:
        count = self._rows_until(subject, until)
        track = self.timeline.track(subject, count)
        first = self.timeline.offsets[track]
        return Evidence(subject, track, first, first + count)

    def position(self, evidence: Evidence, time: Floats) -> Ints:
        """The end of the stages that are used and not later than `time`."""
        return np.minimum(evidence.first + self._rows_until(evidence.subject, time), evidence.end)

    def time_at(self, evidence: Evidence, position: Ints) -> Floats:
        """The time of the stage just before a position, or the start."""
        return np.where(
            position > evidence.first, self._step_times[position - 1], self.cohort.starts[evidence.subject]
        )

    def sheet_after(self, evidence: Evidence) -> Ints:
        """The rates that hold once the observations used are over."""
        count, rows = evidence.end - evidence.first, len(self.cohort.times)
        row = np.where(count > 0, self.cohort.offsets[evidence.subject] + count - 1, rows + evidence.subject)
        return FIRST_CHAIN_SHEET + self.timeline.regime_after[row]

    def add_stages(self, stages: Table, counts: Ints | Bools) -> tuple[Ints, Ints]:
        """Append `counts[i]` stages for case i, and return where each case's begin and end."""
        counts = counts.astype(np.int64)
        ends = self.stage_count + np.cumsum(counts)
        self.stages.append(stages)
        self.stage_count += len(stages)
        return ends - counts, ends

    def add_payoff(self, payoff: Floats) -> int:
        self.payoffs.append(payoff)
        self._payoff_count += len(payoff)
        return self._payoff_count - len(payoff)

    def _rows_until(self, subject: Ints, time: Floats) -> Ints:
        return (
            np.searchsorted(self._row_keys, _keys(subject, time), side="right") - self.cohort.offsets[subject]
        )


def crossings(sheet: Ints, duration: Floats) -> Table:
    """Stages that only cross a gap."""
    stages = np.full(len(duration) * STAGE.itemsize // 8, NONE).view(STAGE)
    stages["sheet"], stages["duration"] = sheet, duration
    return stages


def _keys(subject: Ints, time: Floats) -> np.ndarray:
    """Complex numbers sort by subject and then by time."""
    keys = np.empty(len(subject), dtype=np.complex128)
    keys.real, keys.imag = subject, time
    return keys
