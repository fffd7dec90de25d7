"""Models and tables as a hurried clinician writes them: each gets the answer that was meant, or stops."""

import math
from functools import partial

import pandas as pd
import pytest
from scipy.integrate import quad

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.data import batches

CHAIN = """states well, ill, dead
initial observed
exact dead
rate well -> ill = 0.1
rate ill -> dead = 0.25
"""
VISITS = {
    "subject": [1, 1, 1, 2, 2],
    "time": [0, 2, 5, 0, 3],
    "state": ["well", "well", "ill", "ill", "dead"],
}
FROM_WELL = 1 / 0.1 + 1 / 0.25
FROM_ILL = 1 / 0.25


def values(question, model=CHAIN, table=VISITS):
    return list(icm.compile(f"{model}query q = {question}").run(table).columns["lower"])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("E(time until dead)", [FROM_ILL, 0]),
        ("E(time until dead after first | from well)", [FROM_WELL, FROM_WELL]),
        ("E(time until dead after first | no data)", [FROM_WELL, FROM_ILL]),
        ("E(time in ill until dead after first | from well)", [FROM_ILL, FROM_ILL]),
        ("quantile(time until dead after first, 0.5 | from ill)", [math.log(2) / 0.25] * 2),
        ("E(time until dead after 2 | data until 2.5)", [FROM_WELL, FROM_ILL * math.exp(-0.25 * 2)]),
        ("E(time until dead | data until 99)", [FROM_ILL, 0]),
        (
            "E(time until dead after t | data until t) for t in observations",
            [FROM_WELL, FROM_WELL, FROM_ILL, FROM_ILL, 0],
        ),
        ("E(time until dead after last | from ill)", [FROM_ILL * math.exp(-0.25 * t) for t in (5, 3)]),
    ],
)
def test_a_wait_begins_where_it_says(question, expected):
    assert values(question) == pytest.approx(expected, rel=1e-4)


def stop(question, model=CHAIN, table=VISITS):
    with pytest.raises(icm.ModelError) as caught:
        values(question, model, table)
    return caught.value.diagnostics[0]


DOSED = "states well, ill, dead\ninitial observed\nrate well -> ill = 0.1\nrate ill -> dead = 0.01 * x\n"


def test_arms_that_long_follow_up_makes_alike_are_stopped():
    model, table = f"covariate x\n{DOSED}", VISITS | {"x": [5] * 5}
    question = "mean(P(dead at 4 | {}with x = 10))"
    found = stop(question.format(""), model, table)
    assert found.code == "with-changes-nothing"
    assert "subject `1`" in found.message
    with pytest.raises(icm.ModelError, match="subject `1`"):
        list(icm.compile(f"{model}query q = {question.format('')}").stream(table))
    from_well, from_ill = 1 - 1.4 * math.exp(-0.4), 1 - math.exp(-0.4)
    expected = (from_well + from_ill) / 2
    assert values(question.format("no data, "), model, table) == pytest.approx([expected], abs=1e-5)
    assert values(question.format("data until last, "), model, table) == pytest.approx([0.5], abs=1e-5)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("after 0 | no data", [1 / 0.15, 1 / 0.3]),
        ("after 2 | data until 2", [1 / 0.2, math.exp(-0.3 * 2) / 0.3]),
    ],
)
def test_a_new_value_may_follow_from_the_subjects_own(condition, expected):
    table = VISITS | {"state": ["ill"] * 5, "x": [5, 10, 40, 20, 30]}
    question = f"E(time until dead {condition}, with x = x + 10)"
    assert values(question, f"covariate x measured\n{DOSED}", table) == pytest.approx(expected, rel=1e-5)
    for other in ("planned", ""):
        assert stop(question, f"covariate x {other}\n{DOSED}", table).code == "with-own-value"


