"""`with` on the constants of an imported model, against the mean time to failure of two parts and a crew."""

from pathlib import Path

import pytest

import icthmc_dsl as icm

MODEL = """ctmc
const double fail = 0.01;
const double hours = 2;
const double mend = 1 / hours;
const double fee = 100;
const int N = 2;
module parts
  n : [0..N] init N;
  [] n>0 -> n * fail : (n'=n-1);
  [fix] n=1 -> mend : (n'=2);
endmodule
label "down" = n=0;
rewards "fees" [fix] true : fee; endrewards
"""


def life(fail, mend):
    return (3 * fail + mend) / (2 * fail**2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts.prism").write_text(MODEL)


def model(on_top="", **constants):
    return icm.compile(f'import "parts.prism"\n{on_top}', constants)


@pytest.mark.parametrize(
    ("on_top", "condition", "expected"),
    [
        ("", "with fail = 0.02", life(0.02, 0.5)),
        ("", "with fail = 3 * fail, with hours = 1", life(0.03, 1)),
        ("", "with mend = 4", life(0.01, 4)),
        ("const hours = 4", "with fail = 0.02", life(0.02, 0.25)),
        ("const hours = 4", "with hours = 5", life(0.01, 0.2)),
        ("const mtbf = 100\nconst fail = 1 / mtbf", "with mtbf = 20", life(0.05, 0.5)),
        ("observe n = 1 at 5", "with hours = 1", life(0.01, 1) - 50),
        ("param fail in [0.01, 0.0100000001]", "with hours = 1", life(0.01, 1)),
    ],
)
def test_rates_follow_the_constant(on_top, condition, expected):
    found = model(on_top).query(f"E(time until down | {condition})")
    assert (found.lower, found.upper) == pytest.approx((expected, expected), rel=1e-5)


def test_the_other_part_keeps_the_value_that_was_set():
    found = model("query gain = E(time until down | with hours = 1) - E(time until down)", hours=4).run()
    assert found["gain"].lower == pytest.approx(life(0.01, 1) - life(0.01, 0.25), rel=1e-5)


def test_a_spread_is_shared_by_both_designs():
    gain = "E(time until down | with hours = 1) - E(time until down)"
    found = model("spread 10%\nassume constant rates").query(gain)
    ends = [life(0.01 * a, b) - life(0.01 * a, b / 2) for a, b in ((1.1, 0.9), (0.9, 1.1))]
    assert [found.lower, found.upper] == pytest.approx(ends, rel=1e-5)


@pytest.mark.parametrize(
    ("on_top", "query"),
    [
        ("", "E(time until down | with N = 3)"),
        ("", "E(fees until down | with fee = 50)"),
        ("", "P(down at 100 * mend | with hours = 1)"),
        ("const horizon = 100 * mend", "P(down at horizon | with hours = 1)"),
        ("", "P(down at 9 | with hours = 1) - P(down at 9 | with mend = 2)"),
    ],
)
def test_a_use_that_would_not_follow_is_refused(on_top, query):
    with pytest.raises(icm.ModelError) as caught:
        model(on_top).query(query)
    assert [each.code for each in caught.value.diagnostics] == ["cannot-replace"]
