"""Other ways to bound the chance of being in an absorbing goal. Each gives both bounds."""

import functools
import itertools
import math
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.integrate import odeint, solve_ivp
from timing import clock, measure

from icthmc_dsl.reference import Reference, interval_operator

ERROR = 1e-6
TOLERANCES = np.logspace(-2, -11, 19)
EXPLICIT, IMPLICIT = ("RK45", "RK23", "DOP853"), ("odeint", "LSODA", "BDF", "Radau")
MOST_IMPLICIT = 2000  # beyond this, factorising a random sparse Jacobian takes minutes


class Overtaken(Exception):
    """A solver has used more time than its best rival."""


def lower_rate(chain):
    """The quickest plain numpy operator for the chain's shape."""
    sources, targets, low, high, size = chain.sources, chain.targets, chain.low, chain.high, chain.size
    if size <= 16:
        return interval_operator(*(chain.matrix(rates).toarray() for rates in (low, high)))

    def apply(values):
        gains = values[targets] - values[sources]
        return np.bincount(sources, np.minimum(low * gains, high * gains), size)

    return apply


def jacobian(chain, values, is_dense):
    rates = np.where(values[chain.targets] > values[chain.sources], chain.low, chain.high)
    exits = np.bincount(chain.sources, rates, chain.size)
    if not is_dense:
        return (chain.matrix(rates) - sparse.diags_array(exits)).tocsc()
    matrix = np.diag(-exits)
    matrix[chain.sources, chain.targets] = rates
    return matrix


def solve(chain, slope, method, tolerance):
    options = {"rtol": tolerance, "atol": tolerance / 10}
    is_banded = chain.size > 16 and np.abs(chain.targets - chain.sources).max() == 1
    is_dense = chain.size <= 100 or method in ("odeint", "LSODA")
    if is_banded and method in ("odeint", "LSODA"):  # three differences give the whole Jacobian
        options |= {"ml": 1, "mu": 1} if method == "odeint" else {"lband": 1, "uband": 1}
    elif method in IMPLICIT:
        options["Dfun" if method == "odeint" else "jac"] = lambda _, u: jacobian(chain, u, is_dense)

    def flow(values):
        if method == "odeint":
            return odeint(slope, values, (0, chain.horizon), tfirst=True, mxstep=10**6, **options)[-1]
        return solve_ivp(slope, (0, chain.horizon), values, method, **options).y[:, -1]

    return [sign * flow(sign * chain.payoff)[chain.start] for sign in (1, -1)]


def tight_reference(chain):
    operator = lower_rate(chain)
    method, tolerance = ("odeint", 1e-12) if chain.size <= MOST_IMPLICIT else ("RK45", 1e-9)
    return measure("the reference", lambda: solve(chain, lambda _, u: operator(u), method, tolerance), 0)


def loosest_tolerance(chain, method, truth, seconds):
    """The first that gives a true error of 1e-6, or None if a try takes longer than `seconds`."""
    operator = lower_rate(chain)

    def slope(_, values):
        if clock() > end:
            raise Overtaken
        return operator(values)

    for tolerance in TOLERANCES:
        end = clock() + seconds
        try:
            with warnings.catch_warnings(action="ignore"):
                if np.abs(np.subtract(solve(chain, slope, method, tolerance), truth)).max() <= ERROR:
                    return tolerance
        except Overtaken:
            break
    return None


def best_scipy(chain, truth, methods=IMPLICIT[:1] + EXPLICIT + IMPLICIT[1:]):
    """Tuning needs the answer, so it is off the clock: no user could do as well."""
    operator, found = lower_rate(chain), []
    for method in methods:
        patience = 0.02 + 3 * min((each.seconds for each in found), default=10)
        if tolerance := loosest_tolerance(chain, method, truth, patience):
            work = functools.partial(solve, chain, lambda _, u: operator(u), method, tolerance)
            found.append(measure(method, work, budget=0.3))
    return min(found, key=lambda each: each.seconds)


def paper(chain, truth, seconds=0.5):
    """Euler steps, halved until the true error is 1e-6 or a run takes `seconds`."""
    operator, step = lower_rate(chain), 1 / chain.fastest_exit
    while True:
        flow = functools.partial(Reference(operator, min, step).lower_flow, duration=chain.horizon)
        found = measure("Euler", lambda f=flow: [s * f(s * chain.payoff)[chain.start] for s in (1, -1)], 0)
        if np.abs(np.subtract(found.answer, truth)).max() <= ERROR or found.seconds > seconds:
            return found
        step /= 2


def automaton(chain):
    """In Storm's text format. Each state jumps to a choice among its row's corners."""
    lines, speed, size = [], float(chain.fastest_exit), chain.size
    for state in range(size):
        labels = " init" * (state == chain.start) + " goal" * bool(chain.payoff[state])
        lines += [f"state {state} !{speed}{labels}", "\taction 0", f"\t\t{size + state} : 1"]
    for state in range(size):
        edges = np.flatnonzero(chain.sources == state)
        lines.append(f"state {size + state} !0")
        ends = zip(chain.low[edges] / speed, chain.high[edges] / speed, strict=True)
        for number, corner in enumerate(itertools.product(*ends)):
            moves = [(state, 1 - math.fsum(corner)), *zip(chain.targets[edges], corner, strict=True)]
            lines += [f"\taction {number}", *(f"\t\t{to} : {p}" for to, p in sorted(moves) if p > 1e-15)]
    choices = sum(line.startswith("\taction") for line in lines)
    head = "@type: Markov Automaton\n@parameters\n\n@reward_models\n\n"
    return f"{head}@nr_states\n{2 * size}\n@nr_choices\n{choices}\n@model\n" + "\n".join(lines) + "\n"


@functools.cache  # the settings can be given only once
def _storm():
    try:
        from stormpy import developer
    except ImportError:
        raise SystemExit('Storm is missing: pip install -e ".[benchmark]"') from None
    developer.set_from_exploded_string(["--timebounded:absolute", "--timebounded:precision", str(ERROR)])
    return developer


def storm(chain):
    """Building the automaton is off the clock, as compiling our model is."""
    api = _storm()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "chain.drn")).write_text(automaton(chain))
        model = api.build_explicit_drn_model(str(path))
    environment = api.EnvironmentBuilder.build_environment()
    asked = [api.parse_properties(f'P{end}=? [F<={chain.horizon} "goal"]')[0] for end in ("min", "max")]
    tasks = [api.CheckTask(each.get_raw_formula(), True) for each in asked]

    def bounds():
        return [api.verify_with_sparse_engine(environment, model, task)[chain.start].value for task in tasks]

    return measure("Storm", bounds, budget=0.5)