def test_an_age_is_shifted_from_its_value_at_the_last_reading():
    table = {"time": [0, 2], "state": ["ill", "ill"], "x": [60, None]}
    found = values(
        "P(ill at last + 1 | with x = x + d) for d in {0, 10}", f"covariate x grows\n{DOSED}", table
    )
    assert found == pytest.approx([math.exp(-0.625), math.exp(-0.725)], abs=1e-5)


def test_an_age_in_years_does_not_grow_by_the_day():
    table = {"time": [0, 365.25], "state": ["ill", "ill"], "age": [60, None]}
    model = f"covariate age grows\n{DOSED.replace('0.01 * x', '1e-5 * age')}"
    found = stop("P(ill at last + 1)", model, table)
    assert found.code == "doubtful-growth"
    scaled = "(age + (time - first) / 365.25)"
    assert scaled in found.hint
    model = model.replace("grows", "measured").replace("* age", f"* {scaled}")
    expected = math.exp(-1e-5 * 61.5 * 365.25)
    assert values("P(ill at last + 365.25)", model, table) == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize(
    ("header", "cell", "mended", "rate"),
    [
        ("qx", 0.5, "-log(1 - m(60))", math.log(2)),
        ("deaths per 1000", 20, "m(60) / 1000", 0.02),
        ('"Rate (per 100,000)"', 20, "1e-5 * m(60)", 2e-4),
    ],
)
def test_a_life_table_on_another_scale_is_no_rate(header, cell, mended, rate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.csv").write_text(f"age,{header}\n50,{cell}\n")
    model = 'states a, b\ninitial a = 1\nlookup m "m.csv"\nrate a -> b = {}\n'
    assert stop("E(time until b)", model.format("2 * m(60)"), None).code == "lookup-scale"
    assert values("E(time until b)", model.format(mended), None) == pytest.approx([1 / rate], rel=1e-5)


@pytest.mark.parametrize("blank", [None, ".", "NA"])
def test_a_fit_asks_whether_an_empty_last_row_is_censoring(blank):
    model = "states well, dead\ninitial observed\nexact dead\nrate well -> dead = fit(1)\n"
    table = {
        "subject": [1, 1, 2, 2, 2],
        "time": [0, 5, 0, 3, 4],
        "state": ["well", blank, "well", "dead", None],
    }
    with pytest.raises(icm.ModelError) as caught:
        icm.compile(model).fit(table, progress=False)
    (found,) = caught.value.diagnostics
    assert (found.code, found.line) == ("fit-blank-endings", 2) and "(1 subject " in found.message
    table = {name: cells[:4] for name, cells in table.items()}
    for line, years in zip(found.hint.split("`")[1::2], (8, 3), strict=True):
        fit = icm.compile(model + line).fit(table, progress=False)
        assert fit.estimates["well -> dead"] == pytest.approx(1 / years, rel=1e-4)
        assert not fit.diagnostics


@pytest.mark.parametrize(
    ("lines", "advice", "mended", "expected"),
    [
        (
            "const x = 1\nrate well -> dead = 0.1 * (x = 1)\n"
            "query q = E(time until not well after 0 | from well)",
            "if(sex = Male, 1, 0)",
            ("(x = 1)", "if(x = 1, 1, 0)"),
            5,
        ),
        (
            "query q = E(time in ill during [0, infinity] discount 3.5% | from ill)",
            "log(1.035)",
            ("3.5%", "log(1.035)"),
            1 / (0.25 + math.log(1.035)),
        ),
        (
            "param u = 0.6\nfunction f { ill: u, else: 0 }\n"
            "query q = E(f until dead after 0 | from ill, with u = v) for v in {0.5}",
            "make `u` a `const`",
            ("param u", "const u"),
            2,
        ),
        *(
            (
                f"const u = 0.7\nfunction f {{ ill: {amount}, else: 0 }}\n"
                "query q = E(f until dead after 0 | from ill, with u = v) for v in {0.6, 0.8}",
                "add `const u = 0.7`",
                (amount, "u"),
                2.4,
            )
            for amount in ("0.7 +- 0.1", "[0.6, 0.8]", "0.7 in [0.6, 0.8]")
        ),
    ],
)
def test_hints_lead_to_what_was_meant(lines, advice, mended, expected):
    with pytest.raises(icm.ModelError) as caught:
        icm.compile(CHAIN + lines)
    assert any(advice in each.hint for each in caught.value.diagnostics)
    found = icm.compile(CHAIN + lines.replace(*mended)).run(VISITS).columns["lower"]
    assert found[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("header", ["hospno", "NHS number", "StudyNo"])
def test_patients_who_follow_each_other_in_time_are_not_merged(header):
    table = {header: [1001, 1001, 2002, 2002], "time": [0, 1, 2, 3], "state": ["well"] * 4}
    assert stop("P(ill at last + 1)", table=table).code == "unread-subjects"


@pytest.mark.parametrize("rate", ["0.5 * exp(z) / (1 + exp(z))", "exp(z) / (exp(z) + 1) / 2"])
def test_a_logistic_hazard_gives_a_life_expectancy(rate):
    formula = rate.replace("z", "0.1 * age - 9")
    model = f"states a, b\ninitial a = 1\ncovariate age grows\nrate a -> b = {formula}\n"
    row = icm.compile(model).query("E(time until b)", {"time": [0], "age": [60]})
    expected, _ = quad(lambda t: ((1 + math.exp(-3)) / (1 + math.exp(0.1 * t - 3))) ** 5, 0, 200)
    assert (row.lower, row.upper) == pytest.approx((expected, expected), rel=1e-5)


@pytest.mark.parametrize("condition", ["from well", "no data", "data until 2.5"])
def test_a_wait_that_could_begin_at_a_hidden_row_stops(condition):
    assert stop(f"E(time until dead | {condition})", CHAIN, VISITS).code == "open-beginning"


@pytest.mark.parametrize("question", ["P(ill at 9) < 20", "mean(P(ill at 9)) < 20"])
def test_a_percentage_is_no_probability(question):
    assert "0.2" in stop(question, CHAIN, VISITS).hint


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("died", [0, 0, 0, 0, 1]),
        ("event", [0, 0, 0, 1, 1]),
        ("censored", [0, 0, 1, 0, 0]),
        ("ill", [0, 0, 1, 1, 0]),
    ],
)
def test_a_column_may_repeat_the_events_that_the_states_show(header, cells):
    assert values("P(dead at last)", table=VISITS | {header: cells}) == pytest.approx([0, 1], abs=1e-6)
    unrecorded = VISITS | {header: cells, "state": ["well"] * 5}
    assert stop("P(dead at last)", table=unrecorded).code == "unread-events"


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("smoking_status", [1, 1, 1, 0, 0]),
        ("vital_status", [1, 1, 1, 1, 0]),
        ("censor", [0, 0, 0, 0, 1]),
        ("event", [0, 1, 1, 0, 1]),
        ("dod", ["9999-12-31"] * 3 + ["2020-03-01"] * 2),
    ],
)
def test_a_column_that_marks_no_further_death_is_ignored(header, cells):
    assert values("P(dead at last)", table=VISITS | {header: cells}) == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize("marks", [(0, 1), ("no", "yes"), (False, True)])
