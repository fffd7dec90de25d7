"""Guaranteed bounds for imprecise continuous-time hidden Markov chains."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
    "compile",
    "from_matrices",
    "lint",
    "load",
]

if TYPE_CHECKING:
    from icthmc_dsl.api import (
        ClusterError,
        Diagnostic,
        Explanation,
        Fit,
        Model,
        ModelError,
        Monitor,
        QueryResult,
        Results,
        compile,
        from_matrices,
        lint,
        load,
    )


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command can parse its arguments before numpy is imported.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module("icthmc_dsl.api"), name)
    return value


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext icthmc_dsl` calls this."""
    import_module("icthmc_dsl.notebook").register(shell)


def __dir__() -> list[str]:
    return __all__
