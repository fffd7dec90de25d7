"""Where the shares are worked on: in this process's threads, or on a cluster."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Protocol, Self

import numpy as np

POLL_SECONDS = 0.2  # some systems deliver Ctrl-C only between waits


class Remote(Protocol):
    def keep(self, item: Any) -> Any:
        """Sends it once, and gives a handle."""

    def each(
        self, work: Callable[..., Any], handles: Sequence[Any], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        """`work(item, *task)` for each pair, in order."""


class Threads:
    """A `Remote` that is here. The calling thread only waits, so that it can take Ctrl-C."""

    def __init__(self, count: int) -> None:
        self.stop = np.zeros(1, dtype=bool)
        self._pool = ThreadPoolExecutor(count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop[0] = True
        self._pool.shutdown(wait=False, cancel_futures=True)

    def keep(self, item: Any) -> Any:
        return item

    def each(
        self, work: Callable[..., Any], handles: Sequence[Any], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        futures = [self._pool.submit(work, item, *task) for item, task in zip(handles, tasks, strict=True)]
        while wait(futures, POLL_SECONDS).not_done:
            pass
        return [future.result() for future in futures]
