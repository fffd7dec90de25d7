"""Polytope rows, members and paths under rates that follow time, against `solve_ivp` and closed forms."""

from itertools import combinations

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp

import icthmc_dsl as icm
from icthmc_dsl.constant_rates import ranges
from icthmc_dsl.diagnostics import ModelError

REST = "states a, b, c\nrate b -> a = 0.7\nrate b -> c = 0.2\nrate c -> a = 0.4\ninitial a = 1\n"
QUERY = "query p = P(b at 4)\n"
BOX = "rate a -> b in [0.1, 1]\nrate a -> c in [0.2, 0.5 + 0.2 * time]\n"
CONSTANT = "assume constant rates\n"


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(ranges, "PROOF_WORK", 1e9)


def polygon(t, *limits):
    """The vertices of `BOX` under more limits, each (x, y, most)."""
    lines = np.array([(-1, 0, -0.1), (1, 0, 1), (0, -1, -0.2), (0, 1, 0.5 + 0.2 * t), *limits])
    pairs = np.array(list(combinations(lines, 2)))
    pairs = pairs[abs(np.linalg.det(pairs[..., :2])) > 1e-12]
    points = np.linalg.solve(pairs[..., :2], pairs[..., 2:])[..., 0]
    return points[(points @ lines[:, :2].T <= lines[:, 2] + 1e-12).all(axis=1)]


# The statements of the row of `a`, and its vertices at a time.
ROWS = {
    "hull": (
        "rate a -> (b, c) in hull((time, 0), (0, 1), (1 + sin(2 * time), 0.5))\n",
        lambda t: [(t, 0), (0, 1), (1 + np.sin(2 * t), 0.5)],
    ),
    "a loop of points": (
        "rate a -> (b, c) in hull((k * time, 4 - k^2) for k in 0..2)\n",
        lambda t: [(k * t, 4 - k * k) for k in range(3)],
    ),
    "one parameter": (
        "param p in [0.2, 0.5]\nrate a -> b = p * exp(0.3 * time)\nrate a -> c = 1 - p\n",
        lambda t: [(p * np.exp(0.3 * t), 1 - p) for p in (0.2, 0.5)],
    ),
    "a coefficient that changes sign": (
        "param p in [0.2, 0.5]\nrate a -> b = 0.6 + p * sin(3 * time) +- 10%\n",
        lambda t: [((0.6 + p * np.sin(3 * t)) * k, 0) for p in (0.2, 0.5) for k in (0.9, 1.1)],
    ),
    "limit": (
        BOX + "constraint exit(a) <= 1.2 + 0.7 * cos(2 * time)\n",
        lambda t: polygon(t, (1, 1, 1.2 + 0.7 * np.cos(2 * t))),
    ),
    "moving ends": (BOX + "constraint exit(a) >= 1.2\n", lambda t: polygon(t, (-1, -1, -1.2))),
    "a known rate in a constraint": (
        "rate a -> b in [0.1, 1]\nrate a -> c = 0.2 * time\nconstraint exit(a) <= 1.3\n",
        lambda t: [(0.1, 0.2 * t), (min(1, 1.3 - 0.2 * t), 0.2 * t)],
    ),
    "matrix": (
        BOX + "constraint rate(a -> b) <= 0.4 * exp(0.5 * time) * rate(a -> c)\n",
        lambda t: polygon(t, (1, -0.4 * np.exp(0.5 * t), 0)),
    ),
    "a matrix that is singular at times": (
        BOX + "constraint rate(a -> b) + sin(2 * time) * rate(a -> c) <= 0.8\n",
        lambda t: polygon(t, (1, np.sin(2 * t), 0.8)),
    ),
    "steps": (
        BOX + "constraint exit(a) <= if(time < 2.5, 2, 0.9)\n",
        lambda t: polygon(t, (1, 1, 2 if t < 2.5 else 0.9)),
    ),
}


def least(vertices, sign=1):
    def slope(back, v):
        first = (np.array(vertices(4 - back)) @ (v[1:] - v[0])).min()
        return [first, 0.7 * (v[0] - v[1]) + 0.2 * (v[2] - v[1]), 0.4 * (v[0] - v[2])]

    return sign * solve_ivp(slope, (0, 4), [0.0, sign, 0.0], rtol=1e-9, atol=1e-10).y[0, -1]


