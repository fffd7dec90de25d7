"""Actions against matrix exponentials, and the ways in which they are stated. See also tests/stress/."""

from itertools import pairwise, product

import numpy as np
import pytest
from oracle import assert_encloses, rows_of
from scipy.linalg import expm
from scipy.stats import norm

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.editor.navigation import definition_at
from icthmc_dsl.linter import lint_text
from icthmc_dsl.runner.live import monitor as monitors

PUMP = """
states ok, worn, failed
rate ok -> worn = 0.03
rate worn -> failed = 0.02
initial ok = 1
start 0
action repair { worn: Categorical(ok: 0.9, worn: 0.1) }
action replace { else: ok }
action scrap { worn: failed }
"""
FROM_FIRST = PUMP.replace("start 0", "start first")
UNSURE = PUMP.replace("ok: 0.9, worn: 0.1", "ok: [0.8, 0.95], worn: [0.05, 0.2]")
SENSOR = "output y { ok: Normal(0, 1), else: Normal(2, 1) }\n"
START = np.eye(3)[0]
SCRAP = np.eye(3)[[0, 2, 2]]


def flow(time, wear=0.03):
    return expm(time * np.array([[-wear, wear, 0], [0, -0.02, 0.02], [0, 0, 0]]))


def repair(chance=0.9):
    return np.array([[1, 0, 0], [chance, 1 - chance, 0], [0, 0, 1]])


def seen(y):
    return np.diag(norm.pdf(y, [0, 2, 2]))


def check(model, query, lower, upper=None, data=None, **options):
    result = icm.compile(model).query(query, data)
    assert result.status == "ok"
    assert_encloses(rows_of(result)[0], lower, lower if upper is None else upper, **options)


def refusal(model, data=None):
    with pytest.raises(icm.ModelError) as caught:
        icm.compile(model).run(data)
    return caught.value.diagnostics[0]


def test_readings_come_first_then_the_table_then_do_lines_then_the_condition():
    data = {"time": [30, 30], "y": [None, 2.0], "action": ["repair", None]}
    weights = START @ flow(30) @ seen(2) @ repair()
    weights /= weights.sum()
    check(PUMP + SENSOR, "P(worn at 30)", weights[1], data=data)
    check(PUMP + SENSOR + "do scrap at 30", "P(failed at 30)", (weights @ SCRAP)[2], data=data)
    check(PUMP + SENSOR + "do scrap at 30", "P(ok at 30 | do replace at last)", 1, data=data)
    (warning,) = icm.compile(PUMP + SENSOR).query("P(ok at 30)", data).diagnostics
    assert (warning.code, warning.line) == ("reading-after-action", 2)


@pytest.mark.parametrize("minimiser", ["cheapest", "cvxpy"])
def test_smoothing_and_evidence_cross_an_imprecise_action(minimiser):
    model = icm.compile(UNSURE + SENSOR + "do repair at 20\nobserve y = 2 at 25")
    later = [repair(chance) @ flow(5) @ seen(2).sum(axis=1) for chance in (0.8, 0.95)]
    evidence = [np.log(START @ flow(20) @ each) for each in later]
    assert_encloses(
        rows_of(model.query("log_evidence(data)", minimiser=minimiser))[0], *sorted(evidence), kind="evidence"
    )
    joint = np.array([START @ flow(10) * (flow(10) @ each) for each in later])
    # The chance may depend on the state at 10, so each state takes its own extreme.
    ends = [joint[k, 1] / (joint[k, 1] + joint[1 - k, [0, 2]].sum()) for k in (1, 0)]
    assert_encloses(rows_of(model.query("P(worn at 10)", minimiser=minimiser))[0], *ends)


@pytest.mark.parametrize("condition", ["", " | no data", " | from ok", " | data until 5"])
def test_no_condition_hides_an_action(condition):
    data = {"time": [10], "action": ["scrap"]}
    expected = START @ flow(10) @ SCRAP @ flow(10) @ repair() @ flow(10) @ repair() @ flow(5)
    check(PUMP + "do repair at t for t in {20, 30}", f"P(worn at 35{condition})", expected[1], data=data)


