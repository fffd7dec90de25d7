"""Where the shares are worked on: in this process's threads, or on a cluster."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Protocol, Self, TypeVar

import numpy as np

POLL_SECONDS = 0.2  # some systems deliver Ctrl-C only between waits

T = TypeVar("T")


class Remote(Protocol):
    def keep(self, item: Any) -> Any:
        """Sends it once, and gives a handle."""

    def each(
        self, work: Callable[..., Any], handles: Sequence[Any], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        """`work(item, *task)` for each pair, in order."""


class Threads:
    """A `Remote` that is here."""

    def __init__(self, count: int) -> None:
        self.stop = np.zeros(1, dtype=bool)
        self._leader, self._pool = ThreadPoolExecutor(1), ThreadPoolExecutor(count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop[0] = True
        self._leader.shutdown(wait=False)
        self._pool.shutdown(wait=False, cancel_futures=True)

    def lead(self, search: Callable[[], T]) -> T:
        """Runs all of a search in one thread. The caller only waits, so that it can take Ctrl-C."""
        future = self._leader.submit(search)
        while wait([future], POLL_SECONDS).not_done:
            pass
        return future.result()

    def keep(self, item: Any) -> Any:
        return item

    def each(
        self, work: Callable[..., Any], handles: Sequence[Any], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        if self.stop[0]:
            raise KeyboardInterrupt  # the caller is already unwinding
        if len(handles) == 1:  # handing it over would add a tenth to a small fit
            return [work(handles[0], *tasks[0])]
        return list(self._pool.map(lambda item, task: work(item, *task), handles, tasks))
