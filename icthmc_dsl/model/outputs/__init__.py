"""What each state emits, and how likely that makes a reading."""

from icthmc_dsl.model.outputs.discrete import Categorical, Constant, adds_up_to_one
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter
from icthmc_dsl.model.outputs.families import FAMILIES, PROBABILITY, Family, Rule
from icthmc_dsl.model.outputs.normal import Normal
from icthmc_dsl.model.outputs.output import Output, Part

__all__ = [
    "FAMILIES",
    "PROBABILITY",
    "Categorical",
    "Constant",
    "Distribution",
    "Family",
    "Normal",
    "Output",
    "Parameter",
    "Part",
    "Rule",
    "adds_up_to_one",
]
