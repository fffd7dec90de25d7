"""A time column, of numbers, durations or dates, to the model's times."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

import numpy as np

from icthmc_dsl.data.cells.convert import check_times, numeric_times_of
from icthmc_dsl.data.cells.reader import MISSING, numbers_in
from icthmc_dsl.data.columns.headers import header_of, words_of
from icthmc_dsl.data.table import Table, factorised, joined, text_of
from icthmc_dsl.data.times.clock_changes import check_steady
from icthmc_dsl.data.times.durations import duration_in, durations_of, telling_durations
from icthmc_dsl.data.times.follow_up import FollowUp
from icthmc_dsl.data.times.observed_dates import observed_ticks
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import dates as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.dates.calendar import EARLIEST, LATEST, UNITS, UNIX_COUNTS, Calendar, Dating, year_of
from icthmc_dsl.model.dates.lookalikes import UNIX, fitting, telling_rows, why_ambiguous
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.syntax.dates import (
    EPOCH,
    FIRST_YEAR,
    OPEN_YEARS,
    ORDERS,
    TICK,
    Moment,
    has_short_year,
    moment_in,
    moments_in,
)

# A column of `Moment`. NaN is no zone; the ticks of a text that is no date are _NO_DATE.
_MOMENT = np.dtype([("ticks", np.int64), ("offset", np.float64), ("rest", np.float64)])
_NO_DATE = np.iinfo(np.int64).min
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?(?:Z|[+-]\d\d:[0-5]\d)?)?")
_SAMPLE = 100  # cells that tell the kind and order of a column; the others are checked as they are read
_DAYS_ZERO = np.array(["1899-12-30", "1899-12-31", "1900-01-01"], "datetime64[us]").astype(np.int64)
# How a header names each unit. A single letter counts only after another word, as in `time (h)`.
_UNIT_WORDS = {
    "second": r"\b(seconds?|secs?)\b| s$",
    "minute": r"\b(minutes?|mins?)\b",
    "hour": r"hours?\d*\b|\bhrs?\b| h$",
    "day": r"days?\d*\b| d$",
    "week": r"weeks?\d*\b|\bwks?\b",
    "month": r"months?\d*\b|\bmos?\b",
    "year": r"years?\d*\b|\byrs?\b| y$",
}
_FAR_FROM_ZERO = 1950  # a record that really begins in 1900 has some row before this year
_WIDEST_SPAN = 60  # in years; two-digit years that lie further apart are closer the other way round


def times_of(
    table: Table, subject: Ints, specification: Specification, is_batch: bool = False
) -> tuple[Floats, Calendar | None]:
    """`subject` numbers the rows' subjects. There is a calendar if the column holds dates."""
    if table.context:
        count = len(table.context.lines)
        subject = np.append(subject.max() + 1 + np.arange(count), subject)  # they are in no order
        times, calendar = times_of(joined([table.context, table]), subject, specification, is_batch=True)
        return times[count:], calendar
    dating = specification.dating
    row, text = _first_given(table)
    if _is_duration(text):
        return durations_of(table, subject, specification), None
    is_date = (dating.order or not text.isdigit()) and any(moment_in(text, order) for order in ORDERS)
    if not (is_date or dating.unix):
        times = _numbers(table, specification)
        if not (specification.has_start_line or is_batch):  # `Batches` has judged the whole table
            follow_up = FollowUp()
            follow_up.add(subject, times)
            follow_up.check(specification, partial(table.first_place, subject))
        return times, None
    unit = _unit(specification, table.place(row), text)
    moments = _unix_moments(table, dating.unix) if dating.unix and not is_date else _moments_of(table, dating)
    if dating.first_year is None:
        _check_placeholders(table, moments["ticks"])
    offset = _common_offset(table, moments["offset"], dating.start)
    if np.isnan(moments["offset"][0]) and not dating.is_steady:
        check_steady(table, moments["ticks"], subject)
    ticks, rest = moments["ticks"], moments["rest"]
    if offset is not None:
        ticks = ticks + (offset - np.nan_to_num(moments["offset"], nan=offset)).astype(np.int64)
    firsts = np.unique(subject, return_index=True)[1]
    if dating.start:
        origins, rests = np.full(len(firsts), dating.start.ticks), np.full(len(firsts), dating.start.rest)
    else:
        origins = np.minimum(ticks[firsts], observed_ticks(specification, offset).min(initial=LATEST))
        rests = np.where(origins == ticks[firsts], rest[firsts], 0)
    times = (ticks - origins[subject] + (rest - rests[subject])) / UNITS[unit]
    return times, Calendar(unit, origins, offset, bool(np.ptp(moments["offset"]) > 0))


