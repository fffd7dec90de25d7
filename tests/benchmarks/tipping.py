"""A tipping point beside the probability inside it.

    python tests/benchmarks/tipping.py

The probability is bounded with each rate 20% either side of its estimate. The time of a run includes that of
reading its table.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from prism_models import plant
from timing import duration, measure

import icthmc_dsl as icm

WEAR = """
states ok, worn, failed
rate ok -> worn = 0.03 +- 20%
rate worn -> ok = 0.01 +- 20%
rate worn -> failed = 0.02 +- 20%
initial ok = 1
output y { ok: Normal(0, 1), worn: Normal(2, 1), failed: Constant(9) }
"""
AGEING = WEAR.replace("0.02 +-", "0.01 * exp(0.03 * time) +-")
RISK = "P(failed at 60) <= 0.7"
GAIN = "P(worn at 40) - P(worn at 10) >= 0.05"


def readings(subjects, rows):
    return {
        "subject": np.arange(subjects).repeat(rows),
        "time": np.tile(np.linspace(1, 20, rows), subjects),
        "y": np.random.default_rng(0).normal(0.7, 1, subjects * rows),
    }


def main():
    print("| Model | Median k | Probability | Tipping point | Ratio |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "plant.prism"
        path.write_text(plant(10_000))
        system = f'import "{path}"\nspread 20%\nset first = where m0 > 0\n'
        for name, text, query, table in (
            ("3 states, 10 readings", WEAR, RISK, readings(1, 10)),
            ("2,000 such subjects", WEAR, RISK, readings(2000, 10)),
            ("200 of them, with a rate that follows time", AGEING, RISK, readings(200, 10)),
            ("A comparison under constant rates", WEAR + "assume constant rates\n", GAIN, None),
            ("An imported plant, about 10,000 states", system, "P(first at 10) <= 0.006", None),
            ("The same, far from its threshold", system, "P(first at 10) <= 0.15", None),
        ):
            times = []
            for asked in (query, f"tipping({query})"):
                model = icm.compile(f"{text}query q = {asked}")
                timing = measure(name, partial(model.run, table, jobs=1, progress=False), budget=2)
                assert np.all(timing.answer["q"].status == "ok")
                times.append(timing.seconds)
            factor = np.median(timing.answer["q"].lower)
            cells = name, f"{factor:.3g}", *map(duration, times), f"{times[1] / times[0]:.1f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