def test_a_do_line_does_not_move_last_but_a_row_does():
    check(PUMP + "observe state = worn at 5\ndo replace at 9", "P(worn at last)", 1)
    check(PUMP, "P(ok at last)", 1, data={"time": [5, 9], "state": ["worn", ""], "action": ["", "replace"]})


def test_a_time_that_rounds_short_of_an_action_sees_it():
    model = PUMP + "observe state = worn at 0.7\n"
    check(model + "do replace at 0.8", "P(ok at last + 0.1)", 1)
    check(model, "P(ok at last + 0.1 | do replace at 0.8)", 1)


def test_a_wait_ends_at_the_first_visit_and_a_total_goes_on():
    waits = np.array([1 / 0.03 + 1 / 0.02, 1 / 0.02, 0])
    before = waits[0] - START @ flow(40) @ waits
    expected = before + (START @ flow(40))[:2].sum() * waits[0]
    check(PUMP, "E(time until failed | do replace at 40)", expected, kind="total", scale=expected)
    query = "E(time in {ok, worn} during [0, infinity] | do replace at 40)"
    check(PUMP, query, before + waits[0], kind="total", scale=before + waits[0])


def test_an_action_can_make_a_wait_infinite():
    model = PUMP + "states spare\naction shelve { ok: Categorical(spare: [0, 0.5], ok: [0.5, 1]) }"
    result = icm.compile(model).query("E(time until failed | do shelve at 10)")
    assert (result.lower, result.upper, result.status) == (pytest.approx(250 / 3, rel=2e-6), np.inf, "ok")
    check(model, "P(failed at infinity | do shelve at 10)", 1 - np.exp(-0.3) / 2, 1)


def test_new_readings_and_likeliest_follow_the_condition():
    model = PUMP + SENSOR + "observe state = worn at 5"
    check(model, "P(y > 1 at 5 | do repair at 5)", 0.9 * norm.sf(1) + 0.1 * norm.sf(-1))
    answers = icm.compile(model).query("likeliest(state at 8 | do repair at t) for t in {7, 9}").answer
    assert answers.tolist() == ["ok", "worn"]


def test_indices_that_coincide_add_their_chances():
    model = """
    states q[0..2]
    initial q[0] = 0.5
    initial q[2] = 0.5
    action serve { q[i]: Categorical(q[i]: 0.25, q[max(i - k, 0)]: 0.375 for k in 1..2) for i in 0..2 }
    """.replace("    ", "")
    check(model, "P(q[0] at 1 | do serve at 1)", 0.5 + 0.5 * 0.375)


def test_codes_headers_and_words_for_nothing():
    expected = (START @ flow(20) @ repair())[1]
    data = {"time": [10, 15, 20], "job": [0, 7, 1]}
    check(
        PUMP + "columns action: job\nrecode action { 1: repair, 0, 7: NA }",
        "P(worn at 20)",
        expected,
        data=data,
    )
    check(PUMP, "P(worn at 20)", expected, data={"time": [10, 20], "Action": ["none", "Repair"]})
    without = PUMP[: PUMP.index("action")]
    check(without, "P(worn at 20)", flow(20)[0, 1], data={"time": [20], "action": ["repair"]})


def test_dated_do_lines_spare_those_who_join_later():
    model = icm.compile(FROM_FIRST + "unit day\ndo scrap at 2024-01-21")
    data = {"subject": ["a", "b"], "time": ["2024-01-01", "2024-02-01"], "state": ["ok", "ok"]}
    expected = [(START @ flow(20) @ SCRAP @ flow(10))[2], flow(30)[0, 2]]
    assert model.query("P(failed at first + 30)", data).lower == pytest.approx(expected, abs=2e-6)
    assert refusal(FROM_FIRST + "do repair at 3", {"time": [5]}).code == "time-before-start"


