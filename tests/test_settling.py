"""The search stops at states that settle the chosen properties, and nothing else may notice."""

import math
import pickle

import pytest

import icthmc_dsl as icm
from icthmc_dsl.cli import main

WALK = """
ctmc
module walk
  x : [0..9] init 2;
  [] x<{top} -> 2 : (x'=x+1);
  [] x>0 -> {down} : (x'=x-1);
endmodule
label "stuck" = "deadlock";
rewards x>1 : x; endrewards
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def loaded(properties, top=9, down=1, **options):
        (tmp_path / "walk.prism").write_text(WALK.format(top=top, down=down))
        (tmp_path / "walk.props").write_text(properties)
        return icm.load("walk.prism", properties="walk.props", **options)

    return loaded


@pytest.mark.parametrize("spread", [None, "10%"])
@pytest.mark.parametrize(
    ("text", "built"),
    [
        ("P=? [ F<=1 x=4 ]", 5),
        ("P=? [ x>1 U x=4 ]", 4),
        ("1 - P=? [ x>1 W<=1 x=4 ]", 4),
        ("P=? [ G<=1 x<4 ]", 5),
        ("P=? [ x=1 R<=1 x<4 ]", 4),
        ("P=? [ (F<=1 x>=3) & (G<=2 x<5) ]", 6),
        ("P=? [ F<=1 x=2 ]", 1),
        ("P=? [ F<=1 x/10 + 0.1 = 0.4 ]", 4),
        ("R=? [ F x=4 ]", 5),
        ("T=? [ F x=4 ]", 5),
        ("P=? [ F[1,2] x=4 ]", 10),
        ("P=? [ x<4 U>=1 x=3 ]", 10),
        ('P=? [ F<=1 x=4 & !"stuck" ]', 10),
        ("filter(max, P=? [ F<=1 x=4 ], x>5)", 10),
        ("P=? [ X x=3 ]", 10),
        ("R=? [ C<=1 ]", 10),
    ],
)
def test_the_answer_is_that_of_the_whole_chain(load, text, built, spread):
    properties = f"{text}; S=? [ x=0 ]"
    model = load(properties, spread=spread, queries="p1")
    assert f"={built}," in repr(model)
    found, whole = model.run(), load(properties, spread=spread).query("p1")
    assert (found["p1"].lower, found["p1"].upper) == pytest.approx((whole.lower, whole.upper), 2e-6, 2e-6)
    assert ("estimate" in found.columns) == (whole.estimate is not None)


def test_a_state_must_settle_every_property(load):
    found = load("P=? [ F<=1 x>=3 ]; P=? [ F<=1 x>=4 ]", down=0).run()
    assert found["p1"].lower == pytest.approx(1 - math.exp(-2), abs=1e-6)
    assert found["p2"].lower == pytest.approx(1 - 3 * math.exp(-2), abs=1e-6)


def test_all_else_sees_every_state_of_the_files_as_they_were_read(load, tmp_path):
    model = pickle.loads(pickle.dumps(load("P=? [ F<=1 x=3 ]", down=0, spread="10%")))
    (tmp_path / "walk.prism").unlink()
    assert "the search stopped" in model.plan()
    assert "the search stopped" not in model.plan({"time": [1], "state": ["x=7"]})
    assert len(model.states) == 8
    assert model.query("P(deadlock at 1)").estimate < 0.01
    assert model.query("E(x at 100)").lower == pytest.approx(9, abs=1e-4)
    assert model.monitor().query("E(x at 100)").lower == pytest.approx(9, abs=1e-4)
    assert str(model.explain("p1"))


def test_a_mistake_beyond_the_goal_waits_for_what_needs_those_states(load, capsys):
    model = load("P=? [ F x=4 ]", top=10)
    assert model.run()["p1"].lower == pytest.approx(1, abs=1e-6)
    with pytest.raises(icm.ModelError, match="range"):
        len(model.states)
    assert main(["lint", "walk.prism", "--properties", "walk.props"]) == 1
    assert "range" in "".join(capsys.readouterr())
    with pytest.raises(icm.ModelError, match="range"):
        load("P=? [ F x=0 ]", top=10)


def test_a_query_on_top_needs_every_state(load, tmp_path):
    load("P=? [ F x=4 ]")
    text = 'import "walk.prism"\nimport "walk.props"\nquery mean = E(x at 1)'
    assert "states=10," in repr(icm.compile(text))
    assert "states>=5," in repr(icm.compile(text, queries="p1"))
