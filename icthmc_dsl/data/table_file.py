"""A file to a table. Its first bytes tell its kind, whatever its name."""

import os
from pathlib import Path

from icthmc_dsl.data.csv_file import read_csv
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.specification import Specification

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls


def is_text_file(path: Path) -> bool:
    """Not a workbook, nor a pipe, which can be read only once, nor a file that cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return not file.read(4).startswith(_WORKBOOKS)


def read_file(path: Path, named_at: Span, specification: Specification) -> Table:
    try:
        content = path.read_bytes()
    except OSError as failure:
        raise ModelError(messages.unreadable_file(named_at, str(path), failure.strerror or "")) from None
    except ValueError:
        reason = "the name has a character that this system or its locale does not allow"
        raise ModelError(messages.unreadable_file(named_at, str(path), reason)) from None
    if content.startswith(_WORKBOOKS):
        from icthmc_dsl.data.workbook import read_workbook

        return read_workbook(content, str(path), specification)
    return read_csv(content, str(path), specification)
