"""Formulas of the coordinates at points and over boxes, in the terms that the engine takes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.expression import Operation, estimate, evaluate
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes
from icthmc_dsl.model.parameters.coordinates.algebra import taken
from icthmc_dsl.model.parameters.coordinates.forms import Forms, Influence, joined
from icthmc_dsl.model.parameters.expansion import expand
from icthmc_dsl.model.parameters.numbers import KNOWN, Affine, Formulas, Numbers
from icthmc_dsl.model.segments.polynomials import DEGREE
from icthmc_dsl.model.segments.segments import ROUNDING
from icthmc_dsl.model.segments.sums import Values


def values_at(numbers: Numbers, number: Ints, points: Floats, point: Ints) -> Floats:
    """For each pair, in the middle of its segment. NaN where a formula has no value."""
    values = np.zeros(len(number))
    for own, formulas in _by_formula(numbers, number):
        inputs = {name: _ends(form, points, points, point[own])[0] for name, form in formulas.inputs.items()}
        values[own] = _in_floats(formulas, inputs)
    return values


def curves_over(numbers: Numbers, number: Ints, low: Floats, high: Floats, box: Ints) -> Values:
    """For each pair, a polynomial in time whose remainder covers the box."""
    coefficients, remainder = np.zeros((len(number), DEGREE + 1)), np.zeros(len(number))
    whole = Boxes(np.zeros((1, 0), dtype=np.int64), np.zeros((1, 0)), np.zeros((1, 0)))
    for own, formulas in _by_formula(numbers, number):
        inputs: dict[str, Affine] = {}
        for name, form in formulas.inputs.items():
            least, most = _ends(form, low, high, box[own])
            inputs[name] = Affine(least, np.full((len(own), 1), len(inputs)), (most - least)[:, None])
        degree = DEGREE if formulas.growing else 0
        entries = np.arange(len(own))
        found = expand(replace(formulas, inputs=inputs), entries, whole, 0 * entries, Basis.of(0, 0), degree)
        coefficients[own, : found.coefficients.shape[1]] = found.coefficients[..., 0]
        remainder[own] = found.remainder
    sizes = np.abs(coefficients).sum(axis=1)
    spread = (np.abs(coefficients[:, 1:]).sum(axis=1) + remainder) * (1 + ROUNDING) + ROUNDING * sizes
    return Values(coefficients, remainder, coefficients[:, 0] - spread, coefficients[:, 0] + spread, sizes)


def influence(numbers: Numbers, coordinates: int) -> Influence:
    """By moving each input from its least to its greatest value, with the others in the middle."""
    line, edge = np.nonzero(numbers.number != KNOWN)
    low, high = np.zeros((1, coordinates)), np.ones((1, coordinates))
    parts: list[Influence] = [(np.arange(0), np.arange(0), np.zeros(0))]
    for own, formulas in _by_formula(numbers, numbers.number[line, edge]):
        ends = {name: _ends(form, low, high, 0 * own) for name, form in formulas.inputs.items()}
        middle = {name: least / 2 + most / 2 for name, (least, most) in ends.items()}
        for name, form in formulas.inputs.items():
            below, above = (_in_floats(formulas, middle | {name: end}) for end in ends[name])
            with np.errstate(all="ignore"):
                slope = (above - below) / (ends[name][1] - ends[name][0])
            # An input that changes nothing in the middle may do so elsewhere.
            slope = np.where(np.isfinite(slope) & (slope != 0), slope, ROUNDING)
            parts.append(_line(form).influence(edge[own], slope))
    return joined(parts)


def _by_formula(numbers: Numbers, number: Ints) -> Iterator[tuple[Ints, Formulas]]:
    """Some of the places in `number`, and an entry for each."""
    first = 0
    for formulas in numbers.formulas:
        if len(own := np.flatnonzero((number >= first) & (number < first + formulas.size))):
            yield own, taken(formulas, number[own] - first)
        first += formulas.size


def _line(form: Affine) -> Forms:
    return Forms(form.constant[None], form.coordinate[None], form.factor[None])


def _ends(form: Affine, low: Floats, high: Floats, box: Ints) -> tuple[Floats, Floats]:
    column = Forms(form.constant[:, None], form.coordinate[:, None], form.factor[:, None])
    least, most = column.enclosure(low, high, box, np.arange(len(box)))
    return least[:, 0], most[:, 0]


def _in_floats(formulas: Formulas, inputs: dict[str, Floats]) -> Floats:
    values = {**formulas.known, **inputs}
    if isinstance(formulas.expression, Operation):
        return np.broadcast_to(estimate(formulas.expression, values)[0], formulas.size)
    return evaluate(formulas.expression, values, formulas.size)
