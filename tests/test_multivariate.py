"""A `MultivariateNormal` with ranges, against grids, and with fitted numbers, against scipy's optimiser."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.linalg import expm

import icthmc_dsl as icm
from icthmc_dsl.analysis import analyse
from icthmc_dsl.model.outputs.readings import Between, Column

NAMES = "uvwxyz"
CHAIN = "states a, b\ninitial a = 1\nrate a -> b = 0.3\nrate b -> a = 0.2\n"
Z = stats.norm.ppf(0.975)


def spelt(item):
    return str(np.asarray(item).tolist()).replace("'", "")


def extremes(family, points, last=None):
    """The least and greatest log-likelihood of each line. `last` is a range for one more component."""
    count = len(points)
    columns = [Column(each, np.full(count, -1), ()) for each in points.T]
    columns += [Column(np.full(count, np.nan), np.zeros(count, int), (last,))] if last else []
    (output,) = analyse(f"states a\noutput ({', '.join(NAMES[: len(columns)])}) {{ a: {family} }}").outputs
    return [output.log_likelihood(columns, least=side)[:, 0] for side in (True, False)]


def log_density(points, means, variances, correlations):
    """Members x points, by the textbook's formula."""
    size = means.shape[1]
    matrix = np.tile(np.eye(size), (len(means), 1, 1))
    for k, (i, j) in enumerate(combinations(range(size), 2)):
        matrix[:, i, j] = matrix[:, j, i] = correlations[:, k]
    matrix *= np.sqrt(variances[:, None] * variances[:, :, None])
    residuals = points - means[:, None]
    squares = (residuals @ np.linalg.inv(matrix) * residuals).sum(axis=2)
    return -(squares + np.linalg.slogdet(2 * np.pi * matrix)[1][:, None]) / 2


def random_box(size, seed, width):
    """The family, and the ends of its means, variances and correlations."""
    random, pairs = np.random.default_rng(seed), list(combinations(range(size), 2))
    strength = random.uniform(-0.8, 0.8, size)
    centre = [*random.normal(size=size), *random.uniform(1, 3, size)]
    centre += [strength[i] * strength[j] for i, j in pairs]
    half = np.repeat([0.4, 0.3, width], [size, size, len(pairs)]) * random.uniform(0.3, 1, len(centre))
    ends = np.column_stack([centre - half, centre + half]).round(3)
    matrix = np.diag(np.array(list(map(spelt, ends[size : 2 * size])), dtype=object))
    for (i, j), own in zip(pairs, ends[2 * size :], strict=True):
        matrix[i, j] = matrix[j, i] = f"correlation({spelt(own)})"
    return f"MultivariateNormal({spelt(ends[:size])}, {spelt(matrix)})", ends


@pytest.mark.parametrize(
    ("size", "width", "gap"),
    [(2, 0.3, 1e-7), (2, 0, 1e-7), (3, 0, 1e-7), (3, 0.1, 0.02), (4, 0, 1e-7), (5, 0.03, np.inf)],
)
def test_extremes_enclose_every_member_and_are_reached(size, width, gap):
    family, ends = random_box(size, size, width)
    random = np.random.default_rng(1)
    points = ends[:size].mean(axis=1) + random.normal(size=(8, size)) * np.geomspace(0.1, 4, 8)[:, None]
    least, greatest = extremes(family, points)
    members = ends[:, 0] + np.ptp(ends, axis=1) * random.uniform(-1, 2, (20_000, len(ends))).clip(0, 1)

    def at(members, points):
        return log_density(points, *np.split(members, [size, 2 * size], axis=1))

    grid = at(members, points)
    for (sign, bounds), k in product([(1, least), (-1, greatest)], range(len(points))):
        found = optimize.minimize(
            lambda x, sign=sign, k=k: sign * at(x[None], points[[k]]).item(),
            members[(sign * grid[:, k]).argmin()],
            bounds=ends,
            options={"ftol": 1e-14, "gtol": 1e-8, "maxiter": 100 if gap < np.inf else 2},
        )
        assert 0 <= found.fun - sign * bounds[k] <= gap


def test_a_box_of_means_is_a_bounded_least_squares_problem():
    covariance = np.array([[1, 1.96, 0.3], [1.96, 4, 0.5], [0.3, 0.5, 2]])
    points = np.random.default_rng(2).normal(size=(30, 3))
    _, greatest = extremes(f"MultivariateNormal([0 +- 1, 0 +- 1, 0 +- 1], {spelt(covariance)})", points)
    root = np.linalg.inv(np.linalg.cholesky(covariance))
    for point, found in zip(points, greatest, strict=True):
        mean = optimize.lsq_linear(root, root @ point, (-1, 1), method="bvls").x
        assert found == pytest.approx(stats.multivariate_normal(mean, covariance).logpdf(point), abs=1e-8)


