"""States as the values of variables, and their names."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.expression import Expression, evaluate, variables_of
from icthmc_dsl.model.system.system import StateVariable
from icthmc_dsl.records import dataclass

_BETWEEN_VARIABLES = re.compile(r",(?![^\[=]*\])")  # not the comma of `x[1, 2]`
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def state_name(variables: Sequence[StateVariable], values: Iterable[int]) -> str:
    pairs = zip(variables, values, strict=True)
    return ", ".join(f"{variable.name}={variable.text(int(value))}" for variable, value in pairs)


@dataclass(frozen=True, eq=False)
class Valuations(Sequence[str]):
    """The states in lexicographic order. A name, as `working=2, crew=idle`, is spelt when it is asked for."""

    variables: tuple[StateVariable, ...]
    columns: dict[str, NDArray]  # each variable's value in each state, in the narrowest signed integers
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, state: Any) -> Any:
        if isinstance(state, slice):
            return [self[each] for each in range(self.size)[state]]
        state = range(self.size)[state]
        return state_name(self.variables, (column[state] for column in self.columns.values()))

    def __contains__(self, text: object) -> bool:
        return isinstance(text, str) and self.find(text) is not None

    def index(self, text: Any, start: int = 0, stop: int | None = None) -> int:
        state = self.find(text) if isinstance(text, str) else None
        if state is None or state not in range(self.size)[start:stop]:
            raise ValueError(f"{text!r} is not a state")
        return state

    def values(self, names: Iterable[str], states: Ints | slice = slice(None)) -> dict[str, Floats]:
        """As a formula takes them. Names that are not of variables are left out."""
        return {name: self.columns[name][states].astype(np.float64) for name in names if name in self.columns}

    def evaluate(self, expression: Expression, states: Ints | None = None) -> Floats:
        """In these states, or in all. Raises NoValue."""
        values = self.values(variables_of(expression), slice(None) if states is None else states)
        return evaluate(expression, values, self.size if states is None else len(states))

    def find(self, text: str) -> int | None:
        """The state of this name, whatever its spaces and the order of its variables."""
        if (values := spelt_values(self.variables, text)) is None:
            return None
        first, end = 0, self.size
        for variable, value in zip(self.variables, values, strict=True):
            column = self.columns[variable.name][first:end]
            wanted = column.dtype.type(value)  # or the search would widen the whole column
            end = first + int(column.searchsorted(wanted, "right"))
            first += int(column.searchsorted(wanted))
        return first if first < end else None


def spelt_pairs(variables: Sequence[StateVariable], text: str) -> dict[str, int] | None:
    """The values that `working=2, crew=idle` gives to some of the variables. None after any mistake."""
    by_name = {variable.name.replace(" ", ""): variable for variable in variables}
    found = {}
    for pair in _BETWEEN_VARIABLES.split("".join(text.split())):
        name, _, written = pair.partition("=")
        variable = by_name.pop(name, None)
        if variable is None or (value := _value(variable, written)) is None:
            return None
        found[variable.name] = value
    return found


def spelt_values(variables: Sequence[StateVariable], text: str) -> tuple[int, ...] | None:
    """Those of a state's full name, in the order of the variables."""
    found = spelt_pairs(variables, text) or {}
    return tuple(found[each.name] for each in variables) if len(found) == len(variables) else None


def _value(variable: StateVariable, text: str) -> int | None:
    if variable.labels:
        labels = ["".join(label.split()) for label in variable.labels]
        return labels.index(text) if text in labels else None
    return int(text) if _INTEGER.fullmatch(text) and variable.low <= int(text) <= variable.high else None


def narrowest_type(variable: StateVariable) -> np.dtype:
    return np.min_scalar_type(-1 - variable.magnitude)