def value(rates):
    return least(lambda t: [rates(t)])


def answer(text, name="p", **options):
    return icm.compile(text).run(progress=False, **options)[name]


def assert_bounds(found, lower, upper):
    assert found.status == "ok"
    assert lower - 2e-6 <= found.lower <= lower + 5e-8
    assert upper - 5e-8 <= found.upper <= upper + 2e-6


@pytest.mark.parametrize("name", ROWS)
def test_a_row_has_the_bounds_of_its_vertices(name):
    statements, vertices = ROWS[name]
    assert_bounds(answer(REST + statements + QUERY), least(vertices), least(vertices, -1))


def test_a_coarse_tolerance_is_met_where_a_bound_is_zero():
    statements, vertices = ROWS["hull"]
    found = answer(REST + statements + QUERY, tol=1e-2)
    assert (found.status, found.lower) == ("ok", 0)
    assert 0 <= found.upper - least(vertices, -1) <= 1e-2


def test_cvxpy_gives_the_same_bounds():
    statements, vertices = ROWS["steps"]
    assert_bounds(answer(REST + statements + QUERY, minimiser="cvxpy"), least(vertices), least(vertices, -1))


def life(base, age):
    return quad(lambda t: np.exp(-base * np.exp(0.09 * age) * np.expm1(0.09 * t) / 0.09), 0, 150)[0]


@pytest.mark.parametrize("assumption", ["", CONSTANT])
def test_life_expectancy_under_an_uncertain_base_rate(assumption):
    text = """states alive, dead\ncovariate age grows\nparam base = 0.00004 in [0.00003, 0.00006]
    rate alive -> dead = base * exp(0.09 * age)\ninitial alive = 1\nquery p = E(time until dead)\n"""
    ages = [60, 71.5]
    data = {"subject": [1, 2], "time": [0, 0], "age": ages}
    found = answer(text + assumption, data=data)
    assert list(found.status) == ["ok", "ok"]
    for column, base in ((found.lower, 6e-5), (found.estimate, 4e-5), (found.upper, 3e-5)):
        assert column == pytest.approx([life(base, age) for age in ages], rel=2e-6)


@pytest.mark.parametrize(
    ("statements", "code", "time"),
    [
        (BOX + "constraint exit(a) <= 1.3 - 0.4 * time\n", "empty-row", "2.5"),
        ("param p in [1, 2]\nrate a -> b = p - time / 3\n", "negative-rate", "3"),
        ("rate a -> (b, c) in hull((1, 0), (3.5 - time, 1))\n", "negative-rate", "3.5"),
    ],
)
def test_a_row_that_stops_making_sense_is_reported_with_the_time(statements, code, time):
    with pytest.raises(ModelError) as raised:
        answer(REST + statements + QUERY)
    (found,) = raised.value.diagnostics
    assert found.code == code
    assert f"time {time}" in found.message


# The statements, and a map from [0, 1] onto the members.
MEMBERS = {
    "interval": (
        "rate a -> b in [0.2 + 0.1 * time, 1 + sin(time)^2]\n",
        lambda u, t: ((1 - u) * (0.2 + 0.1 * t) + u * (1 + np.sin(t) ** 2), 0),
    ),
    "parameter": (
        "param p in [0.1, 0.9]\nrate a -> b = 1 + p * cos(2 * time)\nrate a -> c = p\n",
        lambda u, t: (1 + (0.1 + 0.8 * u) * np.cos(2 * t), 0.1 + 0.8 * u),
    ),
    "hull": (
        "rate a -> (b, c) in hull((time, 0), (2, 1))\n",
        lambda u, t: ((1 - u) * t + 2 * u, u),
    ),
    "steps": (
        "param p in [0, 1]\nrate a -> b = if(time < 3.5, 2 * p, 1 - p)\n",
        lambda u, t: (2 * u if t < 3.5 else 1 - u, 0),
    ),
}


