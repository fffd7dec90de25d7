"""Tables that can mean two things stop, and those with one sensible reading are read so, by every route."""

import gzip
import io
import re
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.stats import norm
from workbooks import workbook

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.data import batches, gather

gzipped = partial(gzip.compress, mtime=0)  # the clock would change the names of tests
CHAIN = """states ok, bad
rate ok -> bad = 0.1
rate bad -> ok = 0.2
initial s = 0.5 for s in states
start first
query p = P(bad at last)
"""
MODEL = CHAIN + "output y { ok: Normal(0, 1), bad: Normal(3, 1) }\n"
COUNTS = CHAIN + "output y { ok: Poisson(1), bad: Poisson(4) }\n"
CLEAN = "time,y\n0,0.1\n2,1.6\n3,1.4\n"
ROWS = [["time", "y"], [0, 0.1], [2, 1.6], [3, 1.4]]


def filtered(rows):
    """The textbook forward pass."""
    belief, before = np.ones(2), rows[0][0]
    for time, y in rows:
        belief = belief @ expm(np.array([[-0.1, 0.1], [0.2, -0.2]]) * (time - before)) * norm.pdf(y, [0, 3])
        before = time
    return belief[1] / belief.sum()


RIGHT = pytest.approx(filtered(ROWS[1:]), abs=2e-6)


@pytest.fixture
def file(tmp_path):
    def written(content):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "t"

    return written


def refusal(model, data, **options):
    with pytest.raises(icm.ModelError) as caught:
        list(icm.compile(model).stream(data)) if options.pop("stream", 0) else icm.compile(model).run(
            data, **options
        )
    return caught.value.diagnostics[0]


@pytest.mark.parametrize(
    "content",
    [
        "time,y\n0,0.1\n1,.\n1.2,NaN\n1.5,NULL\n1.7,N/A\n2,1.6\n3,1.4\n",
        "time;y\n0;0,1\n1;.\n2;1,600\n3;1,4\n",
        '"time" "y"\n"1" 0 0.1\n"2" 1 NA\n"7" 2 1.6\n"8" 3 1.4\n',
        "time\ty\n1\t0\t0.1\n2\t2\t1.6\n3\t3\t1.4\n",
        '"time" "y" "note"\n0 0.1 "a 5\\" pipe, bent"\n2 1.6 ""\n3 1.4 NA\n',
        "  time    y\n     0  0.1 \n     2  1.6\n     3  1.4\n",
        "Subject time and y\n" + CLEAN,
        "Date,Time\n2024-01-01,14:30\n" + CLEAN,
        "Rig A\ntime,y\n0,0.1\nRig A\ntime,y\n2,1.6\n3,1.4\n",
        '"time" "y" "seen"\n"a" 0 0.1 2024-01-01 10:00:00\n"a.1" 2 1.6 NA\n"b" 3 1.4 NA\n',
        gzipped(CLEAN.encode("utf-16")),
        "time,y\n0,0.1\n2,1.6\ntime,y,note\n3,1.4,late\n",
        'time,y\n0,0.1\n\ufeff"Y","Time"\n1.6,2\ntime,y\n3,1.4\ntime,y\n',
        'time,y,note\n0,0.1,"checked\n2 bolts, 1 seal, 3 pins"\n2,1.6,time\n3,1.4,ok\n',
        "time,y,id,load,unit\n0,0.1,A,1,mg\n2,1.6,A,2,mg\n3,1.4,A,1,mg\n",
        "time,y,remark\n0,0.1,ok\n1,,seen\n2,1.6,ok\n3,1.4,seen\n",
        "time,y,nurse\n0,0.1,ok\n2,1.6,came in by bus\n3,1.4,slept well last night\n",
        "time,y,load\n0,0.1,1\n1,,2\n2,1.6,1\n3,1.4,2\n",
        "time,y,replicate\n0,0.1,1\n0,,2\n2,1.6,1\n2,,2\n3,1.4,1\n",
        "time,y,heat\n0,0.1,20\n0,,21\n2,1.6,23\n2,,20\n3,1.4,25\n",
        "n,week,time,y,rpm,rig\n1,1,0,0.1,1500,A\n2,1,1,,1500,A\n3,2,2,1.6,1800,A\n4,2,3,1.4,1800,A\n",
        "time,y,heat,valve\n0,0.1,20,0\n1,,20,0\n2,1.6,21,1\n3,1.4,21,1\n",
        "time,y,failed,status,event\n0,0.1,0,1,1\n2,1.6,0,1,2\n3,1.4,0,1,3\n",
        "time,y,status,valve_status,censored\n0,0.1,0,0,0\n1,,1,0,0\n2,1.6,0,0,0\n3,1.4,1,1,0\n",
        "time,y,time_to_failure,qc\n0,0.1,9,pass\n2,1.6,7,pass\n3,1.4,6,fail\n",
        "regime,time,y,batch_id,part\n1,0,0.1,7,A1\n1,1,,7,A1\n1,1.2,,7,A1\n"
        "2,1.5,,8,A2\n2,2,1.6,8,A2\n2,3,1.4,8,A2\n",
        "time,y,true_state\n0,0.1,ok\n2,1.6,bad\n3,1.4,ok\n",
    ],
)
def test_one_sensible_reading_is_taken(file, content):
    model = icm.compile(MODEL)
    results = model.run(file(content))
    assert (results["p"].lower, results.diagnostics) == (RIGHT, [])
    assert [batch.to_csv() for batch in model.stream(file(content))] == [results.to_csv()]


