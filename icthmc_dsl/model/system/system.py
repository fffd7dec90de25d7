"""What a `.icm` file with variables and a PRISM file both lower to.

Formulas read a state variable as `Variable(name)`. Truth is 1, and a label is its place among the labels.
"""

from fractions import Fraction
from typing import Any

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.records import dataclass

TRUTH_LABELS = ("false", "true")
LARGEST_VALUE = 2**53 - 1  # formulas run on floats, which hold every integer up to here


@dataclass(frozen=True, eq=False)
class StateVariable:
    name: str  # with its indices, as in `pump[2]`
    low: int
    high: int
    start: int
    span: Span
    labels: tuple[str, ...] = ()  # for the values from 0, which is then `low`

    @property
    def magnitude(self) -> int:
        return max(abs(self.low), abs(self.high))

    def text(self, value: int) -> str:
        return self.labels[value] if self.labels else str(value)


@dataclass(frozen=True, eq=False)
class Update:
    variable: str
    value: Expression  # in the values before the firing
    span: Span


@dataclass(frozen=True, eq=False)
class Transition:
    """A loop gives one for each of its values, and a PRISM command one for each of its updates."""

    name: str
    span: Span
    guard: Expression
    updates: tuple[Update, ...]  # at most one for each variable
    rate: Any = None  # in the terms of whoever makes the chain: the explorer does not read it
    # 0 where the rate is exactly 0, so a precise rate can stand here itself. Unlike the guard, it needs a
    # value only where the transition and its partners are enabled.
    has_rate: Expression = Fraction(1)


@dataclass(frozen=True, eq=False)
class Synchronisation:
    """One transition of each party fires at once, at the product of their rates.

    No two parties update the same variable.
    """

    name: str
    parties: tuple[tuple[Transition, ...], ...]


@dataclass(frozen=True, eq=False)
class System:
    variables: tuple[StateVariable, ...]
    transitions: tuple[Transition, ...]  # those that fire alone
    span: Span  # where to say that there are too many states, or none
    synchronisations: tuple[Synchronisation, ...] = ()
    initial: Expression | None = None  # holds in the initial states, and replaces the variables' starts
    explored_while: Expression | None = None  # where it fails, nothing fires: the search stops there
