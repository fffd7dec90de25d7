"""Tipping points, against closed forms and an independent solver."""

import math
from itertools import product

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import brentq

import icthmc_dsl as icm

ONE = "states ok, failed\nrate ok -> failed = 0.01\ninitial ok = 1\n"
CONSTANT = "assume constant rates\n"
RELAPSE = """
states well, ill, dead
rate well -> ill = 0.3 in [0.2, 0.5]
rate ill -> well = 0.5
rate ill -> dead = 0.1 +- 10%
initial well = 1
"""
EDGES = {(0, 1): 0.3, (1, 0): 0.5, (1, 2): 0.1}


def assert_brackets(found, exact, answer="yes", slack=1e-12):
    assert np.all(found.status == "ok")
    assert np.all(found.answer == answer)
    assert np.all(found.lower <= np.multiply(exact, 1 + slack))
    assert np.all(found.upper >= np.multiply(exact, 1 - slack))
    assert np.all(found.upper - found.lower <= 1e-4 * found.lower)


def hazard(probability):
    return -np.log1p(-np.asarray(probability))


@pytest.mark.parametrize("assumption", ["", CONSTANT])
@pytest.mark.parametrize(
    ("query", "exact", "answer"),
    [
        ("P(failed at 10) <= 0.2", hazard(0.2) / 0.1, "yes"),
        ("P(failed at 10) > 0.2", hazard(0.2) / 0.1, "no"),
        ("P(failed at 10) >= 0.05", 0.1 / hazard(0.05), "yes"),
        ("P(failed at 0.0001) < 0.001", hazard(0.001) / 1e-6, "yes"),
        ("P(failed at 0.000001) < 0.00000003", hazard(3e-8) / 1e-8, "yes"),
        ("E(time until failed) >= 40", 2.5, "yes"),
        ("E(time until failed) >= 170", 1.7, "no"),
        ("quantile(time until failed, 0.5) >= 30", hazard(0.5) / 0.3, "yes"),
        ("quantile(time until failed, 0.99) <= 900", 9 / hazard(0.99), "yes"),
        ("quantile(time until failed after 0, 0.1) < 5", hazard(0.1) / 0.05, "no"),
        ("2 * quantile(time until failed, 0.5) > 60", hazard(0.5) / 0.3, "yes"),
    ],
)
def test_one_rate(query, exact, answer, assumption):
    assert_brackets(icm.compile(ONE + assumption).query(f"tipping({query})"), exact, answer)


def upper_value(payoff, time, k):
    """The Hamilton-Jacobi-Bellman equation."""

    def slope(_, f):
        result = np.zeros(3)
        for (x, y), rate in EDGES.items():
            result[x] += rate * max((f[y] - f[x]) * k, (f[y] - f[x]) / k)
        return result

    return solve_ivp(slope, (0, time), payoff, rtol=1e-10, atol=1e-12).y[0, -1]


def ill_at(time, factors):
    matrix = np.zeros((3, 3))
    for (edge, rate), factor in zip(EDGES.items(), factors, strict=True):
        matrix[edge] = rate * factor
    return expm((matrix - np.diag(matrix.sum(axis=1))) * time)[0, 1]


def test_rates_that_switch_agree_with_an_ode_solver():
    exact = brentq(lambda k: upper_value([0.0, 1.0, 0.0], 12, k) - 0.4, 1, 3)
    assert_brackets(icm.compile(RELAPSE).query("tipping(P(ill at 12) <= 0.4)"), exact, slack=1e-7)


def test_constant_rates_agree_with_matrix_exponentials():
    def most(k):
        return max(ill_at(12, factors) for factors in product((1 / k, 1, k), repeat=3))

    found = icm.compile(RELAPSE + CONSTANT).query("tipping(P(ill at 12) <= 0.4)")
    assert_brackets(found, brentq(lambda k: most(k) - 0.4, 1, 3), slack=1e-9)
    assert found.lower > icm.compile(RELAPSE).query("tipping(P(ill at 12) <= 0.4)").upper


TREATED = """
states ok, failed
covariate treated
rate ok -> failed = 0.01 * 0.5 ^ treated
initial ok = 1
"""
GAIN = "tipping(P(failed at 10 | with treated = 0) - P(failed at 10 | with treated = 1) > 0.02)"
PATIENT = {"time": [0], "treated": [0]}


