"""Outputs with several intervals, estimates and `param`s, against scipy on grids and matrix exponentials."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.linalg import expm

import icthmc_dsl as icm
from icthmc_dsl.analysis import analyse
from icthmc_dsl.data import gather
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.model.formulas.expression import estimate
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes
from icthmc_dsl.model.parameters.expansion import expand
from icthmc_dsl.model.parameters.numbers import KNOWN, Numbers
from icthmc_dsl.model.parameters.output_coordinates import values_at
from icthmc_dsl.model.timeline.problem import pose
from icthmc_dsl.runner.numbers import member_numbers

CELLS = {"1": None, "3": None, "[1, 2]": (1, 2), ">2": (2, np.inf), "<=1": (-np.inf, 1)}
FAMILIES = [
    ("Normal", [(0, 1.4), (0.2, 4)], stats.norm),
    ("LogNormal", [(-1, 0.1), (0.1, 2)], lambda m, s: stats.lognorm(s, scale=np.exp(m))),
    ("Exponential", [(0.2, 3)], lambda r: stats.expon(scale=1 / r)),
    ("Gamma", [(0.5, 6), (0.7, 3)], lambda k, r: stats.gamma(k, scale=1 / r)),
    ("Weibull", [(0.5, 6), (0.6, 1.2)], lambda k, s: stats.weibull_min(k, scale=s)),
    ("Uniform", [(0, 1.2), (1.5, 4)], lambda a, b: stats.uniform(a, b - a)),
    ("StudentT", [(0.5, 30), (-1, 0), (0.5, 0.8)], stats.t),
    ("Poisson", [(0.5, 4)], stats.poisson),
    ("NegativeBinomial", [(0.5, 9), (0.3, 0.7)], stats.nbinom),
]


def ends_of(family, cells):
    data = {"time": list(range(len(cells))), "y": cells}
    cohort = gather(analyse(f"states a\noutput y {{ a: {family} }}"), data).cohort
    return np.exp([cohort.lower_log_likelihood, cohort.log_likelihood])[:, :, 0].T


def searched(function, box):
    """A grid, polished at its best and worst."""
    grid = np.array(list(itertools.product(*(np.linspace(*ends, 15) for ends in box))))
    values = function(*grid.T)
    return [
        sign
        * optimize.minimize(
            lambda x, s=sign: s * function(*x), grid[(sign * values).argmin()], bounds=box, tol=1e-13
        ).fun
        for sign in (1, -1)
    ]


def assert_tight(found, reference):
    assert found[0] <= reference[0] + 1e-12
    assert found[1] >= reference[1] - 1e-12
    assert_allclose(found, reference, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(("name", "box", "family"), FAMILIES)
def test_extremes_over_a_box(name, box, family):
    found = ends_of(f"{name}({', '.join(str(list(ends)) for ends in box)})", list(CELLS))
    for ends, (cell, stretch) in zip(found, CELLS.items(), strict=True):

        def likelihood(*values, cell=cell, stretch=stretch):
            member = family(*values)
            is_count = hasattr(member.dist, "pmf")
            if stretch is None:
                return (member.pmf if is_count else member.pdf)(float(cell))
            return member.cdf(stretch[1]) - member.cdf(stretch[0] - (is_count and cell[0] == "["))

        if name == "Uniform":  # its extremes are at jumps and kinks, which this grid holds
            values = likelihood(*np.meshgrid([0, 0.5, 1, 1.2], [1.5, 2, 3, 4]))
            assert_tight(ends, [values.min(), values.max()])
        else:
            assert_tight(ends, searched(likelihood, box))


@pytest.mark.parametrize(
    ("family", "cell", "box", "function"),
    [
        ("Beta([0.5, 9], [2, 3])", "0.6", [(0.5, 9), (2, 3)], lambda a, b: stats.beta.pdf(0.6, a, b)),
        (
            "Beta([0.5, 9], [2, 3])",
            "[0.5, 0.6]",
            [(0.5, 9), (2, 3)],
            lambda a, b: stats.beta.cdf(0.6, a, b) - stats.beta.cdf(0.5, a, b),
        ),
        (
            "Binomial(9, [0, 0.8])",
            "{2, 3}",
            [(0, 0.8)],
            lambda p: stats.binom.cdf(3, 9, p) - stats.binom.cdf(1, 9, p),
        ),
        (
            "VonMises([2, 5], [0.1, 9])",
            "-0.5",
            [(2, 5), (0.1, 9)],
            lambda m, k: stats.vonmises.pdf(-0.5, k, m),
        ),
        (
            "VonMises([0, 0.1], [0.1, 9])",
            "[-0.5, 4]",
            [(0, 0.1), (0.1, 9)],
            lambda m, k: stats.vonmises.cdf(4, k, m) - stats.vonmises.cdf(-0.5, k, m),
        ),
        (
            "Mixture([0.2, 0.5]: Normal([0, 1], 1), [0.4, 0.7]: Exponential([1, 3]))",
            "0.7",
            [(0.3, 0.5), (0, 1), (1, 3)],
            lambda w, m, r: w * stats.norm.pdf(0.7, m) + (1 - w) * r * np.exp(-0.7 * r),
        ),
    ],
)
def test_further_extremes(family, cell, box, function):
    assert_tight(ends_of(family, [cell])[0], searched(function, box))


SHARED = """
states a, b
param p = 0.3 in [0.2, 0.6]
rate a -> b = p
initial a = 1
start 0
output y { a: Categorical(1: 1 - p^2, 2: p^2), b: Categorical(1: p, 2: 1 - p) }
observe y = 2 at 1
"""


def shared_posterior(p):
    weights = expm(np.array([[-p, p], [0, 0]]))[0] * [p**2, 1 - p]
    return weights / weights.sum()


def test_a_shared_parameter_is_one_number_under_constant_rates():
    values = [shared_posterior(p)[1] for p in np.linspace(0.2, 0.6, 201)]
    found = icm.compile(SHARED + "assume constant rates").query("P(b at 1)").to_frame().iloc[0]
    assert found.lower <= min(values) <= max(values) <= found.upper
    assert found.estimate == pytest.approx(shared_posterior(0.3)[1], abs=2e-6)
    explanation = icm.compile(SHARED).explain("P(b at 1)")
    assert_allclose(
        [explanation.attained.lower, explanation.attained.upper], [min(values), max(values)], atol=1e-5
    )
    (pinned,) = (each.bounds for each in explanation.pinned if each.name == "param p")
    assert_allclose([pinned.lower, pinned.upper], found.estimate, atol=3e-6)


def test_estimates_feed_forecasts_the_monitor_and_simulation():
    model = icm.compile("states a\noutput y { a: Normal(100 +- 5, sd = 15 in [14, 30]) }\nstart 0")
    row = model.query("P(y > 120 at 1)").to_frame().iloc[0]
    expected = stats.norm.sf(120, [95, 100, 105], [14, 15, 30])
    assert_allclose([row.lower, row.estimate, row.upper], expected, atol=2e-6)
    monitor = model.monitor()
    monitor.observe(0, y=90)
    assert monitor.query("P(y > 120 at 1)").to_frame().estimate[0] == pytest.approx(expected[1], abs=2e-6)
    assert np.std(model.simulate(subjects=2000, times=[0], seed=1)["y"]) == pytest.approx(15, rel=0.05)


@pytest.mark.parametrize(
    ("family", "words"),
    [
        ("Normal(0, p - 0.3)", "`sd` must be positive"),
        ("Normal([p, 0.5], 1)", "upper end minus its lower end"),
        ("Normal(0, 3 in [1, 2])", "estimate"),
        ("Categorical(1: p, 2: 0.5)", "sum of the probabilities"),
        ("Categorical(1: 0.9 +- 0.1, 2: 0.2 +- 0.1)", "at the estimates"),
        ("Binomial(3 +- 1, 0.5)", "cannot be an interval"),
        ("Uniform([0, 2], [1, 3])", "`high` minus `low`"),
    ],
)
def test_mistakes(family, words):
    with pytest.raises(ModelError) as caught:
        analyse(f"states a\nparam p in [0.2, 0.6]\noutput y {{ a: {family} }}")
    assert words in caught.value.diagnostics[0].message


def values_of(numbers, point, known):
    values = []
    for each in numbers.formulas:
        inputs = {name: values_at(forms, point) for name, forms in each.inputs.items()}
        values.append(np.broadcast_to(estimate(each.expression, {**each.known, **inputs})[0], each.size))
    return np.where(numbers.number == KNOWN, known, np.concatenate([*values, [np.nan]])[numbers.number])


def assert_expansion_holds(numbers, point):
    """On a tiny box, the Taylor model is as narrow, and holds the value."""
    boxes = Boxes(np.arange(len(point))[None], point[None], np.full((1, len(point)), 1e-7))
    for each in numbers.formulas:
        entries = np.arange(each.size)
        low, high = expand(each, entries, boxes, 0 * entries, Basis.of(len(point), 1)).range()
        values = values_of(Numbers(entries, [each]), point, np.nan)
        assert ((low <= values) & (values <= high) & (high - low < 1e-4)).all()


POINTS, RANGES = ["0.5", "2", "2"], ["[1, 2]", ">1", "<3"]
COUNTS = ["0", "2", "2", "{1, 2}", *RANGES]


@pytest.mark.parametrize(
    ("family", "cells"),
    [
        ("Normal(p * x +- 1, [1, 2])", POINTS + RANGES),
        ("LogNormal([0, 1], exp(p))", POINTS + RANGES),
        ("Exponential(q[1] * q[2])", ["0", *POINTS, *RANGES]),
        ("Weibull([1, 2], [1, 3])", POINTS + RANGES),
        ("Gamma([1, 2], p)", POINTS),
        ("Beta([1, 2], p)", ["0.2", "0.9"]),
        ("StudentT([2, 5], p, [1, 2])", POINTS),
        ("Uniform([0, 1], [2, 4])", POINTS + RANGES),
        ("VonMises(p, [0, 2])", POINTS),
        ("Poisson([0, 3])", COUNTS),
        ("Binomial(4, p)", COUNTS),
        ("NegativeBinomial([1, 3], [0.5, 1])", COUNTS),
        ("Bernoulli(p)", ["0", "1", ">0"]),
        ("Categorical(0: [0, 0.3], 1: [0.2, 0.5], 2: [0.4, 0.7])", COUNTS),
        ("Categorical(0: p, 1: [0, 0.5], 2: [0.1, 0.7])", COUNTS),
        ("Mixture(p: Constant(0), 1 - p: Exponential([1, 2]))", ["0", *POINTS, *RANGES]),
        ("Mixture([0.2, 0.4]: Poisson([1, 2]), [0.6, 0.8]: Categorical(0: 0.5, 2: 0.5))", COUNTS),
        ("Mixture(p: Density(z: z / 2, 0, 2), 1 - p: Gamma(2, 1))", POINTS),
    ],
)
def test_formulas_match_the_numeric_families(family, cells):
    text = f"output y {{ else: {family} }}\nobserve y = {cells[0]} at 1\n"
    data = {"y": cells}
    ranges = [cell for cell in cells if cell[0] == ">"]
    check_formulas(text + "".join(f"query f = P(y {cell} at 9)\n" for cell in ranges), data)


def test_formulas_of_a_vector():
    members = [f"MultivariateNormal([{m}, 1], [[1, 0.5], [0.5, 2]])" for m in (0, 2)]
    text = f"output (y, z) {{ else: Mixture(p: {members[0]}, 1 - p: {members[1]}) }}"
    check_formulas(text, {"y": ["1", ">1", None, "2"], "z": ["2", "0", "1", "[0, 1]"]})


def check_formulas(text, columns):
    rows = len(columns["y"])
    start = "states a, b\ncovariate x\nparam p in [0.2, 0.6]\n"
    start += "param q[i] in [i, 3] for i in 1..2\nrate a -> b = p\n"
    model = analyse(start + text)
    observations = gather(model, {"time": list(range(rows)), "x": [1.5] * rows, **columns})
    cohort = observations.cohort
    problem, cases = pose(model.chain, cohort, [query.cases(cohort) for query in model.queries])
    numbers = member_numbers(model, observations, problem, cases, False)
    is_uncertain = cohort.lower_log_likelihood < cohort.log_likelihood
    assert is_uncertain.any()
    assert ((numbers.likelihoods.number != KNOWN) == is_uncertain).all()
    points = np.random.default_rng(0).random((40, numbers.space.size))
    for coupling in numbers.space.couplings:
        for terms, (low, high) in coupling.constraints():
            sums = points[:, list(terms)] @ np.array(list(terms.values()), dtype=float)
            points = points[((low is None) | (sums >= (low or 0))) & ((high is None) | (sums <= (high or 0)))]
    assert len(points) >= 3
    for point in points[:3]:
        precise = model.with_outputs(numbers.outputs.members(point))
        logs = observations.reread(precise).log_likelihood
        assert (logs >= cohort.lower_log_likelihood - 1e-12).all()
        assert (logs <= cohort.log_likelihood + 1e-12).all()
        found = values_of(numbers.likelihoods, point, 1.0) * np.exp(cohort.log_likelihood)
        assert_allclose(found, np.exp(logs), rtol=1e-9, atol=1e-15)
        assert_expansion_holds(numbers.likelihoods, point)
        for query, payoffs in zip(precise.queries, numbers.payoffs, strict=True):
            expected = [question.payoff for question in query.cases(cohort).questions]
            assert_allclose(values_of(payoffs, point, np.nan), expected, rtol=1e-9)
