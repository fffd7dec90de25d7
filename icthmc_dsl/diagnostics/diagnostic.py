"""A message as data, and the exception that carries some."""

from dataclasses import dataclass
from typing import Literal

from icthmc_dsl.diagnostics.excerpt import excerpt
from icthmc_dsl.diagnostics.span import Span

Severity = Literal["error", "warning", "note"]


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

    def __str__(self) -> str:
        gutter = " " * len(str(self.line))
        lines = [f"{self.severity}[{self.code}]: {self.message}", f"{gutter}--> {self.span}"]
        if self.span.text:
            source, marks = excerpt(self.span)
            lines += [f"{gutter} |", f"{self.line} | {source}", f"{gutter} | {marks}".rstrip()]
        if self.hint:
            lines.append(f"{gutter} = hint: {self.hint}")
        return "\n".join(lines)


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
