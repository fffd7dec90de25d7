"""Leaps, against closed forms and scipy."""

from functools import partial

import numpy as np
import pytest
from scipy.integrate import odeint
from scipy.linalg import expm
from scipy.stats import gamma, poisson
from stress.checks import check
from stress.leaps import FORECASTS, forced_leaps, leaps_for

import icthmc_dsl as icm
from icthmc_dsl.engine.residual import proof
from icthmc_dsl.engine.residual.gaps import Gap, through
from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.engine.residual.patience import Patience
from icthmc_dsl.engine.residual.proof import POINTS, path_errors
from icthmc_dsl.engine.residual.truncation import truncate
from icthmc_dsl.engine.residual.uniformisation import lower_flows
from icthmc_dsl.engine.tables import CONTROL
from icthmc_dsl.horizon import Enclosure
from icthmc_dsl.model.chain.rows import Rows

SEEDS = (18, 25, 46)  # of the stress run
QUEUE = """
states q[1..{size}]
rate q[i] -> q[i + 1] in [0.9, 1.1] for i in 1..{size} - 1
rate q[2] -> q[1] = 1e6
rate q[i + 1] -> q[i] in [0.9, 1.1] for i in 2..{size} - 1
initial q[5] = 1
query p = P(q[7] at 20)
"""
LINE = """
states s[0..30]
rate s[i] -> s[i + 1] in [1, 1.2] for i in 0..29
initial s[0] = 1
"""


def queue_flow(values, fast=None):
    def slope(values, _):
        rise = np.diff(values)
        up, down = np.minimum(0.9 * rise, 1.1 * rise), np.minimum(-0.9 * rise, -1.1 * rise)
        down[0] = -fast * rise[0] if fast else down[0]
        return np.append(up, 0) + np.append(0, down)

    return odeint(slope, values, (0, 20), ml=1, mu=1, rtol=1e-11, atol=1e-13, mxstep=10**6)[-1]


def answer(text, method="residual", **options):
    with forced_leaps(method, patience=5) as outcomes:
        return icm.compile(text).run(progress=False, **options)["p"], outcomes


def assert_encloses(result, least, most, doubt=1e-13):
    assert result.status == "ok"
    assert result.lower - doubt <= least <= result.lower + result.error + doubt
    assert result.upper - result.error - doubt <= most <= result.upper + doubt


def test_a_stiff_queue_with_switches():
    result, outcomes = answer(QUEUE.format(size=700))
    payoff = 1.0 * (np.arange(700) == 6)
    assert outcomes == [True]
    assert_encloses(result, queue_flow(payoff, 1e6)[4], -queue_flow(-payoff, 1e6)[4], doubt=1e-10)


@pytest.mark.parametrize(("size", "leaps"), [(20, False), (700, True)])
def test_the_plan_says_where_it_leaps(size, leaps):
    plan = icm.compile(QUEUE.format(size=size)).plan()
    assert ("by guess and residual" in plan) == leaps
    assert "warning" not in plan


@pytest.mark.parametrize("time", [15, 5, 0.5])
@pytest.mark.parametrize("method", FORECASTS)
def test_a_small_chance_keeps_its_digits(time, method):
    result, outcomes = answer(LINE + f"query p = P(ever s[15] during [0, {time}])", method)
    least, most = gamma.cdf([time, 1.2 * time], 15)
    assert outcomes == [True]
    assert_encloses(result, least, most, doubt=1e-12 * least)
    assert result.error <= max(1e-3 * most, 1e-15)


@pytest.mark.parametrize("top", [12, 20, 40])
@pytest.mark.parametrize("method", FORECASTS)
def test_a_rare_overflow_keeps_its_digits(top, method):
    text = f"""
    states q[0..{top}]
    rate q[i] -> q[i + 1] in [1, 1.1] for i in 0..{top - 1}
    rate q[i + 1] -> q[i] = 8 for i in 0..{top - 2}
    initial q[0] = 1
    query p = P(q[{top}] at 200)
    """
    result, outcomes = answer(text, method)

    def chance(arrivals):
        """By uniformisation, which subtracts nothing."""
        jumps = np.diag(np.full(top, arrivals), 1) + np.diag([8.0] * (top - 1) + [0], -1)
        step = jumps / 10 + np.diag(1 - jumps.sum(axis=1) / 10)
        values, total = np.eye(top + 1)[top], 0.0
        for weight in poisson.pmf(np.arange(3000), 2000):
            total += weight * values[0]
            values = step @ values
        return total

    assert outcomes == [True]
    assert_encloses(result, chance(1.0), chance(1.1), doubt=1e-10 * chance(1.0))
    assert result.error <= max(1e-3 * chance(1.1), 1e-15)


