"""The families that a model may name, with their parameters and what those may be."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model.outputs.discrete import Categorical, Constant
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter
from icthmc_dsl.model.outputs.normal import Normal


@dataclass(frozen=True)
class Rule:
    requirement: str  # completes "sd must be ..."
    test: Callable[[Parameter], object]  # entry by entry
    takes_label: bool = False  # whether text may stand in place of the number

    def holds(self, value: Parameter | str) -> bool:
        if isinstance(value, str):
            return self.takes_label
        return bool(np.all(np.isfinite(value) & np.asarray(self.test(value))))


FINITE = Rule("a finite number", np.isfinite)
POSITIVE = Rule("positive", lambda value: value > 0)
PROBABILITY = Rule("between 0 and 1", lambda value: (value >= 0) & (value <= 1))
VALUE = Rule("a finite number or a label", np.isfinite, takes_label=True)


@dataclass(frozen=True)
class Family:
    """`build` takes the parameters, by name or in this order.

    A labelled family has none. Its `build` takes one mapping from labels to probabilities, which
    must each meet PROBABILITY and together `adds_up_to_one`.
    """

    build: Callable[..., Distribution]
    parameters: Mapping[str, Rule]
    is_labelled: bool = False


FAMILIES: Mapping[str, Family] = {
    "Normal": Family(Normal, {"mean": FINITE, "sd": POSITIVE}),
    "Categorical": Family(Categorical, {}, is_labelled=True),
    "Constant": Family(Constant, {"value": VALUE}),
}
