"""Verdicts, likeliest states and paths, quantiles and tipping points, each against the solver."""

import operator
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

import icthmc_dsl as icm
from stress.checks import SEARCH, UNDERFLOW, answer_in, compare, confirm, doubt, outcome_for
from stress.models import names, tidy
from stress.queries import Query, forecast, random_query
from stress.solver import Solver

TOLERANCE = 1e-6
RELATIONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}
MOST_PATHS = 64  # each is tried against its best rivals
MOST_CURVED_PATHS = 9  # the solver is far slower along curves


def ask(model, query, text, outcome):
    compiled = icm.compile(f"{model.text()}{query.functions()}query q = {text}\n")
    result = compiled.run(model.data(), tol=TOLERANCE, progress=False)["q"]
    outcome.statuses += result.columns["status"].tolist()
    return result


def _against_solver(outcome, model, query, faults_by):
    """`faults_by` takes a solver. It is asked only where the solver's values keep their digits."""

    def comparison(is_fine):
        solver = Solver(model, query, is_fine)
        least, most = solver.evidence()
        if (most == 0) != ("impossible" in outcome.statuses) and not np.isnan(most):
            return "impossible", [f"status: {outcome.statuses}, with evidence from {least} to {most}"]
        if not most > UNDERFLOW:
            return "impossible" if most == 0 else "coherence only", []
        is_sharp = set(outcome.statuses) == {"ok"}
        faults = [each for each in faults_by(solver) if is_sharp or "UNSAFE" in each]
        return "both sides" if is_sharp else "safe side", faults

    confirm(outcome, comparison)
    return outcome


def check_verdict(model):
    """The threshold lies at a bound, a hair from it, or well away."""
    query, random = random_query(model), model.random
    outcome = outcome_for(model, query)
    first = answer_in(ask(model, query, query.asked(), outcome))
    near = random.choice([x for x in first[:2] if np.isfinite(x)] or [0.5])
    threshold = near * (1 + random.choice([-1, 1]) * random.choice([0, 1e-12, 1e-7, 1e-5, 0.1]))
    threshold, word = min(threshold, 1) if query.is_probability else threshold, random.choice([*RELATIONS])
    result = ask(model, query, f"{query.asked()} {word} {threshold}", outcome)
    answer = answer_in(result)
    confirm(outcome, partial(compare, model, query, [answer]), model.kind != "large")
    if answer.status != "impossible":
        holds = {RELATIONS[word](bound, threshold) for bound in answer[:2]}
        expected = "undecided" if len(holds) > 1 else "yes" if True in holds else "no"
        is_close = any(abs(bound - threshold) <= 2 * answer.error for bound in answer[:2])
        if result.answer != expected and not (result.answer == "undecided" and is_close):
            outcome.faults.append(f"UNSAFE verdict {result.answer} on {word} {threshold}: {answer}")
    return outcome


def _listed(model, answer):
    return {model.state_names.index(name) for name in answer.split("|")}


def check_likeliest(model):
    times = [0.0, *(each.time for each in model.readings)]
    time = tidy(model.random.choice(times) + model.random.choice([0, 0.5]))
    query = random_query(
        model, lambda *_: Query("likeliest state", f"likeliest(state at {time})", None, None)
    )
    outcome = outcome_for(model, query)
    result, places = ask(model, query, query.asked(), outcome), np.eye(model.size)

    def faults(solver):
        listed = _listed(model, result.answer)
        for x in range(model.size):
            lead = 3 * TOLERANCE + SEARCH if x in listed else TOLERANCE / 2
            rivals = (solver.lower(places[y] - places[x] - lead, time) for y in listed - {x})
            if x in listed and any(each > 0 for each in rivals):
                yield f"s{x} is beaten, but listed in {result.answer}"
            if x not in listed and all(each < 0 for each in rivals):
                yield f"UNSAFE s{x} is unbeaten, but missing from {result.answer}"

    return _against_solver(outcome, model, query, faults)


def _unbeaten(solver, times, factor):
    """The possible paths than which no other is `factor` times as likely under every process."""
    size, places, count = solver.size, np.eye(solver.size), len(times)

    @cache
    def step(k, gain, y, loss, x):
        return solver.step(gain * places[y] - loss * places[x], times[k - 1] if k else None, times[k])

    least = np.array([[step(k, 1, y, 0, y) for y in range(size)] for k in range(count)])  # step, to, from
    most = -np.array([[step(k, 0, x, 1, x) for x in range(size)] for k in range(count)])
    best = np.ones((count, size))  # the greatest lower weight of a way on from each row and state
    for k in range(count - 1, 0, -1):
        best[k - 1] = (least[k] * best[k][:, None]).max(axis=0)
    paths = product(range(size), repeat=count)
    possible = [path for path in paths if most[range(count), path, (0, *path[:-1])].all()]
    shared = sum(len({path[: k + 1] for path in possible}) == 1 for k in range(count))  # steps, which cancel
    for path in possible:
        before = (0, *path[:-1])
        lows, highs = (each[range(count), path, before] for each in (least, most))
        leads = (
            step(k, best[k, y], y, factor * highs[k + 1 :].prod(), path[k])[before[k]]
            for k in range(count)
            for y in range(size)
            if y != path[k] and lows[shared:k].all()
        )
        if not any(lead > 0 for lead in leads):
            yield path


