"""What must hold of a seed's answers: among themselves, and against the solver."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import icthmc_dsl as icm
from stress.models import Model
from stress.queries import ENDLESS, random_query
from stress.solver import Solver

ROUNDING = 2e-12  # the solver's own, as a part of the value or of the payoff's range
SEARCH = 1e-9  # what the solver may lose by switching late
CURVES = 1e-9  # in place of ROUNDING, where the solver integrates rates that follow time smoothly
UNDERFLOW = 1e-200


class Answer(NamedTuple):
    lower: float
    upper: float
    error: float
    status: str


@dataclass
class Outcome:
    """`compared` is "both sides", "safe side", "impossible" or "coherence only"."""

    features: set
    faults: list = field(default_factory=list)
    compared: str = "coherence only"
    statuses: list = field(default_factory=list)


def outcome_for(model, *queries):
    features = {f"{model.kind} models", *model.features, *(f"query: {each.kind}" for each in queries)}
    present = {
        "actions": model.actions,
        "covariates": model.has_covariate,
        "exact entries": model.listed.any(),
        "curves in time": model.has_curves,
        "steps in time": model.follows_time and not model.has_curves,
        "jump rewards": any(each.paid is not None for each in queries),
        "with": any(each.z for each in queries),
        "vector outputs": model.family.endswith("vector"),
        "uncertain outputs": model.family.startswith(("imprecise", "uncertain")),
    }
    return Outcome(features | {name for name, is_present in present.items() if is_present})


def answer_in(result, row=0):
    return Answer(*(result.columns[name].tolist()[row] for name in Answer._fields))


def check(seed):
    model = Model(seed)
    return check_query(model, random_query(model))


def check_query(model, query):
    outcome = outcome_for(model, query)

    def ask(compiled, tol):
        results = compiled.run(model.data(), tol=tol, progress=False)
        answers = [answer_in(results[name]) for name in ["q", "mirror"][: 1 + bool(query.mirror)]]
        outcome.statuses += [each.status for each in answers]
        outcome.faults += [fault for each in answers for fault in _alone(each, query, tol)]
        return answers

    compiled = icm.compile(model.text() + query.text())
    usual, *mirror = ask(compiled, 1e-6)
    query.mirror, tol = None, model.random.choice([1e-3, 1e-8, 1e-9])
    other = ask(compiled, tol)[0]
    nests = [("tolerances", usual, other), ("tolerances", other, usual)]
    is_wider = model.random.random() < 0.5  # one of the two, since compiling costs as much as answering
    related = ask(icm.compile((model.wider() if is_wider else model.member()) + query.text()), 1e-6)[0]
    nests.append(("wider set", related, usual) if is_wider else ("member", usual, related))
    for each in mirror:
        whole = float(query.is_probability)
        turned = each._replace(lower=whole - each.upper, upper=whole - each.lower)
        nests += [("conjugacy", usual, turned), ("conjugacy", turned, usual)]
    outcome.faults += [f"{name}: {a} against {b}" for name, a, b in nests if not _holds(a, b, name, query)]
    answers = [usual] if model.kind == "large" else [usual, other]
    confirm(outcome, lambda is_fine: compare(model, query, answers, is_fine), model.kind != "large")
    return outcome


def confirm(outcome, comparison, is_small=True):
    """Note a comparison with the solver. A small model's faults must show in long doubles too."""
    with np.errstate(all="ignore"):
        outcome.compared, faults = comparison(False)
        if faults and is_small:
            outcome.compared, faults = comparison(True)
    outcome.faults += faults


def _range(query):
    return np.ptp(query.values) if query.kind == "mean" else None


def _alone(answer, query, tol):
    lower, upper, error, status = answer
    if status == "impossible":
        return
    if not (lower <= upper and error >= 0) or (query.is_probability and not 0 <= lower <= upper <= 1):
        yield f"order: {answer}"
    scale = (
        _range(query) if query.kind == "mean" else max([1, *(abs(x) for x in answer[:2] if np.isfinite(x))])
    )
    if status != "loose" and error > tol * scale:
        yield f"error above {tol}: {answer}"
    largest = max(abs(x) for x in [0, lower, upper] if np.isfinite(x))
    if status != "loose" and query.keeps_digits and error > max(1.01e-3 * largest, 1.01e-15):
        yield f"leading digits lost: {answer}"


