"""One thread against two, taken in turn so that other load on the machine hits both alike."""

import statistics
import time

import numpy as np

import icthmc_dsl as icm

MODEL = """
states s[0..4]
rate s[i] -> s[j] in [0.1 + 0.02 * j, 0.15 + 0.03 * j] for i in 0..4, j in 0..4 if i != j
initial s[0] = 1
output y { s[i]: Normal(i, 1) for i in 0..4 }
query now = P(s[1] at t | data until t) for t in observations
"""
ROUNDS = 5


def table(subjects, visits):
    random = np.random.default_rng(1)
    times = random.exponential(1, (subjects, visits)).cumsum(axis=1).ravel()
    return {
        "subject": np.arange(subjects).repeat(visits),
        "time": times,
        "y": random.normal(2, 1.5, len(times)),
    }


def timed(model, data, jobs):
    start = time.perf_counter()
    results = model.run(data, jobs=jobs, progress=False)
    return time.perf_counter() - start, results["now"].lower.tobytes() + results["now"].upper.tobytes()


model = icm.compile(MODEL)
model.run(table(1, 2))
for name, data in (
    ("500 subjects of 20 rows", table(500, 20)),
    ("one trace of 10,000 rows", table(1, 10_000)),
):
    times, answers = zip(*(timed(model, data, jobs) for jobs in (1, 2) * ROUNDS), strict=True)
    if len(set(answers)) > 1:
        raise SystemExit(f"{name}: the answers differ")
    one, two = times[::2], times[1::2]
    ratios = np.divide(one, two)
    print(
        f"{name}: best {min(one):.2f} s on one thread and {min(two):.2f} s on two, "
        f"{min(one) / min(two):.2f}x; median {statistics.median(ratios):.2f}x, "
        f"from {ratios.min():.2f} to {ratios.max():.2f}"
    )
