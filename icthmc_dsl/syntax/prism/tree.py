"""The syntax tree of PRISM's files. Expressions use our own nodes, with PRISM's signs and functions."""

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Interval, Name, Node


@dataclass(frozen=True)
class Truth(Node):
    holds: bool


@dataclass(frozen=True)
class Group(Node):
    """Brackets, which settle what `-a^b` means."""

    inner: Node


@dataclass(frozen=True)
class Constant(Node):
    type: Name  # its last word, which is `const` if no type is given
    name: Name
    value: Node | None


@dataclass(frozen=True)
class Formula(Node):
    name: Name
    value: Node


@dataclass(frozen=True)
class Label(Node):
    name: Name
    condition: Node


@dataclass(frozen=True)
class Variable(Node):
    name: Name
    domain: Interval | Name  # `bool` or `int`
    start: Node | None


@dataclass(frozen=True)
class Initial(Node):
    condition: Node


@dataclass(frozen=True)
class Action(Node):
    name: Name | None


@dataclass(frozen=True)
class Assignment(Node):
    variable: Name
    value: Node


@dataclass(frozen=True)
class Update(Node):
    rate: Node | None
    assignments: tuple[Assignment, ...]


@dataclass(frozen=True)
class Command(Node):
    action: Action
    guard: Node
    updates: tuple[Update, ...]


@dataclass(frozen=True)
class Module(Node):
    name: Name
    parts: tuple[Variable | Command, ...]


@dataclass(frozen=True)
class Renaming(Node):
    old: Name
    new: Name


@dataclass(frozen=True)
class Copy(Node):
    """`module b = a [x=y] endmodule`."""

    name: Name
    original: Name
    renamings: tuple[Renaming, ...]


@dataclass(frozen=True)
class Reward(Node):
    action: Action | None  # None if it is earned in states
    guard: Node
    amount: Node


@dataclass(frozen=True)
class Rewards(Node):
    name: Name | None
    items: tuple[Reward, ...]


@dataclass(frozen=True)
class Bound(Node):
    """On time. An end that is not written is None."""

    sign: str  # "[" for an interval
    low: Node | None
    high: Node | None


@dataclass(frozen=True)
class Path(Node):
    """`F`, `G` and `X` have no left side. What a reward accrues over, as `C<=t`, has neither side."""

    left: Node | None
    letter: Name
    bound: Bound | None
    right: Node | None


@dataclass(frozen=True)
class Threshold(Node):
    sign: Name
    value: Node


@dataclass(frozen=True)
class Operator(Node):
    """`R{"cost"}=? [ C<=t ]`."""

    letter: str
    extreme: str  # "min", "max" or ""
    structure: Node | None
    threshold: Threshold | None
    operand: Node


@dataclass(frozen=True)
class Filter(Node):
    kind: Name
    operand: Node
    states: Node | None = None


@dataclass(frozen=True)
class Property(Node):
    name: Name | None
    value: Node | Diagnostic  # why it is refused, if it cannot even be read
