"""Running a plan, on threads where the work is long enough to watch or to share."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numba.core import event

from icthmc_dsl.engine.jobs import run_jobs
from icthmc_dsl.engine.tables import CONTROL, Array
from icthmc_dsl.engine.workspace import Workspace
from icthmc_dsl.model.answers import Answers
from icthmc_dsl.plan import Plan
from icthmc_dsl.plan.tape import BOXES, OUTCOME, Tape

Progress = Callable[[int, int], None]
Task = TypeVar("Task")

BRIEF_SECONDS = 0.02
POLL_SECONDS = 0.2
TASKS_PER_THREAD = 16


def execute(
    plan: Plan, jobs: int = 1, progress: Progress | None = None, on_compile: Callable[[], None] | None = None
) -> list[Answers]:
    """The answers to each of the plan's queries. They do not depend on `jobs`, the number of threads."""
    tape = plan.tape
    if len(tape.jobs) and tape.jobs["kind"][0] == BOXES:
        tape = replace(tape, boxes=tape.boxes.copy())
    outcomes = np.zeros(len(tape.jobs), OUTCOME)
    if not run_jobs.overloads:
        with event.install_listener("numba:compile", _FirstCompilation(on_compile)):
            Workspace(tape, outcomes, np.zeros(1, CONTROL)).run(0, 0)
    if plan.seconds < BRIEF_SECONDS and not tape.limits:
        Workspace(tape, outcomes, np.zeros(1, CONTROL)).run(0, len(outcomes))
    else:
        threads = _Threads(min(jobs, max(int(tape.jobs["fresh"].sum()), 1)), len(outcomes), progress)
        _run_jobs(with_limits(tape, threads), outcomes, threads)
    return plan.answers(outcomes)


class _Threads:
    """The calling thread only waits, so that it can report progress and take Ctrl-C."""

    def __init__(self, count: int, total: int, progress: Progress | None) -> None:
        self.controls = [np.zeros(1, CONTROL) for _ in range(count)]
        self._total, self._progress = total, progress

    def share(self, tasks: Sequence[Task], work: Callable[[int, Task], None]) -> None:
        """Call `work(thread, task)` once for each task."""

        def take_tasks(thread: int, pending: Iterator[Task]) -> None:
            for task in pending:
                if not self.controls[thread]["stop"]:
                    work(thread, task)

        pending = iter(tasks)
        with ThreadPoolExecutor(len(self.controls)) as pool:
            try:
                running = {pool.submit(take_tasks, thread, pending) for thread in range(len(self.controls))}
                while running:
                    finished, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    if running and self._progress:
                        self._progress(sum(int(control["done"][0]) for control in self.controls), self._total)
            except BaseException:
                for control in self.controls:
                    control["stop"] = 1
                raise


def with_limits(tape: Tape, threads: _Threads | None = None) -> Tape:
    if tape.limits:
        threads = threads or _Threads(1, 0, None)
        from icthmc_dsl.engine.limits import settle  # scipy is slow to import

        tape = replace(tape, values=tape.values.copy())
        threads.share(tape.limits, lambda thread, limit: settle(tape, limit, threads.controls[thread]))
    return tape


def _run_jobs(tape: Tape, outcomes: Array, threads: _Threads) -> None:
    workspaces = [Workspace(tape, outcomes, control) for control in threads.controls]
    boxes_end = int(np.count_nonzero(tape.jobs["kind"] == BOXES))
    for first, end in ((0, boxes_end), (boxes_end, len(outcomes))):
        if first < end:
            tasks = _tasks(tape.jobs, first, end, TASKS_PER_THREAD * len(workspaces))
            threads.share(tasks, lambda thread, task: workspaces[thread].run(*task))


def _tasks(jobs: Array, first: int, end: int, count: int) -> list[tuple[int, int]]:
    """About `count` even ranges, cut only where a fresh run of jobs starts."""
    starts = np.append(first + np.flatnonzero(jobs["fresh"][first:end]), end)
    cuts = np.unique(starts[np.searchsorted(starts, np.linspace(first, end, count + 1))])
    return list(itertools.pairwise(cuts.tolist()))


class _FirstCompilation(event.Listener):
    """Tells the caller when the kernels turn out not to be cached."""

    def __init__(self, notify: Callable[[], None] | None) -> None:
        self._notify = notify

    def on_start(self, _: event.Event) -> None:
        if self._notify:
            self._notify()
            self._notify = None

    def on_end(self, _: event.Event) -> None:
        pass
