"""Answer a model's queries."""

import argparse
import sys
from typing import TYPE_CHECKING

from icthmc_dsl.cli import options, output, plot
from icthmc_dsl.cli.status import Exit

if TYPE_CHECKING:
    from icthmc_dsl.api import Results

_MOST_MESSAGES = 20


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--tol", metavar="X", type=float, default=1e-6, help="the tolerance (default: 1e-6)")
    parser.add_argument("--jobs", metavar="N", type=int, default=1, help="the number of workers (default: 1)")
    output.configure(parser)
    plot.configure(parser)


def execute(arguments: argparse.Namespace) -> Exit:
    from icthmc_dsl.api import check_settings

    plot.check(arguments)
    try:
        check_settings(arguments.tol, arguments.jobs)
    except ValueError as failure:
        arguments.wrong_usage(str(failure))
    model = options.load_model(arguments)
    output.check(arguments, model)
    results = model.run(arguments.data, arguments.tol, arguments.jobs)
    output.write(results, arguments)
    if results.summary:
        print(results.summary, file=sys.stderr)
    for message in _messages(results):
        print(message, file=sys.stderr)
    if arguments.plot:
        plot.write(results, arguments)
    return Exit.SHORTFALL if results.count("impossible") or results.count("loose") else Exit.DONE


def _messages(results: "Results") -> list[str]:
    notes = [found for found in results.diagnostics if found.severity == "note"]
    impossible = [found for found in results.diagnostics if found.severity != "note"]
    messages = [f"\n{diagnostic}" for diagnostic in notes + impossible[:_MOST_MESSAGES]]
    if (hidden := len(impossible) - _MOST_MESSAGES) > 0:
        messages.append(f"\nwarning: the status column marks {hidden:,} more of the subjects as impossible")
    if loose := results.count("loose"):
        messages.append(
            f"warning: in {loose:,} of the rows the bounds hold, but the error is above the tolerance"
        )
    if not results:
        messages.append("note: the model has no queries; add one, such as `query now = P(STATE at last)`")
    return messages
