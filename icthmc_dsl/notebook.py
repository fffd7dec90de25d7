"""The `%%icm` cell magic, for IPython and Jupyter."""

import shlex
import sys
from typing import Any, get_args

from icthmc_dsl.api import ModelError, Results, compile
from icthmc_dsl.cli.options import Assignments
from icthmc_dsl.model.chain.minimisers import Minimiser


def register(shell: Any) -> None:
    from IPython.core.error import UsageError
    from IPython.core.magic_arguments import argument, magic_arguments

    @magic_arguments(name="%icm")
    @argument("name", nargs="?", help="a variable to hold the model")
    @argument("--data", help="a variable that holds a frame, a dict of columns or a path")
    @argument("--set", action=Assignments, default=[], metavar="NAME=VALUE", help="override a constant")
    @argument("--query", action="append", metavar="NAME", help="keep only this query")
    @argument("--tol", type=float, default=1e-6)
    @argument("--minimiser", choices=get_args(Minimiser), default="cheapest")
    @argument("--no-run", action="store_true", help="only compile the model")
    def icm(line: str, cell: str) -> Results | None:
        """Compile the cell as a model, and show the results of its queries."""
        try:
            options = icm.parser.parse_args(shlex.split(line))  # IPython's own splitting keeps quotes
        except ValueError as mistake:
            raise UsageError(f"cannot split the options: {mistake}") from None
        if options.name and not options.name.isidentifier():
            raise UsageError(f"`{options.name}` cannot be the name of a variable")
        if options.data and options.data not in shell.user_ns:
            raise UsageError(f"--data takes the name of a variable, and there is no `{options.data}`")
        try:
            return _run(cell, options, shell.user_ns)
        except (ModelError, TypeError, ValueError) as mistake:
            raise UsageError(f"\n{mistake}") from None  # stops the notebook, without a traceback

    shell.register_magic_function(icm, "cell")


def _run(cell: str, options: Any, variables: dict[str, Any]) -> Results | None:
    model = compile(cell, dict(options.set), queries=options.query)
    data = variables[options.data] if options.data else None
    if options.name:
        variables[options.name] = model
    for warning in model.diagnostics:
        print(warning, file=sys.stderr)
    if options.no_run or not model.queries:
        return None
    results = model.run(data, options.tol, minimiser=options.minimiser)
    for warning in results.diagnostics:
        print(warning, file=sys.stderr)
    return results
