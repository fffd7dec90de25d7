"""Whole processes, with their time and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from timing import USES_WALL_TIME, Timing

# A child's peak memory starts from its parent's, so a small process does the launching.
LAUNCHER = """
import json, os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(json.dumps([status, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss]))
"""
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


class Process(NamedTuple):
    seconds: float
    gigabytes: float
    messages: str


def python(*arguments, environment=None, allowed=(0,)):
    command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, check=True, capture_output=True, text=True, env=environment)
    status, wall, processor, peak = json.loads(done.stdout.splitlines()[-1])
    if os.waitstatus_to_exitcode(status) not in allowed:
        raise SystemExit(f"{' '.join(command[4:])} failed:\n{done.stderr}")
    return Process(wall if USES_WALL_TIME else processor, peak * PEAK_UNIT / 1e9, done.stderr)


def icm_process(*arguments, **options):
    return python("-m", "icthmc_dsl.cli", *arguments, **options)


@contextmanager
def saved(model, data=None):
    """The arguments of `icm run` on one core. The last is the file of results.

    `model` is text or a path, and `data` is columns or a path.
    """
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(text := model, str):
            (model := Path(folder, "model.icm")).write_text(text)
        if isinstance(columns := data, dict):
            pd.DataFrame(columns).to_csv(data := Path(folder, "data.csv"), index=False)
        table = ["--data", str(data)] if data else []
        yield ["run", str(model), *table, "--jobs", "1", "--format", "csv", "--output", f"{folder}/out.csv"]


def through_command(model, data=None):
    """The timing, whose answer is every lower and every upper bound, and the peak memory."""
    with saved(model, data) as arguments:
        process = icm_process(*arguments)
        table = pd.read_csv(arguments[-1], usecols=["lower", "upper"])
    return Timing("icm run", process.seconds, table[["lower", "upper"]].to_numpy().T), process.gigabytes
