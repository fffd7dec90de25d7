"""Each family, from its text, against mpmath."""

import math
import pickle
import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from icthmc_dsl.analysis import analyse
from icthmc_dsl.data import gather
from icthmc_dsl.diagnostics import ModelError

INF = math.inf


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(80):
        yield


def table(text, **columns):
    rows = len(next(iter(columns.values())))
    return gather(analyse(text), {"time": list(range(rows)), **columns}).cohort.log_likelihood


def logs(family, *cells):
    return table(f"states a\noutput y {{ a: {family} }}", y=list(cells))[:, 0]


def cell(low, high):
    return f">={low!r}" if high == INF else f"<={high!r}" if low == -INF else f"[{low!r}, {high!r}]"


def mistake(text, **columns):
    with pytest.raises(ModelError) as caught:
        table(text, **columns) if columns else analyse(text)
    (found,) = caught.value.diagnostics
    return found


def beta_below(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


def gamma(shape, rate):
    below = lambda x: mp.gammainc(shape, 0, rate * x, regularized=True)  # noqa: E731
    return below, lambda x: mp.gammainc(shape, rate * x, mp.inf, regularized=True)


def student(df):
    def below(x):
        outer = beta_below(mp.mpf(df) / 2, 0.5, df / (df + (x / 2) ** 2)) / 2
        return outer if x < 0 else 1 - outer

    return below, lambda x: below(-x)


def beta(a, b):
    return lambda x: beta_below(a, b, x), lambda x: beta_below(b, a, 1 - x)


def hazard(total):
    return lambda x: -mp.expm1(-total(x)), lambda x: mp.exp(-total(x))


POSITIVE = [1e-200, 1e-9, 0.03, 0.9, 2.5, 14.0, 700.0, 1e5]
SHARES = [1e-200, 1e-9, 0.03, 0.4, 0.5, 0.9, 0.999]
REAL = [-1e200, -1e9, -200.0, -1.0, 1e-7, 3.0, 90.0, 1e40]
CONTINUOUS = {
    "LogNormal(1, 0.5)": (
        lambda x: mp.ncdf(2 * mp.log(x) - 2),
        lambda x: mp.ncdf(2 - 2 * mp.log(x)),
        POSITIVE,
    ),
    "Exponential(rate=3)": (*hazard(lambda x: 3 * x), POSITIVE),
    "Weibull(2.5, scale=4)": (*hazard(lambda x: (x / 4) ** 2.5), POSITIVE),
    "Gamma(2.5, 3)": (*gamma(2.5, 3), POSITIVE),
    "Gamma(0.001, 1)": (*gamma(mp.mpf(0.001), 1), POSITIVE),
    "Gamma(900, 2)": (*gamma(900, 2), [*POSITIVE, 380.0, 450.0, 520.0]),
    "Beta(0.5, 3)": (*beta(0.5, 3), SHARES),
    "Beta(400, 700)": (*beta(400, 700), SHARES),
    "StudentT(3, 0, 2)": (*student(3), REAL),
    "StudentT(500, 0, 2)": (*student(500), REAL),
    "Density(x: 9 * x * exp(-3 * x), 0, infinity)": (*gamma(2, 3), POSITIVE),
    "Density(x: 1 / (2 * sqrt(x)), 0, 1)": (*beta(0.5, 1), SHARES),
    "Density(x: 12 * x * (1 - x)^2, 0, 1)": (*beta(2, 3), SHARES),
    "Density(x: 2 / pi / (4 + x^2), -infinity, infinity)": (*student(1), REAL),
}


@pytest.mark.parametrize("family", CONTINUOUS)
def test_points_tails_and_ranges_however_far_or_narrow(family):
    below, above, points = CONTINUOUS[family]

    def between(low, high):
        low, high = mp.mpf(low), mp.mpf(high)
        return below(high) - below(low) if below(high) < 0.5 else above(low) - above(high)

    expected = {cell(-INF, x): below(mp.mpf(x)) for x in points}
    expected |= {cell(x, INF): above(mp.mpf(x)) for x in points}
    for x in points:
        step = abs(mp.mpf(x)) / 10**25
        expected[repr(x)] = between(x - step, x + step) / (2 * step)
        expected |= {cell(x, x + abs(x) * w): between(x, x + abs(x) * w) for w in (1e-13, 1e-7, 1e-3)}
    assert_allclose(logs(family, *expected), [float(mp.log(p)) for p in expected.values()], 1e-11, 1e-10)


COUNTS = {
    "Poisson(3.5)": lambda k: mp.exp(-3.5) * mp.mpf(3.5) ** k / mp.factorial(k),
    "Poisson(mean=1000)": lambda k: mp.exp(-1000) * mp.mpf(1000) ** k / mp.factorial(k),
    "Binomial(2500, 0.25)": lambda k: mp.binomial(2500, k) * mp.mpf(3) ** (2500 - k) / mp.mpf(4) ** 2500,
    "NegativeBinomial(2.5, 0.5)": lambda k: mp.binomial(k + 1.5, k) / mp.mpf(2) ** (k + 2.5),
}


@pytest.mark.parametrize("family", COUNTS)
def test_counts_against_sums_of_their_masses(family):
    masses = list(map(COUNTS[family], range(2900)))
    expected = {"{0, 3}": masses[0] + masses[3], "[0.5, 2.5]": masses[1] + masses[2]}
    for k in (1, 4, 60, 640, 1000, 2400):
        expected |= {str(k): masses[k], f"<{k}": sum(masses[:k]), f">{k}": sum(masses[k + 1 :])}
        expected |= {cell(k, k + width): sum(masses[k : k + width + 1]) for width in (2, 50)}
    assert_allclose(logs(family, *expected), [float(mp.log(p)) for p in expected.values()], 1e-11, 1e-11)


def test_a_huge_mean_keeps_its_digits():
    mean, k = mp.mpf(10**10), 10**10 + 123456
    assert_allclose(logs("Poisson(1e10)", k), float(k * mp.log(mean) - mean - mp.loggamma(k + 1)), 1e-10)


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ("Poisson(0)", {"0": 1, "1": 0, ">0": 0, ">=0": 1}),
        ("Poisson(2)", {"-1": 0, "0.5": 0, "<0": 0, "[0.2, 0.8]": 0, ">-5": 1}),
        ("Binomial(100, 1)", {"100": 1, "99": 0, "<100": 0, ">3": 1, "101": 0}),
        ("Binomial(0, 0.5)", {"0": 1, ">0": 0}),
        ("NegativeBinomial(2, 1)", {"0": 1, ">0": 0}),
        ("Bernoulli(0.2)", {"1": 0.2, "0": 0.8, ">0": 0.2, "{0, 1}": 1}),
        ("Uniform(1, 5)", {"1": 0.25, "6": 0, ">4": 0.25, ">5": 0}),
        ("Gamma(1, 3)", {"0": 3, "-1": 0, "<0": 0, ">-1": 1}),
        ("Beta(2, 1)", {"0": 0, "1": 2, ">1": 0}),
        ("Density(x: max(0, 1 - abs(x - 7.3)), 0, 20)", {"7.3": 1, "<6.8": 0.125, ">9": 0, "21": 0}),
        ("Density(x: exp(-(x - 5000)^2 / 2) / sqrt(2 * pi), -infinity, infinity)", {">5000": 0.5}),
        ("Density(x: floor(x) / 45, 0, 10)", {"<1": 0, "<2.5": 2 / 45}),
        ("Density(x: 2 * (exp(-x) - exp(-2 * x)), 0, infinity)", {"1e-20": 2e-20, "0": 0}),
        ("Mixture(0.25: Constant(0), 0.75: Gamma(0.5, 1))", {"0": 0.25, "<=0": 0.25, ">0": 0.75}),
        ("Mixture(0.5: Constant(lost), 1/4: Uniform(0, k) for k in 1..2)", {"lost": 0.5, "0.5": 0.375}),
    ],
)
def test_edges_of_the_support(family, expected):
    assert_allclose(np.exp(logs(family, *expected)), list(expected.values()), 1e-9)


