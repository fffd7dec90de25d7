"""Amounts paid on jumps: the arrows in a function's braces, and `jumps(...)`."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.listings import iterations, states_in
from icthmc_dsl.analysis.repeats import repeats
from icthmc_dsl.analysis.scope import AlreadyReported, Namespace, Scope
from icthmc_dsl.analysis.systems.frames import with_variables
from icthmc_dsl.diagnostics import ModelError, Span, has_errors
from icthmc_dsl.diagnostics.catalogue import chain, horizons, names
from icthmc_dsl.model.arrays import Floats, Ints, ranges
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.syntax.expressions import Edge, Node, Row


def has_arrow(row: Row) -> bool:
    return any(isinstance(key, Edge) for key in row.keys)


def edges_of(namespace: Namespace) -> Rows:
    assert namespace.chain
    return namespace.chain.rates


def amounts_on_edges(rows: Sequence[Row], namespace: Namespace) -> Floats:
    """Each edge may be named once. The others pay nothing."""
    rates = edges_of(namespace)
    amounts = np.zeros(len(rates.target))
    groups = [namespace.attempt(_pay, row, amounts, namespace) for row in rows]
    mistakes = []
    for later, earlier, edge in repeats([np.arange(0) if edges is None else edges for edges in groups]):
        name = f"{namespace.states[rates.source[edge]]} -> {namespace.states[rates.target[edge]]}"
        mistakes.append(chain.stated_twice(rows[later].span, f"the value for `{name}`", rows[earlier].span))
    if mistakes or any(edges is None for edges in groups):
        raise ModelError(*mistakes) if mistakes else AlreadyReported
    return amounts


def note_no_jump(span: Span, namespace: Namespace) -> None:
    """After a mistake, the rate may be missing for that reason."""
    if not has_errors(namespace.diagnostics):
        namespace.diagnostics.append(horizons.no_such_jump(span))


def _pay(row: Row, amounts: Floats, namespace: Namespace) -> Ints:
    frame, scope = iterations(row.loop, Scope(namespace))
    named = []
    for arrow in row.keys:
        if not isinstance(arrow, Edge):
            wanted = "an arrow like the rest of its entry, or sets in braces as in `{a, b} -> {c, d}`"
            raise ModelError(names.wrong_form(arrow.span, wanted))
        iteration, edges = _edges(arrow, frame, scope)
        sources = edges_of(namespace).source[edges]
        _, lines, inner = with_variables(row.value, sources, frame.take(iteration), scope)
        amounts[edges] = lines.evaluate(formula(row.value, inner))
        named.append(edges)
        if frame.size and not len(edges):
            note_no_jump(arrow.span, namespace)
    return np.concatenate(named)


def _edges(arrow: Edge, frame: Frame, scope: Scope) -> tuple[Ints, Ints]:
    """Each iteration with each edge that it names."""
    rates = edges_of(scope.namespace)

    def pairs(side: Node) -> Ints:
        iteration, states = states_in([side], scope).expand(frame)
        return np.unique(iteration * rates.size + states)

    iteration, sources = np.divmod(pairs(arrow.source), rates.size)
    counts = np.diff(rates.start)[sources]
    iteration = iteration.repeat(counts)
    edges = ranges(rates.start[sources], counts)
    is_named = np.isin(iteration * rates.size + rates.target[edges], pairs(arrow.target))
    return iteration[is_named], edges[is_named]
