"""The syntax tree of what a query asks. Events combine through `Infix` and `Unary`."""

from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Interval, Loop, Name, Node, Reading


@dataclass(frozen=True)
class At(Node):
    """`S at t` or `f at t`."""

    subject: Node
    time: Node


@dataclass(frozen=True)
class ReadAt(Node):
    readings: tuple[Reading, ...]
    time: Node


@dataclass(frozen=True)
class Ever(Node):
    states: Node
    window: Interval


@dataclass(frozen=True)
class Always(Node):
    states: Node
    window: Interval


@dataclass(frozen=True)
class Until(Node):
    """`S until G during [a, b]`."""

    states: Node
    goal: Node
    window: Interval
    holds_from_start: bool = False  # as PRISM's `U` has it: S is asked for before the window too


@dataclass(frozen=True)
class Jumps(Node):
    """The function `jumps(a -> b)`, or `jumps(mend)`."""

    which: Node


@dataclass(frozen=True)
class Total(Node):
    function: Node
    window: Interval
    discount: Node | None = None


@dataclass(frozen=True)
class TimeIn(Node):
    """The function `time in S`."""

    states: Node


@dataclass(frozen=True)
class TotalUntil(Node):
    function: Node
    states: Node
    after: Node | None = None


@dataclass(frozen=True)
class TimeUntil(Node):
    states: Node
    after: Node | None = None


@dataclass(frozen=True)
class AllData(Node):
    """`data`."""


@dataclass(frozen=True)
class DataUntil(Node):
    time: Node


@dataclass(frozen=True)
class NoData(Node):
    """`no data`."""


@dataclass(frozen=True)
class FromState(Node):
    state: Node


@dataclass(frozen=True)
class Do(Node):
    """`do repair at 30`."""

    action: Name
    time: Node


@dataclass(frozen=True)
class With(Node):
    """`with treated = 1`."""

    name: Name
    value: Node


Premise = AllData | DataUntil | NoData | FromState | Do | With
Given = tuple[Premise, ...]  # what follows `|`


@dataclass(frozen=True)
class Probability(Node):
    event: Node
    given: Given = ()


@dataclass(frozen=True)
class Expectation(Node):
    quantity: Node
    given: Given = ()


@dataclass(frozen=True)
class Average(Node):
    """`average(S)` or `average(f)`."""

    subject: Node
    given: Given = ()


@dataclass(frozen=True)
class Quantile(Node):
    wait: TimeUntil
    probability: Node
    given: Given = ()


@dataclass(frozen=True)
class LogEvidence(Node):
    given: Given


@dataclass(frozen=True)
class Likeliest(Node):
    time: Node
    given: Given = ()


@dataclass(frozen=True)
class LikeliestPath(Likeliest):
    pass


Question = Probability | Expectation | Average | Quantile | LogEvidence | Likeliest


@dataclass(frozen=True)
class Aggregate(Node):
    """`mean(...)` or `total(...)`, over the subjects."""

    word: str
    operand: Node


@dataclass(frozen=True)
class Threshold(Node):
    operator: str
    value: Node


@dataclass(frozen=True)
class Request(Node):
    """All that follows `query NAME =`."""

    formula: Node  # a question, or arithmetic with some
    threshold: Threshold | None = None
    loop: Loop | None = None
    by: tuple[Name, ...] = ()


@dataclass(frozen=True)
class Tipping(Node):
    request: Request


# The node that each rule of the grammar makes.
NODES: dict[str, type[Node]] = {
    "threshold": Threshold,
    "tipping": Tipping,
    "probability": Probability,
    "expectation": Expectation,
    "log_evidence": LogEvidence,
    "likeliest": Likeliest,
    "likeliest_path": LikeliestPath,
    "at": At,
    "read_at": ReadAt,
    "ever": Ever,
    "always": Always,
    "until": Until,
    "jumps": Jumps,
    "average": Average,
    "quantile": Quantile,
    "total": Total,
    "total_until": TotalUntil,
    "time_in": TimeIn,
    "time_until": TimeUntil,
    "all_data": AllData,
    "data_until": DataUntil,
    "no_data": NoData,
    "from_state": FromState,
    "do": Do,
    "with_value": With,
}
