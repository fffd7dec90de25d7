"""Each limit gives a quick refusal that names it. What people paste gives the clean result or a remedy."""

import json
import math
import subprocess
import sys
import unicodedata

import pandas as pd
import pytest

import icthmc_dsl as icm
from icthmc_dsl.cli import main

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TWO = "states a, b\nrate a -> b in [1, 2]\n"
ELEVEN = ", ".join(["q[1]"] * 11)
PAST_A_LIMIT = {
    "brackets": (TWO + "start " + "(" * 101 + "1" + ")" * 101, "100 levels"),
    "signs": (TWO + "start " + "-" * 5000 + "1", "100 levels"),
    "states": ("states q[0..2000000]", "2,000,000"),
    "states in two lines": ("states q[1..1500000]\nstates r[1..1500000]", "2,000,000"),
    "transitions": (f"states q[0..9]\nrate q[0] -> ({ELEVEN}) = 1 for i in 1..2e6", "20,000,000"),
    "pairs of states": ("states q[0..9999]\nrate s -> t = 1 for s in states, t in states", "20,000,000"),
    "steps": (TWO + "query p = P(a at t) for t in 0..1 step 1e-300", "20,000,000"),
    "observations": (TWO + "observe state = a at t for t in 0..1e9", "20,000,000"),
    "a power": (TWO + "start 9^9^9", "1e308"),
    "a large number": (TWO + "start 1e999999999", "1e308"),
    "a small number": (TWO + "start 1e-400", "1e-308"),
    "a rate": ("states a, b\nrate a -> b in [1e-300, 1e308]\nquery p = P(a at 1)", "1e+250"),
    "a sum of rates": (
        "states a, b, c\nrate a -> b = 1e308\nrate a -> c = 1e308\nquery p = P(a at 1)",
        "1e+250",
    ),
    "a time": (TWO + "query p = P(a at 1e308)", "1e+304"),
    "a row": (TWO + "observe state = b at 1e308\nquery p = P(a at 1)", "1e+304"),
    "a difference of times": (TWO + "start -1e308\nquery p = P(a at 1e308)", "1e+304"),
    "rate times horizon": ("states a, b\nrate a -> b in [1, 1e164]\nquery p = P(a at 1e164)", "1e+304"),
    "a total": (TWO + "function f { a: 1e308, b: -1e308 }\nquery c = E(f during [0, 10])", "1e+270"),
}
CAPPED = """import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
"""
EACH_COMMAND = """import contextlib, io, json, pathlib
from icthmc_dsl.cli import main
def outcome(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.redirect_stderr(text):
        return main(arguments), text.getvalue()
paths = pathlib.Path().glob("*.icm")
print(json.dumps({p.stem: [outcome(c, p.name) for c in ("lint", "plan", "run")] for p in paths}))
"""
needs_caps = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (text, _) in PAST_A_LIMIT.items():
        (folder / f"{name}.icm").write_text(text)
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", CAPPED + EACH_COMMAND]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert not done.stderr
    return json.loads(done.stdout)


@needs_caps
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_lint_plan_and_run_name_the_limit(refusals, name):
    for status, message in refusals[name]:
        assert status == 1
        assert PAST_A_LIMIT[name][1] in message


@needs_caps
def test_a_run_of_hours_says_so_first_and_names_the_rate(tmp_path):
    path = tmp_path / "slow.icm"
    path.write_text(
        "states q[0..999]\nrate q[i] -> q[i + 1] in [1, 1e9] for i in 0..998\nquery p = P(q[0] at 99)"
    )
    command = [sys.executable, "-c", CAPPED + "from icthmc_dsl.cli import main\nmain()", "run", path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        first = next(line for line in process.stderr if not line.startswith("Still running"))
        process.kill()
    assert "hours" in first
    assert "q[0] -> q[1]" in first


@pytest.mark.parametrize("tol", ["1e-25", "0", "nan"])
def test_a_tolerance_past_the_limit(tol, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "unread.icm", "--tol", tol])
    assert "1e-10" in capsys.readouterr().err


def test_the_limits_hold_for_later_queries_covariates_and_matrices():
    with pytest.raises(icm.ModelError, match="horizon-too-long"):
        icm.compile(TWO).query("P(a at 1e308)")
    with pytest.raises(icm.ModelError, match="rate-too-large"):
        model = icm.compile("states a, b\ncovariate x\nrate a -> b = exp(x)")
        model.query("P(a at 1)", data={"time": [0], "x": [700]})
    with pytest.raises(icm.ModelError, match=r"`s0 -> s1` is up to 1e\+300"):
        icm.from_matrices([[0, 0], [0, 0]], [[0, 1e300], [0, 0]]).query("P(s0 at 1)")
    with pytest.raises(icm.ModelError, match="largest plausible"):
        icm.from_matrices([[0, 0], [0, 0]], [[0, math.inf], [0, 0]])


@pytest.mark.parametrize("upper", [1e164, 1e250])
def test_the_confidence_limits_of_a_failed_fit_give_valid_bounds(upper):
    source = "initial a = 1\noutput y { a: Bernoulli(0.2), b: Bernoulli(0.6) }"
    typed = icm.compile(f"states a, b\nrate a -> b in [7e-17, {upper}]\n{source}")
    passed = icm.from_matrices([[0, 7e-17], [0, 0]], [[0, upper], [0, 0]], ["a", "b"], source)
    for model in (typed, passed):
        found = model.query("P(b at 1)", data={"time": [1], "y": [1]})
        assert 0 <= found.lower <= 7e-17 * 0.6 / 0.2
        assert found.upper == 1


