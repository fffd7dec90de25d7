"""A time column of durations, such as `26:30:00` or a frame's, to the model's unit."""

import re
from collections.abc import Hashable

import numpy as np

from icthmc_dsl.data.cells.convert import check_times
from icthmc_dsl.data.table import Table, factorised
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import dates as messages
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.dates.calendar import UNITS
from icthmc_dsl.model.dates.lookalikes import begins_late, earliest_two
from icthmc_dsl.model.specification import Specification

_AMOUNT = r"\d{1,20}(?:\.\d{1,20})?"
_SIXTIETHS = r"[0-5]\d(?:\.\d{1,20})?"
# The days are as Python and pandas write them, and only they take the sign.
_CLOCK = re.compile(rf"(?:(-?\d{{1,9}}) days?,? \+?|(-))?(\d{{1,9}}):(?:([0-5]\d):)?({_SIXTIETHS})")
_COUNT = re.compile(rf"(-?{_AMOUNT}) ?([a-z]+?)s?")
_ISO = re.compile(rf"p(?=.)(?:({_AMOUNT})d)?(?:t(?=.)(?:({_AMOUNT})h)?(?:({_AMOUNT})m)?(?:({_AMOUNT})s)?)?")
_TIME_OF_DAY = re.compile(r"(?:[01]?\d|2[0-3]):[\d:.]+")
_TWO_FIELDS = re.compile(r"-?\d+:\d\d")
_DAY, _HOUR, _MINUTE, _SECOND = (UNITS[name] for name in ("day", "hour", "minute", "second"))
_LENGTHS = UNITS | {"h": _HOUR, "min": _MINUTE, "sec": _SECOND, "millisecond": 1000, "microsecond": 1}
_EARLIEST_MORNING = 4 * _HOUR  # a record that begins sooner is taken to count from 0:00


def duration_in(text: str, clock: str | None = None) -> float:
    """In microseconds, or NaN. `clock` is "mm:ss" if that is what two fields are."""
    text = text.casefold()
    if found := _CLOCK.fullmatch(text):
        days, minus, first, middle, last = found.groups()
        if middle:
            ticks = int(first) * _HOUR + int(middle) * _MINUTE + _ticks(last, _SECOND)
        else:
            small = _SECOND if clock == "mm:ss" or "." in last else _MINUTE
            ticks = int(first) * 60 * small + _ticks(last, small)
        return int(days or 0) * _DAY + (-ticks if minus else ticks)
    if (found := _COUNT.fullmatch(text)) and found[2] in (*_LENGTHS, "nanosecond"):
        return float(found[1]) / 1000 if found[2] == "nanosecond" else _ticks(found[1], _LENGTHS[found[2]])
    if found := _ISO.fullmatch(text):
        return sum(map(_ticks, found.groups("0"), (_DAY, _HOUR, _MINUTE, _SECOND)))
    return 0.0 if text == "0" else np.nan


def _ticks(amount: str, length: int) -> float:
    whole, _, decimals = amount.partition(".")
    return int(whole + decimals) * length / 10 ** len(decimals)


def durations_of(table: Table, subject: Ints, specification: Specification) -> Floats:
    dating = specification.dating
    texts, codes = factorised(table.columns["time"])
    ticks = np.array([duration_in(text, dating.clock) for text in texts], dtype=np.float64)[codes]

    check_times(table, np.isnan(ticks), messages.not_a_duration)
    if dating.unit is None:
        raise ModelError(messages.without_unit(table.place(0), texts[0], "a duration"))
    # A model in hours or longer is not fed from a stopwatch.
    if dating.clock is None and UNITS[dating.unit] < _HOUR:
        for text in filter(_TWO_FIELDS.fullmatch, texts):
            raise ModelError(messages.hours_or_minutes(table.first_place(codes, texts.index(text)), text))
    if dating.clock != "mm:ss" and not dating.has_none and all(map(_TIME_OF_DAY.fullmatch, texts)):
        _check_times_of_day(table, ticks, subject, specification)
    return ticks / UNITS[dating.unit]


def _check_times_of_day(table: Table, ticks: Floats, subject: Ints, specification: Specification) -> None:
    cells = table.columns["time"]
    start = specification.dating.start
    rows = np.argsort(subject, kind="stable")
    for row in rows[1:][(np.diff(ticks[rows]) < 0) & (np.diff(subject[rows]) == 0)][:1]:
        raise ModelError(messages.past_midnight(table.place(row), cells[row]))
    if start and start.ticks % _DAY:
        raise ModelError(messages.duration_or_time_of_day(table.place(0), cells[0]))
    if not specification.has_start_line and ticks.min() >= _EARLIEST_MORNING and begins_late(ticks):
        raise ModelError(messages.start_left_open(table.place(0), cells[0], "times of day"))


def telling_durations(table: Table) -> dict[Hashable, int]:
    texts, codes = factorised(table.columns["time"])
    firsts = np.unique(codes, return_index=True)[1].tolist()
    ticks = np.array(list(map(duration_in, texts)), dtype=np.float64)
    rows: dict[Hashable, int] = {
        ("early", min(ticks[at], _DAY) // _MINUTE): firsts[at] for at in earliest_two(ticks)
    }
    for text, row in zip(texts, firsts, strict=True):
        rows.setdefault(("time of day", bool(_TIME_OF_DAY.fullmatch(text))), row)
    return rows
