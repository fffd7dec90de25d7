"""Mistakes in tables, and in the observations that they give."""

from collections.abc import Sequence
from typing import NamedTuple

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.wording import count, did_you_mean, listing

_LONGEST_CELL = 60  # characters quoted: a stray quote can make one cell of many rows


class Place(NamedTuple):
    """A row of a table, or an `observe` line."""

    span: Span
    subject: str = ""

    def says(self, message: str) -> str:
        return f"subject {quoted(self.subject)}: {message}" if self.subject else message


def quoted(text: str) -> str:
    shown = text[:_LONGEST_CELL] + "..." * (len(text) > _LONGEST_CELL)
    return f"`{shown if shown.isprintable() else repr(shown)[1:-1]}`"


def in_row(code: str, place: Place, message: str, hint: str) -> Diagnostic:
    return error(code, place.span, place.says(message), hint)


def unreadable_file(span: Span, path: str, reason: str) -> Diagnostic:
    hint = "check the path; one in the model is relative to its file, any other to the current folder"
    return error("unreadable-file", span, f"cannot read `{path}`: {reason}", hint)


def not_utf8(span: Span) -> Diagnostic:
    hint = 'save it as UTF-8 text; for a table, spreadsheets call that "CSV UTF-8"'
    return error("not-utf8", span, "the file is not text in the UTF-8 encoding", hint)


def malformed_table(span: Span, reason: str) -> Diagnostic:
    hint = 'close every quote, and write a quote inside a quoted cell as ""'
    return error("malformed-table", span, f"the row that begins here is not valid CSV: {reason}", hint)


def unknown_encoding(span: Span) -> Diagnostic:
    message = "the file is neither a workbook nor text in one of UTF-8, UTF-16 with a mark, and Windows-1252"
    return error("unknown-encoding", span, message, 'save it as xlsx, or as "CSV UTF-8"')


def undecoded_cell(span: Span, cell: str) -> Diagnostic:
    message = f"the cell {cell[:40]!a} holds bytes that were not decoded as text"
    return error("unknown-encoding", span, message, "read the table again with its own encoding")


def unreadable_workbook(span: Span, reason: str) -> Diagnostic:
    hint = "save it again as xlsx without a password, or as CSV; unpack an archive first"
    return error("unreadable-workbook", span, f"cannot read the file as a workbook: {reason}", hint)


def ambiguous_number(place: Place, cell: str) -> Diagnostic:
    message = f"the mark in {quoted(cell)} could start the decimals or group the thousands"
    hint = "save numbers without grouping, and with decimal commas under semicolons or points under tabs"
    return in_row("ambiguous-number", place, message, hint)


def empty_table(span: Span) -> Diagnostic:
    hint = "give a header that names the columns, and under it a row for each time"
    return error("empty-table", span, "the table is empty: it has no rows of data", hint)


def wrong_row_length(place: Place, found: int, expected: int) -> Diagnostic:
    too_many = 'remove spare commas, use decimal points, and quote a cell that holds a comma, as in "[2, 3]"'
    hint = too_many if found > expected else "keep the comma before each empty cell"
    return in_row(
        "row-length", place, f"the row has {count(found, 'cell')}, but the header has {expected}", hint
    )


def wrong_column_shape(span: Span, header: str) -> Diagnostic:
    message = f"the column {quoted(header)} is not a flat sequence with the length of the time column"
    return error("column-shape", span, message, "give every column one value for each row")


def missing_column(
    span: Span, header: str, found: Sequence[str], free: Sequence[str], remedy: str
) -> Diagnostic:
    shown = listing([quoted(text)[1:-1] for text in found]) or "none"
    message = f"the table has no column `{header}`; its columns are {shown}"
    close = did_you_mean(header, (text for text in free if text != header))
    return error("missing-column", span, message, f"{close} {remedy}".strip())


def repeated_column(span: Span, header: str) -> Diagnostic:
    message = f"more than one column is called {quoted(header)}"
    return error("repeated-column", span, message, "rename or remove all but one")


def missing_subject(place: Place) -> Diagnostic:
    return in_row("missing-subject", place, "the row has no subject", "repeat the id on each of its rows")


def missing_time(place: Place) -> Diagnostic:
    return in_row("missing-time", place, "the time is missing", "fill it in, or remove the row")


def unreadable_time(place: Place, cell: str) -> Diagnostic:
    hint = "write all times as numbers in the unit of the rates, or all as dates such as 2024-01-31 14:30"
    return in_row("unreadable-time", place, f"the time {quoted(cell)} cannot be read", hint)


