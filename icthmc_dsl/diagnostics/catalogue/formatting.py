"""Why a file could not be formatted."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error


def would_change_the_model(span: Span) -> Diagnostic:
    message = "the new layout would change this model, so it was left as it is"
    return error("unsafe-format", span, message, "this is a fault in `icm fmt`; please report it")


def unwritable_file(span: Span, reason: str) -> Diagnostic:
    hint = "check that the file and its folder may be written to, and that the disk has room"
    return error("unwritable-file", span, f"cannot write `{span.file}`: {reason}", hint)