def test_the_longest_horizon_is_answered():
    model = icm.compile("states a, b\nrate a -> b in [1, 2]\nrate b -> a = 1")
    found = model.query("P(a at 4e303)")
    assert (found.lower, found.upper) == pytest.approx((1 / 3, 1 / 2), abs=1e-6)


@pytest.mark.parametrize(
    ("pasted", "hint"),
    [
        ("in (7e-17, 1e164)", "square brackets"),
        ("in (0, Inf)", "square brackets"),
        ("= 0.1 (0.05, 0.2)", "`= x in [l, u]`"),
        ("in [0, Inf]", "`infinity`"),
        ("in [0, infinity]", "cover no rate above it"),
        ("in [NA, NaN]", "a fit could not give"),
        ("in [0.1; 0.2]", "with a comma"),
        ("in [0.1\u20130.2]", "with a comma"),
        ("= 2 \u2212 1", "write `-`"),
        ("= 1e\u22123", "plain `-`"),
        ("= \u201cx\u201d", 'write `"`'),
    ],
)
def test_pasted_text_gets_its_remedy(pasted, hint):
    assert hint in icm.lint(f"states a, b\nrate a -> b {pasted}")[0].hint


@pytest.mark.parametrize(
    ("pasted", "hint"),
    [
        ("= 0,5", "write `0.5`"),
        ("= 0,125", "write `0.125`"),
        ("in [0,1, 0,2]", "write `0.1`"),
        ("= 1,000", "write `1.000`, or `1000` if the comma groups thousands"),
        ("= 1,000.5", "write `1000.5`"),
    ],
)
def test_only_a_possible_reading_of_a_comma_is_offered(pasted, hint):
    assert icm.lint(f"states a, b\nrate a -> b {pasted}")[0].hint == hint


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark_change_nothing(tmp_path, line_end):
    text = TWO + "initial a = 1  # new\nquery p = P(a at 1)\n"
    saved = "\ufeff" + text.replace("\n", line_end)
    (tmp_path / "m.icm").write_bytes(saved.encode())
    for model in (icm.load(tmp_path / "m.icm"), icm.compile(saved)):
        assert model.run()["p"].upper == pytest.approx(math.exp(-1), abs=1e-6)


@pytest.mark.parametrize(("ours", "theirs"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_the_two_forms_of_an_accent_match(tmp_path, ours, theirs):
    declared = """states sain, décédé
const é = 1
output fièvre { sain: Categorical(élevée: 0.2, non: 0.8), else: Categorical(élevée: 0.6, non: 0.4) }
columns time: durée
data "données.csv"
"""
    used = 'initial sain = 1 - é\ninitial "décédé" = é\nquery p = P(décédé at 0)\n'
    table = 'Visites,,,\ndurée,fièvre,state,x\n0,élevée,"{sain, décédé}",\n'
    normal = unicodedata.normalize
    (tmp_path / "m.icm").write_text(normal(ours, declared) + normal(theirs, used), "utf-8")
    (tmp_path / normal(ours, "données.csv")).write_text(normal(theirs, table), "utf-8")
    model = icm.load(tmp_path / "m.icm", {normal(theirs, "é"): 0.5})
    assert model.run()["p"].lower == pytest.approx(0.75, abs=1e-6)
    matrices = icm.from_matrices([[0]], [[0]], [normal(ours, "é")])
    assert matrices.query(normal(theirs, "P(é at 1)")).upper == 1


@pytest.mark.parametrize("bad", [math.nan, math.inf, None])
@pytest.mark.parametrize("column", ["time", "x"])
def test_a_frame_without_a_time_or_covariate_names_the_row(column, bad):
    model = icm.compile("states a, b\ncovariate x\nrate a -> b = x\nquery p = P(a at last)")
    with pytest.raises(icm.ModelError) as refusal:
        model.run(pd.DataFrame({"time": [0, 1, 2], "x": [1, 1, 2]} | {column: [1, bad, 2]}))
    assert refusal.value.diagnostics[0].line == 2


def test_what_no_path_float_or_text_can_hold_gets_a_message():
    with pytest.raises(icm.ModelError, match="unreadable-file"):
        icm.compile(TWO + 'data "a\0b"').run()
    with pytest.raises(icm.ModelError, match="matrix-type"):
        icm.from_matrices([[0, 0], [0, 0]], [[0, 10**400], [0, 0]])
    with pytest.raises(icm.ModelError, match="not decoded"):
        icm.compile(TWO).run({"time": [1], "subject": ["Ren\udce9"]})


def test_a_table_in_no_encoding_gets_only_our_message(tmp_path):
    (tmp_path / "m.icm").write_text(TWO)
    (tmp_path / "t.csv").write_bytes(b"time\n\x81\x8d\xff\x00\x90")
    command = [sys.executable, "-m", "icthmc_dsl.cli", "plan", "m.icm", "--data", "t.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.stderr.startswith("error[unknown-encoding]")
