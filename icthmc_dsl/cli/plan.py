"""Show what the compiler makes of a model, without running it."""

import argparse
import sys

from icthmc_dsl.cli import options
from icthmc_dsl.cli.status import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_queries(parser)
    options.add_fit(parser)
    options.add_minimiser(parser)


def execute(arguments: argparse.Namespace) -> Exit:
    model = options.load_model(arguments, arguments.query)
    sys.stdout.write(model.plan(arguments.data, arguments.sheet, arguments.minimiser))
    return Exit.DONE
