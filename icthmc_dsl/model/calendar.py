"""The link between dates and the model's times."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icthmc_dsl.model.arrays import Floats, Ints

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "year": 31_557_600}
UNITS = {name: seconds * 10**6 for name, seconds in _SECONDS.items()}  # in microseconds
_EARLIEST, _LATEST = np.array([datetime.min, datetime.max], "datetime64[us]").astype(np.int64).tolist()


class Moment(NamedTuple):
    ticks: int  # microseconds from 1970, on the clock as it was written
    offset: int | None = None  # how far that clock is ahead of UTC, if a zone was given
    rest: float = 0.0  # the fraction of a microsecond


@dataclass(frozen=True)
class Dating:
    """What the `unit`, `start` and `dates` lines say."""

    unit: str | None = None
    start: Moment | None = None
    order: str | None = None  # "dmy", "mdy" or "ymd"


@dataclass(frozen=True, eq=False)
class Calendar:
    """Dates are subtracted as whole microseconds, and only their difference becomes a float."""

    unit: str
    origins: Ints  # each subject's time 0, in microseconds from 1970 on the calendar's clock
    offset: int | None = None  # that of `Moment`

    def dates(self, times: ArrayLike, subjects: ArrayLike = 0) -> NDArray[np.datetime64]:
        """`subjects` are positions in the cohort. A time that no date can show gives NaT."""
        origins, elapsed = self.origins[np.asarray(subjects)], np.asarray(times, float) * UNITS[self.unit]
        is_shown = (origins + elapsed >= _EARLIEST) & (origins + elapsed < _LATEST)
        ticks = origins + np.rint(np.where(is_shown, elapsed, 0)).astype(np.int64)
        return np.where(is_shown, ticks.astype("datetime64[us]"), np.datetime64("NaT", "us"))

    def labels(self, times: Floats, subjects: Ints) -> NDArray:
        """As `datetime` objects, with the zone if there is one. A time past all dates stays a number."""
        dates = self.dates(times, subjects)
        labels = dates.astype(object)
        if self.offset is not None:
            zone = timezone(timedelta(microseconds=self.offset))
            labels[:] = [label and label.replace(tzinfo=zone) for label in labels]
        return np.where(np.isnat(dates), times, labels)

    def text(self, time: float, subject: int = 0) -> str:
        label = self.labels(np.array([time]), np.array([subject]))[0]
        return str(label).removesuffix(" 00:00:00")
