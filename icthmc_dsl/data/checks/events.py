"""Deaths and failures that only an ignored column records."""

import math
import re
from collections.abc import Collection

import numpy as np

from icthmc_dsl.data.cells.reader import is_time_like, number_in
from icthmc_dsl.data.table import Events, Table
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.reachability import can_reach

_DEATH = "died|deaths?|dead|deceased|dth|expired|exitus"
_END = f"{_DEATH}|mortality|failed|failures?|fail|broken|breakdowns?"
# These are matched against `words_of` a header. The first leaves no doubt about what a mark means.
_ENDED = re.compile(
    rf"((is|has|any|all cause|\w+ient) )?({_END}) ?(flag|fl|ind|indicator|yn|status|event|\d+\w*)?"
)
_OF_DEATH = re.compile(rf"(.* )?({_DEATH})( .*)?")
_GOES_ON = re.compile(r"(is )?(censored|censor|censoring|cnsr|alive|survived)( flag)?")
_OUTCOME = re.compile(
    r"((vital|surv(ival)?|os|life|final|last|end|exit|fu|follow ?up|\w+ient) )?(status|event|outcome)( flag)?"
    r"|cens|fustat"
)
_WHEN = re.compile(
    rf"dod|(date|time|day|year|age) ?(of |at |to )?({_END})|({_END}) ?(date|dtc?|time|day|year|age|on|at)"
)
_CAUSE = re.compile(rf"cause of ({_END})|({_END}) cause")
_SAYS_DEAD = re.compile(rf"(?i)(\d ?[:=-] ?)?({_DEATH})")
_SAYS_FAILED = re.compile(r"(?i)failed|failure|broken")
_NO_CAUSE = ("none", "alive", "-", "not applicable")
_YES, _NO = {"1", "1.0", "true", "t", "yes", "y", "x"}, {"0", "0.0", "false", "f", "no", "n"}


def may_mark_events(words: str) -> bool:
    return any(each.fullmatch(words) for each in (_ENDED, _OF_DEATH, _GOES_ON, _OUTCOME, _WHEN, _CAUSE))


def says_dead(text: str) -> bool:
    """Such a cell may mark an event under any header."""
    return bool(_SAYS_DEAD.fullmatch(text))


def event_marks(words: str, texts: Collection[str], names_state: bool) -> tuple[list[str], bool]:
    """Those of a column's distinct cells that may say that the event has happened, and whether they must."""
    is_plain = names_state or bool(_ENDED.fullmatch(words))
    values = {text.casefold() for text in texts}
    dates = [text for text in texts if is_time_like(text) and math.isnan(number_in(text))]
    if dates and (is_plain or _WHEN.fullmatch(words)):
        return [text for text in dates if not text.startswith("9999")], True
    if _WHEN.fullmatch(words):  # survivors may have one too: the end of their follow-up
        return [text for text in texts if number_in(text) > 0], False
    if worded := [text for text in texts if says_dead(text) or _SAYS_FAILED.fullmatch(text)]:
        return worded, is_plain or bool(_OUTCOME.fullmatch(words))
    if _CAUSE.fullmatch(words):
        return [text for text in texts if text.casefold() not in {*_NO, *_NO_CAUSE}], False
    marks = _NO if _GOES_ON.fullmatch(words) else _YES
    if values == {"1", "2"}:  # 2 is the event in R's survival; in a questionnaire, 1 is yes
        return ["2" if words.endswith("status") else "1"], False
    if not is_plain:
        marks = marks | {"2", "d"} if values & {"0", "a"} else marks  # a competing cause; A and D
        if not values <= _YES | _NO | marks | {"a"}:
            return [], False
    elif sum(map(is_time_like, values - _YES - _NO)) > 1:  # more than a code for unknown
        return [], False
    return [text for text in texts if text.casefold() in marks], is_plain


def check_events(table: Table, chain: Chain, subject: Ints, logs: Floats) -> None:
    """Such a column may be ignored if the readings show each of its subjects' events as well."""
    for events in table.events:
        places = events.lines.searchsorted(table.lines).clip(max=len(events.lines) - 1)
        is_marked = events.lines[places] == table.lines
        meant = _states_meant(events, chain)
        after = can_reach(chain.rates, meant) if events.state is not None else meant | ~meant.any()
        allows = logs > -np.inf
        is_shown = ~(allows & ~after).any(axis=1) & ~allows.all(axis=1)
        if not events.is_plain:
            if meant.any() and np.setdiff1d(subject[is_shown], subject[is_shown & is_marked]).size:
                continue  # it misses an event that the readings show, so it tells of something else
            if not (meant & ~chain.is_absorbing).any():
                is_marked = _endings(is_marked, subject)
        rows = np.flatnonzero(is_marked)
        for row in rows[~np.isin(subject[rows], subject[is_marked & is_shown])][:1].tolist():
            states = [chain.states[state] for state in np.flatnonzero(meant)[:2].tolist()]
            own = np.flatnonzero(subject == subject[row])
            is_on_every_row = len(own) > 1 and (events.lines[places[own]] == table.lines[own]).all()
            codes = None if "state" in table.columns or is_on_every_row else events.codes
            raise ModelError(tables.unread_events(table.place(row), events.header, states, codes))


def _endings(is_marked: Bools, subject: Ints) -> Bools:
    """The marks on last rows, if the column tells how follow-up ends: it changes only at those rows."""
    order = np.argsort(subject, kind="stable")
    marks, is_last = is_marked[order], np.diff(subject[order], append=-1) != 0
    changes_early = (marks[1:] != marks[:-1]) & ~is_last[1:] & ~is_last[:-1]
    endings = np.zeros_like(is_marked)
    endings[order] = marks & is_last & ~changes_early.any()
    return endings


def _states_meant(events: Events, chain: Chain) -> Bools:
    if events.state is not None:
        return np.arange(len(chain.states)) == events.state
    return chain.exact | chain.is_absorbing
