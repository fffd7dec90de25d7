"""Proved ranges under constant rates: a series, a treatment, a cohort, and ever more uncertain numbers."""

import numpy as np
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.stats import norm
from timing import compare, duration, measure
from traces import cohort

import icthmc_dsl as icm

ASSUME = "assume constant rates\n"
STARTS = 6

SERIES = icm.compile(f"""{ASSUME}
states calm, busy, jammed
param load in [0.4, 1]
rate calm -> busy = 1.5 * load
rate busy -> jammed = load
rate busy -> calm in [0.3, 0.9]
rate jammed -> busy in [0.6, 1.4]
initial calm = 1
output delay {{ calm: Normal(1, 1.2), busy: Normal(2.5, 1.2), jammed: Normal(4, 1.2) }}
query smoothed = P(busy at 2)
""")
SERIES_RANGES = np.array([[0.4, 1], [0.3, 0.9], [0.6, 1.4]])
TIMES = np.arange(1, 61) / 2
DATA = {"time": TIMES, "delay": np.random.default_rng(0).uniform(1, 4, len(TIMES))}
LIKELIHOODS = norm.pdf(DATA["delay"][:, None], [1, 2.5, 4], 1.2)

TREATMENT = icm.compile(f"""{ASSUME}
states early, middle, late, dead
const treated = 0
param onset in [0.07, 0.11]
param hr in [0.5, 0.85]
rate early -> middle = onset * hr^treated
rate early -> dead in [0.03, 0.05]
rate middle -> late in [0.2, 0.35]
rate middle -> dead in [0.01, 0.15]
rate late -> dead in [0.25, 0.4]
initial early = 1
function quality {{ early: 0.9, middle: 0.65, late: 0.4, dead: 0 }}
query gain = (E(quality during [0, infinity] discount 0.03 | with treated = 1)
  - E(quality during [0, infinity] discount 0.03 | with treated = 0))
query short = (E(quality during [0, 30] discount 0.03 | with treated = 1)
  - E(quality during [0, 30] discount 0.03 | with treated = 0))
""")
TREATMENT_RANGES = np.array([[0.07, 0.11], [0.5, 0.85], [0.03, 0.05], [0.2, 0.35], [0.01, 0.15], [0.25, 0.4]])


def smoothed(point):
    load, easing, clearing = point
    rates = np.array([[0, 1.5 * load, 0], [easing, 0, load], [0, clearing, 0]])
    rates -= np.diag(rates.sum(axis=1))
    forward = np.array([[1.0, 0, 0]] * 2)
    for time, gap, likelihood in zip(TIMES, np.diff(TIMES, prepend=0), LIKELIHOODS, strict=True):
        forward = forward @ expm(gap * rates) * likelihood
        forward[1] *= [0, 1, 0] if time == 2 else 1
    return forward[1].sum() / forward[0].sum()


def gain(point, horizon):
    """One `expm` for each arm, of the discounted chain with a state that collects the quality."""
    onset, ratio, early_death, onward, middle_death, late_death = point

    def total(rate):
        matrix = np.array([[0, rate, 0, 0.9], [0, 0, onward, 0.65], [0, 0, 0, 0.4], [0, 0, 0, 0]])
        exits = [rate + early_death + 0.03, onward + middle_death + 0.03, late_death + 0.03, 0]
        return expm(horizon * (matrix - np.diag(exits)))[0, 3]

    return total(onset * ratio) - total(onset)


def with_scipy(value, ranges):
    starts = np.random.default_rng(0).uniform(*ranges.T, (STARTS, len(ranges)))
    return [
        s * min(minimize(lambda x, s=s: s * value(x), x, bounds=ranges).fun for x in starts) for s in (1, -1)
    ]


def proved(model, query, data=None):
    result = model.query(query, data, jobs=1)
    assert result.status == "ok"
    return result.lower, result.upper


def beside_search(name, model, query, data, value, ranges):
    ours = measure(name, lambda: proved(model, query, data))
    compare(ours, measure(f"L-BFGS-B from {STARTS} starts", lambda: with_scipy(value, ranges)), 1e-5)


def report(name, model, query, data):
    timing = measure(name, lambda: model.query(query, data, jobs=1))
    status, error = np.atleast_1d(timing.answer.status), np.max(timing.answer.error)
    loose = f"{np.count_nonzero(status == 'loose')} of {len(status):,} rows loose"
    print(f"{name}: {duration(timing.seconds)}, {loose}, widest gap {error:.1e}", flush=True)


def growing(count):
    """Five states with `count` of their 20 rates uncertain by 20%: a forecast, and 10 readings."""
    random = np.random.default_rng(0)
    pairs = [(a, b) for a in range(5) for b in range(5) if a != b]
    rates, uncertain = random.uniform(0.05, 0.5, len(pairs)), random.permutation(len(pairs)) < count
    text = ASSUME + "states s[0..4]\ninitial s[0] = 1\noutput y { s[i]: Normal(i, 1) for i in 0..4 }\n"
    for (a, b), rate, is_uncertain in zip(pairs, rates, uncertain, strict=True):
        text += f"rate s[{a}] -> s[{b}] = {rate:.3f}{' +- 20%' * int(is_uncertain)}\n"
    data = {"time": np.arange(1, 11), "y": random.uniform(0, 4, 10)}
    model = icm.compile(text)
    report(f"{count} uncertain, forecast", model, "P(s[2] at 5 | no data)", data)
    report(f"{count} uncertain, smoothed", model, "P(s[2] at 5)", data)


if __name__ == "__main__":
    SERIES.query("P(busy at 1)")  # loads the kernels
    beside_search("60 readings", SERIES, "smoothed", DATA, smoothed, SERIES_RANGES)
    for query, horizon, name in (("gain", 1000, "a gain for ever"), ("short", 30, "a gain over 30 years")):
        beside_search(name, TREATMENT, query, None, lambda x, h=horizon: gain(x, h), TREATMENT_RANGES)
    study = cohort(0)
    report(
        "a cohort, smoothed",
        icm.compile(ASSUME + study.text()),
        "P(s[1] at t) for t in observations",
        study.data,
    )
    for count in (2, 5, 10, 14, 17, 20):
        growing(count)
