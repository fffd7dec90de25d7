"""`lookup` tables: their files, and arguments that do not fit them."""

from collections.abc import Sequence

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.data import quoted
from icthmc_dsl.diagnostics.catalogue.wording import count, listing

_SHAPE = "give it a column for each argument, in their order, and the values in the last"


def not_a_table(span: Span) -> Diagnostic:
    return error("bad-lookup", span, "a lookup needs at least two columns and a row of values", _SHAPE)


def several_sheets(span: Span, sheets: Sequence[str]) -> Diagnostic:
    message = f"several sheets hold a table: {listing(sheets, 'and')}"
    return error("bad-lookup", span, message, f'name one, by adding `sheet "{sheets[0]}"`')


def wrong_row_length(span: Span, cells: int, columns: int) -> Diagnostic:
    message = f"this row has {count(cells, 'cell')}, but the lookup has {columns} columns"
    hint = "delete the row if it is a note; with decimal commas, part the cells by semicolons"
    return error("bad-lookup", span, message, hint)


def empty_cell(span: Span, header: str) -> Diagnostic:
    return error("bad-lookup", span, f"the cell under `{header}` is empty", "fill it in, on every row")


def not_a_value(span: Span, header: str, cell: str) -> Diagnostic:
    message = f"{quoted(cell)} is not a finite number, as the values in the last column, `{header}`, must be"
    return error("bad-lookup", span, message, f"write a plain number; if the columns are amiss, {_SHAPE}")


def not_an_entry(span: Span, header: str, cell: str) -> Diagnostic:
    message = f"{quoted(cell)} is not a number, but a number is looked up under `{header}`"
    hint = f"write the number at which the row begins to hold; if the columns are amiss, {_SHAPE}"
    return error("bad-lookup", span, message, hint)


def bands_do_not_meet(span: Span, band: str, following: str) -> Diagnostic:
    message = f"the band {quoted(band)} does not end where the next one, {quoted(following)}, begins"
    hint = "add what is missing, or write just the number at which each begins"
    return error("bad-lookup", span, message, hint)


def repeated_row(span: Span, entries: str, earlier: int) -> Diagnostic:
    message = f"line {earlier} already gives the value for {entries}"
    return error("bad-lookup", span, message, "keep one of them, or add the column that tells them apart")


def out_of_order(span: Span, header: str, entry: str, earlier: str) -> Diagnostic:
    message = f"`{header}` is out of order: {entry} follows {earlier}"
    return error("bad-lookup", span, message, f"correct the entry, or sort the rows by `{header}`")


def missing_row(span: Span, entries: str, before: str) -> Diagnostic:
    message = f"there is no row for {entries}, although other parts of the table have that entry"
    return error("bad-lookup", span, message, f"add it; repeat the value at {before} if that is to go on")


def misspelt_label(span: Span, cell: str, label: str) -> Diagnostic:
    message = f"{quoted(cell)} is not a label that the model knows, so this row would never be used"
    return error("bad-lookup", span, message, f"write `{label}`, or delete the row")


def wrong_arguments(span: Span, name: str, headers: Sequence[str], given: int) -> Diagnostic:
    *keys, last = headers
    message = (
        f"`{name}` gives the column `{last}` and takes an argument for each of the others,"
        f" {listing(keys, 'and')}, but here it has {given}"
    )
    return error("lookup-arguments", span, message, f"change the arguments, or the file: {_SHAPE}")


def swapped_columns(span: Span, name: str, argument: str, headers: Sequence[str], place: int) -> Diagnostic:
    message = (
        f"`{argument}` would be matched with the column `{headers[place]}`,"
        f" since the columns of `{name}` are {listing(headers, 'and')}"
    )
    return error("lookup-arguments", span, message, f"reorder the arguments, or the file: {_SHAPE}")


def values_not_last(span: Span, header: str, last: str) -> Diagnostic:
    message = f"this would be matched with the column `{header}`, and the lookup would give `{last}`"
    return error("lookup-arguments", span, message, f"move `{header}` to the end; if it is a key, rename it")


def foreign_labels(span: Span, header: str, found: Sequence[str], labels: Sequence[str]) -> Diagnostic:
    message = f"the column `{header}` holds {listing(found, 'and')}, but never {listing(labels, 'or')}"
    return error("lookup-arguments", span, message, f"use those labels in the file, and {_SHAPE}")


def no_such_label(
    span: Span, name: str, asked: Sequence[str], header: str, known: Sequence[str]
) -> Diagnostic:
    message = f"`{name}({', '.join(asked)})` has no row: `{header}` is only ever {listing(known, 'or')} there"
    return error("outside-lookup", span, message, "add rows for it to the lookup's file")


def below_first_entry(
    span: Span, name: str, asked: Sequence[str], header: str, known: Sequence[str]
) -> Diagnostic:
    message = f"`{name}({', '.join(asked)})` has no row: `{header}` begins at {known[0]}"
    hint = f"add earlier rows, or let the first hold before it too, by passing `max(..., {known[0]})`"
    return error("outside-lookup", span, message, hint)


_IF_RATES = "if the column does hold plain rates, call it `rate`"


def chance_as_rate(span: Span, name: str, header: str) -> Diagnostic:
    message = (
        f"`{name}` gives the column `{header}`, which in a life table is a yearly probability and no rate"
    )
    return error("lookup-scale", span, message, f"write `-log(1 - {name}(...))` for the rate; {_IF_RATES}")


def count_as_rate(span: Span, name: str, header: str, count: str) -> Diagnostic:
    message = f"`{name}` gives the column `{header}`, but a rate is for one subject"
    return error("lookup-scale", span, message, f"write `{name}(...) / {count}`; {_IF_RATES}")


def constant_age(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` is a constant, so it could be the age at the start, or one that never changes"
    hint = (
        f"to let it rise write `{name} + time` if times are in years, `{name} + time / 12` if in months, "
        f"and so on; to keep it, write `{name} + 0`"
    )
    return error("may-grow", span, message, hint)