def test_parameters_over_a_family_of_states():
    text = "states q[0..2]\noutput y { q[i]: Mixture(0.5: Poisson(i), 0.5: Binomial(i, 0.5)) for i in 0..2 }"
    i = np.arange(3)
    expected = [stats.poisson.pmf(1, i) + stats.binom.pmf(1, i, 0.5), 2 - np.exp(-i) - 0.5**i]
    assert_allclose(2 * np.exp(table(text, y=["1", ">0"])), expected)
    text = "states q[1..2]\noutput y { q[i]: Density(x: (i + 1) * x^i, 0, 1) for i in 1..2 }"
    assert_allclose(np.exp(table(text, y=["<0.5"])), [[0.25, 0.125]])


MEAN, COVARIANCE = np.array([1, 2, 3]), np.array([[2, 0.5, 0.3], [0.5, 1, -0.2], [0.3, -0.2, 3]])
VECTOR = f"states a\noutput (u, v, w) {{ a: MultivariateNormal([1, 2, 3], {COVARIANCE.tolist()}) }}"


def test_vectors_with_missing_and_censored_components():
    whole, ends = (
        stats.multivariate_normal(MEAN, COVARIANCE),
        stats.multivariate_normal([1, 3], COVARIANCE[::2, ::2]),
    )
    censored = integrate.quad(lambda v: whole.pdf([0, v, 5]), 2.5, INF, epsabs=0)[0]
    found = table(VECTOR, u=[0, 0, None, 0, None], v=[1, None, None, ">2.5", "<2"], w=[5, 5, None, 5, None])
    assert_allclose(np.exp(found[:, 0]), [whole.pdf([0, 1, 5]), ends.pdf([0, 5]), 1, censored, 0.5])
    assert mistake(VECTOR, u=[">0"], v=[">0"], w=[1]).code == "censored-vector"


