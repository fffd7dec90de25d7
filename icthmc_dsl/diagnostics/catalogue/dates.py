"""Mistakes in dates, and in the lines that say how to count them."""

from collections.abc import Sequence

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.data import Place, in_row, quoted
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, listing, number

_PATTERNS = {"ymd": "YYYY-MM-DD", "dmy": "DD/MM/YYYY", "mdy": "MM/DD/YYYY"}


def unknown_unit(span: Span, name: str, known: Sequence[str]) -> Diagnostic:
    hint = f"{did_you_mean(name, known)} write {listing(known, 'or')}".strip()
    return error("unknown-unit", span, f"`{name}` is not a unit of time", hint)


def bad_format(span: Span, text: str) -> Diagnostic:
    hint = (
        'write "DD/MM/YYYY", "MM/DD/YYYY" or "YYYY-MM-DD", where only the order counts; or `unix` or `none`'
    )
    return error("bad-date-format", span, f"`{text}` gives no order of day, month and year", hint)


def spelling(span: Span) -> str:
    return span.text[span.column - 1 : None if span.more_lines else span.end - 1].strip('"')


def bad_date(span: Span, text: str) -> Diagnostic:
    hint = 'write the whole year first, as in 2024-01-31 or "2024-01-31 08:00+01:00"'
    return error("bad-date", span, f"{quoted(text)} is not a date with just one reading", hint)


def zone_or_sum(span: Span, text: str) -> Diagnostic:
    hint = f'for a zone, quote it: "{text}"; to add or subtract, put spaces around the sign'
    return error("ambiguous-date", span, f"`{text}` could be a date with a zone, or a sum", hint)


def date_or_arithmetic(span: Span, text: str) -> Diagnostic:
    spaced = text.replace("/", " / ").replace("-", " - ")
    hint = f"write a date as in 2024-12-31; for arithmetic write `{spaced}`"
    span = span._replace(end=span.column + len(text))
    return error("ambiguous-date", span, f"the time `{text}` could be a date or arithmetic", hint)


def date_or_number(span: Span, text: str, kind: str) -> Diagnostic:
    hint = f"write a date as in 2024-12-31; for the number write `{text}.0`"
    return error("ambiguous-date", span, f"the time `{text}` could be {kind} or a number of units", hint)


def misplaced_date(span: Span) -> Diagnostic:
    hint = "subtract another date to get a length of time; to subtract numbers, put spaces around each `-`"
    return error("misplaced-date", span, f"{quoted(spelling(span))} is a date, where no time belongs", hint)


def sum_of_dates(span: Span) -> Diagnostic:
    hint = "add a number to a date, or subtract one date from another"
    return error("misplaced-date", span, "this sum of dates is neither a date nor a length of time", hint)


def date_in_rate(span: Span) -> Diagnostic:
    message = "to set `time` against a date, the model's start must be a date too"
    hint = (
        "add a `start` line with a date; or, if subjects start on different days, use a covariate that grows"
    )
    return error("misplaced-date", span, message, hint)


def unlike_dates(span: Span) -> Diagnostic:
    message = "here a date cannot be set against a number, or against a date that differs in having a zone"
    return error("misplaced-date", span, message, "write all of them as dates, with a zone on all or on none")


def unlike_observe_lines(span: Span) -> Diagnostic:
    message = "under `start first`, the times of `observe` lines must all be numbers or all be dates"
    return error("misplaced-date", span, message, "write them all alike, with a zone on all or on none")


def without_dated_rows(span: Span) -> Diagnostic:
    message = f"{quoted(spelling(span))} needs the date of the first row, and there are no dated rows"
    hint = "give a table with dates (Unix times need `dates unix`), or write a date, as in `start 2024-01-31`"
    return error("dates-without-start", span, message, hint)


def observed_among_numbers(span: Span) -> Diagnostic:
    message = "this reading has a date, but the table's times are numbers"
    hint = "give it a time on the table's clock, or say what date time 0 is, as in `start 2024-01-31`"
    return error("dates-without-start", span, message, hint)


def zone_on_date_only(span: Span, other: str) -> Diagnostic:
    hint = f"leave it out if the clock is the same, or else give {other} a zone too"
    return error("missing-zone", span, f"this date has a zone, unlike {other}", hint)


