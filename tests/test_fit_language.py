"""`fit(x)`: its names and ranges, and the model at values, within limits and as formulas."""

import pickle

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.linalg import expm
from scipy.special import expit, logit
from scipy.stats import norm

from icthmc_dsl.analysis import analyse, examine
from icthmc_dsl.data import gather
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.model.formulas.expression import evaluate
from icthmc_dsl.model.parameters.numbers import KNOWN
from icthmc_dsl.runner.run import run_queries

TWO = "states a, b\ninitial a = 1\n"
RATE = TWO + "rate a -> b = 1\n"
Z = norm.ppf(0.975)


def unfitted(text):
    return analyse(text).unfitted


def starts(model):
    return np.array([each.start for each in model.numbers])


def bounds(specification, data=None):
    results = run_queries(specification, specification.queries, data, 1e-8, 1, False)
    found = results[specification.queries[0].name]
    return np.ravel([found.lower, found.upper])


def table_at(numbers, values, known):
    entries = [np.zeros(0)]
    for each in numbers.formulas:
        inputs = {name: values[form.coordinate[:, 0]] for name, form in each.inputs.items()}
        entries.append(evaluate(each.expression, {**each.known, **inputs}, each.size))
    return np.where(numbers.number == KNOWN, known, np.append(np.concatenate(entries), 0)[numbers.number])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TWO + "rate a -> b = fit(1)\nrate a -> b += fit(2)", ["a -> b log", "a -> b #2 log"]),
        (
            "states q[0..2]\ninitial q[0] = 1\nrate q[i] -> q[i + 1] = fit(1) * (i + 1) for i in 0..1",
            ["q[0] -> q[1] log", "q[1] -> q[2] log"],
        ),
        (
            "states q[0..2]\ninitial q[0] = 1\n"
            "rate s -> t = if(s = q[0], fit(1), 2) for s in states, t in states if s != t",
            ["q[0] -> q[1] log", "q[0] -> q[2] log"],
        ),
        (TWO + "param r = fit(1)\nrate a -> b = r\nrate b -> a = 2 * r", ["r log"]),
        (TWO + "param p = fit(0.5) in [0, 1]\nrate a -> b = 1 + p", ["p logit"]),
        (
            RATE + "param e = fit(0.1)\noutput y { s: Bernoulli(if(s = a, e, 1 - e)) for s in states }",
            ["e logit"],
        ),
        (TWO + "covariate x\nrate a -> b = 1 + fit(0) * x", ["a -> b plain"]),
        (
            TWO + "covariate x\nparam c = fit(0)\nparam d = fit(0)\nrate a -> b = exp(c + d * x)",
            ["c plain", "d plain ratio"],
        ),
        (
            TWO
            + "covariate x\nparam c[0] = 0\nparam c[1..2] = fit(0)\n"
            + "rate a -> b = exp(sum(c[k] * (x ^ k) for k in 0..2))",
            ["c[1] plain ratio", "c[2] plain ratio"],
        ),
        (
            "states a, b\nrate a -> b = 1\ninitial s = fit(1) for s in states",
            ["initial(a) logit", "initial(b) logit"],
        ),
        (RATE + "output y { a, b: Normal(fit(0), sd = fit(1)) }", ["y[a, b].mean plain", "y[a, b].sd log"]),
        (RATE + "output y { s: Poisson(fit(1)) for s in states }", ["y[a].mean log", "y[b].mean log"]),
        (
            RATE + "output y { a: Categorical(k: fit(1) for k in 1..2), else: Constant(1) }",
            ["y[a].1 logit", "y[a].2 logit"],
        ),
        (
            RATE + "output y { states: Mixture(fit(1): Normal(fit(0), 1), fit(1): Normal(3, 1)) }",
            ["y[states].1.weight logit", "y[states].1.mean plain", "y[states].2.weight logit"],
        ),
        (
            RATE + "action fix { b: Categorical(a: fit(0.5), b: fit(0.5)) }",
            ["fix[b].a logit", "fix[b].b logit"],
        ),
        (
            "variable n in 0..2 = 0\ntransition up[i] when n = i { n: n + 1 } rate = fit(1) for i in 0..1",
            ["up[0] log", "up[1] log"],
        ),
    ],
)
def test_each_number_has_the_name_and_scale_of_its_place(text, expected):
    found = [
        f"{each.name} {each.scale.value}" + " ratio" * each.is_log_factor for each in unfitted(text).numbers
    ]
    assert found == expected


