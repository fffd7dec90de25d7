"""Serve an editor over standard input and output."""

import argparse
import sys

from icthmc_dsl.cli.status import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="changes nothing; some editors pass it")


def execute(arguments: argparse.Namespace) -> Exit:
    try:
        from pygls.lsp.server import LanguageServer  # noqa: F401
    except ImportError:
        remedy = "install this package with its `lsp` extra, or run: pip install 'pygls>=3,<4'"
        print(f"error: `icm lsp` needs pygls; {remedy}", file=sys.stderr)
        return Exit.ERRORS
    from icthmc_dsl.editor.server import server

    with open(sys.stdout.fileno(), "wb", closefd=False) as output:  # pygls closes what it is given
        server.start_io(stdout=output)
    return Exit.DONE