def test_the_hint_on_a_column_of_deaths_counts_them(marks):
    model = (
        "states well, dead\ninitial well = 1\nrate well -> dead = fit(1)\noutput y { states: Normal(0, 1) }\n"
    )
    table = {"subject": [1, 2], "time": [5, 3], "y": [0.1, None], "died": marks}
    lines = icm.lint(model, table)[0].hint.split("`")[1:-2:2]
    fit = icm.compile(model + "\n".join(lines)).fit(table, progress=False)
    assert fit.estimates["well -> dead"] == pytest.approx(1 / 8, rel=1e-4)


ARMS = """states well, dead
covariate arm in {usual, drug}
covariate age grows
initial dead = if(arm = drug, 0.1, 0)
initial well = if(arm = drug, 0.9, 1)
rate well -> dead = if(arm = drug, 0.001, 0.002) * age + 0 * log(age - 1)
"""


def test_covariates_that_every_query_replaces_need_no_table():
    question = "P(well at 10 | with arm = a, with age = x) for a in {usual, drug}, x in {50, 70}"
    expected = [
        share * math.exp(-slope * (10 * age + 50))
        for share, slope in ((1, 0.002), (0.9, 0.001))
        for age in (50, 70)
    ]
    assert values(question, ARMS, None) == pytest.approx(expected, abs=2e-6)
    assert list(icm.compile(ARMS).query(question).lower) == pytest.approx(expected, abs=2e-6)
    for unfilled in (
        "P(well at 10 | with arm = drug)",
        "P(well at 10 | with arm = drug, with age = age + 1)",
    ):
        assert stop(unfilled, ARMS, None).code == "covariate-without-table"


