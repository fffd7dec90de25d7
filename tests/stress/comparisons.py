"""Formulas of queries and means over subjects, from parts that are each checked against the solver."""

from copy import copy
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

import icthmc_dsl as icm
from stress.checks import answer_in, compare, confirm, outcome_for
from stress.queries import forecast, looking_ahead, random_query

PART_TOLERANCE = 1e-8  # well below the formula's, so that its safe side shows
# In a and b, with b between 0 and 1 if it divides. Each is monotone in each, so its extremes lie at corners.
FORMULAS = {
    "{a} - {b}": lambda a, b: a - b,
    "3 * {b} - {a} / 2 + 1": lambda a, b: 3 * b - a / 2 + 1,
    "{a} * ({b} - 0.5)": lambda a, b: a * (b - 0.5),
    "{a} / (0.25 + {b})": lambda a, b: a / (0.25 + b),
}
SUMMARIES = {"mean({a})": lambda a, b: (a + b) / 2, "total(2 * {a})": lambda a, b: 2 * (a + b)}


def check_formula(model):
    first = random_query(model, looking_ahead)
    if model.has_covariate:
        first.z = model.random.choice([0.5, 2.0])
    if first.z and model.random.random() < 0.5:
        second, form = replace(first, z=None), "{a} - {b}"
    else:
        second, form = random_query(model, forecast), model.random.choice([*FORMULAS])
    text = form.format(a=first.asked(), b=second.asked())
    return _check([(model, first), (model, second)], text, FORMULAS[form], model.data())


def check_summary(model):
    """The second subject has the first one's earlier rows."""
    if not model.readings:
        return check_formula(model)
    query, other = random_query(model), copy(model)
    other.readings = model.readings[: model.random.randint(1, len(model.readings))]
    first, second = model.data(), other.data()
    data = {name: first[name] + second[name] for name in first}
    data["subject"] = ["A"] * len(model.readings) + ["B"] * len(other.readings)
    form = model.random.choice([*SUMMARIES])
    outcome = _check([(model, query), (other, query)], form.format(a=query.asked()), SUMMARIES[form], data)
    outcome.features.add("means and totals")
    return outcome


def _check(parts, text, function, data):
    (model, first), (_, second) = parts
    outcome, source = outcome_for(model, first, second), model.text() + first.functions()

    def run(text, data, tol):
        answer = answer_in(icm.compile(f"{source}query q = {text}\n").run(data, tol=tol, progress=False)["q"])
        outcome.statuses.append(answer.status)
        return answer

    whole = run(text, data, 1e-6)
    answers = [run(query.asked(), subject.data(), PART_TOLERANCE) for subject, query in parts]
    for (subject, query), answer in zip(parts, answers, strict=True):
        confirm(outcome, partial(compare, subject, query, [answer]))
    outcome.faults += [f"{fault}: {whole} from {answers}" for fault in _faults(whole, answers, function)]
    return outcome


def _faults(whole, answers, function):
    is_impossible = any(each.status == "impossible" for each in answers)
    if is_impossible != (whole.status == "impossible"):
        yield "status"
    if is_impossible or any(np.isinf(each.error) for each in answers):
        return
    corners = product(*(((each.lower, each.error), (each.upper, -each.error)) for each in answers))
    # Each true corner lies between a reported one and that moved inwards by its errors.
    with np.errstate(invalid="ignore"):
        values = np.array(
            [
                [function(a + i * da, b + j * db) for i in (0, 1) for j in (0, 1)]
                for (a, da), (b, db) in corners
            ]
        )
    if np.isnan(values).any():  # as of inf - inf, which the product's own tests cover
        return
    for bound, signed in ((whole.lower, values), (-whole.upper, -values)):
        rounding = 1e-14 * np.abs(values[np.isfinite(values)]).max(initial=1e-200)
        if bound > signed.max(axis=1).min() + rounding:
            yield "UNSAFE formula"
        if bound + whole.error < signed.min() - rounding:
            yield "formula further out than its error"
