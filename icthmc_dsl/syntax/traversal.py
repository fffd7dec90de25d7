"""Walks over a syntax tree. Nothing recurses, because `2^2^2^...` is as deep as it is long."""

from collections.abc import Iterable, Iterator
from typing import Any

from icthmc_dsl.syntax.expressions import Node


def children(node: Node) -> Iterator[Node]:
    for value in _fields(node):
        yield from (item for item in (value if type(value) is tuple else [value]) if isinstance(item, Node))


def outline(nodes: Iterable[Node]) -> list[Any]:
    """A flat list that is equal for equal trees, and only for them."""
    pending: list[Any] = list(nodes)
    flat: list[Any] = []
    while pending:
        item = pending.pop()
        if isinstance(item, Node | tuple):
            parts = _fields(item) if isinstance(item, Node) else item
            pending += parts
            item = (type(item), len(parts))
        flat.append(item)
    return flat


def _fields(node: Node) -> list[Any]:
    return [value for name, value in vars(node).items() if name != "span"]
