"""The long run. From tests/: `python -m stress 0 20000`.

It takes `--show`, `--leaps`, `--constant` or `--without PART`.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import icthmc_dsl
from stress.checks import check
from stress.constant import checks, models, queries, report
from stress.leaps import leaps_for
from stress.models import Model
from stress.queries import random_query

SLOW_SECONDS, MOST_SECONDS = 0.5, 2
WARM_UP_SEEDS = range(8)  # they compile the kernels of both kinds of leap
# Each names a file of the engine, a piece of it, and what replaces that piece.
SABOTAGE = {
    "correction": ("flow/corrected_step.py", "scratch.totals[state, LOW] -= low", "pass"),
    "residual": ("residual/proof.py", "worst.sum(axis=1) / POINTS", "np.zeros(3)"),
    "switch-proof": (
        "flow/switches.py",
        "if rate_set.first_block == rate_set.last_block:",
        "if degree >= 0:",
    ),
}


def _give_up(*_):
    raise TimeoutError


def _tally(seed):
    """Print what deserves a look, and return the words to count."""
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        outcome = check(seed)
    except TimeoutError as error:
        frames, trace = [], error.__traceback__
        while trace:
            frames, trace = [*frames, trace.tb_frame.f_code.co_name], trace.tb_next
        label = "out of time in the " + ("solver" if "compare" in frames else "product")
        print(seed, label, flush=True)
        return [label]
    except Exception as error:
        print(seed, "raised", repr(error)[:300], flush=True)
        return ["raised"]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    kind, query, _ = outcome.labels
    notes = ["loose"] * ("loose" in outcome.statuses) + ["slow"] * (outcome.seconds > SLOW_SECONDS)
    if notes or outcome.faults:
        print(seed, kind, query, *notes, *outcome.faults, sep=" | ", flush=True)
    words = ["models", outcome.compared, *(f"{each} rows" for each in outcome.statuses)]
    words += [f"{each} models" for each in notes] + ["faults"] * bool(outcome.faults)
    return [f"query: {query}", *(f"{kind}: {word}" for word in words)]


def run(seeds, tally=_tally):
    """Return whether all held."""
    check(2)  # compile before any clock runs
    signal.signal(signal.SIGPROF, _give_up)
    counts = Counter(word for seed in seeds for word in tally(seed))
    print(*(f"{count:8} {word}" for word, count in sorted(counts.items())), sep="\n")
    return not any(word.endswith(("faults", "raised")) for word in counts)


def run_with_leaps(seeds):
    outcomes = []

    def tally(seed):
        with leaps_for(seed) as taken:
            words = _tally(seed)
        outcomes.extend(taken)
        return words

    for seed in WARM_UP_SEEDS:
        with leaps_for(seed):
            check(seed)
    has_held = run(seeds, tally)
    print(f"{sum(outcomes):8} leaps taken\n{outcomes.count(False):8} leaps left to the steps")
    return has_held and any(outcomes)


def run_without(part, seeds):
    """Run on a copy of the product that lacks one part of its proof. Return whether that is noticed."""
    name, piece, replacement = SABOTAGE[part]
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(Path(icthmc_dsl.__file__).parent, Path(folder, "icthmc_dsl"))
        shutil.copytree(Path(__file__).parents[2] / "grammar", copy / "grammar", dirs_exist_ok=True)
        source = copy / "engine" / name
        assert source.read_text().count(piece) == 1, f"{name} has changed"
        source.write_text(source.read_text().replace(piece, replacement))
        command = [sys.executable, "-m", "stress", *map(str, (seeds.start, seeds.stop, seeds.step))]
        command += ["--leaps"] * name.startswith("residual/")
        paths = os.pathsep.join([folder, str(Path(__file__).parents[1])])
        options = {"env": os.environ | {"PYTHONPATH": paths}, "cwd": folder, "text": True}
        printed = subprocess.run(command, stdout=subprocess.PIPE, **options).stdout
    print(printed)
    tripped = sum("UNSAFE" in line for line in printed.splitlines())
    print(f"{tripped:8} models with an unsafe bound")
    return tripped > 0


def run_constant(seeds, options):
    """Without the remainder, return whether most models are found unsafe."""
    if options.show:
        for model in map(models.Model, seeds):
            print(model.text() + queries.random_query(model).text, f"# data: {model.data()}", sep="\n")
        return True
    if not options.without:
        return report.run(seeds)[0] == 0
    with checks.without_remainder():
        return report.run(seeds)[1] > len(seeds) / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="+", help="as for range()")
    parser.add_argument("--show", action="store_true", help="print the models and their data")
    parser.add_argument(
        "--without", choices=[*SABOTAGE, "remainder"], help="succeed only if a bound is then found unsafe"
    )
    parser.add_argument("--leaps", action="store_true", help="try a leap on every way ahead")
    parser.add_argument("--constant", action="store_true", help="constant rates, and formulas of queries")
    options = parser.parse_args()
    seeds = range(*options.seeds)
    if options.constant or options.without == "remainder":
        return run_constant(seeds, options)
    if options.show:
        for seed in seeds:
            with leaps_for(seed) if options.leaps else nullcontext():
                model = Model(seed)
            print(model.text() + random_query(model).text(), f"# data: {model.data()}", sep="\n")
        return True
    if options.without:
        return run_without(options.without, seeds)
    return run_with_leaps(seeds) if options.leaps else run(seeds)


sys.exit(not main())
