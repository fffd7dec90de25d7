"""What each state emits, and how likely that makes a reading."""

from icthmc_dsl.model.outputs.credal import CredalCategorical
from icthmc_dsl.model.outputs.credal_mixture import CredalMixture
from icthmc_dsl.model.outputs.density import Density
from icthmc_dsl.model.outputs.discrete import Categorical, Constant, adds_up_to_one
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter, Rule
from icthmc_dsl.model.outputs.families import FAMILIES, FINITE, PROBABILITY
from icthmc_dsl.model.outputs.imprecise import Imprecise, Ranged
from icthmc_dsl.model.outputs.mixture import Mixture
from icthmc_dsl.model.outputs.multivariate import MultivariateNormal
from icthmc_dsl.model.outputs.normal import Normal
from icthmc_dsl.model.outputs.output import Output, Part
from icthmc_dsl.model.outputs.varying import BadRow, Varying, varies

__all__ = [
    "FAMILIES",
    "FINITE",
    "PROBABILITY",
    "BadRow",
    "Categorical",
    "Constant",
    "CredalCategorical",
    "CredalMixture",
    "Density",
    "Distribution",
    "Imprecise",
    "Mixture",
    "MultivariateNormal",
    "Normal",
    "Output",
    "Parameter",
    "Part",
    "Ranged",
    "Rule",
    "Varying",
    "adds_up_to_one",
    "varies",
]