def date_without_zone(span: Span) -> Diagnostic:
    message = "the rows are in several zones, and this date does not say which it is in"
    return error("missing-zone", span, message, 'give it one, as in "2024-01-31 00:00+01:00"')


def _whose_start(subject: str) -> str:
    return f"the start of subject {quoted(subject)}" if subject else "the start"


def before_start_date(span: Span, time: str, start: str, subject: str = "") -> Diagnostic:
    message = f"{time} is before {_whose_start(subject)}, on {start}"
    hint = "use a later date; a query leaves out earlier ones with `for t in ... if t >= first`"
    return error("time-before-start", span, message, hint)


def before_first_row(span: Span, time: float, start: float, subject: str) -> Diagnostic:
    message = f"time {number(time)} is before {_whose_start(subject)}, at {number(start)}"
    hint = (
        f"times are on the table's own clock; for so long after the first row write `first + {number(time)}`"
    )
    return error("time-before-start", span, message, hint)


def without_unit(place: Place, cell: str, kind: str = "a date") -> Diagnostic:
    message = f"{quoted(cell)} is {kind}, but the model does not say what unit of time its rates use"
    return in_row("dates-without-unit", place, message, "add `unit day`, `unit year` or another `unit` line")


def without_start(place: Place, cell: str) -> Diagnostic:
    message = f"{quoted(cell)} is a date, but the model does not say on what date the chain starts"
    hint = "write `start first` for each subject's first row, or a date, as in `start 2024-01-31`"
    return in_row("dates-without-start", place, message, hint)


def ambiguous(place: Place, cell: str, orders: Sequence[str]) -> Diagnostic:
    message = f"the date {quoted(cell)} has more than one reading, and no other row settles the format"
    lines = listing([f'dates "{_PATTERNS[order]}"' for order in orders], "or")
    return in_row("ambiguous-date", place, message, f"add {lines} to the model")


def _shown(time: float | str) -> str:
    """With every digit."""
    return quoted(time if isinstance(time, str) else f"{time:.0f}" if time % 1 == 0 else number(time))


def _dates_line(text: str) -> str:
    return f"`dates {text}`" if text.isalpha() and text.islower() else f'`dates "{text}"`'


def number_or_date(place: Place, time: float, patterns: Sequence[str], least: float) -> Diagnostic:
    message = f"the times, such as {_shown(time)}, could be numbers or dates ({listing(patterns, 'or')})"
    remedy = "write them as in 2024-01-31 or 2024-01-31 14:30"
    if len(patterns[0]) == 8 and least >= 10**7:  # only these can be read as they are
        remedy = f"add {' or '.join(map(_dates_line, patterns))} to the model"
    return in_row("ambiguous-date", place, message, f"for dates {remedy}; for numbers add `dates none`")


def number_or_unix(place: Place, time: float, word: str) -> Diagnostic:
    message = f"the times, such as {_shown(time)}, could be Unix times or numbers in the unit of the rates"
    hint = f"for Unix times add {_dates_line(word)} and the rates' `unit`; for numbers add `dates none`"
    return in_row("ambiguous-date", place, message, hint)


def not_unix(place: Place, time: float, word: str, likely: str | None) -> Diagnostic:
    message = f"under {_dates_line(word)}, the time {_shown(time)} is not in the years 1 to 9999"
    hint = f"write {_dates_line(likely)}" if likely else "correct it"
    return in_row("unreadable-date", place, message, hint)


def number_or_serial(place: Place, time: float, otherwise: str) -> Diagnostic:
    message = f"the times, such as {_shown(time)}, could be plain numbers or a spreadsheet's day numbers"
    hint = f"format the column as dates and save it again; if they {otherwise}, add `dates none`"
    return in_row("ambiguous-date", place, message, hint)


def number_or_year(place: Place, time: float) -> Diagnostic:
    message = f"the times, such as {_shown(time)}, could count from the start date or be calendar years"
    hint = "for years write `unit year` and a number, as in `start 2000`; otherwise add `dates none`"
    return in_row("ambiguous-date", place, message, hint)


