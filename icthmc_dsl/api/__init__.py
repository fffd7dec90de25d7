"""The Python interface: text to a model, and a model to results."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from icthmc_dsl.analysis import examine
from icthmc_dsl.analysis.options import Options, read_model
from icthmc_dsl.api.fit import Fit
from icthmc_dsl.api.model import Model, checked
from icthmc_dsl.data import Data, chain_from_matrices
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.linter import lint_text
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.report import QueryResult, Results
from icthmc_dsl.report.explanation import Explanation
from icthmc_dsl.runner import ClusterError, Monitor, check_settings

__all__ = [
    "ClusterError",
    "Diagnostic",
    "Explanation",
    "Fit",
    "Model",
    "ModelError",
    "Monitor",
    "QueryResult",
    "Results",
    "check_settings",
    "compile",
    "from_matrices",
    "lint",
    "load",
]


Constants = Mapping[str, float | str]


def compile(
    text: str, constants: Constants | None = None, *, queries: str | Iterable[str] | None = None
) -> Model:
    """The model that the text states. Raises ModelError.

    `constants` override its `const` lines. `queries` names the only ones to keep.
    """
    if not isinstance(text, str):
        raise TypeError(f"compile takes a model's text, not a {type(text).__name__}; for a file, use load")
    return _model(text, "<string>", constants, options=Options.of(None, None, queries))


def load(
    path: str | PathLike[str],
    constants: Constants | None = None,
    *,
    properties: str | PathLike[str] | None = None,
    spread: str | None = None,
    queries: str | Iterable[str] | None = None,
) -> Model:
    """Like `compile`, for a .icm file or a PRISM model. A `data` or `import` line is relative to that file.

    `properties` is a file of PRISM's properties. `spread`, such as "10%", is a margin on each rate.
    """
    text, options = read_model(Path(path), Options.of(properties, spread, queries))
    return _model(text, str(path), constants, options=options)


def lint(
    text: str, data: Data | None = None, constants: Constants | None = None, sheet: str | None = None
) -> list[Diagnostic]:
    """The errors and warnings that `icm lint` gives, with positions in the text. Mistakes never raise."""
    if not isinstance(text, str):
        raise TypeError(f"lint takes a model's text, not a {type(text).__name__}")
    return lint_text(text, "<string>", data, constants, sheet)


def from_matrices(
    lower: Any,
    upper: Any,
    states: Sequence[str] | None = None,
    source: str = "",
    constants: Constants | None = None,
    *,
    sets: Mapping[str, Any] | None = None,
    functions: Mapping[str, Any] | None = None,
    initial: Any = None,
) -> Model:
    """A model whose rate from state i to state j lies between `lower[i, j]` and `upper[i, j]`.

    The matrices are dense or scipy.sparse. Their diagonals follow from the rest, and are not used.
    `states` defaults to s0, s1, ... `source` is model text for everything but the states and rates.
    `sets` maps names to booleans, row numbers or names of states, and `functions` to a number for each state.
    `initial` is a probability for each state, or the pair `(lower, upper)` of such arrays.
    """
    return _model(
        source, "<source>", constants, chain_from_matrices(lower, upper, states, sets, functions, initial)
    )


def _model(
    text: str,
    file: str,
    constants: Constants | None,
    chain: Chain | None = None,
    options: Options | None = None,
) -> Model:
    return checked(
        examine(text, file=file, constants=constants, chain=chain, options=options, may_be_partial=True)
    )