def _holds(outer, inner, name, query):
    """Whether the true bounds of `inner` can lie within the reported ones of `outer`."""
    if "impossible" in (outer.status, inner.status):
        return inner.status == "impossible"
    for sign, out, within in ((1, outer.lower, inner.lower), (-1, outer.upper, inner.upper)):
        # A member's rates are rounded, and so is 1 - p.
        slack = {
            "member": 1e-12 * np.nan_to_num(abs(within), posinf=0),
            "conjugacy": 3e-16 * query.is_probability,
        }
        if sign * out > sign * within + inner.error + slack.get(name, 0):
            return False
    return True


def compare(model, query, answers, is_fine):
    """How far the comparison could go, and its faults."""
    solver = Solver(model, query, is_fine)
    least, most = solver.evidence()
    faults = list(_statuses(model, answers[0], least, most))
    if answers[0].status == "impossible":
        return "impossible", faults
    if not most > UNDERFLOW:
        return "coherence only", faults
    # Over very many jumps the solver cannot tell a small gain from rounding, so it may stay above the least.
    is_sharp = not model.is_extreme or (least > UNDERFLOW and _jumps(solver, query) < 1e5)
    for sign, evidence in ((1, least), (-1, most)):
        judge = (
            _evidence_judge(solver, sign, evidence) if query.payoff is None else _judge(solver, query, sign)
        )
        for answer in answers:
            outside, inside = judge(sign * answer[sign < 0], answer.error, is_sharp)
            if np.isnan(outside) or np.isnan(inside):
                return "coherence only", faults
            side = "lower" if sign > 0 else "upper"
            if outside < -1e-290:
                faults.append(f"UNSAFE {side} bound: {answer}")
            if is_sharp and inside > 0:
                faults.append(f"{side} bound further out than its error: {answer}")
    return "both sides" if is_sharp else "safe side", faults


def _jumps(solver, query):
    if "infinity" in query.body or query.kind in ("wait", "total until"):
        return np.inf
    end = solver.last if query.payoff is None else query.payoff(solver, 1)[1]
    return solver.vertices.max() * (max(end, solver.last) + 1e5 * (query.kind == "total"))


def _statuses(model, answer, least, most):
    expected = "impossible" if most == 0 else "partial" if least == 0 else "ok"
    if model.is_extreme:  # a zero may be an underflow
        is_wrong = most > 0 and answer.status == "impossible"
    else:
        is_wrong = answer.status not in (expected, "loose") and not np.isnan(least + most)
    if is_wrong:
        yield f"status: {answer}, with evidence from {least} to {most}"


def doubt(solver):
    return CURVES if solver.calm else ROUNDING


def _evidence_judge(solver, sign, evidence):
    def judge(bound, error, is_sharp):
        if evidence < UNDERFLOW:
            return float(np.log(UNDERFLOW) + solver.log_scale - bound), 0
        value = sign * (np.log(evidence) + solver.log_scale)
        scale = max(1, abs(value))
        return value - bound + doubt(solver) * scale, value - bound - error - SEARCH * scale

    return judge


def _judge(solver, query, sign):
    """The lower expectation of payoff - mu is at least 0 for mu outside the bound, and below 0 inside."""
    payoff, when, visits = query.payoff(solver, sign)
    payoff = np.asarray(payoff, solver.number)

    def judge(bound, error, is_sharp):
        if np.isinf(bound):
            balance = solver.lower(payoff - np.sign(bound) * np.sqrt(ENDLESS), when, visits)
            return (balance, 0) if bound > 0 and is_sharp else (0, balance if bound < 0 else 0)
        scale = abs(bound) if query.values is None else _range(query)
        scale = np.abs(payoff).max() if scale is None else scale
        outside = solver.lower(payoff - bound + doubt(solver) * scale, when, visits)
        margin = error + SEARCH * scale + 1e-18
        return outside, solver.lower(payoff - bound - margin, when, visits) if is_sharp else 0

    return judge
