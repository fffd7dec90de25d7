import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from scipy.optimize import minimize

import icthmc_dsl as icm
from icthmc_dsl.cli import main

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.icm")), ids=lambda path: path.stem)
def test_examples_run_cleanly(path):
    model = icm.load(path)
    columns = model.run().columns
    assert not model.diagnostics
    assert set(columns["status"]) == {"ok"}
    bounded = ~pd.isna(columns["lower"])
    assert all(columns["lower"][bounded] <= columns["upper"][bounded])
    assert bounded.all() or all(columns["answer"][~bounded])


def flow(rates, amounts, time, discount=0.0):
    """From each state: the discounted chances after `time`, and in a last column the total until then."""
    rates = np.array(rates, dtype=float)
    matrix = np.zeros((4, 4))
    matrix[:3] = np.column_stack([rates - np.diag(rates.sum(axis=1) + discount), amounts])
    return expm(time * matrix)


def net_benefit(progression, hazard_ratio, death):
    def worth(treated):
        rates = [[0, progression * hazard_ratio**treated, 0.02], [0, 0, death], [0, 0, 0]]
        amounts = 30000 * np.array([0.85, 0.55, 0]) - [1000 + 4500 * treated, 12000, 0]
        return flow(rates, amounts, 30, 0.035)[0, 3]

    return worth(1) - worth(0)


def saving(wear, failure, cure):
    def run(months):
        return flow([[0, wear, 0], [0, 0, failure], [0, 0, 0]], [0, 100, 1000], months)

    service = np.eye(4)
    service[1, :2] = cure, 1 - cure
    return 2 * run(18)[0, 3] + 6000 - (run(12) @ service @ run(12) @ service @ run(12))[0, 3] - 800


@pytest.mark.parametrize(
    ("name", "query", "row", "value", "box"),
    [
        ("treatments", "net_benefit", 1, net_benefit, [(0.15, 0.21), (0.55, 0.75), (0.26, 0.34)]),
        ("maintenance", "saving", 0, saving, [(0.04, 0.06), (0.03, 0.05), (0.8, 0.9)]),
    ],
)
def test_comparisons_match_a_search_over_matrix_exponentials(name, query, row, value, box):
    columns = icm.load(EXAMPLES / f"{name}.icm").run()[query].columns
    for end, sign in (("lower", 1), ("upper", -1)):
        best = minimize(lambda x, sign: sign * value(*x), np.mean(box, axis=1), (sign,), bounds=box)
        assert columns[end][row] == pytest.approx(sign * best.fun, rel=1e-5)


def test_the_turbine_needs_sympy_and_cvxpy_by_default():
    script = "import sys; from icthmc_dsl.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "plan", str(EXAMPLES / "turbine.icm")]
    printed = subprocess.check_output(command, text=True)
    assert "linear programme:" in printed
    assert {"sympy", "cvxpy"} <= set(printed.split())


@pytest.mark.parametrize("table", ["bearing.csv", "disease.csv"])
def test_tables_are_what_their_models_commands_print(table, capsys, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    command = re.search(rf"icm (simulate .*) > {table}", Path(table).with_suffix(".icm").read_text())[1]
    assert main(command.split()) == 0
    drawn, kept = (pd.read_csv(file) for file in (io.StringIO(capsys.readouterr().out), table))
    pd.testing.assert_frame_equal(drawn, kept, rtol=1e-12)
