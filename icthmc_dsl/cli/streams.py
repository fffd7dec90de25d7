"""Standard output and standard error, which may be closed, full or in any locale."""

import io
import os
import sys
from contextlib import suppress

from icthmc_dsl.cli.status import Exit


def prepare() -> None:
    if sys.stdout is None:  # opened for reading only, so that writing fails as it should
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:  # or `print` would put messages among the results
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="replace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names may be in any script, whatever the locale, and a file's name may be in none.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def abandon(failure: OSError) -> Exit:
    is_closed_pipe = isinstance(failure, BrokenPipeError)
    if not is_closed_pipe:
        with suppress(OSError):
            print(f"error: {failure}", file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python flushes again as it exits, which would fail in the same way
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return Exit.CLOSED_PIPE if is_closed_pipe else Exit.ERRORS
