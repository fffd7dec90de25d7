"""The variables of a Taylor model, and their monomials."""

from functools import cache, cached_property
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Boxes:
    """Each array is boxes x variables. Variable i is d in `coordinate = centre + radius * d`, from -1 to 1.

    A coordinate that a box does not list ranges from 0 to 1.
    """

    coordinates: Ints  # padded with -1
    centre: Floats
    radius: Floats


@dataclass(frozen=True, eq=False)
class Basis:
    """The monomials up to a total degree, by degree: the constant, then each variable, and so on."""

    variables: int
    order: int
    powers: Ints  # monomials x variables
    degree: Ints

    @staticmethod
    def of(variables: int, order: int) -> "Basis":
        return _basis(int(variables), int(order))

    @property
    def size(self) -> int:
        return len(self.degree)

    @cached_property
    def product(self) -> NDArray[np.int32]:
        """The monomial that each two multiply to, or -1 past the order."""
        place = {tuple(row): k for k, row in enumerate(self.powers.tolist())}
        # The last column sends -1 to -1.
        times_variable = np.full((self.variables, self.size + 1), -1, dtype=np.int32)
        table = np.empty((self.size, self.size), dtype=np.int32)
        table[0] = np.arange(self.size)
        parents = {}
        for powers, k in place.items():
            for variable in np.flatnonzero(powers):
                parent = place[(*powers[:variable], powers[variable] - 1, *powers[variable + 1 :])]
                times_variable[variable, parent] = k
                parents[k] = variable, parent
        for k, (variable, parent) in parents.items():
            table[k] = times_variable[variable, table[parent]]
        return table


@cache
def _basis(variables: int, order: int) -> Basis:
    rows = [
        np.bincount(np.array(factors, dtype=np.int64), minlength=variables)
        for degree in range(order + 1)
        for factors in combinations_with_replacement(range(variables), degree)
    ]
    powers = np.array(rows, dtype=np.int64)
    return Basis(variables, order, powers, powers.sum(axis=1))