def test_starting_probabilities_share_what_the_fixed_ones_leave():
    model = unfitted(RATE + "output y { states: Categorical(1: fit(3), 2: fit(1), 3: 0.2) }")
    assert starts(model) == pytest.approx([0.6, 0.2])
    assert model.totals == pytest.approx([0.8])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (RATE + "const c = fit(1)", "misplaced-fit"),
        (RATE + "query q = P(a at fit(1))", "misplaced-fit"),
        (RATE + "function f { states: fit(1) }", "misplaced-fit"),
        (RATE + "param p = 2 * fit(1)", "misplaced-fit"),
        (TWO + "rate a -> b = fit(1) * exp(fit(0))", "misplaced-fit"),
        (TWO + "rate a -> b = fit(fit(1))", "misplaced-fit"),
        (TWO + "rate a -> b in [fit(1), 2]", "misplaced-fit"),
        (TWO + "rate a -> b = 1 +- fit(1)", "misplaced-fit"),
        (TWO + "rate a -> b = 2 * fit(1) in [0, 3]", "misplaced-fit"),
        ("variable n in 0..1 = 0\ntransition up when n < fit(1) { n: 1 } rate = 1", "misplaced-fit"),
        (TWO + "rate a -> b = fit(0)", "bad-start"),
        (TWO + "rate a -> b = fit(1, 2)", "bad-start"),
        (TWO + "rate a -> b = fit(2) in [0, 1]", "bad-start"),
        (TWO + "rate a -> b = if(time > fit(1), 1, 2)", "cannot-fit"),
        (RATE + "output y { states: Uniform(0, fit(1)) }", "cannot-fit"),
        (RATE + "output y { states: Binomial(fit(3), 0.5) }", "cannot-fit"),
        (
            RATE + "param k = fit(1)\noutput y { states: Density(y: 1 / k, 0, k) }",
            "cannot-fit",
        ),
        (TWO + "rate a -> b = fit(1)\nrate b -> a in [1, 2]", "needs-estimate"),
        (TWO + "param p in [1, 2]\nrate a -> b = fit(1) * p", "needs-estimate"),
        (TWO + "rate a -> b = fit(1)\nconstraint rate(b -> a) <= 1", "needs-estimate"),
        ("states a, b\nrate a -> b = fit(1)", "needs-estimate"),
        (
            TWO + "rate a -> b = fit(1)\nrate b -> a = fit(2)\nconstraint rate(a -> b) <= rate(b -> a)",
            "constrained-fit",
        ),
        (TWO + "param r = fit(1)\nrate a -> b = r\nconstraint r <= 2", "constrained-fit"),
        (RATE + "output y { states: Categorical(1: fit(0.9), 2: 0.1) }", "fitted-probabilities"),
        (
            RATE + "param e = fit(0.25)\noutput y { states: Categorical(1: e, 2: fit(0.5), 3: e) }",
            "fitted-probabilities",
        ),
        (TWO + "param c[1..2] = fit(1)\nrate a -> b = c[3]", "unknown-name"),
        (TWO + "param r = fit(1)\nrate a -> b = r\nquery q = P(b at 1 | with r = 2)", "not-replaceable"),
    ],
)
def test_what_cannot_be_fitted_is_refused(text, code):
    assert {each.code for each in examine(text).diagnostics if each.severity == "error"} == {code}


