"""The conveniences of the Python interface: single queries, frames, display, pickles, threads, notebooks."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

import icthmc_dsl as icm

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.icm"))
TEXT = """
states ok, worn
const most = 0.2
rate ok -> worn in [0.1, most]
initial ok = 1
output y { ok: Normal(0, 1), worn: Normal(2, 1) }
output alarm { ok: Bernoulli(0.1), worn: Bernoulli(0.7) }
query now = P(worn at t | data until t) for t in observations
query early = P(worn at 0.1 | data until 0.1)
"""
CSV = "subject,time,y,alarm\n007,0.1,0.3,1\n007,2,,\n7,1,1.7,0\n"
COLUMNS = {
    "subject": ["007", "007", "7"],
    "time": [0.1, 2.0, 1.0],
    "y": [0.3, None, 1.7],
    "alarm": [True, None, False],
}


def test_a_query_in_a_string_has_the_closed_form():
    result = icm.compile(TEXT).query("P(worn at 3)")
    assert (result.lower, result.upper) == pytest.approx(1 - np.exp([-0.3, -0.6]), abs=1e-6)


def test_a_mistake_in_a_query_shows_its_own_line_and_leaves_the_model_usable():
    model = icm.compile(TEXT)
    with pytest.raises(icm.ModelError, match=r"<query>:2:3\n.*\n2 \|   wron at 3\)"):
        model.query("P(\n  wron at 3)")
    assert model.query("early").upper == model.run()["early"].upper


FRAMES = {
    "dict": lambda: COLUMNS,
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "narrow": lambda: pd.DataFrame(COLUMNS).astype({"subject": "category", "time": "f4", "y": "f4"}),
    "indexed": lambda: pd.DataFrame(COLUMNS).set_index(["subject", "time"]),
    "index kept": lambda: pd.DataFrame(COLUMNS).set_index("subject", drop=False),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars narrow": lambda: pl.DataFrame(COLUMNS).cast({"subject": pl.Categorical, "time": pl.Float32}),
    "lazy": lambda: pl.LazyFrame(COLUMNS),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_gives_the_results_of_the_file(kind, tmp_path):
    (tmp_path / "a.csv").write_text(CSV)
    model = icm.compile(TEXT)
    assert model.run(FRAMES[kind]()).to_csv() == model.run(tmp_path / "a.csv").to_csv()


def test_to_frame_is_a_copy_of_the_columns():
    results = icm.compile(TEXT).run(COLUMNS)
    frame = results.to_frame()
    assert list(frame) == ["subject", "query", "t", "lower", "upper", "error", "status"]
    assert frame["subject"].tolist() == ["007"] * 3 + ["7"] * 2
    own = results["now"].to_frame()
    own.loc[0, "lower"] = 9
    assert results["now"].lower.tolist() == frame[frame["query"] == "now"]["lower"].tolist()


def test_the_notebook_display_is_short_and_escaped():
    data = {"subject": ["<b>&"] * 30, "time": range(30), "y": [0] * 30, "alarm": [0] * 30}
    shown = icm.compile(TEXT).run(data)._repr_html_()
    assert "<b>" not in shown
    assert shown.count("<td>&lt;b&gt;&amp;</td>") == 20
    assert "11 more" in shown


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_models_and_results_survive_pickling(path):
    model = icm.load(path)
    results = model.run()
    assert pickle.loads(pickle.dumps(model)).run().to_csv() == results.to_csv()
    assert pickle.loads(pickle.dumps(results)).to_csv() == results.to_csv()


def test_a_polytope_model_can_be_shared_by_threads_and_then_pickled():
    text = "states s[0..14]\nrate s[i] -> s[j] in [0, 1] for i in 0..1, j in 0..14 if i != j\n"
    text += "constraint sum(j * rate(s[0] -> s[j]) for j in 1..14) <= 9\n"
    text += "constraint exit(s[0]) >= 2\ninitial s[0] = 1"
    model, queries = icm.compile(text), [f"P(s[{i}] at 0.5)" for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda query: model.query(query).upper, queries))
    for other in (icm.compile(text), pickle.loads(pickle.dumps(model))):
        assert shared == pytest.approx([other.query(query).upper for query in queries], abs=1e-6)


def test_a_model_cannot_be_changed():
    model = icm.compile(TEXT)
    with pytest.raises(AttributeError):
        model.states = ()
    with pytest.raises(TypeError):
        model.states[0] = "other"


def test_the_cell_magic(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell(user_ns={"visits": COLUMNS})
    try:
        shell.run_line_magic("load_ext", "icthmc_dsl")
        results = shell.run_cell_magic("icm", "pump --data visits --set most=0.5", TEXT)
        assert results.to_csv() == icm.compile(TEXT, {"most": 0.5}).run(COLUMNS).to_csv()
        assert shell.user_ns["pump"].queries == ("now", "early")
        quoted = shell.run_cell_magic("icm", """--data 'visits' --set "most=1 / 2" """, TEXT)
        assert quoted.to_csv() == results.to_csv()
        shell.user_ns["count"] = 3
        for line, cause in [
            ("--data count", "a data frame .* not int"),
            ("--set 'most=1", "quotation"),
            ("--set most=1 --set most=2", "both 1 and 2"),
        ]:
            with pytest.raises(UsageError, match=cause):
                shell.run_cell_magic("icm", line, TEXT)
        with pytest.raises(UsageError, match="rate a -> c"):
            shell.run_cell_magic("icm", "", "states a, b\nrate a -> c = 1")
    finally:
        shell.restore_sys_module_state()