@pytest.mark.parametrize(
    ("lines", "data", "code", "words"),
    [
        ("action x { worn: Categorical(ok: 0.9) }", None, "probabilities-not-one", "`worn: [0, 1]`"),
        ("action x { ok, worn: Categorical(failed: [0.8, 1]) }", None, "probabilities-not-one", "for s in"),
        ("action x { worn: Categorical(ok: 0.9, worn: 0.2) }", None, "probabilities-not-one", "correct"),
        ("action x { worn: Categorical(ok: 90, worn: 10) }", None, "not-a-probability", "fraction"),
        ("action x { worn: {ok, worn} }", None, "wrong-form", "its chance"),
        ("action x { worn: ok, {worn, ok}: failed }", None, "stated-twice", "keep one"),
        ("action repair { worn: ok }", None, "duplicate-name", ""),
        ("action x { worn: ok, else: stay }", None, "unknown-name", "leave this entry out"),
        ("observe action = repair at 3", None, "wrong-form", "`do NAME"),
        ("do repair at 10, 20", None, "unexpected-text", "for t in"),
        ("covariate action", None, "reserved-name", "another name"),
        ("do repiar at 3", None, "unknown-name", "`repair`"),
        ("do repair at -1", None, "time-before-start", "later"),
        ("do repair at last + 1", None, "wrong-form", "query"),
        ("", {"time": [5], "action": ["repiar"]}, "unknown-action", "`repair`"),
        ("", {"time": [5], "job": ["repair"]}, "unread-readings", "columns action: job"),
        ("", {"time": [5], "repair": [1]}, "unread-readings", "columns action: repair"),
        ("", {"time": [5, 5], "action": ["repair"] * 2}, "repeated-action", "allow"),
        ("do repair at 5", {"time": [5], "action": ["repair"]}, "repeated-action", "allow"),
        (
            "query q = P(ok at 9 | do repair at 4)",
            {"time": [5], "state": ["ok"]},
            "action-before-reading",
            "until",
        ),
        ("query q = E(time until failed | do repair at 1e300)", None, "total-too-large", ""),
    ],
)
def test_what_could_mean_two_things_stops(lines, data, code, words):
    found = refusal(PUMP + lines, data)
    assert found.code == code and words in found.hint


def test_the_hints_lead_to_the_answer():
    model = PUMP + "action x { s: Categorical(failed: [0.8, 1], s: [0, 1]) for s in {ok, worn} }"
    check(model, "P(failed at 0 | do x at 0)", 0.8, 1)
    data = {"time": [5, 5], "state": ["worn", ""], "action": ["repair"] * 2}
    check(PUMP + "# icm: allow repeated-action", "P(worn at 5)", 0.01, data=data)
    model = PUMP + "columns action: repair\nrecode action { 1: repair, 0: NA }"
    check(model, "P(worn at 5)", 0.1, data={"time": [4, 5], "state": ["", "worn"], "repair": [False, True]})


@pytest.mark.parametrize(
    ("rows", "evidence"),
    [
        # The replacement ends the stay, so the second failure is an entry.
        ([(10, "failed", "replace"), (30, "failed", "")], flow(10)[0, 1] * flow(20)[0, 1] * 0.02**2),
        # A repair leaves it failed.
        ([(10, "failed", ""), (12, "", "repair"), (30, "failed", "")], flow(10)[0, 1] * 0.02),
        # Scrapping is no entry, and nor is the row that follows it.
        ([(10, "worn", "scrap"), (30, "failed", "")], flow(10)[0, 1]),
    ],
)
def test_an_action_is_no_entry_and_ends_a_stay(rows, evidence):
    data = dict(zip(["time", "state", "action"], map(list, zip(*rows, strict=True)), strict=True))
    check(PUMP + "exact failed", "log_evidence(data)", np.log(evidence), data=data, kind="evidence")
    monitor = icm.compile(PUMP + "exact failed").monitor()
    for time, state, action in rows:
        monitor.observe(time, state=state, action=action)
    assert monitor.query("log_evidence(data)").lower == pytest.approx(np.log(evidence), abs=1e-4)


def test_a_row_after_an_uncertain_action_may_be_an_entry_or_a_stay():
    model = PUMP + "exact failed\naction restart { failed: Categorical(ok: 0.5, failed: 0.5) }"
    data = {"time": [10, 30], "state": ["failed"] * 2, "action": ["restart", ""]}
    assert refusal(model, data).code == "entry-or-stay"