def test_a_header_far_down_is_followed(file):
    rows = [(time, time % 3) for time in range(600)]
    text = (
        "".join(f"{t},{y}\n" for t, y in rows[:512])
        + "y,time\n"
        + "".join(f"{y},{t}\n" for t, y in rows[512:])
    )
    results = icm.compile(MODEL).run(file("time,y\n" + text))
    assert (results.summary.rows, results["p"].lower) == (600, pytest.approx(filtered(rows[-80:]), abs=2e-6))


def test_a_frame_may_repeat_its_header():
    frame = pd.read_csv(io.StringIO("time,y\n0,0.1\ntime,y\n2,1.6\n3,1.4\n"))
    assert icm.compile(MODEL).run(frame)["p"].lower == RIGHT
    found = refusal(MODEL, frame.replace({"time": "Day", "y": "Value"}))
    assert (found.code, found.line) == ("second-header", 2)


@pytest.mark.parametrize(
    ("header", "cells", "stops"),
    [
        ("stage", [1, 7, 8], True),
        ("grade", [1.0, 2.0, 99.0], True),
        ("grade", [1, 2, 5], False),
        ("visit", [1, 2, 2], False),
        ("site", [1, 1, 1], False),
    ],
)
def test_numbers_may_be_names_of_states(header, cells, stops):
    model = MODEL.replace("ok", '"1"').replace("bad", '"2"')
    data = {"time": [0, 2, 3], "y": [0.1, 1.6, 1.4], header: cells}
    assert [found.code for found in icm.lint(model, data)] == ["unread-readings"] * stops


@pytest.mark.parametrize(("value", "code"), [(-9999, "missing-value-code"), (47, "outlier")])
@pytest.mark.parametrize("data", [None, {"subject": ["a", "b"], "time": [0, 0], "y": [0, 1]}])
def test_an_observe_line_is_judged_as_a_cell(value, code, data):
    model = f"{MODEL}observe y = 1 at 2\nobserve y = {value} at 1\n"
    (found,) = icm.lint(model, data)
    assert (found.code, found.line) == (code, model.count("\n"))
    assert "recode" not in found.hint
    assert icm.compile(model + found.hint.split("`")[-2]).run(data).diagnostics == []


def test_an_angle_far_from_every_mode_is_an_outlier():
    model = CHAIN + "output y { ok: VonMises(pi, 200), bad: VonMises(0, 300) }"
    found = icm.lint(model, {"time": [0, 1, 2], "y": [3.1, 6.3, 1.5]})
    assert [(each.code, each.line) for each in found] == [("outlier", 3)]


