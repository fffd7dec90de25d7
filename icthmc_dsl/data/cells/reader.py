"""What one cell says: a number, a label, a range or a set."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from icthmc_dsl.data.table import Cells
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.diagnostics.catalogue.systems import pairs_in_braces
from icthmc_dsl.diagnostics.catalogue.wording import composed, number
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.outputs.readings import Among, Between, Reading, Recoding, Value
from icthmc_dsl.model.system.valuations import Valuations, spelt_pairs
from icthmc_dsl.records import dataclass

MISSING = ("", "NA", "#N/A", ".", "NaN", "nan", "NULL", "null", "N/A", "n/a", "<NA>")
TRUTHS = {"true": "1", "false": "0"}

_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+\.\d+")  # the point shows what the commas are
_PLAIN_MARKS = str.maketrans("\u2212\uff0d\uff0e", "--.")  # the minus sign, and full-width forms
_TAIL = re.compile(r"(<=|>=|<|>|≤|≥)(.*)")
_RANGE = re.compile(r"\[([^,]*),([^,]*)\]")
_MEMBER = re.compile(r'(?:"[^"]*"|\[[^\[\]]*\]|[^,])+')  # commas inside quotes or an index do not count
_TIME = re.compile(
    r"(?=\D*+\d)(?:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun|day)[a-z]*+"
    r"|[ap]m|utc|gmt|(?<=[\d.])[etz]|[\d\s.,:/+\u2212-])++",
    re.IGNORECASE,
)


def is_time_like(text: str) -> bool:
    """Whether the text has the look of a number, a date or a duration, which no header or note has."""
    return bool(_TIME.fullmatch(text))


def number_in(text: str) -> float:
    """The finite number that the text spells, else NaN."""
    text = text.strip().translate(_PLAIN_MARKS)
    text = text.replace(",", "") if _GROUPED.fullmatch(text) else text
    value = float(text) if _NUMBER.fullmatch(text) else math.nan
    return value if math.isfinite(value) else math.nan


def numbers_in(cells: Cells) -> Floats:
    """`number_in` for a whole column."""
    if cells.dtype.kind in "iuf":
        numbers = cells.astype(np.float64)
    else:
        numbers = np.full(len(cells), np.nan)
        is_plain = (np.strings.lstrip(cells, "0123456789.+-eE") == "") & (cells != "")
        with suppress(ValueError), np.errstate(over="ignore"):  # what stays NaN is then read cell by cell
            numbers[is_plain] = cells[is_plain].astype(np.float64)
    numbers[np.isinf(numbers)] = np.nan
    return numbers


@dataclass(frozen=True)
class Mistake:
    """A cell that cannot be read. It becomes a message once its row is known."""

    at: Callable[[messages.Place], Diagnostic]


@dataclass(frozen=True, eq=False)
class StateCells:
    states: Sequence[str]

    takes_plain_numbers = False

    def read(self, text: str) -> Reading | Mistake:
        members = [text] if self._state(text) else members_of(text)
        if unknown := [member for member in members if not self._state(member)]:
            return Mistake(lambda place: messages.unknown_value(place, "state", unknown[0], self.states))
        return Among(frozenset(map(self._state, members)))

    def declares(self, text: str) -> bool:
        return bool(self._state(text))

    @property
    def words(self) -> Iterable[Value]:
        return self.states

    def _state(self, text: str) -> str:
        return self._spellings.get(text) or self._spellings.get(_compact(text), "")

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {_compact(name): name for name in self.states} | {name: name for name in self.states}


@dataclass(frozen=True, eq=False)
class SystemCells:
    """A system's states by the name of a set, or by the values of some variables, as in `crew=idle`."""

    states: Valuations
    sets: Mapping[str, Ints]

    takes_plain_numbers = False

    def read(self, text: str) -> Reading | Mistake:
        members = [text] if self.declares(text) else members_of(text)
        found = list(map(self._states, members))
        if unknown := [member for member, states in zip(members, found, strict=True) if not len(states)]:
            known = [*self.sets, self.states[0]]
            return Mistake(lambda place: messages.unknown_value(place, "state", unknown[0], known))
        if len(found) > 1 and '"' not in text and any("=" in member for member in members):
            return Mistake(lambda place: pairs_in_braces(place, text, members))
        return Among(frozenset(self.states[state] for states in found for state in states.tolist()))

    def declares(self, text: str) -> bool:
        return text in self.sets or spelt_pairs(self.states.variables, text) is not None

    @property
    def words(self) -> Iterable[Value]:
        return self.sets

    def _states(self, text: str) -> Ints:
        if text in self.sets:
            return self.sets[text]
        if (state := self.states.find(text)) is not None:
            return np.array([state])
        pairs = spelt_pairs(self.states.variables, text) or {}
        tests = [self.states.columns[name] == value for name, value in pairs.items()]
        return np.flatnonzero(np.all(tests, axis=0)) if tests else np.arange(0)