def start_left_open(place: Place, time: float | str, kind: str) -> Diagnostic:
    message = f"the times, such as {_shown(time)}, look like {kind}, and the model has no `start` line"
    hint = "add `start first` if the chain starts at each subject's first row, or `start 0` if at time 0"
    return in_row("start-left-open", place, message, hint)


def staggered_entry(place: Place, subjects: int) -> Diagnostic:
    message = f"{subjects:,} subjects are first seen after time 0, and the model has no `start` line"
    hint = "add `start first` if they entered the study at those rows, or `start 0` if at time 0"
    return in_row("start-left-open", place, message, hint)


def other_unit(place: Place, header: str, named: str, unit: str) -> Diagnostic:
    message = f"the times could be in {named}s, as the header {quoted(header)} says, or in the unit, {unit}s"
    hint = (
        f"if they are {named}s, convert the column or write `unit {named}` with rates per {named}; "
        f"if they are {unit}s, add `# icm: allow doubtful-unit` to the model"
    )
    return in_row("doubtful-unit", place, message, hint)


def open_century(place: Place, cell: str, year: int, order: str | None) -> Diagnostic:
    message = f"the year of {quoted(cell)} could be {year - 100} or {year}, so the century is open"
    pattern = f"{_PATTERNS[order].replace('YYYY', 'YY')} " if order else ""
    earlier, later = (_dates_line(f"{pattern}from {(year - back) // 10 * 10}") for back in (120, 50))
    hint = f"say where the hundred years begin: {earlier} for {year - 100}, or {later} for {year}"
    return in_row("ambiguous-date", place, message, hint)


def placeholder(place: Place, cell: str) -> Diagnostic:
    message = f"the time {quoted(cell)} is what a database writes for a missing date"
    hint = 'give the real date, or remove the row; if it is real, add `dates "from 1900"`'
    return in_row("unreadable-date", place, message, hint)


def not_a_duration(place: Place, cell: str) -> Diagnostic:
    message = f"the time {quoted(cell)} is not a duration, as the column's first is"
    return in_row("unreadable-time", place, message, "write every time as in 26:30:00 or 3 days")


def hours_or_minutes(place: Place, cell: str) -> Diagnostic:
    message = f"the time {quoted(cell)} could be hours and minutes, or minutes and seconds"
    return in_row("ambiguous-date", place, message, 'add `dates "hh:mm"` or `dates "mm:ss"` to the model')


def past_midnight(place: Place, cell: str) -> Diagnostic:
    message = f"the time goes backwards, to {quoted(cell)}, as a time of day does after midnight"
    hint = "give each time its date, as in 2024-01-31 14:30; sort the rows only if they are all of one day"
    return in_row("past-midnight", place, message, hint)


def duration_or_time_of_day(place: Place, cell: str) -> Diagnostic:
    message = f"the times, such as {quoted(cell)}, could count from the start or be times of day"
    hint = "give each time its date, as in 2024-01-31 14:30; if they count from the start, add `dates none`"
    return in_row("ambiguous-date", place, message, hint)


def clocks_change(place: Place, cell: str, is_skipped: bool) -> Diagnostic:
    sign = "follows an hour that is skipped when the clocks go forward"
    if not is_skipped:
        sign = "may be in an hour that repeats when the clocks go back"
    hint = (
        "keep the rows' order and give each time its zone, as in 02:30+02:00 and 02:30+01:00;"
        " if this clock never changes, add `dates steady`, or that word to your `dates` line"
    )
    return in_row("clocks-change", place, f"the time {quoted(cell)} has no zone, and {sign}", hint)


def unreadable(place: Place, cell: str, order: str) -> Diagnostic:
    message = f"the time {quoted(cell)} is not a date in the column's order, {_PATTERNS[order]}"
    hint = "correct it; a column holds either numbers or dates, and all its dates have one order"
    return in_row("unreadable-date", place, message, hint)


def without_zone(place: Place, cell: str) -> Diagnostic:
    message = f"the time {quoted(cell)} has no zone, but other rows have one"
    return in_row("missing-zone", place, message, "give a zone, such as Z or +01:00, on all rows or on none")


def start_without_zone(place: Place) -> Diagnostic:
    message = "the times are in several zones, and the start does not say which it is in"
    return in_row("missing-zone", place, message, 'give it one, as in `start "2024-01-31 00:00+01:00"`')