# The table, its code and line, and the number of subjects once the hint's last line is in the model.
STOPS = [
    ("id,time,y\n1,0,0.1\n2,2,1.6\n", "unread-subjects", 1, 1),
    ("Patient No,time,y\n1,0,0.1\n1,1,0\n2,2,1.6\n", "unread-subjects", 1, 1),
    ("rig,time,y\nA,0,0.1\nB,0,3\nA,1,0\nB,1,2\n", "unread-subjects", 1, 1),
    ("rig,time,y\nA,0,0.1\nB,0,3\nA,1,0\n", "unread-subjects", 1, 1),
    ("tag,time,y\n101,1,0\n102,1,3\n101,2,1\n102,2,2\n", "unread-subjects", 1, 1),
    ("sn,time,y\n7,0,0\n8,0,3\n9,0,1\n8,1,2\n7,2,1\n", "unread-subjects", 1, 1),
    ("eid,time,y\n1,1,0\n1,2,1\n2,3,2\n", "unread-subjects", 1, 1),
    ("nummer,time,y\n1,1,0\n1,2,1\n2,3,2\n", "unread-subjects", 1, 1),
    ("rig,time,y\nA,1,0\nA,2,1\nB,3,2\n", "unread-subjects", 1, 1),
    ("time,y,akte\n1,0,4711\n2,1,4711\n3,2,388\n4,0,388\n", "unread-subjects", 1, 1),
    ("time,y,rig\n1,0,K7\n2,1,K7\n3,2,K2\n4,0,K2\n", "unread-subjects", 1, 1),
    ("akte,time,y\n4711,1,0\n388,2,1\n902,3,2\n", "unread-subjects", 1, 1),
    ("nr,time,y\n1,1,0\n2,1,1\n3,1,2\n", "unread-subjects", 1, 1),
    ("subject,time,y,died\na,0,1,0\nb,0,1,0\nb,1,2,1\n", "unread-events", 4, 2),
    ("subject,time,y,Status\na,0,1,1\nb,0,1,1\nb,1,2,2\n", "unread-events", 4, 2),
    ("subject,time,y,censored\na,0,1,no\na,1,1,yes\nb,1,2,no\n", "unread-events", 4, 2),
    ("subject,time,y,outcome\na,0,1,alive\nb,1,2,Deceased\n", "unread-events", 3, 2),
    ("subject,time,y,DateOfDeath\na,0,1,\nb,1,2,2024-03-01\n", "unread-events", 3, 2),
    ("subject,time,y,died\na,0,1,unknown\nb,1,2,yes\n", "unread-events", 3, 2),
    ("subject,time,y,cv_death\na,0,1,\nb,1,2,1\n", "unread-events", 3, 2),
    ("subject,time,y,why\na,0,1,moved\nb,1,2,Died\n", "unread-events", 3, 2),
    ("subject,time,y,cause_of_death\na,0,1,\nb,1,2,stroke\n", "unread-events", 3, 2),
    ("time,y,bad\n0,1,FALSE\n1,2,TRUE\n", "unread-events", 3, 1),
    ("time,y,fate\n0,0,alive\n1,2,bad\n2,1,lost to follow up\n", "unread-readings", 1, 1),
    ('time,y,seen\n0,0,"{ok, bad}"\n', "unread-readings", 1, 1),
    ("time,y,seen\n0,0,ok/bad\n", "unread-readings", 1, 1),
    ("time,y,finding\n0,0.1,\n1,2,Bad\n", "unread-readings", 1, 1),
    ("subject,time,tag,y\na,0,y,0.1\na,1,z,2\n", "tag-column", 1, 1),
    ("subject,time,y\na,0,1\nN/A,1,1\n", "doubtful-subject", 3, 2),
    ("subject,time,y\na,0,1\n#DIV/0!,1,1\n", "doubtful-subject", 3, 2),
    ("subject,time,y\na,0,1\n1.23457E+11,1,1\n", "doubtful-subject", 3, 2),
    ("subject,time,y\nZoë,0,1\nb,0,1\nb,1,1\nZOË,1,1\n", "similar-subjects", 5, 3),
    ("subject,time,y,note\na,0,1.5,x\nb,0,1.5,x\na,0,2,x\na,0,1.50,x\n", "repeated-row", 5, 2),
    ("time,y\n0,1\n1,-9999\n", "missing-value-code", 3, 1),
    ("time,y\n0,1\n1,999.9\n", "missing-value-code", 3, 1),
]