def test_fit_is_still_a_name(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n0,2\n")
    for text in ('lookup fit "t.csv"\nrate a -> b = fit(1)', "const fit = 2\nrate a -> b = fit"):
        specification = analyse(TWO + text, file=str(tmp_path / "m.icm"))
        assert specification.unfitted is None
        assert specification.chain.rates.upper.tolist() == [2]


def test_other_numbers_are_at_their_estimates_in_a_fit_and_keep_their_ranges_after():
    model = unfitted(TWO + "param p = 2 in [1, 3]\nrate a -> b = fit(1) * p\nquery q = P(a at 1)")
    assert bounds(model.at(np.array([0.5]))) == pytest.approx([np.exp(-1)] * 2, abs=1e-7)
    expected = np.exp(-0.5 * np.exp([Z * 0.2, -Z * 0.2]) * [3, 1])
    assert bounds(model.drifting(np.array([0.5]), np.array([[0.01]]), 0.95)) == pytest.approx(
        expected, abs=1e-7
    )


@pytest.mark.parametrize(
    ("declared", "data"), [("const x = 0", None), ("covariate x", {"time": [0], "x": [0]})]
)
def test_a_rate_drifts_within_its_limits_at_the_values_of_a_with(declared, data):
    text = TWO + declared + "\nparam c = fit(0)\nrate a -> b = fit(1) * exp(c * x)"
    model = pickle.loads(pickle.dumps(unfitted(text).asking("P(a at 1 | with x = 2)")))
    values, covariance = np.array([0.3, 0.5]), np.array([[0.04, -0.01], [-0.01, 0.01]])
    slopes = np.array([2, 1 / 0.5])
    rates = 0.5 * np.exp(0.6 + np.array([Z, -Z]) * np.sqrt(slopes @ covariance @ slopes))
    assert bounds(model.drifting(values, covariance, 0.95), data) == pytest.approx(np.exp(-rates), abs=1e-7)
    assert bounds(model.at(values), data)[0] == pytest.approx(np.exp(-0.5 * np.exp(0.6)), abs=1e-7)


def test_a_constant_that_chose_the_fitted_numbers_cannot_be_replaced():
    model = unfitted(TWO + "const c = 1\nrate a -> b = if(c > 0, fit(1), 2)").asking("P(a at 1 | with c = 0)")
    with pytest.raises(ModelError, match="replace"):
        model.at(starts(model))


@pytest.mark.parametrize(
    ("formula", "hazard", "slope"),
    [
        ("exp(k * time)", lambda t, k: np.exp(k * t), lambda t, k: t),
        ("k * time ^ (k - 1)", lambda t, k: k * t ** (k - 1), lambda t, k: 1 / k + np.log(t)),
        ("if(time > 1, k, 1)", lambda t, k: k if t > 1 else 1, lambda t, k: (t > 1) / k),
    ],
)
def test_limits_follow_time(formula, hazard, slope):
    model = unfitted(TWO + f"param k = fit(1)\nrate a -> b = fit(1) * {formula}\nquery q = P(a at 2)")
    covariance = np.array([[0.01, -0.0005], [-0.0005, 0.0001]])

    def limit(t, sign):
        slopes = np.array([slope(t, 1.5), 10])
        return 0.1 * hazard(t, 1.5) * np.exp(sign * Z * np.sqrt(slopes @ covariance @ slopes))

    expected = [np.exp(-quad(limit, 0, 2, (sign,), points=[1])[0]) for sign in (1, -1)]
    assert bounds(model.drifting(np.array([1.5, 0.1]), covariance, 0.95)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("states a, b\ninitial a = fit(1)\ninitial b = fit(1)", "P(a at 0)"),
        (RATE + "output y { states: Categorical(1: fit(1), 2: fit(1)) }", "P(y = 1 at 1)"),
        (TWO + "action go { a: Categorical(b: fit(1), a: fit(1)) }", "P(b at 2 | do go at 1)"),
    ],
)
def test_probabilities_drift_on_the_logit_scale(text, query):
    covariance = 0.01 * np.array([[1, -1], [-1, 1]])
    found = bounds(unfitted(text).asking(query).drifting(np.array([0.8, 0.2]), covariance, 0.95))
    assert found == pytest.approx(expit(logit(0.8) + np.array([-Z, Z]) * 0.1 / 0.16), abs=1e-7)


@pytest.mark.parametrize(
    ("family", "cells"),
    [
        ("Normal(fit(1) + c * x, fit(2))", ["0.5", ">1", "[0, 2]", "", "3"]),
        ("LogNormal(c, fit(1))", ["0.5", "<1", "2", "", "3"]),
        ("Gamma(fit(1), fit(2) * exp(c * x))", ["0.5", ">1", "2", "", "3"]),
        ("Weibull(fit(2), fit(2))", ["0.5", ">1", "2", "", "3"]),
        ("Beta(fit(2), fit(2))", ["0.5", ">0.1", "0.2", "", "0.3"]),
        ("StudentT(fit(4), c, fit(1))", ["0.5", ">1", "2", "", "3"]),
        ("VonMises(c, fit(1))", ["0.5", "1", "2", "", "3"]),
        ("Poisson(fit(2))", ["0", ">1", "2", "", "{1, 3}"]),
        ("Binomial(3, fit(0.5))", ["0", ">1", "2", "", "3"]),
        ("Bernoulli(fit(0.5))", ["0", "1", "1", "", "0"]),
        ("NegativeBinomial(fit(2), fit(0.5))", ["0", ">1", "2", "", "3"]),
        ("Categorical(u: fit(1), v: fit(1), w: 0.1)", ["u", "v", "w", "", "{u, w}"]),
        ("Mixture(fit(1): Constant(0), fit(1): Exponential(fit(1)))", ["0", ">1", "2", "", "3"]),
    ],
)
def test_the_formulas_give_what_the_model_does_at_other_values(family, cells):
    text = f"""states a, b, z
    covariate x
    param c = fit(0)
    initial a = 1 / (1 + exp(c * x))
    initial b = 1 - 1 / (1 + exp(c * x))
    rate a -> b = fit(1) * exp(c * x)
    rate b -> a = 1 +- 0.5
    output y {{ s: {family} for s in {{a, b}}
      z: Constant(99) }}
    output o {{ a: Normal(fit(0), 1), else: Normal(1 +- 1, 2) }}"""
    data = {"time": [0, 1, 2, 3, 4], "x": [1, 0, 2, 1, 0], "y": cells, "o": [1, None, 0, 2, 1]}
    specification = analyse(text)
    model = specification.unfitted
    posed = model.posed(gather(specification, data), starts(model))
    values = starts(model) + np.linspace(0.1, 0.3, len(model.numbers)) * [n.total < 0 for n in model.numbers]
    if grouped := [k for k, each in enumerate(model.numbers) if each.total == 0]:
        values[grouped] += [0.1, -0.1]
    logs = table_at(posed.log_likelihoods, values, posed.problem.log_likelihood)
    if posed.numeric:
        logs = np.where(posed.is_numeric, posed.numeric(values), logs)
    assert logs == pytest.approx(gather(model.at(values), data).cohort.log_likelihood)
    rates = table_at(posed.rates, values, posed.problem.rates.lower)
    assert rates == pytest.approx(np.column_stack([values[1] * np.exp(values[0] * np.arange(3)), np.ones(3)]))
    assert table_at(posed.initial, values, 0)[0] == pytest.approx([*expit([-values[0], values[0]]), 0])


