"""The functions that only the formulas of likelihoods use, in floats. scipy is slow to import."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _scipy(name: str) -> Callable[[Any], Any]:
    def function(values: Any) -> Any:
        from scipy import special

        return getattr(special, name)(values)

    return function


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "lgamma": _scipy("gammaln"),
    "ndtr": _scipy("ndtr"),
    "log1p": _scipy("log1p"),
    "log_i0": lambda values: np.log(_scipy("i0e")(values)) + np.abs(values),
}
