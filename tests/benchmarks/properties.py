"""Each property of some PRISM models, from the file to one answer, against Storm.

    python tests/benchmarks/properties.py                                # our own models
    python tests/benchmarks/properties.py FOLDER a:N=16,T=10 a:N=64,T=10 b.9

`b.9` is FOLDER/b.9.prism, with the properties in b.9.props or else b.props. With no names, every model in the
folder is timed. Each figure comes from a process of its own, forked after the imports and a small run. Storm
has precise rates and its default settings. We give both bounds to 1e-6, and with a margin the estimate too.
"""

import argparse
import gc
import json
import math
import os
import resource
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # idle threads would count as time

from command import PEAK_UNIT, python
from prism_models import WITH_PROPERTIES, polling
from timing import duration, measure

MARGINS = {"precise": None, "+-10%": "10%"}
TARGETS = {"precise": (0.5, 2), "+-10%": (2, 10)}  # times Storm's time: the geometric mean, and any row
MEMORY_TARGET, TIES_TARGET = 2, 5
LEAST_MEGABYTES = 10  # a smaller peak tells more of the allocator than of the method
AGREEMENT = 1e-4  # relative; Storm's defaults prove nothing, and miss their own 1e-6
STORM_CUTOFF = 1e-6  # absolute; Storm ends a Poisson series about there
REPEAT_SECONDS = 0.1
HEAD = "| Model | States | Property | Storm | Precise | Ratio | +-10% | Ratio | MB: Storm, precise, +-10% |"


class Case(NamedTuple):
    path: Path
    constants: str = ""

    @property
    def properties(self):
        own = self.path.with_suffix(".props")
        return own if own.exists() else self.path.with_name(self.path.name.split(".")[0] + ".props")

    def __str__(self):
        return f"{self.path.stem} {self.constants}".strip()


class Figure(NamedTuple):
    """A run that reached the cap has no states, and the cap for its time."""

    seconds: float
    megabytes: float = 0.0
    states: int = 0
    lower: float = -math.inf
    upper: float = math.inf
    status: str = "capped"

    def time(self):
        text = duration(self.seconds)
        return {"ok": text, "capped": f"over {text}"}.get(self.status, f"{text}, {self.status}")


def storm_input(case):
    import stormpy

    program = stormpy.parse_prism_program(str(case.path), prism_compatibility=True)
    properties = stormpy.parse_properties(case.properties.read_text(), program)
    return stormpy.instantiate_constants(program, case.constants, properties)


def property_names(case):
    names = [each.get_name() for each in storm_input(case)[1]]
    return [f"p{place}" if name.isdigit() or not name else name for place, name in enumerate(names, 1)]


def by_storm(case, number):
    import stormpy

    program, properties = storm_input(case)
    model = stormpy.build_model(program, [properties[number]])
    result = stormpy.model_checking(model, properties[number], only_initial_states=True)
    value = float(result[model.initial_states[0]])
    return model.nr_states, value, value, "ok"


def by_us(case, name, spread):
    import icthmc_dsl as icm

    pairs = (each.split("=") for each in case.constants.split(",") if each)
    constants = {key: json.loads(value) for key, value in pairs}
    model = icm.load(case.path, constants, properties=case.properties, spread=spread, queries=name)
    result = model.query(name, jobs=1, progress=False)
    built = model._specification.chain.states  # `model.states` would build the rest
    return len(built), float(result.lower), float(result.upper), str(result.status)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * PEAK_UNIT / 1e6


def in_a_fork(work, warm_up, cap):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        warm_up()  # a fork has to map the libraries' pages again
        start = peak_megabytes()
        signal.setitimer(signal.ITIMER_PROF, cap)  # which ends the process
        first = measure("", work, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)
        megabytes = peak_megabytes() - start
        best = first if first.seconds > REPEAT_SECONDS else measure("", work, REPEAT_SECONDS)
        os.write(writing, json.dumps([min(first.seconds, best.seconds), megabytes, *first.answer]).encode())
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        text = pipe.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code not in (0, -signal.SIGPROF):
        raise SystemExit(f"{work} failed")
    return Figure(*json.loads(text)) if text else Figure(cap)


def saved(folder, shape, states):
    (path := Path(folder, f"{shape.__name__}.{states}.prism")).write_text(shape(states))
    Path(folder, f"{shape.__name__}.props").write_text(WITH_PROPERTIES[shape])
    return Case(path)


def time_side(side, case, names, cap):
    """In this process, which loads one side's libraries only."""

    def work(case, number, name):
        return (
            partial(by_storm, case, number) if side == "Storm" else partial(by_us, case, name, MARGINS[side])
        )

    with tempfile.TemporaryDirectory() as folder:
        small = saved(folder, polling, 1500)  # large enough to load the kernels for large chains
        warm_ups = [
            work(small, *each) for each in enumerate(("served_first", "busy", "full_soon", "services"))
        ]
        for each in warm_ups:
            each()
        gc.freeze()
        return [in_a_fork(work(case, *each), warm_ups[0], cap) for each in enumerate(names)]


def in_a_process(side, case, names, cap):
    """Storm prints warnings, so even the names of the properties come from a process."""
    arguments = [case.path.parent, f"{case.path.stem}:{case.constants}", "--cap", cap, "--side", side, *names]
    return json.loads(python(__file__, *arguments).messages.splitlines()[-1])