def test_missing_and_censored_components_enclose_a_grid_of_covariances():
    family = "MultivariateNormal([[0, 0.2], 1 +- 0.1], [[[1, 1.2], [0.4, 0.6]], [[0.4, 0.6], 2 +- 0.2]])"
    axes = [(0, 0.2), (0.9, 1.1), (1, 1.2), (0.4, 0.6), (1.8, 2.2)]
    mean, other, variance, covariance, second = np.meshgrid(*(np.linspace(*each, 7) for each in axes))
    least, greatest = extremes(family, np.array([[-1.5], [np.nan]]), Between(2, np.inf))
    given = other + covariance / variance * (-1.5 - mean), np.sqrt(second - covariance**2 / variance)
    both = stats.norm.logpdf(-1.5, mean, np.sqrt(variance)) + stats.norm.logsf(2, *given)
    assert least[0] <= both.min() < both.max() <= greatest[0] < least[0] + 1.5 * np.ptp(both)
    alone = stats.norm.logsf(2, other, np.sqrt(second))
    assert [least[1], greatest[1]] == pytest.approx([alone.min(), alone.max()])


RANGED = (
    CHAIN
    + """param rho = 0.8 in [0.7, 0.9]
output (u, v) {
  a: MultivariateNormal([0 +- 0.2, 0], [[1, correlation(rho)], [correlation(rho), 1 in [0.6, 1.5]]])
  b: Mixture(0.5: MultivariateNormal([1 +- 0.1, 1], [[1, 0], [0, 1]]),
    0.5: MultivariateNormal([2, 1], [[1, 0], [0, 1]]))
}
"""
)


def test_bounds_estimate_and_constant_rates_match_a_grid_of_members():
    points = np.array([[0.9, 0.2], [0.4, 1.1]])
    table = {"time": [1, 2], "u": points[:, 0], "v": points[:, 1]}

    def chance(mean, variance, rho, other):
        covariance = rho * np.sqrt(variance)
        a = stats.multivariate_normal([mean, 0], [[1, covariance], [covariance, variance]]).pdf(points)
        b = sum(stats.multivariate_normal([each, 1]).pdf(points) for each in (other, 2)) / 2
        weights = np.array([1, 0])
        for likelihoods in zip(a, b, strict=True):
            weights = weights @ expm(np.array([[-0.3, 0.3], [0.2, -0.2]])) * likelihoods
        return weights[1] / weights.sum()

    ends = [(-0.2, 0.2), (0.6, 1.5), (0.7, 0.9), (0.9, 1.1)]
    reached = [
        sign * optimize.minimize(lambda x, sign=sign: sign * chance(*x), np.mean(ends, 1), bounds=ends).fun
        for sign in (1, -1)
    ]
    drifting = icm.compile(RANGED).query("P(b at 2)", table)
    constant = icm.compile(RANGED + "assume constant rates").query("P(b at 2)", table, tol=1e-3)
    assert drifting.estimate == pytest.approx(chance(0, 1, 0.8, 1), abs=1e-6)
    assert drifting.lower < constant.lower <= reached[0] < reached[1] <= constant.upper < drifting.upper
    assert [constant.lower, constant.upper] == pytest.approx(reached, abs=1e-3)


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ("[[1 +- 0.3, 0.8 +- 0.1], [0.8 +- 0.1, 1]]", "not positive definite"),
        ("[[1, 0.5 +- 0.1], [0.5 +- 0.2, 1]]", "symmetry"),
        ("[[1, correlation(0.5)], [0.5, 1]]", "symmetric"),
        ("[[1, p], [q, 1]]", "symmetric"),
        ("[[1, correlation([0, 1])], [correlation([0, 1]), 1]]", "above -1 and below 1"),
        ("[[correlation(0.5), 0], [0, 1]]", "a variance"),
        ("[[[0, 1], 0], [0, 1]]", "must be positive"),
        ("[[1, fit(0)], [fit(0.1), 1]]", "one number"),
        ("[[1, fit(0)], [0, 1]]", "one number"),
        ("[[1, 2 * fit(0)], [fit(0), 1]]", "one number"),
        ("[[1, fit(0) in [-1, 1]], [fit(0), 1]]", "one number"),
        ("[[1, fit(2)], [fit(2), 1]]", "positive definite"),
    ],
)
def test_mistakes(matrix, words):
    parameters = "param p = 0 +- 0.1\nparam q = 0 +- 0.1\n"
    with pytest.raises(icm.ModelError, match=words):
        icm.compile(CHAIN + parameters + f"output (u, v) {{ else: MultivariateNormal([0, 0], {matrix}) }}")


