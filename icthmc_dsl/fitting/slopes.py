"""Formulas in floats with their derivatives, by the chain rule from the leaves up.

One pass gives the value and every derivative, and shares the work between them. At a kink the derivative is
that of one side, and a step counts as flat. sympy would give the same, but takes longer to import than most
fits take; a test holds the two together.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import (
    IN_FLOATS,
    STEPS,
    Expression,
    Operation,
    Variable,
    estimate,
    evaluate,
    fold,
    operators_of,
    variables_of,
)
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.model.parameters.numbers import Affine, Formulas

# For each operand, the derivative by it, from the result and the operands.
_PARTIALS: dict[Operator, tuple[Callable[..., Any], ...]] = {
    "+": (lambda *_: 1.0, lambda *_: 1.0),
    "-": (lambda *_: 1.0, lambda *_: -1.0),
    "*": (lambda y, a, b: b, lambda y, a, b: a),
    "/": (lambda y, a, b: 1 / b, lambda y, a, b: -y / b),
    "^": (lambda y, a, b: np.where(b == 0, 0, b * a ** (b - 1)), lambda y, a, b: special.xlogy(y, a)),
    "mod": (lambda *_: 1.0, lambda y, a, b: -np.floor(a / b)),
    "min": (lambda y, a, b: 1.0 * (a <= b), lambda y, a, b: 1.0 * (a > b)),
    "max": (lambda y, a, b: 1.0 * (a >= b), lambda y, a, b: 1.0 * (a < b)),
    "negate": (lambda *_: -1.0,),
    "abs": (lambda y, a: np.copysign(1.0, a),),
    "exp": (lambda y, a: y,),
    "log": (lambda y, a: 1 / a,),
    "log1p": (lambda y, a: 1 / (1 + a),),
    "sqrt": (lambda y, a: 0.5 / y,),
    "sin": (lambda y, a: np.cos(a),),
    "cos": (lambda y, a: -np.sin(a),),
    "lgamma": (lambda y, a: special.digamma(a),),
    "ndtr": (lambda y, a: np.exp(-a * a / 2) / np.sqrt(2 * np.pi),),
    "log_i0": (lambda y, a: special.i1e(a) / special.i0e(a),),
}


class _Dual(NamedTuple):
    value: Any
    slopes: dict[str, Any]  # by input


class Differentiable:
    """Formulas whose parts without inputs are worked out once."""

    def __init__(self, formulas: Formulas) -> None:
        self.size = formulas.size
        self._inputs = {name: _once_if_alike(form) for name, form in formulas.inputs.items()}
        self._known = dict(formulas.known)
        self._expression = self._with_known_parts(formulas.expression)
        columns = [form.coordinate for form in formulas.inputs.values()]
        self.coordinate = np.hstack([np.zeros((self.size, 0), np.int64), *columns])  # entries x terms

    def fill(self, numbers: Floats, values: Floats, slopes: Floats) -> None:
        """At these fitted numbers. `slopes` is laid out as `coordinate`, and some may not be finite."""

        def leaf(item: Fraction | Variable) -> _Dual:
            if isinstance(item, Fraction):
                return _Dual(np.float64(item), {})
            if (form := self._inputs.get(item.name)) is None:
                return _Dual(self._known[item.name], {})
            return _Dual(form.constant + np.vecdot(form.factor, numbers[form.coordinate]), {item.name: 1.0})

        values[:], by_input = fold(self._expression, leaf, _apply)
        columns = iter(slopes.T)
        for name, form in self._inputs.items():
            for factor in form.factor.T:
                np.multiply(by_input.get(name, 0.0), factor, out=next(columns))

    def _with_known_parts(self, expression: Expression) -> Expression:
        if not isinstance(expression, Operation):
            return expression
        if not variables_of(expression).isdisjoint(self._inputs):
            return replace(expression, operands=tuple(map(self._with_known_parts, expression.operands)))
        name = f"part {len(self._known)}"
        self._known[name] = estimate(expression, self._known)[0]
        if (
            variables_of(expression) and operators_of(expression) - _PARTIALS.keys()
        ):  # a step needs exact input
            with suppress(ModelError):  # in a branch that is not taken
                self._known[name] = evaluate(expression, self._known, self.size)
        return Variable(name)


def _once_if_alike(form: Affine) -> Affine:
    arrays = form.constant, form.coordinate, form.factor
    return (
        Affine(form.constant[:1], form.coordinate[:1], form.factor[:1])
        if all((each == each[:1]).all() for each in arrays)
        else form
    )


def _apply(name: Operator, _span: Span, operands: Sequence[_Dual]) -> _Dual:
    points = [each.value for each in operands]
    if name == "if":
        holds, first, second = points[0] != 0, operands[1].slopes, operands[2].slopes
        chosen = {x: np.where(holds, first.get(x, 0.0), second.get(x, 0.0)) for x in first | second}
        return _Dual(np.where(holds, points[1], points[2]), chosen)
    if isinstance(name, LookupTable):
        return _Dual(name.extent(points, points)[0], {})
    value = np.asarray(IN_FLOATS[name](*points), dtype=np.float64)
    slopes: dict[str, Any] = {}
    for operand, partial in zip(operands, () if name in STEPS else _PARTIALS[name], strict=False):
        factor = partial(value, *points) if operand.slopes else 0.0
        for x, slope in operand.slopes.items():
            slopes[x] = slopes[x] + factor * slope if x in slopes else factor * slope
    return _Dual(value, slopes)
