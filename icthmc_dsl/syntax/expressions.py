"""The syntax tree below the level of statements: expressions, loops and braces."""

from __future__ import annotations

from dataclasses import field

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.records import dataclass


@dataclass(frozen=True)
class Node:
    """Trees that differ only in layout are equal."""

    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True)
class Number(Node):
    text: str


@dataclass(frozen=True)
class Date(Node):
    """`2024-12-31`."""

    text: str


@dataclass(frozen=True)
class Name(Node):
    """Quoted, a name is never a word of the language."""

    text: str
    is_quoted: bool = False


@dataclass(frozen=True)
class Indexed(Node):
    """`q[i + 1]` or `q[0..N]`."""

    name: Name
    indices: tuple[Node, ...]


@dataclass(frozen=True)
class Unary(Node):
    """`-x`, `+x` or `not x`."""

    operator: str
    operand: Node


@dataclass(frozen=True)
class Infix(Node):
    """Operators of one precedence, held flat so that a long sum is not a deep tree."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Comparison(Node):
    """`a < b <= c`."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Membership(Node):
    """`crew in {idle, busy}` or `n in 1..3`, as a condition."""

    value: Node
    among: Node


@dataclass(frozen=True)
class Where(Node):
    """The states whose variables meet a condition."""

    condition: Node


@dataclass(frozen=True)
class Choice(Node):
    """`if(condition, a, b)`."""

    condition: Node
    if_true: Node
    if_false: Node


@dataclass(frozen=True)
class Call(Node):
    """A function, a family, `rate(...)`, `exit(...)`, `initial(...)` or `sum(...)`."""

    name: Name
    arguments: tuple[Node, ...]
    loop: Loop | None = None


@dataclass(frozen=True)
class Named(Node):
    """The argument `sd = 2`."""

    name: Name
    value: Node


@dataclass(frozen=True)
class Labelled(Node):
    """The argument `low: 0.2`."""

    label: Node
    value: Node


@dataclass(frozen=True)
class Edge(Node):
    """`a -> b`, as an argument or as a function's key."""

    source: Node
    target: Node


@dataclass(frozen=True)
class Vector(Node):
    """`[a, b, ...]` inside an expression."""

    items: tuple[Node, ...]


@dataclass(frozen=True)
class Point(Node):
    """`(a, b, ...)`."""

    items: tuple[Node, ...]


@dataclass(frozen=True)
class Interval(Node):
    low: Node
    high: Node


@dataclass(frozen=True)
class Range(Node):
    low: Node
    high: Node
    step: Node | None = None


@dataclass(frozen=True)
class Binding(Node):
    variable: Name
    domain: Node


@dataclass(frozen=True)
class Loop(Node):
    bindings: tuple[Binding, ...]
    condition: Node | None = None


@dataclass(frozen=True)
class Complement(Node):
    """`not S`, as a set."""

    states: Node


@dataclass(frozen=True)
class Member(Node):
    value: Node
    loop: Loop | None = None


@dataclass(frozen=True)
class Members(Node):
    """`{a, b}`."""

    entries: tuple[Member, ...]


@dataclass(frozen=True)
class Row(Node):
    """`a, b: value` in the braces of a function, an output or a recoding."""

    keys: tuple[Node, ...]
    value: Node
    loop: Loop | None = None


@dataclass(frozen=True)
class Reading(Node):
    """`y > 2`, `y in [1, 2]` or `y in {a, b}`."""

    name: Name
    operator: str
    value: Node


def is_word(node: Node, word: str) -> bool:
    return isinstance(node, Name) and node.text == word and not node.is_quoted
