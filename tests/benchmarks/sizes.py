"""Start-up, growth with the size of the work, and the largest runs."""

import contextlib
import io
import os
import tempfile
import tracemalloc
from pathlib import Path

import traces
from command import icm_process, python, saved, through_command
from timing import Row, Timing, check, duration, measure

import icthmc_dsl as icm
from icthmc_dsl.cli import main

PUMP = Path(__file__).parents[2] / "examples" / "pump.icm"
QUEUE = """states q[0..{last}]
rate q[i] -> q[i + 1] in [0.9, 1.1] for i in 0..{last} - 1
rate q[i] -> q[i - 1] in [1.2, 1.4] for i in 1..{last}
initial q[0] = 1
function waiting {{ q[i]: i / (i + 5) for i in 0..{last} }}
query load = E(waiting at 10)
"""


def startup(_):
    commands = (
        lambda: python("-c", "import numba"),
        lambda: icm_process("run", PUMP),
        lambda: icm_process("lint", PUMP),
    )
    rounds = [[command().seconds for command in commands] for _ in range(8)]
    peer, *ours = map(min, zip(*rounds, strict=True))
    for name, seconds, most in zip(("run", "lint"), ours, (4, 1), strict=True):
        times = "", duration(seconds), f"`import numba` {duration(peer)}"
        result = f"{seconds / peer:.2g}x the time", f"at most {most}x", seconds <= most * peer
        yield Row(f"`icm {name} examples/pump.icm`", *times, *result)


def cold(_):
    with tempfile.TemporaryDirectory() as cache:
        process = icm_process("run", PUMP, environment=os.environ | {"NUMBA_CACHE_DIR": cache})
    explains, seconds = "Compiling" in process.messages, duration(process.seconds)
    result = f"{seconds}, and {'says' if explains else 'does not say'} why"
    yield Row("The first run ever", "", seconds, "", result, "under 20 s", explains and process.seconds < 20)


def cost(text, data=None):
    """The command's time and peak allocation from files to a file, without the start-up that hides growth."""
    with saved(text, data) as arguments, contextlib.redirect_stderr(io.StringIO()) as messages:
        if main(arguments):
            raise SystemExit(messages.getvalue())
        seconds = measure("icm run", lambda: main(arguments), budget=2).seconds
        tracemalloc.start()
        main(arguments)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return seconds, peak


def growth(seed):
    def of_study(study):
        return study.text(), study.data

    works = {
        "rows, from 2,000": lambda k: of_study(traces.mixing(seed, 2000 * k)),
        "subjects, from 200": lambda k: of_study(traces.cohort(seed, 200 * k, 900 * k)),
        "transitions, from 20,000": lambda k: [QUEUE.format(last=10_000 * k)],
    }
    for name, work in works.items():
        (before, least), (after, most) = cost(*work(1)), cost(*work(10))
        times, ratios = f"{duration(before)}, then {duration(after)}", (after / before, most / least)
        result = "{:.1f}x the time, {:.1f}x the memory".format(*ratios)
        yield Row(f"10x the {name}", "", times, "", result, "at most 13x", max(ratios) <= 13)


def in_memory(name, timing, gigabytes):
    return Row(name, "", duration(timing.seconds), "", f"{gigabytes:.2g} GB", "under 2 GB", gigabytes < 2)


def million_rows(seed):
    study = traces.one_way(seed, 1_000_000)
    timing, gigabytes = through_command(study.text(), study.data)
    traces.check_encloses(timing.answer, traces.precise_answers(study, *traces.forward_pass(study)))
    yield in_memory("Filter trace, one-way, a million rows", timing, gigabytes)


def million_states(_):
    timing, gigabytes = through_command(QUEUE.format(last=999_999))
    short = icm.compile(QUEUE.format(last=999)).run(progress=False)  # the far states are out of reach
    check(timing, Timing("a queue of 1,000", 0, traces.bounds(short)), 1e-6)
    yield in_memory("A queue of a million states", timing, gigabytes)
