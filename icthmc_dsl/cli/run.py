"""Answer a model's queries."""

import argparse
import sys
from typing import TYPE_CHECKING, cast

from icthmc_dsl.cli import options, output, plot
from icthmc_dsl.cli.status import Exit
from icthmc_dsl.diagnostics.catalogue.wording import listing

if TYPE_CHECKING:
    from icthmc_dsl.api import Model, Results
    from icthmc_dsl.report.spooled import SpooledResults

_MOST_MESSAGES = 20  # of each kind; a cohort may have one for every subject, and they would bury the results
_PROVED = (
    "`lower` and `upper` are proved for every chain with constant rates. `attained_lower` and "
    "`attained_upper` were found by a search. Each true bound lies between its two, "
    "and `loose` says that they are further apart than the tolerance"
)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_queries(parser)
    options.add_tolerance(parser)
    options.add_minimiser(parser)
    options.add_fit(parser)
    options.add_level(parser)
    options.add_workers(parser)
    output.configure(parser)
    plot.configure(parser)


def execute(arguments: argparse.Namespace) -> Exit:
    from icthmc_dsl.api import ClusterError
    from icthmc_dsl.report import Progress

    plot.check(arguments)
    options.check_workers(arguments, arguments.tol)
    try:
        with Progress(True):
            model = options.load_model(arguments, arguments.query)
            output.check(arguments, model)
            results = _results(model, arguments)
    except ClusterError as failure:
        print(f"error: {failure}", file=sys.stderr)
        return Exit.ERRORS
    output.write(results, arguments)
    if results.summary:
        print(results.summary, file=sys.stderr)
    for message in _messages(results, model.has_constant_rates):
        print(message, file=sys.stderr)
    if model.skipped:
        print(f"warning: there is no row for {listing(model.skipped)}, as said above", file=sys.stderr)
    if arguments.plot:
        plot.write(cast("Results", results), arguments)
    is_loose = results.count("loose") and not model.has_constant_rates
    return Exit.SHORTFALL if results.count("impossible") or is_loose or model.skipped else Exit.DONE


def _results(model: "Model", arguments: argparse.Namespace) -> "Results | SpooledResults":
    settings = {name: getattr(arguments, name) for name in ("data", "tol", "sheet", "minimiser")}
    with options.client(arguments) as client:
        if client is None or arguments.plot or not output.is_row_by_row(arguments):
            return model.run(**settings, jobs=arguments.jobs, client=client)
        from icthmc_dsl.report.spooled import SpooledResults

        return SpooledResults(model.stream(**settings, client=client))


def _messages(results: "Results | SpooledResults", has_constant_rates: bool) -> list[str]:
    notes = [found for found in results.diagnostics if found.severity == "note"]
    impossible = [found for found in results.diagnostics if found.code == "impossible"]
    warnings = [
        found for found in results.diagnostics if found.severity != "note" and found.code != "impossible"
    ]
    messages = [f"\n{found}" for found in warnings[:_MOST_MESSAGES] + notes + impossible[:_MOST_MESSAGES]]
    if (hidden := len(warnings) - _MOST_MESSAGES) > 0:
        messages.append(f"\nwarning: the table has {hidden:,} more warnings")
    if (hidden := len(impossible) - _MOST_MESSAGES) > 0:
        messages.append(f"\nwarning: the status column marks {hidden:,} more of the subjects as impossible")
    if has_constant_rates:
        messages += [
            f"note: {text}" for text in [_PROVED] * ("attained_lower" in results.columns) + results.caveats
        ]
    elif loose := results.count("loose"):
        messages.append(
            f"warning: in {loose:,} of the rows the bounds hold, but the error is above the tolerance"
        )
    if not results:
        messages.append("note: the model has no queries; add one, such as `query now = P(STATE at last)`")
    return messages
