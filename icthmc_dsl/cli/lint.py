"""Check models, and their data, without running them."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from icthmc_dsl.cli import options
from icthmc_dsl.cli.status import Exit
from icthmc_dsl.diagnostics import Diagnostic, formats
from icthmc_dsl.diagnostics.catalogue.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="a .icm file, a folder of them, or a PRISM model"
    )
    options.add_overrides(parser)
    options.add_queries(parser)
    parser.add_argument(
        "--format", choices=("text", "json", "github"), default="text", help="(default: text)"
    )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")


def execute(arguments: argparse.Namespace) -> Exit:
    from icthmc_dsl.analysis.options import Options
    from icthmc_dsl.linter import lint_file

    files = options.model_files(arguments)
    added = Options.of(arguments.properties, arguments.spread, arguments.query)
    # Models that share a table would repeat its mistakes.
    found = list(
        dict.fromkeys(
            d
            for file in files
            for d in lint_file(file, arguments.data, dict(arguments.set), arguments.sheet, added)
        )
    )
    sys.stdout.writelines(_formatted(found, arguments.format).splitlines(keepends=True))
    sys.stdout.flush()
    counts = Counter(each.severity for each in found)
    if arguments.format == "text":
        totals = (
            count(len(files), "file"),
            count(counts["error"], "error"),
            count(counts["warning"], "warning"),
        )
        print("\n" * bool(found) + "checked {}: {}, {}".format(*totals), file=sys.stderr)
    return Exit.ERRORS if counts["error"] or (arguments.strict and counts["warning"]) else Exit.DONE


def _formatted(found: Sequence[Diagnostic], style: str) -> str:
    if style == "text":
        is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        return formats.as_text(found, colour=sys.stdout.isatty() and not is_plain)
    return formats.as_json(found) if style == "json" else formats.as_github(found)
