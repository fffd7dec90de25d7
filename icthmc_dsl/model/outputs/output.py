"""An output: one distribution for each state, and the likelihood of a column of readings."""

from __future__ import annotations  # numpy.random is slow to import

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs.circular import check_arcs
from icthmc_dsl.model.outputs.distribution import Distribution, Parameter
from icthmc_dsl.model.outputs.draws import for_states
from icthmc_dsl.model.outputs.imprecise import Imprecise
from icthmc_dsl.model.outputs.kinds import (
    POINT,
    RANGE,
    alike_rows,
    ranges_of,
    seen_of,
    values_of,
    with_plain_points,
)
from icthmc_dsl.model.outputs.readings import Column, Reading, Value
from icthmc_dsl.model.outputs.varying import BadRow, Varying, bind, covariates_of, formulas_in, rebuilt
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Part:
    """States that share a family. An array parameter has one entry for each of them."""

    states: Ints
    distribution: Distribution
    coordinates: tuple[Parameter, ...] = ()  # if any, they pick one member of an imprecise distribution
    are_coupled: bool = False  # as in `Imprecise.member`
    estimated: Distribution | None = None  # with each estimate in place of its interval, if there are any

    @cached_property
    def parameters(self) -> frozenset[int]:
        """Each `param` that it uses."""
        used = (each.as_stated.unknowns.values() for each in formulas_in((self.distribution, self.estimated)))
        return frozenset(unknown for group in used for unknowns in group for unknown in unknowns.tolist())

    @property
    def ends(self) -> Mapping[Value, tuple[Any, Any]]:
        """Of the parameters that are still uncertain."""
        return (
            self.distribution.ends
            if isinstance(self.distribution, Imprecise) and not self.coordinates
            else {}
        )

    def at(self, covariates: Mapping[str, Floats], is_least: bool = False) -> Distribution:
        bound: Any = bind(self.distribution, covariates)
        if self.coordinates:
            return bound.member(self.coordinates, self.are_coupled)
        return replace(bound, is_least=is_least) if self.ends and bound.is_least != is_least else bound


