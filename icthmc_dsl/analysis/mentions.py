"""What a piece of the tree spells out, whether or not it has a meaning."""

from collections.abc import Iterable, Iterator

from icthmc_dsl.syntax.expressions import Name, Node


def nodes_in(roots: Iterable[Node | None]) -> Iterator[Node]:
    pending: list[object] = list(roots)
    while pending:
        if isinstance(item := pending.pop(), Node):
            yield item
            pending += vars(item).values()
        elif type(item) is tuple:  # a span is a tuple too, but holds no nodes
            pending += item


def words_in(roots: Iterable[Node | None]) -> set[str]:
    return {node.text for node in nodes_in(roots) if isinstance(node, Name)}