@pytest.mark.parametrize(("text", "code", "line", "subjects"), STOPS)
def test_a_doubt_stops_every_route_and_its_hint_lifts_it(file, monkeypatch, text, code, line, subjects):
    monkeypatch.setattr(batches, "MOST_ROWS", 1)
    found = refusal(MODEL, file(text))
    assert (found.code, found.line) == (code, line)
    assert refusal(MODEL, file(text), stream=True) == found
    assert icm.lint(MODEL, file(text))[0] == found
    frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    assert refusal(MODEL, frame).code == refusal(MODEL, frame.to_dict("list")).code == code
    meant = MODEL + re.findall(r"`([^`]+)`", found.hint)[-1]
    assert icm.compile(meant).run(file(text)).summary.subjects == subjects
    assert icm.lint(meant, file(text)) == []


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("0,0.1\ntime,y\n2,1.6\n", "row-above-header", 1),
        ("time,y\n0,1\nsubject,time,y\nb,1,2\n", "second-header", 3),
        ("time,y\n0,1\nhours,y\n1,2\n", "second-header", 3),
        ("subject,time,y\na,1,1\nID,Day,Value\nb,1,2\n", "second-header", 3),
        ("time,y\n0,1\nday,val,by\n1,2,me\n", "second-header", 3),
        ("subject,time,y\na,1,1\na,soon,2\n", "unreadable-time", 3),
        ("subject,time,y,state\na,1,1,ok\na,soon,,bad\n", "unreadable-time", 3),
        ("hours,y\n0,1\nsubject,time,y\nb,1,2\n", "row-above-header", 2),
        ("Rig A,\ntime,y\n0,1\nRig B,\ntime,y\n1,2\n", "second-header", 4),
        ("Date,time,y\n2024-01-01,9:00,1\n2024-01-02,10:00,2\n", "unread-dates", 1),
        ("time,y\n1,0,5\n2,1,5\n", "row-length", 2),
        ('time,y,note\n0,1,"5 inch\n1,2,x\n2,3,6"\n', "malformed-table", 2),
        (gzipped(CLEAN.encode())[:-9], "unreadable-file", 0),
        (gzipped(b"X\n\0\0\0\3"), "binary-table", 0),
        (b"PAR1\x15\x04", "binary-table", 0),
    ],
)
def test_no_row_is_dropped_or_shifted(file, text, code, line):
    for stream in (False, True):
        found = refusal(MODEL, file(text), stream=stream)
        assert (found.code, found.line) == (code, line)


def test_the_first_remedy_for_a_code_gives_the_clean_answer(file):
    data = file(CLEAN.replace("2,1.6", "1,-99\n1.5,9999\n2,1.6"))
    assert icm.compile(MODEL + refusal(MODEL, data).hint.split("`")[1]).run(data)["p"].lower == RIGHT


def test_nines_that_a_state_explains_are_readings():
    for states in ("Normal(0, 1), bad: Normal(990, 20)", "Normal(0, 1), bad: Constant(999)"):
        results = icm.compile(CHAIN + f"output y {{ ok: {states} }}").run({"time": [0], "y": [999]})
        assert (results["p"].lower, results.diagnostics) == (pytest.approx(1, abs=2e-6), [])
    assert refusal(COUNTS, {"time": [0], "y": [-99]}).code == "missing-value-code"