def telling_times(table: Table) -> dict[Hashable, int]:
    """The first row, and one of each kind that bears on how `times_of` reads the others."""
    cells = table.columns["time"]
    _, text = _first_given(table)
    rows: dict[Hashable, int] = {"first": 0, **dict(telling_rows(numbers_in(cells)))}
    if _is_duration(text):
        rows |= telling_durations(table)
    elif any(moment_in(text, order) for order in ORDERS):
        texts, codes = factorised(cells)
        for text, row in zip(texts, np.unique(codes, return_index=True)[1].tolist(), strict=True):
            rows.setdefault(_kind_of_date(text), row)
    return rows


def _kind_of_date(text: str) -> Hashable:
    """The orders that can read it, with the year and the zone that each gives."""
    if _ISO.fullmatch(text):
        return "ISO", text[:4], text[5:10] == "01-01", text[10:].lstrip("T 0123456789:.")
    moments = (moment_in(text, order) for order in ORDERS)
    return tuple(moment and (moment.offset, int(year_of(moment.ticks))) for moment in moments)


def time_text(time: float, subject: int, calendar: Calendar | None) -> str:
    """A time for a message."""
    return calendar.text(time, subject) if calendar else number(time)


def _numbers(table: Table, specification: Specification) -> Floats:
    times = numeric_times_of(table)
    start = specification.start
    if mistake := why_ambiguous(
        times, specification.dating, start, specification.has_start_line, table.place(0)
    ):
        raise ModelError(mistake)
    _check_unit(table, specification)
    return times


def _check_unit(table: Table, specification: Specification) -> None:
    header, unit = header_of("time", specification), specification.dating.unit
    named = [name for name, pattern in _UNIT_WORDS.items() if re.search(pattern, words_of(header))]
    if unit and named and unit not in named and "doubtful-unit" not in specification.allowed:
        raise ModelError(messages.other_unit(table.place(0), header, named[0], unit))


def _first_given(table: Table) -> tuple[int, str]:
    """The time that decides what the column holds. Among durations, 0 may be written bare."""
    texts = enumerate(map(text_of, table.columns["time"][:_SAMPLE]))
    return next(((row, text) for row, text in texts if text not in (*MISSING, "0")), (0, "0"))


def _is_duration(text: str) -> bool:
    return text != "0" and not np.isnan(duration_in(text))


def _unit(specification: Specification, place: Place, cell: str) -> str:
    unit = specification.dating.unit
    mistakes = []
    if unit is None:
        mistakes.append(messages.without_unit(place, cell))
    if specification.start is not None and specification.dating.start is None:
        mistakes.append(messages.without_start(place, cell))
    if mistakes or unit is None:
        raise ModelError(*mistakes)
    return unit


def _unix_moments(table: Table, word: str) -> np.ndarray:
    numbers = numeric_times_of(table)
    count = UNIX_COUNTS[word]
    ticks = numbers * (10**6 / count)
    for row in np.flatnonzero((ticks < EARLIEST) | (ticks > LATEST))[:1]:
        likely = next(iter(fitting(UNIX, numbers[row : row + 1])), None)
        raise ModelError(messages.not_unix(table.place(row), numbers[row], word, likely))
    moments = np.zeros(len(numbers), _MOMENT)
    moments["ticks"] = np.rint(ticks)
    if word == "unix ns":
        with suppress(ValueError, ArithmeticError), np.errstate(invalid="raise"):
            counts = table.columns["time"].astype(np.int64)  # too long for floats
            whole, nanoseconds = np.divmod(counts, 1000)
            moments["ticks"], moments["rest"] = whole, nanoseconds / 1000
    return moments