def test_each_part_of_a_comparison_has_its_own_process():
    results = icm.compile(f"{TREATED}query k = {GAIN}").run(PATIENT)
    assert_brackets(results["k"], brentq(lambda k: math.exp(-0.05 * k) - math.exp(-0.1 / k) - 0.02, 1, 3))
    assert [note.code for note in results.diagnostics] == ["own-processes"]


def test_under_constant_rates_the_parts_share_a_factor():
    results = icm.compile(f"{TREATED}{CONSTANT}query k = {GAIN}").run(PATIENT)
    assert_brackets(results["k"], brentq(lambda k: math.exp(-0.05 / k) - math.exp(-0.1 / k) - 0.02, 1, 9))
    assert not results.diagnostics


def test_under_constant_rates_the_parts_share_an_initial_distribution():
    text = ONE.replace("initial ok = 1", "initial ok in [0.5, 1]\ninitial failed in [0, 0.5]") + CONSTANT
    found = icm.compile(text).query("tipping(P(ok at 5) - P(ok at 10) >= 0.01)")
    assert_brackets(found, brentq(lambda k: math.exp(-0.05 / k) - math.exp(-0.1 / k) - 0.02, 1, 9))


COHORT = {"subject": ["a", "b", "c"], "time": [0, 0, 0], "treated": [0, 1, 1]}


@pytest.mark.parametrize("assumption", ["", CONSTANT])
def test_each_row_has_its_own_factor(assumption):
    found = icm.compile(TREATED + assumption).query("tipping(P(failed at t) <= 0.3) for t in {5, 20}", COHORT)
    assert_brackets(found, hazard(0.3) / np.outer([0.01, 0.005, 0.005], [5, 20]).ravel())


@pytest.mark.parametrize(
    "query",
    ["tipping(mean(P(failed at 10)) by treated <= 0.3)", "tipping(mean(P(failed at 10)) <= 0.3) by treated"],
)
def test_means_by_group(query):
    assert_brackets(icm.compile(TREATED).query(query, COHORT), hazard(0.3) / np.array([0.1, 0.05]))


AGEING = (
    "states ok, failed\nrate ok -> failed = 0.002 * time in [0.001 * time, 0.005 * time]\ninitial ok = 1\n"
)


@pytest.mark.parametrize("assumption", ["", CONSTANT])
def test_rates_that_follow_time(assumption):
    found = icm.compile(AGEING + assumption).query("tipping(P(failed at t) <= 0.2) for t in {5, 10}")
    assert_brackets(found, hazard(0.2) / np.array([0.025, 0.1]))


def test_a_comparison_under_constant_rates_that_follow_time():
    found = icm.compile(AGEING + CONSTANT).query("tipping(P(failed at 10) - P(failed at 5) >= 0.04)")
    assert_brackets(found, brentq(lambda k: math.exp(-0.025 / k) - math.exp(-0.1 / k) - 0.04, 1, 9))


def test_a_quantile_under_rates_that_follow_time():
    assert_brackets(
        icm.compile(AGEING).query("tipping(quantile(time until failed, 0.2) > 10)"), hazard(0.2) / 0.1
    )


def test_a_wait_under_rates_that_never_settle():
    found = icm.compile(AGEING).query("tipping(E(time until failed) <= 35)")
    assert_brackets(found, (35 / math.sqrt(math.pi / 0.004)) ** 2)


@pytest.mark.parametrize("assumption", ["", CONSTANT])
@pytest.mark.parametrize(("start", "failed"), [("0.1 in [0, 0.15]", 0.1), ("in [0, 0.15]", 0.15)])
def test_an_initial_set_is_at_its_estimate_or_else_whole(start, failed, assumption):
    text = f"initial failed {'=' * start[0].isdigit()} {start}\ninitial ok in [0, 1]\n{assumption}"
    found = icm.compile(ONE.replace("initial ok = 1\n", text)).query("tipping(P(failed at 10) <= 0.3)")
    assert_brackets(found, math.log((1 - failed) / 0.7) / 0.1)


