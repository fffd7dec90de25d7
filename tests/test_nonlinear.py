"""Parameters in any formula of a rate or an initial probability, against searches and integrals in scipy."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import icthmc_dsl as icm
from icthmc_dsl.analysis import analyse
from icthmc_dsl.analysis.derivatives import derivative
from icthmc_dsl.model.formulas.expression import evaluate

START = "states a, b, c\ninitial a = 1\n"
BOX = "param p in [0.2, 0.9]\nparam q in [-0.5, 1.5]\n"
ENDS = [(0.2, 0.9), (-0.5, 1.5)]
VALUES = np.array([-2.0, 0, 0.5, 1, 3])


def searched(function, is_allowed=lambda p, q: 1 + 0 * p):
    """The least and the greatest value: the best of a grid, polished."""
    grid = np.array(list(itertools.product(*(np.linspace(*pair, 81) for pair in ENDS))))
    grid = grid[is_allowed(*grid.T) >= 0]
    found = []
    for sign in (1, -1):
        start = grid[(sign * function(*grid.T)).argmin()]
        rule = {"type": "ineq", "fun": lambda point: is_allowed(*point)}
        best = minimize(
            lambda point, sign=sign: sign * function(*point), start, bounds=ENDS, constraints=rule, tol=1e-15
        )
        found.append(sign * min(best.fun, sign * function(*start)))
    return found


def ranges(text):
    chain = analyse(START + "covariate x\n" + BOX + text).chain
    regimes, regime, _ = chain.regimes({"x": VALUES})
    return np.column_stack([regimes.lower[regime, 0], regimes.upper[regime, 0]])


FORMULAS = {
    "p * exp(q * x)": lambda p, q, x: p * np.exp(q * x),
    "2 * p^x": lambda p, q, x: 2 * p**x,
    "p^(q * x)": lambda p, q, x: p ** (q * x),
    "p * (1 - p)": lambda p, q, x: p * (1 - p),
    "exp(p + q * x) / (1 + exp(p + q * x))": lambda p, q, x: 1 / (1 + np.exp(-p - q * x)),
    "p * exp(-p * x) + q^2": lambda p, q, x: p * np.exp(-p * x) + q**2,
    "9 + (p - 0.5) * q * x": lambda p, q, x: 9 + (p - 0.5) * q * x,
    "p / (p + exp(q))": lambda p, q, x: p / (p + np.exp(q)),
    "3 + sin(5 * p + x) * q + p * q^2": lambda p, q, x: 3 + np.sin(5 * p + x) * q + p * q**2,
    "p * if(x > 0, 1 - p, abs(q))": lambda p, q, x: p * (1 - p if x > 0 else abs(q)),
    "min(p, 0.5) / (1 + p^2) + q^3 + 1": lambda p, q, x: np.minimum(p, 0.5) / (1 + p**2) + q**3 + 1,
    "2 + sin(p * x) * cos(3 * q)": lambda p, q, x: 2 + np.sin(p * x) * np.cos(3 * q),
    "if(q > x, p^2, 1 / p)": lambda p, q, x: np.where(q > x, p**2, 1 / p),
    "sum(p^i * (1 - p) for i in 1..3)": lambda p, q, x: p - p**4,
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_rate_ranges_over_its_formula(formula):
    expected = [searched(lambda p, q, x=x: FORMULAS[formula](p, q, x)) for x in VALUES]
    assert ranges(f"rate a -> b = {formula}") == pytest.approx(np.array(expected), rel=1e-9, abs=1e-14)


@pytest.mark.parametrize("formula", ["p * exp(q * x)", "exp(p + q * x) / (1 + exp(p + q * x))"])
def test_constraints_narrow_the_range(formula):
    expected = [
        searched(lambda p, q, x=x: FORMULAS[formula](p, q, x), lambda p, q: 1.2 - p - q) for x in VALUES
    ]
    found = ranges(f"constraint p + q <= 1.2\nrate a -> b = {formula}")
    assert found == pytest.approx(np.array(expected), rel=1e-9)


@pytest.mark.parametrize(
    ("line", "low", "high"),
    [
        ("rate a -> b = p^2 +- 10%", 0.036, 0.891),
        ("rate a -> b = p^2 +- p / 10", 0.02, 0.9),
        ("rate a -> b in [p^2, sqrt(p)]", 0.04, 0.9**0.5),
        ("rate a -> b += p^2", 0.04, 0.81),
        ("rate a -> b = p^2\nspread 50%", 0.02, 1.215),
        ("rate a -> b = p * q\nconstraint p + q = 1", 0.09, 0.25),
        ("rate a -> b = if(p > 0.5, 2, 1)", 1, 2),
        ("rate a -> b = p + sqrt((2 * p - 1)^2)", 0.5, 1.7),
    ],
)
def test_every_kind_of_amount(line, low, high):
    assert ranges(line)[0] == pytest.approx([low, high], rel=1e-9)


def test_members_of_a_family_may_coincide():
    text = "states s[0..3]\nparam r[i] in [0.1 * i, 0.9] for i in 0..2\n"
    rates = analyse(text + "rate s[i] -> s[3] = r[i] * if(i > 0, 1 - r[1], 2) for i in 0..2").chain.rates
    assert rates.lower == pytest.approx([0, 0.09, 0.02])
    assert rates.upper == pytest.approx([1.8, 0.25, 0.81])


def test_a_transition_of_a_system():
    text = "variable n in 0..2 = 0\nparam p in [0.2, 0.9]\n"
    text += "transition up when n < 2 { n: n + 1 } rate = p^(n + 1)"
    rates = analyse(text).chain.rates
    assert [*rates.lower, *rates.upper] == pytest.approx([0.2, 0.04, 0.9, 0.81])


def row(text):
    return icm.compile(text).run().to_frame().iloc[0]


def test_initial_probabilities():
    text = "states a, b, c\nparam p = 0.3 in [0.2, 0.9]\nrate a -> b = 1\nquery het = P(b at 0)\n"
    found = row(text + "initial a = p^2\ninitial b = 2 * p * (1 - p)\ninitial c = (1 - p)^2")
    assert [found.lower, found.estimate, found.upper] == pytest.approx([0.18, 0.42, 0.5], abs=1e-6)


def test_an_initial_distribution_that_follows_covariates():
    text = "states a, b\ncovariate x\nparam u = 0 in [-1, 1]\nparam v = 1 in [0.5, 2]\nrate a -> b = v^2\n"
    text += (
        "initial a = 1 / (1 + exp(u + v * x))\ninitial b = 1 - 1 / (1 + exp(u + v * x))\nquery p = P(a at 0)"
    )
    found = icm.compile(text).run({"time": [0], "x": [2]}).to_frame().iloc[0]
    assert [found.lower, found.estimate, found.upper] == pytest.approx(1 / (1 + np.exp([5, 2, 0])), abs=1e-6)


TREATED = START + "param base = 0.1 in [0.05, 0.2]\nparam hr {}in [0.45, 0.8]\n"
TREATED += "rate a -> b = base * hr^2\nquery q = P(a at 3)"


def test_estimates_go_through_the_formula():
    assert row(TREATED.format("= 0.6 ")).estimate == pytest.approx(np.exp(-0.3 * 0.36), abs=1e-6)
    assert "estimate" not in row(TREATED.format(""))


def test_explain_pins_a_parameter():
    pinned = {each.name: each for each in icm.compile(TREATED.format("= 0.6 ")).explain("q").pinned}
    assert pinned["param hr"].bounds == pytest.approx(np.exp(-3 * 0.36 * np.array([0.2, 0.05])), abs=1e-5)


def survival(hazard, end):
    """The probability of lasting to the end, and the mean time until then."""
    solved = solve_ivp(lambda t, y: [-hazard(t) * y[0], y[0]], (0, end), [1, 0], rtol=1e-10, atol=1e-12)
    return solved.y[:, -1]


SHAPES = np.linspace(1.2, 2.5, 2001)
CURVES = {
    "param k in [1.2, 2.5]\nparam l in [0.5, 0.8]\nrate a -> b = k * l * time^(k - 1)": (
        lambda t: 0.5 * (SHAPES * t ** (SHAPES - 1)).min(),
        lambda t: 0.8 * (SHAPES * t ** (SHAPES - 1)).max(),
    ),
    "param k in [1, 1.5]\nparam l in [0.6, 0.8]\nrate a -> b = l * if(time > k, 3, 1)": (
        lambda t: 0.6 * (3 if t > 1.5 else 1),
        lambda t: 0.8 * (3 if t > 1 else 1),
    ),
    "param k in [0.1, 0.2]\nparam l in [0.3, 0.5]\nrate a -> b = l * exp(k * (time - 1))": (
        lambda t: 0.3 * np.exp(min(0.1 * (t - 1), 0.2 * (t - 1))),
        lambda t: 0.5 * np.exp(max(0.1 * (t - 1), 0.2 * (t - 1))),
    ),
}


@pytest.mark.parametrize("lines", CURVES)
def test_the_least_and_the_greatest_curve(lines):
    frame = icm.compile(f"{START}{lines}\nquery p = P(a at 2)\nquery e = E(time until b)").run().to_frame()
    expected = [[survival(hazard, end)[k] for hazard in CURVES[lines][::-1]] for k, end in enumerate([2, 35])]
    assert set(frame.status) == {"ok"}
    assert frame[["lower", "upper"]].to_numpy() == pytest.approx(np.array(expected), rel=2e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("lines", "code", "words"),
    [
        ("rate a -> b = p * q", "negative-rate", "-0.45"),
        ("rate a -> b = 9 + p / q", "undefined-value", "divisor"),
        ("rate a -> b = 9 + if(p > 0.5, 1 / q, 0)", "undefined-value", "divisor"),
        ("rate a -> b = abs(if(p > 0.5, 2, -1))", "range-out-of-reach", "nine digits"),
        ("rate a -> b = 9 + log(p * q)", "undefined-value", "`log`"),
        ("rate a -> b = (q - 0.5)^p", "undefined-value", "base"),
        ("rate a -> b in [p^2, 0.5]", "reversed-interval", "a -> b"),
        ("rate a -> b = p^2\nconstraint exit(a) <= 0.5", "not-linear", "line 5"),
        ("covariate x\nrate a -> b = p^2\nconstraint p <= x", "not-linear", "`p`"),
        ("rate a -> b = 2 + p * sin(p * time)", "range-out-of-reach", "follows time"),
        ("rate a -> b = if(q > 0, 1 / q, 1)", "range-out-of-reach", "nine digits"),
        ("rate a -> b = p^2\nconstraint p >= 1", "empty-row", "lines 3 and 6"),
    ],
)
def test_mistakes(lines, code, words):
    with pytest.raises(icm.ModelError) as raised:
        analyse(START + BOX + lines)
    (found,) = raised.value.diagnostics
    assert found.code == code
    assert words in found.message


def test_a_shared_parameter_is_reported_once():
    text = START + BOX + "rate a -> b = p^2\nrate b -> c = p\nquery z = P(c at 1)"
    assert sorted(found.code for found in icm.lint(text)) == ["tied-rows", "unused-name"]


@pytest.mark.parametrize("formula", [*FORMULAS, "mod(7 * p, q + 1) * max(p, q) * floor(9 * p + x)"])
def test_a_derivative_is_the_slope(formula):
    joint = analyse(f"{START}covariate x\n{BOX}rate a -> b = 99 + p^2 * ({formula}) + x").chain.joint
    (expression,) = next(clause.formula.ends for clause in joint.clauses if clause.formula)

    def at(of, p):
        return evaluate(of, {"p": np.full(5, p), "q": np.full(5, 0.3), "x": VALUES}, 5)

    slope = (at(expression, 0.41 + 1e-5) - at(expression, 0.41 - 1e-5)) / 2e-5
    assert at(derivative(expression, "p"), 0.41) == pytest.approx(slope, rel=1e-6)
    assert derivative(expression, "other") == Fraction(0)
