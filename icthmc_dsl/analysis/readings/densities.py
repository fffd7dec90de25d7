"""`Density(y: formula, low, high)`, checked for its sign and its total mass.

sympy's general integration may never return, so it gets only polynomials of bounded size, for
which its answers are exact and quick. The rest is enclosed by interval arithmetic.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from icthmc_dsl.analysis.fitting.nodes import Slot
from icthmc_dsl.analysis.formulas import formula, is_number_word
from icthmc_dsl.analysis.rates import nonlinear
from icthmc_dsl.analysis.readings.numbers import ends as ends_of
from icthmc_dsl.analysis.readings.numbers import of_parameter
from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names, numbers, outputs
from icthmc_dsl.model.formulas.arithmetic import Operator, meant_by
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Variable,
    fold,
    operators_of,
    spelling,
    variables_of,
    with_variables,
)
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.outputs import FINITE, Density, adds_up_to_one
from icthmc_dsl.model.outputs.ranged_density import RangedDensity
from icthmc_dsl.model.outputs.varying import bind, covariates_of
from icthmc_dsl.model.system.conditions import Subscripted
from icthmc_dsl.syntax.expressions import Call, Labelled, Name, Node, Unary
from icthmc_dsl.syntax.traversal import nodes_in

# Counting roots exactly slows down with both. Larger polynomials are enclosed like any other formula.
_HIGHEST_DEGREE = 16
_LONGEST_BITS = 256
_GOLDEN = (5**0.5 - 1) / 2  # its multiples give a point that no symmetry of a formula favours

# A fitted run analyses the model twice for each number, and most of its formulas are as they were.
_totals: dict[Hashable, float] = {}
_MOST_TOTALS = 1000


class _NotPolynomial(Exception):
    pass


def range_end(node: Node, frame: Frame, scope: Scope) -> list[float]:
    """One for each iteration. It may be `infinity`."""
    sign, size = (node.operator, node.operand) if isinstance(node, Unary) else ("+", node)
    if is_number_word(size, "infinity", scope):
        return [float(f"{sign}inf")] * frame.size
    return frame.evaluate(formula(node, scope)).tolist()


def density(call: Call, ends: list[Node], frame: Frame, scope: Scope) -> Density | RangedDensity:
    """For the frame's first iteration."""
    head = call.arguments[0]
    if not (isinstance(head, Labelled) and isinstance(head.label, Name)):
        raise ModelError(names.wrong_form(head.span, "a variable and a formula, as in `y: 2 * y`"))
    for node in nodes_in(ends):
        if isinstance(node, Name) and scope.kind_of(node) is Kind.PARAMETER:
            raise ModelError(outputs.uncertain_end_of_density(node.span))
    low, high = (range_end(end, frame, scope)[0] for end in ends)
    if not low < high:
        raise ModelError(numbers.reversed_interval(call.span, low, high))
    inside = replace(scope.binding(head.label, Kind.NUMBER, False), reads_parameters=True)
    span = head.value.span
    first = frame.take(np.arange(min(frame.size, 1)))
    slots = [each for each in call.arguments if isinstance(each, Slot)]
    expression, limits = _with_numbers(formula(head.value, inside), head.label, slots, first, scope, span)
    constants = {name: np.float64(values[0]) for name, values in frame.values.items()}
    unchecked = Density(expression, head.label.text, constants, low, high)
    if not limits:
        return replace(unchecked, total=_total(unchecked, span))
    lowest, highest = (
        replace(unchecked, parameters={n: pair[side] for n, pair in limits.items()}) for side in (0, 1)
    )
    ranged = tuple(name for name, (least, most) in limits.items() if least is not most)
    whole = RangedDensity(lowest, highest, ranged)
    if covariates_of(whole):  # its numbers are yet to be fitted
        return replace(lowest, needs_proof=False)
    _check_members(bind(whole, {}), slots, span)
    return whole if ranged else whole.low


def _with_numbers(
    expression: Expression, variable: Name, slots: Sequence[Slot], frame: Frame, scope: Scope, span: Span
) -> tuple[Expression, dict[str, tuple[Any, Any]]]:
    """With one name for each `param` and fitted number, and the ends of those. A certain one has one end."""
    renamed: dict[str, str] = {}
    limits: dict[str, tuple[Any, Any]] = {}
    if scope.namespace.parameters:
        bound = Frame(frame.size, {**frame.values, variable.text: np.zeros(frame.size)})
        expression = with_variables(expression, lambda each: _without(variable, each))
        read = nonlinear.of_formulas([expression], None, bound, scope, span)
        (expression,) = read.ends
        for own, unknowns in read.parameters.items():
            renamed[own] = scope.namespace.parameters[unknowns[0]]
            limits[renamed[own]] = of_parameter(int(unknowns[0]), span, scope)
    for slot in (each for each in slots if each.variable in variables_of(expression)):
        renamed[slot.variable] = name = slot.name.text
        ends = ends_of(slot.value, f"`{name}`", FINITE, Frame(), scope)
        limits[name] = ends.low, ends.high if ends.is_uncertain else ends.low
    return with_variables(expression, lambda each: Variable(renamed.get(each.name, each.name))), limits


def _without(variable: Name, part: Variable) -> Variable:
    if isinstance(part, Subscripted) and any(variable.text in variables_of(each) for each in part.indices):
        raise ModelError(names.wrong_form(part.span, f"an index that does not depend on `{variable.text}`"))
    return part


def _check_members(whole: RangedDensity, slots: Sequence[Slot], span: Span) -> None:
    """A test at some values, and no proof for all."""
    members = [whole.low]
    if count := len(whole.names):
        members = [*whole.landmarks(), whole.member([k * _GOLDEN % 1 for k in range(1, count + 1)])]
    for member in members:
        _check_member(member, span)
    centre = members[0]
    for slot in (each for each in slots if each.name.text in centre.parameters):
        for value in slot.probes:
            try:
                _check_member(replace(centre, parameters=centre.parameters | {slot.name.text: value}), span)
            except ModelError as mistake:
                # A fit need not go where the formula is no density at all, as at a negative scale.
                if mistake.diagnostics[0].code == "density-not-one":
                    raise


def _check_member(member: Density, span: Span) -> None:
    fixed = member.fixed()
    try:
        _total(fixed, span)
    except ModelError as mistake:
        values = {name: fixed.constants[name] for name in member.parameters}
        raise ModelError(outputs.density_at(mistake.diagnostics[0], values)) from None


def _total(density: Density, span: Span) -> float:
    key = spelling(density.formula), density.variable, *density.constants.items(), density.low, density.high
    if (total := _totals.get(key)) is None:
        with np.errstate(all="ignore"):
            total = _exact_total(density, span)
            total = _enclosed_total(density, span) if total is None else total
        if len(_totals) >= _MOST_TOTALS:
            _totals.clear()
        _totals[key] = total
    if not adds_up_to_one([total]):
        raise ModelError(outputs.density_not_one(span, total, total))
    return total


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
