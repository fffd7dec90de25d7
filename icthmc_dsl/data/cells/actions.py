"""The column that names the action taken on each row."""

from functools import partial

import numpy as np

from icthmc_dsl.data.cells.reader import MISSING, TRUTHS, number_in
from icthmc_dsl.data.table import Table, factorised
from icthmc_dsl.diagnostics.catalogue import actions as messages
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.outputs.readings import Among, Recoding
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.timeline import NO_ACTION

_NOTHING = ("-", "no", "no action", "none", "nothing")
_UNKNOWN = NO_ACTION - 1


def actions_of(table: Table, specification: Specification) -> Ints:
    """For each row a place in the chain's actions, or NO_ACTION."""
    known = list(specification.chain.actions)
    if not known or "action" not in table.columns:
        return np.full(len(table.lines), NO_ACTION)
    texts, positions = factorised(table.columns["action"])
    codes = specification.recodings.get("action", {})
    actions = np.array([_read(composed(text), known, codes) for text in texts])[positions]
    table.check("action", actions == _UNKNOWN, partial(messages.unknown_in_row, known=known))
    return actions


def _read(text: str, known: list[str], codes: Recoding) -> int:
    for code in (text, number_in(TRUTHS.get(text.casefold(), text))):
        if code in codes:
            meaning = codes[code]
            return known.index(str(*meaning.values)) if isinstance(meaning, Among) else NO_ACTION
    if text in known:
        return known.index(text)
    alike = [place for place, name in enumerate(known) if name.casefold() == text.casefold()]
    if len(alike) == 1:
        return alike[0]
    return NO_ACTION if text in MISSING or text.casefold() in _NOTHING else _UNKNOWN
