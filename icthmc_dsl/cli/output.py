"""Where the results go, and in what format."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue.formatting import unwritable_file

if TYPE_CHECKING:
    from icthmc_dsl.api import Fit, Model, Results
    from icthmc_dsl.report.spooled import SpooledResults

_FORMATS = ("table", "csv", "json", "xlsx", "markdown", "latex")
_PAPER_ENDINGS = {"md": "markdown", "markdown": "markdown", "tex": "latex", "latex": "latex"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=_FORMATS, help="(default: the output's ending, else table)")
    parser.add_argument("--output", metavar="FILE", help="write the results here, not to standard output")
    add_digits(parser)


def add_digits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--digits", metavar="N", type=_digits, help="round outwards to N significant digits")


def _digits(text: str) -> int:
    from icthmc_dsl.report.rounding import MOST_DIGITS

    if not text.isdecimal() or not 1 <= int(text) <= MOST_DIGITS:
        raise argparse.ArgumentTypeError(f"`{text}` must be a whole number from 1 to {MOST_DIGITS}")
    return int(text)


def check(arguments: argparse.Namespace, model: "Model") -> None:
    """Before the run, so that no work is lost."""
    if arguments.output is None:
        if arguments.format == "xlsx":
            arguments.wrong_usage("--format xlsx needs --output FILE")
        return
    _check_target(arguments, model, arguments.fit)
    if _ending(arguments) == "xlsx" and _format(arguments) != "xlsx":
        arguments.wrong_usage(
            f"--format {arguments.format} is text, which a file ending in .xlsx cannot hold"
        )


def check_saved_fit(arguments: argparse.Namespace, model: "Model") -> None:
    if arguments.format == "json" and arguments.digits:
        arguments.wrong_usage("--format json is the saved fit, which keeps every digit; leave out --digits")
    if arguments.output is None:
        return
    _check_target(arguments, model)
    if _ending(arguments) in ("csv", "xlsx"):
        arguments.wrong_usage("a saved fit is JSON; end --output in .json, or in .md or .tex for its table")


def _check_target(arguments: argparse.Namespace, model: "Model", fit: str | None = None) -> None:
    from icthmc_dsl.report.files import can_write

    path = Path(arguments.output)
    tables = filter(None, (model._specification.data, *model._specification.lookups))
    if path.is_dir() or not path.parent.is_dir():
        arguments.wrong_usage(f"--output needs a file in a folder that exists, not {arguments.output!r}")
    if not can_write(path):
        arguments.wrong_usage(f"cannot write `{path}`; choose another name or folder")
    for source in filter(
        None, (arguments.model, arguments.properties, arguments.data, fit, *(each.path for each in tables))
    ):
        if path.is_file() and os.path.exists(source) and path.samefile(source):
            arguments.wrong_usage(f"--output would overwrite the input {source}; choose another name")
    if arguments.plot and path.resolve() == Path(arguments.plot).resolve():
        arguments.wrong_usage("--output and --plot name the same file")


def is_row_by_row(arguments: argparse.Namespace) -> bool:
    return _format(arguments) not in ("table", "xlsx")


def write(results: "Results | SpooledResults", arguments: argparse.Namespace) -> None:
    render = partial(getattr(results, f"to_{_format(arguments)}"), arguments.digits)
    if arguments.output is None:
        show(render())
    else:
        save(render, arguments.output)


def write_fit(fit: "Fit", arguments: argparse.Namespace) -> None:
    def renderer(form: str) -> Callable[[], str]:
        return fit.to_json if form == "json" else partial(getattr(fit, f"to_{form}"), arguments.digits)

    if arguments.output:  # first, so that a closed pipe does not lose it
        save(renderer(_PAPER_ENDINGS.get(_ending(arguments), "json")), arguments.output)
    show(renderer(arguments.format or "table")())


def show(text: str | Iterator[str]) -> None:
    for piece in [text] if isinstance(text, str) else text:
        sys.stdout.writelines(piece.splitlines(keepends=True))  # one huge write can end short unnoticed
    sys.stdout.flush()


def save(render: Callable[[], str | bytes | Iterator[str]], path: str) -> None:
    from icthmc_dsl.report.files import write_atomically

    try:
        write_atomically(path, render())
    except (OSError, ValueError) as failure:
        reason = getattr(failure, "strerror", None) or str(failure)
        raise ModelError(unwritable_file(Span(path), reason)) from None


def _ending(arguments: argparse.Namespace) -> str:
    return Path(arguments.output or "").suffix[1:].lower()


def _format(arguments: argparse.Namespace) -> str:
    ending = _ending(arguments)
    return arguments.format or (ending if ending in _FORMATS else _PAPER_ENDINGS.get(ending, "table"))
