"""The guide runs as written, and its numbers agree with matrix exponentials."""

import csv
import itertools
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.stats import norm
from test_docs import ROOT, blocks

from icthmc_dsl.cli import main

GUIDE = ROOT / "docs/reliability_study.md"


def test_the_guide_shows_what_its_files_hold_and_its_commands_print(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    files = "".join(path.read_text("utf-8") for path in Path("examples").glob("compressor.*"))
    printed = ""
    for language, text in blocks(GUIDE):
        if language == "sh":
            assert main(shlex.split(text)[1:]) == 0
        elif language == "python":
            exec(text, {})
        elif text.split()[:2] in (["query", "lower"], ["query", "p"]):
            assert text.split() == printed.split()
        else:
            assert text in files
        printed = capsys.readouterr().out
    assert all(Path(name).stat().st_size for name in ("compressor.png", "results.tex", "results.pdf"))


def gap(wear, seize, trip, restart):
    """State 3 b + pumps, with a factor on each command."""
    rates = np.zeros((9, 9))
    for b, pumps in itertools.product(range(2), range(3)):
        state = 3 * b + pumps
        rates[state, state + 3] = (wear / 200, seize / 150)[b] * (20, 2, 1)[pumps]
        rates[state, state - 1] += trip * pumps / 120
        rates[state, state + 1] += restart / 4 * (pumps < 2)
    rates -= np.diag(rates.sum(axis=1))
    regrease = np.kron([[1, 0, 0], [0.7, 0.3, 0], [0, 0, 1]], np.eye(3))
    now = np.eye(9)[2]
    for row in csv.DictReader((ROOT / "examples/compressor.csv").read_text().splitlines()):
        density = [*norm.pdf(float(row["vibration"]), [2.4, 4.2], [0.6, 0.9]), 0]
        now = now @ expm(14 * rates) * np.kron(density, np.eye(3)[int(row["running"])])
        now = now / now.sum() @ (regrease if row["work"] else np.eye(9))
    greased = (now @ expm(7 * rates) @ regrease @ expm(173 * rates))[:6].sum()
    overhauled = (now @ expm(30 * rates))[:6].sum() * expm(150 * rates)[2, :6].sum()
    return overhauled - greased


def test_the_gap_between_the_plans_is_that_of_the_extreme_factors():
    def least(sign):
        start = min(itertools.product((0.8, 1.2), repeat=4), key=lambda factors: sign * gap(*factors))
        return minimize(lambda factors: sign * gap(*factors), start, bounds=[(0.8, 1.2)] * 4).fun

    shown = next(text for _, text in blocks(GUIDE) if "attained_lower" in text).split()[-7:-5]
    assert (least(1), -least(-1)) == pytest.approx(list(map(float, shown)), abs=1e-4)
