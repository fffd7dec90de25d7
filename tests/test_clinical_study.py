"""The clinical guide works as written, and its numbers agree with matrix exponentials."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from test_docs import ROOT, blocks

import icthmc_dsl as icm
from icthmc_dsl.cli import main

GUIDE = ROOT / "docs/clinical_study.md"


def life_expectancy(start, age, bands, progression, excess):
    """`bands` are the life table's rows for one sex. The last lasts for ever."""
    chances, years = np.eye(2)[start], 0.0
    ends = [*bands["age"][1:], 1000]
    for begin, end, death in zip(bands["age"], ends, bands["rate"], strict=True):
        rates = np.array([[-progression - death, progression], [0, -death - excess]])
        later = chances @ expm(rates * max(0, end - max(begin, age)))
        years += (later - chances) @ np.linalg.solve(rates, np.ones(2))
        chances = later
    return years


def test_the_guide_works_as_written_and_shows_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples"))
    for language, text in blocks(GUIDE):
        if language in ("icm", "csv"):
            assert text in Path(f"kidney.{language}").read_text()
        elif language == "sh":
            assert not any(main(shlex.split(line)[1:]) for line in text.splitlines())
        elif language == "python":
            exec(text, {})
        else:
            assert capsys.readouterr().out == text
    assert all(Path(name).stat().st_size for name in ("check.png", "figure.pdf", "figure.csv", "table.tex"))

    fit = icm.load("kidney.icm").load_fit("fit.json")
    table = pd.read_csv("life_table.csv")
    entries = pd.read_csv("kidney.csv").dropna().head(20)
    progression = fit.estimates["early -> advanced"] * np.exp(fit.estimates["effect"])
    expected = [
        life_expectancy(
            row.stage - 1, row.age, table[table.sex == row.sex], progression, fit.estimates["excess"]
        )
        for row in entries.itertuples()
    ]
    found = fit.query("mean(E(time until dead | no data, with arm = drug))", entries)
    assert found.estimate == pytest.approx(np.mean(expected), rel=1e-5)