def test_a_cost_follows_the_arm_by_the_hinted_constant():
    model = CHAIN + "covariate treated\nfunction cost { well: 100 * treated, else: 0 }\n"
    constant, condition = stop("P(ill at 1)", model).hint.split("`")[1::2]
    model = (
        model.replace("* treated", "* treated_value").replace("= 0.1", "= 0.1 / (1 + treated)")
        + constant
        + "\n"
    )
    table = {"time": [0], "state": ["well"], "treated": [0]}
    assert values(condition.replace("...", "cost until dead"), model, table) == pytest.approx(
        [2000], rel=1e-5
    )


@pytest.mark.parametrize(
    "question", ["P(ill at 3 | data until 4, with k = 2)", "mean(P(ill at 3 | data until 4, with k = 2))"]
)
def test_a_stream_stops_at_a_with_that_bears_on_no_batch(question, monkeypatch):
    monkeypatch.setattr(batches, "MOST_ROWS", 1)
    model = icm.compile(CHAIN.replace("0.1", "0.1 * k") + f"const k = 1\nquery q = {question}")
    table = {"subject": [1, 1, 2, 2], "time": [0, 4, 0, 4], "state": ["well"] * 4}
    with pytest.raises(icm.ModelError, match="with-changes-nothing"):
        list(model.stream(table))
    for times in ([0, 2, 0, 4], [0, 4, 0, 2]):
        streamed = [x for each in model.stream(table | {"time": times}) for x in each.columns["lower"]]
        assert streamed == pytest.approx(list(model.run(table | {"time": times}).columns["lower"]), abs=2e-6)


def test_a_constant_that_is_set_must_be_used(tmp_path):
    (tmp_path / "m.prism").write_text(
        "ctmc const double base = 1; const double spare = 1; const double idle = 2 * spare; const double T;"
        "formula speed = 2 * base; module m x : [0..1]; [] x = 0 -> speed : (x' = 1); endmodule"
    )
    (tmp_path / "m.props").write_text("P=? [ F<=1 x = 1 ]\nP=? [ F<=T x = 1 ]\n")
    load = partial(icm.load, tmp_path / "m.prism", properties=tmp_path / "m.props", queries="p1")
    assert load({"base": 3, "T": 1}).run()["p1"].lower == pytest.approx(1 - math.exp(-6), abs=2e-6)
    (tmp_path / "other.props").write_text("P=? [ F<=1 x = 1 ]\n")  # the model leaves T open
    assert load({"T": 1}, properties=tmp_path / "other.props").queries == load().queries
    (tmp_path / "top.icm").write_text('import "m.prism"\nparam spare in [1, 2]')
    for attempt in (
        partial(load, {"spare": 3}),
        partial(load, {"idle": 3}),
        partial(icm.load, tmp_path / "top.icm"),
    ):
        with pytest.raises(icm.ModelError, match="unused-override"):
            attempt()


