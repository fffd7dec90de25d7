import re
import runpy
from pathlib import Path

import pytest

import icthmc_dsl as icm

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.icm")), ids=lambda path: path.stem)
def test_examples_run_cleanly(path):
    model = icm.load(path)
    columns = model.run().columns
    assert not model.diagnostics
    assert set(columns["status"]) == {"ok"}
    assert all(columns["lower"] <= columns["upper"])


def test_the_cohort_is_what_its_script_prints(capsys):
    runpy.run_path(str(EXAMPLES / "simulate_disease.py"), run_name="__main__")
    assert capsys.readouterr().out == (EXAMPLES / "disease.csv").read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_snippets_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    snippets = re.findall(r"```python\n(.*?)```", Path(page).read_text(encoding="utf-8"), re.DOTALL)
    assert snippets
    exec("\n".join(snippets), {})
