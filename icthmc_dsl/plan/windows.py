"""The part of its subject's timeline that each case uses."""

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import covariates as messages
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.tails import SETTLED, Tail, Tails
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.timeline import Changes, Timeline
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Windows:
    """A case shares the points `first:end` with its subject's other cases. No reading follows them."""

    timeline: Timeline
    subject: Ints
    first: Ints
    end: Ints
    ahead: Changes | None  # what the case meets after those points
    tails: Tails | None

    @classmethod
    def of(cls, problem: Problem, cases: Cases) -> "Windows":
        timeline = problem.timeline
        subject = cases.subject
        visible = timeline.position(subject, cases.until)
        end = timeline.end_of_readings(subject, visible)
        if (end == visible).all():
            return cls(timeline, subject, timeline.offsets[subject], end, cases.hidden, cases.tails)
        # Points before the query's times can be shared too, unless a hidden reading bears on their gaps.
        if cases.times.shape[1]:
            earliest = cases.times.min(axis=1)
            if cases.actions:
                np.minimum.at(earliest, cases.actions.owner, cases.actions.times)
            shared = np.minimum(visible, timeline.position(subject, earliest))
            is_free = ~(np.append(timeline.is_recorded, False)[end] & problem.exact.any())
            end = np.where(is_free, np.maximum(end, shared), end)
        counts = np.maximum(np.minimum(visible, timeline.position(subject, cases.horizon)) - end, 0)
        if counts.sum() > messages.MOST_CHANGES:
            raise ModelError(messages.too_many_changes(cases.span, int(counts.sum())))
        ahead = Changes(end, end + counts, timeline.times, timeline.regime, timeline.action).merged_with(
            cases.hidden
        )
        return cls(timeline, subject, timeline.offsets[subject], end, ahead, cases.tails)

    def __getitem__(self, cases: np.ndarray) -> "Windows":
        ahead = self.ahead and self.ahead.take(cases)
        tails = self.tails and self.tails.take(cases)
        return Windows(self.timeline, self.subject[cases], self.first[cases], self.end[cases], ahead, tails)

    def position(self, time: Floats) -> Ints:
        """The end of the shared points that are not later than `time`."""
        return np.minimum(self.timeline.position(self.subject, time), self.end)

    def time_before(self, position: Ints) -> Floats:
        return self.timeline.time_before(self.subject, position)

    @property
    def settled_at(self) -> Floats:
        """The time after which nothing more is read or done, and the rates are final or in their tail."""
        shared = self.time_before(self.end)
        last = self._last_ahead(self.ahead.times, shared) if self.ahead else shared
        return np.maximum(last, self.tails.times) if self.tails else last

    @property
    def ending(self) -> Ints:
        """A number for the rates from `settled_at` on."""
        regime = self.final_regime
        return np.where(self.tails.which == SETTLED, regime, ~self.tails.which) if self.tails else regime

    @property
    def tail(self) -> Tail | None:
        """Of cases that have one `ending`, unless their rates settle."""
        if self.tails is None or self.tails.which[0] == SETTLED:
            return None
        return self.tails.distinct[self.tails.which[0]]

    @property
    def final_regime(self) -> Ints:
        shared = self.timeline.regime_at(self.subject, self.end)
        return self._last_ahead(self.ahead.regime, shared) if self.ahead else shared

    def _last_ahead(self, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        assert self.ahead is not None
        if not len(values):
            return otherwise
        return np.where(self.ahead.counts > 0, values[self.ahead.end - 1], otherwise)