@pytest.mark.parametrize("rate", ["0.1", "fit(0.1)"])
def test_a_set_constant_may_wait_for_a_later_query(rate):
    model = CHAIN.replace("0.1", rate) + "const h = 1\n"
    assert icm.compile(model, {"h": 2}).queries == icm.compile(model).queries
    model += "query q = P(ill at 9)\n"
    with pytest.raises(icm.ModelError, match="unused-override"):
        icm.compile(model, {"h": 2})
    assert not icm.compile(model + "# icm: allow unused-override", {"h": 2}).diagnostics


def stops(code, question, model=CHAIN, table=VISITS):
    with pytest.raises(icm.ModelError) as raised:
        values(question, model, table)
    return raised.value.diagnostics[0].code == code


def test_a_discount_that_may_be_a_percentage_stops():
    question = "E(time in ill during [last, infinity] discount {})"
    assert stops("doubtful-discount", question.format(3.5))
    assert stops("doubtful-discount", question.format("r") + " for r in {0, 1.5, 5}")
    allowed = CHAIN + "# icm: allow doubtful-discount\n"
    for model, written, rate in [(CHAIN, "log(1.035)", math.log(1.035)), (CHAIN, 1, 1), (allowed, 3.5, 3.5)]:
        assert values(question.format(written), model) == pytest.approx([1 / (0.25 + rate), 0], abs=1e-5)
    later = icm.compile(allowed).query(question.format(3.5), VISITS)
    assert later.columns["lower"][0] == pytest.approx(1 / 3.75, abs=1e-5)


def test_a_mean_wait_does_not_count_the_dead_as_0_unasked(monkeypatch):
    assert stops("open-beginning", "mean(E(time until dead))")
    assert stops("open-beginning", "mean(quantile(time until dead, 0.5))")
    for question, expected in [
        ("mean(E(time until dead after first | no data))", (FROM_WELL + FROM_ILL) / 2),
        ("mean(E(time until dead after last))", FROM_ILL / 2),
        ("total(E(time until dead))", FROM_ILL),
    ]:
        assert values(question) == pytest.approx([expected], rel=1e-5)
    monkeypatch.setattr(batches, "MOST_ROWS", 1)
    with pytest.raises(icm.ModelError, match="open-beginning"):
        list(icm.compile(CHAIN + "query q = mean(E(time until dead))").stream(VISITS))


def test_the_rows_of_a_plan_do_not_move_the_present_unasked():
    model = "states up, down\ncovariate load planned\nrate up -> down = 0.1 * load\ninitial up = 1\n"
    table = {"time": [0, 2, 10], "state": ["up", "up", ""], "load": [1, 1, 2]}
    assert stops("open-beginning", "E(time until down)", model, table)
    assert stops("doubtful-last", "P(down at last + 1)", model, table)
    stays = math.exp(-0.8)
    assert values("E(time until down after 2)", model, table) == pytest.approx([10 - 5 * stays], rel=1e-5)
    assert values("P(up at last)", model, table) == pytest.approx([stays], abs=2e-6)
    allowed = model + "# icm: allow doubtful-last\n"
    assert values("P(up at last + 1)", allowed, table) == pytest.approx([math.exp(-1)], abs=2e-6)


def test_from_does_not_pass_for_the_state_at_the_last_row():
    assert stops("doubtful-last", "P(ill at last + 1 | from ill)")
    assert values("P(ill at first + 1 | from ill)") == pytest.approx([math.exp(-0.25)] * 2, abs=2e-6)


def test_the_long_run_does_not_leave_out_a_plan():
    model = CHAIN + "action cure { ill: well }\ndo cure at t for t in 10..20\n"
    assert stops("average-after-plan", "P(well at infinity)", model)


