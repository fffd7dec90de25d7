"""Rows that depend on the same coordinates, and so share their polynomials' variables."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.polynomials import Boxes
from icthmc_dsl.model.parameters.space import Coupling
from icthmc_dsl.records import dataclass

_FEW_VARIABLES = 5  # up to here a variable that a row does not need costs less than a team of its own


@dataclass(frozen=True, eq=False)
class Team:
    rows: Ints
    coordinates: Ints  # with the whole of each coupling that they meet
    couplings: Sequence[Coupling]

    @cached_property
    def constraints(self) -> tuple[Floats, Floats]:
        """Rows of factors of the coordinates, and the most that each may add up to."""
        place = {coordinate: k for k, coordinate in enumerate(self.coordinates.tolist())}
        rows, most = [], []
        for coupling in self.couplings:
            for terms, (low, high) in coupling.constraints() if coupling.coordinates[0] in place else ():
                for sign, end in ((1, high), (-1, low)):
                    if end is not None and (unit := sum(map(abs, terms.values()))):
                        rows.append([float(sign * terms.get(k, 0) / unit) for k in place])
                        most.append(float(sign * end / unit))
        return np.reshape(rows, (len(rows), len(place))), np.array(most)

    def boxes(self, centre: Floats, radius: Floats | float) -> Boxes:
        shape = centre.shape
        return Boxes(np.broadcast_to(self.coordinates, shape), centre, np.broadcast_to(radius, shape))


def teams_of(rows: Ints, used: Sequence[frozenset[int]], couplings: Sequence[Coupling]) -> list[Team]:
    """`used` gives each row's coordinates."""
    rows_of: dict[frozenset[int], list[int]] = {}
    for row, own in zip(rows.tolist(), used, strict=True):
        rows_of.setdefault(own, []).append(row)
    joined: dict[frozenset[int], list[int]] = {}
    for own in sorted(rows_of, key=len, reverse=True):
        whole = own.union(*(each.coordinates for each in couplings if not own.isdisjoint(each.coordinates)))
        hosts = (
            each for each in joined if whole <= each and len(each) <= max(len(whole) + 1, _FEW_VARIABLES)
        )
        joined.setdefault(next(hosts, whole), []).extend(rows_of[own])
    return [
        Team(np.sort(rows), np.array(sorted(own), dtype=np.int64), couplings) for own, rows in joined.items()
    ]
