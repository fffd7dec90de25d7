"""A marked tree says where its fitted numbers are, and leaves open what stands for them."""

from enum import Enum, auto

from icthmc_dsl.model.fitting import Scale
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Indexed, Name, Node

_PREFIX = '"fit" '  # no name of a model can hold a quote


def variable_name(number: int) -> str:
    """A fitted number's name in formulas."""
    return f"{_PREFIX}{number}"


def number_named(name: str) -> int | None:
    return int(name.removeprefix(_PREFIX)) if name.startswith(_PREFIX) else None


@dataclass(frozen=True)
class Fitted(Node):
    number: int


@dataclass(frozen=True)
class Reference(Node):
    """To a `param`, whose members are fitted or have point estimates."""

    written: Name | Indexed
    indices: tuple[Node, ...]
    keys: tuple[tuple[int, ...], ...]  # the indices of each member
    members: tuple[Node, ...]
    is_fitted: bool  # else the `param` lines stand, wherever other numbers keep their ranges


class Form(Enum):
    """How a range is written."""

    AMOUNT = auto()  # of a rate or an initial probability
    PARAMETER = auto()  # of a family
    CHANCE = auto()  # of an action's outcome


@dataclass(frozen=True)
class Place(Node):
    """One number of the model: a formula, or a range around one."""

    value: Node
    form: Form
    scale: Scale  # on which it drifts
    is_fitted: bool
    variances: tuple[Node, ...] = ()  # of a covariance that drifts as a correlation
