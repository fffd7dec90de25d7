"""How often a fit's intervals hold the truth: `python -m stress.coverage [COHORTS]`, from tests/."""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from cohorts import DEAD, ILL, WELL, generator, graded, named, study
from scipy.linalg import expm

import icthmc_dsl as icm

SUBJECTS = 400
COHORTS = {"panel": 1800, "hidden": 600}
HORIZON = 5
EDGES = {
    "well -> ill": (WELL, ILL),
    "ill -> well": (ILL, WELL),
    "well -> dead": (WELL, DEAD),
    "ill -> dead": (ILL, DEAD),
}
PIECES = 20  # of the horizon, on each of which drifting rates are constant


class Design(NamedTuple):
    text: str
    truth: dict[str, float]
    rates: np.ndarray  # of the subject that the query is about
    table: Callable[[np.random.Generator, int], pd.DataFrame]
    new_subject: dict[str, list]


def visits(random, rates, count):
    """About one a year, for 3 to 8 years."""
    ends = random.uniform(3, 8, count)
    return study(random, lambda who, _: rates[who % len(rates)], 0.6, np.zeros(count, int), 0, ends)


def panel_table(random, count):
    table = visits(random, generator(0.15 * np.exp([0, 0.5]), 0.2, 0.05, 0.25), count)
    return named(table).assign(male=table.subject % 2)


def hidden_table(random, count):
    return graded(random, visits(random, generator(0.15, 0, 0.05, 0.25), count), 0.08, 0.2)


QUERY = f"exact dead\nquery risk = P(dead at {HORIZON} | from well)\n"
PANEL = """states well, ill, dead
covariate male
param beta = fit(0)
rate well -> ill = fit(0.1) * exp(beta * male)
rate ill -> well = fit(0.1)
rate well -> dead = fit(0.1)
rate ill -> dead = fit(0.1)
initial observed
"""
HIDDEN = """states well, ill, dead
rate well -> ill = fit(0.1)
rate well -> dead = fit(0.1)
rate ill -> dead = fit(0.1)
initial well = 1
output grade {
  well: Categorical(1: fit(0.9), 2: fit(0.1))
  ill: Categorical(1: fit(0.1), 2: fit(0.9))
  dead: Constant(3)
}
"""
SHARED_TRUTH = {"well -> ill": 0.15, "well -> dead": 0.05, "ill -> dead": 0.25}
DESIGNS = {
    "panel": Design(
        PANEL + QUERY,
        SHARED_TRUTH | {"ill -> well": 0.2, "beta": 0.5},
        generator(0.15 * np.exp(0.5), 0.2, 0.05, 0.25)[0],
        panel_table,
        {"time": [0], "state": ["well"], "male": [1]},
    ),
    "hidden": Design(
        HIDDEN + QUERY,
        SHARED_TRUTH | {"grade[well].2": 0.08, "grade[ill].1": 0.2},
        generator(0.15, 0, 0.05, 0.25)[0],
        hidden_table,
        {"time": [0], "grade": [1]},
    ),
}


def risk(pieces):
    """Under rates that hold in turn, each for an equal part of the horizon."""
    chances = np.eye(3)[WELL]
    for rates in pieces:
        chances = chances @ expm((rates - np.diag(rates.sum(axis=1))) * HORIZON / len(pieces))
    return chances[DEAD]


def rate_limits(names, estimates, covariance):
    """2 x 3 x 3, for the query's subject. A man's log rate of onset is a sum of two estimates."""
    limits = np.zeros((2, 3, 3))
    for name in EDGES.keys() & names:
        own = np.array([each == name for each in names])
        effect = np.array([each == "beta" and name == "well -> ill" for each in names])
        slopes = own / estimates[own] + effect
        spread = 1.959964 * np.sqrt(slopes @ covariance @ slopes) * np.array([-1, 1])
        limits[:, *EDGES[name]] = estimates[own] * np.exp(effect @ estimates + spread)
    return limits


def drifts(random, low, high):
    """Rates that jump between their limits at random, and the two ways that are steadily worst and best."""
    yield np.where(random.random((PIECES, 3, 3)) < 0.5, low, high)
    is_harmful = np.triu(np.ones((3, 3), dtype=bool))
    yield [np.where(is_harmful, high, low)]
    yield [np.where(is_harmful, low, high)]


def hits(design, model, seed):
    """For one cohort, whether each interval holds what it should."""
    random = np.random.default_rng(seed)
    fit = model.fit(design.table(random, SUBJECTS), progress=False)
    numbers = fit.to_frame().set_index("name")
    found = {name: numbers.lower[name] <= x <= numbers.upper[name] for name, x in design.truth.items()}
    row = fit.run(pd.DataFrame(design.new_subject), progress=False)["risk"].to_frame().iloc[0]
    truth = risk([design.rates])
    limits = rate_limits(list(numbers.index), numbers.estimate.to_numpy(), np.asarray(fit.covariance))
    slack = 1e-7  # the normal quantile here has seven digits
    return found | {
        "risk": row.ci_lower <= truth <= row.ci_upper,
        "bounds, steady": row.lower <= truth <= row.upper,
        "bounds, drifting": all(
            row.lower - slack <= risk(x) <= row.upper + slack for x in drifts(random, *limits)
        ),
    }


def coverage(name, seeds):
    """A fit that fails stops the study, so no cohort is left out."""
    model = icm.compile(DESIGNS[name].text)
    return pd.DataFrame([hits(DESIGNS[name], model, seed) for seed in seeds]).mean()


if __name__ == "__main__":
    for name, usual in COHORTS.items():
        count = int(sys.argv[1]) if len(sys.argv) > 1 else usual
        print(
            f"{name}, {count} cohorts:\n{(100 * coverage(name, range(count))).round(1).to_string()}",
            flush=True,
        )
