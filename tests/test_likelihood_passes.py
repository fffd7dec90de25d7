"""The passes on bare arrays, against `expm` and closed forms."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import expm

from icthmc_dsl.engine.likelihood.passes import run_passes
from icthmc_dsl.engine.likelihood.tables import LINES, NONE, Flow, Gaps, Labels, Steps, Transitions, Values


@pytest.fixture(params=["by series", "by table"])
def passes(request):
    return partial(both_passes, is_tabled=request.param == "by table")


def both_passes(source, target, rates, initial, logs, gaps, is_tabled=False):
    """One subject's log-likelihood, and its gradient by the rates, the initial chances and the logs."""
    value = np.concatenate([rates, initial, logs.ravel()])
    every = np.arange(len(value))
    of_rates, of_initial, of_logs = np.split(every, np.cumsum([len(rates), len(initial)]))
    source, target = np.array(source), np.array(target)
    tables = of_rates[None], of_initial[None], of_logs.reshape(logs.shape)
    labels = Labels(source, target, target, np.array([len(rates)]), of_rates, *tables)
    zeros, rows = np.zeros(len(gaps), np.int64), np.arange(len(gaps))
    gaps, none = np.array(gaps, float), zeros + NONE
    steps = Steps(
        np.array([0, len(gaps)]),
        zeros[:1],
        gaps,
        zeros,
        zeros,
        none,
        rows,
        zeros,
        rows if is_tabled else none,
    )
    kept = Gaps(zeros, gaps, gaps.max(keepdims=True))
    table = Transitions.of(kept if is_tabled else Gaps(*(each[:0] for each in kept)), labels)
    values = Values(value, np.arange(len(value) + 1), every, np.ones(len(value)))
    total, scores = np.zeros(1), np.zeros((1, len(value)))
    messages = np.empty((len(gaps) + 2, LINES, len(initial) + 1))
    run_passes(
        steps,
        labels,
        values,
        Flow.of(labels),
        table,
        messages,
        np.zeros(1, bool),
        total,
        zeros[:1].copy(),
        scores,
    )
    return total[0], scores[0]


def seen(size, *states):
    return np.where(np.array(states)[:, None] == np.arange(size), 0.0, -np.inf)


@pytest.mark.parametrize(("size", "speed"), [(3, 0.3), (4, 2), (4, 20), (3, 1e4), (12, 10)])
def test_the_value_and_the_gradient_are_those_of_expm(passes, size, speed):
    random = np.random.default_rng(size)
    source, target = np.nonzero(~np.eye(size, dtype=bool))
    rates = random.random(len(source)) * np.where(source < 2, speed, 0.2)
    initial, logs, gaps = random.dirichlet(np.ones(size)), random.normal(size=(4, size)), [0, 0.5, 2, 1]

    def by_expm(numbers):
        rates, message, logs = np.split(numbers, np.cumsum([len(source), size]))
        generator = np.zeros((size, size), complex)
        generator[source, target] = rates
        generator -= np.diag(generator.sum(axis=1))
        for gap, row in zip(gaps, logs.reshape(-1, size), strict=True):
            message = message @ expm(generator * gap) * np.exp(row)
        return np.log(message.sum())

    numbers = np.concatenate([rates, initial, logs.ravel()])
    total, gradient = passes(source, target, rates, initial, logs, gaps)
    assert total == pytest.approx(by_expm(numbers).real, abs=1e-10)
    slopes = [by_expm(numbers + 1e-30j * step).imag * 1e30 for step in np.eye(len(numbers))]
    assert gradient == pytest.approx(slopes, abs=1e-9)


@pytest.mark.parametrize("rate", [1e-200, 1e-6, 1, 50, 1e3, 1e12, 1e100])
def test_a_stay_and_a_jump_at_any_rate(passes, rate):
    total, gradient = passes([0], [1], [rate], [1, 0], seen(2, 0, 1), [2, 1])
    assert total == pytest.approx(-2 * rate + np.log(-np.expm1(-rate)), rel=1e-11)
    assert gradient[0] == pytest.approx(-2 + np.exp(-rate) / -np.expm1(-rate), rel=1e-9)


def test_a_fast_pair_with_a_slow_way_out(passes):
    total, gradient = passes([0, 1, 1], [1, 0, 2], [1e12, 1e12, 1], [1, 0, 0], seen(3, 1), [3])
    assert total == pytest.approx(np.log(0.5) - 1.5, abs=1e-10)
    assert gradient[2] == pytest.approx(-1.5, abs=1e-9)


def test_a_state_that_an_outlier_all_but_rules_out_is_not_lost(passes):
    logs = np.array([[-1e5, 0], [0, -np.inf]])
    total, gradient = passes([0], [1], [0.5], [1, 0], logs, [1, 1])
    assert total == pytest.approx(-1e5 - 1, abs=1e-9)
    assert gradient[0] == pytest.approx(-2)


def test_a_long_way_through_hundreds_of_states():
    size, far = 300, 120
    source = np.arange(size - 1)
    total, gradient = both_passes(
        source, source + 1, np.full(size - 1, 2.0), np.eye(size)[0], seen(size, far), [1]
    )
    assert total == pytest.approx(far * np.log(2) - 2 - np.log(np.arange(1, far + 1)).sum(), rel=1e-12)
    assert gradient[: size - 1].sum() == pytest.approx(far / 2 - 1)


def test_rates_that_would_take_too_long_have_no_likelihood():
    source = np.arange(499)
    assert (
        both_passes(source, source + 1, np.full(499, 1e9), np.eye(500)[0], seen(500, 499), [1])[0] == -np.inf
    )
