"""The icm command. Each subcommand is a module with `configure(parser)` and `execute(arguments)`."""

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence

from icthmc_dsl.cli import explain, fit, fmt, interrupts, lint, lsp, plan, run, simulate, streams
from icthmc_dsl.cli.status import Exit
from icthmc_dsl.diagnostics import ModelError

_SUBCOMMANDS = {
    "run": run,
    "fit": fit,
    "explain": explain,
    "plan": plan,
    "simulate": simulate,
    "lint": lint,
    "fmt": fmt,
    "lsp": lsp,
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours
        _collect_less()
    streams.prepare()
    try:
        try:
            return _dispatch(argv)
        finally:
            sys.stdout.flush()
    except OSError as failure:
        return streams.abandon(failure)


def _dispatch(argv: Sequence[str] | None) -> int:
    try:
        arguments = _parser().parse_args(argv)
        if argv is None and arguments.execute in (run.execute, fit.execute, explain.execute):
            interrupts.watch()
        return arguments.execute(arguments)
    except ModelError as failure:
        print(failure, file=sys.stderr)
        return Exit.ERRORS
    except KeyboardInterrupt:
        if argv is None:
            interrupts.leave()
        print("interrupted", file=sys.stderr)
        return Exit.INTERRUPTED
    except MemoryError:
        print("error: out of memory; run fewer subjects or queries at once", file=sys.stderr)
        return Exit.ERRORS


def _collect_less() -> None:
    """Searching the imported modules for garbage, as they load and at exit, takes a tenth of a lint."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _parser() -> argparse.ArgumentParser:
    description = "Guaranteed bounds for imprecise continuous-time hidden Markov chains."
    parser = argparse.ArgumentParser(prog="icm", description=description)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _SUBCOMMANDS.items():
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        subparser.set_defaults(execute=module.execute, wrong_usage=subparser.error)
        module.configure(subparser)
    return parser
