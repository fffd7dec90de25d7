"""Draw a cohort from one member of a model, as a table that --data reads."""

import argparse
import sys

from icthmc_dsl.cli import options
from icthmc_dsl.cli.status import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .icm file, or a PRISM model")
    parser.add_argument("--subjects", metavar="N", type=int, default=1, help="how many (default: 1)")
    parser.add_argument("--times", required=True, help="the visits: 0..10, '0..10 step 0.5' or 0,1,5")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="(default: 0)")
    options.add_assignments(parser, "--covariate", "a value, a range such as 40..70, or a list such as 0,1")
    options.add_additions(parser)
    options.add_fit(parser)
    parser.add_argument("--hidden", action="store_true", help="add the hidden state, as `true_state`")


def execute(arguments: argparse.Namespace) -> Exit:
    import numpy as np

    from icthmc_dsl.diagnostics import ModelError
    from icthmc_dsl.report.export import to_csv

    model = options.load_model(arguments, queries=())
    design = arguments.subjects, arguments.times, arguments.seed, dict(arguments.covariate)
    try:
        columns = model.simulate(*design, hidden=arguments.hidden)
    except ModelError:
        raise
    except ValueError as failure:
        arguments.wrong_usage(str(failure))
    tidy = np.frompyfunc(_tidied, 1, 1)
    text = to_csv({header: tidy(column) for header, column in columns.items()})
    sys.stdout.writelines(text.splitlines(keepends=True))
    return Exit.DONE


def _tidied(cell: float | str | None) -> float | str | None:
    """A count is written 2, not 2.0. A space keeps a label from being a formula, and still reads back."""
    if isinstance(cell, str):
        return f" {cell}" if cell.startswith(("=", "+", "-", "@")) else cell
    return int(cell) if cell is not None and cell.is_integer() and abs(cell) < 1e15 else cell
