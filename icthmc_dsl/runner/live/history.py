"""One subject's rows, which grow at the end, with the states that are possible after each."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.timeline.clock import with_clock
from icthmc_dsl.model.timeline.cohort import Cohort, least_side
from icthmc_dsl.model.timeline.exact import LATER, EntryRule, Mark, Row, Stay
from icthmc_dsl.model.timeline.initial import InitialSets
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.model.timeline.signs import Signs, Step, initial_states, must_start_in
from icthmc_dsl.model.timeline.timeline import NO_ACTION
from icthmc_dsl.runner.live.passage import Leg, legs_of

_NONE = -1
_NOTES = np.dtype(
    [
        ("is_reading", bool),
        ("is_entry", bool),
        ("way", np.int32),  # to the row from the one before it
        ("possible", np.int32),
        ("held", np.int32),  # this and the next are the `Stay` after the row
        ("left", np.int32),
        ("met", np.int32),  # the set with which the last backward pass came to this row
        ("is_certain", bool),  # and what that pass found
    ]
)
_ACTIONS = np.dtype([("owner", np.int64), ("time", np.float64), ("action", np.int64)])


class History:
    def __init__(self, chain: Chain, covariates: Mapping[str, Covariate]) -> None:
        self._chain = chain
        self._declared = covariates
        self._signs = Signs(len(chain.states))
        self._rule = EntryRule(chain)
        # Each has the steps of any actions and changes of rate, and then the row's.
        self._ways: list[tuple[int, ...]] = []
        self._way_numbers: dict[tuple[int, ...], int] = {}
        self._actions = np.zeros(0, _ACTIONS)
        self._action_count = 0
        self._count = 0
        self._start = 0.0
        self._first_table_time = 0.0
        self._observed_starts: Bools | None = None
        self._initial = chain.initial
        self._first_values = np.zeros(len(covariates))
        self._times = np.zeros(0)
        self._notes = np.zeros(0, _NOTES)
        self._logs = np.zeros((0, 1, len(chain.states)))
        self._values = np.zeros((0, len(covariates)))

    @property
    def times(self) -> Floats:
        return self._times[: self._count]

    def accept(self, since: float, source: Cohort, marks: Ints) -> bool:
        """Take the source's rows from a time on in place of ours, unless no process could produce them.

        Raises EntryOrStay.
        """
        kept, skipped = int(self.times.searchsorted(since)), int(source.times.searchsorted(since))
        sides = (source.log_likelihood, source.lower_log_likelihood)
        times = source.times[skipped:]
        logs = np.array([s[skipped:] for s in sides if s is not None]).swapaxes(0, 1)
        if not self._count:
            self._logs = logs[:0]
        values = np.array([source.covariates[name] for name in self._declared])
        values = values.reshape(len(self._declared), len(source.times) + 1).T
        if since == -np.inf:
            self._start = float(source.starts[0])
            self._first_table_time = float(source.covariate_times[-1])
            self._first_values = values[-1]
        initial = self._initial if kept else InitialSets.of(self._chain, source).row(0)
        values = values[skipped:-1]
        legs = self._legs(kept, times, logs[:, 0], values)
        rows = zip(times, logs > -np.inf, source.is_reading[skipped:], marks[skipped:], strict=True)
        settled, actions = self._actions_after(kept, since, source.actions)
        notes = np.array(list(self._judge(kept, rows, legs, actions, initial)), _NOTES)
        if notes["possible"][-1] == self._signs.sets.nothing:
            return False
        if not kept:
            self._initial, self._observed_starts = initial, source.observed_starts
        self._times = _written(self._times, kept, times)
        self._logs = _written(self._logs, kept, logs)
        self._notes = _written(self._notes, kept, notes)
        values = np.concatenate([values, [self._first_values]])  # as a cohort has them, for `outline`
        self._values = _written(self._values, kept, values)
        self._count = kept + len(times)
        self._actions = _written(self._actions, settled, actions)
        self._action_count = settled + len(actions)
        return True

    def _actions_after(self, kept: int, since: float, source: Schedule | None) -> tuple[int, NDArray]:
        """How many actions precede the last kept row; and the rest, with the source's from `since` on."""
        first, end = self._first_action(self._times[kept - 1] if kept else -np.inf), self._first_action(since)
        if source is None:
            return first, self._actions[first:end].copy()
        is_new = source.times >= since
        new = np.zeros(is_new.sum(), _ACTIONS)
        new["time"], new["action"] = source.times[is_new], source.action[is_new]
        return first, np.append(self._actions[first:end], new)

    def _first_action(self, time: float) -> int:
        return bisect_left(self._actions["time"], time, hi=self._action_count)

    def _schedule(self, since: float) -> Schedule | None:
        taken = self._actions[self._first_action(since) : self._action_count]
        return Schedule(taken["owner"], taken["time"], taken["action"]) if len(taken) else None

    def _judge(
        self, kept: int, rows: Iterator[tuple], legs: deque[Leg], actions: NDArray, initial: Rows | None
    ) -> Iterator[tuple]:
        """The notes of new rows."""
        chain, signs, rule = self._chain, self._signs, self._rule
        if kept:
            last = self._notes[kept - 1]
            before = self._times[kept - 1]
            possible = int(last["possible"])
            stay = Stay(last["held"], last["left"])
        else:
            states = initial_states(initial, len(chain.states))
            before = self._start
            stay = rule.stay_in(states)
            possible = signs.sets.number(states)
        pending = deque(zip(actions["time"].tolist(), actions["action"].tolist(), strict=True))
        crossed = before  # the steps so far reach this time; `before` counts only rows and actions
        for place, (time, sides, is_reading, mark) in enumerate(rows, kept):
            steps = []
            while (acts := bool(pending and pending[0][0] < time)) or not legs[0].ends_at_row:
                rates = legs[0].rates
                if acts and pending[0][0] <= legs[0].end:
                    moment, action = pending.popleft()
                    stay = self._stay_after(stay, action, bool(moment > before))
                    before = moment
                else:
                    moment, action = legs.popleft().end, NO_ACTION
                steps.append(self._unread_step(rates, bool(moment > crossed), action))
                crossed = moment
            rates = legs.popleft().rates
            allows = sides[0]
            assures = sides[-1]
            has_gap = bool(time > before)
            is_entry = False
            if chain.exact.any():
                start = rule.sets.number(states) if place == 0 and not has_gap else LATER
                row = Row(rule.sets.number(allows), is_reading, mark, has_gap, start)
                stay, is_entry = rule.step(stay, row)
            steps.append(signs.step(Step.of(rates, chain.exact, time > crossed, is_entry, allows, assures)))
            before = crossed = time
            possible = reduce(signs.possible_after, steps, possible)
            yield is_reading, is_entry, self._way_of(tuple(steps)), possible, *stay, _NONE, False

    def _stay_after(self, stay: Stay, action: int, has_gap: bool) -> Stay:
        rule = self._rule
        if not self._chain.exact.any():
            return stay
        return rule.step(stay, Row(rule.sets.everything, False, Mark.UNSTATED, has_gap, LATER, action))[0]

    def _unread_step(self, rates: Rows, has_gap: bool, action: int) -> int:
        chain = self._chain
        anything = np.ones(len(chain.states), dtype=bool)
        step = Step.of(rates, chain.exact, has_gap, False, anything, anything)
        if action != NO_ACTION:
            step = step._replace(entry=list(chain.actions.values())[action])
        return self._signs.step(step)

    def _way_of(self, steps: tuple[int, ...]) -> int:
        number = self._way_numbers.setdefault(steps, len(self._ways))
        if number == len(self._ways):
            self._ways.append(steps)
        return number

    def _legs(self, kept: int, times: Floats, logs: Floats, values: Floats) -> deque[Leg]:
        """The way from the last kept row through the new ones."""
        chain = self._chain
        if not chain.rate_covariates:
            return deque(Leg(time, chain.rates) for time in times.tolist())
        start = self._times[kept - 1] if kept else self._start
        may_enter = (logs[:, ~chain.exact] == -np.inf).all(axis=1)
        rows = Cohort(
            ("",),
            np.array([0, len(times)]),
            np.array([start]),
            times,
            logs,
            is_reading=np.ones(len(times), dtype=bool),
            is_entry=may_enter & (times > self._start),
            covariates=self._named(
                np.vstack([values, self._values[kept - 1] if kept else self._first_values])
            ),
            declared=self._declared,
            first_table_times=None if kept else np.array([self._first_table_time]),
        )
        return legs_of(chain, with_clock(rows, chain, self._times[0] if kept else None))

    def is_certain(self, count: int) -> bool:
        """Whether every process can produce the first rows. A pass stops where it meets an earlier one."""
        ways, met, verdicts = self._notes["way"], self._notes["met"], self._notes["is_certain"]
        row = count - 1
        states = self._signs.sets.everything
        path = []
        while row >= 0 and met[row] != states:
            path.append(states)
            states = reduce(self._signs.certain_before, reversed(self._ways[ways[row]]), states)
            row -= 1
        verdict = bool(verdicts[row]) if row >= 0 else must_start_in(self._initial, self._signs.sets[states])
        verdicts[row + 1 : count] = verdict
        met[row + 1 : count] = path[::-1]
        return verdict

    def outline(self) -> Cohort:
        """Every row, without copying: enough to unroll a query."""
        return self._cohort(slice(self._count), self._values[: self._count + 1])

    def whole(self, end: int) -> Cohort:
        return self._cohort(slice(end), np.vstack([self._values[:end], self._first_values]))

    def excerpt(self, head: int, end: int) -> Cohort:
        """The rows between, after one that stands for the head and all before it. A reading must follow."""
        cohort = self._cohort(slice(head, end), self._values[[*range(head, end), head]])
        cohort = replace(cohort, starts=cohort.times[:1], first_table_times=None)
        cohort = with_clock(cohort, self._chain, self._times[0])
        logs = self._logs[head:end].copy()
        logs[0] = np.where(self._signs.sets[self._notes["possible"][head]], 0.0, -np.inf)
        is_head = np.arange(end - head) == 0
        return replace(
            cohort.with_likelihoods(logs),
            is_reading=cohort.is_reading | is_head,
            is_entry=cohort.is_entry & ~is_head,
            actions=self._schedule(cohort.times[0]),
            is_excerpt=True,
        )

    def _cohort(self, rows: slice, values: Floats) -> Cohort:
        times, logs, notes = self._times[rows], self._logs[rows], self._notes[rows]
        offsets, starts = np.array([0, len(times)]), np.array([self._start])
        return Cohort(
            ("",),
            offsets,
            starts,
            times,
            logs[:, 0],
            notes["is_reading"],
            notes["is_entry"],
            lower_log_likelihood=least_side(logs),
            covariates=self._named(values),
            declared=self._declared,
            first_table_times=np.array([self._first_table_time]),
            observed_starts=self._observed_starts,
            actions=self._schedule(-np.inf),
        )

    def _named(self, values: Floats) -> dict[str, Floats]:
        return dict(zip(self._declared, values.T, strict=True))


def _written(array: NDArray, at: int, rows: NDArray) -> NDArray:
    """The array with the rows in it. Doubling its room keeps the cost of a row constant."""
    if at + len(rows) > len(array):
        grown = np.zeros((2 * (at + len(rows)), *array.shape[1:]), array.dtype)
        grown[:at], array = array[:at], grown
    array[at : at + len(rows)] = rows
    return array