@pytest.mark.parametrize(
    ("header", "is_stopped"), [("days", True), ("fu_hrs", True), ("time_h", True), ("Years", False)]
)
def test_a_header_may_not_name_another_unit(header, is_stopped):
    model = f"unit year\ncolumns time: {header}\n{CHAIN}"
    table = {header if name == "time" else name: column for name, column in VISITS.items()}
    if is_stopped:
        assert stops("doubtful-unit", "E(time until dead)", model, table)
        model += "# icm: allow doubtful-unit\n"
    assert values("E(time until dead)", model, table) == pytest.approx([FROM_ILL, 0], rel=1e-5)


def test_states_and_codes_may_come_in_another_letter_case():
    table = VISITS | {"state": ["Well", "{WELL, Ill}", "Sick", "ILL", "Dead"]}
    model = CHAIN + "recode state { sick: ill }\n"
    assert values("E(time until dead)", model, table) == pytest.approx([FROM_ILL, 0], rel=1e-5)
    twins = "states ab, AB\nrate ab -> AB = 1\ninitial ab = 1\n"
    assert stops("unknown-value", "P(ab at 2)", twins, {"time": [1], "state": ["Ab"]})


def test_msms_exact_times_are_not_read_as_visits():
    table = VISITS | {"obstype": [1, 1, 1, 1, 3]}
    assert stops("unread-readings", "E(time until dead)", CHAIN.replace("exact dead\n", ""), table)
    assert values("E(time until dead)", table=table) == pytest.approx([FROM_ILL, 0], rel=1e-5)


def test_a_fit_asks_whether_subjects_entered_late():
    model = "states a, b\nrate a -> b = fit(1)\ninitial a = 1\n"
    table = {"subject": sorted([*range(20)] * 2), "time": [1, 2] * 20, "state": ["a", "a", "a", "b"] * 10}
    with pytest.raises(icm.ModelError, match="start-left-open"):
        icm.compile(model).fit(table)
    hidden = model + "output y { a: Bernoulli(0.02), b: Bernoulli(0.98) }"
    with pytest.raises(icm.ModelError, match="start-left-open"):
        icm.compile(hidden).fit({"subject": table["subject"], "time": range(1, 41), "y": [0, 0, 0, 1] * 10})
    for start, rate in [("first", math.log(2)), ("0", math.log(4 / 3))]:
        fit = icm.compile(f"{model}start {start}").fit(table)
        assert fit.to_frame()["estimate"][0] == pytest.approx(rate, rel=1e-5)


@pytest.mark.parametrize(
    ("term", "ratio"),
    [
        ("b * x", 2),
        ("-b * -x", 2),
        ("-b * x", None),
        ("1 - x * b", None),
        ("b * x / -2", None),
        ("if(x = 1, -b, 0)", None),
    ],
)
def test_a_hazard_ratio_is_never_upside_down(term, ratio):
    model = "states u, d\ncovariate x\ninitial u = 1\nexact d\n"
    model += f"param b = fit(0)\nrate u -> d = fit(1) * exp({term})"
    table = {"subject": [1, 2, 3, 4], "time": [1, 3, 0.5, 1.5], "state": ["d"] * 4, "x": [0, 0, 1, 1]}
    frame = icm.compile(model).fit(table).to_frame()
    assert list(frame.get("hazard_ratio", []))[:1] == pytest.approx([ratio] if ratio else [], rel=1e-4)


@pytest.mark.parametrize(
    "lines", ["const Speed = 3", "param sped in [1, 2]", "param speed in [1, 2]\nconst mean_time = 3"]
)
def test_a_line_on_top_of_prism_must_act(lines, tmp_path):
    (tmp_path / "m.prism").write_text(
        "ctmc const double mean_time = 2; const double speed = 1 / mean_time;"
        "module m x : [0..1]; [] x = 0 -> speed : (x' = 1); endmodule"
    )
    (tmp_path / "top.icm").write_text(f'import "m.prism"\n{lines}')
    with pytest.raises(icm.ModelError, match="unused-override"):
        icm.load(tmp_path / "top.icm")


