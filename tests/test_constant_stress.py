"""A slice of the long run under constant rates, and the cases that it brought to light."""

from math import exp
from unittest.mock import patch

import pytest
from pytest import approx
from stress.constant import checks

import icthmc_dsl as icm
from icthmc_dsl.constant_rates import objective, ranges

SEEDS = range(16, 40)


def test_no_member_lies_outside_the_bounds():
    outcomes = {seed: checks.check(seed) for seed in SEEDS}
    assert {seed: each.faults for seed, each in outcomes.items() if each.faults} == {}
    assert not any("loose" in each.statuses for each in outcomes.values())
    assert sum(each.reproduced for each in outcomes.values()) > 3 * len(SEEDS)


def test_a_proof_without_its_remainder_is_noticed():
    with checks.without_remainder():
        faults = [checks.check(seed).faults for seed in SEEDS]
    assert sum(any("UNSAFE" in fault for fault in each) for each in faults) > len(SEEDS) / 2


HARD = {
    "a long run that forgets the readings": 44,
    "the same, after rates that follow time": 94,
    "an evidence that varies tenfold": 112,
    "a difference whose denominator nears 0": 133,
}


@pytest.mark.parametrize("seed", HARD.values(), ids=HARD)
def test_few_unknowns_are_not_loose(seed):
    outcome = checks.check(seed)
    assert not outcome.faults and "loose" not in outcome.statuses


def test_a_new_reading_in_the_long_run_takes_the_output_of_the_old_ones():
    """With the rate q out of `a` and the chance c there, it is (c + 0.75 q) / (1 + q)."""
    model = """
        assume constant rates
        states a, b
        param c in [0.1, 0.4]
        rate a -> b = 1 - 2 * c
        rate b -> a = 1
        initial a = 1
        output y { a: Categorical(1: c, 0: 1 - c), b: Categorical(1: 0.75, 0: 0.25) }
        query later = P(y = 1 at infinity)
    """
    result = icm.compile(model).run()["later"]
    assert (result.status, result.lower, result.upper) == ("ok", approx(0.7 / 1.8), approx(0.55 / 1.2))


def test_the_engine_keeps_an_actions_chances_the_same_each_time():
    """The value is p (1 - p) exp(-q). Chances that changed in between would reach from 0.04 to 0.64."""
    model = """
        assume constant rates
        states a, b, gone
        rate a -> gone in [0.5, 1]
        initial a = 1
        action toss { a, b: Categorical(a: [0.2, 0.8], b: [0.2, 0.8]) }
        do toss at 1
        query both = P(a at 1 and b at 1.001 | do toss at 1.001)
    """
    with patch.object(objective, "MOST_SWEEP_WORK", 0), patch.object(ranges, "MOST_SPLIT", 0):
        result = icm.compile(model).run()["both"]
    for side in ("lower", "upper"):
        member = result.attaining(side)
        p = member.actions["toss"]["a"]["a"]
        assert member.value == approx(p * (1 - p) * exp(1.001 * member.matrix[0, 0]), abs=1e-7)


def test_a_tiny_long_run_keeps_its_digits():
    model = """
        assume constant rates
        states up, down
        rate up -> down in [1e-9, 2e-9]
        rate down -> up in [1000, 2000]
        query unavailable = P(down at infinity)
    """
    result = icm.compile(model).run()["unavailable"]
    assert result.status == "ok"
    assert [result.attained_lower, result.attained_upper] == approx([5e-13, 2e-12], rel=2e-3, abs=0)
