"""The columns that a model does not read, and the signs that it was meant to."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import field
from functools import cached_property
from itertools import groupby

import numpy as np

from icthmc_dsl.data.cells.reader import MISSING, is_time_like, members_of, number_in
from icthmc_dsl.data.checks.events import event_marks, may_mark_events, says_dead
from icthmc_dsl.data.columns.headers import Layout, folded, output_names, words_of
from icthmc_dsl.data.columns.shapes import holds_tags
from icthmc_dsl.data.table import Cells, Events, text_of
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import actions as action_messages
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.system.valuations import spelt_pairs
from icthmc_dsl.records import dataclass

SAMPLE = 5000  # cells kept in order: enough for a second round of a few thousand subjects
_MOST_TEXTS = 200  # of a column with more, the first ones tell whether it holds labels
_LONG_BLOCK = 3  # rows
_MOST_WORDS = 3  # in an id, such as "north pump 2"; more make a comment
_WHO = (
    "u?subj(ect)?s?|patients?|pat|pt|participant|person|individual|indiv|child|respondent|case|animal|mouse|rat"
    "|bird|cow|unit|machine|device|asset|equipment|engine|pump|vehicle|turbine|serial|customer|client|user|mrn"
    "|rig|truck|aircraft|specimen|sheep|dog|pig|fish|vin|sn|pnr|nummer|paciente|patienten|proband"
)
_WHAT = "row|line|visit|reading|sample|obs|observation|event|measurement|message|entry|log"
# The next six are matched against `words_of` a header.
_COUNTER = re.compile(rf"({_WHAT}|rep(licate|eat|etition)?|trial|attempt|seq(uence)?|order)( .*)?")
_SUBJECT = re.compile(
    rf"({_WHO}) ?(id|no|nr|num|number|code|name|key)?|name|identifier"
    r"|(hosp(ital)?|nhs|chart|study|screening|rand(omi[sz]ation)?|medical record) ?(no|nr|num|number)"
    rf"|(?!({_WHAT}) )(.* )?(uu|study|record|[^\Wablm])?id"  # not aid, bid, lid or mid
)
_SETTING = re.compile(
    r"(.* )?(year|month|week|day|date|hour|quarter|season|period|phase|stage|step|wave|round|cycle|shift"
    r"|batch|lot|age|load|dose|level|speed|rpm|gear|mode|setting|setpoint|temp|temperature|pressure|count"
    r"|version|operator|nurse|doctor|treatment|drug|yr|wk|epoch|regime|campaign|segment|session|firmware|fw"
    r"|config(uration)?|recipe|program(me)?|product|job|order|tool|crew|technician|calibration|condition|duty"
    r"|weather|ambient|humidity|voltage|current|power|freq(uency)?|flow|gain|throttle|weight|quality|grade"
    r"|repair|start)s?( .*)?"
)
_STATE = re.compile(r"(.* )?(states?|stage|status)")
_DAY = re.compile(r"(.* )?(date|day)")
_COMMENT = re.compile(r"(.* )?(notes?|comments?|remarks?|memo|description|text|message)( .*)?")
_CLOCK = re.compile(r"(?i)([01]?\d|2[0-3]):\d\d(:[\d.,]+)?( ?[ap]m)?")
_ALTERNATIVES = re.compile(r" ?[|/;] ?| or ")
_CODE = re.compile(r"[^\W\d]{0,4}[-_ ]?\d+")
_MISSING_CODE = re.compile(r"-\d+|99+")
_ANSWERS = ({"true", "false"}, {"yes", "no"}, {"y", "n"}, {"on", "off"})
_FLAGS = ({"0", "1"}, {"0.0", "1.0"}, *_ANSWERS)
_SIMULATED = "true_state"  # `icm simulate --hidden` writes it, for users to compare with


@dataclass
class _Column:
    first: list[str] = field(default_factory=list)
    texts: dict[str, None] = field(default_factory=dict)  # distinct, in order of appearance
    is_marking: bool = False  # whether its header may speak of events
    lines: "dict[str, array[int]]" = field(default_factory=dict)  # of each text that may mark one


class Ignored:
    """Collects what it needs of each column that no `ignore` line names."""

    def __init__(self, specification: Specification) -> None:
        self._specification = specification
        self._meant = set(map(folded, specification.ignored))
        self._columns: dict[str, _Column] = {}
        self._times: list[str] = []  # of the first rows

    def wants(self, header: str) -> bool:
        if column := self._columns.get(header):
            return len(column.first) < SAMPLE or len(column.texts) < _MOST_TEXTS or column.is_marking
        return folded(header) not in self._meant

    def add(self, header: str, cells: Sequence[str], lines: Sequence[int]) -> None:
        if self.wants(header):
            if header not in self._columns:
                is_marking = may_mark_events(words_of(header)) or self._state_named(header) is not None
                self._columns[header] = _Column(is_marking=is_marking)
            column = self._columns[header]
            distinct = dict.fromkeys(cells)
            if kept := distinct.keys() if column.is_marking else set(filter(says_dead, distinct)):
                for text, line in zip(cells, lines, strict=True):
                    if text in kept:
                        column.lines.setdefault(text, array("q")).append(line)
            column.first += cells[: SAMPLE - len(column.first)]
            column.texts |= distinct

    def add_times(self, cells: Cells) -> None:
        if self._columns:
            self._times += map(text_of, cells[: SAMPLE - len(self._times)].tolist())

    @property
    def remark(self) -> str:
        shown = [header for header, column in self._columns.items() if not _is_filler(header, column)]
        return tables.ignoring(shown) if shown else ""

    def events(self) -> tuple[Events, ...]:
        found = []
        for header, column in self._columns.items():
            texts = [text for text in column.lines if text not in MISSING]
            state = self._state_named(header) if texts else None
            marks, is_plain = event_marks(words_of(header), texts, state is not None)
            if marks and (is_plain or len(marks) < len(column.texts)):
                lines = np.sort(np.concatenate([column.lines[text] for text in marks]))
                others = [text for text in texts if text not in marks] if len(marks) == 1 else []
                codes = (marks[0], others[0]) if len(others) == 1 else None
                found.append(Events(header, lines, codes, is_plain, state))
        return tuple(found)

    def _state_named(self, header: str) -> int | None:
        chain = self._specification.chain
        named = (state for state, name in enumerate(chain.states) if folded(name) == folded(header))
        return None if chain.space else next(named, None)

    def check(self, layout: Layout) -> None:
        if mistakes := [
            found for header in self._columns if (found := next(self._mistakes(header, layout), None))
        ]:
            raise ModelError(*mistakes)

    def _mistakes(self, header: str, layout: Layout) -> Iterator[Diagnostic]:
        column = self._columns[header]
        outputs = output_names(self._specification)
        texts = [text for text in column.texts if text not in MISSING]
        words = words_of(header)
        is_comment = bool(_COMMENT.fullmatch(words))
        if header == _SIMULATED or not texts:
            return
        if space := self._specification.chain.space:
            variables = space.states.variables
            for name in (each.name for each in variables if folded(each.name) == folded(header)):
                yield tables.unread_variable(layout.span, header, name)
            if any(each.issuperset(map(str.casefold, texts)) for each in _FLAGS):
                for name in (
                    name for name in self._specification.chain.sets if folded(name) == folded(header)
                ):
                    yield tables.unread_set(layout.span, header, name)
            if spelt := [text for text in texts if spelt_pairs(variables, text)]:
                yield tables.unread_labels(layout.span, header, spelt, "state", "state" in layout.positions)
        read = [name for name in outputs if name in layout.positions]
        if read and len(texts) > 1 and not is_comment and holds_tags(header, texts, outputs, layout.headers):
            value = layout.headers[layout.positions[read[0]]]
            yield tables.tag_column(layout.span, header, texts, value, "subject" in layout.positions)
        may_be_subjects = "subject" not in layout.positions and len(texts) > 1 and not is_comment
        if may_be_subjects and _names_subjects(words) and not any(number_in(t) % 1 > 0 for t in texts):
            yield tables.unread_subjects(layout.span, header, texts)
        for name, labels in self._labels.items():
            known = [text for text in texts if _names_labels(text, labels)]
            if name == "action" and name in layout.positions:
                continue  # the record of actions is read, so this is a plan or a remark
            # A note may say "ok" without speaking of the state of that name.
            if len(known) >= (max(len(texts), 2) if is_comment or _is_prose(words, texts) else 1):
                yield tables.unread_labels(layout.span, header, known, name, name in layout.positions)
        for action in self._specification.chain.actions if "action" not in layout.positions else ():
            if words == words_of(action):
                yield action_messages.unread_column(layout.span, header, action)
        if words in ("obstype", "obs type"):
            types, exact = set(map(number_in, texts)), self._specification.chain.exact
            if (2 in types and not exact.all()) or (3 in types and not exact.any()):
                yield tables.unread_obstype(layout.span, header)
        if "state" not in layout.positions and (known := self._numbered_states(words, texts)):
            yield tables.unread_labels(layout.span, header, known, "state", False)
        if not read and "state" not in layout.positions and _STATE.fullmatch(words):
            yield tables.unread_codes(layout.span, header)
        if _DAY.fullmatch(words) and len(texts) > 1 and all(map(_CLOCK.fullmatch, self._times)):
            yield tables.unread_dates(layout.span, header, layout.headers[layout.positions["time"]])
        leads = header in layout.headers[: layout.positions["time"]]
        if may_be_subjects and (
            _alternates(words, column.first, self._times)
            or _take_turns(words, column.first, self._times, leads)
        ):
            yield tables.unread_subjects(layout.span, header, texts)

    def _numbered_states(self, words: str, texts: Sequence[str]) -> list[str]:
        """Any column may hold a 1, so it takes a header such as `stage`, or several states and no more."""
        known = [text for text in texts if all(number_in(m) in self._numbers for m in members_of(text))]
        is_all = all(text in known or _MISSING_CODE.fullmatch(text) for text in texts)
        is_sign = _STATE.fullmatch(words) or (is_all and len(known) > 1 and not _COUNTER.fullmatch(words))
        return known if is_sign else []

    @cached_property
    def _numbers(self) -> set[int]:
        """The states whose names are whole numbers."""
        return {int(name) for name in self._specification.chain.state_words if name.isdecimal()}

    @cached_property
    def _labels(self) -> dict[str, set[str]]:
        """Numbers are left out, because any column may hold those."""
        declared: dict[str, Sequence[object]] = {"state": self._specification.chain.state_words}
        declared |= {output.components[0]: list(output.labels) for output in self._specification.outputs}
        if actions := self._specification.chain.actions:
            declared["action"] = list(actions)
        return {
            name: {text.casefold() for text in labels if isinstance(text, str) and not is_time_like(text)}
            for name, labels in declared.items()
        }


def _is_filler(header: str, column: _Column) -> bool:
    """Row names, or what a spare separator at the end of each row makes."""
    are_row_names = header == tables.unnamed(0) and len(set(column.first)) == len(column.first)
    return are_row_names or (tables.is_unnamed(header) and not any(column.texts))


def _names_subjects(words: str) -> bool:
    """A batch's id is not a subject's, unless its rows say so."""
    return bool(_SUBJECT.fullmatch(words)) and not re.fullmatch(r"(batch|lot|shift|mode|job|order) id", words)


def _names_labels(text: str, labels: set[str]) -> bool:
    """Whether a cell is a label, a set with one, or several, as in `ill/dead`."""
    text = text.casefold()
    return not labels.isdisjoint([text, *members_of(text)]) or labels.issuperset(_ALTERNATIVES.split(text))


def _is_prose(words: str, texts: Sequence[str]) -> bool:
    """Whether a column is mostly free comments, though its header does not say so."""
    is_long = [len(text.split()) > _MOST_WORDS and not text.startswith("{") for text in texts]
    return sum(is_long) > len(texts) / 2 and not _STATE.fullmatch(words)


def _alternates(words: str, cells: Sequence[str], times: Sequence[str]) -> bool:
    """Whether every row has a short label, and two come back after another: or one, if two share a time."""
    labels = set(cells)
    if any(text in MISSING or len(text.split()) > _MOST_WORDS for text in labels):
        return False
    if {text.casefold() for text in labels} in _ANSWERS:
        return False
    returning = sum(runs > 1 for runs in Counter(text for text, _ in groupby(cells)).values())
    pairs = set(zip(times, cells, strict=False))
    if not all(map(is_time_like, labels)):
        return returning >= (1 if len(pairs) > len(set(times)) else 2)
    # Numbers alternate by chance. Ids are whole, and they are what tells apart the rows of one time.
    if _COUNTER.fullmatch(words) or not all(number_in(text) % 1 == 0 for text in labels):
        return False
    rows_at = Counter(times)
    sharing = {text for time, text in pairs if rows_at[time] > 1}
    is_key = len(pairs) == len(cells) and len(sharing) > len(labels) / 2
    return is_key and returning >= len(labels) / 2


def _take_turns(words: str, cells: Sequence[str], times: Sequence[str], leads: bool) -> bool:
    """Whether each label has one block of rows. Ids mostly stand before the times; settings, after them."""
    labels = [text for text, _ in groupby(cells)]
    if len(set(labels)) < max(len(labels), 2) or _COUNTER.fullmatch(words) or _SETTING.fullmatch(words):
        return False
    if any(text in MISSING or len(text.split()) > _MOST_WORDS for text in labels):
        return False
    if {text.casefold() for text in labels} in _FLAGS or may_mark_events(words):
        return False
    numbers = [int(text) for text in labels if text.isdecimal() and len(text) < 20]
    if len(numbers) < len(labels) and any(map(is_time_like, labels)):
        return False
    if len(labels) == len(cells):  # row numbers and meters rise, and most of their rows have a time alone
        is_shuffled = numbers not in (sorted(numbers), sorted(numbers, reverse=True))
        return leads and (len(set(times)) <= len(times) / 2 or (is_shuffled and _are_serials(numbers)))
    if leads or len(labels) > len(cells) * 2 / 3:
        return leads
    is_rising = labels == sorted(labels, key=lambda text: (len(text), text))
    if is_rising and len(cells) >= len(labels) * _LONG_BLOCK:
        return False  # stretches of one log, numbered as they came
    if not numbers:
        return all(map(_CODE.fullmatch, labels))
    return _are_serials(numbers) or (len(numbers) > 2 and numbers == list(range(1, len(numbers) + 1)))


def _are_serials(numbers: Sequence[int]) -> bool:
    """Settings are small or round."""
    return min(numbers) > 100 and any(each % 5 for each in numbers)
