"""The forms in which a table may be given."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from icthmc_dsl.data.columns.headers import Layout, is_other_header, locate
from icthmc_dsl.data.columns.ignored import SAMPLE, Ignored
from icthmc_dsl.data.files.table_file import read_file
from icthmc_dsl.data.frames import as_written, flattened
from icthmc_dsl.data.table import TEXT, Cells, Table, text_of
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.specification import DataFile, Specification


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: Any, /) -> Any: ...


Data = str | PathLike[str] | DataFile | Mapping[str, Any] | Frame

_IN_MEMORY = Span("<data>")
_CHUNK = 1000  # cells that are made text at once: most columns show in the first of these what they are
_MIXER = 1_000_003  # odd, so that no bits of the earlier columns' hash are lost


def in_sheet(data: Data | None, sheet: str | None, specification: Specification) -> Data | None:
    """A sheet of the workbook that was passed, else of the one that the model names."""
    if sheet is None:
        return data
    named = file_of(data, specification)
    if named is None:
        raise ModelError(tables.no_sheets(_IN_MEMORY, sheet))
    return replace(named, sheet=sheet)


def file_of(data: Data | None, specification: Specification) -> DataFile | None:
    if isinstance(data, str | PathLike):
        return DataFile(Path(data), Span(str(data)))
    return specification.data if data is None else data if isinstance(data, DataFile) else None


def read_table(data: Data | None, specification: Specification) -> Table | None:
    """The table that was passed, else the one that the model names, if any."""
    if named := file_of(data, specification):
        return read_file(named, specification)
    if data is None:
        return None
    if isinstance(data, Mapping):
        return _from_columns(data, list(data), specification)
    if hasattr(frame := flattened(data), "columns"):
        return _from_columns(frame, list(frame.columns), specification)
    raise TypeError(f"data must be a path, a data frame or a dict of columns, not {type(data).__name__}")


def _from_columns(data: Mapping[str, Any] | Frame, keys: list[Any], specification: Specification) -> Table:
    def first_cells(position: int) -> list[str]:
        return list(map(text_of, _unread(data[keys[position]])[:_CHUNK].tolist()))

    layout = locate(specification, list(map(str, keys)), _IN_MEMORY, first_cells)
    columns = {name: _as_array(data[keys[position]]) for name, position in layout.positions.items()}
    count = columns["time"].size
    for name, column in columns.items():
        if column.shape != (count,):
            raise ModelError(messages.wrong_column_shape(_IN_MEMORY, layout.headers[layout.positions[name]]))
    try:
        cells = {name: _as_cells(as_written(column, name, specification)) for name, column in columns.items()}
    except UnicodeEncodeError as failure:
        raise ModelError(messages.undecoded_cell(_IN_MEMORY, failure.object)) from None
    rows = np.flatnonzero(~_repeats_header(cells, layout, specification))
    if not len(rows):
        raise ModelError(messages.empty_table(_IN_MEMORY))
    ignored = Ignored(specification)
    rest = np.zeros(count, np.int64)
    for position in layout.others:
        header = layout.headers[position]
        column = _unread(data[keys[position]])
        if len(column) != count:
            ignored.add(header, [], [])
            continue
        for first in range(0, len(rows), _CHUNK):
            if not ignored.wants(header):
                break
            some = rows[first : first + _CHUNK]
            ignored.add(header, list(map(text_of, column[some].tolist())), (some + 1).tolist())
        if position in layout.telling:
            rest = rest * _MIXER ^ _hashes(column)
    ignored.add_times(cells["time"][rows[:SAMPLE]])
    ignored.check(layout)
    table = Table(
        _IN_MEMORY.file, cells, np.arange(1, count + 1), ignored.remark, rest=rest, events=ignored.events()
    )
    return table if len(rows) == count else table.take(rows)


def _repeats_header(cells: Mapping[str, Cells], layout: Layout, specification: Specification) -> Bools:
    """A frame that was read from files pasted together has their headers among its rows."""
    if any(column.dtype != TEXT for column in cells.values()):
        return np.zeros(len(cells["time"]), dtype=bool)
    repeats = np.all([cells[name] == layout.headers[at] for name, at in layout.positions.items()], axis=0)
    for row in np.flatnonzero(~repeats & (cells["time"] >= "A")).tolist():  # digits sort before letters
        if is_other_header({name: column[row] for name, column in cells.items()}, specification):
            raise ModelError(tables.header_in_frame(Span(_IN_MEMORY.file, line=row + 1)))
    return repeats


def _unread(values: Any) -> np.ndarray:
    """A column that the model does not read may hold anything. What is not flat counts as empty."""
    with suppress(TypeError, ValueError):
        if (column := _as_array(values)).ndim == 1:
            return column
    return np.zeros(0)


def _hashes(column: np.ndarray) -> Ints:
    if column.dtype.kind in "biumM":
        return column.astype(np.int64)
    if column.dtype.kind == "f":
        return column.astype(np.float64).view(np.int64)
    return np.fromiter(map(hash, map(str, column.tolist())), np.int64, len(column))


def _as_array(values: Any) -> np.ndarray:
    if getattr(getattr(values, "dtype", None), "time_zone", None):
        values = values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")  # polars would hand numpy no zone
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()  # the masked cells become None
    if isinstance(values, list | tuple) and set(map(type, values)) not in ({float}, {int}):
        return np.fromiter(values, object, len(values))  # numpy would force a mixture into one type
    return np.asarray(values)


def _as_cells(column: np.ndarray) -> Cells:
    if column.dtype.kind in "iuf":
        return column
    # Iterating keeps dates as dates, where `tolist` would make them counts of nanoseconds.
    return np.array(list(map(text_of, column if column.dtype.kind in "mM" else column.tolist())), dtype=TEXT)
