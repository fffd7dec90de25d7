"""Numbers that pass for times in the model's unit, but may be dates, ages or calendar years."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import dates as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.dates.calendar import UNITS, UNIX_COUNTS, Dating, year_of

Look = Callable[[Floats], Bools]

_SERIAL_OF_1970 = 25_569  # a spreadsheet's day number
_LAST_SERIAL = 73_051  # in the year 2100


def _between(low: float, high: float, numbers: Floats) -> Bools:
    return (low <= numbers) & (numbers <= high)


def _spells(pattern: str, numbers: Floats) -> Bools:
    """Whether the digits fit a pattern such as YYYYMMDD. A leading zero may have been lost."""
    fits = (numbers == np.floor(numbers)) & _between(1, 10.0 ** len(pattern) - 1, numbers)
    digits = np.where(fits, numbers, 0).astype(np.int64)
    for letter in dict.fromkeys(reversed(pattern)):
        width = pattern.count(letter)
        digits, field = np.divmod(digits, 10**width)
        fits &= _between(*_FIELDS[letter * width], field)
    return fits


# Each wider range would stop more ordinary numbers, so YY covers only 2010 to 2039.
_FIELDS = {"YYYY": (1900, 2099), "YY": (10, 39), "MM": (1, 12), "DD": (1, 31), "DDD": (1, 366)}
_FIELDS |= {"hh": (0, 23), "mm": (0, 59), "ss": (0, 59)}
_PATTERNS = "YYYYMMDD DDMMYYYY MMDDYYYY YYYYMMDDhh YYYYMMDDhhmm YYYYMMDDhhmmss YYYYMM YYYYDDD YYMMDD"
_LEAST_SPELLING = 100_000  # of any pattern; it spares a monitor's every reading from trying them all
SPELLINGS: dict[str, Look] = {pattern: partial(_spells, pattern) for pattern in _PATTERNS.split()}
# From 1985 to 2100.
UNIX: dict[str, Look] = {word: partial(_between, 4.7e8 * n, 4.1e9 * n) for word, n in UNIX_COUNTS.items()}
YEARS: Look = partial(_between, 1800, 2200)
LEAST_ON_OTHER_CLOCK = 15  # the least age: a child's cannot be told from a time since the start
_AGES: Look = partial(_between, LEAST_ON_OTHER_CLOCK, 120)
_SERIALS: Look = partial(_between, _SERIAL_OF_1970, _LAST_SERIAL)


def first_unlike(look: Look, numbers: Floats) -> int | None:
    """Most columns are settled by their first row."""
    if not look(numbers[:1])[0]:
        return 0
    fits = look(numbers)
    return None if fits.all() else int(fits.argmin())


def fitting(looks: dict[str, Look], numbers: Floats) -> list[str]:
    return [name for name, look in looks.items() if first_unlike(look, numbers) is None]


def telling_rows(numbers: Floats) -> Iterator[tuple[object, int]]:
    """Rows that settle `why_ambiguous` for any table that holds these, each with what it tells."""
    early: Look = partial(_between, 0, _LAST_SERIAL)
    for kind, look in enumerate([*SPELLINGS.values(), *UNIX.values(), YEARS, _AGES, _SERIALS, early]):
        if (row := first_unlike(look, numbers)) is not None:
            yield ("unlike", kind), row
    for row in earliest_two(numbers):
        yield ("early", float(np.round(numbers[row].clip(0, _LAST_SERIAL), 1))), row


def earliest_two(times: Floats) -> list[int]:
    """The rows of the least two distinct times, or of as many as there are."""
    known = np.nan_to_num(times, nan=np.inf)
    later = np.where(known > known.min(), known, np.inf)
    return [int(each.argmin()) for each in (known, later) if each.min() < np.inf]


def begins_late(times: Floats) -> bool:
    """Unlike 30, 60 and 90, whose first step from 0 is like the next."""
    least = times[earliest_two(times)]
    return bool(least[-1] - least[0] < least[0] / 2)


def why_ambiguous(
    times: Floats, dating: Dating, start: float | None, has_start_line: bool, place: Place
) -> Diagnostic | None:
    """Why a column of numbers cannot be taken as it stands. `place` is its first row's."""
    if times[0] < LEAST_ON_OTHER_CLOCK and not dating.start:  # the usual case, which a monitor meets often
        return None
    mistake = None if dating.has_none else _as_dates(times, dating, start, place)
    return mistake or (None if has_start_line else _as_another_clock(times, dating.unit, place))


def _as_dates(times: Floats, dating: Dating, start: float | None, place: Place) -> Diagnostic | None:
    unit = dating.unit
    if times[0] >= _LEAST_SPELLING and (patterns := fitting(SPELLINGS, times)):
        return messages.number_or_date(place, times[0], patterns, times.min())
    for word in fitting(UNIX, times):
        # In seconds either reading gives the same gaps, and a start on that clock shows that it is known.
        is_in_unit = word == "unix" and unit == "second" and not dating.start
        if not (is_in_unit or (unit is None and start and fitting(UNIX, np.array([start])) == [word])):
            return messages.number_or_unix(place, times[0], word)
    if dating.start:
        serial = dating.start.ticks // UNITS["day"] + _SERIAL_OF_1970
        if serial > 0 and _between(serial, _LAST_SERIAL, times).all():
            return messages.number_or_serial(place, times[0], "count from the start")
        if YEARS(times).all() and times.min() >= year_of(dating.start.ticks):
            return messages.number_or_year(place, times[0])
    # Under `start first` only differences count, so in days either reading gives the same bounds.
    if start is None and unit not in (None, "day") and _SERIALS(times).all():
        return messages.number_or_serial(place, times[0], f"are {unit}s")
    return None


def other_clocks(unit: str | None) -> dict[str, Look]:
    """Those whose 0 is long before the first row."""
    looks = {"calendar years": YEARS, "a spreadsheet's day numbers": _SERIALS, "Unix times": UNIX["unix"]}
    return looks | ({"ages": _AGES} if unit in (None, "year") else {})


def _as_another_clock(times: Floats, unit: str | None, place: Place) -> Diagnostic | None:
    found = fitting(other_clocks(unit), times)
    return messages.start_left_open(place, times[0], found[0]) if found and begins_late(times) else None
