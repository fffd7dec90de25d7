"""What the benchmarks share. Each runs as a script: `python tests/benchmarks/NAME.py`.

Time every method with `measure`, in one run, and give the results to `compare`.
"""

import os
import time
from typing import Any, NamedTuple

import numpy as np

# Processor time is the default, because other work on the machine distorts it less.
USES_WALL_TIME = os.environ.get("BENCHMARK_CLOCK") == "wall"
clock = time.perf_counter if USES_WALL_TIME else time.process_time


class Row(NamedTuple):
    """One line of the table that run_all.py prints."""

    work: str
    python: str
    command: str
    peers: str
    result: str
    target: str
    is_met: bool


class Timing(NamedTuple):
    name: str
    seconds: float
    answer: Any


def measure(name, work, budget=1.0, setup=None):
    """The best time of as many calls as fit in `budget` seconds, and at least one.

    `setup` runs before each call, off the clock, and `work` is given its result.
    """
    times, end = [], time.perf_counter() + budget
    while not times or time.perf_counter() < end:
        arguments = [setup()] if setup else []
        start = clock()
        answer = work(*arguments)
        times.append(clock() - start)
    return Timing(name, min(times), answer)


def check(ours, peer, within):
    """Stop unless two answers agree."""
    difference = np.abs(np.subtract(ours.answer, peer.answer)).max()
    if not difference <= within:
        raise SystemExit(f"{peer.name} gives {peer.answer}, but {ours.name} gives {ours.answer}")
    return difference


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def compare(ours, peer, within):
    """Print the ratio of two times, unless the answers differ by more than `within`."""
    difference = check(ours, peer, within)
    ratio = peer.seconds / ours.seconds
    print(
        f"{peer.name}: {peer.seconds:.3g} s, {ratio:,.{int(ratio < 10)}f} times the "
        f"{ours.seconds * 1000:.3g} ms of {ours.name} (answers differ by {difference:.1e})",
        flush=True,
    )
