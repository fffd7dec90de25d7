"""Imprecise outputs and new readings, against grids of members, linear programmes and matrix exponentials."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import expm
from scipy.optimize import linprog

import icthmc_dsl as icm
from icthmc_dsl.analysis import analyse
from icthmc_dsl.data import gather
from icthmc_dsl.model.outputs.readings import Column

CHAIN = "states a, b\nrate a -> b = 0.5\nrate b -> a = 0.2\ninitial a = 1\n"
Q = np.array([[-0.5, 0.5], [0.2, -0.2]])
TEST = "output y { a: Bernoulli([0.1, 0.3]), b: Bernoulli([0.6, 0.9]) }\n"


def likelihoods(text, **columns):
    """Least and greatest, each rows x states."""
    rows = len(next(iter(columns.values())))
    cohort = gather(analyse(text), {"time": list(range(rows)), **columns}).cohort
    return np.exp([cohort.lower_log_likelihood, cohort.log_likelihood])


def of_one(family, cell):
    return likelihoods(f"states a\noutput y {{ a: {family} }}", y=[cell]).ravel()


def bounds(text, query, **options):
    result = icm.compile(text).query(query, **options)
    return np.array([result.lower, result.upper])


@pytest.mark.parametrize("ends", [(0, 1), (0.5, 4), (2.2, 9), (7, 20)])
@pytest.mark.parametrize(
    ("cell", "counts"),
    [
        ("0", [0]),
        ("3", [3]),
        ("[2, 5]", range(2, 6)),
        ("<3", range(3)),
        (">3", range(4, 99)),
        ("{2, 3}", [2, 3]),
        ("{0, 3}", [0, 3]),
        ("{1, 2, 8, 15}", [1, 2, 8, 15]),
    ],
)
def test_poisson_extremes_match_a_grid(ends, cell, counts):
    grid = stats.poisson.pmf(np.array(counts)[:, None], np.linspace(*ends, 20001)).sum(axis=0)
    assert_allclose(of_one(f"Poisson({list(ends)})", cell), [grid.min(), grid.max()], rtol=1e-7)


@pytest.mark.parametrize("ends", [(-1, 0), (0, 3), (4, 6)])
def test_normal_extremes_match_a_grid(ends):
    each = stats.norm(np.linspace(*ends, 30001), 0.7)
    grids = {"1.2": each.pdf(1.2), "[1, 2]": each.cdf(2) - each.cdf(1), ">1": each.sf(1), "<1": each.cdf(1)}
    for cell, grid in grids.items():
        assert_allclose(of_one(f"Normal({list(ends)}, 0.7)", cell), [grid.min(), grid.max()], rtol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_categories_match_a_linear_programme(seed):
    random = np.random.default_rng(seed)
    box = (random.dirichlet(np.ones(4))[:, None] + random.random((4, 2)) * [-0.2, 0.3]).clip(0, 1).round(3)
    family = f"Categorical({', '.join(f'{k}: {ends}' for k, ends in enumerate(box.tolist()))})"
    for cell, cost in {"1": [0, 1, 0, 0], "{0, 3}": [1, 0, 0, 1], ">=1": [0, 1, 1, 1]}.items():
        costs = {sign: sign * np.array(cost) for sign in (1, -1)}
        best = [sign * linprog(c, A_eq=[[1] * 4], b_eq=[1], bounds=box).fun for sign, c in costs.items()]
        assert_allclose(of_one(family, cell), best, atol=1e-12)


def test_zeros_are_exact_and_small_numbers_are_not_zero():
    assert of_one("Categorical(p: [0.7, 1], q: 0.2, r: 0.1, s: [0, 0.5])", "s").tolist() == [0, 0]
    assert of_one("Categorical(p: [0, 0.7], q: [0, 0.2], r: [0, 0.1], s: [0, 1])", "s")[0] == 0
    assert_allclose(of_one("Categorical(p: [0, 1 - 1e-20], s: [0, 1])", "s"), [1e-20, 1])


def test_covariates_and_loops():
    text = """states q[1..3]
    covariate x
    output y { q[i]: Normal([i * x, i * x + 1], 1) for i in 1..3 }
    output z { q[i]: Categorical(u: [0, i * x / 10], v: [0.5, 1]) for i in 1..3 }
    output w { q[i]: Categorical(u: [0, i / 10], v: [0.5, 1]) for i in 1..3 }"""
    x, i = np.array([[1], [2]]), np.arange(1, 4)
    found = likelihoods(text, x=[1, 2], y=[0, 0], z=["v", "v"], w=["v", "v"])
    least = stats.norm.pdf(i * x + 1) * np.maximum(1 - i * x / 10, 0.5) * (1 - i / 10)
    assert_allclose(found, [least, stats.norm.pdf(i * x)])


def test_a_mass_that_may_be_zero_still_silences_densities():
    text = "states a, b\noutput y { a: Bernoulli([0, 0.5]), b: Normal([0, 1], 1) }"
    assert_allclose(likelihoods(text, y=["1", "{1, 7}"]), [[[0, 0]] * 2, [[0.5, 0]] * 2])


def test_members_by_share_cover_the_set():
    text = "states a\noutput y { a: Categorical(0: [0.6, 0.95], 1: [0.1, 0.2], 2: [0, 0.1]) }"
    (output,) = analyse(text).outputs
    assert output.coordinate_counts == [3]
    column = Column(np.arange(3.0), np.full(3, -1), ())
    corners = itertools.product([0.0, 1.0], repeat=3)
    members = np.exp([output.precise(np.array(each)).log_likelihood([column])[:, 0] for each in corners])
    assert_allclose([members.min(axis=0), members.max(axis=0)], [[0.7, 0.1, 0], [0.9, 0.2, 0.1]])


def test_a_posterior_and_a_new_reading_by_hand():
    text, prior = CHAIN + TEST + "observe y = 1 at 1", expm(Q)[0]
    weights = prior * np.array([[0.3, 0.6], [0.1, 0.9]])
    posterior = weights / weights.sum(axis=1, keepdims=True)
    assert_allclose(bounds(text, "P(b at 1)"), posterior[:, 1], atol=1e-6)
    chances = np.array([[0.1, 0.6], [0.3, 0.9]])
    assert_allclose(bounds(text, "P(y = 1 at 3)"), (posterior @ expm(2 * Q) * chances).sum(axis=1), atol=1e-6)
    assert_allclose(bounds(text, "P(y = 1 at infinity)"), chances @ [2 / 7, 5 / 7], atol=1e-6)
    assert_allclose(bounds(text, "P(y = 1, state = b at 1 | no data)"), prior[1] * chances[:, 1], atol=1e-6)
    assert 1 - 1e-6 <= bounds(text, "P(y in {0, 1} at 2)")[0] <= bounds(text, "P(y >= 0 at 2)")[1] == 1


def test_a_reading_in_a_loop_survives_pickling():
    text = CHAIN + "output y { a: Poisson(1), b: Poisson(4) }\nquery q = P(y = k at 2) for k in 0..3"
    result = pickle.loads(pickle.dumps(icm.compile(text))).run()["q"]
    expected = stats.poisson.pmf(np.arange(4)[:, None], [1, 4]) @ expm(2 * Q)[0]
    assert_allclose([result.lower, result.upper], [expected] * 2, atol=1e-6)


@pytest.mark.parametrize(
    ("ending", "means"),
    [("5", [2, 4]), ("1.5", [1, 3]), ("5 | data until 1", [1, 3]), ("5 | no data", [1, 3])],
)
def test_a_reading_uses_the_covariates_that_are_known(ending, means):
    text = "states a\ncovariate x measured\noutput y { a: Normal(x, 1) }"
    data = {"subject": [1, 1, 2, 2], "time": [1, 2, 1, 2], "x": [1, 2, 3, 4], "y": [0] * 4}
    query, expected = f"P(y > 2 at {ending})", stats.norm.sf(2, means)
    assert_allclose(bounds(text, query, data=data), [expected] * 2, atol=1e-6)
    monitor = icm.compile(text).monitor()
    for time in (1, 2):
        monitor.observe(time, x=time, y=0)
    assert monitor.query(query).upper == pytest.approx(expected[0], abs=1e-6)


def test_a_monitor_agrees_with_a_table():
    model = icm.compile(CHAIN + "output y { a: Bernoulli([0, 0.3]), b: Bernoulli([0, 0.9]) }")
    monitor, readings = model.monitor(), [0, 0, 1, 0] * 20
    for time, y in enumerate(readings, 1):
        monitor.observe(time, y=y)
    table = model.query("P(b at last)", data={"time": list(range(1, 81)), "y": readings})
    live = monitor.query("P(b at last)")
    assert live.status == table.status == "partial"
    assert_allclose([live.lower, live.upper], [table.lower, table.upper], atol=2e-6)


def test_draws_come_from_the_central_member():
    text = "states a, b\noutput y { a: Poisson([1, 3]), b: Categorical(0: [0.5, 1], 1: [0.1, 0.3]) }"
    draws = analyse(text).outputs[0].sample(np.random.default_rng(0), np.tile([0, 1], 20000), {})
    assert_allclose(draws.reshape(-1, 2).mean(axis=0), [2, 0.2], rtol=0.04)


@pytest.mark.parametrize(
    ("family", "event", "code"),
    [
        ("Normal([2, 1], 1)", "a at 1", "reversed-interval"),
        ("Categorical(u: [0.6, 1], v: [0.5, 1])", "a at 1", "bad-parameter"),
        ("Categorical(u: [0, 0.4], v: 0.5)", "a at 1", "bad-parameter"),
        ("Poisson([1, 2, 3])", "a at 1", "wrong-form"),
        ("Mixture(0.5: Poisson(1), 0.5: Constant([1, 2]))", "a at 1", "misplaced-interval"),
        ("Normal(0, 1)", "y in [1, 1] at 1", "point-of-density"),
        ("Mixture(0.5: Normal(0, 1), 0.5: Constant(0))", "y in {0, 1} at 1", "point-of-density"),
        ("Bernoulli(0.5)", "y = 2 at last", "value-never-output"),
    ],
)
def test_mistakes(family, event, code):
    with pytest.raises(icm.ModelError) as failure:
        icm.compile(f"states a\noutput y {{ a: {family} }}\nquery q = P({event})")
    assert [each.code for each in failure.value.diagnostics] == [code]
