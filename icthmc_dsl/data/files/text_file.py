"""Opening a user's file, with a message in place of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages


@contextmanager
def open_text(path: Path, named_at: Span) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as failure:
        raise ModelError(messages.unreadable_file(named_at, str(path), failure.strerror or "")) from None
    except UnicodeDecodeError as failure:
        line = failure.object.count(b"\n", 0, failure.start) + 1  # the file is read in one piece
        raise ModelError(messages.not_utf8(Span(str(path), line=line))) from None
