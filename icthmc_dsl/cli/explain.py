"""Show where the width of one result comes from."""

import argparse

from icthmc_dsl.cli import options, plot
from icthmc_dsl.cli.status import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--query", metavar="NAME", required=True, help="one of the model's queries")
    parser.add_argument("--subject", metavar="ID", help="the subject (default: the one with the widest row)")
    options.add_assignments(parser, "--at", "choose a loop variable's value (default: the widest row's)")
    options.add_fit(parser)
    options.add_level(parser)
    options.add_tolerance(parser)
    options.add_minimiser(parser)
    plot.add_file(parser)


def execute(arguments: argparse.Namespace) -> Exit:
    from icthmc_dsl.report import Progress

    with Progress(True):
        model = options.load_model(arguments, [arguments.query])
        try:
            found = model.explain(
                arguments.query,
                arguments.data,
                arguments.subject,
                dict(arguments.at),
                arguments.tol,
                arguments.sheet,
                arguments.minimiser,
            )
        except ValueError as failure:
            arguments.wrong_usage(str(failure))
    print(found)
    if arguments.plot:
        plot.save(found.plot(), arguments.plot)
    return Exit.DONE
