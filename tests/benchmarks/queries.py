"""Events, totals, waits and the long run, beside plain scipy.

    python tests/benchmarks/queries.py [kinds] [conjunction] [network]

Each time is for both bounds, and includes planning but not compiling the model.
"""

import sys

import numpy as np
from scipy import sparse
from scipy.integrate import solve_ivp
from scipy.sparse.linalg import spsolve
from timing import measure

import icthmc_dsl as icm

UP, DOWN = (0.9, 1.1), (1.2, 1.4)
QUEUE = f"""
const N = 9
states q[0..N]
set full = {{q[i] for i in 0..N if i > N / 2}}
rate q[i] -> q[i + 1] in {list(UP)} for i in 0..N - 1
rate q[i] -> q[i - 1] in {list(DOWN)} for i in 1..N
initial q[floor(N / 2)] = 1
"""

# Two kinds of call share 99 lines. Their arrival rates lie in a triangle, and each call ends at rate 1.
LINES, ARRIVALS = 99, ((40, 50), (50, 40), (48, 48))
NETWORK = f"""
const C = {LINES}
states g[i, j] for i in 0..C, j in 0..C - i
set blocked = {{g[i, C - i] for i in 0..C}}
rate g[i, j] -> (g[i + 1, j], g[i, j + 1]) in hull{ARRIVALS} for i in 0..C - 1, j in 0..C - 1 - i
rate g[i, j] -> g[i - 1, j] = i for i in 1..C, j in 0..C - i
rate g[i, j] -> g[i, j - 1] = j for i in 0..C, j in 1..C - i
initial g[0, 0] = 1
"""


def with_engine(text, query, **constants):
    model = icm.compile(f"{text}query q = {query}", constants=constants)

    def bounds():
        result = model.run(progress=False)["q"]
        return result.lower, result.upper

    return measure(query, bounds)


def report(label, ours, peer):
    if not np.allclose(ours.answer, peer.answer, rtol=3e-6, atol=3e-6):
        raise SystemExit(f"{peer.name} gives {peer.answer}, but {ours.name} gives {ours.answer}")
    print(f"{label}: {ours.seconds:.3g} s; {peer.name}: {peer.seconds:.3g} s", flush=True)


def best_rates(values):
    rises = np.diff(values)
    return np.where(rises < 0, UP[1], UP[0]), np.where(rises > 0, DOWN[1], DOWN[0]), rises


def drift(values):
    up, down, rises = best_rates(values)
    return np.append(up * rises, 0) - np.append(0, down * rises)


def flow(slope, values, duration):
    return solve_ivp(lambda _, u: slope(u), (0, duration), values, rtol=1e-8, atol=1e-9).y[:, -1]


def policy_iteration(reward, discount, moving):
    values = np.zeros(len(reward))
    while True:
        up, down, _ = best_rates(values)
        jumps = sparse.diags_array(1.0 * moving) @ sparse.diags_array([up, down], offsets=[1, -1])
        matrix = sparse.diags_array(jumps.sum(axis=1) + discount + ~moving) - jumps
        old, values = values, spsolve(matrix.tocsc(), reward * moving)
        if np.allclose(old, values, rtol=1e-9):
            return values


def value_iteration(drift, values, speed):
    """The limit lies between the least and the greatest entry."""
    while np.ptp(values) > 1e-6:
        values = values + drift(values) / speed
    return values


def peers(size):
    """For each query, the peer's name and its lower values of `sign` times the quantity."""
    state = np.arange(size)
    full = 1.0 * (state > (size - 1) / 2)
    return {
        "P(full at 10 and full at 20)": (
            "solve_ivp",
            lambda sign: flow(drift, full * flow(drift, sign * full, 10), 10),
        ),
        "P(ever full during [0, 20])": (
            "solve_ivp",
            lambda sign: flow(lambda u: drift(u) * (1 - full), sign * full, 20),
        ),
        "E(time in full during [0, 20])": (
            "solve_ivp",
            lambda sign: flow(lambda u: drift(u) + sign * full, 0 * full, 20),
        ),
        "E(time in full during [0, infinity] discount 0.1)": (
            "policy iteration",
            lambda sign: policy_iteration(sign * full, 0.1, state >= 0),
        ),
        "E(time until q[0])": (
            "policy iteration",
            lambda sign: policy_iteration(sign + 0 * full, 0, state > 0),
        ),
        "P(q[0] at infinity)": (
            "value iteration",
            lambda sign: value_iteration(drift, sign * (state == 0) * 1.0, 2.6),
        ),
    }


def kinds():
    for size in (10, 1000):
        for query, (name, lower) in peers(size).items():
            ours = with_engine(QUEUE, query, N=size - 1)
            peer = measure(name, lambda f=lower, x=(size - 1) // 2: (f(1)[x], -f(-1)[x]), budget=0.3)
            report(f"{query}, {size} states", ours, peer)


def conjunction():
    for length in (10, 100, 1000):
        query = f"P({' and '.join(f'full at {t / 100}' for t in range(1, length + 1))})"
        print(f"{length} times: {with_engine(QUEUE, query).seconds / length * 1e6:.0f} microseconds each")


def network():
    i, j = np.array([(i, j) for i in range(LINES + 1) for j in range(LINES + 1 - i)]).T
    number, is_free = np.zeros((LINES + 2, LINES + 2), int), i + j < LINES
    number[i, j] = np.arange(len(i))

    def matrix(first, second):
        rates = np.concatenate([first * is_free, second * is_free, i, j]).astype(float)
        targets = np.concatenate([number[i + 1, j], number[i, j + 1], number[i - 1, j], number[i, j - 1]])
        jumps = sparse.csr_array((rates, (np.tile(number[i, j], 4), targets)), (len(i), len(i)))
        return jumps - sparse.diags_array(jumps.sum(axis=1))

    stacked = sparse.vstack([matrix(*point) for point in ARRIVALS], format="csr")

    def bounds(split):
        def least(values):
            return (stacked @ values).reshape(len(ARRIVALS), -1).min(axis=0)

        speed = -split * stacked.min()
        return [sign * value_iteration(least, sign * ~is_free * 1.0, speed).min() for sign in (1, -1)]

    ours = with_engine(NETWORK, "P(blocked at infinity)")
    # The best rates switch, so value iteration has a first-order error in its step.
    for split in (1, 2):
        peer = measure(f"value iteration, step / {split}", lambda each=split: bounds(each), budget=0)
        miss = np.abs(np.subtract(peer.answer, ours.answer)).max()
        print(f"{peer.name}: {peer.seconds:.3g} s, off by {miss:.1e}")
    report(f"a loss network of {len(i)} states", ours, peer)


if __name__ == "__main__":
    with_engine(QUEUE, "P(full at infinity)")  # loads the kernels
    for part in (kinds, conjunction, network):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
