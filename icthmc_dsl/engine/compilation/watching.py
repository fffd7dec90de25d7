"""Telling the user that kernels are being compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event


def on_compiling(notify: Callable[[], None] | None) -> AbstractContextManager[object]:
    """Calls `notify` once, if the kernels turn out not to be cached."""
    return event.install_listener("numba:compile", _FirstCompilation(notify))


class _FirstCompilation(event.Listener):
    def __init__(self, notify: Callable[[], None] | None) -> None:
        self._notify = notify

    def on_start(self, _: event.Event) -> None:
        if self._notify:
            self._notify()
            self._notify = None

    def on_end(self, _: event.Event) -> None:
        pass
