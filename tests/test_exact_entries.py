"""`exact` says that a table records every entry. The right values come from matrix exponentials."""

import numpy as np
import pytest
from scipy.linalg import expm

import icthmc_dsl as icm

ILLNESS = """
states well, ill, dead
rate well -> ill = 0.1
rate well -> dead = 0.02
rate ill -> dead = 0.3
initial well = 1
"""
MACHINE = "states up, down\nrate up -> down = 0.1\nrate down -> up = 0.5\ninitial up = 1\nexact down\n"
UNRECORDED = np.array([[-0.1, 0], [0.5, -0.5]])  # the machine's paths without a failure


def value(text, query, data=None):
    found = icm.compile(text).query(query, data=data)
    assert found.status == "ok" and found.upper - found.lower < 1e-5
    return pytest.approx((found.lower + found.upper) / 2, abs=1e-5)


def codes(text, data):
    return [found.code for found in icm.lint(text, data=data)]


def test_every_listed_entry_is_dated():
    text, data = ILLNESS + "exact ill, dead", {"time": [2, 5], "state": ["ill", "dead"]}
    assert value(text, "P(ill at 4)", data) == 1
    assert value(text, "P(ever ill during [0, 1.9])", data) == 0
    assert value(text, "log_evidence(data)", data) == -0.24 + np.log(0.1) - 0.9 + np.log(0.3)


def test_a_repeated_state_ends_the_follow_up_of_a_full_history():
    data = {"time": [1, 2, 5], "state": ["well", "ill", "ill"]}
    assert value(ILLNESS + "exact well, ill, dead", "log_evidence(data)", data) == -0.24 + np.log(0.1) - 0.9


def test_a_subject_without_a_row_of_death_is_alive_at_the_last_reading_only():
    text = ILLNESS + "exact dead\noutput y { else: Normal(0, 1) }"
    data = {"time": [6, 8], "y": [0.3, None]}
    rates = np.array([[-0.12, 0.1, 0.02], [0, -0.3, 0.3], [0, 0, 0]])
    alive = expm(6 * rates)[0] * [1, 1, 0]
    assert value(text, "P(dead at 6)", data) == 0
    assert value(text, "P(dead at last)", data) == (alive @ expm(2 * rates))[2] / alive.sum()
    assert value(text, "P(dead at 6 | data until 5)", data) == expm(6 * rates)[0, 2]


def test_a_row_on_the_day_of_an_entry_is_read_before_the_jump():
    data = {"time": [3, 3], "state": ["ill", "dead"]}
    chance_ill = 0.1 * (np.exp(-0.36) - np.exp(-0.9)) / 0.18
    assert value(ILLNESS + "exact dead", "log_evidence(data)", data) == np.log(0.3 * chance_ill)
    assert value(ILLNESS + "exact dead", "P(dead at t) for t in observations", data) == 1
    assert value(ILLNESS + "exact ill, dead", "log_evidence(data)", data) == -0.36 + np.log(0.1 * 0.3)


def test_a_log_of_failures_must_say_which_rows_are_entries():
    data = {"time": [3, 12], "state": ["down", "down"]}
    assert codes(MACHINE, data) == ["entry-or-stay"]
    first, between = -0.3 + np.log(0.1), expm(9 * UNRECORDED)[1]
    marked = MACHINE + "columns entry: new"
    assert value(marked, "log_evidence(data)", data | {"new": [1, "TRUE"]}) == first + np.log(
        between[0] * 0.1
    )
    assert value(marked, "log_evidence(data)", data | {"new": [1, None]}) == first - 4.5
    assert value(marked, "log_evidence(data)", {"time": [3], "new": [True]}) == first


def test_a_row_between_two_failures_settles_it():
    data = {"time": [3, 6, 12], "state": ["down", "up", "down"]}
    chance = np.exp(-0.3) * 0.1 * expm(3 * UNRECORDED)[1, 0] * np.exp(-0.6) * 0.1
    assert value(MACHINE, "log_evidence(data)", data) == np.log(chance)


def test_the_monitor_follows_the_same_rule():
    model = icm.compile(MACHINE)
    monitor = model.monitor()
    monitor.observe(3, state="down")
    with pytest.raises(icm.ModelError, match="entry=True"):
        monitor.observe(12, state="down")
    monitor.observe(12, state="down", entry=True)
    monitor.observe(13, state="down", entry=False)
    chance = np.exp(-0.3) * 0.1 * expm(9 * UNRECORDED)[1, 0] * 0.1 * np.exp(-0.5)
    assert monitor.query("log_evidence(data)").lower == pytest.approx(np.log(chance), abs=1e-5)


def test_constant_rates_and_estimates_follow_it_too():
    text = ILLNESS.replace("= 0.3", "= 0.3 +- 0.1") + "exact ill, dead\nassume constant rates"
    found = icm.compile(text).query("log_evidence(data)", data={"time": [2, 5], "state": ["ill", "dead"]})
    least, middle, most = (-0.24 + np.log(0.1) - 3 * rate + np.log(rate) for rate in (0.2, 0.3, 1 / 3))
    assert [found.attained_lower, found.estimate, found.attained_upper] == pytest.approx(
        [least, middle, most], abs=1e-5
    )


def test_a_simulated_cohort_gives_back_its_share_of_failures():
    text = """
    states ok, worn, failed
    rate ok -> worn = 0.2
    rate worn -> failed = 0.3
    initial ok = 1
    exact failed
    output y { ok: Normal(0, 1), else: Normal(2, 1) }
    """
    model = icm.compile(text)
    cohort = model.simulate(subjects=400, times=range(9), seed=3, hidden=True)
    failed = np.count_nonzero(cohort["true_state"] == "failed") / 400
    assert model.query("P(failed at 8)", data=cohort).lower.mean() == pytest.approx(failed, abs=1e-5)


@pytest.mark.parametrize("text", [ILLNESS + "exact ill, dead", MACHINE + "columns entry: new", MACHINE])
def test_simulated_entries_are_read_as_entries(text):
    """The slope of the log-likelihood in a rate has mean 0 only if the table is read as it was made."""
    cohort = icm.compile(text).simulate(subjects=3000, times=[4, 8, 12], seed=1)
    low, high = (
        icm.compile(text.replace("= 0.1\n", f"= {rate}\n")).query("log_evidence(data)", data=cohort).lower
        for rate in (0.099, 0.101)
    )
    assert abs((high - low).mean()) < 3.5 * (high - low).std() / np.sqrt(3000)


def test_observe_lines_mark_their_entries():
    text = MACHINE + "observe state = down at 3\nobserve state = down{} at 12"
    (found,) = icm.lint(text.format(""))
    assert "`entry = 1`" in found.hint
    first = -0.3 + np.log(0.1)
    assert value(text.format(", entry = 0"), "log_evidence(data)") == first - 4.5
    assert value(text.format(", entry = 1"), "log_evidence(data)") == first + np.log(
        expm(9 * UNRECORDED)[1, 0] * 0.1
    )


def test_a_code_for_death_that_the_living_could_count_is_refused_and_its_remedy_dates_the_entry():
    text = "states well, dead\nrate well -> dead = 0.1\ninitial well = 1\nexact dead\n"
    text += "output count { well: Poisson(20), dead: Constant(999) }\n"
    data = {"time": [3], "count": [999]}
    assert "entry-or-reading" in codes(text, data)
    mended = text.replace("999", "ended") + "recode count { 999: ended }"
    assert value(mended, "log_evidence(data)", data) == np.log(0.1) - 0.3
    assert "entry-or-reading" not in codes(text.replace("999", "21"), {"time": [3], "count": [21]})
