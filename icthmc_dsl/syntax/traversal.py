"""Walks over a syntax tree. Nothing recurses, because `2^2^2^...` is as deep as it is long."""

from collections.abc import Iterable, Iterator
from typing import Any

from icthmc_dsl.syntax.expressions import Binding, Call, Name, Named, Node


def children(node: Node) -> Iterator[Node]:
    for value in _fields(node):
        yield from (item for item in (value if type(value) is tuple else [value]) if isinstance(item, Node))


def nodes_in(roots: Iterable[Node | None]) -> Iterator[Node]:
    pending = list(filter(None, roots))
    while pending:
        yield (node := pending.pop())
        pending += children(node)


def words_in(roots: Iterable[Node | None]) -> set[str]:
    return {node.text for node in nodes_in(roots) if isinstance(node, Name)}


def own_words(statement: Node) -> set[str]:
    """Those that need no declaration: its loop variables, its functions and their arguments' names."""
    named = (node for node in nodes_in([statement]) if isinstance(node, Binding | Call | Named))
    return {(node.variable if isinstance(node, Binding) else node.name).text for node in named}


def outline(nodes: Iterable[Node], without: tuple[type, ...] = ()) -> list[Any]:
    """A flat list that is equal for equal trees, and only for them. It skips the nodes `without`."""
    pending: list[Any] = list(nodes)
    flat: list[Any] = []
    while pending:
        item = pending.pop()
        if isinstance(item, Node | tuple):
            parts = _fields(item) if isinstance(item, Node) else item
            parts = [part for part in parts if not isinstance(part, without)]
            pending += parts
            item = (type(item), len(parts))
        flat.append(item)
    return flat


def _fields(node: Node) -> list[Any]:
    return [value for name, value in vars(node).items() if name != "span"]