def figures(side, case, names, cap):
    return [Figure(*each) for each in in_a_process(side, case, names, cap)]


def check_agreement(label, storm, precise, spread):
    """Each answer must lie within those that are wider. A capped run has infinite bounds."""
    for inner, outer in ((storm, precise), (storm, spread), (precise, spread)):
        slack = 0.0
        if inner is storm and math.isfinite(storm.lower):
            slack = max(AGREEMENT * abs(storm.lower), STORM_CUTOFF)
        if inner.lower - slack > outer.upper or inner.upper + slack < outer.lower:
            raise SystemExit(f"{label}: the answers disagree: {inner}, {outer}")


def ratio(ours, storm):
    signs = {(True, False): "over ", (False, True): "under ", (False, False): ""}
    sign = signs.get((ours.status == "capped", storm.status == "capped"))
    return "" if sign is None else f"{sign}{ours.seconds / storm.seconds:.2f}"


def rows(case, cap):
    names = in_a_process("names", case, [], cap)
    sides = {side: figures(side, case, names, cap) for side in ("Storm", *MARGINS)}
    for name, (storm, *ours) in zip(names, zip(*sides.values(), strict=True), strict=True):
        check_agreement(f"{case} {name}", storm, *ours)
        cells = [str(case), f"{max(each.states for each in (storm, *ours)):,}", name, storm.time()]
        cells += [cell for each in ours for cell in (each.time(), ratio(each, storm))]
        cells.append(", ".join(f"{each.megabytes:.0f}" if each.states else "?" for each in (storm, *ours)))
        print(f"| {' | '.join(cells)} |", flush=True)
        yield f"{case} {name}", dict(zip(sides, (storm, *ours), strict=True))


def print_target(work, result, target, is_met):
    print(f"| {work} | {result} | {target} | {'yes' if is_met else '**no**'} |", flush=True)


def worst(ratios):
    labels = sorted(ratios, key=ratios.get, reverse=True)[:3]
    return "; ".join(f"{label} {ratios[label]:.1f}x" for label in labels)


def print_times(table, side):
    """A capped time counts as the cap. Two of them have no ratio."""
    mean_target, row_target = TARGETS[side]
    ratios = {
        label: row[side].seconds / row["Storm"].seconds
        for label, row in table.items()
        if row[side].states or row["Storm"].states
    }
    if not ratios:
        raise SystemExit("Every row reached the cap. Raise --cap.")
    unfinished = sum(row[side].status != "ok" for row in table.values())
    mean, over = geometric_mean(ratios.values()), sum(each > row_target for each in ratios.values())
    result = f"{mean:.2f}x Storm's time; {unfinished} of {len(table)} rows capped or loose"
    print_target(f"Rates {side}: geometric mean", result, f"{mean_target}x", mean <= mean_target)
    result = f"{over} over the target. {worst(ratios)}"
    print_target(f"Rates {side}: worst rows", result, f"{row_target}x", not (over or unfinished))


def print_memory(table, side):
    ratios = {
        label: max(row[side].megabytes, LEAST_MEGABYTES) / max(row["Storm"].megabytes, LEAST_MEGABYTES)
        for label, row in table.items()
        if row[side].states and row["Storm"].states
    }
    if ratios:
        result = f"Geometric mean {geometric_mean(ratios.values()):.2f}x. {worst(ratios)}"
        print_target(
            f"Rates {side}: memory", result, f"{MEMORY_TARGET}x", max(ratios.values()) <= MEMORY_TARGET
        )


def print_ties(folder, cap):
    """Most states of a polling ring have equal values, so their best rates tie."""
    case = saved(folder, polling, 240)
    precise, spread = (figures(side, case, ["served_first"], cap)[0] for side in MARGINS)
    times = spread.seconds / precise.seconds
    result = f"{spread.time()}: {times:.1f}x the precise run"
    print_target("Tied rates: polling, 240 states", result, f"{TIES_TARGET}x", times <= TIES_TARGET)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL[:NAME=VALUE,...]")
    parser.add_argument(
        "--cap", type=float, default=10, help="processor seconds for one answer (default: 10)"
    )
    parser.add_argument("--side", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    cases = []
    if arguments.folder:
        named = (each.partition(":") for each in arguments.models)
        cases = [Case(arguments.folder / f"{name}.prism", constants) for name, _, constants in named]
        cases = cases or [Case(path) for path in sorted(arguments.folder.glob("*.prism"))]
        if missing := [path for case in cases for path in (case.path, case.properties) if not path.exists()]:
            parser.error(f"{missing[0]} does not exist")
        if not cases:
            parser.error(f"{arguments.folder} holds no .prism file")
    if arguments.side:
        side, *names = arguments.side
        (case,) = cases
        found = property_names(case) if side == "names" else time_side(side, case, names, arguments.cap)
        print(json.dumps(found), file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as folder:
        cases = cases or [saved(folder, shape, size) for shape in WITH_PROPERTIES for size in (2000, 30_000)]
        print(HEAD, "|---" * 9 + "|", sep="\n")
        table = dict(row for case in cases for row in rows(case, arguments.cap))
        print("\n| Work | Result | At most | Met |\n" + "|---" * 4 + "|")
        for report in (print_times, print_memory):
            for side in MARGINS:
                report(table, side)
        print_ties(folder, arguments.cap)


if __name__ == "__main__":
    main()
