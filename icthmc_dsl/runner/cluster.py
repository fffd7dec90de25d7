"""Work on a Dask cluster. A task holds all that it needs, so another worker can redo a lost one."""

import logging
import pickle
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from icthmc_dsl.diagnostics import ModelError

if TYPE_CHECKING:
    from icthmc_dsl.plan.tape import Table, Tape

CONNECT_SECONDS = 3
TASKS_PER_THREAD = 4
IN_FLIGHT_PER_THREAD = 2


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
        if is_watched and not threads:
            print("The scheduler has no workers yet. Waiting for one.", file=sys.stderr, flush=True)
        self.threads = max(threads, 1)

    def outcomes(self, tape: "Tape", progress: Callable[[int, int], None] | None) -> "Table":
        """One worker prepares the tape, and then all share its runs of jobs."""
        from icthmc_dsl.plan.tape import OUTCOME

        outcomes = np.zeros(len(tape.jobs), OUTCOME)
        ranges = tape.ranges(tape.box_jobs, len(outcomes), TASKS_PER_THREAD * self.threads)
        # Bytes, since Dask would hand over read-only arrays, for which numba compiles anew.
        prepared = self._submit(_prepared, pickle.dumps(tape, 4))
        found = self.map(_outcomes, ((prepared, *each) for each in ranges))
        for (first, end), some in zip(ranges, found, strict=True):
            outcomes[first:end] = some
            if progress:
                progress(end, len(outcomes))
        return outcomes

    def map(self, work: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """The results in order. Tasks are drawn only a few ahead of the results that have been taken."""
        flying: deque[Any] = deque()
        try:
            for task in tasks:
                flying.append(self._submit(_guarded, work, *task))
                if len(flying) > IN_FLIGHT_PER_THREAD * self.threads:
                    yield _first_result(flying)
            while flying:
                yield _first_result(flying)
        finally:
            for future in flying:
                future.release()

    def _submit(self, work: Callable[..., Any], *arguments: Any) -> Any:
        with _explained(), warnings.catch_warnings():
            # The advice is to scatter, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(work, *arguments, pure=False)


def _first_result(flying: deque[Any]) -> Any:
    with _explained():
        result = flying[0].result()
    flying.popleft()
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
