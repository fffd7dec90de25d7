"""No member may lie outside the bounds, and the one that `attaining` returns must give its value."""

from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import numpy as np

import icthmc_dsl as icm
from icthmc_dsl.constant_rates.enclosures import Enclosures
from stress.constant.models import Model, Row
from stress.constant.queries import random_query

ROUNDING = 1e-9  # the solver's own
TOLERANCE = 1e-6
HUGE = 1e7  # beyond this a value follows the rounding of a rate that is all but 0
DRAWN, NUDGED = 4, 2  # members for each row, and beside each of its attaining ones


@dataclass
class Outcome:
    features: set
    statuses: list
    compared: str = "members"
    faults: list = field(default_factory=list)
    reproduced: int = 0


def check(seed):
    model = Model(seed)
    query = random_query(model)
    result = icm.compile(model.text() + query.text).run(model.data(), tol=TOLERANCE, progress=False)["q"]
    statuses = result.columns["status"].tolist()[:2]  # a crowd's further rows would drown the other models'
    outcome = Outcome({f"constant: {name}" for name in model.features | query.features}, statuses)
    with np.errstate(all="ignore"):
        for row in range(len(statuses)):
            if statuses[row] != "impossible":
                outcome.faults += _faults(model, query, result, row, outcome)
    return outcome


def _faults(model, query, result, row, outcome):
    lower, upper = (result.columns[name][row] for name in ("lower", "upper"))
    members = [_drawn(model, {}) for _ in range(DRAWN)]
    *rows, last = Row(0.0, model.subjects[row][0].z), *model.subjects[row]
    rows.append(replace(last, z=query.z or last.z))
    for side, bound in (("lower", lower), ("upper", upper)):
        if (found := result.attaining(side, row)) is None:
            continue
        shares = {name: x for read in model.readers for name, x in read(found, rows).items()}
        slacks = [*(slack(shares) for slack in model.slacks), *(x * (1 - x) for x in shares.values())]
        if min(slacks, default=0) < -ROUNDING:
            yield f"NO MEMBER attains {side}: {shares}"
        shares = {name: 0.0 if x < 1e-15 else min(x, 1.0) for name, x in shares.items()}
        members += [_drawn(model, shares, nudge) for nudge in [0, *[0.02] * NUDGED]]
        with suppress(KeyError):  # a `Member` has only the rates of a formula's first part
            value = query.value(shares, row)
            outcome.reproduced += 1
            if abs(value - found.value) > 10 * TOLERANCE * max(1, abs(value)) and abs(found.value) < HUGE:
                yield f"attained {side} of row {row} is {found.value}, but its member gives {value}"
        is_met = abs(bound - found.value) <= 5 * TOLERANCE * max(1, abs(bound)) or bound == found.value
        if outcome.statuses[row] != "loose" and not is_met:
            yield f"{side} of row {row} is {bound}, far from the attained {found.value}"
    values = np.array([query.value(member, row) for member in members])
    values = values[~np.isnan(values)]
    doubt = ROUNDING * np.abs(values).clip(1, HUGE) ** 2
    if (is_outside := (values + doubt < lower) | (values - doubt > upper)).any():
        yield f"UNSAFE row {row}: {values[is_outside][0]} is outside [{lower}, {upper}]"


def _drawn(model, near, nudge=0):
    """A member, often at a corner. Each share is drawn when it is first needed, unless it is to be `near`."""
    random = model.random
    for _ in range(200):
        member = defaultdict(lambda: random.choice([0, 1, random.random()]))
        for name, share in near.items():
            member[name] = np.clip(share + nudge * random.choice([0, 0, -1, 1]) * random.random(), 0, 1)
        if all(slack(member) >= -1e-12 for slack in model.slacks):
            return member
    return _drawn(model, {})


@contextmanager
def without_remainder():
    """The proof takes each polynomial for the truth."""
    enclosed = Enclosures.of

    def truncated(*arguments):
        fractions = enclosed(*arguments)
        for each in (fractions.numerator, fractions.denominator):
            each.remainder[np.isfinite(each.remainder)] = 0
        return fractions

    with patch.object(Enclosures, "of", truncated):
        yield
