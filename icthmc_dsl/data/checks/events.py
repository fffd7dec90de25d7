"""Deaths and failures that only an ignored column records."""

import re
from collections.abc import Collection

import numpy as np

from icthmc_dsl.data.cells.reader import is_time_like
from icthmc_dsl.data.table import Events, Table
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.reachability import can_reach

_END = "died|deaths?|dead|deceased|dth|mortality|failed|failures?|fail|broken"
# These are matched against `words_of` a header.
_ENDED = re.compile(
    rf"((is|has|any|all cause|\w+ient) )?({_END})( (flag|ind|indicator|yn|status|event|\d+\w*))?"
)
_GOES_ON = re.compile(r"(is )?(censored|censor|censoring|cnsr|alive|survived)( flag)?")
_OUTCOME = re.compile(r"(\w+ )?(status|event|outcome)( flag)?|cens|fustat")
_WHEN = re.compile(
    rf"dod|(date|time|day|year|age) (of|at|to) ({_END})|({_END}) (date|dt|time|day|year|age|on|at)"
)
_YES, _NO = {"1", "1.0", "true", "yes", "y"}, {"0", "0.0", "false", "no", "n"}


def may_mark_events(words: str) -> bool:
    return any(each.fullmatch(words) for each in (_ENDED, _GOES_ON, _OUTCOME, _WHEN))


def event_marks(words: str, texts: Collection[str]) -> list[str]:
    """Those of a column's distinct cells that say that the event has happened."""
    if _WHEN.fullmatch(words) or (_ENDED.fullmatch(words) and all(len(text) > 5 for text in texts)):
        return [text for text in texts if is_time_like(text)]
    if worded := [text for text in texts if re.fullmatch(_END, text.casefold())]:
        return worded
    values = {text.casefold() for text in texts}
    marks = _NO if _GOES_ON.fullmatch(words) else _YES
    if _OUTCOME.fullmatch(words):
        if len(values) < 2:
            return []
        if values == {"1", "2"} and words.endswith("status"):  # as in R's survival
            return ["2"]
        marks = marks | {"2"} if "0" in values else marks  # a competing cause
    return [text for text in texts if text.casefold() in marks] if values <= _YES | _NO | marks else []


def holds_at_the_end(words: str) -> bool:
    """Whether the mark counts only in a subject's last row: every row before it is uncensored too."""
    return bool(_GOES_ON.fullmatch(words))


def check_events(table: Table, chain: Chain, subject: Ints, logs: Floats) -> None:
    """Such a column may be ignored if the readings show each of its subjects' events as well."""
    for events in table.events:
        places = events.lines.searchsorted(table.lines).clip(max=len(events.lines) - 1)
        rows = np.flatnonzero(events.lines[places] == table.lines)
        if events.is_final:
            rows = np.intersect1d(rows, len(subject) - 1 - np.unique(subject[::-1], return_index=True)[1])
        meant = _states_meant(events, chain)
        after = can_reach(chain.rates, meant) if events.state is not None else meant | ~meant.any()
        allows = logs[rows] > -np.inf
        is_shown = ~(allows & ~after).any(axis=1) & ~allows.all(axis=1)
        for row in rows[~np.isin(subject[rows], subject[rows[is_shown]])][:1].tolist():
            states = [chain.states[state] for state in np.flatnonzero(meant)[:2].tolist()]
            codes = None if "state" in table.columns else events.codes
            raise ModelError(tables.unread_events(table.place(row), events.header, states, codes))


def _states_meant(events: Events, chain: Chain) -> Bools:
    if events.state is not None:
        return np.arange(len(chain.states)) == events.state
    return chain.exact | chain.is_absorbing
