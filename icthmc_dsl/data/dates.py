"""A time column, of numbers or of dates, to the model's times."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from icthmc_dsl.data.cells import MISSING, numbers_in
from icthmc_dsl.data.convert import numeric_times_of
from icthmc_dsl.data.table import Table, distinct, joined, text_of
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import data as data_messages
from icthmc_dsl.diagnostics.catalogue import dates as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.calendar import UNITS, Calendar, Dating, Moment
from icthmc_dsl.model.moments import EPOCH, ORDERS, TICK, moment_in, moments_in
from icthmc_dsl.model.specification import Specification

# A column of `Moment`. NaN is no zone; the ticks of a text that is no date are _NO_DATE.
_MOMENT = np.dtype([("ticks", np.int64), ("offset", np.float64), ("rest", np.float64)])
_NO_DATE = np.iinfo(np.int64).min
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?(?:Z|[+-]\d\d:[0-5]\d)?)?")
_SAMPLE = 100
_SERIAL_OF_1970, _LAST_SERIAL = 25_569, 73_051  # the latter is in the year 2100


def times_of(table: Table, subject: Ints, specification: Specification) -> tuple[Floats, Calendar | None]:
    """`subject` numbers the rows' subjects. There is a calendar if the column holds dates."""
    if table.context:
        count = len(table.context.lines)
        subject = np.append(np.full(count, subject.max() + 1), subject)
        times, calendar = times_of(joined([table.context, table]), subject, specification)
        return times[count:], calendar
    dating = specification.dating
    if (row := _first_date(table, dating)) is None:
        return _numbers(table, specification), None
    unit = _unit(specification, table.place(row), text_of(table.columns["time"][row]))
    moments = _moments_of(table, dating.order)
    offset = _common_offset(table, moments["offset"], dating.start)
    ticks, rest = moments["ticks"], moments["rest"]
    if offset is not None:
        ticks = ticks + (offset - np.nan_to_num(moments["offset"], nan=offset)).astype(np.int64)
    firsts = np.unique(subject, return_index=True)[1]
    if dating.start:
        origins, rests = np.full(len(firsts), dating.start.ticks), np.full(len(firsts), dating.start.rest)
    else:
        origins, rests = ticks[firsts], rest[firsts]
    times = (ticks - origins[subject] + (rest - rests[subject])) / UNITS[unit]
    return times, Calendar(unit, origins, offset)


def telling_times(table: Table) -> dict[Hashable, int]:
    """The first row, and one of each kind that bears on how `times_of` reads the others."""
    rows: dict[Hashable, int] = {"first": 0}
    cells = table.columns["time"]
    numbers = numbers_in(cells)
    least = int(np.nan_to_num(numbers, nan=np.inf).argmin())
    rows["least", float(np.floor(np.nan_to_num(numbers[least]).clip(0, _LAST_SERIAL)))] = least
    if (is_late := numbers >= _LAST_SERIAL).any():
        rows["past serials"] = int(is_late.argmax())
    if any(moment_in(text_of(cells[0]), order) for order in ORDERS):
        texts, codes = distinct(cells)
        for text, row in zip(texts, np.unique(codes, return_index=True)[1].tolist(), strict=True):
            rows.setdefault(_kind_of_date(text), row)
    return rows


def _kind_of_date(text: str) -> Hashable:
    """The orders that can read it, and its zone."""
    if _ISO.fullmatch(text):
        return "ISO", text[10:].lstrip("T 0123456789:.")
    return tuple(moment and (moment.offset,) for moment in (moment_in(text, order) for order in ORDERS))


def time_text(time: float, subject: int, calendar: Calendar | None) -> str:
    """A time for a message."""
    return calendar.text(time, subject) if calendar else number(time)


