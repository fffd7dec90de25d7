"""Running a plan, on threads where the work is long enough to watch or to share."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from icthmc_dsl.engine.compilation.jit import IS_COMPILED
from icthmc_dsl.engine.compilation.watching import on_compiling
from icthmc_dsl.engine.jobs import run_jobs
from icthmc_dsl.engine.tables import CONTROL
from icthmc_dsl.engine.workspace import Workspace
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.plan import Plan
from icthmc_dsl.plan.tape import BOXES, OUTCOME, Leap, Table, Tape

Progress = Callable[[int, int], None]
Task = TypeVar("Task")

POLL_SECONDS = 0.2  # between reports of progress: often enough for the eye
TASKS_PER_THREAD = 16  # jobs differ in cost, so a thread that is done early needs more to take


class Remote(Protocol):
    """Other machines, which call `prepared` and then `outcomes_between`."""

    def outcomes(self, tape: Tape, progress: Progress | None) -> Table: ...


def execute(
    plan: Plan,
    jobs: int | Remote = 1,
    progress: Progress | None = None,
    on_compile: Callable[[], None] | None = None,
) -> list[Answers]:
    """The answers to each of the plan's queries. They do not depend on `jobs`: threads, or a cluster."""
    tape = plan.tape
    if plan.is_brief:
        _load_kernels(tape, on_compile)
        return plan.answers(outcomes_between(_with_own_boxes(tape), 0, len(tape.jobs)))
    if not isinstance(jobs, int):
        return plan.answers(jobs.outcomes(tape, progress))
    _load_kernels(tape, on_compile)
    outcomes = np.zeros(len(tape.jobs), OUTCOME)
    threads = _Threads(min(jobs, max(int(tape.jobs["fresh"].sum()), 1)), len(outcomes), progress)
    _run_jobs(_with_leaps(with_limits(_with_own_boxes(tape), threads), threads), outcomes, threads)
    return plan.answers(outcomes)


def prepared(tape: Tape) -> Tape:
    """The tape with its limits, leaps and boxes, after which its runs of jobs are independent."""
    _load_kernels(tape, None)
    tape = _with_leaps(with_limits(_with_own_boxes(tape)), _Threads(1, 0, None))
    outcomes_between(tape, 0, tape.box_jobs)
    return tape


def outcomes_between(tape: Tape, first: int, end: int) -> Table:
    outcomes = np.zeros(len(tape.jobs), OUTCOME)
    Workspace(tape, outcomes, np.zeros(1, CONTROL)).run(first, end)
    return outcomes[first:end].copy()


def _with_own_boxes(tape: Tape) -> Tape:
    has_box_jobs = len(tape.jobs) and tape.jobs["kind"][0] == BOXES
    return replace(tape, boxes=tape.boxes.copy()) if has_box_jobs else tape


def _load_kernels(tape: Tape, on_compile: Callable[[], None] | None) -> None:
    """On a thread, since the compiler's long calls would hold up Ctrl-C."""
    if IS_COMPILED and not run_jobs.overloads:
        workspace = Workspace(tape, np.zeros(len(tape.jobs), OUTCOME), np.zeros(1, CONTROL))
        with on_compiling(on_compile):
            _Threads(1, 0, None).share([0], lambda *_: workspace.run(0, 0))


class _Threads:
    """The calling thread only waits, so that it can report progress and take Ctrl-C."""

    def __init__(self, count: int, total: int, progress: Progress | None) -> None:
        self.controls = [np.zeros(1, CONTROL) for _ in range(count)]
        self._total = total
        self._progress = progress

    def share(self, tasks: Sequence[Task], work: Callable[[int, Task], None]) -> None:
        """Call `work(thread, task)` once for each task."""

        def take_tasks(thread: int, pending: Iterator[Task]) -> None:
            for task in pending:
                if not self.controls[thread]["stop"]:
                    work(thread, task)

        pending = iter(tasks)
        pool = ThreadPoolExecutor(len(self.controls))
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
        finally:
            pool.shutdown(wait=False)  # a thread inside a library sees `stop` only when that returns


def with_limits(tape: Tape, threads: _Threads | None = None) -> Tape:
    if tape.limits:
        threads = threads or _Threads(1, 0, None)
        from icthmc_dsl.engine.limits import settle, settle_level  # scipy is slow to import

        tape = replace(tape, values=tape.values.copy())
        left = [limit for limit in tape.limits if not limit.is_level]
        if level := [limit for limit in tape.limits if limit.is_level]:
            threads.share(
                [level], lambda thread, some: left.extend(settle_level(tape, some, threads.controls[thread]))
            )
        threads.share(left, lambda thread, limit: settle(tape, limit, threads.controls[thread]))
    return tape


def _with_leaps(tape: Tape, threads: _Threads) -> Tape:
    if not tape.leaps:
        return tape
    from icthmc_dsl.engine.residual.leaps import take, with_results  # scipy is slow to import

    results = {}

    def work(thread: int, leap: Leap) -> None:
        if ends := take(tape, leap, threads.controls[thread]):
            results[leap.job] = ends

    threads.share(tape.leaps, work)
    return with_results(tape, results)


def _run_jobs(tape: Tape, outcomes: Table, threads: _Threads) -> None:
    """The boxes are finished before any other job starts."""
    workspaces = [Workspace(tape, outcomes, control) for control in threads.controls]
    for first, end in ((0, tape.box_jobs), (tape.box_jobs, len(outcomes))):
        if first < end:
            tasks = tape.ranges(first, end, TASKS_PER_THREAD * len(workspaces))
            threads.share(tasks, lambda thread, task: workspaces[thread].run(*task))
