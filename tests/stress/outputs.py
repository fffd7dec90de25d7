"""Random outputs. Each family gives a state's text, and a reading's least and greatest log likelihood."""

from functools import cache
from itertools import product
from math import exp, inf, lgamma, log, pi

import mpmath
import numpy as np
from scipy.optimize import minimize


def _log(value):
    return log(value) if value > 0 else -inf


def _normal(y, mean, sd=1.0):
    return -(((y - mean) / sd) ** 2 + log(2 * pi)) / 2 - log(sd)


def _poisson(y, mean):
    return y * log(mean) - mean - lgamma(y + 1)


def _choose(n, k):
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _student(y, a):
    return lgamma(2) - lgamma(1.5) - log(3 * pi) / 2 - 2 * log(1 + (y - a) ** 2 / 3)


def _tail(y, mean):
    return float(mpmath.log(mpmath.ncdf(mean - y)))


def _mixture(y, a):
    return float(mpmath.log(mpmath.exp(_normal(y, a)) / 4 + 3 * mpmath.exp(_normal(y, 0, 2)) / 4))


def _ends(density, y, low, high):
    """For a family whose likelihood peaks where the parameter equals the reading."""
    return min(density(y, low), density(y, high)), density(y, min(max(y, low), high))


def _categories(y, a):
    """Category 0 has [0, a/4], 1 has [1/4, 1/2] and 2 has [0, 3/4]."""
    return _log([0, 0.25, max(0, 0.5 - a / 4)][y]), _log([min(a / 4, 0.75), 0.5, 0.75][y])


# Each is (text, ordinary readings, outliers, log likelihood), for a state's number a from 1 to 4.
REALS, POSITIVES, COUNTS = [0.3, 1, 1.5, 2.5, 3.2, 4], [0.2, 1, 2.5, 4], [0, 1, 2, 4]
FAMILIES = {
    "Normal": ("Normal({a}, 1)", REALS, [-30, 25, 300], _normal),
    "censored Normal": ("Normal({a}, 1)", REALS, [-9, 30], _tail),
    "LogNormal": ("LogNormal({a}, 1)", POSITIVES, [1e-9, 1e12], lambda y, a: _normal(log(y), a) - log(y)),
    "Exponential": ("Exponential({a})", POSITIVES, [100, 900], lambda y, a: log(a) - a * y),
    "Gamma": ("Gamma({a}, 1)", POSITIVES, [1e-30, 500], lambda y, a: (a - 1) * log(y) - y - lgamma(a)),
    "Weibull": ("Weibull(2, {a})", POSITIVES, [1e-9, 20], lambda y, a: log(2 * y / a**2) - (y / a) ** 2),
    "Beta": ("Beta({a}, 1)", [0.1, 0.5, 0.9], [1e-40], lambda y, a: log(a) + (a - 1) * log(y)),
    "Uniform": ("Uniform(0, {a})", [0.5, 0.7, 1.5, 2.5], [3.5], lambda y, a: _log((y < a) / a)),
    "StudentT": ("StudentT(3, {a}, 1)", REALS, [1e9], _student),
    "Poisson": ("Poisson({a})", COUNTS, [60, 400], _poisson),
    "Binomial": (
        "Binomial(4, {a} / 5)",
        COUNTS,
        [4],
        lambda y, a: _choose(4, y) + y * log(a / 5) + (4 - y) * log(1 - a / 5),
    ),
    "Bernoulli": ("Bernoulli({a} / 4)", [0, 1], [0], lambda y, a: _log(a / 4 if y else 1 - a / 4)),
    "NegativeBinomial": (
        "NegativeBinomial(2, {a} / 5)",
        COUNTS,
        [300],
        lambda y, a: log(y + 1) + 2 * log(a / 5) + y * log(1 - a / 5),
    ),
    "Categorical": (
        "Categorical(0: {a} / 4, 1: 1 - {a} / 4)",
        [0, 1],
        [1],
        lambda y, a: _log(1 - a / 4 if y else a / 4),
    ),
    "Constant": ("Constant({a})", [1], [1], lambda y, a: _log(y == a)),
    "Mixture": ("Mixture(0.25: Normal({a}, 1), 0.75: Normal(0, 2))", REALS, [-50, 50], _mixture),
    "Density": (
        "Density(v: {a} * exp(-{a} * v), 0, infinity)",
        POSITIVES,
        [50],
        lambda y, a: log(a * exp(-a * y)),
    ),
    "imprecise Normal": (
        "Normal([{a}, {a} + 0.5], 1)",
        REALS,
        [-30, 25],
        lambda y, a: _ends(_normal, y, a, a + 0.5),
    ),
    "imprecise Poisson": (
        "Poisson([{a} - 0.5, {a} + 1])",
        COUNTS,
        [60],
        lambda y, a: _ends(_poisson, y, a - 0.5, a + 1),
    ),
    "imprecise Bernoulli": (
        "Bernoulli([({a} - 1) / 4, {a} / 4])",
        [0, 1],
        [0],
        lambda y, a: (_log((a - 1) / 4), log(a / 4)) if y else (_log(1 - a / 4), log(1 - (a - 1) / 4)),
    ),
    "imprecise Categorical": (
        "Categorical(0: [0, {a} / 4], 1: [0.25, 0.5], 2: [0, 0.75])",
        [0, 1, 2],
        [0],
        _categories,
    ),
}
BASIC = tuple(FAMILIES)