def test_observed_components_at_one_time_form_one_vector():
    lines = "\nobserve u = 0, v = 1 at 1\nobserve u = 1 at 2\nobserve w = 5 at 1\nobserve u = 1 at 1"
    whole, lone = (
        stats.multivariate_normal(MEAN, COVARIANCE).logpdf([0, 1, 5]),
        stats.norm.logpdf(0, 0, 2**0.5),
    )
    assert_allclose(gather(analyse(VECTOR + lines)).cohort.log_likelihood[:, 0], [whole + lone, lone])


def test_a_pole_names_its_row():
    found = mistake("states a\noutput y { a: Gamma(0.5, 1) }", y=[1, 0])
    assert (found.code, found.line) == ("infinite-density", 2)


@pytest.mark.parametrize(
    ("family", "code"),
    [
        ("Density(x: 3 * x, 0, 1)", "density-not-one"),
        ("Density(x: 1 / x, 1, infinity)", "density-not-one"),
        ("Density(x: (x + 1)^(9^9), 0, 1)", "density-not-one"),
        ("Density(x: 4 * x - 1, 0, 1)", "density-negative"),
        ("Density(x: log(x), 0, 3)", "density-negative"),
        ("Density(x: sqrt(x), -1, 1)", "density-undefined"),
        ("Uniform(2, 1)", "bad-parameter"),
        ("Binomial(2.5, 0.5)", "bad-parameter"),
        ("Mixture(0.5: Normal(0, 1), 0.6: Constant(0))", "probabilities-not-one"),
        ("MultivariateNormal([0], [[1]])", "wrong-dimension"),
    ],
)
def test_bad_distributions(family, code):
    assert mistake(f"states a\noutput y {{ a: {family} }}").code == code


@pytest.mark.parametrize("matrix", ["[[1, 2], [2, 1]]", "[[1, 0.1], [0.2, 1]]", "[[0, 0], [0, 1]]"])
def test_bad_covariances(matrix):
    assert (
        mistake(f"states a\noutput (u, v) {{ a: MultivariateNormal([0, 0], {matrix}) }}").code
        == "bad-parameter"
    )


def test_outputs_can_be_pickled():
    outputs = analyse("states a\ncovariate x\noutput y { a: Gamma(x, 1) }").outputs
    assert pickle.loads(pickle.dumps(outputs))[0].uses_covariates


def test_analysis_of_named_families_loads_no_heavy_library():
    script = "import sys, icthmc_dsl as icm; icm.load('examples/sensors.icm'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "sympy"} & set(loaded.split())
