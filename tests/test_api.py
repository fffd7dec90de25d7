import math
import pickle

import numpy as np
import pytest
from scipy import sparse

import icthmc_dsl as icm

DECAY = """states up, down
const most = 2
rate up -> down in [1, most]
initial up = 1
query alive = P(up at 1)
"""
LOWER, UPPER = np.array([[-1.0, 1], [0, 0]]), np.array([[-2.0, 2], [0, 0]])


def assert_bounds(result, lower, upper):
    assert np.all((result.lower <= lower) & (lower <= result.lower + result.error + 1e-15))
    assert np.all((result.upper >= upper) & (upper >= result.upper - result.error - 1e-15))


def test_one_row_gives_floats():
    result = icm.compile(DECAY, constants={"most": 3}).run()["alive"]
    assert type(result.lower) is float
    assert result.status == "ok"
    assert_bounds(result, math.exp(-3), math.exp(-1))


def test_several_rows_give_arrays_in_the_order_of_subject_query_and_loop():
    model = icm.compile(DECAY + "query later = P(up at last + h) for h in {2, 1}")
    results = model.run({"subject": ["b", "a"], "time": [1, 2], "state": ["up", "up"]})
    later = results["later"]
    assert later["h"].tolist() == [2, 1, 2, 1]
    assert_bounds(later, np.exp(-2 * later["h"]), np.exp(-later["h"]))
    assert list(results.columns) == ["subject", "query", "h", "lower", "upper", "error", "status"]
    assert results.columns["subject"].tolist() == list("bbbaaa")
    assert results.columns["query"].tolist() == ["alive", "later", "later"] * 2
    assert pickle.loads(pickle.dumps(results)).to_csv() == results.to_csv()


def test_queries_share_the_column_of_a_loop_variable():
    text = DECAY + "query a = P(s at 1) for s in states\nquery b = P(up at s) for s in {5}"
    assert icm.compile(text).run().columns["s"].tolist() == [None, "up", "down", 5]


def test_a_query_may_have_no_rows():
    results = icm.compile("states a\nquery p = P(a at t) for t in observations").run()
    assert len(results["p"].lower) == 0
    assert results.to_csv() == "subject,query,t,lower,upper,error,status\n"
    assert results.to_table().split() == ["query", "t", "lower", "upper", "error", "status"]


def test_an_unknown_query_gets_a_suggestion():
    with pytest.raises(KeyError, match="did you mean `alive`"):
        icm.compile(DECAY).run()["alve"]


def test_load_finds_data_beside_the_model(tmp_path):
    (tmp_path / "m.icm").write_text(DECAY + 'data "t.csv"', encoding="utf-8-sig")
    (tmp_path / "t.csv").write_text("time,state\n0.5,up\n")
    assert_bounds(icm.load(tmp_path / "m.icm").run()["alive"], math.exp(-1), math.exp(-0.5))


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.array, sparse.csr_array, sparse.coo_matrix])
def test_matrices_dense_or_sparse(form):
    source = "initial up = 1\nquery alive = P(up at 1)"
    model = icm.from_matrices(form(LOWER), form(UPPER), states=["up", "down"], source=source)
    assert_bounds(model.run()["alive"], math.exp(-2), math.exp(-1))


@pytest.mark.parametrize(
    ("lower", "upper", "states", "words"),
    [
        (UPPER, LOWER, None, "`s0 -> s1`.*lower end above"),
        ([[0, -1], [0, 0]], UPPER, None, "negative"),
        (LOWER, [[0, math.nan], [0, 0]], None, "not finite"),
        (np.eye(2), np.eye(2), None, "transition probabilities"),
        ([[0, 1]], UPPER, None, "square"),
        ([[0, 1], [0]], UPPER, None, "real numbers"),
        (LOWER, np.zeros((3, 3)), None, "2 rows"),
        (LOWER, UPPER, ["a"], "1 names"),
        (LOWER, UPPER, ["a", "a"], "more than once"),
    ],
)
def test_bad_matrices(lower, upper, states, words):
    with pytest.raises(icm.ModelError, match=words):
        icm.from_matrices(lower, upper, states)


@pytest.mark.parametrize("settings", [{"tol": 1e-11}, {"tol": math.nan}, {"tol": 1}, {"jobs": 0}])
def test_bad_settings(settings):
    with pytest.raises(ValueError, match="at least"):
        icm.compile(DECAY).run(**settings)
