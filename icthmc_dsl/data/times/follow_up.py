"""When each subject is followed. Without a `start` line, that may show that the times count from birth."""

from collections.abc import Callable

import numpy as np

from icthmc_dsl.data.columns.headers import header_of, words_of
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import dates as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.dates.lookalikes import LEAST_ON_OTHER_CLOCK, other_clocks
from icthmc_dsl.model.specification import Specification

_ORDINARY = 40  # times up to this are as usual in a study as ages are, so nearly all subjects must begin late
_MOST, _NEARLY_ALL = 0.5, 0.9


class FollowUp:
    """Each subject's first, second and last time. A table's rows may come a block at a time."""

    def __init__(self) -> None:
        self._times = np.zeros((3, 0))

    def add(self, subject: Ints, times: Floats) -> None:
        more = max(subject.max() + 1 - self._times.shape[1], 0)
        self._times = np.concatenate([self._times, np.full((3, more), np.nan)], axis=1)
        first, second, last = self._times
        np.fmin.at(first, subject, times)
        np.fmin.at(second, subject, np.where(times > first[subject], times, np.nan))
        np.fmax.at(last, subject, times)

    def check(self, specification: Specification, first_row: Callable[[int], Place]) -> None:
        """The subjects vote, so that neither a child among adults nor one latecomer decides for all."""
        first, second, last = self._times
        if "age" in words_of(header_of("time", specification)).split():
            for subject in np.flatnonzero(first > 0)[:1]:
                raise ModelError(messages.start_left_open(first_row(subject), first[subject], "ages"))
        if not (first >= LEAST_ON_OTHER_CLOCK).any():
            return
        # A lone row has no step of its own. Ages crowd together, where times since a start spread from 0.
        is_late = np.where(np.isnan(second), abs(first - np.median(first)) < first / 4, second < 1.5 * first)
        needed = len(first) * (_MOST if (last > _ORDINARY).any() else _NEARLY_ALL)
        for kind, look in other_clocks(specification.dating.unit).items():
            if len(late := np.flatnonzero(is_late & look(first) & look(last))) > needed:
                raise ModelError(messages.start_left_open(first_row(late[0]), first[late[0]], kind))