def time_goes_backwards(place: Place, time: str, earlier: str, earlier_line: int) -> Diagnostic:
    message = f"the time goes backwards, to {time} from {earlier} on line {earlier_line}"
    hint = "correct the time or sort the rows; if these are different subjects, add `columns subject: HEADER`"
    return in_row("time-goes-backwards", place, message, hint)


def before_start(place: Place, time: str, start: str) -> Diagnostic:
    message = f"the time {time} is before the start, {start}"
    return in_row("row-before-start", place, message, "state an earlier `start`, or `start first`")


def unreadable_cell(place: Place, name: str, cell: str) -> Diagnostic:
    hint = (
        "write a number, a range such as <0.05 or [2, 3], or a set such as {1, 2}; leave it empty if missing"
    )
    return in_row("unreadable-cell", place, f"cannot read {quoted(cell)} as a reading of `{name}`", hint)


def empty_range(place: Place, name: str, cell: str) -> Diagnostic:
    message = f"the range {quoted(cell)} of `{name}` holds no number"
    return in_row("empty-range", place, message, "write the smaller end first")


def unknown_value(place: Place, name: str, cell: str, known: Sequence[str]) -> Diagnostic:
    message = f"{quoted(cell)} is not a value of `{name}`"
    hint = f"write {listing(known, 'or')}, or leave the cell empty if it is missing"
    if cell.isdecimal() and not any(each.isdecimal() for each in known):
        hint += f"; `recode {name} {{ {cell}: ... }}` translates a code"
    return in_row("unknown-value", place, message, f"{did_you_mean(cell, known)} {hint}".strip())


def reading_too_far(place: Place, name: str) -> Diagnostic:
    message = f"the reading of `{name}` is too far from every state for a float to tell the states apart"
    hint = f"if it is a code for a missing value, add `recode {name} {{ CODE: NA }}`"
    return in_row("reading-too-far", place, message, hint)


def too_many_likelihoods(span: Span, rows: int, states: int, limit: int) -> Diagnostic:
    message = f"{rows:,} rows times {states:,} states is past the limit of {limit:,}"
    return error("too-much-data", span, message, "run fewer subjects at once")


def more_mistakes(span: Span, count: int, header: str) -> Diagnostic:
    message = f"the column {quoted(header)} has mistakes in {count:,} more row{'s' * (count > 1)}"
    return Diagnostic("more-mistakes", "note", message, "", span)


def covariate_without_table(span: Span, name: str) -> Diagnostic:
    message = f"the covariate `{name}` takes its values from a table, but there is no data"
    hint = (
        'add `data "FILE"` or pass `--data`, where one row with a time and the covariates is enough; '
        f"or give every part of every query `with {name} = ...`; "
        f"for one fixed number, write `const {name} = ...`"
    )
    return error("covariate-without-table", span, message, hint)


def bad_parameter_in_row(place: Place, name: str, cause: str, stated: Span) -> Diagnostic:
    message = f"with this row's covariates, `{name}` has no distribution: {cause}"
    hint = f"correct the row, or the formula at {stated}"
    return in_row("bad-parameter-in-row", place, message, hint)


def infinite_density(place: Place, name: str, state: str) -> Diagnostic:
    message = f"in state `{state}` the density of `{name}` is infinite at this reading"
    hint = "give it as a range, such as <0.001, or give the value a mass: a `Mixture` with a `Constant`"
    return in_row("infinite-density", place, message, hint)


def censored_vector(place: Place, name: str) -> Diagnostic:
    message = f"the reading of `{name}` has a set, or ranges in two components that are correlated"
    hint = "give a number, or leave the cell empty, for all but one component; that one may be a range"
    return in_row("censored-vector", place, message, hint)


def density_without_value(place: Place, name: str, state: str, is_uncertain: bool) -> Diagnostic:
    message = f"in state `{state}` the `Density` of `{name}` has no accurate value for this reading"
    hint = "the formula is undefined, negative or too rough there; give a wider range, or rewrite it"
    if is_uncertain:
        hint += "; write uncertain numbers that act only together, as in `a + b`, as one `param`"
    return in_row("density-without-value", place, message, hint)


def codes_without_union(place: Place, cell: str) -> Diagnostic:
    message = f"the set {quoted(cell)} has a member that is unknown, or is recoded to a range or to `NA`"
    return in_row("codes-without-union", place, message, "give the whole cell a code of its own")


def scattered_set(place: Place, output: str) -> Diagnostic:
    message = f"a parameter of `{output}` is uncertain, and this set of values is too scattered to bound"
    return in_row("scattered-set", place, message, "write one value, or a range such as `[1, 2]`")
