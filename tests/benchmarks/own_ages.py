"""Questions without an end, and a constraint, for a cohort in which no two subjects have the same rates."""

import numpy as np
from ageing import bounds
from timing import Row, Timing, check, duration

SUBJECTS = 2000
MODEL = """
states well, ill, failed
covariate age measured
rate well -> ill in [0.09 * exp(0.03 * (age - 60)), 0.11 * exp(0.03 * (age - 60))]
rate ill -> well in [0.4, 0.6]
rate ill -> failed in [0.18 * exp(0.02 * (age - 60)), 0.22 * exp(0.02 * (age - 60))]
rate failed -> well in [0.9, 1.1]
initial well = 1
"""
PLAIN = "query q = P(failed at 5)"
WORK = {
    "A mean wait": "query q = E(time until failed)",
    "A long-run average": "query q = average(failed)",
    "`at infinity`": "query q = P(failed at infinity)",
    "A constraint": f"constraint rate(ill -> well) + rate(ill -> failed) <= 0.9\n{PLAIN}",
}


def own_ages(seed):
    ages = np.random.default_rng(seed).uniform(40, 90, SUBJECTS)
    data = {"subject": np.arange(SUBJECTS), "time": np.zeros(SUBJECTS), "age": ages}
    plain = bounds(MODEL + PLAIN, data)
    for work, lines in WORK.items():
        ours = bounds(MODEL + lines, data)
        pair = bounds(MODEL + lines, {name: column[:2] for name, column in data.items()})
        check(Timing(work, 0, ours.answer[:, :2]), pair, 2e-6 * max(pair.answer.max(), 1))
        ratio = ours.seconds / plain.seconds
        yield Row(
            f"{work}, {SUBJECTS:,} subjects with their own ages",
            duration(ours.seconds),
            "",
            f"A plain probability {duration(plain.seconds)}",
            f"{ratio:.3g}x the time",
            "at most 5x",
            ratio <= 5,
        )