def test_settings_as_prisms_users_write_them(tmp_path, capsys):
    path = tmp_path / "m.icm"
    path.write_text(
        "states a, b\nconst r = 1\nconst T = 2 * r\nrate a -> b = r\ninitial a = 1\nquery q = P(a at T)"
    )
    assert main(["run", str(path), "--set", "r=if(1=1, 0.5, 2), T=4"]) == 0
    assert "0.135335" in capsys.readouterr().out
    assert main(["run", str(path), "--set", "r=1", "--set", "r=1"]) == 0
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(path), "--set", "r=1", "--set", "T=3,r=2"])
    assert "`r` is given both 1 and 2" in capsys.readouterr().err
    for value in ("10:10:50", "5%", "0.2 +- 10%"):
        with pytest.raises(icm.ModelError, match="one exact number"):
            icm.load(path, {"r": value})


def test_a_life_table_is_not_read_at_a_constant_age_unasked(tmp_path):
    (tmp_path / "life.csv").write_text("age,rate\n60,0.1\n70,0.5\n")
    model = f'states a, b\ninitial a = 1\nconst age = 60\nlookup life "{tmp_path.as_posix()}/life.csv"\n'
    assert stops("may-grow", "E(time until b)", model + "rate a -> b = life(age)\n", None)
    for argument, wait in [("age + 0", 10), ("age + time", 10 - 8 * math.exp(-1))]:
        found = values("E(time until b)", f"{model}rate a -> b = life({argument})\n", None)
        assert found == pytest.approx([wait], rel=1e-5)


@pytest.mark.parametrize(
    ("question", "hint"),
    [("P(x = 1 at t) for t in 0..100 by 10", "`step`"), ("P(x = 1 and y = 1 at 5)", "after `where`")],
)
def test_hints_for_other_languages_habits(question, hint):
    with pytest.raises(icm.ModelError, match=hint):
        icm.compile(f"variable x in 0..1 = 0\nvariable y in 0..1 = 0\nquery q = {question}")


@pytest.mark.parametrize(
    "question", ["P(ill at t | from ill) for t in last..last + 1", "P(ill at last + 1 | from ill)"]
)
def test_a_monitor_stops_where_a_run_does(question):
    assert stops("doubtful-last", question)
    monitor = icm.compile(CHAIN.replace("observed", "well = 1")).monitor()
    monitor.observe(2, state="well")
    with pytest.raises(icm.ModelError, match="write the start for `last`: 0,"):
        monitor.query(question)


def test_one_query_keeps_the_note_on_hindsight():
    fit = icm.compile(CHAIN.replace("0.1", "fit(0.1)")).fit(VISITS)
    assert "own-readings" in [each.code for each in fit.query("mean(P(dead at 3))").diagnostics]
    assert "own-readings" not in [each.code for each in fit.query("mean(P(dead at 3 | no data))").diagnostics]


def test_matrices_are_not_read_against_their_labels_or_their_direction():
    states = ["ok", "failed"]
    rates = pd.DataFrame([[-0.5, 0.5], [0, 0]], states, states)
    start = pd.Series({"ok": 1, "failed": 0})
    model = icm.from_matrices(rates, rates, states, initial=start)
    assert model.query("P(ok at 2)").lower == pytest.approx(math.exp(-1), abs=2e-6)
    for matrix, more in [
        (rates.T, {}),
        (rates.iloc[::-1, ::-1], {}),
        (rates, {"initial": start[::-1]}),
        (rates, {"initial": (start, start[::-1])}),
        (rates, {"functions": {"f": start[::-1]}}),
    ]:
        with pytest.raises(icm.ModelError, match=r"another order|transpose"):
            icm.from_matrices(matrix, matrix, states, **more)
