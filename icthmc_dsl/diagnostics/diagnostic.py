"""A message as data, and the exception that carries some."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from icthmc_dsl.diagnostics.excerpt import excerpt, printable
from icthmc_dsl.diagnostics.span import Span

Severity = Literal["error", "warning", "note"]
_STYLES = {"error": "1;31", "warning": "1;33", "note": "1;36", "frame": "1;34", "message": "1"}


@dataclass(frozen=True)
class Diagnostic:
    code: str  # stable, in kebab case
    severity: Severity
    message: str  # the cause
    hint: str  # the remedy
    span: Span

    @property
    def file(self) -> str:
        return self.span.file

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def column(self) -> int:
        return self.span.column

    def render(self, colour: bool = False) -> str:
        def paint(text: str, style: str) -> str:
            return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and text else text

        gutter = " " * len(str(self.line))
        bar = paint("|", "frame")
        title = paint(f"{self.severity}[{self.code}]", self.severity)
        lines = [
            f"{title}: {paint(printable(self.message), 'message')}",
            f"{gutter}{paint('-->', 'frame')} {printable(str(self.span))}",
        ]
        if self.span.text:
            source, marks = excerpt(self.span)
            lines += [f"{gutter} {bar}", f"{paint(str(self.line), 'frame')} {bar} {source}"]
            lines.append(f"{gutter} {bar} {paint(marks, self.severity)}".rstrip())
        if self.hint:
            lines.append(f"{gutter} {paint('= hint:', 'frame')} {printable(self.hint)}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.render()


def error(code: str, span: Span, message: str, hint: str) -> Diagnostic:
    return Diagnostic(code, "error", message, hint, span)


def warning(code: str, span: Span, message: str, hint: str) -> Diagnostic:
    return Diagnostic(code, "warning", message, hint, span)


class ModelError(Exception):
    """The model or its data has mistakes: `ModelError(first, second, ...)`."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def has_errors(found: Iterable[Diagnostic]) -> bool:
    return any(each.severity == "error" for each in found)


def raise_errors(found: Iterable[Diagnostic]) -> None:
    if errors := [each for each in found if each.severity == "error"]:
        raise ModelError(*errors)
