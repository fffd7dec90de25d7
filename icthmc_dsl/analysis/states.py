"""Numbers the states in the order of their declaration."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from icthmc_dsl.analysis.declarations import owns
from icthmc_dsl.analysis.listings import iterations, spread_indices
from icthmc_dsl.analysis.scope import Kind, Namespace, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits, names
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.states import StateFamily, StateNames
from icthmc_dsl.model.formulas.loops import Frame, Loop
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Indexed, Name
from icthmc_dsl.syntax.statements import States


@dataclass(frozen=True)
class Batch:
    """The states of one entry. A plain name has one row of no indices."""

    name: Name
    span: Span
    indices: Ints
    states: Ints


def number_states(statements: Sequence[States], namespace: Namespace) -> None:
    batches: dict[str, list[Batch]] = defaultdict(list)
    count = 0
    for statement in statements:
        found = namespace.attempt(_batches, statement, count, namespace)
        if found is None:
            namespace.faulty |= {name_of(entry).text for entry in statement.entries}
        for batch in found or ():
            batches[batch.name.text].append(batch)
            count += len(batch.states)
    namespace.states = names_of(batches, count, namespace)
    namespace.has_all_states = count > 0 and not any(is_faulty(s, namespace) for s in statements)


def names_of(batches: dict[str, list[Batch]], count: int, namespace: Namespace) -> StateNames:
    """Also gives each name its value."""
    owner = np.zeros(count, dtype=np.int64)
    for place, group in enumerate(batches.values()):
        for batch in group:
            owner[batch.states] = place
    return StateNames(tuple(_define(group, namespace) for group in batches.values()), owner)


def is_faulty(statement: States, namespace: Namespace) -> bool:
    return any(name_of(entry).text in namespace.faulty for entry in statement.entries)


def name_of(entry: Name | Indexed) -> Name:
    return entry.name if isinstance(entry, Indexed) else entry


def _counts(entry: Name | Indexed, namespace: Namespace) -> bool:
    """False for a duplicate, which has been reported."""
    if isinstance(entry, Indexed):
        return namespace.symbols[entry.name.text].kind is Kind.FAMILY
    return owns(entry, namespace)


def _batches(statement: States, first: int, namespace: Namespace) -> list[Batch]:
    frame, scope = iterations(statement.loop, Scope(namespace))
    entries = [entry for entry in statement.entries if _counts(entry, namespace)]
    found = []
    count = first
    for entry in entries:
        found.append(members_of(entry, frame, scope))
        count += len(found[-1][0])
        if count > limits.MOST_STATES:
            raise ModelError(limits.too_many_states(entry.span))
    if not found:
        return []
    # In `states up[i], down[i] for i in ...` the entries take turns.
    turns = np.argsort(np.concatenate([iteration for iteration, _ in found]), kind="stable")
    states = np.split(first + np.argsort(turns, kind="stable"), np.cumsum([len(i) for i, _ in found])[:-1])
    return [
        Batch(name_of(entry), entry.span, indices, numbers)
        for entry, (_, indices), numbers in zip(entries, found, states, strict=True)
    ]


def members_of(entry: Name | Indexed, frame: Frame, scope: Scope) -> tuple[Ints, Ints]:
    """Each state's iteration, and its indices. A plain name is declared once, whatever the loop."""
    if isinstance(entry, Name):
        return np.zeros(1, dtype=np.int64), np.zeros((1, 0), dtype=np.int64)
    indices, ranges = spread_indices(entry, scope)
    try:
        iteration, inner = Loop(ranges).unroll(frame)
    except ModelError as mistake:
        if mistake.diagnostics[0].code != limits.too_many_loop_values(entry.span).code:
            raise
        raise ModelError(limits.too_many_states(entry.span)) from None
    return iteration, inner.indices(indices, entry.span)


def _define(batches: list[Batch], namespace: Namespace) -> str | StateFamily:
    name = batches[0].name.text
    first = batches[0]
    if not first.indices.shape[1]:
        namespace.symbols[name].value = int(first.states[0])
        return name
    family = namespace.attempt(_family, batches)
    if family is None:
        namespace.faulty.add(name)
    elif name not in namespace.faulty:
        namespace.symbols[name].value = family
    return family or name


def _family(batches: list[Batch]) -> StateFamily:
    name = batches[0].name.text
    count = batches[0].indices.shape[1]
    for batch in batches:
        if batch.indices.shape[1] != count:
            raise ModelError(names.wrong_index_count(batch.span, name, count))
    states = np.concatenate([batch.states for batch in batches])
    order = np.argsort(states, kind="stable")
    family = StateFamily(name, np.concatenate([batch.indices for batch in batches])[order], states[order])
    found = family.find(family.indices)
    for place in np.flatnonzero(found != family.states)[:1]:
        earlier, later = (
            next(b for b in batches if s in b.states) for s in (found[place], family.states[place])
        )
        raise ModelError(names.duplicate_name(later.span, family.name_at(place), earlier.span))
    return family
