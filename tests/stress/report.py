"""A run over many seeds, with its progress and its counts."""

import signal
import time
import traceback
from collections import Counter, defaultdict
from pathlib import Path

import icthmc_dsl

MOST_SECONDS = 10  # of the processor, for a model's runs and its check
SLOW_SECONDS = 2
PROGRESS = 500  # models between two lines
PRODUCT = str(Path(icthmc_dsl.__file__).parent)
FINDINGS = ("unsafe", "incoherent", "raised", "stopped in the product", "stopped in the checker", "slow")


class OutOfTime(BaseException):
    """No handler in the product may take it for an error of its own."""


def _give_up(*_):
    raise OutOfTime


class Report:
    def __init__(self):
        self.seeds = {finding: [] for finding in FINDINGS}
        self.compared, self.counts = Counter(), defaultdict(Counter)

    @property
    def has_held(self):
        return not any(self.seeds[finding] for finding in ("unsafe", "incoherent", "raised"))

    def _note(self, seed, finding, *details):
        self.seeds[finding].append(seed)
        print(seed, finding, *details, sep=" | ", flush=True)

    def add(self, seed, check, kind):
        began, outcome = time.process_time(), None
        try:
            signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
            outcome = check(seed)
        except OutOfTime as error:
            frames = traceback.extract_tb(error.__traceback__)
            is_product = any(each.filename.startswith(PRODUCT) for each in frames)
            place = " < ".join(each.name for each in frames[-2:-8:-1])
            self._note(seed, f"stopped in the {'product' if is_product else 'checker'}", kind, place)
        except Exception as error:
            self._note(seed, "raised", kind, repr(error)[:300])
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        seconds = time.process_time() - began
        features, statuses = (outcome.features, outcome.statuses) if outcome else ((), [])
        for name in ("all", f"check: {kind}", *features):
            self.counts[name].update(
                models=1, rows=len(statuses), loose=statuses.count("loose"), seconds=seconds
            )
        self.compared[outcome.compared if outcome else "unchecked"] += 1
        if outcome and outcome.faults:
            is_unsafe = any("UNSAFE" in fault for fault in outcome.faults)
            self._note(seed, "unsafe" if is_unsafe else "incoherent", kind, *outcome.faults)
        if outcome and seconds > SLOW_SECONDS:
            self._note(seed, "slow", kind, f"{seconds:.1f} s", ", ".join(sorted(features)))

    def progress(self):
        total = self.counts["all"]
        found = ", ".join(f"{len(seeds)} {finding}" for finding, seeds in self.seeds.items())
        return "{models} models in {seconds:.0f} s, {rows} rows, {loose} loose; ".format_map(total) + found

    def summary(self):
        yield f"{'':32}  models    rows   loose  s a model"
        for name, each in sorted(self.counts.items()):
            counts = "".join(f"{each[column]:8}" for column in ("models", "rows", "loose"))
            yield f"{name:32}{counts}{each['seconds'] / each['models']:11.3f}"
        yield "compared: " + ", ".join(f"{count} {name}" for name, count in self.compared.most_common())
        yield from (f"{finding}: {seeds}" for finding, seeds in self.seeds.items() if seeds)
        yield self.progress()


def run(seeds, check, kind_of):
    signal.signal(signal.SIGPROF, _give_up)
    report = Report()
    for count, seed in enumerate(seeds, 1):
        report.add(seed, check, kind_of(seed))
        if count % PROGRESS == 0:
            print(report.progress(), flush=True)
    print(*report.summary(), sep="\n")
    return report
