"""A list of diagnostics for people, for programs, and for GitHub's annotations."""

import json
from collections.abc import Sequence

from icthmc_dsl.diagnostics.diagnostic import Diagnostic

_FIELDS = ("file", "line", "column", "code", "severity", "message", "hint")
_DATA = {ord(sign): f"%{ord(sign):02X}" for sign in "%\r\n"}
_PROPERTY = {ord(sign): f"%{ord(sign):02X}" for sign in "%\r\n:,"}


def as_text(diagnostics: Sequence[Diagnostic], colour: bool = False) -> str:
    return "\n".join(f"{found.render(colour)}\n" for found in diagnostics)


def as_json(diagnostics: Sequence[Diagnostic]) -> str:
    return (
        json.dumps([{key: getattr(found, key) for key in _FIELDS} for found in diagnostics], indent=2) + "\n"
    )


def as_github(diagnostics: Sequence[Diagnostic]) -> str:
    return "".join(map(_annotation, diagnostics))


def _annotation(found: Diagnostic) -> str:
    end = 0 if found.span.more_lines or not found.column else max(found.span.end - 1, found.column)
    place = {
        "file": found.file,
        "line": found.line,
        "col": found.column,
        "endColumn": end,
        "title": found.code,
    }
    properties = ",".join(f"{key}={str(value).translate(_PROPERTY)}" for key, value in place.items() if value)
    text = f"{found.message}\nhint: {found.hint}" if found.hint else found.message
    level = "notice" if found.severity == "note" else found.severity
    return f"::{level} {properties}::{text.translate(_DATA)}\n"
