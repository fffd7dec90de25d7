"""The time of a median wait, beside that of the chance that the wait is over by then.

python tests/benchmarks/quantiles.py
"""

from functools import partial

import numpy as np
import pandas as pd
from timing import duration, measure

import icthmc_dsl as icm

MACHINE = """states ok, worn, failed
rate ok -> worn in [0.02, 0.04]
rate worn -> failed in [0.01, 0.03]
initial ok = 1
output y { ok: Normal(0, 1), worn: Normal(2, 1), failed: Constant(9) }
"""
PRECISE = MACHINE.replace("in [0.02, 0.04]", "= 0.03").replace("in [0.01, 0.03]", "= 0.02")
GOMPERTZ = """states alive, failed
covariate age grows
rate alive -> failed in [0.0001 * exp(0.09 * age), 0.0002 * exp(0.09 * age)]
initial alive = 1
"""
QUEUE = """states s[0..200]
set failed = {s[200]}
rate s[i] -> s[i + 1] in [1.5, 2] for i in 0..199
rate s[i] -> s[i - 1] in [0.5, 1] for i in 1..199
initial s[0] = 1
"""


def readings(subjects, each):
    times = np.tile(np.arange(1.0, each + 1), subjects)
    values = np.random.default_rng(0).normal(0.8, 1, len(times))
    return pd.DataFrame({"subject": np.arange(subjects).repeat(each), "time": times, "y": values})


def main():
    icm.compile(f"{MACHINE}query q = P(failed at 1)").run()  # loads the engine
    ages = pd.DataFrame({"subject": np.arange(1000), "time": 0, "age": np.linspace(30, 90, 1000)})
    print("| Work | One probability | The median | Ratio |\n" + "|---" * 4 + "|")
    for name, text, table in (
        ("3 states, one row", MACHINE, readings(1, 10)),
        ("3 states, 2,000 subjects of 10 readings", MACHINE, readings(2000, 10)),
        ("The same, with precise rates", PRECISE, readings(2000, 10)),
        ("A queue of 201 states, one row", QUEUE, None),
        ("Gompertz, one row", GOMPERTZ, ages[:1]),
        ("Gompertz, 1,000 ages", GOMPERTZ, ages),
        ("3 states, one row, constant rates", MACHINE + "assume constant rates", readings(1, 10)),
    ):

        def timed(query, text=text, table=table):
            model = icm.compile(f"{text}\nquery q = {query}")
            return measure(query, partial(model.run, table, jobs=1, progress=False), budget=0.5)

        median = timed("quantile(time until failed, 0.5)")
        found = median.answer.to_frame()
        assert (found.status == "ok").all()
        wait = found[["lower", "upper"]].to_numpy().mean()
        chance = timed(f"P(ever failed during [last, last + {wait:.3g}])")
        ratio = median.seconds / chance.seconds
        print(
            f"| {name} | {duration(chance.seconds)} | {duration(median.seconds)} | {ratio:.1f}x |", flush=True
        )


if __name__ == "__main__":
    main()
