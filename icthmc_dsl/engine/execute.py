"""Running a plan, on threads where the work is long enough to watch or to share."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np
from numba.core import event

from icthmc_dsl.engine.jobs import run_jobs
from icthmc_dsl.engine.tables import Array
from icthmc_dsl.engine.workspace import Workspace
from icthmc_dsl.model.answers import Answers
from icthmc_dsl.plan import Plan
from icthmc_dsl.plan.tape import BOXES, OUTCOME

Progress = Callable[[int, int], None]

BRIEF_SECONDS = 0.02
POLL_SECONDS = 0.2
TASKS_PER_THREAD = 16


def execute(
    plan: Plan, jobs: int = 1, progress: Progress | None = None, on_compile: Callable[[], None] | None = None
) -> list[Answers]:
    """The answers to each of the plan's queries. They do not depend on `jobs`, the number of threads."""
    tape = plan.tape
    outcomes = np.zeros(len(tape.jobs), OUTCOME)
    boxes = tape.boxes.copy()
    workspace = Workspace(tape, boxes)
    if not run_jobs.signatures:
        with event.install_listener("numba:compile", _FirstCompilation(on_compile)):
            workspace.run(tape.jobs[:0], outcomes[:0])
    if plan.seconds < BRIEF_SECONDS:
        workspace.run(tape.jobs, outcomes)
    else:
        others = [Workspace(tape, boxes) for _ in range(min(jobs, int(tape.jobs["fresh"].sum())) - 1)]
        _run_on_threads([workspace, *others], tape.jobs, outcomes, progress)
    return plan.answers(outcomes)


def _run_on_threads(
    workspaces: list[Workspace], jobs: Array, outcomes: Array, progress: Progress | None
) -> None:
    """The calling thread only waits, so that it can report progress and take Ctrl-C."""

    def work(workspace: Workspace, tasks: Iterator[slice]) -> None:
        for task in tasks:
            workspace.run(jobs[task], outcomes[task])

    boxes_end = int(np.count_nonzero(jobs["kind"] == BOXES))
    with ThreadPoolExecutor(len(workspaces)) as pool:
        try:
            for first, end in ((0, boxes_end), (boxes_end, len(jobs))):
                tasks = iter(_tasks(jobs, first, end, TASKS_PER_THREAD * len(workspaces)))
                running = {pool.submit(work, workspace, tasks) for workspace in workspaces}
                while running:
                    finished, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    if running and progress:
                        progress(
                            sum(int(workspace.control["done"][0]) for workspace in workspaces), len(jobs)
                        )
        finally:
            for workspace in workspaces:
                workspace.control["stop"] = 1


def _tasks(jobs: Array, first: int, end: int, count: int) -> list[slice]:
    """About `count` even slices, cut only where a fresh run of jobs starts."""
    starts = np.append(first + np.flatnonzero(jobs["fresh"][first:end]), end)
    cuts = np.unique(starts[np.searchsorted(starts, np.linspace(first, end, count + 1))])
    return [slice(a, b) for a, b in itertools.pairwise(cuts.tolist())]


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
