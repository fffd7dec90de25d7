"""Every uncertain number as a formula of the coordinates."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.records import dataclass

KNOWN = -1  # the problem's own value stands: if its ends differ, it may vary between them


@dataclass(frozen=True, eq=False)
class Affine:
    constant: Floats  # entries
    coordinate: Ints  # entries x terms
    factor: Floats  # padded with 0

    def take(self, entries: Ints) -> "Affine":
        return Affine(self.constant[entries], self.coordinate[entries], self.factor[entries])


@dataclass(frozen=True, eq=False)
class Formulas:
    """`size` numbers that share one formula.

    A growing variable is `known[name] + radius * s`, for s from -1 to 1. Conditions, lookups, `min`
    and the like that involve no input keep one branch over the open segment: the one at its centre.
    """

    expression: Expression
    known: Mapping[str, Floats]
    inputs: Mapping[str, Affine]
    size: int
    growing: frozenset[str] = frozenset()
    radius: Floats | None = None


@dataclass(frozen=True, eq=False)
class Numbers:
    """A table of numbers. Equal ones share an entry."""

    number: Ints  # KNOWN, or a place among the formulas' entries, one formula after another
    formulas: Sequence[Formulas]

    @cached_property
    def uses(self) -> tuple[Ints, Ints]:
        """The distinct pairs of a number and a coordinate that it depends on, in order."""
        pairs = [np.zeros((0, 2), dtype=np.int64)]
        first = 0
        for each in self.formulas:
            for form in each.inputs.values():
                entry, term = np.nonzero(form.factor)
                pairs.append(np.column_stack([first + entry, form.coordinate[entry, term]]))
            first += each.size
        number, coordinate = np.unique(np.concatenate(pairs), axis=0).T
        return number, coordinate
