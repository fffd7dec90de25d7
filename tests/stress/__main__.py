"""The long run. From tests/: `python -m stress 0 20000`.

It takes `--show`, `--basic`, `--leaps`, `--constant` or `--without PART`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import icthmc_dsl
from stress import checks, mixed, report
from stress.constant import checks as constant

WARM_UP_SEEDS = range(8)  # they compile the kernels before any clock runs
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
ALONE = {
    "basic": (checks.check, "only queries with bounds, on models of states and rates"),
    "leaps": (partial(mixed.with_leaps, checks.check), "those, with a leap on every way ahead"),
    "constant": (constant.check, "only constant rates"),
}


def _showing(check):
    """Print each model text that the check compiles, and each table that it runs."""
    compile_text, run = icthmc_dsl.compile, icthmc_dsl.Model.run

    def compiling(text):
        print(text)
        return compile_text(text)

    def running(model, data, **options):
        print(f"# data: {data}\n# {options}\n")
        return run(model, data, **options)

    return patch.object(icthmc_dsl, "compile", compiling)(
        patch.object(icthmc_dsl.Model, "run", running)(check)
    )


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
        command += ["--leaps" if name.startswith("residual/") else "--basic"]
        paths = os.pathsep.join([folder, str(Path(__file__).parents[1])])
        options = {"env": os.environ | {"PYTHONPATH": paths}, "cwd": folder, "text": True}
        printed = subprocess.run(command, stdout=subprocess.PIPE, **options).stdout
    print(printed)
    tripped = sum("UNSAFE" in line for line in printed.splitlines())
    print(f"{tripped:8} models with an unsafe bound")
    return tripped > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="+", help="as for range()")
    parser.add_argument("--show", action="store_true", help="print the models and their data")
    parser.add_argument(
        "--without", choices=[*SABOTAGE, "remainder"], help="succeed only if a bound is then found unsafe"
    )
    only = parser.add_mutually_exclusive_group()
    for name, (_, meaning) in ALONE.items():
        only.add_argument(f"--{name}", dest="only", action="store_const", const=name, help=meaning)
    options = parser.parse_args()
    seeds = range(*options.seeds)
    if options.without == "remainder":
        with constant.without_remainder():
            return (
                len(report.run(seeds, constant.check, lambda _: "constant").seeds["unsafe"]) > len(seeds) / 2
            )
    if options.without:
        return run_without(options.without, seeds)
    check = ALONE[options.only][0] if options.only else mixed.check
    for name in [options.only] if options.only else ALONE:
        for seed in WARM_UP_SEEDS:
            ALONE[name][0](seed)
    kind_of = (lambda _: options.only) if options.only else mixed.kind_of
    return report.run(seeds, _showing(check) if options.show else check, kind_of).has_held


sys.exit(not main())
