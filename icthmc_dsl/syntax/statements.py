"""The syntax tree of statements."""

from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import (
    Comparison,
    Indexed,
    Interval,
    Loop,
    Members,
    Name,
    Node,
    Range,
    Reading,
    Row,
)
from icthmc_dsl.syntax.queries import Do, Request


@dataclass(frozen=True)
class Fixed(Node):
    value: Node


@dataclass(frozen=True)
class Margin(Node):
    """`= x +- d` or `= x +- 10%`."""

    centre: Node
    margin: Node
    is_percent: bool = False


@dataclass(frozen=True)
class Within(Node):
    """`in [l, u]` or `= x in [l, u]`."""

    interval: Interval
    estimate: Node | None = None


@dataclass(frozen=True)
class Hull(Node):
    points: tuple[Node, ...]
    loop: Loop | None = None


Amount = Fixed | Margin | Within | Hull


@dataclass(frozen=True)
class States(Node):
    entries: tuple[Name | Indexed, ...]
    loop: Loop | None = None


@dataclass(frozen=True)
class Variable(Node):
    name: Name | Indexed
    values: Range | Members
    start: Node | None = None
    loop: Loop | None = None


@dataclass(frozen=True)
class Transition(Node):
    name: Name | Indexed
    guard: Node | None
    updates: tuple[Row, ...]
    amount: Amount
    loop: Loop | None = None


@dataclass(frozen=True)
class Import(Node):
    path: Name


@dataclass(frozen=True)
class Spread(Node):
    percent: Node


@dataclass(frozen=True)
class Set(Node):
    name: Name
    value: Node


@dataclass(frozen=True)
class Function(Node):
    name: Name
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class FunctionFormula(Node):
    """`function f = 100 * (N - working)`."""

    name: Name
    value: Node


@dataclass(frozen=True)
class Const(Node):
    name: Name
    value: Node


@dataclass(frozen=True)
class Param(Node):
    name: Name | Indexed
    amount: Amount
    loop: Loop | None = None


@dataclass(frozen=True)
class Covariate(Node):
    names: tuple[Name, ...]
    labels: Members | None = None
    timing: str = ""  # "planned", "measured" or "grows"


@dataclass(frozen=True)
class Lookup(Node):
    name: Name
    path: Name
    sheet: Name | None = None


@dataclass(frozen=True)
class Rate(Node):
    source: Node
    targets: tuple[Node, ...]
    amount: Amount
    loop: Loop | None = None
    is_further: bool = False  # `+=`


@dataclass(frozen=True)
class Initial(Node):
    targets: tuple[Node, ...]
    amount: Amount
    loop: Loop | None = None


@dataclass(frozen=True)
class InitialObserved(Node):
    """`initial observed`."""


@dataclass(frozen=True)
class Action(Node):
    name: Name
    rows: tuple[Row, ...]
    guard: Node | None = None


@dataclass(frozen=True)
class DoLine(Node):
    do: Do
    loop: Loop | None = None


@dataclass(frozen=True)
class Constraint(Node):
    comparison: Comparison
    loop: Loop | None = None


@dataclass(frozen=True)
class Start(Node):
    time: Node


@dataclass(frozen=True)
class Unit(Node):
    name: Name


@dataclass(frozen=True)
class Dates(Node):
    name: Name


@dataclass(frozen=True)
class Assume(Node):
    """`assume constant rates`, perhaps `per transition`."""

    is_per_transition: bool = False


@dataclass(frozen=True)
class Output(Node):
    components: tuple[Name, ...]
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Observe(Node):
    readings: tuple[Reading, ...]
    time: Node
    loop: Loop | None = None


@dataclass(frozen=True)
class Exact(Node):
    entries: tuple[Node, ...]
    loop: Loop | None = None


@dataclass(frozen=True)
class Data(Node):
    path: Name
    sheet: Name | None = None


@dataclass(frozen=True)
class Ignore(Node):
    names: tuple[Name, ...]


@dataclass(frozen=True)
class Column(Node):
    ours: Name
    theirs: Name


@dataclass(frozen=True)
class Columns(Node):
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Recode(Node):
    name: Name
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Query(Node):
    name: Name
    request: Request


@dataclass(frozen=True)
class Broken(Node):
    """A statement that could not be read. What it may have declared must not be missed elsewhere."""

    keyword: str  # the one it has or seems to mean, else ""
    words: frozenset[str]