def _check_placeholders(table: Table, ticks: Ints) -> None:
    """The day 0 of a spreadsheet or a database counts as one only if no real date is near."""
    is_zero = np.isin(ticks, _DAYS_ZERO)
    is_alone = is_zero.any() and not is_zero.all() and year_of(ticks[~is_zero].min()) >= _FAR_FROM_ZERO
    is_extreme = (ticks < EARLIEST + UNITS["day"]) | (ticks > LATEST - UNITS["day"])
    table.check("time", is_extreme | (is_zero & is_alone), messages.placeholder)


def _moments_of(table: Table, dating: Dating) -> np.ndarray:
    texts, codes = factorised(table.columns["time"])
    if all(map(_ISO.fullmatch, texts)):
        with suppress(ValueError):  # the general way names the row
            return _iso_moments(texts)[codes]
    readings = {order: _read(texts, order, dating) for order in _likeliest_orders(texts, dating.order)}
    failures = {order: moments["ticks"] == _NO_DATE for order, moments in readings.items()}
    best = min(failures, key=lambda order: failures[order].sum())

    check_times(table, failures[best][codes], partial(messages.unreadable, order=best))
    possible = [order for order in readings if not failures[order].any()]
    differs = np.any([readings[order]["ticks"] != readings[best]["ticks"] for order in possible], axis=0)
    if differs.any():
        row = int(differs[codes].argmax())
        raise ModelError(messages.ambiguous(table.place(row), texts[codes[row]], possible))
    if dating.first_year is None:
        for at in _in_open_century(year_of(readings[best]["ticks"]), dating.start):
            if has_short_year(texts[at], best):
                year = int(year_of(readings[best]["ticks"][at]))
                raise ModelError(
                    messages.open_century(table.first_place(codes, at), texts[at], year, dating.order)
                )
    return readings[best][codes]


def _in_open_century(years: Ints, start: Moment | None) -> Ints:
    """The dates that could as well be a century earlier, if their years have two digits."""
    if start:
        return np.flatnonzero((years - 100 >= year_of(start.ticks)) & (years < OPEN_YEARS.stop))
    return np.flatnonzero((years >= OPEN_YEARS.start) | (years > max(years.min(), FIRST_YEAR) + _WIDEST_SPAN))


def _likeliest_orders(texts: Sequence[str], stated: str | None) -> list[str]:
    """A sample spares reading the whole column in an order that already fails."""
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    counts = {order: sum(bool(moment_in(text, order)) for text in sample) for order in ORDERS}
    return [stated] if stated else [order for order in ORDERS if counts[order] == max(counts.values())]


def _read(texts: Sequence[str], order: str, dating: Dating) -> np.ndarray:
    year = dating.first_year
    moments = (
        next(iter(moments_in(text, order, year)), None) if dating.order else moment_in(text, order, year)
        for text in texts
    )
    return np.fromiter((moment or (_NO_DATE, None, 0) for moment in moments), _MOMENT, len(texts))


def _iso_moments(texts: Sequence[str]) -> np.ndarray:
    """The common spelling, several times faster."""

    def fields(date: datetime) -> tuple[int, int | None, float]:
        if (offset := date.utcoffset()) is None:
            return (date - EPOCH) // TICK, None, 0.0
        return (date.replace(tzinfo=None) - EPOCH) // TICK, offset // TICK, 0.0

    return np.fromiter(map(fields, map(datetime.fromisoformat, texts)), _MOMENT, len(texts))


def _common_offset(table: Table, offsets: Floats, start: Moment | None) -> int | None:
    """The zone that results are shown in: the start's, else the rows' only one, else UTC."""
    lacks_zone = np.isnan(offsets)
    if not lacks_zone.all():
        table.check("time", lacks_zone, messages.without_zone)
    if start and start.offset is not None:
        return start.offset
    if lacks_zone.all():
        return None
    differs = offsets != offsets[0]
    if start and differs.any():
        raise ModelError(messages.start_without_zone(table.place(int(differs.argmax()))))
    return 0 if differs.any() else int(offsets[0])
