"""Under constant rates a transition has one unknown, however many states it fires in."""

import math

import numpy as np
import pytest

import icthmc_dsl as icm

CONSTANT = "assume constant rates per transition\n"
PARTS = CONSTANT + "variable n in 0..2 = 2\n"
FAIL = PARTS + "transition fail when n > 0 { n: n - 1 } "
ONE_LEFT = "P(n = 1 at 1)"


def one_left(hazards):
    """The range for two parts that fail on their own, by their cumulative hazard."""
    alive = np.exp(-np.linspace(*hazards, 2001))
    chances = 2 * alive * (1 - alive)
    return chances.min(), chances.max()


def bounds(text, query=ONE_LEFT):
    result = icm.compile(text).query(query)
    assert result.status == "ok"
    return result.lower, result.upper


@pytest.mark.parametrize(
    ("rate", "hazards"),
    [
        ("rate = 0.7 * n +- 20%", (0.56, 0.84)),
        ("rate = 0.7 * n\nspread 20%", (0.56, 0.84)),
        ("rate in [n / 2, 0.9 * n]", (0.5, 0.9)),
        ("rate in [n / 2, 0.75 * n]\nspread 20%", (0.4, 0.9)),
        ("rate = p * n\nspread 20%\nparam p in [0.5, 0.75]", (0.4, 0.9)),
        ("rate = p * p * n +- 20%\nparam p in [0.8, 0.9]", (0.512, 0.972)),
        ("rate = 1.4 * time * n +- 20%", (0.56, 0.84)),
    ],
)
def test_one_factor_holds_in_every_state(rate, hazards):
    assert bounds(FAIL + rate) == pytest.approx(one_left(hazards), abs=3e-6)


def apart(first, second):
    return first / (first - second) * (np.exp(-second) - np.exp(-first))


def test_ranges_that_are_not_multiples_keep_their_own_unknowns():
    text = FAIL + "rate in [if(n = 2, 1, 0.5), if(n = 2, 1.1, 0.9)]"
    assert bounds(text) == pytest.approx((apart(1, 0.9), apart(1.1, 0.5)), abs=3e-6)


def test_a_family_gives_each_state_its_own():
    text = PARTS + "transition fail[k] when n = k { n: n - 1 } rate = 0.5 * k +- 10% for k in 1..2"
    assert bounds(text) == pytest.approx((apart(0.9, 0.55), apart(1.1, 0.45)), abs=3e-6)


def test_an_interval_has_one_unknown_for_each_value_of_a_covariate():
    text = FAIL + "rate in [0.5 * x * n, 0.9 * x * n]\nconst x = 1"
    (a, b), (c, d) = one_left((1, 1.8)), one_left((0.5, 0.9))
    assert bounds(text, f"P(n = 1 at 1 | with x = 2) - {ONE_LEFT}") == pytest.approx((a - d, b - c), abs=5e-6)


@pytest.mark.parametrize(
    "chain",
    [
        "states up, down\nrate up -> down = x\ninitial up = 1",
        "variable n in 0..1 = 1\ntransition fail when n = 1 { n: 0 } rate = x\nset down = where n = 0",
    ],
)
def test_a_spread_is_the_same_factor_in_both_arms(chain):
    text = f"{CONSTANT}const x = 1\nspread 20%\n{chain}"
    ratio = "E(time until down | with x = 2) / E(time until down)"
    assert bounds(text, ratio) == pytest.approx((0.5, 0.5), abs=3e-6)


@pytest.mark.parametrize("on_top", ["", "param fail in [0.7, 0.7000001]"])
def test_a_passive_partner_does_not_split_a_command(tmp_path, monkeypatch, on_top):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.prism").write_text("""ctmc
        const double fail = 0.7;
        module parts n : [0..2] init 2; [break] n>0 -> n * fail : (n'=n-1); endmodule
        module lamp lit : bool; [break] !lit -> (lit'=true); [break] lit -> true; endmodule
    """)
    text = f'{CONSTANT}import "m.prism"\nspread 20%\n{on_top}'
    assert bounds(text) == pytest.approx(one_left((0.56, 0.84)), abs=3e-6)


def test_a_tipping_point_has_one_factor_for_the_transition():
    alive = (1 - np.sqrt(1 - 2 * 0.45)) / 2  # where the chance of one part left has fallen to 0.45
    factor = -np.log(alive) / 0.9
    found = bounds(FAIL + "rate = 0.9 * n", f"tipping({ONE_LEFT} >= 0.45)")
    assert found == pytest.approx((factor, factor), rel=2e-4)


def test_without_per_transition_each_state_has_its_own_unknown():
    """Staying at n = 1 is likeliest after a fast first failure and a slow second one."""
    text = "assume constant rates\nvariable n in 0..2 = 2\n"
    text += "transition fail when n > 0 { n: n - 1 } rate in [1, 2]"
    model = icm.compile(text)
    assert [each.code for each in model.diagnostics] == ["unknown-for-each-state"]
    assert model.query("P(n = 1 at 1)").upper == pytest.approx(2 * (math.exp(-1) - math.exp(-2)), abs=1e-6)
