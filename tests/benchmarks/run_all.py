"""Every target of docs/performance.md, as that page's table. A ratio is printed only if the answers agree."""

import argparse
import compileall
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "performance.md"
QUICK = ["chains", "switches", "filters", "cav", "gompertz", "seasons", "startup", "growth"]
LARGE = ["growing_traces", "own_ages", "cold", "million_rows", "million_states"]
FEATURES = [
    "filtering",
    "polytopes",
    "queries",
    "monitor",
    "lint",
    "reading",
    "constant_rates",
    "ageing",
    "properties",
    "leaps",
    "quantiles",
    "paths",
    "tipping",
    "fitting",
    "features",
    "cores",
]
GROUPS = {"quick": QUICK, "large": LARGE, "targets": QUICK + LARGE, "all": QUICK + LARGE + FEATURES}
HEAD = "| Work | `model.run` | `icm run` | Peers | Result | Target | Met |\n" + "|---" * 7 + "|"


def parse():
    names = f"{', '.join(GROUPS['all'])}; or a group: {', '.join(GROUPS)} (default: quick)"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--seed", type=int, default=0, help="draws other models and data")
    parser.add_argument("--wall", action="store_true", help="wall time, not processor time")
    parser.add_argument("--model", type=Path, help="time this model as the simulated cohort is timed")
    parser.add_argument("--data", type=Path, help="the table for --model")
    parser.add_argument("--write", action="store_true", help="run the targets, and update the page's table")
    arguments = parser.parse_args()
    if arguments.write and (arguments.names or arguments.model):
        parser.error("--write replaces the whole table, so it takes no names and no model")
    if arguments.data and not arguments.model:
        parser.error("--data needs --model")
    asked = arguments.names or ([] if arguments.model else ["targets" if arguments.write else "quick"])
    arguments.names = [name for each in asked for name in GROUPS.get(each, [each])]
    if unknown := set(arguments.names) - set(GROUPS["all"]):
        parser.error(f"unknown: {', '.join(sorted(unknown))}. Choose from {names}")
    return arguments


def conditions(arguments):
    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", described.read_text()) if described.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "scipy"))
    return (
        f"{'Wall' if arguments.wall else 'Processor'} time on one core of "
        f"{model[1] if model else platform.machine()}, with seed {arguments.seed}.\n"
        f"Python {platform.python_version()}, {libraries}."
    )


def rows(arguments):
    import ageing
    import chains
    import growing_traces
    import own_ages
    import sizes
    import traces

    known = vars(ageing) | vars(sizes) | vars(traces) | {"chains": chains.six, "switches": chains.switches}
    known["growing_traces"] = growing_traces.growing_traces
    known["own_ages"] = own_ages.own_ages
    for name in arguments.names:
        if name not in FEATURES:
            yield from known[name](arguments.seed)
    if arguments.model:
        yield from traces.own(arguments.seed, arguments.model, arguments.data)


def table(arguments):
    for number, (*cells, is_met) in enumerate(rows(arguments)):
        if number == 0:
            yield f"{conditions(arguments)}\n\n{HEAD}"
        yield f"| {' | '.join(cells)} | {'yes' if is_met else '**no**'} |"


def main():
    arguments = parse()
    # Before numpy loads: its idle threads would count as processor time.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    os.environ["BENCHMARK_CLOCK"] = "wall" if arguments.wall else "processor"
    compileall.compile_dir(HERE.parents[1] / "icthmc_dsl", quiet=1)  # as pip leaves it
    lines = []
    for line in table(arguments):
        print(line, flush=True)
        lines.append(line)
    if arguments.write:
        before, _, after = PAGE.read_text().split("<!-- table -->")
        PAGE.write_text("<!-- table -->".join([before, "\n" + "\n".join(lines) + "\n\n", after]))
    for name in filter(FEATURES.__contains__, arguments.names):
        print(f"\n{name}:", flush=True)
        subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)


if __name__ == "__main__":
    main()