def _spread_normal(y, a):
    """The mean lies in [a, a + 0.5], and the standard deviation in [0.5, 2]."""
    nearest = min(max(y, a), a + 0.5)
    least = min(_normal(y, mean, sd) for mean in (a, a + 0.5) for sd in (0.5, 2))
    return least, _normal(y, nearest, min(max(abs(y - nearest), 0.5), 2))


def _weighted(y, a):
    own, shared = mpmath.exp(_normal(y, a)), mpmath.exp(_normal(y, 0, 2))
    return tuple(sorted(float(mpmath.log(w * own + (1 - w) * shared)) for w in (0.25, 0.75)))


def _vector(cells, a):
    """The first component's density, times the second's given the first."""
    first, second = cells.split(";")
    log_first, mean, sd = 0.0, -a, 2**0.5
    if first:
        log_first, mean, sd = _normal(float(first), a), 0.5 * (float(first) - a) - a, 1.75**0.5
    if second.startswith(">"):
        return log_first + _tail(float(second[1:]) / sd, mean / sd)
    return log_first + (_normal(float(second), mean, sd) if second else 0)


@cache
def _uncertain_vector(cells, a):
    """Over the first component's mean and variance, and the correlation."""
    first, second = cells.split(";")
    if not (first and second):
        if first.startswith(">"):
            ends = product((a, a + 0.5), (0.5, 2))
            tails = [_tail(float(first[1:]) / sd, mean / sd) for mean, sd in ends]
            return min(tails), max(tails)
        return _spread_normal(float(first), a) if first else _vector(cells, a)
    x, y = float(first), (float(second) + a) / 2**0.5

    def density(member):
        mean, sd, rho = member
        return _normal(x, mean, sd) + _normal(y, rho * (x - mean) / sd, (1 - rho**2) ** 0.5) - log(2) / 2

    box = [(a, a + 0.5), (0.5, 2), (-0.2, 0.6)]

    def least(sign):
        options = {"jac": "3-point", "bounds": box, "options": {"ftol": 0, "gtol": 1e-9}}
        return min(minimize(lambda m: sign * density(m), each, **options).fun for each in product(*box))

    return least(1), -least(-1)


def _uncertain_density(y, a):
    """An exponential, whose rate lies in [a / 2, 2 a]."""
    logs = [log(rate) - rate * y for rate in (a / 2, 2 * a, np.clip(1 / y, a / 2, 2 * a))]
    return min(logs), max(logs)


# These need the parameters or the second column of a `DressedModel`.
FAMILIES |= {
    "vector": (
        "MultivariateNormal([{a}, -{a}], [[1, 0.5], [0.5, 2]])",
        ["1;-1", "2.5;-4", "3.2;", ";-2", "1.5;>-2", ";>0"],
        ["25;30", "-30;>9"],
        _vector,
    ),
    "uncertain vector": (
        "MultivariateNormal([[{a}, {a} + 0.5], -{a}], "
        "[[[0.25, 4], correlation([-0.2, 0.6])], [correlation([-0.2, 0.6]), 2]])",
        ["1;-1", "2.5;-4", "4.2;-2", "3.2;", ";-2", ">2;", ";>0"],
        ["25;30", ">30;"],
        _uncertain_vector,
    ),
    "uncertain Density": (
        "Density(v: {a} * 2^w * exp(-{a} * 2^w * v), 0, infinity)",
        POSITIVES,
        [50],
        _uncertain_density,
    ),
    "uncertain Normal": ("Normal([{a}, {a} + 0.5], [0.5, 2])", REALS, [-30, 25], _spread_normal),
    "uncertain Mixture": (
        "Mixture([0.25, 0.75]: Normal({a}, 1), [0.25, 0.75]: Normal(0, 2))",
        REALS,
        [-50, 50],
        _weighted,
    ),
    "uncertain Poisson": (
        "Poisson({a} * 2^w)",
        COUNTS,
        [60],
        lambda y, a: _ends(_poisson, y, a / 2, 2 * a),
    ),
}
DISCRETE = ("Poisson", "Binomial", "Bernoulli", "Categorical", "Constant")


def log_likelihoods(family, y, numbers):
    """The least and the greatest in each state."""
    found = {a: FAMILIES[family][3](y, a) for a in set(numbers)}
    pairs = [found[a] if isinstance(found[a], tuple) else (found[a],) * 2 for a in numbers]
    return list(zip(*pairs, strict=True))