@pytest.mark.parametrize("method", FORECASTS)
def test_a_total_over_a_later_window(method):
    result, outcomes = answer(LINE + "query p = E(time in s[30] during [20, 40])", method)

    def waited(time, rate):
        return time * gamma.cdf(rate * time, 30) - 30 / rate * gamma.cdf(rate * time, 31)

    assert outcomes == [True]
    assert_encloses(result, *(waited(40, rate) - waited(20, rate) for rate in (1, 1.2)))


@pytest.mark.parametrize("seed", range(20))
def test_any_path_at_all_is_enclosed(seed):
    random = np.random.default_rng(seed)
    source, target = np.nonzero(~np.eye(3, dtype=bool))
    lower, rate, upper, other = np.sort(random.random((4, 6)), axis=0)[[0, 1, 3, 2]]
    generators = np.zeros((2, 3, 3))
    generators[:, source, target] = rate, other
    generators -= np.eye(3) * generators.sum(axis=2, keepdims=True)
    start = random.random(3)
    points = np.linspace(start, expm(0.1 * generators[0]) @ start, POINTS, axis=1)
    points = points + random.normal(0, 10.0 ** -(seed % 5 + 2), points.shape)

    def errors_within(*ends):
        chain = Intervals(Rows.from_edges(3, source, target, *ends), np.zeros(6, np.int8))
        return path_errors(chain, np.ones(3), rate, start, points, 0.1)

    errors = errors_within(lower, upper)
    exact = errors_within(rate, rate)
    frozen, member = expm(0.1 * generators) @ start
    assert (points[:, -1] - errors.above <= member).all()
    assert (points[:, -1] - exact.above <= frozen).all()
    assert (frozen <= points[:, -1] + errors.below).all()


@pytest.mark.parametrize("amounts", [(1, 1), (1, -0.5)])
@pytest.mark.parametrize("method", FORECASTS)
def test_amounts_on_uncertain_jumps_move_with_their_rates(amounts, method):
    text = f"""
    states up, down
    rate up -> down in [1, 2]
    rate down -> up in [3, 5]
    initial up = 1
    function pay {{up -> down: {amounts[0]}, down -> up: {amounts[1]}}}
    query p = E(pay during [0, 4])
    """
    result, outcomes = answer(text, method)

    def total(best):
        def slope(values, _):
            gains = amounts + values[::-1] - values
            return best([1, 3] * gains, [2, 5] * gains)

        return odeint(slope, [0, 0], (0, 4), rtol=1e-12, atol=1e-13)[-1, 0]

    assert outcomes == [True]
    assert_encloses(result, total(np.minimum), total(np.maximum), doubt=1e-10)


def plain_queue(size):
    up = np.arange(size - 1)
    ends = np.full((2, 2 * len(up)), [[0.9], [1.1]])
    rows = Rows.from_edges(size, np.append(up, up + 1), np.append(up + 1, up), *ends)
    return Intervals(rows, np.zeros(len(rows.target), np.int8))


def patience():
    return Patience(np.inf, np.zeros(1, CONTROL))


@pytest.mark.parametrize("error", [1e-1, 1e-9])
def test_uniformisation_encloses_every_state_and_narrows_with_its_windows(error):
    payoff = np.random.default_rng(0).random(30)
    payoffs = [Enclosure(payoff, payoff), Enclosure(-payoff, -payoff)]
    widths = []
    for coarseness in (np.inf, 0.1, 0.005):
        flows = lower_flows(plain_queue(30), payoffs, 20.0, error, coarseness, patience())
        for (low, high), truth in zip(flows, (queue_flow(payoff), queue_flow(-payoff)), strict=True):
            assert (low <= truth + 1e-10).all() and (truth - 1e-10 <= high).all()
        widths.append((high - low).max())
    assert error > 1e-9 or widths[0] > 3 * widths[1] > 30 * widths[2]


@pytest.mark.parametrize("chance", [1e-2, 1e-6])
def test_a_truncation_pays_for_what_lies_beyond_it(chance):
    chain, states = plain_queue(400), np.arange(400)
    truncation = truncate(chain, states[:1], 20.0, chance, patience())
    payoff = 1.0 * (states > truncation.kept.max())
    gap = Gap(chain, states, states[:1], states, 20.0, truncation)
    cross = partial(lower_flows, error=1e-12, coarseness=0.1, patience=patience())
    with np.errstate(divide="ignore"):  # nothing moves among the kept states
        ((low, high),) = through([gap], [Enclosure(-payoff, -payoff)], cross)
    assert -1.1 * chance < low[0] < queue_flow(-payoff)[0] <= high[0]


@pytest.mark.parametrize("has_proof", [True, False])
def test_poor_guesses_are_harmless_only_thanks_to_their_residuals(has_proof, monkeypatch):
    if not has_proof:
        monkeypatch.setattr(proof, "_residuals", lambda *_: None)
    for seed in SEEDS:
        with leaps_for(seed) as outcomes:
            faults = check(seed).faults
        assert any(outcomes)
        assert not faults if has_proof else any("UNSAFE" in each for each in faults)