@pytest.mark.parametrize(
    ("action", "words"), [("replace", "the readings come before the action"), ("", "if `replace` was done")]
)
def test_an_impossible_row_points_to_the_action(action, words):
    data = {"time": [10, 30], "state": ["failed", "ok"], "action": ["", action]}
    results = icm.compile(PUMP + "query q = P(ok at last)").run(data)
    assert results["q"].status == "impossible" and words in results.diagnostics[0].hint


@pytest.mark.parametrize(
    "lines", ["", "exact failed\ncolumns entry: entry", "start first\nobserve y > 0 at 0.5"]
)
def test_a_monitor_agrees_with_the_table(lines, monkeypatch):
    monkeypatch.setattr(monitors, "LEAST_WINDOW", 2)
    model = icm.compile(
        UNSURE.replace("start 0", "") + SENSOR + "do repair at first + t for t in {2.25, 19, 60}\n" + lines
    )
    monitor, rows, random = model.monitor(), [], np.random.default_rng(0)
    queries = [
        "P(worn at last)",
        "P(ok at last + 30 | do repair at last + 1)",
        "P(ok at last | data until 9)",
    ]
    for time in range(1, 31):
        if time % 4:
            rows.append((time, random.normal(1), None))
            monitor.observe(time, y=rows[-1][1])
        if time % 3 == 0:
            rows.append((time, None, "repair" if time % 2 else "replace"))
            monitor.do(time, rows[-1][2])
        data = dict(zip(["time", "y", "action"], map(list, zip(*rows, strict=True)), strict=True))
        data |= {"entry": [0] * len(rows)} if "entry" in lines else {}
        for query in [*queries, "log_evidence(data)"] if time % 7 == 0 else ():
            live, whole = monitor.query(query), model.query(query, data)
            assert (live.lower, live.upper) == pytest.approx((whole.lower, whole.upper), abs=2e-6, rel=2e-6)
            assert live.status == whole.status


def test_a_monitor_judges_readings_by_the_actions_before_them():
    monitor = icm.compile(PUMP).monitor()
    monitor.observe(10, state="failed")
    with pytest.raises(icm.ModelError, match="no process"):
        monitor.observe(20, state="ok")
    with pytest.raises(icm.ModelError, match="did you mean `replace`"):
        monitor.do(15, "replaec")
    monitor.do(15, "replace")
    monitor.observe(20, state="ok")
    assert monitor.query("P(failed at 14)").lower == pytest.approx(1)