def test_rows_that_differ_in_an_ignored_cell_are_two_readings(file):
    text = "time,y,replicate\n0,1.6,1\n0,1.6,2\n"
    for data in (file(text), pd.read_csv(io.StringIO(text))):
        results = icm.compile(MODEL).run(data)
        assert results["p"].lower == pytest.approx(filtered([(0, 1.6)] * 2), abs=2e-6)
        assert str(results.summary).endswith("ignoring the column `replicate`.")
        assert icm.compile(MODEL + "ignore Replicate").run(data).summary.remark == ""


@pytest.mark.parametrize(
    ("model", "text", "code"),
    [(COUNTS, "time,y\n0,2\n0,2\n", "repeated-reading"), (MODEL, "time,y\n0,2\n1,47\n", "outlier")],
)
def test_warnings_are_shown_everywhere_and_can_be_silenced(file, tmp_path, capsys, model, text, code):
    data, compiled = file(text), icm.compile(model)
    (found,) = compiled.run(data).diagnostics
    assert (found.code, found.line, found.severity) == (code, 3, "warning")
    assert compiled.query("p", data).diagnostics == icm.lint(model, data) == [found]
    (tmp_path / "m.icm").write_text(model)
    assert main(["run", str(tmp_path / "m.icm"), "--data", str(data)]) == 0
    assert str(found) in capsys.readouterr().err
    assert str(found) in compiled.plan(data)
    assert str(found) in str(compiled.explain("p", data))
    silent = f"{model}# icm: allow {code}\n"
    assert icm.compile(silent).run(data).diagnostics == icm.lint(silent, data) == []


def test_a_monitor_follows_the_same_rules():
    monitor = icm.compile(MODEL).monitor()
    for time, y in [(0, 0.1), (1, "NULL"), (2, 1.6)]:
        monitor.observe(time, y=y)
    for y, words in [(1.6, "repeats an earlier one"), (-999, "recode")]:
        with pytest.raises(icm.ModelError, match=words):
            monitor.observe(2, y=y)
    monitor.observe(3, y=1.4)
    assert monitor.query("p").lower == RIGHT
    monitor.observe(4, y=47)
    assert [(found.code, found.line) for found in monitor.query("p").diagnostics] == [("outlier", 5)]


def test_a_declared_label_is_never_missing(file):
    model = CHAIN + "output y { ok: Categorical(NA: 0.9, EU: 0.1), bad: Categorical(NA: 0.1, EU: 0.9) }"
    assert icm.compile(model).run(file("time,y\n1,NA\n1,NULL\n"))["p"].lower == pytest.approx(0.1, abs=2e-6)


def test_an_ignored_column_may_have_one_of_our_names(file):
    data = file("time,y,State\n0,0.1,Ohio\n2,1.6,Ohio\n3,1.4,Ohio\n")
    assert icm.compile(MODEL + "ignore state").run(data)["p"].lower == RIGHT


def test_the_hints_reshape_tags_and_wide_tables():
    model = MODEL + "output z { ok: Normal(0, 1), bad: Normal(0, 1) }\n"
    tags = pd.DataFrame({"time": [0, 0, 2, 3], "tag": list("yzyy"), "value": [0.1, 1, 1.6, 1.4]})
    assert 'frame.pivot(index=TIME, columns="tag", values="value")' in refusal(model, tags).hint
    assert "columns y" not in refusal(model, tags).hint
    assert refusal(model + "columns y: value, z: value", tags).code == "shared-column"
    assert icm.compile(model).run(tags.pivot(index="time", columns="tag", values="value"))["p"].lower == RIGHT
    wide = pd.DataFrame({"subject": ["a"], 0: [0.1], 2: [1.6], 3: [1.4]})
    assert 'melt(OTHER_COLUMNS, var_name="time", value_name="y")' in refusal(MODEL, wide).hint
    assert icm.compile(MODEL).run(wide.melt(["subject"], var_name="time", value_name="y"))["p"].lower == RIGHT
    visits = pd.DataFrame(
        [["a", *ROWS[1], *ROWS[2], *ROWS[3]]],
        columns=["subject", "time1", "y1", "time2", "y2", "time3", "y3"],
    )
    assert "wide_to_long(frame, ['time', 'y'], i=SUBJECT" in refusal(MODEL, visits).hint
    assert (
        icm.compile(MODEL).run(pd.wide_to_long(visits, ["time", "y"], "subject", "visit"))["p"].lower == RIGHT
    )


