"""Both bounds of one filtered probability, after 100 readings on 5 states.

    python tests/benchmarks/filtering.py

The time of `model.run` includes reading the columns and planning, but not parsing the model.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from timing import compare, measure

import icthmc_dsl as icm
from icthmc_dsl.reference import Reference, interval_operator

STATES, READINGS, ASKED = 5, 100, 2
PAPER_TOLERANCE = 1e-3

random = np.random.default_rng(0)
rates = random.uniform(0.1, 0.5, (STATES, STATES)) * (1 - np.eye(STATES))
lower, upper = 0.8 * rates, 1.2 * rates
times = np.cumsum(random.uniform(0.5, 1.5, READINGS))
values = random.integers(STATES, size=READINGS) + random.normal(size=READINGS)
values[-1] = ASKED  # so that neither bound is near 0
likelihoods = np.exp(-((values[:, None] - np.arange(STATES)) ** 2) / 2)
payoff = np.eye(STATES)[ASKED]
lower_rate = interval_operator(lower, upper)

SOURCE = "\n".join(
    [
        "initial s0 = 1",
        "output y {",
        *(f"s{state}: Normal({state}, 1)" for state in range(STATES)),
        "}",
        f"query now = P(s{ASKED} at last)",
    ]
)


def with_engine(model, tol):
    result = model.run({"time": times, "y": values}, tol=tol, progress=False)["now"]
    return result.lower, result.upper


def with_scipy():
    def balance(mu, gamble):
        message = gamble - mu
        for gap, likelihood in zip(np.diff(times, prepend=0)[::-1], likelihoods[::-1], strict=True):
            message = message * likelihood
            scale = np.abs(message).max()
            flow = solve_ivp(lambda _, u: lower_rate(u), (0, gap), message / scale, rtol=1e-8, atol=1e-10)
            message = flow.y[:, -1] * scale
        return message[0]

    return brentq(balance, 0, 1, (payoff,), xtol=1e-6), -brentq(balance, -1, 0, (-payoff,), xtol=1e-6)


def with_paper():
    method = Reference(lower_rate, lambda message: message[0], step=5 * PAPER_TOLERANCE)
    factors = list(zip(times, likelihoods, strict=True))
    return [bound(payoff, times[-1], factors, PAPER_TOLERANCE) for bound in (method.lower, method.upper)]


def main():
    model = icm.from_matrices(lower, upper, source=SOURCE)
    with_engine(model, 1e-6)  # loads the kernels
    ours = measure("model.run at 1e-6", lambda: with_engine(model, 1e-6))
    compare(ours, measure("solve_ivp with brentq", with_scipy), within=2e-6)
    compare(ours, measure(f"the paper's method at {PAPER_TOLERANCE}", with_paper), within=PAPER_TOLERANCE)


if __name__ == "__main__":
    main()
