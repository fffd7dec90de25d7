import subprocess
import sys
from pathlib import Path

import icthmc_dsl as icm
from icthmc_dsl.cli import main

EXAMPLES = Path(__file__).parent.parent / "examples"
CHAIN = "states a, b, c\nrate a -> b in [1, 2]\nrate b -> c = 3\n"


def lines_of(text, data=None):
    return [line.strip() for line in icm.compile(text).plan(data).splitlines()]


def test_rows_are_normalised_and_name_their_minimisers():
    lines = lines_of(
        CHAIN + "constraint 2 * (rate(a -> b) + rate(a -> c)) <= 5\nrate c -> (a, b) in hull((1, 0), (0, 2))"
    )
    assert {"greedy:", "rate(a -> b) + rate(a -> c) <= 2.5", "fixed: rate(b -> c) = 3"} <= set(lines)
    assert {"listed vertices:", "(0, 2)", "any distribution", "0 jobs for 0 results"} <= set(lines)


def test_parameters_and_the_initial_set():
    lines = lines_of(
        "states a, b, c\nparam p in [0, 1]\nparam q in [1, 2]\nrate a -> b = 2 * p\n"
        "rate a -> c = 3 + q - p\ninitial a in [0.5, 1]\ninitial b in [0, 1]"
    )
    assert {"rate(a -> c) = 3 - x1 + x2", "x2 in [1, 2]", "initial(a) + initial(b) = 1"} <= set(lines)


def test_steps_follow_the_tape():
    seen = "initial a = 1\nexact c\nobserve state = a at 1\nobserve state = c at 4\n"
    lines = lines_of(CHAIN + seen + "query then = P(b at 1.5)")
    first = lines.index("then: 1 result") + 1
    assert lines[first : first + 5] == [
        "1. bound the later evidence: "
        "weigh by 1 row, enter at an exact time, cross 1 gap of total length 2.5",
        "2. branch on the sign of f - mu",
        "3. weigh by 1 row, cross 2 gaps of total length 1.5",
        "4. minimise over the initial set",
        "5. search for the root in mu, for each bound",
    ]


def test_covariates_and_impossible_subjects():
    data = {"subject": ["x", "y"], "time": [1, 1], "state": ["c", "a"], "age": [4, 5]}
    text = CHAIN + "covariate age\nrate c -> b = 2 * age\ninitial b = 1\nquery fit = log_evidence(data)"
    expected = {"fixed: rate(c -> b) = 8", "fit: 2 results, 1 impossible; shown for subject x"}
    assert expected <= set(lines_of(text, data))


def test_constant_rates_add_an_outer_loop():
    text = CHAIN + "query q = P(c at 1)\n"
    varying, constant = lines_of(text), lines_of(text + "assume constant rates")
    assert constant[: len(varying) + 2] == [*varying, "", "Outer loop, for constant rates"]


def test_a_large_model_stays_short(capsys):
    assert main(["plan", str(EXAMPLES / "queue.icm"), "--set", "N=5000"]) == 0
    text = capsys.readouterr().out
    assert "q[3] (and 4,996 rows of this shape, not shown)" in text
    assert len(text.splitlines()) < 60


def test_the_engine_is_not_loaded():
    script = "import sys, icthmc_dsl as m; m.load(sys.argv[1]).plan(); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, EXAMPLES / "disease.icm"], check=True)
