"""Uncertain numbers as Taylor models on boxes of their coordinates."""

import numpy as np

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.formulas.expression import Variable
from icthmc_dsl.model.formulas.intervals.interval import EPSILON, TINY
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes, Polynomials
from icthmc_dsl.model.parameters.numbers import Affine, Formulas


def expand(
    formulas: Formulas, entries: Ints, boxes: Boxes, box: Ints, basis: Basis, time_degree: int = 0
) -> Polynomials:
    """One for each pair of an entry and a box."""
    assert isinstance(formulas.expression, Variable)
    return _input(formulas.inputs[formulas.expression.name], entries, boxes, box, basis).padded(time_degree)


def _input(affine: Affine, entries: Ints, boxes: Boxes, box: Ints, basis: Basis) -> Polynomials:
    constant, factor = affine.constant[entries], affine.factor[entries]
    is_own = affine.coordinate[entries][:, :, None] == boxes.coordinates[box][:, None, :]
    is_listed = is_own.any(axis=2)
    centre = np.where(is_listed, (is_own * boxes.centre[box][:, None]).sum(axis=2), 0.5)
    radius = np.where(is_listed, (is_own * boxes.radius[box][:, None]).sum(axis=2), 0.5)
    coefficients = np.zeros((len(entries), 1, basis.size))
    coefficients[:, 0, 0] = constant + (factor * centre).sum(axis=1)
    if basis.order:
        coefficients[:, 0, 1 : 1 + is_own.shape[2]] = (is_own * (factor * radius)[:, :, None]).sum(axis=1)
    left_out = (np.abs(factor) * radius * ~(is_listed & (basis.order > 0))).sum(axis=1)
    reach = np.abs(centre) + radius
    size = np.abs(constant) + (np.abs(factor) * reach).sum(axis=1)
    rounding = (factor.shape[1] + 2) * EPSILON * size + TINY
    is_rounded = ((factor != 0) & (reach != 0)).any(axis=1)
    return Polynomials.checked(basis, coefficients, left_out + np.where(is_rounded, rounding, 0.0))
