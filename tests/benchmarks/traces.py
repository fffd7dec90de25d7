"""Filtering and smoothing, beside a forward pass that knows the rates."""

from typing import NamedTuple

import numpy as np
from command import through_command
from scipy.linalg import expm
from timing import Row, Timing, check, duration, measure

import icthmc_dsl as icm

SPREAD = 0.2
SUBJECTS, VISITS = 622, 2846  # as in the cav data of R's msm
GRADES = np.array([[0.97, 0.03, 0, 0], [0.17, 0.77, 0.06, 0], [0, 0.12, 0.88, 0], [0, 0, 0, 1]])
DEAD = 3


class Study(NamedTuple):
    rates: np.ndarray
    rest: str  # the model, but for its states and rates
    data: dict
    likelihoods: np.ndarray

    def text(self, spread=SPREAD):
        lines = [f"states s[0..{len(self.rates) - 1}]", "initial s[0] = 1", self.rest]
        for x, y in zip(*self.rates.nonzero(), strict=True):
            low, high = (self.rates[x, y] * (1 + sign * spread) for sign in (-1, 1))
            lines.append(f"rate s[{x}] -> s[{y}] " + (f"in [{low}, {high}]" if spread else f"= {low}"))
        return "\n".join(lines)


def path(random, rates, horizon):
    """The times at which a chain from state 0 enters each of its states, and those states."""
    times, states, sums = [0.0], [0], rates.cumsum(axis=1)
    while times[-1] < horizon and (leaving := sums[states[-1], -1]):
        times.append(times[-1] + random.exponential(1 / leaving))
        states.append(sums[states[-1]].searchsorted(random.uniform(0, leaving)))
    return np.array(times), np.array(states)


def series(random, rates, means, rows):
    times = random.uniform(0.5, 1.5, rows).cumsum().round(4)
    entered, states = path(random, rates, times[-1])
    values = random.normal(means[states[entered.searchsorted(times) - 1]]).round(4)
    outputs = "\n".join(f"s[{state}]: Normal({mean}, 1)" for state, mean in enumerate(means))
    rest = f"output y {{\n{outputs}\n}}\nquery now = P(s[2] at t | data until t) for t in observations"
    return Study(rates, rest, {"time": times, "y": values}, np.exp(-((values[:, None] - means) ** 2) / 2))


def mixing(seed, rows):
    random = np.random.default_rng(seed)
    return series(random, random.uniform(0.1, 0.5, (5, 5)) * (1 - np.eye(5)), np.arange(5.0), rows)


def one_way(seed, rows, means=(0, 2, 4, 6)):
    """Each stage lasts for about a quarter of the series."""
    random = np.random.default_rng(seed)
    return series(random, np.diag(random.uniform(3, 5, 3) / rows, 1), np.array(means), rows)


def cohort(seed, subjects=SUBJECTS, visits=VISITS):
    """Visits about 18 months apart, with a misclassified grade, until death or the end of follow-up."""
    random, rows = np.random.default_rng(seed), []
    rates = np.array([[0, 0.09, 0, 0.04], [0, 0, 0.26, 0.03], [0, 0, 0, 0.31], [0, 0, 0, 0]])
    for subject in range(subjects):
        entered, states = path(random, rates, np.inf)
        times = np.append(0, random.uniform(0.9, 2.1, 14).cumsum())
        times, stay = np.unique(np.minimum(times, entered[-1])), random.uniform(0.1, 1)
        for visit, time in enumerate(times):
            grade = (
                GRADES[states[entered.searchsorted(time, "right") - 1]].cumsum().searchsorted(random.random())
            )
            rows.append((subject, time, grade, (visit - 1) / stay))
    subject, time, grade, lateness = np.array(rows).T
    kept = np.sort(lateness.argsort(kind="stable")[:visits])
    data = {"subject": subject[kept].astype(int), "time": time[kept], "grade": grade[kept].astype(int)}
    lines = ["exact s[3]", "output grade {"]
    for state, row in enumerate(GRADES):
        lines.append(f"s[{state}]: Categorical({', '.join(f'{k}: {p}' for k, p in enumerate(row) if p)})")
    lines += ["}", "query filtered = P(x at t | data until t) for t in observations, x in states"]
    lines.append("query smoothed = P(x at t) for t in observations, x in states")
    return Study(rates, "\n".join(lines), data, GRADES.T[data["grade"]])


