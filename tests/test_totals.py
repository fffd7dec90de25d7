"""Accumulated rewards and waiting times, against independent solvers."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from oracle import assert_encloses
from path_oracle import (
    Sample,
    assert_inside,
    endless_total,
    function,
    names,
    random_sample,
    simulate,
    some_states,
    wait,
)

import icthmc_dsl as icm

HUGE = 1e5  # stands for an infinite total


def check_total(sample, row, least, most, begin):
    """The payoffs may hold infinities of one sign."""
    if np.isneginf([least, most]).any():
        return check_total(sample, (-row[1], -row[0], *row[2:]), -most, -least, begin)
    if row[3] == "impossible":
        return sample.check(row, None, None, begin)
    scale = max([1, *(abs(end) for end in row[:2] if np.isfinite(end))])
    assert (row[1] == np.inf) == (sample.back(-1.0 * np.isinf(most)[None], begin) < 0), row
    upper = np.nan_to_num(most, posinf=0) if np.isfinite(row[1]) else None
    if sample.back(-1.0 * np.isinf(least)[None], begin) == 0:
        return sample.check(row, np.nan_to_num(least, posinf=0), upper, begin, scale=scale)
    sample.check(row, None, upper, begin, scale=scale)
    # With a huge total in place of infinity, the root is a little short of the true one.
    tested = np.array([100, 100] if row[0] == np.inf else [row[0] - 0.01 * scale, row[0] + 0.05 * scale])
    below, above = sample.back(np.minimum(least, HUGE)[None] - tested[:, None, None], begin)
    assert below >= -1e-9 and (row[0] == np.inf or above < 0), row


def start_for(sample, random):
    return (sample.readings[-1][0] if sample.readings else 0) + random.choice([0, 0.5])


@pytest.mark.parametrize("seed", range(12))
def test_totals_over_a_window_match_an_ode(seed):
    sample, random = random_sample(seed), np.random.default_rng([seed, 1])
    reward, begin = random.integers(-3, 6, sample.size), start_for(sample, random)
    length, discount = random.choice([0.25, 2]), random.choice([0, 0, 1e-14, 0.3])
    row = sample.ask(f"E(f during [{begin}, {begin + length}] discount {discount})", function(reward))
    check_total(sample, row, *sample.total(reward, length, discount), begin)


@pytest.mark.parametrize("seed", range(8))
def test_discounted_totals_for_ever_match_the_best_stationary_rates(seed):
    sample, random = random_sample(seed), np.random.default_rng([seed, 2])
    reward, begin = random.integers(-3, 6, sample.size), start_for(sample, random)
    discount = random.choice([0.01, 0.5, 20])
    row = sample.ask(f"E(f during [{begin}, infinity] discount {discount})", function(reward))
    ends = sample.extremes(lambda rates: np.linalg.solve(discount * np.eye(sample.size) - rates, reward))
    check_total(sample, row, *ends, begin)


@pytest.mark.parametrize("seed", range(24))
def test_waits_match_the_best_stationary_rates(seed):
    sample, random = random_sample(seed, zeros=0.5), np.random.default_rng([seed, 3])
    target, begin = np.arange(sample.size) == random.integers(sample.size), start_for(sample, random)
    row = sample.ask(f"E(time until {names(target)} after {begin})")
    check_total(sample, row, *sample.extremes(lambda rates: wait(rates, target)), begin)


@pytest.mark.parametrize("seed", range(16))
def test_totals_for_ever_match_the_best_stationary_rates(seed):
    sample, random = random_sample(seed, zeros=0.6), np.random.default_rng([seed, 4])
    reward = random.integers(1, 4, sample.size) * some_states(random, sample.size) * random.choice([-1, 1])
    # A state that every process leaves for good may have a reward of the other sign.
    for state, visits in enumerate(np.eye(sample.size)):
        if np.isfinite(sample.extremes(lambda rates, each=visits: endless_total(rates, each))).all():
            reward[state] = random.integers(-3, 4)
    begin = start_for(sample, random)
    row = sample.ask(f"E(f during [{begin}, infinity])", function(reward))
    check_total(sample, row, *sample.extremes(lambda rates: endless_total(rates, reward)), begin)


def test_a_wait_is_finite_only_for_processes_that_keep_clear_of_a_trap():
    lines = ["states s0, s1, s2", "initial s0 = 1", "rate s0 -> s1 in [1, 2]", "rate s0 -> s2 in [0, 1]"]
    free, query = Sample(lines, [], None), "E(time until s1 after 2)"
    assert_encloses(free.ask(query)[:3], np.exp(-4) / 2, np.inf, kind="total")
    assert_encloses(free.ask(query, "observe state in {s0, s2} at 2")[:3], 0.5, np.inf, kind="total")
    assert free.ask(query, "observe state = s2 at 1")[:2] == (np.inf, np.inf)
    forced = replace(free, lines=[*lines, "constraint rate(s0 -> s2) >= 0.1"])
    assert forced.ask(query)[:2] == (np.inf, np.inf)


@pytest.mark.parametrize(("spares", "failure"), [(3, "1e-4"), (8, "1e-3"), (150, "0.4"), (400, "0.6")])
def test_a_very_long_wait_keeps_its_digits(spares, failure):
    def mean_wait(up, down):
        return float(sum((spares - k) * (down / up) ** k / up for k in range(spares)))

    lines = [
        f"states q[0..{spares}]",
        f"rate q[i] -> q[i + 1] in [{failure}, 2 * {failure}] for i in 0..{spares - 1}",
        f"rate q[i] -> q[i - 1] in [1, 3] for i in 1..{spares}",
    ]
    row = Sample(lines, [], None).ask(f"E(time until q[{spares}] | from q[0])")
    truths = mean_wait(2 * Fraction(failure), 1), mean_wait(Fraction(failure), 3)
    assert_encloses(row[:3], *truths, kind="total", scale=truths[1], slack=1e-13)
    assert row[3] == "ok" and row[0] >= truths[0] * (1 - 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_members_that_vary_with_time_and_history_fall_inside(seed):
    sample, random = random_sample(seed, readings=0, zeros=0), np.random.default_rng([seed, 5])
    reward = random.integers(-3, 6, sample.size)
    times, states = simulate(sample, random, 3000, 25)
    weights = -np.diff(np.exp(-0.5 * (np.clip(times, 1, 4) - 1)), axis=0) / 0.5
    row = sample.ask("E(f during [1, 4] discount 0.5 | from s0)", function(reward))
    assert_inside(row, (weights * reward[states[:-1]]).sum(axis=0))
    assert_inside(
        sample.ask("E(time until {s1, s2} | from s0)"), np.where(np.isin(states, [1, 2]), times, 99).min(0)
    )


def test_an_imprecise_output_can_keep_a_wait_finite():
    """Only an output that never beeps in the trap rules the trap out, and leaves the wait from `start`."""
    result = icm.compile("""
        states start, trap, done
        rate start -> done in [2, 4]
        initial start = 0.5
        initial trap = 0.5
        output beep { start: Bernoulli(0.5), trap: Bernoulli([0, 0.5]), done: Bernoulli(0) }
        observe beep = 1 at 1
    """).query("E(time until done)")
    assert (result.status, result.upper) == ("ok", np.inf)
    assert 0.25 - 1e-6 <= result.lower <= 0.25


def test_states_out_of_reach_do_not_blur_a_long_run_of_zero():
    result = icm.compile("""
        states a, b, passing, resting
        rate a -> b in [0, 0.3]
        rate b -> a in [2, 3]
        rate passing -> a in [4, 5]
        rate passing -> resting in [0.3, 5]
        rate resting -> passing in [0, 3]
        initial a = 1
    """).query("P({passing, resting} at infinity)")
    assert result.status == "ok" and result.lower == 0 and result.upper <= 1e-15
