"""A `lookup`'s file as columns of text. No name is known in advance, so its shape tells where it begins."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from icthmc_dsl.data.cells.reader import is_time_like
from icthmc_dsl.data.files.csv_file import Rank, TextRows
from icthmc_dsl.data.files.decimals import with_decimal_points
from icthmc_dsl.data.files.grid import MOST_TITLE_ROWS, Row
from icthmc_dsl.data.files.table_file import check_text, is_workbook, opened_file
from icthmc_dsl.data.table import TEXT, Table
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import lookups as messages
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.specification import DataFile


def read_lookup_file(named: DataFile) -> Table:
    """The columns are under their headers, in order. Raises ModelError."""
    file = str(named.path)
    opened = opened_file(named)
    if is_workbook(opened):
        with opened() as content:
            return _from_workbook(content.read(), named)
    check_text(opened, named)
    text = TextRows(opened, file, _rank)
    return text.with_decimal_points(_table(list(text.rows()), file))


def _from_workbook(content: bytes, named: DataFile) -> Table:
    from icthmc_dsl.data.files.workbook import sheets_of, texts_of

    sheets = {name: rows for name, rows in sheets_of(content, named).items() if _rank(rows)[0]}
    if len(sheets) > 1:
        raise ModelError(messages.several_sheets(named.span, list(sheets)))
    table = _table(next(iter(sheets.values()), []), str(named.path))
    return with_decimal_points(table, None, partial(texts_of, content, named))


def _filled(cells: Sequence[str]) -> tuple[int, ...]:
    return tuple(at for at, cell in enumerate(cells) if cell.strip())


def _has_number(cells: Sequence[str]) -> bool:
    return any(is_time_like(cell.strip()) for cell in cells)


def _body(rows: Sequence[Row]) -> tuple[int, ...]:
    """The columns that most rows with a number fill. Of equals, the later counts, since titles come first."""
    shapes = Counter(_filled(cells) for _, cells in reversed(rows) if _has_number(cells))
    return max(shapes, key=lambda shape: (len(shape) > 1, shapes[shape]), default=())


def _header(rows: Sequence[Row], columns: Sequence[int]) -> int | None:
    """The last of the first run of rows that have words over the columns. Row names need no header."""
    found = None
    for at, (_, cells) in enumerate(islice(rows, MOST_TITLE_ROWS)):
        is_wide = set(columns[1:]) <= set(_filled(cells))
        if is_wide and not _has_number(cells):
            found = at
        elif is_wide and (found is not None or is_time_like(cells[columns[0]].strip())):
            break
    return found


def _rank(rows: Sequence[Row]) -> Rank:
    """Under a wrong separator, decimal commas make columns too, but those have no header."""
    columns = _body(rows)
    if len(columns) < 2 or len(rows) < 2:
        return False, 0, 0
    whole = sum(_filled(cells) == columns for _, cells in rows)
    is_plain = not any(mark in cell for _, cells in rows[-1:] for cell in cells for mark in ";\t|")
    return True, is_plain + (_header(rows, columns) is not None), whole


def _table(rows: Sequence[Row], file: str) -> Table:
    columns = _body(rows)
    if len(columns) < 2:
        raise ModelError(messages.not_a_table(Span(file, line=rows[0][0] if rows else 0)))
    at = _header(rows, columns)
    if at is None:
        body = rows[next(k for k, (_, cells) in enumerate(rows) if len(_filled(cells)) > 1) :]
        headers = {position: tables.unnamed(position) for position in columns}
    else:
        body = rows[at + 1 :]
        headers = {position: composed(rows[at][1][position].strip()) for position in _filled(rows[at][1])}
    if len(headers) < 2 or not body:
        raise ModelError(messages.not_a_table(Span(file, line=rows[at or 0][0])))
    if len(set(headers.values())) < len(headers):
        headers = {position: f"{text} ({tables.unnamed(position)})" for position, text in headers.items()}
    for line, cells in body:
        _check_row(cells, headers, Span(file, line=line))
    texts = {text: np.array([cells[k].strip() for _, cells in body], TEXT) for k, text in headers.items()}
    return Table(file, texts, np.array([line for line, _ in body]))


def _check_row(cells: Sequence[str], headers: dict[int, str], span: Span) -> None:
    """A first column without a header holds the row names of R or pandas."""
    filled = _filled(cells)
    if len(cells) <= max(headers) or not set(filled) <= {0, *headers}:
        raise ModelError(messages.wrong_row_length(span, len(filled), len(headers)))
    for position, header in headers.items():
        if position not in filled:
            raise ModelError(messages.empty_cell(span, header))