@dataclass(frozen=True, eq=False)
class Output:
    """The parts cover every state exactly once."""

    components: tuple[str, ...]
    parts: tuple[Part, ...]
    angle_span: Span | None = None  # of a family that makes its readings angles

    @cached_property
    def size(self) -> int:
        return sum(len(part.states) for part in self.parts)

    @cached_property
    def labels(self) -> frozenset[Value]:
        """Every value that some state's distribution spells out."""
        return frozenset().union(*(part.distribution.labels for part in self.parts))

    @cached_property
    def takes_any_number(self) -> bool:
        return any(part.distribution.takes_any_number for part in self.parts)

    @cached_property
    def takes_ranges(self) -> bool:
        return self.takes_any_number or not all(isinstance(label, str) for label in self.labels)

    @cached_property
    def covariates(self) -> frozenset[str]:
        return frozenset().union(*(covariates_of((part.distribution, part.estimated)) for part in self.parts))

    @property
    def uses_covariates(self) -> bool:
        return bool(self.covariates)

    @cached_property
    def is_imprecise(self) -> bool:
        return any(part.ends for part in self.parts)

    @cached_property
    def coordinate_counts(self) -> list[int]:
        """For each part: it has one for each of its `ends` and, within that, each of its states."""
        return [len(part.ends) * len(part.states) for part in self.parts]

    @cached_property
    def parameters(self) -> frozenset[int]:
        """Each `param` that is still uncertain in it."""
        return frozenset().union(*(part.parameters for part in self.parts if part.ends))

    @property
    def has_estimates(self) -> bool:
        return any(part.estimated for part in self.parts)

    @property
    def is_estimated(self) -> bool:
        """Whether the estimates leave one member, once every `param` has a value."""
        centres = (part.estimated or part.distribution for part in self.parts if part.ends)
        return not any(isinstance(each, Imprecise) and each.is_open for each in centres)

    def with_numbers(self, change: Callable[[Varying], Varying]) -> Output:
        """With each formula changed, if it has a `param`."""
        if not self.parameters:
            return self
        parts = (replace(part, distribution=rebuilt(part.distribution, change)) for part in self.parts)
        return replace(self, parts=tuple(parts))

    def central(self, parameters: Mapping[int, float]) -> Output:
        """The member at the estimates, and in the middle of the other intervals."""
        parts = (replace(each, distribution=each.estimated or each.distribution) for each in self.parts)
        return replace(self, parts=tuple(parts)).precise(0.5, parameters)

    def precise(
        self,
        coordinates: Floats | float = 0.5,
        parameters: Mapping[int, float] | None = None,
        are_coupled: bool = False,
    ) -> Output:
        """The member with these values of its `parameters`, and each uncertain number at a coordinate.

        That runs from 0 to 1 over what is left of the range. A category's range is what the earlier
        ones leave it, so all coordinates are allowed, unless they `are_coupled`.
        """
        pinned = self.with_numbers(lambda each: each.pinned(parameters or {}))
        sizes = self.coordinate_counts
        pieces = np.split(np.broadcast_to(coordinates, sum(sizes)), np.cumsum(sizes)[:-1])
        parts = (
            replace(part, coordinates=tuple(piece.reshape(-1, len(part.states))), are_coupled=are_coupled)
            if part.ends
            else part
            for part, piece in zip(pinned.parts, pieces, strict=True)
        )
        return replace(self, parts=tuple(parts))

    def knows(self, value: Value) -> bool:
        """Whether the value makes sense as a reading. Any other is a slip, rather than impossible."""
        return (self.takes_any_number and not isinstance(value, str)) or value in self.labels

    def log_likelihood(
        self, columns: Sequence[Column], covariates: Mapping[str, Floats] | None = None, least: bool = False
    ) -> Floats:
        """Rows x states, from a column for each component. A row without a reading is all 0.

        It is the greatest over an imprecise output's members, or else the `least`.
        An entry is inf at a density's pole, and NaN where it cannot be computed. Raises BadRow.
        """
        columns = list(map(with_plain_points, columns))
        result = np.zeros((len(columns[0].numbers), self.size))
        with np.errstate(all="ignore"):
            for kinds, rows in alike_rows(columns):
                picked = [Column(c.numbers[rows], c.codes[rows], c.readings) for c in columns]
                bound = self._at(covariates or {}, rows, least)
                result[rows] = bound._of_alike(kinds, picked, self.uses_covariates)
        return result

    def reads_density(self, columns: Sequence[Column], covariates: Mapping[str, Floats]) -> bool:
        """Whether some row holds a point that has a density in place of a probability. Raises BadRow."""
        if len(columns) == 1 and not any(part.distribution.has_density for part in self.parts):
            return False
        with np.errstate(all="ignore"):
            for column in map(with_plain_points, columns):
                for (kind,), rows in alike_rows([column]):
                    if kind != RANGE and (
                        len(columns) > 1 or not self._at(covariates, rows)._has_masses(column, kind, rows)
                    ):
                        return True
        return False

    def are_masses(self, column: Column, covariates: Mapping[str, Floats], rows: Ints) -> Bools:
        """For rows that hold a point: whether it has a mass, so that densities count as 0."""
        with np.errstate(all="ignore"):
            return self._at(covariates, rows)._of_points(column.numbers[rows])[1]

    def _has_masses(self, column: Column, kind: int, rows: Ints) -> bool:
        if kind == POINT:
            return bool(self._of_points(column.numbers[rows])[1].all())
        return all(
            self._of_value(x, len(rows))[1].all()
            for x in values_of(column.readings[kind])
            if not isinstance(x, str)
        )

    def sample(self, random: np.random.Generator, states: Ints, covariates: Mapping[str, Floats]) -> NDArray:
        """Rows x components, as floats or, if there are labels, objects. Raises BadRow.

        An imprecise output is drawn from its central member, which must need no `param`.
        """
        has_text = any(isinstance(label, str) for label in self.labels)
        result = np.empty((len(states), len(self.components)), dtype=object if has_text else np.float64)
        for part in self.central({}).parts:
            place = np.full(self.size, -1)
            place[part.states] = np.arange(len(part.states))
            if len(rows := np.flatnonzero(place[states] >= 0)):
                with np.errstate(all="ignore"):
                    bound = part.at({name: c[rows] for name, c in covariates.items()})
                    draws = for_states(bound, place[states[rows]]).sample(random, len(rows))
                result[rows] = draws.reshape(len(rows), -1)
        return result

    def _at(self, covariates: Mapping[str, Floats], rows: Ints, least: bool = False) -> Output:
        if not (
            self.uses_covariates or least or any(part.coordinates or part.parameters for part in self.parts)
        ):
            return self
        values = {name: column[rows] for name, column in covariates.items()}
        try:
            parts = tuple(Part(part.states, part.at(values, least)) for part in self.parts)
        except BadRow as bad:
            raise BadRow(int(rows[bad.row]), bad.cause, bad.span) from None
        return replace(self, parts=parts)

    @property
    def _greatest(self) -> Output:
        """Of an output whose covariates are bound."""
        parts = (Part(part.states, part.at({})) for part in self.parts)
        return replace(self, parts=tuple(parts)) if self.is_imprecise else self

    def _of_alike(self, kinds: Sequence[int], columns: Sequence[Column], by_row: bool) -> Parameter:
        column, count = columns[0], len(columns[0].codes)
        if len(columns) > 1:
            seen = list(map(seen_of, kinds, columns))
            return np.nan if max(kinds) >= 0 else self._by_state(count, lambda d: d.log_joint(seen))
        if kinds[0] == POINT:
            return self._of_points(column.numbers)[0]
        if kinds[0] != RANGE:
            return self._of_set(column.readings[kinds[0]], count if by_row else 1)
        codes, places = (
            (column.codes, slice(None)) if by_row else np.unique(column.codes, return_inverse=True)
        )
        ranges = ranges_of(column.readings, codes)
        if self.angle_span:
            check_arcs(ranges, self.components[0], self.angle_span)
        return self._by_state(len(codes), lambda d: d.log_probability(ranges))[places]

    def _by_state(self, rows: int, ask: Callable[[Distribution], Parameter]) -> Floats:
        result = np.empty((rows, self.size))
        for part in self.parts:
            result[:, part.states] = ask(part.distribution)
        return result

    def _of_points(self, numbers: Floats) -> tuple[Floats, Bools]:
        """The likelihoods, and which of the points carry a mass. There, every density counts as 0."""
        points, count = numbers[:, None], len(numbers)
        if not any(part.distribution.has_masses for part in self.parts):
            return self._by_state(count, lambda d: d.log_density(points)), np.zeros(count, dtype=bool)
        result = self._by_state(count, lambda d: d.log_mass(points))
        is_mass = result.max(axis=1) > -np.inf
        if any(part.distribution.has_density for part in self.parts):
            if self.is_imprecise:  # a mass that any member has counts, for the least likelihood too
                is_mass = self._greatest._by_state(count, lambda d: d.log_mass(points)).max(axis=1) > -np.inf
            np.copyto(result, self._by_state(count, lambda d: d.log_density(points)), where=~is_mass[:, None])
        return result, is_mass

    def _of_set(self, reading: Reading, rows: int) -> Floats:
        masses = densities = np.full((rows, self.size), -np.inf)
        values = values_of(reading)
        has_mass = np.zeros((rows, 1), dtype=bool)
        for value in values:
            logs, is_mass = self._of_value(value, rows)
            masses = np.logaddexp(masses, np.where(is_mass[:, None], logs, -np.inf))
            densities = np.logaddexp(densities, logs)
            has_mass |= is_mass[:, None]
        result = np.where(has_mass, masses, densities)
        for part in self.parts:
            if values and isinstance(part.distribution, Imprecise):
                result[:, part.states] = part.distribution.log_of_set(values, has_mass)
        return result

    def _of_value(self, value: Value, rows: int) -> tuple[Floats, Bools]:
        if isinstance(value, str):
            # Only precise parts keep these values, and the greatest tell whether the label has a mass.
            logs = self._greatest._by_state(rows, lambda d: d.log_mass_of_label(value))
            return logs, logs.max(axis=1) > -np.inf
        return self._of_points(np.full(rows, value))
