"""Arguments that every subcommand on one model takes."""

import argparse
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from icthmc_dsl.api import Model


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .icm file")
    parser.add_argument("--data", metavar="FILE", help="a CSV table, in place of the model's `data` line")
    parser.add_argument(
        "--set",
        metavar="NAME=VALUE",
        type=_assignment,
        action="append",
        default=[],
        help="override a `const`; may be repeated",
    )


def load_model(arguments: argparse.Namespace) -> "Model":
    from icthmc_dsl.api import load

    model = load(arguments.model, dict(arguments.set))
    for diagnostic in model.diagnostics:
        print(diagnostic, end="\n\n", file=sys.stderr)
    return model


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, as in N=100, not {text!r}")
    return name, value
