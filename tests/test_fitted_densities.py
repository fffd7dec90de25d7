"""`param`s and fitted numbers in a `Density`, against named families, dense grids and a plain likelihood."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import expm
from scipy.optimize import minimize

import icthmc_dsl as icm
from icthmc_dsl.analysis import analyse
from icthmc_dsl.model.outputs.distribution import Ranges
from icthmc_dsl.model.outputs.quadrature import log_masses
from icthmc_dsl.model.outputs.readings import Between

NORMAL = "Density(y: exp(-(y - M)^2 / (2 * s^2)) / (s * sqrt(2 * pi)), -infinity, infinity)"
GAMMA = "Density(y: r^3 * y^2 * exp(-r * y) / 2, 0, infinity)"
LOGISTIC = "Density(y: exp(-(y - M) / s) / (s * (1 + exp(-(y - M) / s))^2), -infinity, infinity)"
LAPLACE = "Density(y: exp(-abs(y - M) / s) / (2 * s), -infinity, infinity)"
WEIBULL = "Density(y: M / s * (y / s)^(M - 1) * exp(-(y / s)^M), 0, infinity)"
TRIANGLE = "Density(y: max(0, 1 - abs(y - M) / s) / s, -infinity, infinity)"
CHAIN = "states q[1..2]\ninitial q[1] = 1\n"
RISK = "P(q[2] at 2)"
NEW = {"time": [1, 2], "y": [0.4, 2.1]}
VISITS = 5


def fitted_model(family, more=""):
    return icm.compile(
        f"{CHAIN}rate q[1] -> q[2] = fit(0.2)\nparam m[i] = fit(i) for i in 1..2\n"
        f"param s = fit(2) in [0, infinity]\n"
        f"output y {{ q[i]: {family.replace('M', 'm[i]')} for i in 1..2 }}\n{more}"
    )


def table_of(reference, subjects=80):
    random = np.random.default_rng(5)
    time = np.tile(np.arange(VISITS), subjects)
    has_jumped = time > random.exponential(3, subjects).repeat(VISITS)
    y = reference(np.where(has_jumped, 4.0, 1.0), 0.8).rvs(random_state=random).round(4)
    return {"subject": np.arange(subjects).repeat(VISITS), "time": time, "y": y}


def answers(result):
    return np.ravel([result.lower, result.ci_lower, result.estimate, result.ci_upper, result.upper])


def mistake(action):
    with pytest.raises(icm.ModelError) as caught:
        action()
    return caught.value.diagnostics[0]


@pytest.fixture(scope="module")
def normal():
    return fitted_model(NORMAL).fit(table_of(stats.norm))


@pytest.mark.parametrize("more", ["", "assume constant rates"])
def test_a_spelt_normal_is_the_normal(more):
    own, named = (fitted_model(each, more).fit(table_of(stats.norm)) for each in (NORMAL, "Normal(M, s)"))
    assert own.estimates == pytest.approx(named.estimates, rel=1e-6)
    assert own.log_likelihood == pytest.approx(named.log_likelihood, abs=1e-8)
    assert own.covariance == pytest.approx(named.covariance, rel=1e-3, abs=1e-8)
    found, expected = own.query(RISK, NEW), named.query(RISK, NEW)
    assert list(found.status) == list(expected.status)
    assert answers(found) == pytest.approx(answers(expected), abs=1e-5)


def test_a_spelt_gamma_is_the_gamma_with_censored_readings_too():
    y = stats.gamma(3, scale=0.5).rvs(100, random_state=1)
    table = {"subject": range(100), "time": [0] * 100, "y": [">2.5" if x > 2.5 else f"{x:.3f}" for x in y]}
    text = (
        f"{CHAIN}rate q[1] -> q[2] = 1\nparam r = fit(1) in [0, infinity]\n"
        "output y { q[1]: FAMILY, q[2]: Exponential(1) }"
    )
    own, named = (icm.compile(text.replace("FAMILY", each)).fit(table) for each in (GAMMA, "Gamma(3, r)"))
    assert own.estimates == pytest.approx(named.estimates, rel=1e-6)
    assert own.covariance == pytest.approx(named.covariance, rel=1e-3)
    assert answers(own.query(RISK, NEW)) == pytest.approx(answers(named.query(RISK, NEW)), abs=1e-5)
    wide, exact = (answers(each.query(RISK, {"time": [2], "y": [">2.5"]})) for each in (own, named))
    assert wide == pytest.approx(exact, abs=1e-3)
    assert wide[0] <= exact[0] + 1e-6 and wide[-1] >= exact[-1] - 1e-6


def quadrature(family, cuts):
    (part,) = analyse(f"states a\nconst M = 0.5\nconst s = 1.37\noutput y {{ a: {family} }}").outputs[0].parts
    with np.errstate(all="ignore"):
        return log_masses(part.distribution.integrand, np.array(cuts))


@pytest.mark.parametrize(
    ("family", "reference"),
    [
        (NORMAL, stats.norm(0.5, 1.37)),
        (LAPLACE.replace("M", "1 / 3"), stats.laplace(1 / 3, 1.37)),
        (WEIBULL, stats.weibull_min(0.5, scale=1.37)),  # it has a pole
        (TRIANGLE, stats.triang(0.5, 0.5 - 1.37, 2.74)),
        ("Density(y: M / (1 + y)^1.5, 0, infinity)", stats.lomax(0.5)),
    ],
)
def test_the_quadrature_of_a_fit(family, reference):
    cuts = [0 if ", 0, " in family else -np.inf, 1e-3, 0.7, 1.8, 30, np.inf]
    with np.errstate(all="ignore"):
        expected = np.log(-np.diff(reference.sf(cuts)))
    assert quadrature(family, cuts) == pytest.approx(expected, abs=1e-9)


def test_the_quadrature_gives_up_where_it_misses_a_peak():
    family = "Density(y: 0.5 + 0.5e6 * max(0, 1 - 1e6 * abs(y - 0.4321)), 0, 1)"
    assert quadrature(family, [0, 0.25, 1]) is None


def plain_cost(reference, table):
    y = np.reshape(table["y"], (-1, VISITS))

    def cost(values):
        first, second, scale, rate = values
        step = expm(np.array([[-rate, rate], [0, 0]]))
        weights = np.tile([1.0, 0.0], (len(y), 1))
        for column in y.T:
            weights = weights * reference.pdf(column[:, None], [first, second], scale) @ step
        return -np.log(weights.sum(axis=1)).sum()

    return cost


@pytest.mark.parametrize(
    ("family", "reference", "gap", "error"),
    [(LOGISTIC, stats.logistic, 1e-6, 1e-2), (LAPLACE, stats.laplace, 1e-2, 0.2)],
)
def test_against_a_plain_likelihood(family, reference, gap, error):
    table = table_of(reference)
    fit, cost = fitted_model(family).fit(table), plain_cost(reference, table)
    found = np.array([fit.estimates[name] for name in ("m[1]", "m[2]", "s", "q[1] -> q[2]")])
    best = minimize(cost, [1, 4, 0.8, 0.3], method="Nelder-Mead", options={"xatol": 1e-6, "fatol": 1e-8})
    assert fit.log_likelihood == pytest.approx(-cost(found), abs=1e-8)
    assert fit.log_likelihood >= -best.fun - gap
    # Steps of a few standard errors reach across Laplace's kinks.
    steps = np.diag([0.1, 0.1, 1e-3, 1e-3] if reference is stats.laplace else [1e-3] * 4)
    information = [
        [
            (cost(found + a + b) - cost(found + a - b) - cost(found - a + b) + cost(found - a - b))
            / (4 * a.sum() * b.sum())
            for a in steps
        ]
        for b in steps
    ]
    assert fit.covariance.diagonal() ** 0.5 == pytest.approx(
        np.linalg.inv(information).diagonal() ** 0.5, rel=error
    )


@pytest.mark.parametrize(
    ("family", "reference"),
    [
        (NORMAL, stats.norm),
        (LAPLACE, stats.laplace),
        (LOGISTIC, stats.logistic),
        (WEIBULL, lambda m, s: stats.weibull_min(m, scale=s)),
        (TRIANGLE, lambda m, s: stats.triang(0.5, m - s, 2 * s)),
    ],
)
def test_extremes_against_a_grid(family, reference):
    text = f"states a\nparam M in [0.8, 1.2]\nparam s in [1.4, 1.6]\noutput y {{ a: {family} }}"
    (part,) = analyse(text).outputs[0].parts
    members = reference(
        *(x.ravel() for x in np.meshgrid(np.linspace(0.8, 1.2, 81), np.linspace(1.4, 1.6, 81)))
    )
    points = np.array([[-0.7], [0.05], [0.9], [1.0], [1.7], [2.5], [2.7], [60.0]])
    ranges = Ranges.of([Between(-np.inf, 0.1), Between(1, 2), Between(0.2, np.inf), Between(2.3, np.inf)])
    with np.errstate(all="ignore"):
        least, most = (part.at({}, is_least).log_density(points)[:, 0] for is_least in (True, False))
        grid = members.logpdf(points)
        lower, upper = (np.exp(part.at({}, k).log_probability(ranges)[:, 0]) for k in (True, False))
    assert (least <= grid.min(axis=1)).all() and least == pytest.approx(grid.min(axis=1), abs=1e-4)
    assert (most >= grid.max(axis=1)).all() and most == pytest.approx(grid.max(axis=1), abs=1e-4)
    chances = members.sf(ranges.low) - members.sf(ranges.high)
    assert (lower <= chances.min(axis=1)).all() and (upper >= chances.max(axis=1)).all()
    assert (upper - lower < 2.5 * np.ptp(chances, axis=1)).all()


@pytest.mark.parametrize("more", ["", "assume constant rates"])
@pytest.mark.parametrize("form", ["{}", "Mixture(0.3: Normal(0, 3), 0.7: {})"])
def test_a_param_with_a_range_needs_no_fit(form, more):
    text = (
        f"{CHAIN}rate q[1] -> q[2] = 0.3\nparam M = 1 in [0.5, 1.2]\nparam s = 1 +- 10%\n{more}\n"
        "output y { q[1]: FAMILY, q[2]: Normal(3, 1) }"
    )
    own, named = (
        icm.compile(text.replace("FAMILY", form.format(each))).query(RISK, NEW)
        for each in (NORMAL, "Normal(M, s)")
    )
    found, expected = (np.ravel([each.lower, each.estimate, each.upper]) for each in (own, named))
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("own", "named"),
    [
        ("Density(y: M * s * exp(-M * s * y), 0, infinity)", "Exponential(M * s)"),  # its best lie on a ridge
        ("Density(y: (M / s) * exp(-(M / s) * y), 0, infinity)", "Exponential(M / s)"),
        (WEIBULL, "Weibull(M, s)"),
    ],
)
def test_a_ridge_and_a_reading_at_an_end(own, named):
    text = "states a\nparam M in [1.5, 2]\nparam s in [0.9, 1.1]\noutput y {{ a: {} }}"
    parts = [analyse(text.format(each)).outputs[0].parts[0] for each in (own, named)]
    with np.errstate(all="ignore"):
        for is_least in (True, False):
            found, expected = (p.at({}, is_least).log_density(np.array([[0], [0.55], [3]])) for p in parts)
            assert found == pytest.approx(expected, abs=2e-7)


def test_each_state_of_a_system_has_its_member():
    text = (
        "variable n in 0..1 = 0\ntransition up when n = 0 {{ n: 1 }} rate = fit(0.2)\n"
        "param m[i] = fit(i) for i in 0..1\nparam s = fit(2) in [0, infinity]\noutput y {{ states: {} }}"
    )
    own, named = (
        icm.compile(text.format(each.replace("M", "m[n]"))).fit(table_of(stats.norm))
        for each in (NORMAL, "Normal(M, s)")
    )
    found, expected = (answers(each.query("P(n = 1 at 2)", NEW)) for each in (own, named))
    assert found == pytest.approx(expected, abs=1e-5)


def test_a_bare_fit_is_named_by_its_place():
    y = stats.laplace(2).rvs(15, random_state=2)
    model = icm.compile(
        "states a\noutput y { a: Density(y: exp(-abs(y - fit(0))) / 2, -infinity, infinity) }"
    )
    fit = model.fit({"subject": range(15), "time": [0] * 15, "y": y})
    assert fit.estimates == pytest.approx({"y[a].density": np.median(y)}, abs=1e-3)
    assert fit.covariance[0, 0] ** 0.5 == pytest.approx(15**-0.5, rel=0.3)


def test_a_fit_serves_as_a_model(normal, tmp_path):
    expected = answers(normal.query(RISK, NEW))
    normal.save(tmp_path / "fit.json")
    loaded = pickle.loads(pickle.dumps(fitted_model(NORMAL).load_fit(tmp_path / "fit.json")))
    assert answers(loaded.query(RISK, NEW)) == pytest.approx(expected)
    assert mistake(lambda: fitted_model(LOGISTIC).load_fit(tmp_path / "fit.json"))
    monitor = normal.monitor()
    for time, y in zip(*NEW.values(), strict=True):
        monitor.observe(time, y=y)
    assert answers(monitor.query(RISK)) == pytest.approx(expected, abs=1e-5)
    assert "y" in str(normal.explain(RISK, NEW))
    assert normal.plot().axes


def test_draws_follow_the_estimates():
    model = icm.compile(f"states a\nparam M = 5 in [4, 9]\nparam s = 2 +- 1\noutput y {{ a: {LOGISTIC} }}")
    drawn = model.simulate(subjects=2000, times=[0], seed=1)
    assert stats.kstest(drawn["y"], stats.logistic(5, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("parameter", "formula"),
    [
        ("fit(1)", "exp(-k * y)"),
        ("fit(2)", "exp(-k * y)"),
        ("fit(1) in [0, infinity]", "k^2 * exp(-k * y)"),
        ("1 +- 0.01", "exp(-k * y)"),
        ("1 +- 0.5", "(1 + (k - 0.5) * (k - 1) * (k - 1.5)) * exp(-y)"),
    ],
)
def test_a_missing_constant_is_refused(parameter, formula):
    text = f"states a\nparam k = {parameter}\noutput y {{ a: Density(y: {formula}, 0, infinity) }}"
    assert "normalising constant is missing" in mistake(lambda: icm.compile(text)).message


@pytest.mark.parametrize("threshold", [3, 5.5], ids=["at the estimate", "at a limit"])
def test_a_constant_that_fails_far_from_the_start_is_refused(threshold):
    formula = f"k * exp(-k * y) * (1 - max(0, k - {threshold}) / 1000)"
    model = icm.compile(f"states a\nparam k = fit(1)\noutput y {{ a: Density(y: {formula}, 0, infinity) }}")
    table = {"subject": range(20), "time": [0] * 20, "y": [0.1, 0.3] * 10}
    assert "normalising constant is missing" in mistake(lambda: model.fit(table)).message


def test_limits_that_leave_the_densities_ask_for_a_range():
    text = "states a\nparam k = fit(1) RANGE\noutput y { a: Density(y: k * exp(-k * y), 0, infinity) }"
    table = {"subject": [1, 2], "time": [0, 0], "y": [0.2, 0.8]}
    found = mistake(lambda: icm.compile(text.replace("RANGE", "")).fit(table).query("P(a at 1)"))
    assert found.code == "density-negative" and "in [0, infinity]" in found.hint
    assert icm.compile(text.replace("RANGE", "in [0, infinity]")).fit(table).query("P(a at 1)").lower[0] == 1
