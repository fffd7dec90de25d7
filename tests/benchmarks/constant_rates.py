"""The attained range of a smoothed probability, against scipy's optimiser on matrix exponentials."""

import numpy as np
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.stats import norm
from timing import compare, measure

import icthmc_dsl as icm
from icthmc_dsl.constant import splitting

MODEL = icm.compile("""
assume constant rates
states a, b, c
param wear in [0.3, 0.9]
rate a -> b = wear
rate b -> c = 2 * wear
rate b -> a in [0.2, 1]
rate c -> a in [0.5, 1.5]
initial a = 1
output level { a: Normal(0, 0.8), b: Normal(1, 0.8), c: Normal(2, 0.8) }
query smoothed = P(b at 2)
""")
RANGES = np.array([[0.3, 0.9], [0.2, 1], [0.5, 1.5]])
TIMES = np.arange(1, 61) / 2
DATA = {"time": TIMES, "level": np.random.default_rng(0).uniform(0, 2, len(TIMES))}
LIKELIHOODS = norm.pdf(DATA["level"][:, None], [0, 1, 2], 0.8)


def smoothed(point, sign):
    wear, back, renewal = point
    rates = np.array([[-wear, wear, 0], [back, -back - 2 * wear, 2 * wear], [renewal, 0, -renewal]])
    forward = np.array([[1.0, 0, 0]] * 2)
    for time, gap, likelihood in zip(TIMES, np.diff(TIMES, prepend=0), LIKELIHOODS, strict=True):
        forward = forward @ expm(gap * rates) * likelihood
        forward[1] *= [0, 1, 0] if time == 2 else 1
    return sign * forward[1].sum() / forward[0].sum()


def with_scipy():
    starts = np.random.default_rng(0).uniform(*RANGES.T, (6, 3))
    return [s * min(minimize(smoothed, x, (s,), bounds=RANGES).fun for x in starts) for s in (1, -1)]


def attained():
    result = MODEL.query("smoothed", DATA)
    return result.attained_lower, result.attained_upper


if __name__ == "__main__":
    MODEL.query("P(b at 1)")  # loads the engine
    whole = measure("search and proof", lambda: MODEL.query("smoothed", DATA))
    splitting.USUAL_WORK = splitting.EXTRA_WORK = 0
    search = measure("the search", attained)
    compare(search, measure("L-BFGS-B from 6 starts", with_scipy), 1e-5)
    print(f"proving to within {whole.answer.error:.2g} takes {whole.seconds / search.seconds:.0f} searches")