def _numbers(table: Table, specification: Specification) -> Floats:
    """A spreadsheet's dates become counts of days when their cells lose the format."""
    times, start, unit = numeric_times_of(table), specification.dating.start, specification.dating.unit

    def are_days_from(serial: int) -> bool:
        return bool(0 < serial <= times.min() <= times.max() < _LAST_SERIAL)

    if start and are_days_from(start.ticks // UNITS["day"] + _SERIAL_OF_1970):
        raise ModelError(messages.number_or_serial(table.place(0), number(times[0])))
    # Under `start first` only differences count, so in days either reading gives the same bounds.
    if specification.start is None and unit and unit != "day" and are_days_from(_SERIAL_OF_1970):
        raise ModelError(messages.unit_or_serial(table.place(0), number(times[0]), unit))
    return times


def _first_date(table: Table, dating: Dating) -> int | None:
    """The first time that is given decides what the column holds."""
    cells = table.columns["time"]
    given = ((row, text) for row, text in enumerate(map(text_of, cells[:_SAMPLE])) if text not in MISSING)
    row, text = next(given, (0, ""))
    if not any(moment_in(text, order) for order in ORDERS):
        return None
    if not text.isdigit() or dating.order:
        return row
    if dating.unit and 1900_00_00 < int(text) < 2100_00_00 and _are_compact_dates(numbers_in(cells)):
        raise ModelError(messages.number_or_date(table.place(row), text))
    return None


def _are_compact_dates(numbers: Floats) -> bool:
    return all(moment_in(text_of(value), "ymd") for value in np.unique(numbers))


def _unit(specification: Specification, place: Place, cell: str) -> str:
    unit, mistakes = specification.dating.unit, []
    if unit is None:
        mistakes.append(messages.without_unit(place, cell))
    if specification.start is not None and specification.dating.start is None:
        mistakes.append(messages.without_start(place, cell))
    if mistakes or unit is None:
        raise ModelError(*mistakes)
    return unit


def _moments_of(table: Table, stated: str | None) -> np.ndarray:
    texts, codes = distinct(table.columns["time"])
    if all(map(_ISO.fullmatch, texts)):
        with suppress(ValueError):  # the general way names the row
            return _iso_moments(texts)[codes]
    readings = {order: _read(texts, order, stated) for order in _likeliest_orders(texts, stated)}
    failures = {order: moments["ticks"] == _NO_DATE for order, moments in readings.items()}
    best = min(failures, key=lambda order: failures[order].sum())

    def describe(row: int) -> Diagnostic:
        place, text = table.place(row), texts[codes[row]]
        return (
            data_messages.missing_time(place) if text in MISSING else messages.unreadable(place, text, best)
        )

    if failures[best].any():
        raise table.refuse("time", np.flatnonzero(failures[best][codes]), describe)
    possible = [order for order in readings if not failures[order].any()]
    differs = np.any([readings[order]["ticks"] != readings[best]["ticks"] for order in possible], axis=0)
    if differs.any():
        row = int(differs[codes].argmax())
        raise ModelError(messages.ambiguous(table.place(row), texts[codes[row]], possible))
    return readings[best][codes]


def _likeliest_orders(texts: Sequence[str], stated: str | None) -> list[str]:
    """A sample spares reading the whole column in an order that already fails."""
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    counts = {order: sum(bool(moment_in(text, order)) for text in sample) for order in ORDERS}
    return [stated] if stated else [order for order in ORDERS if counts[order] == max(counts.values())]


def _read(texts: Sequence[str], order: str, stated: str | None) -> np.ndarray:
    moments = (
        next(iter(moments_in(text, order)), None) if stated else moment_in(text, order) for text in texts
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
    if lacks_zone.any() and not lacks_zone.all():
        cells, rows = table.columns["time"], np.flatnonzero(lacks_zone)
        raise table.refuse("time", rows, lambda row: messages.without_zone(table.place(row), cells[row]))
    if start and start.offset is not None:
        return start.offset
    if lacks_zone.all():
        return None
    differs = offsets != offsets[0]
    if start and differs.any():
        raise ModelError(messages.start_without_zone(table.place(int(differs.argmax()))))
    return 0 if differs.any() else int(offsets[0])
