"""What the benchmarks share. Each runs as a script: `python tests/benchmarks/NAME.py`.

Time every method with `measure`, in one run, and give the results to `compare`.
"""

import time
from typing import Any, NamedTuple

import numpy as np


class Timing(NamedTuple):
    name: str
    seconds: float
    answer: Any


def measure(name, work, budget=1.0):
    """The best time of as many calls as fit in `budget` seconds, and at least one."""
    times = []
    while not times or sum(times) < budget:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return Timing(name, min(times), answer)


def compare(ours, peer, within):
    """Print the ratio of two times, unless the answers differ by more than `within`."""
    difference = np.abs(np.subtract(ours.answer, peer.answer)).max()
    if not difference <= within:
        raise SystemExit(f"{peer.name} gives {peer.answer}, but {ours.name} gives {ours.answer}")
    print(
        f"{peer.name}: {peer.seconds:.3g} s, {peer.seconds / ours.seconds:,.0f} times the "
        f"{ours.seconds * 1000:.3g} ms of {ours.name} (answers differ by {difference:.1e})",
        flush=True,
    )