SUBJECTS, VISITS = 100, 4
FITTED = """states a, b
initial a = 1
rate a -> b = fit(0.1)
covariate dose
param slope = fit(0)
{}
output (u, v) {{
  a: MultivariateNormal([fit(0) + slope * dose, 0], {})
  b: MultivariateNormal([2 + slope * dose, fit(1)], [[1, 0], [0, 1]])
}}
"""
BY_ENTRIES = FITTED.format("", "[[fit(5), fit(0)], [fit(0), fit(0.2)]]")


@pytest.fixture(scope="module")
def study():
    """Readings with a correlation of 0.9, some missing and some censored; and their plain log-likelihood."""
    random = np.random.default_rng(3)
    times = np.tile(np.arange(1, VISITS + 1), SUBJECTS)
    is_b = random.exponential(4, SUBJECTS).repeat(VISITS) < times
    dose = random.integers(0, 2, SUBJECTS).repeat(VISITS)
    first = random.multivariate_normal([0, 0], [[1, 1.8], [1.8, 4]], len(times))
    u, v = np.where(is_b[:, None], random.normal([2, -1], size=first.shape), first).T
    u = u + 0.5 * dose
    is_missing, is_censored = random.random(len(u)) < 0.1, v > 2.5
    cells = np.where(is_missing, "", np.where(is_censored, ">2.5", v.astype(str)))
    table = {"subject": np.arange(SUBJECTS).repeat(VISITS), "time": times, "dose": dose, "u": u, "v": cells}

    def density(means, matrix):
        residuals = np.column_stack([u - means[0], v - means[1]])
        alone = stats.norm.pdf(residuals[:, 0], 0, np.sqrt(matrix[0][0]))
        slope = matrix[0][1] / matrix[0][0]
        tail = stats.norm.sf(
            2.5, means[1] + slope * residuals[:, 0], np.sqrt(matrix[1][1] - slope * matrix[0][1])
        )
        whole = stats.multivariate_normal([0, 0], matrix).pdf(residuals)
        return np.select([is_missing, is_censored], [alone, alone * tail], whole)

    def log_likelihood(x):
        slope, rate, mean, first, covariance, second, other = x
        a = density([mean + slope * dose, 0], [[first, covariance], [covariance, second]])
        likelihoods = np.column_stack([a, density([2 + slope * dose, other], np.eye(2))])
        weights, step = np.array([1, 0]), expm(np.array([[-rate, rate], [0, 0]]))
        for visit in range(VISITS):
            weights = weights @ step * likelihoods[visit::VISITS]
        return np.log(weights.sum(axis=1)).sum()

    return table, log_likelihood, icm.compile(BY_ENTRIES).fit(table)


def test_estimates_and_their_covariance_match_scipy(study):
    _, log_likelihood, fit = study
    own = ["mean[u]", "variance[u]", "covariance[u, v]", "variance[v]"]
    assert list(fit.estimates) == ["slope", "a -> b", *(f"u, v[a].{x}" for x in own), "u, v[b].mean[v]"]
    found = optimize.minimize(
        lambda x: -log_likelihood(x),
        [0.5, 0.25, 0, 1, 1.8, 4, -1],
        method="trust-constr",
        tol=1e-5,
        options={"initial_tr_radius": 0.02},
    )
    assert list(fit.estimates.values()) == pytest.approx(found.x, abs=1e-3)
    assert fit.log_likelihood == pytest.approx(-found.fun, abs=1e-6)
    steps = 1e-4 * np.eye(7)
    bends = [
        [
            sum(s * t * log_likelihood(found.x + s * a + t * b) for s in (1, -1) for t in (1, -1))
            for a in steps
        ]
        for b in steps
    ]
    assert fit.covariance == pytest.approx(np.linalg.inv(bends) * -4e-8, rel=5e-3, abs=1e-6)


