"""The `estimate` column, against the precise model that the estimates spell; and the note on dilation."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm

import icthmc_dsl as icm
from icthmc_dsl.cli import main

RELAPSE = Path(__file__).parent.parent / "examples" / "relapse.icm"
COMMON = """
states a, b, c
function f { a: -1, b: 2, c: 5 }
output y { a: Normal(0, 1), b, c: Normal(2, 1) }
"""
QUERIES = [
    "P(b at t) for t in {0.5, 2, 7}",
    "E(f at 1 | data until 1)",
    "log_evidence(data)",
    "P(ever c during [1, 4])",
    "P(y > 1 at 5)",
    "E(f during [3, 6] discount 0.1)",
    "E(time until c)",
    "P(c at infinity)",
    "P(b at 4) < 0.5",
]
TABLE = {"time": [1, 2, 3], "y": [0.2, 2.5, 1.0], "age": [1, 2, 4]}
START = "initial a = 0.7 +- 0.1\ninitial b in [0.1, 0.5]\n", "initial a = 0.7\ninitial b = 0.3\n"
PAIRS = {
    "intervals": (
        "rate a -> b = 0.3 in [0.1, 0.4]\nrate b -> a = 0.5 +- 20%\nrate b -> c = 0.2",
        "rate a -> b = 0.3\nrate b -> a = 0.5\nrate b -> c = 0.2",
    ),
    "parameter": (
        "rate a -> b = 0.1 * k\nrate b -> a = 0.2 * k +- 10%\nrate b -> c = 0.2\nparam k = 3 in [1, 4]",
        "rate a -> b = 0.3\nrate b -> a = 0.6\nrate b -> c = 0.2",
    ),
    "constraint": (
        "rate a -> b = 0.3\nrate b -> a = 0.5 in [0, 0.6]\nconstraint exit(b) = 0.7\nrate b -> c in [0, 1]",
        "rate a -> b = 0.3\nrate b -> a = 0.5\nrate b -> c = 0.2",
    ),
    "formula": (
        "param k = 3 in [1, 4]\nrate a -> b = 0.3\nrate b -> c = 0.1 * k in [0, 1]\nconstraint exit(b)<=0.9",
        "rate a -> b = 0.3\nrate b -> c = 0.3",
    ),
    "covariate in the estimate": (
        "covariate age measured\nrate a -> b = 0.3\nrate b -> c = 0.1 * age in [0, 1]",
        "covariate age measured\nrate a -> b = 0.3\nrate b -> c = 0.1 * age",
    ),
    "covariate": (
        "covariate age measured\nparam k = 3 in [1, 4]\n"
        "rate a -> b = 0.1 * k * age\nrate b -> c = 0.1 * age +- 30%",
        "covariate age measured\nrate a -> b = 0.3 * age\nrate b -> c = 0.1 * age",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_estimate_is_the_precise_models_value_in_a_run_and_in_a_monitor(name):
    model, precise = (
        icm.compile(COMMON + start + rates) for start, rates in zip(START, PAIRS[name], strict=True)
    )
    monitor, columns = model.monitor(), ["y", "age"] if "covariate" in name else ["y"]
    for row, time in enumerate(TABLE["time"]):
        monitor.observe(time, **{column: TABLE[column][row] for column in columns})
    for query in QUERIES:
        expected = precise.query(query, TABLE)
        assert expected.estimate is None
        for found in (model.query(query, TABLE), monitor.query(query)):
            assert found.estimate == pytest.approx(expected.lower, rel=1e-5, abs=1e-5), query
            assert np.all((found.lower <= found.estimate) & (found.estimate <= found.upper))


def test_a_long_monitor_gives_the_tables_estimate():
    model, table = icm.load(RELAPSE), {"time": np.arange(11.0, 160), "marker": np.sin(np.arange(11.0, 160))}
    monitor = model.monitor()
    for time, marker in zip(*table.values(), strict=True):
        monitor.observe(time, marker=marker)
    query = "P(relapse at last)"
    assert monitor.query(query).estimate == pytest.approx(model.query(query, table).estimate, abs=2e-6)


@pytest.mark.parametrize(
    "lines",
    [
        "initial a = 1\nrate b -> a in [1, 2]",
        "initial a = 1\nparam k in [1, 2]\nrate b -> a = k",
        "initial a = 1\nparam k in [1, 2]\nrate b -> a = k +- 10%",
        "initial a = 1\nrate b -> (a, c) in hull((1, 2), (2, 1))",
        "initial a = 1\noutput y { else: Normal([0, 1], 1) }",
        "initial a in [0, 1]\ninitial b in [0, 1]",
        "",
    ],
)
def test_anything_uncertain_without_an_estimate_leaves_the_column_out(lines):
    results = icm.compile(f"states a, b, c\nrate a -> b = 1 +- 0.5\nquery p = P(b at 1)\n{lines}").run()
    assert "estimate" not in results.columns and not results.diagnostics


def test_a_given_start_needs_no_initial_estimate():
    found = icm.compile("states a, b\nrate a -> b = 1 +- 0.5").query("P(b at 2 | from a)")
    assert found.estimate == pytest.approx(expm(2 * np.array([[-1, 1], [0, 0]]))[0, 1], abs=1e-6)


def test_initial_estimates_that_only_just_miss_one_are_rescaled():
    text = "states a, b, c\ninitial s = 0.3333333 +- 0.1 for s in states"
    assert icm.compile(text).query("P(a at 0)").estimate == pytest.approx(1 / 3, abs=1e-6)


@pytest.mark.parametrize(
    "lines",
    [
        "initial a = 1\nrate a -> c = 1 +- 0.5\nconstraint exit(a) <= 1.5",
        "initial a = 0.6 +- 0.2\ninitial b = 0.6 +- 0.2",
        "initial a = 1\nparam k = 1 in [1, 3]\nrate b -> a = 2 in [0, k]",
    ],
)
def test_estimates_outside_the_set_get_a_note_in_place_of_the_column(lines):
    results = icm.compile(f"states a, b, c\nrate a -> b = 1 +- 0.5\nquery p = P(b at 1)\n{lines}").run()
    assert "estimate" not in results.columns
    assert [found.code for found in results.diagnostics] == ["estimates-conflict"]


def test_data_that_the_estimates_cannot_produce_leave_the_cell_empty():
    model = icm.compile("states a, b\ninitial a = 1\nrate a -> b = 0 in [0, 1]\nobserve state = b at 1")
    assert np.isnan(model.query("P(b at 0.5)").estimate)
    assert model.query("log_evidence(data)").estimate == -np.inf


def test_plots_draw_the_estimate():
    results = icm.load(RELAPSE).run()
    (line,) = (line for line in results.plot("filtered").axes[0].lines if line.get_label() == "estimate")
    assert np.array_equal(line.get_ydata(), results["filtered"].estimate)


def test_dilation_is_noted_once_and_only_for_the_query_that_has_it(capsys):
    assert main(["run", str(RELAPSE)]) == 0
    printed = capsys.readouterr()
    assert printed.err.count("note[") == 1 and "widen `smoothed`" in printed.err
    assert "data until t + lag" in printed.err and "assume constant rates" in printed.err
    assert "note" not in printed.out


def test_dilation_is_judged_only_on_request(monkeypatch):
    calls = []
    monkeypatch.setattr(
        "icthmc_dsl.runner.notes.dilation._suspects", lambda *arguments: calls.append(arguments) or []
    )
    results = pickle.loads(pickle.dumps(icm.load(RELAPSE).run()))
    assert not calls
    assert not results.diagnostics and calls


def test_an_uncertain_start_alone_is_not_called_dilation():
    text = "states a, b\ninitial a in [1e-4, 0.05]\ninitial b in [0, 1]\nquery p = P(a at 0)\n"
    results = icm.compile(text + "output y { a: Normal(0, 1), b: Normal(3, 1) }\nobserve y = 0 at 1").run()
    assert results["p"].upper - results["p"].lower > 0.5 and not results.diagnostics
