"""What polytope rows cost: beside intervals, beside one cvxpy solve at a time, and to compile.

python tests/benchmarks/polytopes.py [narrow] [wide] [large]
"""

import subprocess
import sys

import numpy as np
from scipy.integrate import solve_ivp
from timing import compare, measure

import icthmc_dsl as icm

STATES, READINGS = 5, 1000
TARGETS, CONSTRAINTS = 40, 10


def narrow_model(kind):
    """Each row's rates within 20% of a centre: the whole box, the box cut twice, or 6 of its corners."""
    random = np.random.default_rng(0)
    lines = [f"states s[0..{STATES - 1}]", "initial s[0] = 1"]
    lines.append(f"output y {{ s[i]: Normal(i, 1) for i in 0..{STATES - 1} }}")
    for x in range(STATES):
        targets, centre = [f"s[{y}]" for y in range(STATES) if y != x], random.uniform(0.1, 0.5, STATES - 1)
        corners = centre * random.choice([0.8, 1.2], (6, STATES - 1))
        if kind == "hulls":
            points = ", ".join(str(tuple(corner)) for corner in corners.round(4).tolist())
            lines.append(f"rate s[{x}] -> ({', '.join(targets)}) in hull({points})")
            continue
        lines += [f"rate s[{x}] -> {y} = {c:.3f} +- 20%" for y, c in zip(targets, centre, strict=True)]
        if kind == "constraints":
            lines.append(f"constraint {0.95 * centre.sum():.3f} <= exit(s[{x}]) <= {1.05 * centre.sum():.3f}")
            first, second = (f"rate(s[{x}] -> {y})" for y in targets[:2])
            lines.append(f"constraint {first} <= {1.1 * centre[0] / centre[1]:.2f} * {second}")
    return "\n".join([*lines, "query now = P(s[2] at t | data until t) for t in observations"])


def narrow():
    random = np.random.default_rng(1)
    data = {"time": np.cumsum(random.uniform(0.5, 1.5, READINGS))}
    data["y"] = random.integers(STATES, size=READINGS) + random.normal(size=READINGS)
    seconds = {}
    for kind in ("intervals", "constraints", "hulls"):
        model = icm.compile(text := narrow_model(kind))
        assert model.run(data, progress=False).count("ok") == READINGS  # also loads the kernels
        fresh = measure(kind, lambda text=text: icm.compile(text).run(data, progress=False))
        warm = measure(kind, lambda model=model: model.run(data, progress=False))
        seconds[kind] = np.array([fresh.seconds, warm.seconds])
        ratios = seconds[kind] / seconds["intervals"]
        print(
            f"filter trace, {kind}: {fresh.seconds:.3g} s from the text ({ratios[0]:.1f} times intervals), "
            f"{warm.seconds:.3g} s to run again ({ratios[1]:.1f} times)",
            flush=True,
        )


def wide():
    import cvxpy

    random = np.random.default_rng(0)
    weights = random.integers(1, 10, (CONSTRAINTS, TARGETS))
    most = (0.05 * weights.sum(axis=1)).round(2)
    back, payoff = random.uniform(0.2, 2, TARGETS).round(2), random.random(TARGETS + 1).round(2)
    lines = [f"states s[0..{TARGETS}]", f"rate s[0] -> s[i] in [0.01, 0.2] for i in 1..{TARGETS}"]
    lines += [f"rate s[{y}] -> s[0] = {rate}" for y, rate in enumerate(back, 1)]
    for row, end in zip(weights, most, strict=True):
        total = " + ".join(f"{weight} * rate(s[0] -> s[{y}])" for y, weight in enumerate(row, 1))
        lines.append(f"constraint {total} <= {end}")
    lines.append(f"function f {{ {', '.join(f's[{x}]: {value}' for x, value in enumerate(payoff))} }}")
    text = "\n".join([*lines, "initial s[0] = 1", "query mean = E(f at 2)"])

    rates, cost = cvxpy.Variable(TARGETS, bounds=[0.01, 0.2]), cvxpy.Parameter(TARGETS)
    problem = cvxpy.Problem(cvxpy.Minimize(cost @ rates), [weights @ rates <= most])

    def slope(_, u):
        cost.value = u[1:] - u[0]
        return np.append(problem.solve(solver=cvxpy.HIGHS), back * (u[0] - u[1:]))

    def with_cvxpy():
        return [s * solve_ivp(slope, (0, 2), s * payoff, rtol=1e-8, atol=1e-10).y[0, -1] for s in (1, -1)]

    def with_engine(model):
        result = model.run(progress=False)["mean"]
        return result.lower, result.upper

    with_engine(model := icm.compile(text))
    peer = measure("cvxpy inside solve_ivp", with_cvxpy)
    compare(measure("compile and run", lambda: with_engine(icm.compile(text))), peer, within=2e-6)
    compare(measure("running again", lambda: with_engine(model)), peer, within=2e-6)


QUEUE = """
const N = 10
states q[0..N - 1]
rate q[i] -> q[i + 1] in [0.8, 1.2] for i in 0..N - 2
rate q[i] -> q[i - 1] = 1.1 +- 10% for i in 1..N - 1
constraint rate(q[i] -> q[i + 1]) <= rate(q[i] -> q[i - 1]) for i in 1..N - 2
initial q[0] = 1
output presses { q[i]: Poisson(0.5 + i / 2) for i in 0..N - 1 }
observe presses = 1 at 5
set backlog = {q[5..N - 1]}
query swamped = P(backlog at 10)
"""
# A process of its own, so that imports count and the peak memory is this model's.
COMPILE = """
import pathlib, re, sys, time
start = time.perf_counter()
import icthmc_dsl as icm
icm.compile(sys.argv[1], {"N": sys.argv[2]})
peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
print(f"compile {int(sys.argv[2]):,} states: {time.perf_counter() - start:.2f} s, {peak / 1024:.0f} MB")
"""


def large():
    for states in (10_000, 100_000):
        subprocess.run([sys.executable, "-c", COMPILE, QUEUE, str(states)], check=True)


if __name__ == "__main__":
    parts = {"narrow": narrow, "wide": wide, "large": large}
    for name in sys.argv[1:] or parts:
        parts[name]()
