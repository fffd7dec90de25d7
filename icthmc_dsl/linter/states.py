"""States that the chain can never be in."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic, Span
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED
from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.chain.actions import can_reach_with
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.states import StateFamily, StateNames
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.signs import initial_states


def unreachable(
    specification: Specification, cases: Sequence[Cases], declarations: Mapping[str, Span]
) -> Iterator[Diagnostic]:
    """One warning for each line of declarations, however large its families are."""
    chain = specification.chain
    if not isinstance(chain.states, StateNames):  # a system has only the states that it reaches
        return
    is_missed = ~can_reach_with(
        chain.rates,
        chain.actions.values(),
        initial_states(chain.initial, len(chain.states)) | _origins(specification, cases),
    )
    if not is_missed.any():
        return
    by_line: dict[int, list[tuple[Span, Ints]]] = defaultdict(list)
    missed = np.flatnonzero(is_missed)
    for place, first in zip(*np.unique(chain.states.owner[missed], return_index=True), strict=True):
        owner = chain.states.owners[place]
        if isinstance(owner, StateFamily):
            span, states = declarations[owner.name], owner.states[is_missed[owner.states]]
        else:
            span, states = declarations[owner], missed[[first]]
        by_line[span.line].append((span, states))
    for group in by_line.values():
        yield warnings.unreachable(group[0][0], some(chain, np.concatenate([states for _, states in group])))


def some(chain: Chain, states: Ints) -> warnings.Some:
    return warnings.Some([chain.states[state] for state in states[:MOST_LISTED].tolist()], len(states))


def _origins(specification: Specification, cases: Sequence[Cases]) -> Bools:
    """Where `| from s` may start. The spare last place takes the -1 of every other query."""
    is_origin = np.zeros(len(specification.chain.states) + 1, dtype=bool)
    for each in cases:
        is_origin[each.origin] = True
    unrolled = {each.name for each in cases}
    for part in (
        part for query in specification.queries if query.name not in unrolled for part in query.parts
    ):
        is_origin[part.origin if isinstance(part.origin, int) else slice(None)] = True
    return is_origin[:-1]
