"""Events over several times and windows, new readings and the long run, against independent solvers."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import assert_encloses
from path_oracle import (
    Sample,
    assert_inside,
    chance_to_reach,
    function,
    integrate,
    names,
    random_sample,
    simulate,
    some_states,
)
from scipy.linalg import expm, null_space
from scipy.stats import norm


def random_event(random, size, count):
    """Its text, its visits, and its truth for each set of visits that happened."""
    visits, text, truth = [], "", None
    for k in range(count):
        states, kind = some_states(random, size), random.choice(["at", "ever", "always"])
        a, b = np.sort(random.choice([0, 0.25, 0.5, 1, 1.25, 1.5, 2, 2.5], 2))
        atom = f"{names(states)} at {a}" if kind == "at" else f"{kind} {names(states)} during [{a}, {b}]"
        visits.append((~states if kind == "always" else states, a, a if kind == "at" else b))
        holds = (np.arange(1 << count) >> k & 1 == 1) ^ (kind == "always")
        if random.random() < 0.3:
            atom, holds = f"not {atom}", ~holds
        if truth is None:
            text, truth = atom, holds
        elif random.random() < 0.5:
            text, truth = f"({text}) and {atom}", truth & holds
        else:
            text, truth = f"{text} or {atom}", truth | holds
    return text, visits, 1.0 * truth[:, None]


def precise(rates):
    lines = [f"states {names(np.ones(len(rates)))[1:-1]}", "initial s0 = 1"]
    lines += [f"rate s{x} -> s{y} = {rates[x, y]}" for x, y in np.argwhere(rates > 0)]
    return Sample(lines, [np.maximum(row, 0)[None] for row in rates], np.eye(len(rates))[:1])


def random_rates(seed, size=4):
    rates = np.random.default_rng(seed).uniform(0.1, 1, (size, size)).round(2) * (1 - np.eye(size))
    return rates - np.diag(rates.sum(axis=1))


@pytest.mark.parametrize("seed", range(24))
def test_events_among_observations_match_an_ode_that_remembers_every_visit(seed):
    sample, random = random_sample(seed), np.random.default_rng([seed, 1])
    text, visits, truth = random_event(random, sample.size, 1 + seed % 3)
    sample.check(sample.ask(f"P({text})"), truth, truth, 0, visits)


@pytest.mark.parametrize("seed", range(4))
def test_conditions_hide_later_rows_and_set_the_first_state(seed):
    sample, random = random_sample(seed, readings=3), np.random.default_rng([seed, 2])
    text, visits, truth = random_event(random, sample.size, 2)
    row = sample.ask(f"P({text} | data until {sample.readings[1][0]})")
    replace(sample, readings=sample.readings[:2]).check(row, truth, truth, 0, visits)
    sample = random_sample(seed, readings=0, size=sample.size)
    row = sample.ask(f"P({text} | from s1)")
    replace(sample, initial=np.eye(sample.size)[1:2]).check(row, truth, truth, 0, visits)


@pytest.mark.parametrize("seed", range(12))
def test_windows_without_an_end_match_the_best_stationary_rates(seed):
    sample, random = random_sample(seed, zeros=0.5), np.random.default_rng([seed, 3])
    target, begin = some_states(random, sample.size), random.choice([0, 0.5, 1.25, 3])
    chances = sample.extremes(lambda rates: chance_to_reach(rates, target))
    least, most = (np.array([each, np.ones(sample.size)]) for each in chances)
    visits = [(target, begin, np.inf)]
    sample.check(sample.ask(f"P(ever {names(target)} during [{begin}, infinity])"), least, most, 3, visits)
    row = sample.ask(f"P(always {names(~target)} during [{begin}, infinity])")
    sample.check(row, 1 - most, 1 - least, 3, visits)


@pytest.mark.parametrize("seed", range(12))
def test_the_long_run_is_where_the_flow_settles(seed):
    sample, random = random_sample(seed, zeros=0.5), np.random.default_rng([seed, 4])
    payoff, drift = random.permutation(sample.size) - 1.0, sample.drift()
    values = np.array([payoff, -payoff])
    while np.abs(drift(values)).max() > 1e-10:
        values = integrate(drift, values, 10)
    row = sample.ask("E(f at infinity)", function(payoff))
    sample.check(row, values[0], -values[1], 3, scale=np.ptp(payoff), slack=1e-8)


def test_the_long_run_counts_a_passage_that_is_timed():
    text = ["states s0, s1, s2", "initial s0 = 1", "rate s0 -> s1 in [0, 1]", "rate s1 -> s2 = 1"]
    assert_encloses(Sample(text, [], None).ask("P(s1 at infinity)")[:3], 0, np.exp(-1))


@pytest.mark.parametrize("seed", range(4))
def test_a_new_reading_pays_its_chance_in_each_state(seed):
    sample = random_sample(seed, readings=2)
    chance = norm.sf(1.5 - np.arange(sample.size))
    sample.check(sample.ask("P(y > 1.5 at 2.5)"), chance, chance, 2.5)


@pytest.mark.parametrize("seed", range(3))
def test_precise_rates_match_linear_algebra(seed):
    rates = random_rates(seed)
    first, second = expm(rates), expm(1.5 * rates)
    truths = {
        "P(s1 at 1 and not s2 at 2.5)": first[0, 1] * (1 - second[1, 2]),
        "P(always {s0, s1} during [1, 3])": first[0, :2] @ expm(2 * rates[:2, :2]).sum(axis=1),
        "P(s3 at infinity)": (lambda share: share[3] / share.sum())(null_space(rates.T)[:, 0]),
    }
    for query, truth in truths.items():
        assert_encloses(precise(rates).ask(query)[:3], truth, truth)


@pytest.mark.parametrize("seed", range(4))
def test_ever_is_being_there_at_the_end_in_an_absorbing_copy(seed):
    sample = random_sample(seed, readings=0)
    kept = [line for line in sample.lines if not line.startswith(("rate s1 ", "constraint exit(s1)"))]
    ever, there = sample.ask("P(ever s1 during [0, 2])"), replace(sample, lines=kept).ask("P(s1 at 2)")
    assert ever[:2] == pytest.approx(there[:2], abs=max(ever[2], there[2]))


@pytest.mark.parametrize("seed", range(4))
def test_members_that_vary_with_time_and_history_fall_inside(seed):
    sample, random = random_sample(seed, readings=0, zeros=0.1), np.random.default_rng([seed, 5])
    text, visits, truth = random_event(random, sample.size, 2)
    times, states = simulate(sample, random, 4000, 2.5)
    happened = [
        (each[states[:-1]] & (times[:-1] <= b) & (times[1:] > a)).any(axis=0) << k
        for k, (each, a, b) in enumerate(visits)
    ]
    assert_inside(sample.ask(f"P({text} | from s0)"), truth[sum(happened), 0])


def test_a_long_conjunction_is_a_product_of_steps():
    rates = random_rates(0) / 100
    truth = expm(rates)[0, 0] ** 300
    row = precise(rates).ask(f"P({' and '.join(f's0 at {t}' for t in range(1, 301))})")
    assert_encloses(row[:3], truth, truth)


def test_a_side_of_the_long_run_that_has_settled_does_not_hold_up_the_other():
    lines = [
        "states s0, s1, s2, s3, s4",
        "rate s0 -> s2 in [2.1e-8, 4.2e-8]\nrate s0 -> s3 = 6.3",
        "rate s4 -> s1 = 0.002",
        "rate s1 -> (s3, s2) in hull((1.3, 0), (0.65, 1.14e-8))",
        "rate s2 -> (s1, s4) in hull((0.00034, 0), (0, 106000))",
        "rate s3 -> s4 in [0, 0.148]\nrate s3 -> s1 = 920",
    ]
    lower, _, _, status = Sample(lines, [], None).ask("P(s1 at infinity)")
    # The share of s1 when it is left, and s4 is entered, as fast as may be.
    away = 1.3 / 920.148 * (1 + 0.148 / 0.002)
    assert status == "ok" and lower == pytest.approx(1 / (1 + away), abs=1e-3)


def test_a_stiff_long_run_goes_on_while_its_flow_is_narrow():
    lines = [
        "states s0, s1, s2, s3",
        "rate s0 -> s3 in [0, 0.84]\nrate s0 -> s2 = 0.039",
        "rate s1 -> (s0, s2) in hull((2000, 0), (0, 96))",
        "rate s2 -> s0 in [9.7e-5, 1.94e-4]\nrate s2 -> s1 = 4.7e-4",
        "rate s3 -> s1 in [6.5e-9, 1.3e-8]",
    ]
    _, upper, _, status = Sample(lines, [], None).ask("P(s1 at infinity)")
    # The share of s1 when s3 is avoided, and s1 always returns slowly to s2.
    assert status == "ok" and upper == pytest.approx(4.7e-4 / 96 / (1 + 9.7e-5 / 0.039), rel=1e-3)
