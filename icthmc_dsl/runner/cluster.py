"""Work on a Dask cluster. A task holds all that it needs, so another worker can redo a lost one."""

import hashlib
import logging
import pickle
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from icthmc_dsl.diagnostics import ModelError

if TYPE_CHECKING:
    from icthmc_dsl.plan.tape import Table, Tape

CONNECT_SECONDS = 3
TASKS_PER_THREAD = 4
IN_FLIGHT_PER_THREAD = 2
PACKAGE = "icthmc-dsl"


class ClusterError(RuntimeError):
    """The cluster cannot be reached, or cannot finish the work."""


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The command's client of the scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            "a scheduler needs Dask; install it with `pip install 'icthmc-dsl[cluster]'`"
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as failure:
        raise ClusterError(
            f"no Dask scheduler answers at {address!r} ({failure}); "
            "start one with `dask scheduler`, and give its address as tcp://HOST:PORT"
        ) from None
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)  # Dask would print tracebacks for what ClusterError explains
    try:
        with client:
            yield client
    finally:
        logging.disable(level)


class Cluster:
    def __init__(self, client: Any, is_watched: bool) -> None:
        if not hasattr(client, "nthreads"):
            raise TypeError(f"client must be a dask.distributed.Client, not a {type(client).__name__}")
        self._client = client
        with _explained():
            threads = sum(client.nthreads().values())
            # A worker that is lost meanwhile is no reason to stop.
            answers = client.run(_checked(), on_error="ignore")
        if unfit := {worker: fault for worker, (fault, _) in answers.items() if fault}:
            first = min(unfit)
            raise _unfit(f"the worker at {first}", unfit[first], len(unfit) - 1)
        if is_watched and not threads:
            print("The scheduler has no workers yet. Waiting for one.", file=sys.stderr, flush=True)
        self.threads = max(threads, 1)

    def outcomes(self, tape: "Tape", progress: Callable[[int, int], None] | None) -> "Table":
        """One worker prepares the tape, and then all share its runs of jobs."""
        from icthmc_dsl.plan.tape import OUTCOME

        outcomes = np.zeros(len(tape.jobs), OUTCOME)
        ranges = tape.ranges(tape.box_jobs, len(outcomes), TASKS_PER_THREAD * self.threads)
        # Bytes, since Dask would hand over read-only arrays, for which numba compiles anew.
        prepared = self._submit(_prepared, (pickle.dumps(tape, 4),))
        found = self.map(_outcomes, ranges, prepared)
        for (first, end), some in zip(ranges, found, strict=True):
            outcomes[first:end] = some
            if progress:
                progress(end, len(outcomes))
        return outcomes

    def map(self, work: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], *earlier: Any) -> Iterator[Any]:
        """The results in order. Tasks are drawn only a few ahead of the results that have been taken.

        The results of the `earlier` futures come before each task's own arguments.
        """
        futures = (self._submit(work, task, *earlier) for task in tasks)
        return _in_order(futures, IN_FLIGHT_PER_THREAD * self.threads)

    def keep(self, item: Any) -> Any:
        """A handle for `each`. The item travels once, and the scheduler can restore it if a worker dies."""
        return self._submit(pickle.loads, (pickle.dumps(item, 4),))

    def each(
        self, work: Callable[..., Any], handles: Sequence[Any], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        """`work(item, *task)` for each pair, on the worker that keeps the item."""
        futures = (self._submit(work, task, handle) for handle, task in zip(handles, tasks, strict=True))
        return list(_in_order(futures, len(tasks)))

    def _submit(self, work: Callable[..., Any], arguments: tuple[Any, ...], *earlier: Any) -> Any:
        call = pickle.dumps((_guarded, work, arguments), 4)
        with _explained(), warnings.catch_warnings():
            # The advice is to scatter, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_checked(), call, *earlier, pure=False)


@cache
def release() -> str:
    """The version, and a digest of the sources, since checkouts that differ may share a version."""
    package = Path(__file__).parent.parent
    sources = sorted(path.read_text(encoding="utf-8") for path in package.rglob("*.py"))
    return (
        f"{metadata.version(PACKAGE)} (sources {hashlib.sha256(''.join(sources).encode()).hexdigest()[:8]})"
    )


def _checked() -> Callable[..., tuple[str, Any]]:
    """What a worker runs. It gives what is wrong with the worker, or else the result of a pickled call.

    A nested function travels as code, so a worker can load it without this package. One that cannot
    load a task dies, and the client would wait for ever. Each task checks, as workers may join late.
    """
    module = __name__
    expected = release()

    def icm(call: bytes | None = None, *earlier: tuple[str, Any]) -> tuple[str, Any]:
        try:
            found = getattr(import_module(module), "release", lambda: "of an earlier release")()
            if found != expected:
                return f"has {PACKAGE} {found}", None
            if faults := [fault for fault, _ in earlier if fault]:
                return faults[0], None
            if call is None:
                return "", None
            guarded, work, arguments = pickle.loads(call)
            return "", guarded(work, *(result for _, result in earlier), *arguments)
        except ImportError as failure:
            return f"cannot import {PACKAGE} ({failure})", None

    return icm


def _unfit(worker: str, fault: str, others: int = 0) -> ClusterError:
    more = f", and {others:,} more cannot be used either" * bool(others)
    return ClusterError(
        f"{worker} {fault}{more}; install {PACKAGE} {release()}, as here, on every worker, and restart them"
    )


def _in_order(futures: Iterable[Any], most_ahead: int) -> Iterator[Any]:
    flying: deque[Any] = deque()
    try:
        for future in futures:
            flying.append(future)
            if len(flying) > most_ahead:
                yield _first_result(flying)
        while flying:
            yield _first_result(flying)
    finally:
        for future in flying:
            future.release()


def _first_result(flying: deque[Any]) -> Any:
    with _explained():
        fault, result = flying[0].result()
    flying.popleft()
    if fault:
        raise _unfit("a worker", fault)
    if isinstance(result, _Refusal):
        raise ModelError(*result)
    return result


@contextmanager
def _explained() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker:
        raise ClusterError(
            "several workers died on the same piece of work; give them more memory, or see their logs"
        ) from None
    except (CancelledError, ClosedClientError, OSError) as failure:
        raise ClusterError(
            "the scheduler stopped answering, or cancelled the work; check it, and run again"
        ) from failure


class _Refusal(list):
    """The messages for a mistake in the data, which is no failure of the worker's."""


def _guarded(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except ModelError as failure:
        return _Refusal(failure.diagnostics)


def _prepared(tape: bytes) -> bytes:
    from icthmc_dsl.engine.execute import prepared

    return pickle.dumps(prepared(pickle.loads(tape)), 4)


def _outcomes(tape: bytes, first: int, end: int) -> "Table":
    from icthmc_dsl.engine.execute import outcomes_between

    return outcomes_between(pickle.loads(tape), first, end)
