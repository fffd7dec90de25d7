"""Uncertain numbers as Taylor models on boxes of their coordinates."""

from fractions import Fraction
from weakref import WeakKeyDictionary

import numpy as np

from icthmc_dsl.model.arrays import EPSILON, Floats, Ints
from icthmc_dsl.model.formulas.expression import Variable, fold, variables_of
from icthmc_dsl.model.formulas.intervals.interval import TINY, Interval
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes, Polynomials
from icthmc_dsl.model.formulas.polynomials.known import KnownParts
from icthmc_dsl.model.formulas.polynomials.operators import Enclosure, operate
from icthmc_dsl.model.parameters.numbers import Affine, Formulas

_BATCH = 2**17  # coefficients: a megabyte for each of a formula's temporaries
_KNOWN_PARTS: WeakKeyDictionary[Formulas, dict[int, KnownParts]] = WeakKeyDictionary()


@np.errstate(all="ignore")
def expand(
    formulas: Formulas, entries: Ints, boxes: Boxes, box: Ints, basis: Basis, time_degree: int = 0
) -> Polynomials:
    """One for each pair of an entry and a box, with that degree in time."""
    known = _known_parts(formulas, time_degree)
    coefficients, remainder = np.zeros((len(box), time_degree + 1, basis.size)), np.empty(len(box))
    terms = max((each.factor.shape[1] for each in formulas.inputs.values()), default=0)
    batch = _BATCH // max((time_degree + 1) * basis.size, terms * basis.variables) + 1
    for first in range(0, len(box), batch):
        own = slice(first, first + batch)
        chosen = Boxes(boxes.coordinates[box[own]], boxes.centre[box[own]], boxes.radius[box[own]])
        result = _expand(formulas, known, entries[own], chosen, basis)
        coefficients[own, : result.time_degree + 1] = result.coefficients
        remainder[own] = result.remainder
    return Polynomials(basis, coefficients, remainder)


def _known_parts(formulas: Formulas, time_degree: int) -> KnownParts:
    """They are the same on every box, so they are kept."""
    by_degree = _KNOWN_PARTS.setdefault(formulas, {})
    if time_degree not in by_degree:
        values = {name: column for name, column in formulas.known.items() if name not in formulas.inputs}
        radii = {} if formulas.radius is None else dict.fromkeys(formulas.growing, formulas.radius)
        by_degree[time_degree] = KnownParts(formulas.expression, values, formulas.size, radii, time_degree)
    return by_degree[time_degree]


def _expand(formulas: Formulas, known: KnownParts, entries: Ints, boxes: Boxes, basis: Basis) -> Polynomials:
    """With a box for each entry."""
    if isinstance(known.rest, Variable) and known.rest.name in formulas.inputs:
        return _Input(formulas.inputs[known.rest.name], entries, boxes).polynomials(basis)
    inputs = {}
    for name in variables_of(known.rest).intersection(formulas.inputs):
        each = _Input(formulas.inputs[name], entries, boxes)
        inputs[name] = Enclosure(each.polynomials(basis), each.values())

    def leaf(item: Fraction | Variable) -> Enclosure | Fraction:
        if not isinstance(item, Variable):
            return item
        return inputs[item.name] if item.name in inputs else _lifted(known.parts[item.name], entries, basis)

    result = fold(known.rest, leaf, lambda name, _, operands: operate(name, operands))
    if isinstance(result, Fraction):
        return Enclosure.number(basis, len(entries), result).polynomials
    return result.polynomials.within(result.interval)


def _lifted(part: Enclosure, entries: Ints, basis: Basis) -> Enclosure:
    own = part.polynomials.take(entries)
    coefficients = np.zeros((len(entries), own.time_degree + 1, basis.size))
    coefficients[:, :, :1] = own.coefficients
    return Enclosure(Polynomials(basis, coefficients, own.remainder), part.values[entries])


class _Input:
    """Affine forms, each on its box. The arrays are forms x terms."""

    def __init__(self, affine: Affine, entries: Ints, boxes: Boxes) -> None:
        self._constant = affine.constant[entries]
        self._factor = affine.factor[entries]
        self._is_own = affine.coordinate[entries][:, :, None] == boxes.coordinates[:, None, :]
        self._is_listed = self._is_own.any(axis=2)
        self._centre, self._radius = map(self._of_terms, (boxes.centre, boxes.radius))

    def _of_terms(self, table: Floats) -> Floats:
        return np.where(self._is_listed, np.vecdot(self._is_own, table[:, None]), 0.5)

    def polynomials(self, basis: Basis) -> Polynomials:
        factor = self._factor
        slopes = factor * self._radius
        coefficients = np.zeros((len(factor), 1, basis.size))
        coefficients[:, 0, 0] = self._constant + np.vecdot(factor, self._centre)
        if basis.order:
            coefficients[:, :, 1 : 1 + self._is_own.shape[2]] = slopes[:, None] @ self._is_own
        left_out = np.vecdot(np.abs(slopes), ~(self._is_listed & (basis.order > 0)))
        reach = np.abs(self._centre) + self._radius
        size = np.abs(self._constant) + np.vecdot(np.abs(factor), reach)
        rounding = (factor.shape[1] + 2) * EPSILON * size + TINY
        is_rounded = ((factor != 0) & (reach != 0)).any(axis=1)
        return Polynomials.checked(basis, coefficients, left_out + np.where(is_rounded, rounding, 0.0))

    def values(self) -> Interval:
        """Unlike the polynomial's range, this keeps the sign of a form that starts at 0."""
        coordinates = Interval.point(self._centre.T) + Interval(-self._radius.T, self._radius.T)
        return Interval.point(self._constant) + (Interval.point(self._factor.T) * coordinates).total()
