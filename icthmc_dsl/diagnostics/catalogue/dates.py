"""Mistakes in dates, and in the lines that say how to count them."""

from collections.abc import Sequence

from icthmc_dsl.diagnostics.catalogue.data import Place, _in_row, _quoted
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, listing
from icthmc_dsl.diagnostics.diagnostic import Diagnostic, error
from icthmc_dsl.diagnostics.span import Span

_PATTERNS = {"ymd": "YYYY-MM-DD", "dmy": "DD/MM/YYYY", "mdy": "MM/DD/YYYY"}


def unknown_unit(span: Span, name: str, known: Sequence[str]) -> Diagnostic:
    hint = f"{did_you_mean(name, known)} write {listing(known, 'or')}".strip()
    return error("unknown-unit", span, f"`{name}` is not a unit of time", hint)


def bad_format(span: Span, text: str) -> Diagnostic:
    hint = 'write "DD/MM/YYYY", "MM/DD/YYYY" or "YYYY-MM-DD"; only the order counts'
    return error("bad-date-format", span, f"`{text}` gives no order of day, month and year", hint)


def bad_start(span: Span, text: str) -> Diagnostic:
    hint = 'write the year first, as in "2024-01-31" or "2024-01-31 08:00+01:00"'
    return error("bad-start-date", span, f"`{text}` is not a date with just one reading", hint)


def without_unit(place: Place, cell: str) -> Diagnostic:
    message = f"{_quoted(cell)} is a date, but the model does not say what unit of time its rates use"
    return _in_row("dates-without-unit", place, message, "add `unit day`, `unit year` or another `unit` line")


def without_start(place: Place, cell: str) -> Diagnostic:
    message = f"{_quoted(cell)} is a date, but the model does not say on what date the chain starts"
    hint = 'write `start first` for each subject\'s first row, or a date, as in `start "2024-01-31"`'
    return _in_row("dates-without-start", place, message, hint)


def ambiguous(place: Place, cell: str, orders: Sequence[str]) -> Diagnostic:
    message = f"the date {_quoted(cell)} has more than one reading, and no other row settles the format"
    lines = listing([f'dates "{_PATTERNS[order]}"' for order in orders], "or")
    return _in_row("ambiguous-date", place, message, f"add {lines} to the model")


def number_or_date(place: Place, cell: str) -> Diagnostic:
    message = f"the times, such as {_quoted(cell)}, could be numbers or dates"
    hint = 'for dates add `dates "YYYYMMDD"` to the model; for numbers remove its `unit` line'
    return _in_row("ambiguous-date", place, message, hint)


def number_or_serial(place: Place, cell: str) -> Diagnostic:
    message = (
        f"the times, such as {_quoted(cell)}, could count from the start or be a spreadsheet's day numbers"
    )
    hint = "format the column as dates and save it again; if they count from the start, write `start 0`"
    return _in_row("ambiguous-date", place, message, hint)


def unit_or_serial(place: Place, cell: str, unit: str) -> Diagnostic:
    message = f"the times, such as {_quoted(cell)}, could be {unit}s or a spreadsheet's day numbers"
    hint = f"format the column as dates and save it again; if they are {unit}s, remove the `unit` line"
    return _in_row("ambiguous-date", place, message, hint)


def unreadable(place: Place, cell: str, order: str) -> Diagnostic:
    message = f"the time {_quoted(cell)} is not a date in the column's order, {_PATTERNS[order]}"
    hint = "correct it; a column holds either numbers or dates, and all its dates have one order"
    return _in_row("unreadable-date", place, message, hint)


def without_zone(place: Place, cell: str) -> Diagnostic:
    message = f"the time {_quoted(cell)} has no zone, but other rows have one"
    return _in_row("missing-zone", place, message, "give a zone, such as Z or +01:00, on all rows or on none")


def start_without_zone(place: Place) -> Diagnostic:
    message = "the times are in several zones, and the start does not say which it is in"
    return _in_row("missing-zone", place, message, 'give it one, as in `start "2024-01-31 00:00+01:00"`')
