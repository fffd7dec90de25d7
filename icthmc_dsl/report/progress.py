"""What a person sees on standard error while a run takes its time."""

import sys
import warnings
from typing import Any, Self


class Progress:
    def __init__(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def warn(self, sentence: str) -> None:
        if self._is_shown:
            print(f"warning: {sentence}", file=sys.stderr, flush=True)
        else:
            warnings.warn(sentence, RuntimeWarning, stacklevel=4)

    def compiling(self) -> None:
        if self._is_shown:
            print(
                "Compiling the engine. This happens once; later runs reuse it.", file=sys.stderr, flush=True
            )

    def advance(self, done: float, total: float) -> None:
        if not self._is_shown:
            return
        if self._bar is None:
            self._bar = _new_bar(done, total)
        self._bar.total = total
        self._bar.update(done - self._bar.n)


def _new_bar(done: float, total: float) -> Any:
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    # disable=None draws on terminals only, and so keeps the bar out of logs.
    return tqdm(initial=done, total=total, bar_format=layout, leave=False, disable=None, miniters=0)
