"""The --plot option of `icm run`, `icm fit` and `icm explain`."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue.formatting import unwritable_file

if TYPE_CHECKING:
    from icthmc_dsl.api import Results

_ENDINGS = (".png", ".svg", ".pdf")


def add_file(parser: argparse.ArgumentParser, what: str = "the results") -> None:
    parser.add_argument("--plot", metavar="FILE", type=_target, help=f"draw {what} as png, svg or pdf")


def configure(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    parser.add_argument("--plot-subject", metavar="ID", help="draw only this subject")


def check(arguments: argparse.Namespace) -> None:
    if arguments.plot_subject is not None and not arguments.plot:
        arguments.wrong_usage("--plot-subject needs --plot FILE")


def write(results: "Results", arguments: argparse.Namespace) -> None:
    try:
        figure = results.plot(subject=arguments.plot_subject)
    except ValueError as failure:
        arguments.wrong_usage(str(failure))
    save(figure, arguments.plot)


def save(figure: Any, path: Path) -> None:
    from icthmc_dsl.report.files import write_atomically
    from icthmc_dsl.report.plots import rendered

    try:
        write_atomically(path, rendered(figure, path.suffix[1:].lower()))
    except OSError as failure:
        raise ModelError(unwritable_file(Span(str(path)), failure.strerror or "")) from None


def _target(text: str) -> Path:
    """Checked before the run, which may be long."""
    from icthmc_dsl.report.files import can_write

    path = Path(text)
    if path.suffix.lower() not in _ENDINGS:
        raise argparse.ArgumentTypeError(f"`{text}` must end in .png, .svg or .pdf")
    if not os.path.isdir(path.parent):
        raise argparse.ArgumentTypeError(f"there is no folder `{path.parent}`; create it first")
    if not can_write(path):
        raise argparse.ArgumentTypeError(f"cannot write `{text}`; choose another name or folder")
    return path