@pytest.mark.parametrize("formula", ["exp(fit(0) * time)", "time ^ (fit(1) - 1)"])
def test_a_start_that_makes_a_rate_flat_does_not_hide_the_time(formula):
    specification = analyse(TWO + f"rate a -> b = {formula}")
    model = specification.unfitted
    posed = model.posed(gather(specification, {"time": [1, 2], "state": ["a", "b"]}), starts(model))
    (formulas,) = posed.rates.formulas
    assert formulas.growing
    assert 2 * posed.problem.rates.curves.radius.sum() == pytest.approx(2)


@pytest.mark.parametrize(
    "text",
    [
        TWO + "param e = fit(0.5)\naction go { a: Categorical(b: e, a: 1 - e) }",
        "variable n in 0..1 = 0\nparam e = fit(0.5)\naction go when n = 0 { n: Categorical(1: e, 0: 1 - e) }",
    ],
)
def test_chances_are_formulas(text):
    specification = analyse(text)
    posed = specification.unfitted.posed(
        gather(specification, {"time": [1], "action": ["go"]}), np.array([0.5])
    )
    (action,) = posed.problem.actions
    matrix = np.zeros((2, 2))
    matrix[action.source, action.target] = table_at(posed.actions[0], np.array([0.9]), action.lower)
    assert matrix == pytest.approx(np.array([[0.1, 0.9], [0, 1]]))


def test_a_constant_of_an_imported_model_is_fitted(tmp_path):
    module = "module m n : [0..2] init 0; [] n < 2 -> (n + 1) * r : (n' = n + 1); endmodule"
    (tmp_path / "m.sm").write_text(f"ctmc const double r; {module}")
    text = 'import "m.sm"\nparam r = fit(1)\nquery q = P(n = 2 at 1)'
    model = analyse(text, file=str(tmp_path / "m.icm")).unfitted

    def reached(r):
        return expm(r * np.array([[-1, 1, 0], [0, -2, 2], [0, 0, 0]]))[0, 2]

    assert model.numbers[0].low == 0
    expected = [reached(0.5 * np.exp(sign * Z * 0.2)) for sign in (-1, 1)]
    assert bounds(model.drifting(np.array([0.5]), np.array([[0.01]]), 0.95)) == pytest.approx(
        expected, abs=1e-7
    )


def test_the_signature_holds_the_meaning_and_not_the_layout():
    def signature(text):
        return unfitted(TWO + text).signature

    one = signature("const c = 2\nrate a -> b = fit(1) * c\nrate b -> a = 1")
    assert one == signature(
        "rate b->a=1 # back\nconst d = 2\nrate a->b=fit(7)*d\nquery q = P(a at 1 | with d = 3)"
    )
    assert one != signature("const c = 3\nrate a -> b = fit(1) * c\nrate b -> a = 1")
    assert one != signature("const c = 2\nrate a -> b = fit(1) * c\nrate b -> a = 1\nexact b")


def test_poor_starting_values_make_no_outliers_but_a_code_is_still_found():
    specification = analyse(RATE + "output y { states: Normal(fit(0), fit(1)) }")
    readings = [*range(90, 110)]
    assert not gather(specification, {"time": range(20), "y": readings}).warnings
    with pytest.raises(ModelError, match="999"):
        gather(specification, {"time": range(21), "y": [*readings, 999]})
