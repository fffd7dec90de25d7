"""The fit's derivatives and sympy's, against each other and against differences."""

import numpy as np
import pytest

from icthmc_dsl.analysis.derivatives import derivative
from icthmc_dsl.fitting.slopes import _PARTIALS, Differentiable
from icthmc_dsl.model.formulas import special
from icthmc_dsl.model.formulas.expression import evaluate
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.parameters.numbers import Affine, Formulas


@pytest.mark.parametrize("operator", _PARTIALS)
def test_every_operator_has_one_slope(operator):
    p = fm.Formula.named("p")
    expression = fm.call(operator, *[p * 3, p * p][: len(_PARTIALS[operator])]).expression

    def at(of, value):
        return evaluate(of, {"p": np.array([value])}, 1)[0]

    own = Affine(np.zeros(1), np.zeros((1, 1), np.int64), np.ones((1, 1)))
    slopes = np.zeros((1, 1))
    Differentiable(Formulas(expression, {}, {"p": own}, 1)).fill(np.array([0.41]), np.zeros(1), slopes)
    expected = (at(expression, 0.41 + 1e-6) - at(expression, 0.41 - 1e-6)) / 2e-6
    assert slopes[0, 0] == pytest.approx(expected, rel=1e-7)
    if operator not in special.FUNCTIONS:  # no model can name those, so sympy never meets them
        assert at(derivative(expression, "p"), 0.41) == pytest.approx(expected, rel=1e-7)
