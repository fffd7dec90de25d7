"""`icm plan` names its methods and solves nothing, and the linter knows what the planner will do."""

import pytest

import icthmc_dsl as icm
from icthmc_dsl.horizon import average, batches, totals

QUEUE = """states q[0..{last}]
rate q[i] -> q[i + 1] in [{rate}, 2 * {rate}] for i in 0..{last} - 1
rate q[i + 1] -> q[i] = 1 for i in 0..{last} - 1
initial q[0] = 1
query p = {query}
"""


@pytest.mark.parametrize(
    ("last", "rate", "query", "method"),
    [
        (3, 1, "E(time until q[2])", "1 infinite horizon by policy iteration with elimination"),
        (200, 1, "P(ever q[2] during [0, infinity])", "with sparse LU"),
        (2000, 1, "average(q[2])", "with an iterative solver"),
        (3, 1, "P(q[2] at infinity)", "1 long run by following the flow"),
        (3, 1, "P(q[2] at 1)", "each gap by uniformisation"),
        (3, 1e6, "P(q[2] at 1)", "1 stiff gap by squaring"),
        (1000, 1e6, "P(q[2] at 100)", "1 job by guess and residual"),
        (50_000, 1, "P(q[2] at 100)", "1 job by uniformisation in one leap"),
    ],
)
def test_a_plan_names_its_method_and_solves_nothing(monkeypatch, last, rate, query, method):
    monkeypatch.setattr(totals, "_solve", None)
    monkeypatch.setattr(average, "_within_components", None)
    assert method in icm.compile(QUEUE.format(last=last, rate=rate, query=query)).plan()


def test_a_plan_solves_no_batch(monkeypatch):
    monkeypatch.setattr(batches.Batch, "__init__", None)
    model = icm.compile("covariate z\n" + QUEUE.format(last=3, rate="z", query="E(time until q[2])"))
    text = model.plan({"subject": [1, 2], "time": [0, 0], "z": [1, 2]})
    assert "2 infinite horizons by policy iteration with elimination in all regimes at once" in text


@pytest.mark.parametrize(
    ("reading", "is_slow"), [("", False), ("output y { else: Normal(0, 1) }\nobserve y = 1 at 100", True)]
)
def test_a_leap_is_not_a_slow_run(reading, is_slow):
    found = icm.lint(QUEUE.format(last=1000, rate=1e6, query="P(q[2] at 100)") + reading)
    assert ("slow-run" in [each.code for each in found]) == is_slow
