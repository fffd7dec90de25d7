"""Ctrl-C ends the process promptly, even while a library's long call keeps Python from noticing."""

import os
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING

from icthmc_dsl.cli.status import Exit

if TYPE_CHECKING:
    from socket import socket

GRACE_SECONDS = 0.5  # for the main thread to tidy up
_LEAVING = threading.Lock()


def watch() -> None:
    from socket import socketpair  # slow to import, and only a run is watched

    ends = socketpair()
    ends[1].setblocking(False)
    signal.set_wakeup_fd(ends[1].fileno())
    threading.Thread(target=_wait, args=ends, daemon=True).start()


def leave() -> None:
    """At once: a usual exit would wait for threads that are still in the compiler or a solver."""
    with _LEAVING:
        try:
            print("interrupted", file=sys.stderr, flush=True)
        finally:
            os._exit(Exit.INTERRUPTED)


def _wait(signals: "socket", _kept_open: "socket") -> None:
    while signal.SIGINT not in signals.recv(64):
        pass
    time.sleep(GRACE_SECONDS)
    leave()
