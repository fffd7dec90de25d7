"""A table's likelihoods as formulas: which readings share one, and which cells have the same factors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints, groups
from icthmc_dsl.model.outputs.continuous import Beta, Gamma, Weibull
from icthmc_dsl.model.outputs.credal_mixture import CredalMixture
from icthmc_dsl.model.outputs.density import Density
from icthmc_dsl.model.outputs.distribution import Distribution, with_pieces
from icthmc_dsl.model.outputs.formula import Formula, Point, Read, Stretch
from icthmc_dsl.model.outputs.imprecise import Ranged
from icthmc_dsl.model.outputs.kinds import POINT, RANGE, ranges_of, values_of
from icthmc_dsl.model.outputs.mixture import Mixture
from icthmc_dsl.model.outputs.output import Part
from icthmc_dsl.model.outputs.readings import Among, Column
from icthmc_dsl.model.outputs.sheet import Draws
from icthmc_dsl.model.outputs.varying import Varying
from icthmc_dsl.records import dataclass

_MOST_FACTORS = 200  # uncertain readings of one subject at one time; each deepens the formula


class Factor(NamedTuple):
    """The readings of one part that share a formula."""

    draws: Draws
    part: Part
    example: int  # one of them
    is_spelt: bool  # whether the formula holds the reading itself
    is_mass: bool


def factors_of(
    draws: Draws, part: Part, kinds: list[int], rows: Ints, are_masses: Bools, may_vanish: Bools | bool
) -> Iterator[tuple[Factor, Ints, Bools]]:
    """For one of `alike_rows`: each with its places among the rows, and which of those lack a formula."""
    whole, columns = part.distribution, draws.columns
    is_spelt, lacks = np.zeros((2, len(rows)), dtype=bool)
    keys: list[Any]
    if kinds == [POINT]:
        points = columns[0].numbers[rows]
        # A count that is spelt out is a power, which unlike a logarithm has a value at 0.
        is_spelt = are_masses & (may_vanish | (not whole.takes_any_number))
        keys = [are_masses, is_spelt, np.where(is_spelt, points, 0)]
        lacks = np.isin(points, _limits_of(whole)) & ~are_masses
    elif len(kinds) == 1 and (kinds != [RANGE] or whole.has_masses):
        is_spelt[:] = True
        keys = [columns[0].codes[rows]]
        values = values_of(columns[0].readings[kinds[0]]) if kinds != [RANGE] else []
        lacks[:] = whole.has_density and not all(isinstance(value, str) for value in values)
    else:
        ranges = (
            ranges_of(c.readings, c.codes[rows]) for c, k in zip(columns, kinds, strict=True) if k == RANGE
        )
        keys = [is_spelt, *(np.isinf(end[:, 0]) for each in ranges for end in (each.low, each.high))]
    for group in groups(*keys):
        one = group[0]
        yield (
            Factor(draws, part, int(rows[one]), bool(is_spelt[one]), bool(are_masses[one])),
            group,
            lacks[group],
        )


def _limits_of(distribution: Distribution) -> list[float]:
    """The points at which a density may be a limit that its formula does not give."""
    match distribution:
        case Ranged():
            return _limits_of(distribution.low)
        case Mixture() | CredalMixture():
            return [point for member in distribution.members for point in _limits_of(member)]
        case Gamma() | Weibull() | Beta():
            return list(distribution.support)
    return []


def alike_cells(terms: Ints) -> Iterator[tuple[Ints, Sequence[tuple[int, Ints, Ints]]]]:
    """The cells that have the same factors, and the number, the readings and the places of each factor.

    `terms` is 5 x terms: a cell of the table, a factor, a reading, a place among the part's states, and
    whether it lacks a formula, in which case its cell is left out.
    """
    terms = terms[:, ~np.isin(terms[0], terms[0, terms[4] > 0])]
    cell, factor, line, place, _ = terms[:, np.lexsort(terms[1::-1])]
    _, starts, counts = np.unique(cell, return_index=True, return_counts=True)
    for count in np.unique(counts[counts <= _MOST_FACTORS]):
        by_cell = starts[counts == count, None] + np.arange(count)
        for group in groups(*factor[by_cell].T):
            alike = by_cell[group]
            yield cell[alike[:, 0]], [(factor[at[0]], line[at], place[at]) for at in alike.T]


@dataclass(frozen=True, eq=False)
class Lifting(ABC):
    """Puts a `Formula` in place of each number of a factor. It has an entry for each reading and place."""

    factor: Factor
    lines: Ints
    places: Ints  # among the part's states

    @abstractmethod
    def known(self, values: Any) -> Formula:
        """A variable that has these values."""

    @abstractmethod
    def varying(self, parameter: Varying) -> Formula: ...

    def covariate(self, name: str) -> Formula:
        return self.known(self.factor.draws.covariates[name][self.lines])

    def lifted(self, item: Any) -> Any:
        """A distribution, or a piece of one."""
        match item:
            case Density():
                return replace(item, parameters=self.lifted(item.parameters))
            case str() | bool():
                return item
            case Varying():
                return self.varying(item)
            case tuple() | dict() | Distribution():
                return with_pieces(item, self.lifted)
        numbers = np.ravel(item)
        return Formula.of(numbers[0]) if (numbers == numbers[0]).all() else self.known(numbers[self.places])

    def read(self) -> Any:
        """The `Read` of the readings, or one for each component."""
        reads = tuple(map(self._read, self.factor.draws.columns))
        return reads if len(reads) > 1 else reads[0]

    def _read(self, column: Column) -> Read | None:
        factor = self.factor
        number, code = float(column.numbers[factor.example]), column.codes[factor.example]
        if not np.isnan(number):
            if factor.is_spelt:
                return Among(frozenset([number]))
            return Point(self.known(column.numbers[self.lines]), factor.is_mass)
        if code < 0 or factor.is_spelt:
            return column.readings[code] if code >= 0 else None
        ranges = ranges_of(column.readings, column.codes[self.lines])
        ends = (ranges.low[:, 0], ranges.high[:, 0])
        return Stretch(*(self.known(end) if np.isfinite(end[0]) else None for end in ends))
