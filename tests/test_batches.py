"""Infinite horizons for many regimes at once, against every chain of extreme rates."""

from itertools import product

import numpy as np
import pytest

import icthmc_dsl as icm
from icthmc_dsl.horizon import batches, totals
from icthmc_dsl.plan.questions import averages, batching

EDGES = [(0, 1), (1, 0), (1, 2), (2, 0), (2, 3), (3, 1)]
QUERIES = {
    "wait": "E(time until s[3])",
    "share": "average(s[2])",
    "count": "average(jumps(s[1] -> s[2]))",
    "limit": "P(s[2] at infinity)",
}


def cohort(values):
    return {"subject": np.arange(len(values)), "time": np.zeros(len(values)), "z": values}


def model(rates, slopes, queries=QUERIES, edges=EDGES):
    lines = ["states s[0..3]", "covariate z", "initial s[0] = 1"]
    for (x, y), rate, slope in zip(edges, rates, slopes, strict=False):
        lines.append(f"rate s[{x}] -> s[{y}] in [{rate} * exp({slope} * z), {1.5 * rate} * exp({slope} * z)]")
    return icm.compile("\n".join([*lines, *(f"query {name} = {each}" for name, each in queries.items())]))


def extremes(rates):
    found = []
    for factors in product((1, 1.5), repeat=len(EDGES)):
        matrix = np.zeros((4, 4))
        matrix[tuple(zip(*EDGES, strict=True))] = rates * factors
        matrix -= np.diag(matrix.sum(axis=1))
        shares = np.linalg.solve(np.vstack([matrix.T[:3], np.ones(4)]), np.eye(4)[3])
        found.append([np.linalg.solve(-matrix[:3, :3], np.ones(3))[0], shares[2], shares[1] * matrix[1, 2]])
    return np.min(found, axis=0), np.max(found, axis=0)


@pytest.mark.parametrize("seed", range(3))
def test_a_batch_encloses_the_extreme_chains_with_no_help(seed, monkeypatch):
    monkeypatch.setattr(totals, "_solve", None)
    monkeypatch.setattr(averages, "least_average", None)
    random = np.random.default_rng(seed)
    rates, slopes, values = 10 ** random.uniform(-1, 1, 6), random.normal(size=6), random.normal(size=5)
    results = model(rates, slopes).run(cohort(values))
    assert results.count("ok") == len(QUERIES) * len(values)
    for subject, value in enumerate(values):
        for name, least, most in zip(QUERIES, *extremes(rates * np.exp(slopes * value)), strict=False):
            lower, upper = results[name].lower[subject], results[name].upper[subject]
            assert -1e-12 * least <= least - lower <= 1e-6 * max(least, 1)
            assert -1e-12 * most <= upper - most <= 1e-6 * max(most, 1)


def test_no_bit_depends_on_the_other_subjects():
    compiled, values = model([1, 2, 3, 4, 5, 6], [-3, 2, -3, 1, -3, 0]), np.linspace(-2, 7, 6)
    together = compiled.run(cohort(values))
    for subject in range(len(values)):
        for name, alone in compiled.run(cohort(values[subject : subject + 1])).items():
            assert (alone.lower, alone.upper) == (
                together[name].lower[subject],
                together[name].upper[subject],
            )


@pytest.mark.parametrize("edges", [EDGES, EDGES[:5], [(0, 1), (0, 3), (1, 2)]])
@pytest.mark.parametrize("margin", [batches.MARGIN, -1e-3])
def test_batches_agree_with_single_regimes_even_if_their_guess_is_wrong(edges, margin, monkeypatch):
    queries = QUERIES | {"total": "E(time in s[1] during [0, infinity])"}
    compiled, data = model([1, 2, 3, 4, 5, 6], [-1, 2, 1, 1, -1, 0], queries, edges), cohort([-1.0, 0.5])
    monkeypatch.setattr(batches, "MARGIN", margin)
    together = compiled.run(data)
    monkeypatch.setattr(batching, "MOST_STATES", 0)
    for name, apart in compiled.run(data).items():
        assert together[name].lower == pytest.approx(apart.lower, rel=1e-6, abs=1e-6)
        assert together[name].upper == pytest.approx(apart.upper, rel=1e-6, abs=1e-6)
