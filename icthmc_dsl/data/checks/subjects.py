"""Ids that would merge several subjects, or split one."""

import re
from collections.abc import Callable, Sequence

from icthmc_dsl.data.cells.reader import MISSING
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.specification import Specification

# A missing value, a formula's error, or a long number that a spreadsheet has rounded.
_NO_ID = "|".join(map(re.escape, [*filter(None, MISSING), "None", "NaT", "?", "-"]))
_DOUBTFUL = re.compile(rf"\0({_NO_ID}|#[A-Z/0]+[!?]|Err:\d+|\d[.,]\d+[eE]\+\d\d)\0")
_SPACES = re.compile(r"\s+")
# What a letter of UTF-8 looks like when it is read as Windows-1252, as in a file that was joined from both.
_LATER_BYTE = f"[{bytes(range(0x80, 0xC0)).decode('cp1252', 'ignore')}]"
_GARBLED = re.compile(f"[\xc2-\xdf]{_LATER_BYTE}|[\xe0-\xef]{_LATER_BYTE}{{2}}")


def check_subjects(
    ids: Sequence[str], first_row: Callable[[int], Place], specification: Specification
) -> None:
    """The ids are searched as one text, since there may be a million."""
    text = "\0".join(["", *(name.replace("\0", " ") for name in ids), ""])
    if (found := _DOUBTFUL.search(text)) and "doubtful-subject" not in specification.allowed:
        raise ModelError(tables.doubtful_subject(first_row(ids.index(found[1])).span, found[1]))
    keys = _SPACES.sub(" ", composed(_ungarbled(text)).casefold()).replace(".0\0", "\0").split("\0")[1:-1]
    if len(set(keys)) == len(keys) or "similar-subjects" in specification.allowed:
        return
    seen: dict[str, int] = {}
    for later, key in enumerate(keys):
        if (earlier := seen.setdefault(key, later)) != later:
            line = first_row(earlier).span.line
            raise ModelError(tables.similar_subjects(first_row(later).span, ids[later], ids[earlier], line))


def _ungarbled(text: str) -> str:
    """Only for comparing: the ids themselves stay as they were read."""
    if text.isascii():
        return text
    return _GARBLED.sub(lambda found: found[0].encode("cp1252").decode(errors="surrogateescape"), text)
