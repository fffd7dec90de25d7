"""Estimate a model's `fit(x)` numbers from its table."""

import argparse
import sys

from icthmc_dsl.cli import options, output, plot
from icthmc_dsl.cli.status import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_level(parser)
    options.add_workers(parser)
    parser.add_argument(
        "--format", choices=("table", "json", "markdown", "latex"), help="of standard output (default: table)"
    )
    parser.add_argument(
        "--output",
        metavar="FIT.json",
        help="also save the fit, for `icm run --fit`; or its table, as .md or .tex",
    )
    output.add_digits(parser)
    plot.add_file(parser, "observed against expected prevalence and survival")


def execute(arguments: argparse.Namespace) -> Exit:
    from icthmc_dsl.api import ClusterError
    from icthmc_dsl.report import Progress

    options.check_workers(arguments)
    try:
        with Progress(True):
            model = options.load_model(arguments, queries=())
            output.check_saved_fit(arguments, model)
            with options.client(arguments) as client:
                settings = {"jobs": arguments.jobs, "client": client, "sheet": arguments.sheet}
                fit = model.fit(arguments.data, **options.level(arguments), **settings)
    except ClusterError as failure:
        print(f"error: {failure}", file=sys.stderr)
        return Exit.ERRORS
    output.write_fit(fit, arguments)
    if fit.summary:
        print(fit.summary, file=sys.stderr)
    if arguments.plot:
        plot.save(fit.plot(), arguments.plot)
    return Exit.SHORTFALL if fit.has_warnings else Exit.DONE