@pytest.mark.parametrize("name", MEMBERS)
def test_constant_parameters_with_formulas_that_follow_time(name):
    statements, rates = MEMBERS[name]
    found = answer(REST + statements + QUERY + CONSTANT)
    values = [value(lambda t, u=u: rates(u, t)) for u in np.linspace(0, 1, 11)]
    assert min(values) - 2e-3 <= found.lower <= found.attained_lower <= min(values) + 1e-7
    assert max(values) - 1e-7 <= found.attained_upper <= found.upper <= max(values) + 2e-3
    member = found.attaining("upper")
    assert value(lambda t: member.matrix_at(t)[0, 1:]) == pytest.approx(found.attained_upper, abs=1e-6)


def test_a_constant_rate_meets_its_constraint_at_all_times():
    statements = "rate a -> b in [0.1, 1]\nconstraint exit(a) <= 0.8 + 0.3 * cos(time)\n"
    found = answer(REST + statements + QUERY + CONSTANT)
    most = value(lambda _: (0.5, 0))
    assert most - 0.01 <= found.attained_upper <= most + 1e-7
    assert found.upper == pytest.approx(answer(REST + statements + QUERY).upper, abs=1e-6)
    with pytest.raises(ValueError, match="known from 0 to 4"):
        found.attaining("upper").matrix_at(9)


def test_an_estimate_follows_its_own_formula():
    found = answer(REST + "rate a -> b = 0.5 + 0.4 * sin(time) in [0, 2]\n" + QUERY)
    assert found.estimate == pytest.approx(value(lambda t: (0.5 + 0.4 * np.sin(t), 0)), abs=1e-6)


@pytest.mark.parametrize(
    "statements",
    ["rate a -> b = time in [0, 2]\n", "rate a -> b = 0.8 +- 50%\nconstraint exit(a) <= 1 + cos(time) / 2\n"],
)
def test_an_estimate_that_leaves_the_set_at_some_time_is_not_used(statements):
    results = icm.compile(REST + statements + QUERY).run(progress=False)
    assert np.isnan(results["p"].estimate)
    assert "estimates-conflict" in [found.code for found in results.diagnostics]


def test_explain_pins_a_rate_at_its_curve_and_a_parameter_at_its_value():
    statements = "param p in [0.2, 0.6]\nrate a -> b = p * time\nrate a -> c = 0.1 * time\n"
    pinned = icm.compile(REST + statements + QUERY).explain("p").pinned
    assert {each.name for each in pinned} == {"rate a -> b", "param p"}
    for each in pinned:
        assert list(each.bounds) == pytest.approx([value(lambda t: (0.4 * t, 0.1 * t))] * 2, abs=2e-6)


def test_explain_pins_a_constrained_row_inside_its_set():
    statements, vertices = ROWS["limit"]
    (pinned,) = icm.compile(REST + statements + QUERY).explain("p").pinned
    assert list(pinned.bounds) == pytest.approx([value(lambda t: vertices(t).mean(axis=0))] * 2, abs=2e-6)


def test_the_plan_says_which_rates_follow_time():
    text = str(icm.compile(REST + BOX + QUERY).plan())
    assert "follows time: rate(a -> c)" in text
    assert "shown at time = 0" in text
    assert "follows time: rate(a -> b)" not in text


def test_simulated_lives_follow_age():
    text = """states alive, dead\ncovariate age grows\nexact dead\ninitial alive = 1
    rate alive -> dead = if(time < 5, 1, 2) * 0.01 * exp(0.09 * (age - 60)) +- 10%\n"""
    table = icm.compile(text).simulate(4000, [0, 10, 90], covariates={"age": [60, 75]}, seed=1)
    subject, time, age, state = (np.asarray(table[name]) for name in ("subject", "time", "age", "state"))
    born = np.where(subject.astype(int) % 2, 60, 75)
    assert age == pytest.approx(born + time)
    dies = state == "dead"
    growth = np.expm1(0.09 * time[dies]) + np.maximum(np.exp(0.09 * time[dies]) - np.exp(0.45), 0)
    survival = np.sort(np.exp(-0.01 * np.exp(0.09 * (born[dies] - 60)) * growth / 0.09))
    assert len(survival) == 4000
    assert abs(survival - np.linspace(0, 1, 4000)).max() < 0.026  # Kolmogorov's test at 1%