@pytest.mark.parametrize("assumption", ["", CONSTANT])
@pytest.mark.parametrize(("chance", "worst"), [("0.2 in [0.1, 0.4]", 0.2), ("[0.1, 0.4]", 0.1)])
def test_an_output_is_at_its_estimate_or_else_whole(chance, worst, assumption):
    text = f"output y {{ ok: Bernoulli({chance}), failed: Bernoulli(0.9) }}\nobserve y = 1 at 10\n"
    found = icm.compile(ONE + text + assumption).query("tipping(P(failed at 10) <= 0.6)")
    assert_brackets(found, math.log1p(1.5 * worst / 0.9) / 0.1)


@pytest.mark.parametrize("assumption", ["", CONSTANT])
def test_an_imprecise_action_keeps_its_range(assumption):
    text = "action fix { failed: Categorical(ok: [0.5, 0.9], failed: [0.1, 0.5]) }\n"
    found = icm.compile(ONE + text + assumption).query("tipping(P(ok at 10 | do fix at 10) >= 0.9)")
    assert_brackets(found, hazard(0.2) / 0.1)


def test_outputs_that_are_only_partly_estimated():
    text = "output y { ok: Bernoulli(0.2 in [0.1, 0.4]), failed: Bernoulli([0.8, 0.9]) }"
    with pytest.raises(icm.ModelError, match="only some have one"):
        icm.compile(ONE + text).query("tipping(P(failed at 10) <= 0.6)")


def test_each_firing_of_a_system_drifts_on_its_own():
    text = "variable n in 0..2 = 0\ntransition up when n < 2 { n: n + 1 } rate = 1\nset one = where n = 1\n"
    found = icm.compile(text).query("tipping(P(one at 0.5) <= 0.5)")
    exact = brentq(lambda k: k * (math.exp(-0.5 / k) - math.exp(-0.5 * k)) / (k - 1 / k) - 0.5, 1.01, 9)
    assert_brackets(found, exact)


def test_batches_give_the_rows_of_one_run(monkeypatch):
    stated = icm.compile(TREATED + "query k = tipping(P(failed at t) <= 0.3) for t in {5, 20}")
    whole = stated.run(COHORT).to_csv()
    monkeypatch.setattr("icthmc_dsl.runner.tipping.drift._MOST_ENTRIES", 7)
    assert stated.run(COHORT).to_csv() == whole


def test_a_hidden_change_beside_a_rate_that_follows_time_is_refused():
    text = TREATED.replace("0.01", "0.01 * time")
    with pytest.raises(icm.ModelError, match="hidden-change"):
        icm.compile(text).query("tipping(P(ok at 5 | no data) < 0.5)", {"time": [1, 2], "treated": [0, 1]})


def test_a_fitted_model_drifts_around_its_estimates():
    text = "states ok, failed\nrate ok -> failed = fit(0.3)\ninitial ok = 1\n"
    table = {"subject": list("abcd"), "time": [10] * 4, "state": ["ok", "ok", "ok", "failed"]}
    found = icm.compile(text).fit(table).query("tipping(P(failed at 10 | no data) <= 0.5)", table)
    assert_brackets(found, np.full(4, hazard(0.5) / hazard(0.25)), slack=1e-5)
    assert found.ci_lower is None


def test_an_imported_model(tmp_path):
    path = tmp_path / "unit.prism"
    path.write_text("ctmc\nmodule m\n  x : [0..2] init 0;\n  [] x < 2 -> 0.1 : (x' = x + 1);\nendmodule\n")
    assert_brackets(icm.load(path).query("tipping(E(time until where(x = 2)) >= 8)"), 2.5)


def test_the_monitor_agrees_with_a_table():
    stated = icm.compile(RELAPSE)
    monitor = stated.monitor()
    monitor.observe(2, state="ill")
    query = "tipping(P(dead at last + 3) <= 0.3)"
    live, whole = monitor.query(query), stated.query(query, {"time": [2], "state": ["ill"]})
    assert 1 < live.lower <= whole.upper
    assert whole.lower <= live.upper