def check_paths(model):
    while model.size ** len(model.readings) > (MOST_CURVED_PATHS if model.has_curves else MOST_PATHS):
        model.readings.pop()
    if not model.readings:
        return check_likeliest(model)
    query = Query("likeliest path", "likeliest(path at t)", None, None)
    outcome, times = outcome_for(model, query), [each.time for each in model.readings]
    result = ask(model, query, f"{query.body} for t in observations", outcome)

    def faults(solver):
        listed = {(k, x) for k, each in enumerate(result.columns["answer"]) for x in _listed(model, each)}
        surely, perhaps = (
            set(_unbeaten(solver, times, factor)) for factor in (1 - 1e-8, 1 + 101 * TOLERANCE)
        )
        paths = {tuple(map(model.state_names.index, path)) for path in result.iter_paths()}
        if surely - paths or {visit for path in surely for visit in enumerate(path)} - listed:
            yield f"UNSAFE unbeaten paths {surely} are missing from {paths} or {listed}"
        if listed - {visit for path in perhaps for visit in enumerate(path)}:
            yield f"{listed} has states on none of {perhaps}"

    return _against_solver(outcome, model, query, faults)


def check_quantile(model):
    mask, level = model.some_states(), model.random.choice([0.013, 0.37, 0.61, 0.987])

    def quantile(_, last):
        return Query("quantile", f"quantile(time until {names(mask)} after {last}, {level})", None, None)

    query = random_query(model, quantile)
    outcome = outcome_for(model, query)
    answer = answer_in(ask(model, query, query.asked(), outcome))

    def faults(solver):
        def excess(sign, wait):
            """It has the sign of the least, or the greatest, chance to have arrived less the level."""
            end = solver.last + wait if wait < np.inf else solver.settled + solver.for_ever()
            table = np.outer([0, 1], np.ones(model.size)) - level
            return sign * solver.lower(sign * table, end, [(mask, solver.last, end)])

        lower, upper, error, _ = answer
        hair = 1000 * doubt(solver)
        if lower > 0 and excess(-1, lower * (1 - hair)) > 0:
            yield f"UNSAFE lower bound: {answer}"
        if upper < np.inf and excess(1, upper * (1 + hair)) < 0:
            yield f"UNSAFE upper bound: {answer}"
        if lower < np.inf and excess(-1, (lower + error) * (1 + hair)) < 0:
            yield f"lower bound further out than its error: {answer}"
        if upper > error and excess(1, (upper - error) * (1 - hair)) > 0:
            yield f"upper bound further out than its error: {answer}"

    return _against_solver(outcome, model, query, faults)


def _spread(model, factor):
    def box(row):
        corners = np.array(list(product([1 / factor, factor], repeat=len(row.targets))))
        return replace(row, vertices=corners * row.vertices, shapes=row.shapes.repeat(len(corners), axis=0))

    spread = copy(model)
    spread.rows = list(map(box, model.rows))
    return spread


def check_tipping(model):
    """The model's rates must be precise."""
    query = random_query(model, forecast)
    outcome = outcome_for(model, query)
    at_estimates = answer_in(ask(model, query, query.asked(), outcome))
    sign, share = model.random.choice([1, -1]), model.random.choice([0.01, 0.1, 0.3])
    near = np.nan_to_num(at_estimates[sign < 0])
    threshold = round(near + share * ((sign < 0) - near), 6)  # towards 0 from the lower bound, or towards 1
    result = ask(model, query, f"tipping({query.asked()} <= {threshold})", outcome)
    answer = answer_in(result)

    def faults(solver):
        side = -1 if result.answer == "yes" else 1

        def margin(factor, slack):
            spread = Solver(_spread(model, factor), query, solver.is_fine)
            payoff, time, _ = query.payoff(spread, side)
            return spread.lower(payoff - side * threshold + slack, time)

        if result.answer == "undecided":
            if not at_estimates.lower - 3 * TOLERANCE <= threshold <= at_estimates.upper + 3 * TOLERANCE:
                yield f"undecided at {threshold}, beside {at_estimates}"
            return
        if margin(min(answer.lower, 1e6), doubt(solver)) < 0:
            yield f"UNSAFE {result.answer} fails before {answer}"
        if answer.upper < np.inf and margin(answer.upper, -SEARCH) > 0:
            yield f"UNSAFE {result.answer} stands beyond {answer}"

    return _against_solver(outcome, model, query, faults)
