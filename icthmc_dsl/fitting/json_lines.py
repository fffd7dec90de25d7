"""Where a value stands in JSON text, which the `json` module does not keep."""

import json
import re
from collections.abc import Sequence
from itertools import count

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(parse_int=float)  # Python refuses whole numbers of many digits


def line_of(text: str, keys: Sequence[str | int]) -> int:
    """The line of the value to which the keys lead. The text is valid, and holds that value."""
    at = _after_gap(text, 0)
    for wanted in keys:
        at = _after_gap(text, at + 1)
        for place in count():
            key, at = _read(text, at) if isinstance(wanted, str) else (place, at)
            if key == wanted:
                break
            _, at = _read(text, at)
    return text.count("\n", 0, at) + 1


def _read(text: str, at: int) -> tuple[object, int]:
    value, end = _DECODER.raw_decode(text, at)
    return value, _after_gap(text, end)


def _after_gap(text: str, at: int) -> int:
    return next(_GAP.finditer(text, at)).end()
