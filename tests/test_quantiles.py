"""`quantile(time until S, p)`, against closed forms and an ODE solver."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from scipy.stats import gamma, norm

import icthmc_dsl as icm

LN2 = math.log(2)
MEAN_MEDIAN = "mean(quantile(time until b after last, 0.5))"
MEDIAN = "quantile(time until b, 0.5)"


def two_states(rate, rest=""):
    return f"states a, b\nrate a -> b {rate}\ninitial a = 1\n{rest}\n"


def rows(model, query, data=None, **options):
    return icm.compile(f"{model}\nquery q = {query}").run(data, **options).to_frame()


def check(found, lower, upper=None, precision=1e-4):
    """Each bound is outside the true one, and near it for its own size."""
    lower, upper = np.asarray(lower), np.asarray(lower if upper is None else upper)
    assert (found.status == "ok").all()
    assert ((found.lower <= lower) & (found.lower >= lower * (1 - precision))).all()
    assert ((found.upper >= upper) & (found.upper <= upper * (1 + precision))).all()


@pytest.mark.parametrize("p", [1e-20, 1e-9, 0.001, 0.1, 0.5, 0.9, 1 - 1e-9])
def test_an_exponential_wait(p):
    found = rows(two_states("= 0.2 in [0.1, 0.4]"), f"quantile(time until b, {p!r})")
    hazard = -math.log1p(-p)
    check(found, hazard / 0.4, hazard / 0.1)
    assert found.estimate[0] == pytest.approx(hazard / 0.2, rel=1e-4)


@pytest.mark.parametrize("tol", [1e-3, 1e-8, 1e-10])
def test_the_bracket_follows_the_tolerance(tol):
    check(rows(two_states("in [0.1, 0.4]"), MEDIAN, tol=tol), LN2 / 0.4, LN2 / 0.1, 100 * tol)


def test_many_stages():
    model = "states s[0..30]\nrate s[i] -> s[i + 1] in [1, 2] for i in 0..29\ninitial s[0] = 1"
    found = rows(model, "quantile(time until s[30], p) for p in {1e-8, 0.5, 0.99}")
    check(found, gamma.ppf(found.p, 30) / 2, gamma.ppf(found.p, 30))


def test_stiff_rates():
    model = "states a, m, b\nrate a -> m = 1e-4\nrate m -> a = 1e4\nrate m -> b = 1\ninitial a = 1"
    total = 1e-4 + 1e4 + 1
    slow = 2e-4 / (total + math.sqrt(total**2 - 4e-4))
    check(rows(model, MEDIAN), LN2 / slow)


def test_rates_that_switch_agree_with_an_ode_solver():
    low = np.array([[0, 1, 0.3, 0], [0.2, 0, 0, 1.5], [0.5, 0, 0, 0.05], [0, 0, 0, 0]])
    high = low * [[2], [1.5], [3], [1]]
    lines = [f"rate s[{i}] -> s[{j}] in [{low[i, j]}, {high[i, j]}]" for i, j in np.argwhere(low)]

    def wait(extreme, p):
        def slope(_, f):
            gains = f[None, :] - f[:, None]
            return extreme(low * gains, high * gains).sum(axis=1)

        flow = solve_ivp(slope, (0, 50), [0, 0, 0, 1.0], rtol=1e-10, atol=1e-12, dense_output=True).sol
        return brentq(lambda t: flow(t)[0] - p, 0, 50)

    model = "\n".join(["states s[0..3]", *lines, "initial s[0] = 1"])
    found = rows(model, "quantile(time until s[3], p) for p in {0.05, 0.5, 0.95}")
    check(found, [wait(np.maximum, p) for p in found.p], [wait(np.minimum, p) for p in found.p])


def test_a_wait_that_may_be_over_already():
    found = rows(two_states("= 0.1"), "quantile(time until b after 10, p) for p in {0.5, 0.9}")
    check(found, [0, 10 * math.log(10) - 10])
    check(rows(two_states("in [0.01, 0.1]"), "quantile(time until b after 10, 0.5)"), 0, 100 * LN2 - 10)


def test_a_wait_that_may_never_end():
    model = "states a, b, c\nrate a -> b = 1\nrate a -> c in [1, 3]\ninitial a = 1"
    found = rows(model, "quantile(time until b, p) for p in {0.2, 0.4, 0.6}")
    check(found, [-math.log(0.6) / 2, -math.log(0.2) / 2, np.inf], [-math.log(0.2) / 4, np.inf, np.inf])


def test_a_limit_that_only_approaches_p_is_loose_but_decides():
    found = rows("states a, b, c\nrate a -> b = 1\nrate a -> c = 1\ninitial a = 1", f"{MEDIAN} > 5")
    assert (found.status[0], found.upper[0], found.answer[0]) == ("loose", np.inf, "yes")


def test_an_action_makes_an_atom():
    model = two_states("= 0.01", "action cull { a: Categorical(a: 0.2, b: 0.8) }")
    found = rows(model, "quantile(time until b, p | do cull at 30) for p in {0.1, 0.5, 0.9}")
    check(found, [-100 * math.log(0.9), 30, 100 * LN2])


def test_a_flat_stretch_at_p_is_enclosed():
    model = "states a, m, b\nrate m -> b = 1\ninitial a = 1\naction half { a: Categorical(a: 0.5, b: 0.5) }"
    model += "\naction wake { a: m }\ndo half at 2\ndo wake at 5"
    found = rows(model, "quantile(time until b, p) for p in {0.4, 0.5, 0.75}")
    check(found.iloc[[0, 2]], [2, 5 + LN2])
    assert 1.8 < found.lower[1] <= 2
    assert 5 <= found.upper[1] < 5.5
    assert found.status[1] == "loose"


def test_median_survival_under_gompertz():
    model = two_states("= 0.0001 * exp(0.09 * age)", "covariate age grows")
    ages = np.array([0, 40.5, 80, 110])
    table = pd.DataFrame({"subject": list("wxyz"), "time": 0, "age": ages})
    check(rows(model, MEDIAN, table), np.log1p(0.09 * LN2 / (1e-4 * np.exp(0.09 * ages))) / 0.09)


def test_rates_in_steps_and_long_after_the_last():
    model = two_states("= if(time < 10, 0.02, if(time < 20, 0, 0.001))")
    found = rows(model, "quantile(time until b, p) for p in {0.1, 0.5}")
    check(found, [-math.log(0.9) / 0.02, 20 + (LN2 - 0.2) / 0.001])


TREATED = two_states("= base * 0.5^treated", "const treated = 0\nparam base = 0.15 in [0.1, 0.2]")
GAIN = f"quantile(time until b, 0.5 | with treated = 1) - {MEDIAN}"


def test_a_gain_in_median_survival():
    found = rows(TREATED, GAIN)
    assert -1e-4 <= found.lower[0] <= 0
    assert 15 * LN2 <= found.upper[0] <= 15 * LN2 * (1 + 1e-4)
    assert found.estimate[0] == pytest.approx(LN2 / 0.15, rel=1e-4)


def test_under_constant_rates_a_gain_compares_like_with_like():
    found = rows(TREATED + "assume constant rates", f"{GAIN} > 3")
    assert 3 < found.lower[0] <= 5 * LN2
    assert 10 * LN2 <= found.upper[0] < 7.1
    assert found.attained_lower[0] == pytest.approx(5 * LN2, rel=1e-3)
    assert found.answer[0] == "yes"


def test_constant_rates():
    """One rate opens the way and closes it, so only a rate that varies can favour both steps."""
    model = "states a, m, b\nparam k in [1, 3]\nrate a -> m = k\nrate m -> b = 4 - k\ninitial a = 1\n"
    found = rows(model + "assume constant rates", MEDIAN)
    longest = brentq(lambda t: 1.5 * math.exp(-t) - 0.5 * math.exp(-3 * t) - 0.5, 0, 9)
    check(found, gamma.ppf(0.5, 2) / 2, longest)
    assert found.attained_lower[0] == pytest.approx(gamma.ppf(0.5, 2) / 2, rel=1e-4)
    assert found.attained_upper[0] == pytest.approx(longest, rel=1e-4)


READ = two_states("in [0.1, 0.2]", "output y { a: Constant(0), b: Constant(1) }")


def test_subjects_keep_their_statuses():
    table = pd.DataFrame({"subject": list("xyzz"), "time": [3, 4, 1, 2], "y": [0, 1, 1, 0]})
    found = rows(READ, MEDIAN, table)
    check(found[:2], [5 * LN2, 0], [10 * LN2, 0])
    assert found.status[2] == "impossible"
    check(rows(READ, MEAN_MEDIAN, table[:2]), 2.5 * LN2, 5 * LN2)


def test_a_monitor_a_plan_and_an_explanation():
    model = icm.compile(f"{READ}query q = {MEDIAN}")
    monitor = model.monitor()
    for time in range(1, 200):
        monitor.observe(time, y=0)
    check(monitor.query(MEDIAN).to_frame(), 5 * LN2, 10 * LN2)
    assert "to bracket where each bound reaches" in model.plan()
    explanation = model.explain("q")
    assert explanation.bounds.lower == pytest.approx(5 * LN2, rel=1e-4)
    assert explanation.attained.upper == pytest.approx(10 * LN2, rel=1e-4)


def test_the_confidence_interval_of_a_fitted_median():
    """With n exact deaths, the logarithm of the rate has the variance 1 / n."""
    times = np.arange(1.0, 26.0)
    table = pd.DataFrame({"subject": np.arange(25), "time": times, "state": "b"})
    found = rows(two_states("= fit(0.1)", "exact b"), "quantile(time until b after 0, 0.5 | no data)", table)
    median, factor = LN2 * times.mean(), math.exp(norm.ppf(0.975) / 5)
    limits = found[["ci_lower", "estimate", "ci_upper"]].to_numpy()[0]
    assert limits == pytest.approx([median / factor, median, median * factor], rel=1e-4)


@pytest.mark.parametrize("p", ["0", "1", "-0.5", "50"])
def test_a_probability_out_of_range_is_refused(p):
    with pytest.raises(icm.ModelError, match="above 0 and below 1"):
        rows(two_states("= 1"), f"quantile(time until b, {p})")


def test_the_word_is_still_a_name():
    model = "states quantile, b\nrate quantile -> b = 1\ninitial quantile = 1"
    check(rows(model, "quantile(time until not quantile, 0.5)"), LN2)
    model = two_states("= 1", "const quantile = 0.5")
    check(rows(model, "2 * quantile * quantile(time until b, quantile)"), LN2)


def test_a_mean_adds_up_over_batches(monkeypatch):
    monkeypatch.setattr("icthmc_dsl.data.batches.MOST_ROWS", 1)
    table = pd.DataFrame({"subject": list("wxyz"), "time": [1, 2, 3, 4], "y": [0, 1, 0, 0]})
    model = icm.compile(f"{READ}query each = {MEDIAN}\nquery q = {MEAN_MEDIAN}")
    batches = [each.to_frame() for each in model.stream(table)]
    assert len(batches) > 2
    check(batches[-1], 3.75 * LN2, 7.5 * LN2)
