"""What a person sees on standard error while a run takes its time."""

import sys
import threading
import time
import warnings
from contextlib import suppress
from typing import Any, Self

TICK_SECONDS = 0.2  # often enough for the eye
SECONDS_TO_BAR = 1.0  # on a terminal; a quicker run would only flicker
SECONDS_TO_LINE = 3.0  # elsewhere, where the line stays in a log


class Progress:
    """One phase of the work. Phases nest, and share one display and one clock."""

    def __init__(self, is_shown: bool, phase: str = "working") -> None:
        self._is_shown = is_shown
        self.phase = phase
        self.part_done = 0.0
        self.is_compiling = False

    def __enter__(self) -> Self:
        if self._is_shown:
            _DISPLAY.open(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            self._end_compiling()
            _DISPLAY.close(self)

    def warn(self, sentence: str) -> None:
        if self._is_shown:
            say(f"warning: {sentence}")
        else:
            warnings.warn(sentence, RuntimeWarning, stacklevel=4)

    def compiling(self) -> None:
        if self._is_shown:
            self.is_compiling = True
            say("Compiling the engine. This happens once; later runs reuse it.")

    def advance(self, done: float, total: float) -> None:
        self._end_compiling()
        self.part_done = done / total if total else 0.0

    def _end_compiling(self) -> None:
        """That wait has had its own line, so it does not count."""
        if self.is_compiling:
            _DISPLAY.began = time.monotonic()
            self.is_compiling = False


def say(text: str) -> None:
    """A message that the bar does not run into."""
    with _DISPLAY.lock:
        _DISPLAY.erase()
        print(text, file=sys.stderr, flush=True)


class _Display:
    """A thread draws it, so the work need not report in order to be seen."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.began = 0.0
        self._phases: list[Progress] = []
        self._watcher: threading.Thread | None = None
        self._bar: Any = None
        self._has_written_line = False

    def open(self, phase: Progress) -> None:
        with self.lock:
            if not self._phases:
                self.began = time.monotonic()
                self._has_written_line = False
            self._phases.append(phase)
            # One thread serves runs that follow each other closely: starting it takes as long as a small run.
            if not (self._watcher and self._watcher.is_alive()):
                self._watcher = threading.Thread(target=self._watch, daemon=True)
                self._watcher.start()

    def close(self, phase: Progress) -> None:
        with self.lock:
            self._phases.remove(phase)
            if not self._phases:
                self.erase()

    def erase(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _watch(self) -> None:
        while True:
            time.sleep(TICK_SECONDS)
            with self.lock:
                if not self._phases:
                    self._watcher = None
                    return
                with suppress(OSError):  # the run's own messages report a broken stream
                    self._draw(time.monotonic() - self.began)

    def _draw(self, seconds: float) -> None:
        if any(each.is_compiling for each in self._phases):
            return
        phase = self._phases[-1].phase
        if sys.stderr.isatty():
            if seconds >= SECONDS_TO_BAR:
                self._draw_bar(phase, seconds)
        elif seconds >= SECONDS_TO_LINE and not self._has_written_line:
            self._has_written_line = True
            print(f"Still running after {seconds:.0f} s: {phase}.", file=sys.stderr, flush=True)

    def _draw_bar(self, phase: str, seconds: float) -> None:
        from tqdm import tqdm

        part = next((each.part_done for each in self._phases if each.part_done), 0.0)
        layout = f"{phase}: {tqdm.format_interval(seconds)} gone" + " {percentage:3.0f}%|{bar}|" * (part > 0)
        if self._bar is None:
            self._bar = tqdm(total=1, bar_format=layout, leave=False)
        self._bar.bar_format = layout
        self._bar.n = part
        self._bar.refresh()


_DISPLAY = _Display()
