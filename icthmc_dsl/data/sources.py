"""The forms in which a table may be given."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from icthmc_dsl.data.frames import as_written, flattened
from icthmc_dsl.data.headers import locate
from icthmc_dsl.data.table import TEXT, Cells, Table, text_of
from icthmc_dsl.data.table_file import read_file
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.specification import Specification


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: Any, /) -> Any: ...


Data = str | PathLike[str] | Mapping[str, Any] | Frame

_IN_MEMORY = Span("<data>")


def read_table(data: Data | None, specification: Specification) -> Table | None:
    """The table that was passed, else the one that the model names, if any."""
    if data is None:
        named = specification.data
        return read_file(named.path, named.span, specification) if named else None
    if isinstance(data, str | PathLike):
        return read_file(Path(data), Span(str(data)), specification)
    if isinstance(data, Mapping):
        return _from_columns(data, list(data), specification)
    if hasattr(frame := flattened(data), "columns"):
        return _from_columns(frame, list(frame.columns), specification)
    raise TypeError(f"data must be a path, a data frame or a dict of columns, not {type(data).__name__}")


def _from_columns(data: Mapping[str, Any] | Frame, keys: list[Any], specification: Specification) -> Table:
    headers = [str(key).strip() for key in keys]
    positions = locate(specification, headers, _IN_MEMORY)
    columns = {name: _as_array(data[keys[position]]) for name, position in positions.items()}
    count = columns["time"].size
    for name, column in columns.items():
        if column.shape != (count,):
            raise ModelError(messages.wrong_column_shape(_IN_MEMORY, headers[positions[name]]))
    if not count:
        raise ModelError(messages.empty_table(_IN_MEMORY))
    try:
        cells = {name: _as_cells(as_written(column, name, specification)) for name, column in columns.items()}
    except UnicodeEncodeError as failure:
        raise ModelError(messages.undecoded_cell(_IN_MEMORY, failure.object)) from None
    return Table(_IN_MEMORY.file, cells, np.arange(1, count + 1))


def _as_array(values: Any) -> np.ndarray:
    if getattr(getattr(values, "dtype", None), "time_zone", None):
        values = values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")  # polars would hand numpy no zone
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()  # the masked entries become None
    if isinstance(values, list | tuple) and set(map(type, values)) not in ({float}, {int}):
        return np.fromiter(values, object, len(values))  # numpy would force a mixture into one type
    return np.asarray(values)


def _as_cells(column: np.ndarray) -> Cells:
    if column.dtype.kind in "iuf":
        return column
    # Iterating keeps dates as dates, where `tolist` would make them counts of nanoseconds.
    return np.array(list(map(text_of, column if column.dtype.kind in "mM" else column.tolist())), dtype=TEXT)
