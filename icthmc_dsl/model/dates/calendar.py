"""The link between dates and the model's times."""

from datetime import datetime, timedelta, timezone

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.dates import Moment

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_SECONDS |= {"month": 2_629_800, "year": 31_557_600}  # 365.25 days, and a twelfth of that
UNITS = {name: seconds * 10**6 for name, seconds in _SECONDS.items()}  # in microseconds
UNIX_COUNTS = {"unix": 1, "unix ms": 10**3, "unix us": 10**6, "unix ns": 10**9}  # in a second
EARLIEST, LATEST = np.array([datetime.min, datetime.max], "datetime64[us]").astype(np.int64).tolist()


def year_of(ticks: ArrayLike) -> Ints:
    return np.asarray(ticks).astype("datetime64[us]").astype("datetime64[Y]").astype(np.int64) + 1970


@dataclass(frozen=True)
class Dating:
    """What the `unit`, `start` and `dates` lines say."""

    unit: str | None = None
    start: Moment | None = None
    order: str | None = None  # "dmy", "mdy" or "ymd"
    first_year: int | None = None  # of the hundred that two digits can name
    unix: str | None = None  # a key of UNIX_COUNTS
    clock: str | None = None  # "hh:mm" or "mm:ss"
    has_none: bool = False  # the times are plain amounts, whatever they look like
    is_steady: bool = False  # the clock does not change for the summer

    def calendar(self, subjects: int = 1) -> "Calendar | None":
        """The one that a date as the start gives by itself."""
        if self.start is None or self.unit is None:
            return None
        return Calendar(self.unit, np.full(subjects, self.start.ticks), self.start.offset)


@dataclass(frozen=True, eq=False)
class Calendar:
    """Dates are subtracted as whole microseconds, and only their difference becomes a float."""

    unit: str
    origins: Ints  # each subject's time 0, in microseconds from 1970 on the calendar's clock
    offset: int | None = None  # that of `Moment`
    has_several_zones: bool = False  # in the rows

    def dates(self, times: ArrayLike, subjects: ArrayLike = 0) -> NDArray[np.datetime64]:
        """`subjects` are positions in the cohort. A time that no date can show gives NaT."""
        origins = self.origins[np.asarray(subjects)]
        elapsed = np.asarray(times, float) * UNITS[self.unit]
        is_shown = (origins + elapsed >= EARLIEST) & (origins + elapsed < LATEST)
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
