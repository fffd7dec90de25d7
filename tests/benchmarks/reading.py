"""A table of a million rows to log-likelihoods. Each file is read by a new process, for its peak memory."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROWS = 1_000_000
MODEL = "states ok, bad\nunit day\nstart first\noutput y {\nok: Normal(0, 1)\nbad: Normal(3, 1)\n}"


def write(path, kind):
    minutes, readings = np.arange(ROWS), np.random.default_rng(0).normal(size=ROWS)
    times = np.datetime64("2020-01-01T00:00") + minutes if kind == "dates" else (minutes / 1440).round(5)
    with path.open("w") as file:
        for row in [("subject", "time", "y")], zip(minutes // 100, times, readings.round(4), strict=True):
            lines = (f"{subject},{moment},{y}\n" for subject, moment, y in row)
            table = str.maketrans(",.", ";,") if kind == "semicolons" else {}
            file.writelines(line.translate(table) for line in lines)


def read(path):
    from icthmc_dsl.analysis import analyse
    from icthmc_dsl.data import gather

    specification, start, processor = analyse(MODEL), time.perf_counter(), time.process_time()
    assert len(gather(specification, path).cohort.times) == ROWS
    seconds, processor = time.perf_counter() - start, time.process_time() - processor
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{path.stem}: {seconds:.1f} s ({processor:.1f} s of processor time), {megabytes:.0f} MB")


if __name__ == "__main__" and sys.argv[1:]:
    read(Path(sys.argv[1]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("commas", "semicolons", "dates"):
            write(path := Path(folder, f"{kind}.csv"), kind)
            subprocess.run([sys.executable, __file__, path], check=True)
