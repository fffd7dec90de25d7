"""`likeliest(path at t)` on 1,000 and 10,000 rows, beside Viterbi's algorithm in numpy with scipy's expm."""

import numpy as np
from scipy.linalg import expm
from timing import check, duration, measure

import icthmc_dsl as icm

MODEL = """
states a, b, c
rate a -> b = 0.5 +- {0}%
rate b -> a = 0.3 +- {0}%
rate b -> c = 0.4 +- {0}%
rate c -> a = 0.2 +- {0}%
initial a = 1
output y {{ a: Normal(0, 0.8), b: Normal(1, 0.8), c: Normal(2, 0.8) }}
query path = likeliest(path at t) for t in observations
"""
GENERATOR = np.array([[-0.5, 0.5, 0], [0.3, -0.7, 0.4], [0.2, 0, -0.2]])


def viterbi(table):
    gaps, gap = np.unique(np.diff(table["time"], prepend=0), return_inverse=True)
    steps = np.log(expm(GENERATOR * gaps[:, None, None]))[gap]
    steps -= ((table["y"][:, None, None] - np.arange(3)) / 0.8) ** 2 / 2
    score, back = np.array([0, -np.inf, -np.inf]), []
    for step in steps:
        sums = score[:, None] + step
        back.append(sums.argmax(axis=0))
        score = sums.max(axis=0)
    path = [score.argmax()]
    for pointers in back[:0:-1]:
        path.append(pointers[path[-1]])
    return path[::-1]


def first_path(model, table):
    return ["abc".index(state) for state in next(model.run(table, jobs=1)["path"].iter_paths())]


def main():
    random = np.random.default_rng(0)
    precise, wide = icm.compile(MODEL.format(0)), icm.compile(MODEL.format(10))
    first_path(wide, {"time": [1, 2], "y": [0, 1]})  # loads the engine
    for spacing in ("equal", "distinct"):
        for count in (1_000, 10_000):
            gaps = np.ones(count) if spacing == "equal" else random.uniform(0.5, 1.5, count)
            table = {"time": gaps.cumsum(), "y": random.normal(1, 1.2, count)}
            peer = measure("numpy", lambda table=table: viterbi(table))
            ours = measure("precise", lambda table=table: first_path(precise, table))
            check(ours, peer, within=0)
            imprecise = measure("+- 10%", lambda table=table: first_path(wide, table))
            times = ", ".join(f"{each.name} {duration(each.seconds)}" for each in (peer, ours, imprecise))
            print(f"{count:,} rows, {spacing} gaps: {times}")


if __name__ == "__main__":
    main()
