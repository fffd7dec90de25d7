"""`fit` beside msm on seven models of msm's own data, and then on ever larger simulated cohorts."""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from command import icm_process
from msm_fits import TIMED, agreement, fit_with_msm, table_and_fit
from timing import USES_WALL_TIME, duration, measure

import icthmc_dsl as icm

sys.path.append(str(Path(__file__).parents[1]))
from stress.coverage import DESIGNS

CALLS = 5  # of each program, whose best counts


def beside_msm(folder):
    """Both have the table in memory, start from the same values, and give limits."""
    ratios = []
    for name, text in TIMED.items():
        fit_with_msm(folder, [name], CALLS)
        table, theirs = table_and_fit(folder, name)

        def fit(text=text, table=table):
            return icm.compile(text).fit(table, progress=False)

        ours = min((measure(name, fit, budget=0) for _ in range(CALLS)), key=lambda each: each.seconds)
        seconds = theirs.estimate["wall" if USES_WALL_TIME else "processor"]
        ratios.append(seconds / ours.seconds)
        print(
            f"{name}: msm {duration(seconds)}, {ratios[-1]:.1f} times our {duration(ours.seconds)};"
            f" {agreement(name, ours.answer, theirs)}",
            flush=True,
        )
    print(f"geometric mean {geometric_mean(ratios):.1f} (target 10), worst {min(ratios):.1f} (target 2)")


def growth(folder):
    """The whole command, with its start and the reading of the file."""
    model, data = Path(folder, "model.icm"), Path(folder, "data.csv")
    for name, design in DESIGNS.items():
        model.write_text(design.text)
        for subjects in (1000, 10_000, 100_000):
            table = design.table(np.random.default_rng(0), subjects)
            table.to_csv(data, index=False)
            arguments = ("fit", model, "--data", data, "--jobs", "1")
            if subjects == 1000:
                icm_process(*arguments)  # may compile the kernels
            process = icm_process(*arguments)
            print(
                f"{name}, {subjects:,} subjects and {len(table):,} rows:"
                f" {duration(process.seconds)}, {process.gigabytes:.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for part in sys.argv[1:] or ["msm", "growth"]:
            {"msm": beside_msm, "growth": growth}[part](temporary)