def test_an_index_of_labels_that_alternate_is_not_passed_over():
    frame = pd.DataFrame({"time": [0, 0, 1, 1], "y": [0, 3, 1, 2]}, index=list("ABAB"))
    assert refusal(MODEL, frame).code == "unread-subjects"
    assert icm.compile(MODEL + "columns subject: index").run(frame).summary.subjects == 2


def test_a_sheet_is_chosen_only_if_it_alone_is_visible_and_has_times(tmp_path, capsys):
    other, notes = [["time", "y"], [0, 3]], [["column", "meaning"], ["time", "hours"], ["y", "level"]]
    path, model = tmp_path / "t.xlsx", icm.compile(MODEL)
    assert model.run(workbook(path, ["old"], old=other, notes=notes, new=ROWS))["p"].lower == RIGHT
    assert model.run(path, sheet="old").summary.rows == 1
    assert refusal(MODEL, workbook(path, ["old"], old=other, notes=notes)).code == "which-sheet"
    assert refusal(MODEL, workbook(path, north=other, south=ROWS)).code == "which-sheet"
    assert next(model.stream(path, sheet="South"))["p"].lower == RIGHT
    (tmp_path / "m.icm").write_text(MODEL + 'data "t.xlsx" sheet "south"')
    assert (
        icm.load(tmp_path / "m.icm").run()["p"].lower
        == icm.load(tmp_path / "m.icm").run(path)["p"].lower
        == RIGHT
    )
    assert main(["run", str(tmp_path / "m.icm"), "--sheet", "north"]) == 0
    assert "1 row and 0 missing readings, from the sheet `north` alone" in capsys.readouterr().err
    assert refusal(MODEL, {"time": [0], "y": [1]}, sheet="north").code == "unknown-sheet"


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("TRUE", "FALSE"), ("True", "False")])
def test_truth_values_are_readings(file, tmp_path, yes, no):
    table = f"ok: Categorical({yes}: 0.1, {no}: 0.9), bad: Categorical({yes}: 0.7, {no}: 0.3)"
    specification = icm.compile(CHAIN + f"output y {{ {table} }}")._specification
    book = workbook(tmp_path / "t.xlsx", only=[["time", "y"], [0, True], [1, False]])
    for data in (book, {"time": [0, 1], "y": [True, False]}, file("time,y\n0,TRUE\n1,FALSE\n")):
        assert_allclose(np.exp(gather(specification, data).cohort.log_likelihood), [[0.1, 0.7], [0.9, 0.3]])


@pytest.mark.parametrize("saved", [b"<v>0</v>", b"<v/>", b""])
def test_a_formula_needs_a_saved_value_only_if_it_is_read(tmp_path, saved):
    def rewritten(rows):
        with zipfile.ZipFile(workbook(tmp_path / "first.xlsx", only=rows)) as first:
            parts = {name: first.read(name) for name in first.namelist()}
        with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as second:
            for name, content in parts.items():
                second.writestr(name, content.replace(b"</f><v>0</v>", b"</f>" + saved))
        return tmp_path / "t.xlsx"

    found = refusal(MODEL, rewritten([[], *(["", *row] for row in [*ROWS, [4, "=1+1"]])]))
    assert (found.code, found.line) == ("unsaved-formula", 6)
    beside = [[*ROWS[0], "twice"], *([*row, "=B2*2"] for row in ROWS[1:])]
    assert icm.compile(MODEL).run(rewritten(beside))["p"].lower == RIGHT