@pytest.mark.parametrize("entry", ["rho * s * t], [t * s * rho", "correlation(rho)], [correlation(rho)"])
def test_a_correlation_and_sds_give_the_same_fit(study, entry):
    table, _, by_entries = study
    parameters = "param s = fit(1)\nparam t = fit(1)\nparam rho = fit(0) in [-1, 1]"
    fit = icm.compile(FITTED.format(parameters, f"[[s^2, {entry}, t * t]]")).fit(table)
    assert fit.log_likelihood == pytest.approx(by_entries.log_likelihood, abs=1e-6)
    new = {"time": [1], "dose": [1], "u": [1.5], "v": [0.5]}
    one, other = (each.query("P(b at 1)", new) for each in (fit, by_entries))
    assert one.lower < one.ci_lower < one.estimate < one.ci_upper < one.upper
    assert [one.ci_lower, one.ci_upper] == pytest.approx([other.ci_lower, other.ci_upper], abs=1e-4)
    if entry.startswith("rho"):
        assert [one.lower, one.upper] == pytest.approx([other.lower, other.upper], abs=1e-4)


def test_a_fitted_covariance_drifts_as_a_correlation_on_fishers_scale(study):
    fit = study[2]
    first, covariance, second = list(fit.estimates.values())[3:6]
    rho = covariance / np.sqrt(first * second)
    slopes = np.array([-0.5 / first, 1 / covariance, -0.5 / second]) * rho / (1 - rho**2)
    error = np.sqrt(slopes @ np.asarray(fit.covariance)[3:6, 3:6] @ slopes)
    ends = fit._bounded.outputs[0].parts[0].ends["correlation[u, v]"]
    assert ends == pytest.approx(np.tanh(np.arctanh(rho) + np.array([-Z, Z]) * error))


def test_two_censored_components_cannot_have_a_fitted_covariance():
    table = {"time": [1, 2], "dose": [0, 0], "u": ["1", ">1"], "v": ["0", ">2"]}
    with pytest.raises(icm.ModelError, match="censored-vector"):
        icm.compile(BY_ENTRIES).fit(table)


def test_a_mixture_whose_variance_follows_a_covariate_matches_scipy():
    random = np.random.default_rng(4)
    dose = random.integers(0, 2, 300)
    near = random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 300)
    near[:, 0] *= np.exp(dose / 2)
    points = np.where(random.random((300, 1)) < 0.7, near, random.normal(4, size=(300, 2)))
    text = """states a
covariate dose
param growth = fit(0)
output (u, v) { a: Mixture(
  fit(0.5): MultivariateNormal([0, 0], [[exp(growth * dose), fit(0)], [fit(0), 1]]),
  fit(0.5): MultivariateNormal([fit(3), 4], [[1, 0], [0, 1]])) }"""
    fit = icm.compile(text).fit({"time": np.arange(300), "dose": dose, "u": points[:, 0], "v": points[:, 1]})

    def cost(x):
        growth, weight, covariance, mean = x
        matrices = ([[variance, covariance], [covariance, 1]] for variance in np.exp([0, growth]))
        first = np.choose(dose, [stats.multivariate_normal([0, 0], each).pdf(points) for each in matrices])
        return -np.log(weight * first + (1 - weight) * stats.multivariate_normal([mean, 4]).pdf(points)).sum()

    found = optimize.minimize(
        cost, [1, 0.7, 0.5, 4], bounds=[(0, 2), (0.1, 0.9), (0, 0.9), (2, 6)], tol=1e-12
    )
    assert np.delete(list(fit.estimates.values()), 3) == pytest.approx(found.x, abs=1e-4)


def test_a_fit_is_saved_monitored_explained_and_simulated(study, tmp_path):
    study[2].save(tmp_path / "fit.json")
    fit = icm.compile(BY_ENTRIES + "query q = P(b at 1)").load_fit(tmp_path / "fit.json")
    row = {"dose": 1, "u": 1.5, "v": 0.5}
    table = {"time": [1], **{name: [value] for name, value in row.items()}}
    monitor = fit.monitor()
    monitor.observe(1, **row)
    live, run = monitor.query("P(b at 1)"), study[2].query("P(b at 1)", table)
    assert [live.lower, live.upper] == pytest.approx([run.lower, run.upper], abs=1e-5)
    assert "output u, v" in str(fit.explain("q", table, tol=1e-2))
    drawn = fit.simulate(2000, [0], covariates={"dose": 0})
    first, covariance, second = list(fit.estimates.values())[3:6]
    assert np.cov(drawn["u"], drawn["v"]).ravel() == pytest.approx(
        [first, covariance, covariance, second], 0.1
    )