@dataclass(frozen=True, eq=False)
class OutputCells:
    name: str
    output: Output

    @property
    def takes_plain_numbers(self) -> bool:
        """Whether a cell that looks like a number needs no further look."""
        texts = (label for label in self.output.labels if isinstance(label, str))
        return self.output.takes_any_number and not any(map(_NUMBER.fullmatch, texts))

    def read(self, text: str) -> Reading | Mistake:
        if text in self.output.labels:
            return Among(frozenset([text]))
        if self.output.takes_ranges and (between := _between(text)):
            if between.low > between.high:
                return Mistake(lambda place: messages.empty_range(place, self.name, text))
            return between
        values = frozenset(map(self._value, members_of(text)))
        return (
            Among(values)
            if all(map(self.output.knows, values))
            else Mistake(lambda p: self._unknown(p, text))
        )

    def declares(self, text: str) -> bool:
        return text in self.output.labels

    @property
    def words(self) -> Iterable[Value]:
        return self.output.labels

    def _value(self, text: str) -> Value:
        value = number_in(text)
        return text if text in self.output.labels or math.isnan(value) else value

    def _unknown(self, place: messages.Place, text: str) -> Diagnostic:
        if self.output.takes_any_number:
            return messages.unreadable_cell(place, self.name, text)
        known = sorted(label if isinstance(label, str) else number(label) for label in self.output.labels)
        return messages.unknown_value(place, self.name, text, known)


@dataclass(frozen=True, eq=False)
class CellReader:
    """Reads a column's cells: by its codes where it has one, and otherwise as they stand."""

    plain: StateCells | SystemCells | OutputCells
    codes: Recoding

    def plain_numbers(self, cells: Cells) -> Floats:
        """The cells that need no further look, and NaN for the rest."""
        if not self.plain.takes_plain_numbers:
            return np.full(len(cells), np.nan)
        numbers = numbers_in(cells)
        if self.codes:
            codes = [number_in(code) if isinstance(code, str) else code for code in self.codes]
            numbers[np.isin(numbers, codes)] = np.nan
        return numbers

    def read(self, text: str) -> Reading | Mistake | None:
        text = composed(text)
        if (code := self._code(text)) is not None:
            return self.codes[code]
        if text and self.plain.declares(text):
            return self.plain.read(text)
        if text in MISSING:
            return None
        if text.casefold() in TRUTHS and (spelling := self._truth(text)):
            return self.read(spelling)
        if respelt := self._respelt(text):
            return self.read(respelt)
        members = members_of(text)
        if all(self._code(member) is None and not self._respelt(member) for member in members):
            return self.plain.read(text)
        read = list(map(self.read, members))
        if all(isinstance(each, Among) for each in read):
            return Among(frozenset().union(*(each.values for each in read if isinstance(each, Among))))
        return Mistake(lambda place: messages.codes_without_union(place, text))

    def _respelt(self, text: str) -> str:
        """The one code or label that differs from it in letter case alone, if there is one."""
        spellings = self._spellings.get(text.casefold(), [])
        return spellings[0] if len(spellings) == 1 and spellings[0] != text else ""

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """The codes and labels, by their letters in any case."""
        found = defaultdict(list)
        for word in dict.fromkeys([*self.codes, *self.plain.words]):
            if isinstance(word, str):
                found[word.casefold()].append(word)
        return found

    def _truth(self, text: str) -> str:
        """Programs spell truth values in their own letter case. Without such a label they are 1 and 0."""
        for spelling in (text.upper(), text.title(), text.lower()):
            if spelling in self.codes or self.plain.declares(spelling):
                return spelling
        digit = TRUTHS[text.casefold()]
        return "" if isinstance(self.read(digit), Mistake) else digit

    def _code(self, text: str) -> Value | None:
        if not self.codes:
            return None
        return text if text in self.codes else value if (value := number_in(text)) in self.codes else None


def _between(text: str) -> Between | None:
    if ends := _RANGE.fullmatch(text):
        between = Between(number_in(ends[1]), number_in(ends[2]))
    elif tail := _TAIL.fullmatch(text):
        end = number_in(tail[2])
        included = tail[1] not in ("<", ">")
        is_below = tail[1][0] in "<≤"
        between = (
            Between(-math.inf, end, False, included) if is_below else Between(end, math.inf, included, False)
        )
    else:
        return None
    return None if math.isnan(between.low) or math.isnan(between.high) else between


def members_of(text: str) -> list[str]:
    """The members of `{a, b}`. Any other text is its own only member."""
    inside = text[1:-1] if text.startswith("{") and text.endswith("}") else ""
    return [member.strip().strip('"') for member in _MEMBER.findall(inside)] or [text]


def _compact(name: str) -> str:
    """`g[1, 2]` and `g[1,2]` are one state."""
    return name.replace(", ", ",") if name.endswith("]") else name
