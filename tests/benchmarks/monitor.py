"""The cost of a live reading and of a query after it, as the record grows to 100,000 readings."""

import sys
import time

import numpy as np
from timing import compare, measure

import icthmc_dsl as icm

MODEL = """
states a, b, c
rate a -> b in [0.4, 0.6]
rate b -> a in [0.3, 0.5]
rate b -> c in [0.2, 0.3]
rate c -> a in [0.5, 0.7]
initial a = 1
output y { a: Normal(0, 1), b: Normal(2, 1), c: Normal(4, 1) }
"""
QUERY, BLOCK = "P(c at last + 1)", 500


def bounds(result):
    return result.lower, result.upper


def main(count):
    model, readings = icm.compile(MODEL), np.random.default_rng(0).normal(1.5, 1.8, count).tolist()
    monitor, first = model.monitor(), None
    monitor.query(QUERY)
    for end in (2 * BLOCK, count // 10, count):
        for index in range(len(monitor), end - BLOCK):
            monitor.observe(index, y=readings[index])
        monitor.query(QUERY)
        seconds = np.zeros(2)
        for index in range(end - BLOCK, end):
            began = time.process_time()
            monitor.observe(index, y=readings[index])
            observed = time.process_time()
            monitor.query(QUERY)
            seconds += observed - began, time.process_time() - observed
        first = first or seconds.sum()
        observe, query = 1000 * seconds / BLOCK
        print(f"{end:,}: observe {observe:.2f} ms, query {query:.2f} ms, ratio {seconds.sum() / first:.2f}")
    table = {"time": np.arange(count), "y": np.array(readings)}
    live = measure("the monitor", lambda: bounds(monitor.query(QUERY)))
    compare(live, measure("a batch run", lambda: bounds(model.query(QUERY, table))), within=1e-6)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
