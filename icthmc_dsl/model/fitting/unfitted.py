"""What a fit asks of a model. `values` always has one entry for each fitted number, on its plain scale."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.fitting.numbers import FittedNumber
from icthmc_dsl.records import dataclass

if TYPE_CHECKING:
    from icthmc_dsl.model.parameters.numbers import Numbers
    from icthmc_dsl.model.specification import Specification
    from icthmc_dsl.model.timeline.problem import Problem


@dataclass(frozen=True, eq=False)
class Posed:
    """A table's likelihood as formulas, in which coordinate k is fitted number k."""

    problem: Problem
    rates: Numbers  # regimes x edges
    initial: Numbers  # initial sets x states; one line if the problem has no sets
    actions: Sequence[Numbers]  # over each action's edges
    log_likelihoods: Numbers  # rows x states
    is_numeric: Bools | None = None  # rows x states: those that depend on the values, but have no formula
    numeric: Callable[[Floats], Floats] | None = None  # rows x states at any values; None with `is_numeric`


class Unfitted(Protocol):
    @property
    def numbers(self) -> Sequence[FittedNumber]: ...

    @property
    def totals(self) -> Floats:
        """Of each group of fitted probabilities: 1, less the fixed ones."""

    @property
    def outputs(self) -> frozenset[str]:
        """The names of those that hold a fitted number."""

    @property
    def signature(self) -> dict[str, Any]:
        """What a saved fit must match, as JSON data."""

    def asking(self, text: str, name: str = "query") -> Unfitted:
        """The same, but its specifications have only this query: its text, or the name of the model's."""

    def at(self, values: Floats) -> Specification:
        """One precise chain, with the other uncertain numbers at their estimates. Raises ModelError."""

    def drifting(self, values: Floats, covariance: Floats, level: float) -> Specification:
        """Each rate, initial probability and output parameter within its own limits."""

    def check(self, values: Floats, lower: Floats, upper: Floats) -> None:
        """Raises ModelError unless each fitted `Density` integrates to 1 at an estimate and its limits."""

    def posed(self, observations: Any, values: Floats) -> Posed:
        """`observations` are what `gather` gives. The problem's own numbers are those at the values."""