def test_constant_rates_and_estimates():
    model = PUMP.replace("= 0.03", "= 0.03 +- 0.02") + "do repair at 40\n"
    values = [(START @ flow(40, wear) @ repair() @ flow(20, wear))[1] for wear in np.linspace(0.01, 0.05, 41)]
    result = icm.compile(model + "assume constant rates").query("P(worn at 60)")
    assert result.lower <= min(values) and max(values) <= result.upper
    assert (result.attained_lower, result.attained_upper) == pytest.approx(
        (min(values), max(values)), abs=1e-5
    )
    assert result.estimate == pytest.approx(values[20], abs=1e-6)
    unsure = icm.compile(UNSURE.replace("= 0.03", "= 0.03 +- 0.02") + "do repair at 40")
    estimates = unsure.query("P(worn at t) for t in {30, 60}").estimate
    assert estimates == pytest.approx([flow(30)[0, 1], np.nan], abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("fast", ["", "states a, b\nrate a -> b = 1e6\nrate b -> a = 1e6\n"])
def test_simulated_paths_take_the_do_lines(fast):
    model = icm.compile(UNSURE + fast + "do repair at 30\ndo scrap at 45\ndo replace at 60")
    states = model.simulate(20_000, [30, 40, 60], seed=1)["state"].reshape(-1, 3)
    before = START @ flow(30)
    after = before @ repair(0.875)
    expected = [before, after @ flow(10), after @ flow(15) @ SCRAP @ flow(15)]
    shares = [[(column == name).mean() for name in ("ok", "worn", "failed")] for column in states.T]
    assert shares == pytest.approx(np.array(expected), abs=0.012)


def test_a_simulated_table_with_exact_entries_reads_back():
    model = icm.compile(PUMP + "exact failed\ndo replace at 100\nquery q = log_evidence(data)")
    table = model.simulate(50, "0..200 step 20", seed=2)
    assert set(model.run(table)["q"].status) == {"ok"}
    pairs = pairwise(table["state"].tolist())
    assert ("failed", "ok") in pairs and table["time"].max() == 200


@pytest.mark.parametrize(
    "query", ["P(worn at 50{})", "E(time until failed{})", "P(ever failed during [10, 50]{})"]
)
def test_explain_pins_an_action_and_shows_its_chances(query):
    found = icm.compile(UNSURE + "do repair at 20").explain(query.format(" | do repair at 40"))
    centre = PUMP.replace("0.9, worn: 0.1", "0.875, worn: 0.125") + "do repair at 20"
    pinned = icm.compile(centre).query(query.format(" | do repair at 40"))
    assert [each.name for each in found.pinned] == ["action repair"]
    assert found.pinned[0].bounds == pytest.approx((pinned.lower, pinned.upper), rel=1e-5)
    for time, end in product([20, 40], ["low", "high"]):
        assert f"at the action repair, {time}: worn -> ok {end}" in str(found)


def test_lint_knows_actions():
    model = (
        PUMP
        + "states spare\naction shelve { ok: spare }\ndo shelve at 1\nquery q = P(ok at 2 | do repair at 1)"
    )
    found = [each.message for each in lint_text(model)]
    assert found == ["`action replace` is never used", "`action scrap` is never used"]
    assert not lint_text(model, data={"time": [1], "action": ["scrap"]})


def test_a_state_may_share_the_name_of_an_action():
    text = "states up, repair\naction repair { up: Categorical(repair: 1) }\n"
    text += "query q = P(repair at 2 | do repair at 1)"
    kinds = [definition_at(text, line, column).kind for line, column in [(2, 9), (2, 34), (3, 14), (3, 31)]]
    assert kinds == ["an action", "a state", "a state", "an action"]


def test_plots_mark_the_actions_that_every_row_takes():
    model = icm.compile(PUMP + "do repair at 20\nquery q = P(ok at t | do replace at 40) for t in 0..50")
    results = model.run({"subject": ["a"], "time": [30], "action": ["scrap"]})
    (axes,) = results.plot().axes
    (lane,) = axes.child_axes
    marks = {lane.get_yticklabels()[int(y)].get_text(): x for x, y in lane.lines[0].get_xydata()}
    assert marks == {"repair": 20, "scrap": 30, "replace": 40}


def test_the_command_reads_batches_and_plans(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("icthmc_dsl.data.batches.MOST_ROWS", 1)
    (tmp_path / "t.csv").write_text("subject,time,action\na,10,scrap\nb,10,\n")
    (path := tmp_path / "m.icm").write_text(PUMP + 'data "t.csv"\ndo repair at 5\nquery q = P(failed at 10)')
    before = START @ flow(5) @ repair() @ flow(5)
    lowers = [results["q"].lower for results in icm.load(path).stream()]
    assert lowers == pytest.approx([(before @ SCRAP)[2], before[2]], abs=1e-6)
    assert main(["plan", str(path)]) == 0
    printed = capsys.readouterr().out
    assert "chance(worn -> ok) = 0.9" in printed and "take 2 actions" in printed


def test_the_way_before_an_action_that_frees_a_stuck_state_still_counts():
    text = """states home, away, stuck
    rate away -> home = 0.5
    initial stuck = 1
    action call { stuck: Categorical(home: 0.5, stuck: [0, 0.5], away: [0, 0.5]) }
    do call at 1"""
    result = icm.compile(text).query("E(time until home after 0 | do call at 0.25)")
    least = 0.25 + 0.5 * (0.75 + 0.5 * 2)  # stay stuck at the first call, and go away at the second
    assert result.lower == pytest.approx(least, abs=1e-5) and result.lower <= least
    assert result.upper == float("inf")
