"""Formulas in variables that get their values later: loop variables, `first`, `last` and covariates.

A formula runs once over whole arrays of floats, with an estimate of its rounding error. The few
entries where rounding could matter, such as `0.3 - 0.1 * i` at 3, are then redone exactly.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model import arithmetic
from icthmc_dsl.model.arrays import Floats

Values = Mapping[str, NDArray]


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True, eq=False)
class Operation:
    """One operator on one operand, or operators between several, applied from the left."""

    operators: tuple[str, ...]
    operands: tuple["Expression", ...]
    span: Span


Expression = Fraction | Variable | Operation


def operate(operators: Sequence[str], operands: Sequence[Expression], span: Span) -> Expression:
    """The operation, or its exact value if it has no variables."""
    if not operators:
        return operands[0]
    operation = Operation(tuple(operators), tuple(operands), span)
    return _exact(operation, {}, 0) if all(type(x) is Fraction for x in operands) else operation


def evaluate(expression: Expression, values: Values, size: int) -> Floats:
    """Right to about 12 digits, with exact signs, floors and comparisons. Raises ModelError."""
    if isinstance(expression, Variable):
        return values[expression.name]
    if not isinstance(expression, Operation):
        return np.full(size, float(expression))
    result, error = estimate(expression, values)
    for place in np.flatnonzero(~(error <= 1e-12 * np.abs(result))):
        result[place] = _exact(expression, values, place)
    return result


def evaluate_exactly(expression: Expression, values: Values, size: int) -> list[Fraction]:
    if isinstance(expression, Fraction):
        return [expression] * size
    return [_exact(expression, values, place) for place in range(size)]


def _exact(expression: Expression, values: Values, place: int | np.integer) -> Fraction:
    if isinstance(expression, Variable):
        return arithmetic.meant_by(float(values[expression.name][place]))
    if not isinstance(expression, Operation):
        return expression
    result = _exact(expression.operands[0], values, place)
    if len(expression.operands) == 1:
        return arithmetic.apply(expression.operators[0], expression.span, result)
    for name, operand in zip(expression.operators, expression.operands[1:], strict=True):
        if name == ("or" if result else "and"):  # so that `i > 0 and 1 / i < x` is safe
            break
        result = arithmetic.apply(name, expression.span, result, _exact(operand, values, place))
    return result


_ROUNDING: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = _ROUNDING | {
    "negate": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "min": np.minimum,
    "max": np.maximum,
    "<": np.less,
    "<=": np.less_equal,
    "=": np.equal,
    "!=": np.not_equal,
    ">=": np.greater_equal,
    ">": np.greater,
    "and": np.minimum,
    "or": np.maximum,
    "not": lambda truth: 1 - truth,
}
_EPSILON = 2.0**-52
_Estimate = tuple[Any, Any]


def estimate(expression: Operation, values: Values) -> tuple[Floats, Floats]:
    """The values in floats, and about how far off each may be: NaN where floats cannot tell."""
    with np.errstate(all="ignore"):
        return _estimate(expression, values)


def _estimate(expression: Expression, values: Values) -> _Estimate:
    if isinstance(expression, Variable):
        value = values[expression.name].astype(np.float64, copy=False)
        return value, _rounding_error(value, True)
    if not isinstance(expression, Operation):
        number = float(expression)
        return number, 0.0 if number == expression and number.is_integer() else abs(number) * _EPSILON
    result = _estimate(expression.operands[0], values)
    if len(expression.operands) == 1:
        return _apply(expression.operators[0], result)
    for name, operand in zip(expression.operators, expression.operands[1:], strict=True):
        result = _apply(name, result, _estimate(operand, values))
    return result


def _rounding_error(value: Any, has_exact_operands: Any) -> Any:
    size = np.abs(value)
    return size * _EPSILON * ~(has_exact_operands & (np.floor(value) == value) & (size < 2.0**53))


def _apply(name: str, *operands: _Estimate) -> _Estimate:
    points, errors = zip(*operands, strict=True)
    result = _FUNCTIONS[name](*points).astype(np.float64, copy=False)
    inherited = sum(errors)
    error = inherited if name in ("+", "-") else _sensitivity(name, result, operands) + 0 * inherited
    if name in _ROUNDING:
        error = error + _rounding_error(result, inherited == 0) + 0 * result  # NaN after an overflow
    if name in ("*", "/", "^", "exp"):  # an underflow must not pass for 0
        error = np.where((np.abs(result) < 2.0**-1022) & (points[0] != 0) & (points[-1] != 0), np.nan, error)
    return result, error


def _sensitivity(name: str, result: Any, operands: Sequence[_Estimate]) -> Any:
    """How far the result moves when each operand in turn moves by its error."""
    total: Any = 0.0
    for place, (point, error) in enumerate(operands):
        for moved in (point - error, point + error) if np.any(error) else ():
            points = [moved if other == place else value for other, (value, _) in enumerate(operands)]
            total = total + np.abs(_FUNCTIONS[name](*points) - result)
    return total
