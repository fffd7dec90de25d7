"""Spans, the catalogue of messages, and their rendering."""

from icthmc_dsl.diagnostics.diagnostic import (
    Diagnostic,
    ModelError,
    Severity,
    error,
    has_errors,
    raise_errors,
    warning,
)
from icthmc_dsl.diagnostics.span import Span

__all__ = ["Diagnostic", "ModelError", "Severity", "Span", "error", "has_errors", "raise_errors", "warning"]