@pytest.mark.parametrize(
    "query",
    [
        "P(failed at 10) > 0",
        "P(failed at 10) <= 1",
        "quantile(time until failed, 0.5) >= 0",
        "P(ever failed during [0, infinity]) >= 0.9",
        "E(time until failed) < infinity",
        "P(failed at 10) - P(failed at 5) < 2",
    ],
)
def test_a_verdict_that_cannot_tip(query):
    found = icm.compile(ONE).query(f"tipping({query})")
    assert (found.lower, found.upper, found.status, found.answer) == (math.inf, math.inf, "ok", "yes")


def test_a_verdict_that_is_not_seen_to_tip_is_loose():
    text = ONE.replace("initial ok = 1", "initial ok = 0.5\ninitial failed = 0.5")
    results = icm.compile(text + "query k = tipping(P(failed at 10) >= 0.4)").run()
    assert results["k"].lower >= 10
    assert (results["k"].upper, results["k"].status) == (math.inf, "loose")
    assert [note.code for note in results.diagnostics] == ["tipping-not-reached"]


def test_an_undecided_verdict_has_no_room():
    found = icm.compile(ONE.replace("initial ok = 1\n", "")).query("tipping(P(failed at 10) <= 0.5)")
    assert (found.lower, found.upper, found.answer) == (1, 1, "undecided")


@pytest.mark.parametrize("rate", ["0 in [0, 1]", "0"])
def test_readings_that_the_estimates_cannot_produce(rate):
    text = ONE.replace("0.01", rate) + "observe state = failed at 1\nquery k = tipping(P(ok at 2) < 0.5)"
    results = icm.compile(text).run()
    assert (results["k"].status, results["k"].answer) == ("impossible", None)
    assert len(results.diagnostics) == (rate == "0")


@pytest.mark.parametrize(
    ("lines", "hint"),
    [
        ("rate ok -> failed in [0.01, 0.03]", "`= 0.02 in [0.01, 0.03]`"),
        ("param x in [1, 3]\nrate ok -> failed = 0.01 * x", "`= 2 in [1, 3]`"),
        ("rate ok -> failed in [0, 1]\nconstraint rate(ok -> failed) <= 0.1", "`= ESTIMATE in [LOW, HIGH]`"),
        ("rate ok -> failed in [time, 2 * time]", "`= ESTIMATE in [LOW, HIGH]`"),
    ],
)
def test_a_rate_needs_an_estimate(lines, hint):
    with pytest.raises(icm.ModelError) as caught:
        icm.compile(f"states ok, failed\n{lines}\ninitial ok = 1").query("tipping(P(failed at 1) < 0.5)")
    (found,) = caught.value.diagnostics
    assert (found.code, found.line) == ("tipping-needs-estimates", 2)
    assert hint in found.hint


def test_the_plot_shows_the_bounds_meet_the_threshold_at_the_tipping_point():
    (axes,) = icm.compile(ONE + "query k = tipping(P(failed at 10) <= 0.2)").run().plot().axes
    lower, upper, *_ = axes.lines
    factors = upper.get_xdata()
    np.testing.assert_allclose(lower.get_ydata(), -np.expm1(-0.1 / factors), atol=1e-4)
    np.testing.assert_allclose(upper.get_ydata(), -np.expm1(-0.1 * factors), atol=1e-4)
    (point,) = (line for line in axes.lines if line.get_label() == "tipping point")
    np.testing.assert_allclose(point.get_xydata(), [[hazard(0.2) / 0.1, 0.2]], rtol=1e-4)


def test_tipping_is_still_a_name():
    text = "const tipping = 10\n" + ONE + "query k = tipping(P(failed at tipping) <= 2 / tipping)"
    assert_brackets(icm.compile(text).run()["k"], hazard(0.2) / 0.1)


def test_a_subject_who_has_died_never_tips():
    text = "states alive, dead\nrate alive -> dead = 0.1\ninitial alive = 1\nexact dead\n"
    data = {"subject": [1, 2], "time": [1, 1], "state": ["dead", "alive"]}
    result = icm.compile(text).query("tipping(P(dead at last + 1) <= 0.5)", data)
    assert result.status.tolist() == ["ok", "ok"] and result.answer.tolist() == ["no", "yes"]
    assert result.lower[0] == np.inf and result.lower[1] == pytest.approx(np.log(2) / 0.1, rel=1e-4)
