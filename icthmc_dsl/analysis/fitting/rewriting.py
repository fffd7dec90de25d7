"""Changed copies of a syntax tree, and loops that are written out."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from icthmc_dsl.analysis.fitting.nodes import Resolved
from icthmc_dsl.analysis.listings import iterations
from icthmc_dsl.analysis.scope import Kind, Namespace, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import fit_language as messages
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import parse_expression
from icthmc_dsl.syntax.traversal import nodes_in

_HEADED = (ex.Indexed, ex.Call, ex.Named)  # their `name` is no value


def rewritten(item: Any, change: Callable[[Any], Any]) -> Any:
    """From the top down. Where `change` gives None, the node stays and its children are tried."""
    if type(item) is tuple:
        return tuple(rewritten(each, change) for each in item)
    if not isinstance(item, ex.Node):
        return item
    return change(item) or with_children(item, change)


def with_children(node: ex.Node, change: Callable[[Any], Any]) -> Any:
    kept = ("span", "name") if isinstance(node, _HEADED) else ("span",)
    return type(node)(**{k: v if k in kept else rewritten(v, change) for k, v in vars(node).items()})


def unrolled(node: Any, loop: ex.Loop | None, namespace: Namespace) -> list[Any]:
    """A copy for each iteration, with values in place of the loop's variables."""
    if loop is None:
        return [node]
    frame, scope = iterations(loop, Scope(namespace))
    if frame.size > messages.MOST_FITTED:
        raise ModelError(messages.too_many(loop.span))
    note_fixed(loop, namespace)
    states = {name for name, symbol in scope.variables.items() if symbol.kind is Kind.STATE}
    columns = {name: frame.values[name].tolist() for name in scope.variables}
    return [
        _substituted(node, {name: column[k] for name, column in columns.items()}, states, namespace)
        for k in range(frame.size)
    ]


def note_fixed(node: ex.Node, namespace: Namespace) -> None:
    """Its constants have been worked out for good, so no `with` can replace them."""
    for name in (each for each in nodes_in([node]) if isinstance(each, ex.Name)):
        namespace.fixed_uses.setdefault(name.text, name.span)


def without_loop(node: Any, namespace: Namespace) -> list[Any]:
    """For a statement or a row."""
    return unrolled(replace(node, loop=None), node.loop, namespace)


def _substituted(node: Any, values: Mapping[str, Any], states: set[str], namespace: Namespace) -> Any:
    def change(part: ex.Node) -> ex.Node | None:
        if not isinstance(part, ex.Name) or part.is_quoted or part.text not in values:
            return None
        if part.text in states:
            return _state(namespace.states[values[part.text]], part.span, namespace)
        return Resolved(part.span, meant_by(float(values[part.text])))

    return rewritten(node, change)


def _state(name: str, span: Span, namespace: Namespace) -> ex.Node:
    if namespace.variables or name in namespace.symbols:
        return ex.Name(span, name, is_quoted=True)
    family, _, indices = name.rpartition("[")
    member = parse_expression(f'"{family}"[{indices}', span.file)
    assert isinstance(member, ex.Indexed)
    return ex.Indexed(span, ex.Name(span, family), member.indices)
