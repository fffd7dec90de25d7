"""Nodes that no text spells. Analysis puts them in the tree in place of fitted numbers."""

from collections.abc import Callable

from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Call, Node

WORD = "fit"


def is_fit(node: Node | None) -> bool:
    return isinstance(node, Call) and node.name.text == WORD


@dataclass(frozen=True)
class Resolved(Node):
    value: Expression


@dataclass(frozen=True)
class Computed(Node):
    """A formula that is built from those of other nodes, once their names are resolved."""

    sources: tuple[Node, ...]
    compute: Callable[..., Expression]
