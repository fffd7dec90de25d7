"""Arguments that every subcommand on one model takes."""

import argparse
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from icthmc_dsl.api import Model


class Assignments(argparse.Action):
    """Gathers NAME=VALUE pairs. A second value for a name may be meant as a sweep, so it is refused."""

    def __call__(self, _: object, arguments: argparse.Namespace, text: Any, option: object = None) -> None:
        values = dict(getattr(arguments, self.dest))
        # PRISM's users write `a=1,b=2`. A comma inside a formula's brackets is followed by a closing one.
        for each in re.split(r",(?=\s*\w+\s*=[^()]*(?:\(|$))", text):
            name, _, value = (part.strip() for part in each.partition("="))
            if not (name and value):
                raise argparse.ArgumentError(self, f"write NAME=VALUE, as in N=100, not {each!r}")
            if values.setdefault(name, value) != value:
                both = f"`{name}` is given both {values[name]} and {value}"
                raise argparse.ArgumentError(self, f"{both}; a run takes one value, so run once for each")
        setattr(arguments, self.dest, list(values.items()))


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .icm file, or a PRISM model")
    add_overrides(parser)


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", metavar="FILE", help="a table, in place of the model's `data` line")
    parser.add_argument("--sheet", metavar="NAME", help="the sheet to read, if the table is a workbook")
    add_additions(parser)


def add_additions(parser: argparse.ArgumentParser) -> None:
    add_assignments(parser, "--set", "override a `const`, or give one of PRISM's its value")
    parser.add_argument("--properties", metavar="FILE", help="PRISM's properties, to ask as queries")
    parser.add_argument(
        "--spread", metavar="X%", help="a margin on the rate of every transition, such as 10%%"
    )


def add_queries(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--query", metavar="NAME", action="append", help="keep only this query; may be repeated"
    )


def add_tolerance(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tol", metavar="X", type=float, default=1e-6, help="the tolerance (default: 1e-6)")


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", metavar="N", type=int, help="the number of threads (default: all cores)")
    parser.add_argument("--scheduler", metavar="URL", help="run on the workers of this Dask scheduler")


def check_workers(arguments: argparse.Namespace, tol: float = 1e-6) -> None:
    from icthmc_dsl.api import check_settings

    try:
        check_settings(tol, arguments.jobs)
    except ValueError as failure:
        arguments.wrong_usage(str(failure))


def client(arguments: argparse.Namespace) -> AbstractContextManager[Any]:
    """Of the scheduler, or None."""
    from icthmc_dsl.runner.cluster import connected

    return nullcontext() if arguments.scheduler is None else connected(arguments.scheduler)


def add_fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fit", metavar="FIT.json", help="the saved values of the model's `fit(x)` numbers")


def add_level(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--level", metavar="X", type=_level, help="of a fit's limits (default: 0.95)")


def level(arguments: argparse.Namespace) -> dict[str, Any]:
    """As keyword arguments: a saved fit has its own default."""
    given = getattr(arguments, "level", None)
    return {} if given is None else {"level": given}


def add_minimiser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--minimiser",
        choices=("cheapest", "cvxpy"),
        default="cheapest",
        help="cvxpy makes a linear programme of every uncertain row, which is slow (default: cheapest)",
    )


def add_assignments(parser: argparse.ArgumentParser, option: str, effect: str) -> None:
    parser.add_argument(
        option,
        metavar="NAME=VALUE",
        action=Assignments,
        default=[],
        help=f"{effect}; may be repeated",
    )


def model_files(arguments: argparse.Namespace) -> list[Path]:
    """The files among `paths`, and the models under its folders, except in hidden ones."""
    files = []
    for path in map(Path, arguments.paths):
        found = _models_under(path) if path.is_dir() else [path]
        if not found:
            arguments.wrong_usage(f"there is no .icm file under {path}")
        files += found
    return list(dict.fromkeys(files))


def _models_under(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*.icm") if not path.is_dir())
    return sorted(p for p in paths if not any(part.startswith(".") for part in p.relative_to(folder).parts))


def load_model(arguments: argparse.Namespace, queries: Sequence[str] | None) -> "Model":
    from icthmc_dsl.api import ModelError, load
    from icthmc_dsl.report.progress import Progress, say

    try:
        with Progress(True, "reading the model and building its states"):
            model = load(
                arguments.model,
                dict(arguments.set),
                properties=arguments.properties,
                spread=arguments.spread,
                queries=queries,
            )
    except ModelError as failure:
        for found in failure.diagnostics:
            if found.code == "unknown-query":
                arguments.wrong_usage(f"{found.message}; {found.hint}")
        raise
    if getattr(arguments, "fit", None) is not None:
        model = model.load_fit(arguments.fit, **level(arguments))
    elif level(arguments):
        model = model._at_level(arguments.level)
    for diagnostic in model.diagnostics:
        say(f"{diagnostic}\n")
    return model


def _level(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"write a number between 0 and 1, such as 0.95, not {text!r}")
