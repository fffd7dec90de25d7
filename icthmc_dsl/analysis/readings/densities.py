"""`Density(y: formula, low, high)`, checked for its sign and its total mass.

sympy's general integration may never return, so it gets only polynomials of bounded size, for
which its answers are exact and quick. The rest is enclosed by interval arithmetic.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.analysis.formulas import formula, is_number_word
from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names, numbers, outputs
from icthmc_dsl.model.formulas.arithmetic import Operator, meant_by
from icthmc_dsl.model.formulas.expression import Variable, fold, operators_of
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.outputs import Density, adds_up_to_one
from icthmc_dsl.syntax.expressions import Call, Labelled, Name, Node, Unary

# Counting roots exactly slows down with both. Larger polynomials are enclosed like any other formula.
_HIGHEST_DEGREE = 16
_LONGEST_BITS = 256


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
        total = _enclosed_total(unchecked, head.value.span) if total is None else total
    if not adds_up_to_one([total]):
        raise ModelError(outputs.density_not_one(head.value.span, total, total))
    return replace(unchecked, total=total)


def _exact_total(density: Density, span: Span) -> float | None:
    if not operators_of(density.formula) <= {*"+-*/^", "negate"}:
        return None
    if not all(end == 0 or 1e-30 < abs(end) < 1e30 for end in (density.low, density.high)):
        return None
    try:
        polynomial = fold(density.formula, lambda leaf: _leaf(leaf, density), _combine)
    except _NotPolynomial:
        return None
    low, high = (_leaf(meant_by(end), density).LC() for end in (density.low, density.high))
    if _has_root_of_odd_order(polynomial, low, high):
        return None  # it dips below 0, and an enclosure tells whether by more than rounding, and where
    primitive = polynomial.integrate()
    total = float(primitive.eval(high) - primitive.eval(low))
    if total < 0:
        raise ModelError(outputs.density_negative(span, density.variable, (density.low + density.high) / 2))
    return total


def _has_root_of_odd_order(polynomial: Any, low: Any, high: Any) -> bool:
    odd = (factor for factor, order in polynomial.sqf_list()[1] if order % 2)
    return any(f.count_roots(low, high) > [f.eval(low), f.eval(high)].count(0) for f in odd)


def _leaf(leaf: Fraction | Variable, density: Density) -> Any:
    from sympy import QQ, Poly, Symbol

    if isinstance(leaf, Variable) and leaf.name != density.variable:
        leaf = meant_by(float(density.constants[leaf.name]))
    terms = [QQ(*leaf.as_integer_ratio())] if isinstance(leaf, Fraction) else [1, 0]
    return _small(Poly(terms, Symbol("y"), domain=QQ))


def _combine(name: Operator, _span: Span, operands: Sequence[Any]) -> Any:
    assert isinstance(name, str)
    a, b = operands[0], operands[-1]
    if name == "negate":
        return -a
    if name in "+-*":
        return _small(a + b if name == "+" else a - b if name == "-" else a * b)
    if name == "/" and b.degree() == 0:
        return _small(a.quo_ground(b.LC()))
    if name == "^" and b.is_ground and b.LC().is_integer and 0 <= b.LC() <= _HIGHEST_DEGREE:
        return _small(a ** int(b.LC()))
    raise _NotPolynomial


def _small(polynomial: Any) -> Any:
    bits = max(max(abs(term.p), term.q).bit_length() for term in polynomial.all_coeffs())
    if polynomial.degree() > _HIGHEST_DEGREE or bits > _LONGEST_BITS:
        raise _NotPolynomial
    return polynomial


def _enclosed_total(density: Density, span: Span) -> float:
    from icthmc_dsl.model.outputs.integrals import log_middle  # interval arithmetic is slow to import

    (least,), (most,), boxes = density.integrand.enclose(np.array([density.low, density.high]))
    if boxes.is_undefined.any():
        places = boxes.middle[boxes.is_undefined]
        raise ModelError(outputs.density_undefined(span, density.variable, places[np.abs(places).argmin()]))
    if boxes.is_negative.any():
        raise ModelError(
            outputs.density_negative(span, density.variable, boxes.middle[boxes.deficit.argmax()])
        )
    if not np.isnan(total := np.exp(log_middle(least, most))):
        return float(total)
    if not adds_up_to_one([np.clip(1.0, np.exp(least), np.exp(most))]):
        raise ModelError(outputs.density_not_one(span, np.exp(least), np.exp(most)))
    raise ModelError(outputs.density_too_rough(span, density.variable, boxes.middle[boxes.error.argmax()]))
