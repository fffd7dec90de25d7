"""The families that a model may name, with their parameters and what those may be."""

from collections.abc import Callable, Mapping

import numpy as np

from icthmc_dsl.model.outputs import circular, continuous, counts
from icthmc_dsl.model.outputs.discrete import SUM_SLACK, Constant
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter, Rule
from icthmc_dsl.model.outputs.normal import Normal
from icthmc_dsl.records import dataclass


# Named, since a model with lambdas could not be pickled.
def _is_positive(value: Parameter) -> object:
    return value > 0


def _is_not_negative(value: Parameter) -> object:
    return value >= 0


def _is_whole(value: Parameter) -> object:
    return (value >= 0) & (value == np.floor(value))


def _is_probability(value: Parameter) -> object:
    return (value >= 0) & (value <= 1)


def _is_chance(value: Parameter) -> object:
    return (value > 0) & (value <= 1)


def _is_correlation(value: Parameter) -> object:
    return np.abs(value) < 1


def _is_at_most_one(total: Parameter) -> object:
    return total <= 1 + SUM_SLACK


def _is_at_least_one(total: Parameter) -> object:
    return total >= 1 - SUM_SLACK


FINITE = Rule("a finite number", np.isfinite)
POSITIVE = Rule("positive", _is_positive)
NOT_NEGATIVE = Rule("0 or more", _is_not_negative)
WHOLE = Rule("a whole number, 0 or more", _is_whole)
PROBABILITY = Rule("between 0 and 1", _is_probability)
CHANCE = Rule("above 0 and at most 1", _is_chance)
CORRELATION = Rule("above -1 and below 1", _is_correlation)
AT_MOST_ONE = Rule("able to be 1", _is_at_most_one)  # for a sum of lower ends
AT_LEAST_ONE = Rule("able to be 1", _is_at_least_one)
VALUE = Rule("a finite number or a label", np.isfinite, takes_label=True)


@dataclass(frozen=True)
class Family:
    """`build` takes the parameters, by name or in this order."""

    build: Callable[..., Distribution]
    parameters: Mapping[str, Rule]


# Categorical, Mixture, MultivariateNormal and Density have arguments of their own forms.
FAMILIES: Mapping[str, Family] = {
    "Normal": Family(Normal, {"mean": FINITE, "sd": POSITIVE}),
    "LogNormal": Family(continuous.LogNormal, {"meanlog": FINITE, "sdlog": POSITIVE}),
    "Exponential": Family(continuous.Exponential, {"rate": POSITIVE}),
    "Gamma": Family(continuous.Gamma, {"shape": POSITIVE, "rate": POSITIVE}),
    "Weibull": Family(continuous.Weibull, {"shape": POSITIVE, "scale": POSITIVE}),
    "Beta": Family(continuous.Beta, {"a": POSITIVE, "b": POSITIVE}),
    "Uniform": Family(continuous.Uniform, {"low": FINITE, "high": FINITE}),
    "StudentT": Family(continuous.StudentT, {"df": POSITIVE, "loc": FINITE, "scale": POSITIVE}),
    "VonMises": Family(circular.VonMises, {"mean": FINITE, "kappa": NOT_NEGATIVE}),
    "Poisson": Family(counts.Poisson, {"mean": NOT_NEGATIVE}),
    "Binomial": Family(counts.Binomial, {"n": WHOLE, "p": PROBABILITY}),
    "Bernoulli": Family(counts.Bernoulli, {"p": PROBABILITY}),
    "NegativeBinomial": Family(counts.NegativeBinomial, {"size": POSITIVE, "p": CHANCE}),
    "Constant": Family(Constant, {"value": VALUE}),
}
