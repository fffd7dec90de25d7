"""Covariates that grow, and those that seem to. The right values are closed forms."""

import numpy as np
import pytest
from scipy.integrate import quad

import icthmc_dsl as icm

READ = "states a\ncovariate age grows\noutput y { a: Bernoulli(age / 100) }\n"
HAZARD = "states a, b\ninitial a = 1\ncovariate age grows\nrate a -> b = age / 1000\n"


def value(text, query, **data):
    return pytest.approx(icm.compile(text).query(query, data=data).lower, abs=1e-5)


def survival(age, span):
    return np.exp(-(age + span / 2) * span / 1000)


@pytest.mark.parametrize("ages", [[60, None, None], [None, 62, None], [60, 62, 65]])
def test_outputs_see_the_age_of_their_own_time(ages):
    data = {"time": [1, 3, 6], "age": ages, "y": [1, 1, 1]}
    text = READ + "observe y = 1 at 0\nobserve y = 1 at 4"
    assert value(text, "log_evidence(data)", **data) == np.log(0.59 * 0.6 * 0.62 * 0.63 * 0.65)
    assert value(READ, "P(y = 1 at 10)", **data) == 0.69


def test_a_hidden_row_does_not_reset_it():
    data = {"time": [0, 5], "age": [60, 0], "y": [1, 0]}
    assert value(READ, "P(y = 1 at 10)", **data) == 0.05
    assert value(READ, "P(y = 1 at 10 | data until 2)", **data) == 0.7
    assert value(HAZARD, "P(a at 10 | data until 2)", time=[0, 5], age=[60, 0]) == survival(60, 10)


def test_it_runs_back_before_the_first_row():
    assert value(HAZARD, "P(a at 10)", time=[4], age=[64]) == survival(60, 10)


def test_a_monitor_grows_it_too():
    monitor = icm.compile(HAZARD.replace("age / 1000", "(age + first) / 1000")).monitor()
    monitor.observe(0.1, age=20, state="a")
    for step in range(2, 101):
        monitor.observe(step / 10, state="a")
    assert monitor.query("P(a at 15)").lower == pytest.approx(survival(30, 5), abs=1e-5)
    assert monitor.query("log_evidence(data)").lower == pytest.approx(np.log(survival(20, 10)), abs=1e-5)


def test_a_monitor_knows_when_a_jump_can_happen():
    text = "states a, b\ninitial a = 1\nexact b\nrate a -> b = if(2 < time < 3, 1, 0)"
    monitor = icm.compile(text).monitor()
    monitor.observe(1, state="a")
    for time in (1.5, 4):
        with pytest.raises(icm.ModelError, match="impossible"):
            monitor.observe(time, state="b")
    monitor.observe(2.5, state="b")
    assert monitor.query("log_evidence(data)").lower == pytest.approx(-0.5, abs=1e-5)
    monitor = icm.compile(text.replace("exact b", "")).monitor()
    monitor.observe(4, state="b")
    assert monitor.query("log_evidence(data)").lower == pytest.approx(np.log(1 - 1 / np.e), abs=1e-5)


@pytest.mark.parametrize(
    ("unit", "time", "age", "words"),
    [
        ("", [0, 0.6, 1.2], [60, 60, 60], "still 60"),
        ("", [0, 730], [60, 62], "risen by 2 in 730"),
        ("unit day", [0], [60], "/ 365.25"),
    ],
)
def test_a_column_that_does_not_grow_stops_the_run(unit, time, age, words):
    with pytest.raises(icm.ModelError, match=words):
        value(READ + unit, "P(y = 1 at last)", time=time, age=age, y=[1] * len(age))
    text = f"{READ}{unit}\n# icm: allow doubtful-growth"
    assert value(text, "P(y = 1 at last)", time=time, age=age, y=[1] * len(age)) == age[-1] / 100


def test_the_remedy_for_a_repeated_baseline_age_works():
    text = HAZARD.replace("grows", "measured").replace("= age", "= (age + time - first)")
    assert value(text, "P(a at 10)", time=[0, 3], age=[60, 60]) == survival(60, 10)


@pytest.mark.parametrize(
    ("name", "column", "stops"),
    [("Age", [5, 5], True), ("wear", [5, 8], True), ("wear", [5, 6], False), ("age_group", [5, 5], False)],
)
def test_an_unmarked_age_stops_only_a_look_ahead(name, column, stops):
    text = HAZARD.replace(" grows", "").replace("age", name)
    data = {"time": [0, 3], name: column}
    assert value(text, "P(a at 3)", **data) == np.exp(-0.015)
    if stops:
        with pytest.raises(icm.ModelError, match="may-grow"):
            value(text, "P(a at 4)", **data)
        text = text.replace(f"covariate {name}", f"covariate {name} measured")
    assert value(text, "P(a at 4)", **data) == np.exp(-0.015 - column[1] / 1000)


def test_explain_takes_a_subject_that_keeps_step_by_chance():
    model = icm.compile(HAZARD.replace(" grows", "").replace("age", "load"))
    data = {"subject": [1, 1, 2, 2], "time": [0, 1, 0, 2], "load": [1, 2, 1, 1]}
    found = model.explain("P(a at 3)", data, subject="1")
    assert found.bounds.lower == pytest.approx(np.exp(-0.005), abs=1e-5)


RELAPSING = """
states well, ill, severe, dead
initial well = 1
rate well -> ill in [0.02 * exp(time / 10), 0.03 * exp(time / 10)]
rate ill -> severe in [0.1, 0.2]
rate severe -> ill in [0.3, 0.4]
rate severe -> dead in [0.2, 0.25]
"""


def test_a_wait_is_accurate_if_the_ageing_states_empty_long_before_the_others():
    def wait(onset, worsens, recovers, dies):
        before, _ = quad(lambda t: np.exp(-10 * onset * np.expm1(t / 10)), 0, 200)
        return before + (1 + recovers / dies) / worsens + 1 / dies

    model = icm.compile(RELAPSING + "query wait = E(time until dead)")
    found = model.run()["wait"]
    assert found.status == "ok"
    assert found.lower == pytest.approx(wait(0.03, 0.2, 0.3, 0.25), rel=2e-6)
    assert found.upper == pytest.approx(wait(0.02, 0.1, 0.4, 0.2), rel=2e-6)
