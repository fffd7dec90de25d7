"""A plant's log on top of a PRISM model, and the hints that lead to it."""

import math
import re
from pathlib import Path

import pytest

import icthmc_dsl as icm

IMPORT = 'import "part.prism"\n'
MODEL = """ctmc
const int unset;
module part n : [0..1] init 1; [] n=1 -> 0.1 : (n'=0); endmodule
label "failed" = n=0;
label "running" = n=1;
label "unused" = n=unset;
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("part.prism").write_text(MODEL)


def hint_of(work):
    with pytest.raises(icm.ModelError) as caught:
        work()
    return caught.value.diagnostics[0].hint


def test_the_state_column_may_hold_labels():
    log = {"time": [2, 5], "state": ["running", "failed"]}
    found = icm.compile(IMPORT + "exact failed").query("log_evidence(data)", data=log)
    assert found.lower == pytest.approx(math.log(0.1) - 0.5, abs=1e-5)


def test_a_column_of_labels_is_not_ignored():
    log = {"time": [2], "condition": ["failed"]}
    assert "columns state: condition" in hint_of(
        lambda: icm.compile(IMPORT).query("P(failed at 2)", data=log)
    )


@pytest.mark.parametrize("marks", [[0, 1], [False, True]])
def test_a_column_that_flags_a_set_is_not_ignored(marks):
    log = {"time": [2, 5], "Failed": marks}
    hint = hint_of(lambda: icm.compile(IMPORT).query("P(failed at 3)", data=log))
    lines = "\n".join(re.findall("`(.*?)`", hint)[:2])
    found = icm.compile(IMPORT + lines).query("P(failed at 3)", data=log)
    assert found.lower == pytest.approx(math.expm1(-0.1) / math.expm1(-0.3), abs=1e-5)


def test_a_monitor_says_how_to_give_a_variable():
    monitor = icm.compile(IMPORT).monitor()
    assert 'state="n=..."' in hint_of(lambda: monitor.observe(3, n=1))
    monitor.observe(3, state="n=1")
    assert monitor.query("P(running at 4)").lower == pytest.approx(math.exp(-0.1), abs=1e-5)


@pytest.mark.parametrize(
    ("line", "constants", "words"),
    [
        ("const k = 1 +- 10%", {}, "`param"),
        ("param k in [1, 2]", {"k": 1}, "in place of its `param` line"),
        ("query q = P(failed at last + 2 days)", {}, "takes no unit"),
    ],
)
def test_hints_name_the_remedy(line, constants, words):
    assert words in hint_of(lambda: icm.compile(IMPORT + line, constants))


def test_an_average_does_not_drop_a_repeated_action():
    text = IMPORT + "action fix { n: 1 }\ndo fix at t for t in 10..100 step 10\n"
    model = icm.compile(text)
    assert "`E(time in S during [0, T]) / T`" in hint_of(lambda: model.query("average(running)"))
    under_plan = model.query("E(time in running during [0, 100]) / 100")
    assert under_plan.lower == pytest.approx(1 - math.exp(-1), abs=1e-5)
    after_plan = icm.compile(text + "# icm: allow average-after-plan").query("average(running)")
    assert after_plan.upper == pytest.approx(0, abs=1e-5)
