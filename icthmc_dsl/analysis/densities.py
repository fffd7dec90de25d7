"""`Density(y: formula, low, high)`, checked for its sign and its total mass.

sympy's general integration may never return, so it gets only polynomials of bounded size, for
which its answers are exact and quick. Quadrature checks the rest.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.analysis.formulas import formula, is_number_word
from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names, numbers, outputs
from icthmc_dsl.model.arithmetic import meant_by
from icthmc_dsl.model.expression import Expression, Operation, Variable
from icthmc_dsl.model.loops import Frame
from icthmc_dsl.model.outputs import Density, adds_up_to_one
from icthmc_dsl.model.outputs.quadrature import landmarks, log_integrals
from icthmc_dsl.syntax.expressions import Call, Labelled, Name, Node, Unary

_HIGHEST_DEGREE = 16
_LONGEST_BITS = 256
_LOG_NEGLIGIBLE = math.log(1e-12)  # a negative mass that rounding explains


class _NotPolynomial(Exception):
    pass


def range_end(node: Node, frame: Frame, scope: Scope) -> list[float]:
    """One for each iteration. It may be `infinity`."""
    sign, size = (node.operator, node.operand) if isinstance(node, Unary) else ("+", node)
    if is_number_word(size, "infinity", scope):
        return [float(f"{sign}inf")] * frame.size
    return frame.evaluate(formula(node, scope)).tolist()


def density(call: Call, ends: list[Node], frame: Frame, scope: Scope) -> Density:
    """For the frame's first iteration."""
    head = call.arguments[0]
    if not (isinstance(head, Labelled) and isinstance(head.label, Name)):
        raise ModelError(names.wrong_form(head.span, "a variable and a formula, as in `y: 2 * y`"))
    low, high = (range_end(end, frame, scope)[0] for end in ends)
    if not low < high:
        raise ModelError(numbers.reversed_interval(call.span, low, high))
    expression = formula(head.value, scope.binding(head.label, Kind.NUMBER, False))
    constants = {name: np.float64(values[0]) for name, values in frame.values.items()}
    unchecked = Density(expression, head.label.text, constants, low, high)
    with np.errstate(all="ignore"):
        total = _exact_total(unchecked, head.value.span)
        total = _total_by_quadrature(unchecked, head.value.span) if total is None else total
    if not adds_up_to_one([total]):
        raise ModelError(outputs.density_not_one(head.value.span, total))
    return replace(unchecked, total=total)


def _exact_total(density: Density, span: Span) -> float | None:
    if not _is_arithmetic(density.formula):
        return None
    if not all(end == 0 or 1e-30 < abs(end) < 1e30 for end in (density.low, density.high)):
        return None
    try:
        polynomial = _polynomial(density.formula, density)
    except _NotPolynomial:
        return None
    low, high = (_polynomial(meant_by(end), density).LC() for end in (density.low, density.high))
    if _has_root_of_odd_order(polynomial, low, high):
        return None  # it dips below 0, and quadrature tells whether by more than rounding, and where
    primitive = polynomial.integrate()
    total = float(primitive.eval(high) - primitive.eval(low))
    if total < 0:
        raise ModelError(outputs.density_negative(span, density.variable, (density.low + density.high) / 2))
    return total


def _is_arithmetic(expression: Expression) -> bool:
    if not isinstance(expression, Operation):
        return True
    return set(expression.operators) <= {*"+-*/^", "negate"} and all(map(_is_arithmetic, expression.operands))


def _has_root_of_odd_order(polynomial: Any, low: Any, high: Any) -> bool:
    odd = (factor for factor, order in polynomial.sqf_list()[1] if order % 2)
    return any(f.count_roots(low, high) > [f.eval(low), f.eval(high)].count(0) for f in odd)


def _polynomial(expression: Expression, density: Density) -> Any:
    from sympy import QQ, Poly, Symbol

    if isinstance(expression, Variable) and expression.name != density.variable:
        expression = meant_by(float(density.constants[expression.name]))
    if not isinstance(expression, Operation):
        terms = [QQ(*expression.as_integer_ratio())] if isinstance(expression, Fraction) else [1, 0]
        return _small(Poly(terms, Symbol("y"), domain=QQ))
    result = _polynomial(expression.operands[0], density)
    for name, operand in zip(expression.operators, expression.operands[1:], strict=False):
        result = _small(_combine(name, result, _polynomial(operand, density)))
    return -result if expression.operators == ("negate",) else result


def _combine(name: str, a: Any, b: Any) -> Any:
    if name in "+-*":
        return a + b if name == "+" else a - b if name == "-" else a * b
    if name == "/" and b.degree() == 0:
        return a.quo_ground(b.LC())
    if name == "^" and b.is_ground and b.LC().is_integer and 0 <= b.LC() <= _HIGHEST_DEGREE:
        return a ** int(b.LC())
    raise _NotPolynomial


def _small(polynomial: Any) -> Any:
    bits = max(max(abs(term.p), term.q).bit_length() for term in polynomial.all_coeffs())
    if polynomial.degree() > _HIGHEST_DEGREE or bits > _LONGEST_BITS:
        raise _NotPolynomial
    return polynomial


def _total_by_quadrature(density: Density, span: Span) -> float:
    cuts = landmarks(density.low, density.high)
    _check_sign(density, cuts, span)
    total, error = map(np.logaddexp.reduce, log_integrals(density.log_in_floats, cuts))
    if error > max(total, 0) + math.log(1e-7):
        raise ModelError(outputs.density_too_rough(span))
    return float(np.exp(total))


def _check_sign(density: Density, cuts: Any, span: Span) -> None:
    """At 61 points of every panel. A single point where the formula is undefined has no mass."""
    widths = np.diff(cuts)[:, None]
    points = cuts[:-1, None] + widths * (np.arange(61) + 0.5) / 61
    _, sign, log = density.at(points)
    is_undefined = np.isnan(sign)
    is_gap = (
        is_undefined[:, 1:] & is_undefined[:, :-1] & (widths > 1e-12 * np.maximum(np.abs(points[:, 1:]), 1))
    )
    if is_gap.any():
        gaps = points[:, 1:][is_gap]
        raise ModelError(outputs.density_undefined(span, density.variable, gaps[np.abs(gaps - 1).argmin()]))
    negative = np.where(sign < 0, log + np.log(widths), -np.inf)
    if negative.max() > _LOG_NEGLIGIBLE:
        raise ModelError(outputs.density_negative(span, density.variable, points.flat[negative.argmax()]))
