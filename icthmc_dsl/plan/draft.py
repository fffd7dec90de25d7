"""A tape under construction. It starts with the stages of the observations, which all queries share."""

from bisect import bisect_right
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, time_keys
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.cohort import Cohort
from icthmc_dsl.model.possibility import Possibility
from icthmc_dsl.model.regimes import Regimes
from icthmc_dsl.model.rows import Rows
from icthmc_dsl.model.signs import initial_states
from icthmc_dsl.model.timeline import Timeline
from icthmc_dsl.plan.tape import INITIAL_SHEET, NONE, STAGE, Limit, Table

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


class _Pile:
    """Arrays that will lie end to end."""

    def __init__(self, empty: np.ndarray) -> None:
        self._parts, self._count = [empty], 0

    def add(self, part: np.ndarray) -> int:
        self._parts.append(part)
        self._count += len(part)
        return self._count - len(part)

    def joined(self) -> np.ndarray:
        return np.concatenate(self._parts)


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
        self.step_times = np.append(cohort.times[timeline.row], 0.0)  # the spare entries serve empty tracks
        self.step_regimes, self.step_supports = np.append(timeline.regime, 0), np.append(self.trunk["box"], 0)
        self.payoffs: list[tuple[int, ...]] = []
        self.values, self.relabellings = _Pile(np.zeros(0)), _Pile(np.zeros(0, dtype=np.int64))
        self.more_likelihoods: list[tuple[int, Floats]] = []  # a row of the cohort, and its new greatest
        self.limits: list[Limit] = []
        self.has_uncertain_payoff = False
        self._first_sheets = [INITIAL_SHEET, FIRST_CHAIN_SHEET]
        self._known_families: dict[Hashable, int] = {}
        subjects = np.arange(len(cohort.subjects)).repeat(cohort.offsets[1:] - cohort.offsets[:-1])
        self._row_keys = time_keys(subjects, cohort.times)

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
            position > evidence.first, self.step_times[position - 1], self.cohort.starts[evidence.subject]
        )

    def regime_after(self, evidence: Evidence) -> Ints:
        """The rates that hold once the observations used are over."""
        count, rows = evidence.end - evidence.first, len(self.cohort.times)
        row = np.where(count > 0, self.cohort.offsets[evidence.subject] + count - 1, rows + evidence.subject)
        return self.timeline.regime_after[row]

    def possible_before(self, job: np.void, position: int) -> Bools:
        """The states that are possible at the stage just before a position, or at the job's start."""
        if position > job["first"]:
            return self.possibility.supports[self.step_supports[position - 1]]
        if job["origin"] >= 0:
            return np.arange(len(self.chain.states)) == job["origin"]
        return initial_states(self.chain)

    def add_family(self, key: Hashable, build: Callable[[], Regimes]) -> int:
        """The first sheet of some regimes, which are built only if their key is new."""
        if key not in self._known_families:
            self._known_families[key] = first = self._first_sheets[-1] + len(self.families[-1])
            self._first_sheets.append(first)
            self.families.append(build())
        return self._known_families[key]

    def sheet_rows(self, sheet: int) -> Rows:
        family = bisect_right(self._first_sheets, sheet) - 1
        return self.families[family][sheet - self._first_sheets[family]]

    def add_stages(self, stages: Table, counts: Ints | Bools) -> tuple[Ints, Ints]:
        """Append `counts[i]` stages for case i, and return where each case's begin and end."""
        counts = counts.astype(np.int64)
        ends = self.stage_count + counts.cumsum()
        self.stages.append(stages)
        self.stage_count += len(stages)
        return ends - counts, ends

    def add_likelihood(self, row: int, ruled_out: Bools) -> int:
        self.more_likelihoods.append((row, np.where(ruled_out, -np.inf, self.cohort.log_likelihood[row])))
        return len(self.cohort.times) + len(self.more_likelihoods) - 1

    def allows(self, likelihood: int) -> Bools:
        extra = likelihood - len(self.cohort.times)
        return (
            self.more_likelihoods[extra][1] if extra >= 0 else self.cohort.log_likelihood[likelihood]
        ) > -np.inf

    def add_payoff(self, *ends: Floats) -> int:
        """The four PAYOFF_ENDS, of which some may be one array."""
        places = {id(values): self.values.add(values) for values in {id(end): end for end in ends}.values()}
        self.payoffs.append((len(ends[0]), *(places[id(end)] for end in ends)))
        return len(self.payoffs) - 1

    def add_final_payoff(self, rows: Rows, payoff: Floats) -> int:
        """What a payoff that is constant on each end component is worth in the end."""
        from icthmc_dsl.horizon import end_components, least_final  # scipy is slow to import

        components = end_components(rows)
        return self.add_payoff(
            *least_final(rows, components, payoff), *least_final(rows, components, -payoff).negated()
        )

    def add_limit(self, payoff: int, regime: int, is_probability: bool) -> int:
        result = self.add_payoff(*np.zeros((4, len(self.chain.states))))
        sheet = FIRST_CHAIN_SHEET + regime
        self.limits.append(Limit(payoff, result, sheet, self.sheet_rows(sheet), is_probability))
        return result

    def _rows_until(self, subject: Ints, time: Floats) -> Ints:
        return (
            self._row_keys.searchsorted(time_keys(subject, time), side="right") - self.cohort.offsets[subject]
        )


def crossings(sheet: Ints, duration: Floats) -> Table:
    """Stages that only cross a gap."""
    stages = np.full(len(duration) * STAGE.itemsize // 8, NONE).view(STAGE)
    stages["sheet"], stages["duration"] = sheet, duration
    return stages
