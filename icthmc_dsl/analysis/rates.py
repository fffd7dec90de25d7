"""The rows of the rate matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from icthmc_dsl.analysis.amounts import ends
from icthmc_dsl.analysis.formulas import state
from icthmc_dsl.analysis.listings import iterations
from icthmc_dsl.analysis.repeats import repeats
from icthmc_dsl.analysis.scope import Namespace, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import chain, limits
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.rows import Rows
from icthmc_dsl.syntax.statements import Rate


class _Edges(NamedTuple):
    source: Ints
    target: Ints
    lower: Floats
    upper: Floats


_NONE = _Edges(np.arange(0), np.arange(0), np.zeros(0), np.zeros(0))


def rate_rows(statements: Sequence[Rate], namespace: Namespace) -> Rows:
    groups: list[_Edges] = []
    count = 0
    for statement in statements:
        groups.append(namespace.attempt(_edges, statement, count, namespace) or _NONE)
        count += len(groups[-1].source)
    _report_repeats(groups, [statement.span for statement in statements], namespace)
    source, target, lower, upper = map(np.concatenate, zip(_NONE, *groups, strict=True))
    kept = upper > 0
    return Rows.from_edges(len(namespace.states), source[kept], target[kept], lower[kept], upper[kept])


def _edges(statement: Rate, so_far: int, namespace: Namespace) -> _Edges:
    frame, scope = iterations(statement.loop, Scope(namespace))
    count = len(statement.targets)
    if so_far + frame.size * count > limits.MOST_TRANSITIONS:
        raise ModelError(limits.too_many_transitions(statement.span))
    source = frame.evaluate(state(statement.source, scope))
    targets = [frame.evaluate(state(target, scope)) for target in statement.targets]
    low, high = ends(statement.amount, frame, scope)
    upper = frame.evaluate(high)
    lower = upper if low is high else np.minimum(frame.evaluate(low), upper)
    edges = _Edges(*map(np.concatenate, ([source] * count, targets, [lower] * count, [upper] * count)))
    _check(edges, statement, namespace.states)
    return edges


def _check(edges: _Edges, statement: Rate, states: Sequence[str]) -> None:
    if (is_loop := edges.source == edges.target).any():
        span = statement.source.span.to(statement.targets[-1].span)
        raise ModelError(chain.rate_to_itself(span, states[edges.source[is_loop.argmax()]]))
    if (is_negative := edges.lower < 0).any():
        source, target, low, _ = (column[is_negative.argmax()] for column in edges)
        raise ModelError(chain.negative_rate(statement.amount.span, states[source], states[target], low))


def _report_repeats(groups: Sequence[_Edges], spans: Sequence[Span], namespace: Namespace) -> None:
    states = namespace.states
    for later, earlier, key in repeats([edges.source * len(states) + edges.target for edges in groups]):
        source, target = divmod(key, len(states))
        what = f"the rate `{states[source]} -> {states[target]}`"
        namespace.diagnostics.append(chain.stated_twice(spans[later], what, spans[earlier]))
