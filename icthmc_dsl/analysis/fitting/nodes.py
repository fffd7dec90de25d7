"""Nodes that no text spells. Analysis puts them in the tree in place of fitted numbers."""

from collections.abc import Callable

from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Call, Named, Node
from icthmc_dsl.syntax.traversal import nodes_in

WORD = "fit"


def is_fit(node: Node | None) -> bool:
    return isinstance(node, Call) and node.name.text == WORD


def has_fit(node: Node) -> bool:
    return any(map(is_fit, nodes_in([node])))


@dataclass(frozen=True)
class Resolved(Node):
    value: Expression


@dataclass(frozen=True)
class Slot(Named):
    """A further argument of a `Density`: the value or the range of a fitted number in its formula."""

    variable: str  # that stands for it there
    probes: tuple[float, ...] = ()  # other values, at which the formula must integrate to 1 too


@dataclass(frozen=True)
class Computed(Node):
    """A formula that is built from those of other nodes, once their names are resolved."""

    sources: tuple[Node, ...]
    compute: Callable[..., Expression]