def forward_pass(study):
    """The filtered distributions, and each row's transition matrix."""
    generator = study.rates - np.diag(study.rates.sum(axis=1))
    times = study.data["time"]
    deaths = study.data.get("grade", 0 * times) == DEAD
    filtered, moves, before, belief = [], [], np.inf, None
    for time, likelihood, dies in zip(times.tolist(), study.likelihoods, deaths.tolist(), strict=True):
        if time < before:  # a new subject
            before, belief = 0, np.eye(len(generator))[0]
        move = expm(generator * (time - before))
        moves.append(move @ study.rates if dies else move)
        belief = belief @ moves[-1] * likelihood
        belief, before = belief / belief.sum(), time
        filtered.append(belief)
    return np.array(filtered), moves


def precise_answers(study, filtered, moves):
    """In the order of the results' rows."""
    if "subject" not in study.data:
        return filtered[:, 2]
    subject, later = study.data["subject"], np.ones_like(filtered)
    for row in np.flatnonzero(np.diff(subject) == 0)[::-1]:
        later[row] = moves[row + 1] @ (study.likelihoods[row + 1] * later[row + 1])
    smoothed = filtered * later / (filtered * later).sum(axis=1, keepdims=True)
    return np.vstack([filtered, smoothed])[np.tile(subject, 2).argsort(kind="stable")].ravel()


def bounds(results):
    return np.array([results.columns["lower"], results.columns["upper"]])


def timed(model, data):
    """Through Python and through the command, which must agree. `model` is text or a path."""
    fresh = icm.compile if isinstance(model, str) else icm.load
    python = measure(
        "model.run", lambda each: each.run(data, jobs=1, progress=False), 2, lambda: fresh(model)
    )
    command, _ = through_command(model, data)
    check(python._replace(answer=bounds(python.answer)), command, 1e-6)
    return python, command


def as_row(name, python, command, peer, most):
    ratio, own = python.seconds / peer.seconds, (duration(python.seconds), duration(command.seconds))
    rival = f"`expm` pass {duration(peer.seconds)}"
    return Row(name, *own, rival, f"{ratio:.2g}x the time", f"at most {most}x", ratio <= most)


def check_encloses(found, precise):
    """The pass's rates are among the model's, so its answers lie within the bounds."""
    check(Timing("the bounds", 0, precise.clip(*found)), Timing("the precise pass", 0, precise), 1e-10)


def beside_pass(name, study, most):
    peer = measure("the precise pass", lambda: forward_pass(study))
    precise = precise_answers(study, *peer.answer)
    exact = bounds(icm.compile(study.text(spread=0)).run(study.data, jobs=1, progress=False))
    check(Timing("model.run with precise rates", 0, exact), peer._replace(answer=precise), 1e-6)
    python, command = timed(study.text(), study.data)
    check_encloses(command.answer, precise)
    return as_row(name, python, command, peer, most)


def filters(seed):
    yield beside_pass("Filter trace, 5 mixing states, 5,000 rows", mixing(seed, 5000), 4)
    yield beside_pass("Filter trace, one-way, 10,000 rows", one_way(seed, 10_000), 1)
    yield beside_pass("The same with two stages alike, 2,000 rows", one_way(seed, 2000, (0, 2, 2.1, 6)), 1)


def cav(seed):
    yield beside_pass("622 subjects, 2,846 rows: every state filtered and smoothed", cohort(seed), 5)


def own(seed, model, data):
    """A user's model, beside the pass over as many simulated rows. Only our two answers can be compared."""
    results = icm.load(model).run(data, jobs=1, progress=False)
    rows = max(results.summary.rows if results.summary else 0, 2)
    study = cohort(seed, rows // 2, rows)
    peer = measure("the precise pass", lambda: forward_pass(study))
    yield as_row(f"`{model.name}`, {rows:,} rows", *timed(model, data), peer, 5)
