"""The search for many roots at once, on functions whose roots are known."""

import numpy as np
import pytest

from icthmc_dsl.runner.bracketing import Signs, bracket

ROOTS = np.geomspace(1e-9, 1e9, 37)
PRECISION = 1e-4


def search(function, error=0.0, guess=1.0, **options):
    """The brackets, and the number of rounds. The function takes the logarithm of a place over its root."""
    rounds = []

    def probe(rows, places):
        rounds.append(len(rows))
        excess = function(np.log(places / ROOTS[rows]))
        return Signs(excess + error < 0, excess - error >= 0, excess)

    ones = np.ones(len(ROOTS))
    return *bracket(probe, 0 * ones, np.inf * ones, guess * ones, PRECISION, **options), len(rounds)


@pytest.mark.parametrize("error", [0, 1e-6])
@pytest.mark.parametrize(
    ("function", "most_rounds"),
    [(lambda x: x, 7), (np.tanh, 20), (np.expm1, 25), (np.sign, 30), (np.cbrt, 40)],
)
def test_every_root_is_bracketed(function, most_rounds, error):
    low, high, rounds = search(function, error)
    assert ((low <= ROOTS) & (high >= ROOTS) & (high <= low * (1 + PRECISION))).all()
    assert rounds <= most_rounds


def test_a_good_guess_takes_two_probes():
    low, high, rounds = search(np.tanh, 1e-6, ROOTS, slope=1.0)
    assert rounds == 2
    assert (high <= low * (1 + PRECISION)).all()


def test_a_stretch_without_proof_is_enclosed_closely():
    low, high, _ = search(lambda x: x, error=0.1)
    assert np.log(ROOTS / low) == pytest.approx(0.106, abs=0.006)
    assert np.log(high / ROOTS) == pytest.approx(0.106, abs=0.006)


def test_a_root_out_of_reach_keeps_its_open_end():
    low, high, _ = search(np.tanh, least=2e-3, most=2e3)
    assert (low[ROOTS > 2e3] == 2e3).all()
    assert np.isinf(high[ROOTS > 2e3]).all()
    assert (low[ROOTS < 2e-3] == 0).all()
    assert (high[ROOTS < 2e-3] == 2e-3).all()
